import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import type { Command } from 'commander';
import { DavitError } from '../../base/error.ts';
import type { DeclaredResult } from '../../kinds/declared.ts';
import type { Expansion, ExpansionOptions, Operation } from '../../kinds/expansion.ts';
import type { Workspace } from '../../kinds/package/by-name.ts';
import { expandPackage } from '../../kinds/package/expand.ts';
import type { PackageRequest } from '../../kinds/package/instance.ts';
import type { Invocation } from '../command.ts';
import { parseTimeout } from '../flags/rollout.ts';
import { printJson } from '../output/format.ts';
import { formatOutcomes, reportFailures, resultOf } from '../output/outcomes.ts';
import { formatPlans } from '../output/plan.ts';
import { startProgress } from '../output/progress.ts';
import { painterFor, printable } from '../output/style.ts';
import { asShortRun } from '../short-run.ts';
import { addCatalogFlags, type CatalogFlags } from './flags.ts';

export interface RunFlags extends CatalogFlags {
  yes?: boolean;
  dryRun?: boolean;
  timeout?: number;
  deleteData?: boolean;
  takeOwnership?: boolean;
}

export function addRunFlags(command: Command): Command {
  command
    .option('-y, --yes', 'ask nothing, even on a terminal')
    .option('--dry-run', 'show the plan and change nothing')
    .option('--timeout <duration>', 'how long to wait for each release (default: 5m)', parseTimeout);
  return addCatalogFlags(command);
}

export function canAsk({ yes }: RunFlags): boolean {
  return !yes && process.stdin.isTTY === true && process.stderr.isTTY;
}

/** One line from the terminal. Ctrl-C and Ctrl-D end the command. */
export async function ask(question: string, isHidden = false): Promise<string> {
  const output = isHidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const lines = createInterface({ input: process.stdin, output, terminal: true });
  const ended = new AbortController();
  lines.on('close', () => ended.abort());
  if (isHidden) process.stderr.write(printable(question));
  try {
    return await lines.question(printable(question), { signal: ended.signal });
  } catch {
    throw new DavitError('interrupted', 'interrupted; nothing was changed');
  } finally {
    lines.close();
    if (isHidden) process.stderr.write('\n');
  }
}

/** A Package or an App that a command works on. */
export interface Task {
  kind: 'Package' | 'App';
  name: string;
  namespace: string;
  expand(): Expansion;
}

export function packageTask(request: PackageRequest): Task {
  const { name, references } = request;
  return { kind: 'Package', name, namespace: references.namespace, expand: () => expandPackage(request) };
}

/** Shows the plan, asks on a terminal, and carries it out, one package after the other. */
export async function runRequests(
  action: 'apply' | 'remove',
  requests: readonly Task[],
  { workspace, flags, invocation }: { workspace: Workspace; flags: RunFlags; invocation: Invocation },
): Promise<void> {
  const { env, signal } = invocation;
  const overrides = { deleteData: flags.deleteData, takeOwnership: flags.takeOwnership, timeoutMs: flags.timeout };
  async function runAll<T>(operationOf: (request: Task) => Operation<T>, options: ExpansionOptions = {}) {
    const result: DeclaredResult<T> = { resources: [], releases: [] };
    for (const request of requests) {
      const report = await asShortRun(() => operationOf(request)(workspace.session, { ...options, overrides, signal }));
      const { resources, releases } = resultOf(request, report);
      result.resources.push(...resources);
      result.releases.push(...releases);
    }
    return result;
  }
  const finish = (result: DeclaredResult<unknown>, text: string): void => {
    if (flags.output === 'json') printJson(result);
    else if (result.releases.length > 0) process.stdout.write(text);
    reportFailures(result);
  };
  const plan = await runAll((request) => request.expand()[action === 'apply' ? 'plan' : 'planRemoval']);
  const planFor = (stream: NodeJS.WriteStream): string => formatPlans(plan.releases, painterFor(stream, env), false);
  if (flags.dryRun || plan.resources.every(({ status }) => status === 'failed'))
    return finish(plan, planFor(process.stdout));
  if (plan.releases.some((outcome) => outcome.status === 'succeeded' && outcome.result.action !== 'none')) {
    process.stderr.write(planFor(process.stderr));
    if (canAsk(flags) && !/^y(es)?$/i.test((await ask('Go ahead? [y/N] ')).trim()))
      throw new DavitError('declined', 'declined; nothing was changed');
  }
  const progress = startProgress(env);
  const result = await runAll((request) => request.expand()[action], { onProgress: progress.show }).finally(() =>
    progress.end(),
  );
  finish(result, formatOutcomes(result));
}
