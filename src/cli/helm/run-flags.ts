import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Kube } from '../../kube/types.ts';
import { Session } from '../../release/session.ts';
import type { RunOptions } from '../../release/types.ts';
import type { Invocation } from '../command.ts';
import { addRecreateFlag, parseTimeout } from '../flags/rollout.ts';
import { startProgress } from '../output/progress.ts';
import { asShortRun } from '../short-run.ts';
import { acceptFlags, type HelmFlags, parseWholeNumber, refuseFlags, unsupported } from './flags.ts';
import { booleanOf } from './pflag.ts';

/** The flags of the commands that change a release. */
export interface RunFlags
  extends HelmFlags,
    Pick<RunOptions, 'waitForJobs' | 'deleteData' | 'takeOwnership' | 'recreate' | 'description' | 'cleanupOnFail'> {
  timeout?: number;
  wait?: 'watcher' | 'legacy' | 'hookOnly';
  hooks?: boolean;
  dryRun?: 'none' | 'client' | 'server';
  historyMax?: number;
}

/** A flag with named modes, which was a switch in Helm 3. The first mode stands for true and the last for false. */
function modeOption(flag: string, description: string, modes: string[]): Option {
  return new Option(flag, description).choices(modes).argParser((text) => {
    const isOn = booleanOf(text);
    const mode = isOn === undefined ? text : modes.at(isOn ? 0 : -1);
    if (mode && modes.includes(mode)) return mode;
    throw new InvalidArgumentError(`Allowed choices are ${modes.join(', ')}.`);
  });
}

export function addTimeoutFlag(command: Command): Command {
  return command.option('--timeout <duration>', 'how long each wait may take (default: 5m)', parseTimeout);
}

export function addRunFlags(command: Command, awaited: string): Command {
  const dryRun = 'change nothing; --dry-run=server also has the cluster check each object';
  return addTimeoutFlag(command)
    .addOption(
      modeOption('--wait [=strategy]', `wait until the objects are ${awaited}`, ['watcher', 'legacy', 'hookOnly']),
    )
    .addOption(modeOption('--dry-run [=mode]', dryRun, ['client', 'server', 'none']))
    .option('--no-hooks', 'run no hooks')
    .option('--delete-data', 'also delete claims, volumes, namespaces and CRDs, which are otherwise kept');
}

/** For the commands that make a revision. */
export function addRolloutFlags(command: Command): Command {
  const recreate = 'Changes by others are taken back anyway. For an immutable field, pass --recreate Kind/name.';
  addRecreateFlag(addRunFlags(command, 'ready')).option('--wait-for-jobs', 'with --wait, also wait for Jobs to finish');
  refuseFlags(command, { '--force': recreate, '--force-replace': recreate });
  // Helm's install has a switch here, and its other commands a value.
  acceptFlags(command, ['--force-conflicts', `--server-side ${command.name() === 'install' ? '[mode]' : '<mode>'}`]);
  return command.on('option:server-side', (mode: string) => {
    if (mode === 'auto' || booleanOf(mode)) return;
    const hint = 'Leave it out: Davit resolves conflicts, and patches an object that server-side apply cannot take.';
    throw unsupported(command, `--server-side=${mode}`, hint);
  });
}

/** For the commands that follow an earlier revision. */
export function addHistoryFlags(command: Command): Command {
  return command
    .option('--history-max <count>', 'how many revisions to keep; 0 keeps all (default: 10)', parseWholeNumber)
    .option('--cleanup-on-fail', 'on failure, delete the objects that this run created');
}

export function isDryRun({ dryRun = 'none' }: RunFlags): boolean {
  return dryRun !== 'none';
}

function runOptionsOf(flags: Omit<RunFlags, 'output'>, { env, signal }: Invocation): RunOptions {
  const { waitForJobs, deleteData, takeOwnership, recreate, cleanupOnFail } = flags;
  return {
    signal,
    timeoutMs: flags.timeout,
    wait: flags.wait === 'watcher' || flags.wait === 'legacy',
    skipHooks: flags.hooks === false,
    historyLimit:
      flags.historyMax ?? (/^\d+$/.test(env.HELM_MAX_HISTORY ?? '') ? Number(env.HELM_MAX_HISTORY) : undefined),
    description: flags.description || undefined,
    waitForJobs,
    deleteData,
    takeOwnership,
    recreate,
    cleanupOnFail,
  };
}

/** Runs one operation with its progress on stderr. The display has ended by the time that the result is printed. */
export async function operate<T>(
  kube: Kube,
  flags: Omit<RunFlags, 'output'>,
  invocation: Invocation,
  operation: (session: Session, options: RunOptions) => Promise<T>,
): Promise<T> {
  const session = new Session(kube);
  const progress = startProgress(invocation.env);
  try {
    return await asShortRun(() =>
      operation(session, { ...runOptionsOf(flags, invocation), onProgress: progress.show }),
    );
  } finally {
    progress.end();
    session.close();
  }
}
