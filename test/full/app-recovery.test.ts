import { afterAll, expect, test } from 'vitest';
import { createLimiter } from '../../src/base/limit.ts';
import { AppTrial, failingHook, misbehaving, trialChart } from '../support/app-trials.ts';
import { davit, kube, newNamespace, succeed, uniqueName } from '../support/cluster.ts';
import { initialToken, startIssuer } from '../support/issuer.ts';
import { isStep, killAt } from '../support/operations.ts';
import { openProxy } from '../support/releases.ts';
import { adminOf, postgresQuery } from '../support/servers/clients.ts';
import { admin, startRealServer } from '../support/servers/start.ts';

const postgres = await startRealServer('postgres', { kube, namespace: await newNamespace() });
afterAll(() => postgres.stop());

const chart = trialChart({
  middleware: { postgres: { username: 'notes', databases: [{ name: 'main' }] }, redis: { namespace: 'main' } },
  options: { oidc: { enabled: true, entranceName: 'web', redirectUri: '/callback' } },
});
const decoded = (secret, key) => Buffer.from(secret.data[key], 'base64').toString();
/** Starting is what costs processor time. The waits for the dead runs' locks all overlap. */
const inTurn = createLimiter(4);

async function prepare(issuer, values = {}) {
  // An owner of one word shows in the server's names as it is.
  const trial = new AppTrial(undefined, uniqueName('al').replace('-', ''));
  await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: trial.home } });
  const secrets = { [postgres.platform.adminSecret.name]: admin, issuer: { token: initialToken } };
  for (const [name, stringData] of Object.entries(secrets))
    await kube.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: trial.home }, stringData });
  trial.platform = {
    middleware: { postgres: postgres.platform },
    oidc: { issuer: issuer.url, secretRef: { name: 'issuer' } },
  };
  return { trial, file: trial.file(trial.app({ values }, chart)), proxy: await openProxy() };
}

/** All that the trial's app has, inside Kubernetes and outside. */
async function holdings(trial: AppTrial, issuer) {
  const mark = trial.owner;
  const count = async (table, column) =>
    (await postgresQuery(adminOf(postgres), 'postgres', `SELECT 1 FROM ${table} WHERE ${column} LIKE '%${mark}%'`))
      .length;
  const clients = await Promise.all([...issuer.clients].map((id) => issuer.provider.Client.find(id)));
  const secrets = await kube.list({
    apiVersion: 'v1',
    kind: 'Secret',
    namespace: trial.home,
    labelSelector: 'owner=helm',
  });
  return {
    state: (await trial.record())?.state,
    namespace: await trial.hasNamespace(),
    companion: secrets.items.map(({ metadata }) => metadata.labels.status).filter((status) => status !== 'failed'),
    accounts: await count('pg_roles', 'rolname'),
    databases: await count('pg_database', 'datname'),
    clients: clients.filter((client) => client?.clientName.includes(mark)).length,
  };
}

const installed = { state: 'running', namespace: true, companion: ['deployed'], accounts: 1, databases: 1, clients: 1 };
const nothing = { state: undefined, namespace: false, companion: [], accounts: 0, databases: 0, clients: 0 };

async function expectWorking(trial: AppTrial, issuer) {
  const access = JSON.parse(decoded(await trial.get('Secret', 'database'), 'access'));
  expect(await postgresQuery(access, access.databases.main, 'SELECT 1')).toHaveLength(1);
  const login = await trial.get('Secret', 'oidc-secret');
  expect((await issuer.provider.Client.find(decoded(login, 'id'))).clientSecret).toBe(decoded(login, 'secret'));
  expect((await kube.list(trial.ref('Ingress'))).items).toHaveLength(1);
}

test('an install that is killed after any write is finished by the next run, or undone if it cannot succeed', async () => {
  const issuer = await startIssuer();
  const doomed = { extra: [failingHook('post-install')], ...misbehaving('never-ready') };
  const scenarios = [
    { values: {}, code: 0, outcome: installed },
    { values: doomed, code: 1, outcome: nothing },
  ];
  const run = async ({ values, code, outcome }) => {
    const undisturbed = await prepare(issuer, values);
    const result = await davit(['apply', ...undisturbed.file], undisturbed.proxy);
    expect(result.code, result.stderr).toBe(code);
    expect(await holdings(undisturbed.trial, issuer)).toEqual(outcome);
    const writes = undisturbed.proxy.requests.filter(isStep).length;
    expect(writes).toBeGreaterThan(15);
    const recover = async (write: number) => {
      const { trial, file } = await inTurn(async () => {
        const prepared = await prepare(issuer, values);
        const wasKilled = await killAt(
          prepared.proxy,
          ['apply', ...prepared.file],
          (_, count) => count === write,
          true,
        );
        // The last writes of the undisturbed run may have been renewals of its locks.
        expect(wasKilled || write > writes - 4, `write ${write}`).toBe(true);
        return prepared;
      });
      const again = await davit(['apply', ...file]);
      expect(again.code, `write ${write}: ${again.stderr}`).toBe(code);
      expect(await holdings(trial, issuer), `write ${write}: ${again.stderr}`).toEqual(outcome);
      if (code === 0) await expectWorking(trial, issuer);
    };
    // The doomed install has twice the writes, and every second one is taken.
    const chosen = Array.from({ length: writes }, (_, index) => index + 1).filter(
      (write) => code === 0 || write % 2 === 1,
    );
    await Promise.all(chosen.map(recover));
  };
  await Promise.all(scenarios.map(run));
});

test('what a killed run has left is undone by a cancel, and an uninstall is finished by the next', async () => {
  const issuer = await startIssuer();
  const isWorkload = (method: string) => (write) =>
    write.method === method && write.path.endsWith('/deployments/notes');
  const cancel = async () => {
    const { trial, file, proxy } = await prepare(issuer, misbehaving('never-ready'));
    expect(await killAt(proxy, ['apply', ...file], isWorkload('PATCH'), true)).toBe(true);
    expect(await succeed(trial.command('cancel'))).toContain('The install was undone.');
    expect(await holdings(trial, issuer)).toEqual(nothing);
  };
  const cancelServing = async () => {
    const { trial, file, proxy } = await prepare(issuer);
    expect(await killAt(proxy, ['apply', ...file], isWorkload('PATCH'), true)).toBe(true);
    // It has been running since, so its database may hold its owner's work.
    expect(await succeed(trial.command('cancel'))).toMatch(/Kept:[^]*database \w+: it may hold data/);
    expect(await holdings(trial, issuer)).toMatchObject({ state: 'uninstalled', databases: 1, clients: 0 });
    await succeed(trial.command('uninstall', '--delete-data'));
    expect(await holdings(trial, issuer)).toEqual(nothing);
  };
  const uninstall = async () => {
    const { trial, file, proxy } = await prepare(issuer);
    await succeed(davit(['apply', ...file]));
    const command = ['delete', '--delete-data', ...file];
    expect(await killAt(proxy, command, isWorkload('DELETE'), true)).toBe(true);
    await succeed(davit(command));
    expect(await holdings(trial, issuer)).toEqual(nothing);
  };
  await Promise.all([cancel(), cancelServing(), uninstall()]);
});
