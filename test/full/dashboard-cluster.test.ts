// These change a whole cluster, so they have a sandbox of their own.
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { restartApiServer, startSandbox, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { davit, davitPath, eventually, kubectl, succeed, writeFolder } from '../support/cluster.ts';
import { DashboardClient } from '../support/dashboard.ts';
import { chartFiles, configMap } from '../support/releases.ts';

const directory = join(writeFolder(), 'sandbox');
let kubeconfig: string;
let ui: DashboardClient;

beforeAll(async () => {
  ({ kubeconfig } = await startSandbox({ directory, davit: davitPath, env: process.env }));
  ui = await DashboardClient.start([], { kubeconfig });
});
afterAll(() => stopSandbox(directory));

test('resources appear when their CRDs are installed, and go with them', async () => {
  expect([ui.rows.size, ui.cluster?.notices]).toEqual([0, []]);
  await succeed(davit(['bootstrap', '--crds-only'], { kubeconfig }));
  const resource = {
    apiVersion: 'davit.dev/v1alpha1',
    kind: 'Release',
    metadata: { name: 'web' },
    spec: { chart: { path: 'web' } },
  };
  await succeed(kubectl(['create', '-f', '-'], { kubeconfig, input: JSON.stringify(resource) }));
  await ui.shows('Release/default/web', { health: 'unknown', status: 'Waiting' });
  await succeed(kubectl(['delete', 'crd', 'releases.davit.dev'], { kubeconfig }));
  await ui.drops('Release/default/web');
  await eventually(() => expect(ui.cluster?.state).toBe('live'));
});

test('the overview outlasts a restart of the API server', async () => {
  await restartApiServer(directory, { whileDown: () => eventually(() => expect(ui.cluster?.state).toBe('lost')) });
  await succeed(davit(['install', 'after', writeFolder(chartFiles([configMap('page')]))], { kubeconfig }));
  await ui.shows('HelmRelease/default/after', { health: 'healthy', chart: { name: 'demo' } });
  await eventually(() => expect(ui.cluster?.state).toBe('live'));
});
