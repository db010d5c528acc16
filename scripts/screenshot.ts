// Takes the README's pictures of the built dashboard, in a sandbox of its own: a Stack in mid-rollout.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { startSandbox, stopSandbox } from '../src/sandbox/sandbox.ts';
import { launchBrowser } from '../test/support/browser.ts';

const davit = resolve('dist/davit.cjs');

function shop(page: string, ordersAnnotations: object): string {
  const chart = (name: string): object => ({ path: resolve('examples/shop/charts', name) });
  const service = (name: string, dependsOn: string[]): object => ({
    name,
    chart: chart('service'),
    dependsOn,
    values: { page, podAnnotations: name === 'orders' ? ordersAnnotations : {} },
  });
  const gates = [{ name: 'smoke', job: { image: 'busybox:1.37', command: ['wget', 'http://storefront'] } }];
  const releases = [
    { name: 'db', chart: chart('database') },
    service('queue', []),
    service('catalog', ['db']),
    service('orders', ['db', 'queue']),
    service('payments', ['queue']),
    { ...service('storefront', ['catalog', 'orders', 'payments']), gates },
  ];
  const metadata = { name: 'shop', namespace: 'production' };
  return JSON.stringify({ apiVersion: 'davit.dev/v1alpha1', kind: 'Stack', metadata, spec: { releases } });
}

async function takePictures(url: string): Promise<void> {
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, deviceScaleFactor: 2 });
    await page.goto(url);
    await page.getByRole('link', { name: 'shop', exact: true }).click();
    for (const name of ['catalog', 'payments'])
      await page.getByRole('link', { name: `release ${name}: Ready, revision 2` }).waitFor();
    await page.mouse.move(0, 0);
    for (const colorScheme of ['light', 'dark'] as const) {
      await page.emulateMedia({ colorScheme, reducedMotion: 'reduce' });
      await page.screenshot({ path: `docs/images/dashboard${colorScheme === 'dark' ? '-dark' : ''}.png` });
    }
  } finally {
    await browser.close();
  }
}

const scratch = mkdtempSync(join(tmpdir(), 'davit-screenshot-'));
const directory = join(scratch, 'sandbox');
const children: ChildProcess[] = [];
try {
  const { kubeconfig } = await startSandbox({ directory, davit, env: process.env });
  const run = (args: string[], input = ''): ChildProcess => {
    const child = spawn(process.execPath, [davit, ...args, '--kubeconfig', kubeconfig], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    child.stdin.end(input);
    children.push(child);
    return child;
  };
  await once(run(['apply', '-f', '-'], shop('Welcome', {})), 'exit');
  run(['apply', '-f', '-'], shop('Spring sale', { 'sandbox.davit.dev/start-delay': '4m' }));
  const [url] = await once(createInterface(run(['ui', '--no-open']).stdout!), 'line');
  await takePictures(url);
} finally {
  for (const child of children) child.kill('SIGKILL');
  await stopSandbox(directory);
  rmSync(scratch, { recursive: true, force: true });
}
