import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { Agent, get } from 'node:https';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { refOf } from '../../src/kube/refs.ts';
import { appFiles, deploymentOf, entrance, platformOf } from '../support/access.ts';
import { davit, eventually, startDavit, succeed, writeFolder } from '../support/cluster.ts';
import { davitImage, imageNames } from '../support/node/images.ts';
import { startRealNode } from '../support/node/node.ts';
import { serve, startTraefik, traefikAddress } from '../support/node/traefik.ts';

const gatewayAddress = '10.96.0.81';
const [privateHost, publicHost] = ['4358b5000', '4358b5001'].map((label) => `${label}.alice.example.test`);
const plainHosts = ['4358b5000', '4358b5001'].map((label) => `${label}.bob.example.test`);

const server = (handler) => ({
  image: imageNames.davit,
  command: ['node', '-e', `require('node:http').createServer((request, response) => { ${handler} }).listen(8080)`],
  readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
});
/** Answers with the headers that it got, except on one path, where it never answers. */
const app = server(`if (request.url !== '/share/slow') response.end(JSON.stringify(request.headers))`);
/** Lets the owner in, and passes on the level that it was told. */
const gateway = server(`
  const told = new URL(request.url, 'http://gateway').searchParams;
  if (request.headers.cookie !== 'user=' + told.get('owner')) return response.writeHead(401).end('log in');
  response.writeHead(200, { 'Remote-User': told.get('owner'), 'X-Level': told.get('level') }).end()`);

const rule = (entranceName, uriRegex, level) => ({ entranceName, uriRegex, level });
const manifestWith = (policies) => ({
  entrances: [entrance('main', 'private'), entrance('site', 'public')],
  ports: [{ name: 'raw', host: 'web', port: 80, protocol: 'tcp', exposePort: 4000 }],
  options: { apiTimeout: 2, policies },
});
const breakout = '`) || PathPrefix(`/") || PathPrefix("/';
const policies = [
  rule('main', '^/share/keys', 'two_factor'),
  rule('main', '^/share/', 'public'),
  // Pasted into a rule, this would end its string, whichever quotes that has.
  rule('main', String.raw`^/odd\Q${breakout}\E$`, 'public'),
  rule('site', '^/@admin', 'system'),
];
const from = [{ namespace: 'default', podLabels: { run: 'traefik' } }];
const guarding = {
  from,
  traefik: { entryPoints: ['websecure'] },
  forwardAuth: { address: `http://${gatewayAddress}:443/`, userHeaders: ['X-Level'] },
  rawPorts: { type: 'ClusterIP' },
};

let node;
let agent;

function run(verb, owner, ingress, manifest, version?) {
  const namespace = `apps-${owner}`;
  const folder = writeFolder({
    ...appFiles('notes', { owner, namespace, manifest, version, container: app }),
    'platform.yaml': JSON.stringify(platformOf({ ingress }, namespace)),
  });
  return davit([verb, '-f', `${folder}/platform.yaml`, '-f', `${folder}/app.yaml`], { kubeconfig: node.kubeconfig });
}

/** The path goes out as it is written, which `fetch` would not allow. */
async function ask(host, path, headers = {}) {
  const request = get({ agent, path, headers: { host, ...headers }, signal: AbortSignal.timeout(20_000) });
  const [reply] = await once(request, 'response');
  const body = await text(reply);
  return { status: reply.statusCode, seen: reply.statusCode === 200 ? JSON.parse(body) : undefined };
}
const statusOf = async (...words) => (await ask(...words)).status;

let plainRun;

