import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connect } from '../../src/kube/connect.ts';
import { startSandbox, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { AppTrial, trialChart } from '../support/app-trials.ts';
import { under } from '../support/chart-builder.ts';
import { davit, davitPath, eventually, kubectl, succeed, writeFolder } from '../support/cluster.ts';
import { startController } from '../support/controller.ts';

// A cluster of its own, since other tests count on there being no KubeBlocks and no davit-system.
const directory = writeFolder();
let kubeconfig;
let kube;
beforeAll(async () => {
  ({ kubeconfig } = await startSandbox({ directory, davit: davitPath, env: process.env }));
  kube = await connect({ kubeconfig, env: {} });
});
afterAll(async () => {
  kube?.close();
  await stopSandbox(directory);
});

const run = (...args: string[]) => succeed(davit(args, { kubeconfig }));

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

test.concurrent('a controller with the rights of rbac.apps installs and removes an App of its own namespace', async () => {
  await run('bootstrap', '--image', 'davit:1', '--set', 'rbac.apps=true');
  const chart = trialChart({
    permission: { appData: true, provider: [{ appName: 'files', providerName: 'read' }] },
    provider: [{ name: 'api', entrance: 'web', paths: ['/api/*'], verbs: ['*'] }],
    ports: [{ name: 'sync', host: 'notes', port: 80, protocol: 'tcp' }],
    middleware: { redis: { namespace: 'main' } },
  });
  const flags = ['--chart-root', writeFolder(under('notes', chart)), '--controller-namespace', 'davit-system'];
  const config = JSON.parse(readFileSync(kubeconfig, 'utf8'));
  const token = await succeed(kubectl(['create', 'token', 'davit', '-n', 'davit-system'], { kubeconfig }));
  config.users[0].user = { token: token.trim() };
  const own = { kubeconfig: join(writeFolder({ kubeconfig: JSON.stringify(config) }), 'kubeconfig') };
  const controller = startController([...flags, '--listen', '127.0.0.1:0', '--max-backoff', '2s'], own);
  await controller.logged('reconciling');
  const trial = new AppTrial('davit-system');
  const app = trial.app({ chart: { path: 'notes' } });
  await kube.create(trial.resource('Platform', 'default', trial.platformSpec()));
  await kube.create(app);
  await eventually(async () => {
    const { status } = await kube.get({ ...app, ...app.metadata });
    expect(status.conditions?.[0], status.conditions?.[0].message).toMatchObject({ status: 'True' });
  });
  await run('app', 'uninstall', 'notes', '-n', 'davit-system', '--delete-data', '--timeout', '1m');
  const namespace = await kube.get({ apiVersion: 'v1', kind: 'Namespace', name: trial.namespace });
  expect(namespace?.status.phase ?? 'Terminating').toBe('Terminating');
  await controller.stop();
});
