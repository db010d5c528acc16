import { type Command, InvalidArgumentError } from 'commander';
import type { Environment } from '../../base/directories.ts';
import type { Declared, DeclaredContext, DeclaredOptions, DeclaredResult } from '../../kinds/declared.ts';
import type { Kube } from '../../kube/types.ts';
import { createChartStore } from '../../source/store.ts';
import { type DeclaredResource, duplicateFaults, ResourceError } from '../../spec/resources.ts';
import type { Invocation } from '../command.ts';
import { addFormatFlag, printJson } from '../output/format.ts';
import { reportFailures } from '../output/outcomes.ts';
import { startProgress } from '../output/progress.ts';
import { printWarning } from '../output/style.ts';
import { download } from '../read-input.ts';
import { type FileResource, readResourceFiles } from '../resource-files.ts';
import { asShortRun } from '../short-run.ts';
import { addClusterFlags, type ClusterFlags, connectFromFlags, offlineNamespace } from './cluster.ts';
import { collect } from './collect.ts';
import { parseTimeout } from './rollout.ts';

export interface FileFlags extends ClusterFlags {
  filename: string[];
  output: 'text' | 'json';
  allowRemoteSchemas?: boolean;
  cloudProvider?: string;
}

export interface DeclaredFlags extends FileFlags, Omit<NonNullable<DeclaredOptions['overrides']>, 'timeoutMs'> {
  concurrency?: number;
  timeout?: number;
}

export function addProviderFlag(command: Command): Command {
  return command.option('--cloud-provider <name>', "what an Addon's selectors see as KubeProvider, such as aws");
}

export function addFileFlags(command: Command): Command {
  return addFormatFlag(addProviderFlag(command))
    .requiredOption('-f, --filename <path>', 'a file of resources, a folder of them, or - for standard input', collect)
    .option('--allow-remote-schemas', "fetch the URLs that a chart's values.schema.json refers to");
}

export function addDeclaredFlags(command: Command): Command {
  addFileFlags(command)
    .option('--delete-data', 'also delete claims, volumes, namespaces and CRDs, which are otherwise kept')
    .option('--take-ownership', 'adopt objects and releases that belong to something else')
    .option('--timeout <duration>', "how long to wait, in place of each resource's timeout", parseTimeout)
    .option('--concurrency <count>', 'how many releases may run at once (default: 128)', parseCount);
  return addClusterFlags(command);
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above zero.');
  return Number(text);
}

export function readFlaggedFiles(
  paths: readonly string[],
  flags: ClusterFlags,
  env: Environment,
): Promise<FileResource[]> {
  return readResourceFiles(paths, { namespace: () => offlineNamespace(flags, env), chosenNamespace: flags.namespace });
}

/** Only now is it known which namespace the resources without one are in. */
export function refuseDuplicates(declared: readonly DeclaredResource[], namespace: string): void {
  const faults = duplicateFaults(declared, namespace);
  if (faults.length > 0) throw new ResourceError(faults);
}

export function sourcesOf(
  flags: FileFlags,
  invocation: Invocation,
): Pick<DeclaredContext, 'charts' | 'downloadSchema' | 'cloudProvider'> {
  return {
    // One run sees one version of each chart, however long it takes.
    charts: createChartStore({ env: invocation.env, freshForMs: Number.POSITIVE_INFINITY, onWarning: printWarning }),
    cloudProvider: flags.cloudProvider,
    downloadSchema: flags.allowRemoteSchemas ? (url) => download(url, invocation) : undefined,
  };
}

interface DeclaredCommand<T> {
  operation(kube: Kube, declared: readonly Declared[], options: DeclaredOptions): Promise<DeclaredResult<T>>;
  format(result: DeclaredResult<T>): string;
  showsProgress: boolean;
}

export async function runDeclared<T>(
  flags: DeclaredFlags,
  invocation: Invocation,
  command: DeclaredCommand<T>,
): Promise<DeclaredResult<T>> {
  const { env } = invocation;
  // A faulty file is reported even where there is no cluster.
  const files = await readFlaggedFiles(flags.filename, flags, env);
  const kube = await connectFromFlags(flags, env);
  const progress = command.showsProgress ? startProgress(env) : undefined;
  let result: DeclaredResult<T>;
  try {
    refuseDuplicates(files, kube.namespace);
    const { deleteData, takeOwnership, recreate, concurrency, timeout: timeoutMs } = flags;
    const settings = {
      overrides: { deleteData, takeOwnership, recreate, timeoutMs },
      concurrency,
      jobImage: env.DAVIT_IMAGE,
      signal: invocation.signal,
    };
    result = await asShortRun(() =>
      command.operation(kube, files, {
        ...settings,
        ...sourcesOf(flags, invocation),
        onProgress: progress?.show,
        onStatus: progress?.showStatus,
      }),
    );
  } finally {
    progress?.end();
    kube.close();
  }
  if (flags.output === 'json') printJson(result);
  else process.stdout.write(command.format(result));
  reportFailures(result);
  if (!process.exitCode) invocation.signal.throwIfAborted();
  return result;
}
