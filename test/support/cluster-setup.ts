import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { TestProject } from 'vitest/node';
import { startSandbox } from '../../src/sandbox/sandbox.ts';

declare module 'vitest' {
  export interface ProvidedContext {
    kubeconfig: string;
    /** A folder that is deleted when the run ends. */
    scratch: string;
    davit: string;
  }
}

/** Starts one sandbox for the run, unless DAVIT_TEST_KUBECONFIG names a running one. */
export default async function setUp(project: TestProject): Promise<void> {
  const davit = resolve(import.meta.dirname, '../../dist/davit.cjs');
  if (!existsSync(davit)) throw new Error('these tests run the built command: run "npm run build" first');
  const scratch = mkdtempSync(join(tmpdir(), 'davit-test-'));
  const directory = join(scratch, 'sandbox');
  // Vitest skips a teardown function when it is interrupted, and the sandbox would run on.
  process.once('exit', () => {
    spawnSync(process.execPath, [davit, 'sandbox', 'down', '--dir', directory], {
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    rmSync(scratch, { recursive: true, force: true });
  });
  const given = process.env.DAVIT_TEST_KUBECONFIG;
  project.provide('davit', davit);
  project.provide('scratch', scratch);
  project.provide(
    'kubeconfig',
    given
      ? resolve(given)
      : (await startSandbox({ directory, davit, env: process.env, onProgress: console.error })).kubeconfig,
  );
}
