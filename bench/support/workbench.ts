import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { builtCommand } from '../../scripts/conformance/corpus.ts';
import { cacheDirectory } from '../../src/base/directories.ts';
import type { Json } from '../../src/base/json.ts';
import { writeYaml } from '../../src/go/yaml/write.ts';
import { connect } from '../../src/kube/connect.ts';
import type { Kube } from '../../src/kube/types.ts';
import { startSandbox, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { type Started, startProcess, succeed } from '../../test/support/process.ts';
import { type ToolName, toolPath } from '../../test/support/tools.ts';

export interface Usage {
  seconds: number;
  cpuSeconds: number;
  peakMiB: number;
}

export interface Cost extends Usage {
  stdout: string;
}

/** Helm's limit on its own request rate is lifted. */
const helmSettings = { HELM_QPS: '1000', HELM_BURST_LIMIT: '1000' };

/** `resourceUsage` would count the memory of the parent at the time of the fork. */
const exitProbe = `process.on('exit', () => {
  const fs = require('node:fs');
  for (const name of ['/status', '/stat']) fs.writeFileSync(__dirname + name, fs.readFileSync('/proc/self' + name));
});`;

/** From a process's folder in /proc, or a copy of it. */
export function usageIn(folder: string): Omit<Usage, 'seconds'> {
  const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(join(folder, 'status'), 'utf8'))?.[1];
  const [user, system] = readFileSync(join(folder, 'stat'), 'utf8').split(' ').slice(13, 15);
  return { peakMiB: Number(peak) / 1024, cpuSeconds: (Number(user) + Number(system)) / 100 };
}

/** A new sandbox and a scratch folder, so that no contestant inherits another's objects. */
export interface Workbench {
  folder: string;
  kubeconfig: string;
  kube: Kube;
  startDavit(args: string[]): Started;
  /** These give stdout, and throw on a failure. */
  davit(args: string[]): Promise<string>;
  tool(name: ToolName, args: string[]): Promise<string>;
  /** Runs Davit, and gives what the process cost. */
  measureDavit(args: string[]): Promise<Cost>;
  /** Writes YAML documents, and gives the file's path. */
  write(name: string, documents: readonly object[]): string;
  /** Writes files by their paths in a folder, and gives the folder's path. */
  writeFolder(name: string, files: Record<string, string>): string;
  /** The path of a new `helm create` chart. */
  starterChart(): Promise<string>;
}

export async function withWorkbench<T>(work: (bench: Workbench) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), 'davit-bench-'));
  const directory = join(folder, 'sandbox');
  const home = join(folder, 'home');
  mkdirSync(home);
  let kube: Kube | undefined;
  const tidy = async (): Promise<void> => {
    kube?.close();
    await stopSandbox(directory);
    rmSync(folder, { recursive: true, force: true });
  };
  // A sandbox outlives the process that started it.
  const interrupt = (): void => void tidy().finally(() => process.exit(130));
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  try {
    const { kubeconfig } = await startSandbox({ directory, davit: builtCommand, env: process.env });
    kube = await connect({ kubeconfig, env: {} });
    // The environment is bare, so it has no NODE_EXTRA_CA_CERTS, which slows every start of Node.
    const env = {
      PATH: process.env.PATH,
      HOME: home,
      KUBECONFIG: kubeconfig,
      DAVIT_CACHE_DIR: cacheDirectory(process.env),
      ...helmSettings,
    };
    const startDavit = (args: string[]): Started =>
      startProcess(process.execPath, [builtCommand, ...args], { env, cwd: folder });
    const tool = async (name: ToolName, args: string[]): Promise<string> =>
      succeed(startProcess(await toolPath(name), args, { env, cwd: folder }).result);
    const writeFolder = (name: string, files: Record<string, string>): string => {
      for (const [path, text] of Object.entries(files)) {
        mkdirSync(dirname(join(folder, name, path)), { recursive: true });
        writeFileSync(join(folder, name, path), text);
      }
      return join(folder, name);
    };
    const probe = writeFolder('probe', { 'probe.cjs': exitProbe });
    return await work({
      folder,
      kubeconfig,
      kube,
      startDavit,
      davit: (args) => succeed(startDavit(args).result),
      tool,
      async measureDavit(args) {
        const words = ['--require', join(probe, 'probe.cjs'), builtCommand, ...args];
        const start = performance.now();
        const stdout = await succeed(startProcess(process.execPath, words, { env, cwd: folder }).result);
        return { seconds: (performance.now() - start) / 1000, ...usageIn(probe), stdout };
      },
      writeFolder,
      write(name, documents) {
        writeFileSync(join(folder, name), documents.map((document) => writeYaml(document as Json)).join('---\n'));
        return join(folder, name);
      },
      async starterChart() {
        await tool('helm', ['create', 'starter']);
        return join(folder, 'starter');
      },
    });
  } finally {
    await tidy();
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
}

export async function secondsOf(task: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await task();
  return (performance.now() - start) / 1000;
}
