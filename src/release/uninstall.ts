import { setTimeout as sleep } from 'node:timers/promises';
import { DavitError, messageOf } from '../base/error.ts';
import type { DeleteOptions } from '../kube/types.ts';
import { unlessAborted } from '../kube/waiting.ts';
import { awaitGone, removeObjects } from './objects/delete.ts';
import { checkRemovals, planRemovals, type Removal } from './objects/removal.ts';
import { namespaceKey, storedTargets } from './objects/targets.ts';
import { lockExpiresAfterMs } from './records/lease.ts';
import { Lock } from './records/lock.ts';
import { describeFailure, type ReleaseRecord, withInfo } from './records/record.ts';
import { isPartOf, raceError, type StoredRevision } from './records/store.ts';
import { closeRevisions, removeRevisions } from './rollout/history.ts';
import {
  type PlannedHook,
  planHooks,
  removeAbandonedHooks,
  resumableHookRun,
  runHooks,
  uninstallAttempt,
} from './rollout/hooks.ts';
import { checkManager } from './rollout/manager.ts';
import {
  checkNoNewerRun,
  contend,
  interrupted,
  notFound,
  readHistory,
  readStanding,
  type Standing,
} from './rollout/standing.ts';
import type { Run } from './run.ts';
import type { Session } from './session.ts';
import type { ReleaseRef, ReleaseResult, RunOptions } from './types.ts';

export interface UninstallOptions extends RunOptions {
  keepHistory?: boolean;
  ignoreNotFound?: boolean;
  propagation?: DeleteOptions['propagation'];
  /** Refuse unless this is the newest revision. */
  onlyAfter?: number;
}

export interface Uninstall {
  standing: Standing;
  head: StoredRevision;
  /** The head's record while the uninstall is under way. */
  record: ReleaseRecord;
  hooks: { before: PlannedHook[]; after: PlannedHook[] };
  removals: Removal[];
  planAgain(): Promise<Removal[]>;
}

function uninstallingRecord({ record, status, holder }: StoredRevision): ReleaseRecord {
  if (status === 'uninstalling' && holder) return record;
  // The hooks are copied, since their results are written into them and the old record may have to be put back.
  return withInfo(
    { ...record, hooks: record.hooks?.map((hook) => ({ ...hook })) },
    { status: 'uninstalling', deleted: new Date().toISOString(), description: 'Deletion in progress' },
  );
}

/** Makes no write. Without a head there is no such release, though a killed run may have left overflow behind. */
export async function prepareUninstall(
  run: Run,
  options: UninstallOptions,
  mode: 'wait' | 'peek',
): Promise<Uninstall | { standing: Standing; head: undefined }> {
  const [standing, discovery] = await Promise.all([readStanding(run, mode), run.kube.discover(run.call)]);
  const { head } = standing;
  if (!head && !options.ignoreNotFound && standing.overflow.length === 0) throw notFound(run.release);
  if (!head) return { standing, head };
  checkNoNewerRun(head, options.onlyAfter);
  await checkManager(run, standing);
  const isOver = head.status === 'uninstalled';
  if (isOver && options.keepHistory)
    throw new DavitError('release-not-found', `the release named "${head.name}" is already deleted`);
  const record = uninstallingRecord(head);
  const previous = standing.inPlay.flatMap((revision) => storedTargets(run, discovery, revision.record.manifest));
  const planAgain = (): Promise<Removal[]> => planRemovals(run, { discovery, previous, staying: [] });
  const hooksOf = (event: 'pre-delete' | 'post-delete'): PlannedHook[] =>
    isOver ? [] : planHooks(record, event, { run, discovery, isStored: true });
  const hooks = { before: hooksOf('pre-delete'), after: hooksOf('post-delete') };
  const removals = await planAgain();
  if (mode === 'wait') await checkRemovals(run, removals);
  return { standing, head, record, hooks, removals, planAgain };
}

