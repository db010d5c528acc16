import { existsSync, readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { catalogFiles } from './support/catalogs.ts';
import {
  davit,
  eventually,
  helm,
  kube,
  newNamespace,
  succeed,
  tenantKubeconfig,
  writeFolder,
} from './support/cluster.ts';
import { DashboardClient, placeOf, targetOf } from './support/dashboard.ts';
import {
  chartFiles,
  configMap,
  deployment,
  hook,
  job,
  newRelease,
  openProxy,
  secret,
  type TestRelease,
} from './support/releases.ts';
import { broken, member, TestStack } from './support/stacks.ts';

let ui: DashboardClient;
beforeAll(async () => {
  const catalog = writeFolder(catalogFiles({ notes: { 'v1.0.0': {} } }));
  ui = await DashboardClient.start(['--catalog', catalog]);
});

const idOf = ({ name, namespace }: TestRelease): string => `HelmRelease/${namespace}/${name}`;
const page = (text: string) => configMap('page', { text });

describe.concurrent('who may ask', () => {
  test('the page needs no token, and comes with a strict policy', async () => {
    const { status, headers, text } = await ui.send('/', { headers: { authorization: '' } });
    expect([status, text.includes(ui.url.hash.slice(7))]).toEqual([200, false]);
    expect(headers).toMatchObject({
      'referrer-policy': 'no-referrer',
      'x-content-type-options': 'nosniff',
      'cache-control': 'no-store',
    });
    expect(headers['content-security-policy']).toMatch(
      /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'$/,
    );
    expect(headers['content-security-policy']).not.toContain('unsafe');
    expect(headers['set-cookie']).toBeUndefined();
  });

  test.each([
    [401, { authorization: '' }],
    [401, { authorization: 'Bearer wrong' }],
    [403, { host: 'example.com' }],
    [403, { host: '127.0.0.1.example.com' }],
    [403, { origin: 'https://example.com' }],
    [403, { origin: 'http://127.0.0.1:1' }],
    [403, { origin: 'null' }],
  ])('answers %i to %j', async (status, headers) => {
    expect((await ui.send('/api/live', { headers })).status).toBe(status);
    expect((await ui.send('/api/plans', { headers, body: '{}' })).status).toBe(status);
  });

  test.runIf(process.platform === 'linux')('it listens on 127.0.0.1 alone', () => {
    const port = Number(ui.url.port).toString(16).toUpperCase().padStart(4, '0');
    const listening = new RegExp(`(\\w+):${port} 0+:0000 0A`, 'g');
    const sockets = ['tcp', 'tcp6'].flatMap((table) =>
      existsSync(`/proc/net/${table}`) ? [...readFileSync(`/proc/net/${table}`, 'utf8').matchAll(listening)] : [],
    );
    expect(sockets.map(([, address]) => address)).toEqual(['0100007F']);
  });

  test('takes the token from nowhere but its header', async () => {
    const token = ui.url.hash.slice(1);
    expect((await ui.send(`/api/catalogs?${token}`, { headers: { authorization: '', cookie: token } })).status).toBe(
      401,
    );
    expect((await ui.send('/open/guess')).headers.location).toBe('/');
    expect((await ui.send('/api/catalogs', { headers: { origin: ui.url.origin } })).status).toBe(200);
  });

  test('reads no file that a request names', async () => {
    for (const path of ['/../cli.cjs', '/assets/../../index.js', '/%2e%2e/index.js'])
      expect((await ui.send(path)).status).toBe(404);
    const path = writeFolder(catalogFiles({ hidden: { 'v1.0.0': {} } }));
    await expect(ui.call('GET /api/catalogs/entry', { catalog: path, name: 'hidden' })).rejects.toMatchObject({
      status: 404,
    });
    const namespace = await newNamespace();
    const resource = {
      apiVersion: 'davit.dev/v1alpha1',
      kind: 'Catalog',
      metadata: { name: 'local', namespace },
      spec: { path },
    };
    await succeed(davit(['apply', '-f', '-'], { input: JSON.stringify(resource) }));
    await ui.shows(`Catalog/${namespace}/local`, { via: 'command' });
    const asked = ui.call('GET /api/catalogs/entry', { catalog: `${namespace}.local`, name: 'hidden' });
    await expect(asked).rejects.toMatchObject({
      code: 'source-not-allowed',
      hint: expect.stringContaining('--catalog'),
    });
  });

  test('says what is wrong with a request, and with a port', async () => {
    expect(await ui.send('/api/plans', { body: '{' })).toMatchObject({
      status: 400,
      text: expect.stringContaining('not JSON'),
    });
    await expect(ui.call('GET /api/release', { namespace: '../x', name: 'a' })).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining('namespace'),
    });
    await expect(ui.call('GET /api/release', { namespace: 'default', name: 'none' })).rejects.toMatchObject({
      status: 404,
    });
    expect(await davit(['ui', '--port', ui.url.port])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('it is in use'),
    });
  });
});

