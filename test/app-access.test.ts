import { expect, test } from 'vitest';
import { portClaims } from '../src/kinds/app/access/port-claims.ts';
import { appIdOf } from '../src/kinds/app/names.ts';
import { appFiles, entrance, plainIngress, platformOf } from './support/access.ts';
import { davit, eventually, kube, newNamespace, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { completeCodeFlow, initialToken, startIssuer } from './support/issuer.ts';

const rbac = 'rbac.authorization.k8s.io/v1';

/** An owner of their own, with a Platform. `run` applies or deletes one of their apps. */
async function newOwner(platform, token = 'unused') {
  const [owner, namespace] = [uniqueName('owner'), await newNamespace('apps')];
  await kube.create({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'login', namespace },
    stringData: { token },
  });
  const offer = writeFolder({ 'platform.yaml': JSON.stringify(platformOf(platform, namespace)) });
  await succeed(davit(['apply', '-f', `${offer}/platform.yaml`]));
  const run = (verb, name, manifest, version?) => {
    const files = appFiles(name, { owner, namespace, manifest, version, spec: { wait: false } });
    return davit([verb, '-f', `${writeFolder(files)}/app.yaml`]);
  };
  return { owner, run };
}

async function may(namespace, verb, path) {
  const spec = { user: `system:serviceaccount:${namespace}:default`, nonResourceAttributes: { verb, path } };
  const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', metadata: {}, spec };
  return (await kube.create(review)).status.allowed;
}

test.concurrent("a provider's paths are granted to its owner's callers, and nothing of the API server's", async () => {
  const [alice, bob] = await Promise.all([newOwner({}), newOwner({})]);
  const provider = [
    { name: 'all', entrance: 'web', paths: ['/*'], verbs: ['*'] },
    { name: 'read', entrance: 'web', paths: ['/photos/*'], verbs: ['GET'] },
  ];
  const [files, notes, bobsNotes] = [`files-${alice.owner}`, `notes-${alice.owner}`, `notes-${bob.owner}`];
  const permission = {
    provider: provider.map(({ name }) => ({ appName: 'files', providerName: name, namespace: files })),
  };
  const prefix = `/davit.dev/providers/${files}`;
  await Promise.all([alice, bob].map(({ run }) => succeed(run('apply', 'notes', { permission }))));
  expect(await may(notes, 'get', `${prefix}/read/photos/1`)).toBe(false);

  await succeed(alice.run('apply', 'files', { provider }));
  await eventually(async () => expect(await may(notes, 'get', `${prefix}/read/photos/1`)).toBe(true));
  await eventually(async () => expect(await may(notes, 'post', `${prefix}/all/anything`)).toBe(true));
  const denied = [
    may(notes, 'post', `${prefix}/read/photos/1`),
    may(notes, 'get', `${prefix}/read/keys`),
    may(notes, 'get', '/metrics'),
    may(notes, 'get', '/debug/pprof/heap'),
    may(bobsNotes, 'get', `${prefix}/all/anything`),
  ];
  expect(await Promise.all(denied)).toEqual(denied.map(() => false));

  const grants = async () => {
    const { metadata } = await kube.get({ apiVersion: 'v1', kind: 'Namespace', name: notes });
    return Object.keys(metadata.labels).filter((key) => key.startsWith('calls.'));
  };
  const policies = await kube.list({ apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', namespace: files });
  const admitted = policies.items
    .flatMap(({ spec }) => spec.ingress[0].from)
    .map((peer) => peer.namespaceSelector?.matchLabels);
  expect(admitted.filter(Boolean)).toEqual((await grants()).map((key) => ({ [key]: alice.owner })));

  await succeed(alice.run('apply', 'notes', { permission: { provider: permission.provider.slice(1) } }, '1.1.0'));
  expect(await grants()).toHaveLength(1);
  await eventually(async () => expect(await may(notes, 'post', `${prefix}/all/anything`)).toBe(false));
  await succeed(alice.run('delete', 'files', { provider }));
  await eventually(async () => expect(await may(notes, 'get', `${prefix}/read/photos/1`)).toBe(false));
});

test.concurrent('a raw port is kept across upgrades, refused to a second app, and freed by an uninstall', async () => {
  const platform = { ingress: { ...plainIngress, rawPorts: {} } };
  const [alice, bob] = await Promise.all([newOwner(platform), newOwner(platform)]);
  const port = (name, exposePort?) => ({ name, host: 'web', port: 7000, exposePort });
  const exposed = async () => {
    const { items } = await kube.list({ apiVersion: 'v1', kind: 'Service', namespace: `game-${alice.owner}` });
    return items.filter(({ spec }) => spec.type === 'LoadBalancer').map(({ spec }) => spec.ports[0].port);
  };
  await succeed(alice.run('apply', 'game', { ports: [port('play')] }));
  const [chosen] = await exposed();
  await succeed(alice.run('apply', 'game', { ports: [port('chat'), port('play')] }, '1.1.0'));
  expect(await exposed()).toEqual([expect.any(Number), chosen]);

  const refused = await bob.run('apply', 'game', { ports: [port('play', chosen)] });
  expect(refused.stderr).toContain(`the port tcp:${chosen} is taken by game-${alice.owner}/game`);
  expect(await kube.get({ apiVersion: 'v1', kind: 'Namespace', name: `game-${bob.owner}` })).toBeUndefined();
  await succeed(alice.run('delete', 'game', {}));
  expect(await kube.get({ apiVersion: rbac, kind: 'ClusterRole', name: `davit:port:udp:${chosen}` })).toBeUndefined();
});

test.concurrent("of two apps that race for a port one gets it, and the other's undo leaves it alone", async () => {
  const key = uniqueName('tcp');
  const claims = ['one', 'two'].map((holder) => ({ spec: { key, holder } }));
  const outcomes = await Promise.allSettled(claims.map((claim) => portClaims.ensure(claim, { kube })));
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  const loser = outcomes.findIndex(({ status }) => status === 'rejected');
  await portClaims.undo(claims[loser], { kube });
  expect(await portClaims.check(claims[1 - loser], { kube })).toEqual({ creates: [], changes: [] });
});

test('an app logs a user in with the client in its oidc-secret, until it is uninstalled', async () => {
  const issuer = await startIssuer();
  const platform = { ingress: plainIngress, oidc: { issuer: issuer.url, secretRef: { name: 'login' } } };
  const { owner, run } = await newOwner(platform, initialToken);
  const manifest = (redirectUri) => ({
    entrances: [entrance('web', 'public')],
    options: { oidc: { enabled: true, entranceName: 'web', redirectUri } },
  });
  const stored = async () => {
    const { data } = await kube.get({
      apiVersion: 'v1',
      kind: 'Secret',
      namespace: `wiki-${owner}`,
      name: 'oidc-secret',
    });
    return { id: atob(data.id), secret: atob(data.secret) };
  };
  await succeed(run('plan', 'wiki', manifest('/first')));
  expect([...issuer.clients]).toEqual([]);
  await succeed(run('apply', 'wiki', manifest('/first')));
  const client = await stored();
  const upgrade = await run('apply', 'wiki', manifest('/second'), '1.1.0');
  expect([upgrade.code, await stored()]).toEqual([0, client]);
  expect(upgrade.stdout + upgrade.stderr).not.toContain(client.secret);
  const redirectUri = `https://${appIdOf('wiki')}.${owner}.example.test/second`;
  expect(await completeCodeFlow(issuer.url, client, redirectUri, owner)).toBe(owner);
  await succeed(run('delete', 'wiki', manifest('/second')));
  expect([...issuer.clients]).toEqual([]);
});