beforeAll(async () => {
  node = await startRealNode(davitImage());
  await Promise.all([startTraefik(node.kube), serve(node.kube, 'gateway', gatewayAddress, gateway)]);
  agent = new Agent({
    keepAlive: true,
    rejectUnauthorized: false,
    servername: '',
    host: '127.0.0.1',
    port: await node.forward(traefikAddress, 443),
  });
  const plain = run('apply', 'bob', { className: 'plain', from }, manifestWith([]));
  await Promise.all([succeed(run('apply', 'alice', guarding, manifestWith(policies))), succeed(plain)]);
  plainRun = await plain;
  const isUp = async () => expect(await statusOf(privateHost, '/', { cookie: 'user=alice' })).toBe(200);
  await eventually(isUp).catch(async (cause) => {
    const { status } = await node.kube.get({ apiVersion: 'v1', kind: 'Pod', namespace: 'default', name: 'traefik' });
    throw new Error(`${JSON.stringify(status)}\n${await node.kube.logs('default', 'traefik').catch(String)}`, {
      cause,
    });
  });
});
afterAll(async () => {
  agent?.destroy();
  await node?.stop();
});

describe('behind Traefik', () => {
  test('an app answers on its public paths, and on its private ones only to its owner', async () => {
    expect(await statusOf(privateHost, '/share/photo')).toBe(200);
    expect(await statusOf(publicHost, '/')).toBe(200);
    const guarded = [
      [privateHost, '/', 'private'],
      [privateHost, '/share/keys', 'two_factor'],
      [publicHost, '/@admin', 'private'],
    ];
    for (const [host, path, level] of guarded) {
      expect(await statusOf(host, path)).toBe(401);
      expect(await statusOf(host, `${path}?owner=bob&level=public`, { cookie: 'user=bob' })).toBe(401);
      expect((await ask(host, path, { cookie: 'user=alice' })).seen).toMatchObject({
        'remote-user': 'alice',
        'x-level': level,
      });
    }
  });

  test("a client's own user headers never reach the app", async () => {
    const names = ['Remote-User', 'Remote_User', 'remote.groups', 'X-BFL-USER', 'X_Bfl-User', 'X-Level'];
    const headers = { ...Object.fromEntries(names.map((name) => [name, 'forged'])), 'X-Other': 'kept' };
    for (const [host, path] of [
      [privateHost, '/share/photo'],
      [publicHost, '/'],
      [privateHost, '/'],
    ]) {
      const { seen } = await ask(host, path, { ...headers, cookie: 'user=alice' });
      expect(seen['x-other']).toBe('kept');
      expect(Object.values(seen)).not.toContain('forged');
    }
  });

  test('another spelling of a guarded path needs a login too', async () => {
    const climbs = [
      '/share/../x',
      '/share/%2e%2e/x',
      '/share/..%2fx',
      '/share/..;/x',
      '/share/%5c..',
      '/share/%252e%252e/x',
    ];
    const asked = [
      ...[...climbs, '/share/%6beys', '/share//keys', '/share/KEYS'].map((path) => [privateHost, path]),
      ...['/%40admin', '/@ADMIN', '//@admin', '/x/../@admin', '/;x/@admin'].map((path) => [publicHost, path]),
      [`${publicHost.toUpperCase()}.:443`, '/@admin'],
    ];
    for (const [host, path] of asked) expect([path, await statusOf(host, path)]).toEqual([path, 401]);
  });

  test('a pattern with quotes and parentheses is only a pattern', async () => {
    expect(await statusOf(privateHost, `/odd${encodeURI(breakout)}`)).toBe(200);
    expect(await statusOf(privateHost, '/odd')).toBe(401);
  });

  test('apiTimeout ends a request that has no answer', async () => {
    expect(await statusOf(privateHost, '/share/slow')).toBe(504);
  });

  test('a raw port answers', async () => {
    const { items } = await node.kube.list({ apiVersion: 'v1', kind: 'Service', namespace: 'notes-alice' });
    const { spec } = items.find(({ metadata }) => metadata.name !== 'web');
    const port = await node.forward(spec.clusterIP, 4000);
    expect((await fetch(`http://127.0.0.1:${port}`)).status).toBe(200);
  });

  test('a path whose middleware is gone is closed, until the next run restores it', async () => {
    const { items } = await node.kube.list({
      apiVersion: 'traefik.io/v1alpha1',
      kind: 'Middleware',
      namespace: 'notes-alice',
    });
    await node.kube.delete(refOf(items.find(({ spec }) => spec.forwardAuth?.address.includes('entrance=site'))));
    await eventually(async () => expect(await statusOf(publicHost, '/@admin')).not.toBe(401));
    expect([await statusOf(publicHost, '/@admin'), await statusOf(publicHost, '/')]).toEqual([404, 200]);
    await succeed(run('apply', 'alice', guarding, manifestWith(policies)));
    await eventually(async () => expect(await statusOf(publicHost, '/@admin')).toBe(401));
  });

  test('a guarded path is at no time open during a change of level or an uninstall', async () => {
    const statuses = new Set();
    let isDone = false;
    const watching = (async () => {
      while (!isDone) statuses.add(await statusOf(publicHost, '/@admin'));
    })();
    try {
      await succeed(run('apply', 'alice', guarding, manifestWith([rule('site', '^/@a', 'two_factor')]), '1.1.0'));
      const level = async () => (await ask(publicHost, '/@admin', { cookie: 'user=alice' })).seen?.['x-level'];
      await eventually(async () => expect(await level()).toBe('two_factor'));
      await succeed(run('delete', 'alice', guarding, manifestWith([])));
      await eventually(async () => expect(await statusOf(publicHost, '/')).toBe(404));
    } finally {
      isDone = true;
      await watching;
    }
    expect(statuses).toContain(401);
    expect(statuses).not.toContain(200);
  });
});

