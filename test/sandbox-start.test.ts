import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { defaultSandboxDirectory } from '../src/sandbox/folder.ts';
import { stopSandbox } from '../src/sandbox/sandbox.ts';
import { helm, home, succeed } from './support/cluster.ts';
import { startProcess } from './support/process.ts';

test('the start script deploys the example to a new sandbox, and changes nothing the second time', async () => {
  const env = { PATH: process.env.PATH, HOME: home };
  const directory = defaultSandboxDirectory(env);
  const kubeconfig = join(directory, 'kubeconfig');
  onTestFinished(() => stopSandbox(directory));
  const cwd = resolve(import.meta.dirname, '..');
  const start = () =>
    succeed(startProcess(process.execPath, ['--import', 'tsx', 'scripts/start.ts'], { env, cwd }).result);

  const text = await start();
  expect(text).toContain('No container runs');
  expect(text).toContain(`export KUBECONFIG=${kubeconfig}`);
  await start();
  const releases = JSON.parse(await succeed(helm(['list', '-n', 'shop', '-o', 'json'], { kubeconfig })));
  expect(releases.map(({ name, revision, status }) => `${name} ${revision} ${status}`)).toEqual(
    ['catalog', 'db', 'orders', 'storefront'].map((name) => `${name} 1 deployed`),
  );
});