describe.concurrent('the overview', () => {
  test('follows a release from its install, through a workload that is not ready, to its end', async () => {
    const release = await newRelease();
    await release.deploy([page('one')]);
    await ui.shows(idOf(release), { health: 'healthy', revision: 1, chart: { name: 'demo' } });
    await release.deploy([deployment('web', { script: { 'never-ready': 'true' } })]);
    await ui.shows(idOf(release), {
      health: 'degraded',
      revision: 2,
      message: expect.stringContaining('Deployment web'),
    });
    await kube.delete({ apiVersion: 'apps/v1', kind: 'Deployment', namespace: release.namespace, name: 'web' });
    await ui.shows(idOf(release), { health: 'degraded', message: 'Deployment web: it does not exist' });
    await kube.create({ ...deployment('web'), metadata: { name: 'web', namespace: release.namespace } });
    await ui.shows(idOf(release), { health: 'healthy' });
    await kube.delete({
      apiVersion: 'v1',
      kind: 'Secret',
      namespace: release.namespace,
      name: 'sh.helm.release.v1.demo.v2',
    });
    await ui.shows(idOf(release), { status: 'superseded', revision: 1 });
    await succeed(davit(['uninstall', 'demo', '-n', release.namespace]));
    await ui.drops(idOf(release));
  });

  test('shows a tenant their namespace, with their rights, and stops at a signal', async () => {
    const [own, other] = await Promise.all([newRelease(), newRelease()]);
    await Promise.all([own.deploy([page('own')]), other.deploy([page('other')])]);
    const kubeconfig = await tenantKubeconfig(own.namespace, [
      { apiGroups: [''], resources: ['secrets'], verbs: ['get', 'list', 'watch'] },
    ]);
    const tenant = await DashboardClient.start([], { kubeconfig });
    expect([...tenant.rows.keys()]).toEqual([idOf(own)]);
    expect(tenant.cluster).toMatchObject({
      onlyNamespace: own.namespace,
      notices: expect.arrayContaining([expect.stringContaining('Only the namespace')]),
    });
    expect((await tenant.call('GET /api/release/objects', placeOf(own))).objects).toMatchObject([
      { state: 'forbidden' },
    ]);
    for (const refused of [
      tenant.call('GET /api/release', placeOf(other)),
      tenant.call('GET /api/release/drift', placeOf(own)),
    ].map((call) => call.catch((error) => error.status)))
      expect(await refused).toBe(403);
    tenant.process.child.kill('SIGINT');
    expect((await tenant.process.result).code).toBe(0);
  });

  test('says when the cluster is lost, and catches up when it is back', async () => {
    const [release, proxy] = await Promise.all([newRelease(), openProxy()]);
    const watcher = await DashboardClient.start(['-n', release.namespace], { kubeconfig: proxy.kubeconfig });
    proxy.decide = () => ({ do: 'drop' });
    proxy.dropConnections();
    await eventually(() => expect(watcher.cluster).toMatchObject({ state: 'lost', problem: { code: 'unreachable' } }));
    await release.deploy([page('one')]);
    proxy.decide = undefined;
    await watcher.shows(idOf(release), { health: 'healthy' });
    await eventually(() => expect(watcher.cluster?.state).toBe('live'));
    expect(proxy.writes()).toEqual([]);
  });

  test("draws a Stack's rollout and its undo, which another process runs", async () => {
    const stack = await TestStack.create();
    const id = `Stack/${stack.namespace}/shop`;
    const slow = { 'sandbox.davit.dev/run-time': '700ms' };
    const db = (text: string) =>
      member('db', text, { values: { hooks: { 'post-upgrade': slow, 'post-rollback': slow } } });
    await stack.apply([db('1'), member('web', '1', { dependsOn: ['db'] })]);
    const edge = [`HelmRelease/${stack.namespace}/db`];
    await ui.shows(id, {
      health: 'healthy',
      graph: [
        { label: 'db', state: 'ready' },
        { label: 'web', state: 'ready', dependsOn: edge },
      ],
    });
    await stack.apply([db('2'), member('web', '2', { dependsOn: ['db'], values: broken })]);
    await ui.shows(id, {
      health: 'failed',
      status: 'RolledBack',
      graph: [{ state: 'undone' }, { state: 'failed', message: expect.stringContaining('the hull leaks') }],
    });
    const rows = ui.events.flatMap((event) => (event.type === 'rows' ? event.rows.filter((row) => row.id === id) : []));
    expect(rows.map(({ graph }) => graph?.[0]?.state).join(' ')).toMatch(
      /ready .*progressing .*ready .*undoing .*undone$/,
    );
  });
});