async function lockForUninstall(run: Run, { head, record }: Uninstall): Promise<Lock> {
  const { records } = run.session;
  run.signal.throwIfAborted();
  const lock = await Lock.take(records, head, head.status === 'uninstalled' ? undefined : record);
  run.hold(lock);
  // An upgrade locks the next record rather than this one, so each side looks for the other after taking its lock.
  if ((await readHistory(run)).revisions.at(-1)?.uid === head.uid) return lock;
  // If this fails, that other run has closed the record, or will.
  await run.letGo(() => lock.release(interrupted(head))).catch(() => {});
  throw raceError(head);
}

async function execute(run: Run, uninstall: Uninstall, options: UninstallOptions): Promise<void> {
  const { standing, head, record, hooks } = uninstall;
  const lock = await lockForUninstall(run, uninstall);
  const hookRun = resumableHookRun(lock, record, uninstallAttempt(head, record));
  let hasBegun = head.status === 'uninstalling';
  let ownNamespace: Removal[];
  try {
    await runHooks(run, hooks.before, hookRun);
    hasBegun = true;
    // The first look was taken without the lock, and before the hooks.
    const removals = await uninstall.planAgain();
    ownNamespace = removals.filter(({ target, keep }) => !keep && target.key === namespaceKey(head.namespace));
    const others = removals.filter((removal) => !ownNamespace.includes(removal));
    const count = removals.filter(({ keep }) => !keep).length;
    run.progress('deleting', count === 1 ? '1 object' : `${count} objects`);
    await removeObjects(run, others, options);
    await runHooks(run, hooks.after, hookRun);
    await removeAbandonedHooks(run, standing.inPlay);
    if (options.keepHistory) await closeRevisions(run, standing, standing.revisions.slice(0, -1));
    else await removeRevisions(run, standing, { kept: [], newest: head }, run.call);
    // It takes the record along, so it goes last, but while that record can still tell the next run to delete it.
    await removeObjects(run, ownNamespace, {});
  } catch (error) {
    const description = describeFailure('Uninstall', run.masked(run.signal.aborted ? run.signal.reason : error));
    const left = hasBegun && head.status !== 'uninstalled' ? withInfo(record, { description }) : interrupted(head);
    if (!lock.signal.aborted)
      await run.letGo(() => lock.release(left)).catch((problem: unknown) => run.warn(messageOf(problem)));
    throw error;
  }
  if (options.keepHistory && ownNamespace.length === 0) {
    const description = options.description ?? 'Uninstallation complete';
    return run.letGo(() => lock.release(withInfo(record, { status: 'uninstalled', description })));
  }
  await run.letGo(() => lock.discard());
  await run.session.records.removeOverflow(
    standing.overflow.filter((part) => isPartOf(part, head)),
    run.call,
  );
  if (options.wait)
    await awaitGone(
      run,
      ownNamespace.map(({ live }) => live),
    );
}

/** Overflow without a record is a killed run's, unless a live install is about to write that record. */
async function removeOrphans(run: Run, { overflow }: Standing): Promise<void> {
  if (overflow.length === 0) return;
  run.progress('queued', 'waiting for another run, which left part of a record');
  await sleep(lockExpiresAfterMs, undefined, run.call);
  if ((await readHistory(run)).revisions.length > 0) throw raceError(run.release);
  await run.session.records.removeOverflow(overflow, run.call);
}

/** Deletes a release's objects and records. What holds data is kept, and listed in the result. */
export function uninstallRelease(
  session: Session,
  release: ReleaseRef,
  options: UninstallOptions = {},
): Promise<ReleaseResult> {
  return contend(session, release, options, async (run) => {
    const uninstall = await unlessAborted(prepareUninstall(run, options, 'wait'), run.signal);
    if (uninstall.head) await execute(run, uninstall, options);
    else await removeOrphans(run, uninstall.standing);
    return run.result(uninstall.head ? 'uninstall' : 'none', uninstall.head);
  });
}
