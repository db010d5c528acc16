import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readAppRecord } from '../../src/kinds/app/record.ts';
import { connect } from '../../src/kube/connect.ts';
import { startSandbox, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { guardingIngress } from '../support/access.ts';
import { AppTrial, trialChart } from '../support/app-trials.ts';
import { under } from '../support/chart-builder.ts';
import { davit, davitPath, eventually, kubectl, succeed, writeFolder } from '../support/cluster.ts';
import { startController } from '../support/controller.ts';
import { initialToken, startIssuer } from '../support/issuer.ts';
import { defineTraefikKinds } from '../support/node/traefik.ts';
import { startRealServer } from '../support/servers/start.ts';

// A cluster of its own, since other tests count on there being no KubeBlocks and no davit-system.
const directory = writeFolder();
let kubeconfig;
let kube;
let postgres;
beforeAll(async () => {
  ({ kubeconfig } = await startSandbox({ directory, davit: davitPath, env: process.env }));
  kube = await connect({ kubeconfig, env: {} });
  postgres = await startRealServer('postgres', { kube, namespace: 'default' });
});
afterAll(async () => {
  await postgres?.stop();
  kube?.close();
  await stopSandbox(directory);
});

const run = (...args: string[]) => succeed(davit(args, { kubeconfig }));
const middleware = { redis: { namespace: 'main' }, postgres: { username: 'notes', databases: [{ name: 'main' }] } };

async function lendAdmin(namespace: string) {
  const secret = { apiVersion: 'v1', kind: 'Secret' };
  const { name } = postgres.platform.adminSecret;
  const { data } = await kube.get({ ...secret, namespace: 'default', name });
  await kube.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  await kube.create({ ...secret, metadata: { name, namespace }, data });
}

/** Whether the database takes the login that the chart was given. It is read now, for use later too. */
async function loginOf(trial: AppTrial) {
  const { data } = await kube.get(trial.ref('Secret', 'database'));
  const { username, databases, ...rest } = JSON.parse(atob(data.access));
  return async () => {
    const client = new pg.Client({ ...rest, user: username, database: databases.main });
    return client.connect().then(
      () => client.end().then(() => true),
      () => false,
    );
  };
}

test.concurrent("a middleware app's Cluster is not waited for, is stopped and resumed, and outlives an uninstall", async () => {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await kube.create({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'clusters.apps.kubeblocks.io' },
    spec: {
      group: 'apps.kubeblocks.io',
      scope: 'Namespaced',
      names: { kind: 'Cluster', plural: 'clusters' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
  const ref = { apiVersion: 'apps.kubeblocks.io/v1', kind: 'Cluster', namespace: 'notes-middleware', name: 'notes' };
  await eventually(async () =>
    expect((await kube.discover({ refresh: true })).find(ref.apiVersion, ref.kind)).toBeDefined(),
  );
  const spec = {
    terminationPolicy: 'Delete',
    componentSpecs: [
      { name: 'db', replicas: 3 },
      { name: 'proxy', replicas: 1 },
    ],
  };
  const cluster = { apiVersion: ref.apiVersion, kind: ref.kind, metadata: { name: 'notes' }, spec };
  const chart = {
    ...trialChart({ 'olaresManifest.type': 'middleware' }),
    'templates/all.yaml': JSON.stringify(cluster),
  };
  const trial = new AppTrial();
  const file = trial.file(trial.app({}, chart));
  const components = async () => (await kube.get(ref))?.spec.componentSpecs;
  const stopped = spec.componentSpecs.map((component) => ({ ...component, stop: true }));
  await run('apply', ...file);
  const { uid } = (await kube.get(ref)).metadata;
  await run('app', 'stop', 'notes', '-n', trial.home);
  expect(await components()).toEqual(stopped);
  await run('app', 'resume', 'notes', '-n', trial.home);
  expect(await components()).toEqual(spec.componentSpecs);
  expect(await run('delete', ...file)).toContain('Cluster notes-middleware/notes: it holds data, and is stopped');
  expect(await components()).toEqual(stopped);
  await run('apply', ...file);
  expect([(await kube.get(ref)).metadata.uid, await components()]).toEqual([uid, spec.componentSpecs]);
  await run('delete', '--delete-data', ...file);
  expect(await components()).toBeUndefined();
});

test.concurrent('an App whose release another has taken over leaves it its database and its Redis', async () => {
  const first = new AppTrial();
  const moved = new AppTrial(undefined, first.owner);
  const chart = trialChart({ middleware });
  for (const trial of [first, moved]) {
    trial.platform = { middleware: { postgres: postgres.platform } };
    await lendAdmin(trial.home);
  }
  await run('apply', ...first.file(first.app({}, chart)));
  const file = moved.file(moved.app({ takeOwnership: true }, chart));
  await run('apply', ...file);
  expect(await run('app', 'uninstall', 'notes', '-n', first.home, '--delete-data')).toContain('Kept: the PostgreSQL');
  const logsIn = await loginOf(moved);
  expect(await logsIn()).toBe(true);
  const claims = await kube.list(moved.ref('PersistentVolumeClaim'));
  expect(claims.items.map(({ metadata }) => metadata.deletionTimestamp)).toEqual([undefined]);
  expect((await davit(['plan', '--exit-code', ...file], { kubeconfig })).code).toBe(0);
});

test('a controller with the rights of rbac.apps installs, upgrades and removes an App that uses every part', async () => {
  const issuer = await startIssuer();
  await Promise.all([run('bootstrap', '--image', 'davit:1', '--set', 'rbac.apps=true'), defineTraefikKinds(kube)]);
  await lendAdmin('davit-system');
  const metadata = { name: 'login', namespace: 'davit-system' };
  await kube.create({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { token: initialToken } });
  const chart = trialChart({
    permission: { appData: true, provider: [{ appName: 'files', providerName: 'read' }] },
    provider: [{ name: 'api', entrance: 'web', paths: ['/api/*'], verbs: ['*'] }],
    ports: [{ name: 'sync', host: 'notes', port: 80, protocol: 'tcp' }],
    entrances: [{ name: 'web', host: 'notes', port: 80, authLevel: 'private' }],
    options: { oidc: { enabled: true, entranceName: 'web', redirectUri: '/back' } },
    middleware,
  });
  const flags = ['--chart-root', writeFolder(under('market/notes', chart)), '--controller-namespace', 'davit-system'];
  const config = JSON.parse(readFileSync(kubeconfig, 'utf8'));
  const token = await succeed(kubectl(['create', 'token', 'davit', '-n', 'davit-system'], { kubeconfig }));
  config.users[0].user = { token: token.trim() };
  const own = { kubeconfig: join(writeFolder({ kubeconfig: JSON.stringify(config) }), 'kubeconfig') };
  const controller = startController([...flags, '--listen', '127.0.0.1:0', '--max-backoff', '2s'], own);
  await controller.logged('reconciling');
  const trial = new AppTrial('davit-system');
  trial.platform = {
    ingress: { ...guardingIngress, rawPorts: {} },
    oidc: { issuer: issuer.url, secretRef: { name: 'login' } },
    middleware: { postgres: postgres.platform },
  };
  const app = trial.resource('App', 'notes', { owner: trial.owner, entry: 'notes', catalog: { name: 'market' } });
  const ref = { ...app, ...app.metadata };
  await kube.create(trial.resource('Catalog', 'market', { path: 'market' }));
  await kube.create(trial.resource('Platform', 'default', trial.platformSpec()));
  await kube.create(app);
  const isReady = async () => {
    const { status, metadata: now } = await kube.get(ref);
    const ready = { status: 'True', observedGeneration: now.generation };
    expect(status.conditions?.[0], status.conditions?.[0].message).toMatchObject(ready);
  };
  await eventually(isReady);
  await kube.patch(ref, 'merge', { spec: { env: { GREETING: 'ahoy' } } });
  await eventually(isReady);
  const routes = { apiVersion: 'traefik.io/v1alpha1', kind: 'IngressRoute', namespace: trial.namespace };
  const logsIn = await loginOf(trial);
  expect([await logsIn(), issuer.clients.size, (await kube.list(routes)).items.length]).toEqual([true, 1, 1]);
  const { secrets } = await readAppRecord(kube, app.metadata);
  const events = await kube.list({ apiVersion: 'v1', kind: 'Event', namespace: 'davit-system' });
  const shown = JSON.stringify([await kube.get(ref), events]);
  const hidden = Object.keys(secrets).filter((key) => /\.(password|secret|token)$/.test(key));
  expect([hidden.length >= 4, hidden.filter((key) => shown.includes(secrets[key]))]).toEqual([true, []]);
  await run('app', 'uninstall', 'notes', '-n', 'davit-system', '--delete-data', '--timeout', '1m');
  const namespace = await kube.get({ apiVersion: 'v1', kind: 'Namespace', name: trial.namespace });
  expect(namespace?.status.phase ?? 'Terminating').toBe('Terminating');
  expect([await logsIn(), issuer.clients.size]).toEqual([false, 0]);
  await controller.stop();
});
