// Most of these change a whole cluster, so they have a sandbox of their own.
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { restartApiServer, startSandbox, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { shellWord } from '../../src/sandbox/shell-word.ts';
import { davit, davitPath, eventually, kubectl, succeed, writeFolder } from '../support/cluster.ts';
import { DashboardClient } from '../support/dashboard.ts';
import { startProcess } from '../support/process.ts';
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

test('on a terminal a browser is opened, by an address that works once and holds no token', async () => {
  const folder = writeFolder({ browser: '#!/bin/sh\necho "$1" > "$0.url"\n' });
  const browser = join(folder, 'browser');
  chmodSync(browser, 0o755);
  const command = [process.execPath, davitPath, 'ui', '--kubeconfig', kubeconfig].map(shellWord).join(' ');
  const env = { PATH: process.env.PATH, HOME: folder, BROWSER: browser };
  const terminal = startProcess('script', ['-qec', `exec ${command}`, '/dev/null'], { env });
  try {
    const url = await eventually(() => new URL(readFileSync(`${browser}.url`, 'utf8').trim()));
    const token = await eventually(() => (/#token=(\S+)/.exec(terminal.output.stdout) as string[])[1]);
    expect(url.href).not.toContain(token);
    const follow = async () => (await fetch(url, { redirect: 'manual' })).headers.get('location');
    expect([await follow(), await follow()]).toEqual([`/#token=${token}`, '/']);
  } finally {
    terminal.child.kill();
    await terminal.result;
  }
});