test('an app that runs as uid 1000 can write to its folders, which outlive it until its data is deleted', async () => {
  const storageRoot = writeFolder();
  const template = deploymentOf('diary', {
    image: imageNames.busybox,
    command: ['sh', '-c', 'id -u > /data/entry && exec sleep 3600'],
    readinessProbe: { exec: { command: ['test', '-s', '/data/entry'] }, periodSeconds: 1 },
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  });
  const volumes = [{ name: 'data', hostPath: { path: '{{ .Values.userspace.appData }}/a/b', type: 'Directory' } }];
  Object.assign(template.spec.template.spec, { volumes, terminationGracePeriodSeconds: 0 });
  const manifest = { permission: { appData: true }, spec: { runAsUser: true } };
  const folder = writeFolder({
    ...appFiles('diary', { manifest }),
    'chart/templates/workload.yaml': JSON.stringify(template),
    'platform.yaml': JSON.stringify(platformOf({ storageRoot, storageImage: imageNames.busybox })),
  });
  const command = (...words) => succeed(davit(words, { kubeconfig: node.kubeconfig }));
  const data = `${storageRoot}/rootfs/userspace/alice/Data`;
  await command('apply', '-f', `${folder}/platform.yaml`, '-f', `${folder}/app.yaml`);
  await command('app', 'uninstall', 'diary', '-n', 'apps');
  expect(readFileSync(`${data}/diary/a/b/entry`, 'utf8')).toBe('1000\n');
  await command('app', 'uninstall', 'diary', '-n', 'apps', '--delete-data');
  expect(readdirSync(data)).toEqual([]);
});

test('without a gateway only the public entrance is exposed, and open reaches the other', async () => {
  await eventually(async () => expect(await statusOf(plainHosts[1], '/')).toBe(200));
  expect(await statusOf(plainHosts[0], '/')).toBe(404);
  expect(plainRun.stdout + plainRun.stderr).toContain('davit open notes -n apps-bob main');
  const words = ['open', 'notes', 'main', '-n', 'apps-bob', '-o', 'json'];
  const open = startDavit(words, { kubeconfig: node.kubeconfig });
  const [{ url }] = await eventually(() => JSON.parse(open.output.stdout || open.output.stderr));
  expect(await (await fetch(url, { headers: { 'x-other': 'kept' } })).json()).toMatchObject({ 'x-other': 'kept' });
  open.child.kill('SIGINT');
  expect((await open.result).code).toBe(0);
});
