import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { builtCommand } from '../../scripts/conformance/corpus.ts';
import { cacheDirectory } from '../../src/base/directories.ts';
import type { Json } from '../../src/base/json.ts';
import { writeYaml } from '../../src/go/yaml/write.ts';
import { connect } from '../../src/kube/connect.ts';
import type { Kube } from '../../src/kube/types.ts';
import { startSandbox, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { type Started, startProcess, succeed } from '../../test/support/process.ts';
import { type ToolName, toolPath } from '../../test/support/tools.ts';

/** A new sandbox and a scratch folder, so that no contestant inherits another's objects. */
export interface Workbench {
  folder: string;
  kubeconfig: string;
  kube: Kube;
  startDavit(args: string[]): Started;
  /** These give stdout, and throw on a failure. */
  davit(args: string[]): Promise<string>;
  tool(name: ToolName, args: string[]): Promise<string>;
  /** Writes YAML documents, and gives the file's path. */
  write(name: string, documents: readonly object[]): string;
  /** The path of a new `helm create` chart. */
  starterChart(): Promise<string>;
}

export async function withWorkbench<T>(work: (bench: Workbench) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), 'davit-bench-'));
  const directory = join(folder, 'sandbox');
  const home = join(folder, 'home');
  mkdirSync(home);
  let kube: Kube | undefined;
  try {
    const { kubeconfig } = await startSandbox({ directory, davit: builtCommand, env: process.env });
    kube = await connect({ kubeconfig, env: {} });
    // The environment is bare, so it has no NODE_EXTRA_CA_CERTS, which slows every start of Node.
    const env = {
      PATH: process.env.PATH,
      HOME: home,
      KUBECONFIG: kubeconfig,
      DAVIT_CACHE_DIR: cacheDirectory(process.env),
    };
    const startDavit = (args: string[]): Started =>
      startProcess(process.execPath, [builtCommand, ...args], { env, cwd: folder });
    const tool = async (name: ToolName, args: string[]): Promise<string> =>
      succeed(startProcess(await toolPath(name), args, { env, cwd: folder }).result);
    return await work({
      folder,
      kubeconfig,
      kube,
      startDavit,
      davit: (args) => succeed(startDavit(args).result),
      tool,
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
    kube?.close();
    await stopSandbox(directory);
    rmSync(folder, { recursive: true, force: true });
  }
}

export async function secondsOf(task: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await task();
  return (performance.now() - start) / 1000;
}

export function markdownTable(header: readonly string[], rows: readonly (readonly string[])[]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