describe.concurrent('one release', () => {
  test('has its history, values, notes, drift and a diff', async () => {
    const release = await newRelease();
    const files = { 'values.yaml': 'size: 1\n', 'templates/NOTES.txt': 'Say {{ .Values.word }}' };
    await release.deploy([page('one'), configMap('old')], { files, values: { word: 'ahoy' } });
    await release.deploy([page('two'), deployment('web')], { files, values: { word: 'avast' }, wait: true });
    const place = placeOf(release);
    expect((await ui.call('GET /api/release', place)).history).toMatchObject([
      { revision: 2, status: 'deployed' },
      { revision: 1 },
    ]);
    expect(await ui.call('GET /api/release/revision', { ...place, revision: 1 })).toMatchObject({
      values: 'word: ahoy\n',
      computedValues: 'size: 1\nword: ahoy\n',
      notes: 'Say ahoy',
    });
    const { sections } = await ui.call('GET /api/release/diff', { ...place, from: 1, to: 2 });
    expect(sections.map(({ title, change }) => `${change} ${title}`)).toEqual([
      'changed Values',
      'changed Notes',
      'changed ConfigMap page',
      'added Deployment web',
      'removed ConfigMap old',
    ]);
    expect(sections[2]?.hunks[0]?.lines).toEqual(expect.arrayContaining(['-  text: one', '+  text: two']));
    expect(await ui.call('GET /api/release/objects', place)).toMatchObject({
      objects: [{ state: 'ready' }, { state: 'ready', pods: [{ isReady: true }] }],
      causes: [],
    });
    expect(await ui.call('GET /api/release/drift', place)).toEqual({ objects: [] });
    await kube.patch(
      { apiVersion: 'v1', kind: 'ConfigMap', ...place, name: 'page' },
      'merge',
      { data: { text: 'edited' } },
      { fieldManager: 'kubectl-edit' },
    );
    expect((await ui.call('GET /api/release/drift', place)).objects).toMatchObject([
      { fields: [{ before: 'edited', after: 'two', owner: 'kubectl-edit' }] },
    ]);
  });

  test('explains a failed hook with its log', async () => {
    const release = await newRelease();
    await expect(
      release.deploy([hook(job('migrate', { script: { 'exit-code': '3', log: 'no such table' } }), 'pre-install')]),
    ).rejects.toThrow();
    await ui.shows(idOf(release), { health: 'failed', message: expect.stringContaining('migrate') });
    const { causes } = await ui.call('GET /api/release/objects', placeOf(release));
    expect(causes).toMatchObject([
      {
        ref: { kind: 'Job' },
        container: 'main',
        message: expect.stringContaining('exit code 3'),
        log: expect.arrayContaining(['no such table']),
      },
    ]);
  });

  test('shows no secret value of a release that Helm installed, in any form', async () => {
    const release = await newRelease();
    const place = placeOf(release);
    const [first, second, looked, preset, mounted, ofHook] = [
      'f1rst-Kelp',
      's3cond-Kelp',
      'l00ked-Kelp',
      'pre5et-Kelp',
      'mounted kelp',
      'h00k-Kelp',
    ];
    for (const [name, data] of Object.entries({ outside: { value: looked }, mounted: { value: mounted } }))
      await kube.create({ ...secret(name, data), metadata: { name, namespace: place.namespace } });
    const everything =
      `{{ .Values.login }} {{ .Values.db.password }} {{ printf "root:%s" .Values.login | b64enc }} {{ (lookup "v1" "Secret" .Release.Namespace "outside").data.value | b64dec }}`.replaceAll(
        '"',
        '`',
      );
    const crashing = JSON.stringify(
      deployment('web', { script: { 'crash-loop': 'true', log: `denied: ${everything} ${mounted}` } }),
    );
    const templates = [
      secret('own', { value: '{{ .Values.login }}', pin: 'q7z' }),
      page(everything),
      hook(secret('early', { value: ofHook }), 'pre-install,pre-upgrade'),
      crashing.replace('"image"', '"envFrom":[{"secretRef":{"name":"mounted"}}],"image"'),
    ];
    const chart = writeFolder(
      chartFiles(templates, {
        'values.yaml': `db: {password: ${preset}}\n`,
        'templates/NOTES.txt': `Log in: ${everything}`,
      }),
    );
    for (const login of [first, second])
      await succeed(
        helm([
          'upgrade',
          '--install',
          'demo',
          chart,
          '-n',
          place.namespace,
          '--set',
          `login=${login},adminPassword=q7z`,
          '--description',
          `with ${login}`,
        ]),
      );
    await kube.patch({ apiVersion: 'v1', kind: 'ConfigMap', ...place, name: 'page' }, 'merge', {
      data: { text: `edited ${looked}` },
    });

    await eventually(async () =>
      expect((await ui.call('GET /api/release/objects', place)).causes[0]?.log).toContain(
        'denied: *** *** *** *** ***',
      ),
    );
    expect((await ui.call('GET /api/release', place)).history[0]?.description).toBe('with ***');
    for (const revision of [1, 2])
      expect((await ui.call('GET /api/release/revision', { ...place, revision })).notes).toBe(
        'Log in: *** *** *** ***',
      );
    expect((await ui.call('GET /api/release/diff', { ...place, from: 1, to: 2 })).sections).toContainEqual({
      title: 'Secret own',
      change: 'changed',
      hunks: [],
    });
    expect((await ui.call('GET /api/release/drift', place)).objects).toMatchObject([
      { fields: [{ before: 'edited ***' }] },
    ]);
    expect((await ui.plan({ action: 'rollback', target: targetOf(release) })).releases[0]?.objects).toHaveLength(3);
    for (const text of [first, second, looked, preset, mounted, ofHook, `root:${first}`, `root:${second}`])
      for (const form of [text, btoa(text)]) expect(ui.received).not.toContain(form);
    expect(ui.received).not.toMatch(/: q7z|"q7z"/);
  });

  test('shows no password that is in the open, or that another tool took from a Secret', async () => {
    const release = await newRelease();
    const place = placeOf(release);
    const fromFlux = secret('flux-values', { 'values.yaml': 'sentry:\n  dsn: fl0wed-Wrack\n' });
    await kube.create({ ...fromFlux, metadata: { ...place, name: 'flux-values' } });
    const web = deployment('web');
    Object.assign(web.spec.template.spec.containers[0], {
      args: ['--password=fl4g-Wrack'],
      env: [
        { name: 'DB_PASSWORD', value: 'made-up-Wrack' },
        { name: 'TOKEN_TTL', value: '3600' },
      ],
    });
    const files = configMap('files', { 'app.ini': 'api_key = f1le-Wrack\n', dsn: '{{ .Values.sentry.dsn }}' });
    await release.deploy([web, files], { values: { sentry: { dsn: 'fl0wed-Wrack' } } });
    const env = '/spec/template/spec/containers/0/env';
    await kube.patch({ apiVersion: 'apps/v1', kind: 'Deployment', ...place, name: 'web' }, 'json', [
      { op: 'replace', path: `${env}/0/value`, value: 'by-hand-Wrack' },
    ]);
    expect((await ui.call('GET /api/release/revision', { ...place, revision: 1 })).manifest).toContain('"3600"');
    expect((await ui.call('GET /api/release/drift', place)).objects).toMatchObject([
      { fields: [{ before: '***', after: '***' }] },
    ]);
    expect(ui.received.match(/.{20}Wrack/g)).toBeNull();
  });
});
