import { expect, test } from 'vitest';
import { appIdOf } from '../../src/kinds/app/names.ts';
import { entrance, plainIngress } from '../support/access.ts';
import { newOwner } from '../support/app-owner.ts';
import { startServer } from '../support/chart-servers.ts';
import { kube, succeed } from '../support/cluster.ts';
import { completeCodeFlow, initialToken, startIssuer } from '../support/issuer.ts';

const rbac = 'rbac.authorization.k8s.io/v1';
/** No Service has this name, so the app never runs. */
const dead = [entrance('web', 'public', 'absent')];
const waiting = { wait: true, timeout: '1s' };

async function wikiWithIssuer() {
  const issuer = await startIssuer();
  const platform = { ingress: plainIngress, oidc: { issuer: issuer.url, secretRef: { name: 'login' } } };
  const { owner, run, start } = await newOwner(platform, initialToken);
  const client = async () => {
    const ref = { apiVersion: 'v1', kind: 'Secret', namespace: `wiki-${owner}`, name: 'oidc-secret' };
    const { data } = await kube.get(ref);
    return { id: atob(data.id), secret: atob(data.secret) };
  };
  const logIn = async (path) =>
    completeCodeFlow(issuer.url, await client(), `https://${appIdOf('wiki')}.${owner}.example.test${path}`, 'alice');
  return { issuer, run, start, client, logIn };
}

const wiki = (redirectUri, entrances = [entrance('web', 'public')]) => ({
  entrances,
  options: { oidc: { enabled: true, entranceName: 'web', redirectUri } },
});

test('the client in oidc-secret logs a user in, through upgrades that land or fail, until the uninstall', async () => {
  const { issuer, run, client, logIn } = await wikiWithIssuer();
  await succeed(run('plan', 'wiki', wiki('/first')));
  expect([...issuer.clients]).toEqual([]);
  await succeed(run('apply', 'wiki', wiki('/first')));
  const first = await client();
  const upgrade = await run('apply', 'wiki', wiki('/second'), '1.1.0');
  expect([upgrade.code, await logIn('/second')]).toEqual([0, 'alice']);
  expect(upgrade.stdout + upgrade.stderr).not.toContain(first.secret);
  const failed = await run('apply', 'wiki', wiki('/third', dead), '1.2.0', waiting);
  expect(failed.stderr).toContain('taken back');
  expect([await logIn('/second'), await client()]).toEqual(['alice', first]);
  await succeed(run('delete', 'wiki', wiki('/second')));
  expect([...issuer.clients]).toEqual([]);
});

test('a failed install deletes its client', async () => {
  const { issuer, run } = await wikiWithIssuer();
  const { stderr } = await run('apply', 'wiki', wiki('/first', dead), undefined, waiting);
  expect(stderr).toContain(`client at ${issuer.url}`);
  expect(issuer.requests.map(({ url }) => url)).toContain('/reg');
  expect([...issuer.clients]).toEqual([]);
});

test('after a kill between registering and recording, the next run installs the app and names the lost client', async () => {
  const { issuer, run, start, logIn } = await wikiWithIssuer();
  const killed = start('apply', 'wiki', wiki('/first'));
  issuer.provider.once('registration_create.success', () => killed.child.kill('SIGKILL'));
  expect((await killed.result).code).toBe(null);
  const { clientName } = await issuer.provider.Client.find([...issuer.clients][0]);
  const { code, stderr } = await run('apply', 'wiki', wiki('/first'));
  expect([code, stderr]).toEqual([0, expect.stringContaining(`the client named "${clientName}" may be left`)]);
  expect(await logIn('/first')).toBe('alice');
});

test('the system server hears of an install once, and of the uninstall', async () => {
  const server = await startServer({
    authorization: 'Bearer of-the-owner',
    otherwise: (_, response) => response.end('{"code":0}'),
  });
  const { run } = await newOwner({ systemServer: { url: server.url, secretRef: { name: 'login' } } }, 'of-the-owner');
  const manifest = { provider: [{ name: 'all', entrance: 'web', paths: ['/*'], verbs: ['*'] }] };
  for (const verb of ['apply', 'apply', 'delete']) await succeed(run(verb, 'files', manifest));
  expect(server.requests.map(({ url }) => url)).toEqual([
    '/provider/v2alpha1/register',
    '/provider/v2alpha1/unregister',
  ]);
});

test('a Platform that names what the cluster lacks is refused before any write', async () => {
  const { run, owner } = await newOwner({ ingress: { ...plainIngress, traefik: {} } });
  const { stderr } = await run('apply', 'site', { entrances: [entrance('web', 'public')] });
  expect(stderr).toContain('the Platform has ingress.traefik, but the cluster does not serve');
  expect(await kube.get({ apiVersion: 'v1', kind: 'Namespace', name: `site-${owner}` })).toBeUndefined();
});

test('a raw port is kept across upgrades, refused to a second app, and freed by an uninstall', async () => {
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
  expect(refused.stderr).toContain(`:${chosen} is taken by game-${alice.owner}/game`);
  expect(await kube.get({ apiVersion: 'v1', kind: 'Namespace', name: `game-${bob.owner}` })).toBeUndefined();
  await succeed(alice.run('delete', 'game', {}));
  expect(await kube.get({ apiVersion: rbac, kind: 'ClusterRole', name: `davit:port:udp:${chosen}` })).toBeUndefined();
});
