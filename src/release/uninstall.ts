import { DavitError, messageOf } from '../base/error.ts';
import type { DeleteOptions } from '../kube/types.ts';
import { checkRemovals, planRemovals, type Removal, removeObjects } from './objects/removal.ts';
import { namespaceKey, storedTargets } from './objects/targets.ts';
import { Lock } from './records/lock.ts';
import { type ReleaseRecord, withInfo } from './records/record.ts';
import { raceError, type StoredRevision } from './records/store.ts';
import { closeRevisions, removeRevisions, sweepOverflow } from './rollout/history.ts';
import { type PlannedHook, planHooks, runHooks } from './rollout/hooks.ts';
import { checkManager, checkNoNewerRun, contend, notFound, readStanding, type Standing } from './rollout/standing.ts';
import type { Run } from './run.ts';
import type { Session } from './session.ts';
import type { ReleaseRef, ReleaseResult, RunOptions } from './types.ts';

export interface UninstallOptions extends RunOptions {
  keepHistory?: boolean;
  ignoreNotFound?: boolean;
  propagation?: DeleteOptions['propagation'];
  /** The keys of objects to leave in place. */
  spare?: ReadonlySet<string>;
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
  const hooks = record.hooks?.map((hook) => {
    const runsAgain = status !== 'uninstalling' && hook.events?.some((event) => event.endsWith('-delete'));
    return runsAgain ? { ...hook, last_run: { phase: '' as const } } : hook;
  });
  return withInfo(
    { ...record, hooks },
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
  const planAgain = async (): Promise<Removal[]> =>
    (await planRemovals(run, { discovery, previous, staying: [] })).map((removal) =>
      options.spare?.has(removal.target.key) ? { ...removal, keep: 'it was there before' } : removal,
    );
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
  if (await records.peek({ ...head, version: head.version + 1 }, run.call)) {
    await run.letGo(() => lock.release(head.record));
    throw raceError(head);
  }
  return lock;
}

async function execute(run: Run, uninstall: Uninstall, options: UninstallOptions): Promise<void> {
  const { standing, head, record, hooks } = uninstall;
  const lock = await lockForUninstall(run, uninstall);
  const hookRun = { attempt: `${head.uid}/${record.info.deleted}`, save: () => lock.save(record) };
  const earlier = standing.revisions.slice(0, -1);
  let hasBegun = head.status === 'uninstalling';
  let ownNamespace: Removal[];
  try {
    await runHooks(run, hooks.before, hookRun);
    hasBegun = true;
    const removals = hooks.before.length > 0 ? await uninstall.planAgain() : uninstall.removals;
    // The records are in the release's own namespace, so it can only go after them.
    ownNamespace = removals.filter(({ target, keep }) => !keep && target.key === namespaceKey(head.namespace));
    run.progress('deleting', `${removals.filter(({ keep }) => !keep).length} objects`);
    await removeObjects(
      run,
      removals.filter((removal) => !ownNamespace.includes(removal)),
      options,
    );
    await runHooks(run, hooks.after, hookRun);
    if (options.keepHistory) await closeRevisions(run, standing, earlier);
    else await removeRevisions(run, earlier);
  } catch (error) {
    const description = `Uninstall failed: ${run.masked(error).message.split('\n', 1)[0]}`;
    const left = hasBegun && head.status !== 'uninstalled' ? withInfo(record, { description }) : head.record;
    if (!lock.signal.aborted)
      await run.letGo(() => lock.release(left)).catch((problem: unknown) => run.warn(messageOf(problem)));
    throw error;
  }
  const description = options.description ?? 'Uninstallation complete';
  await run.letGo(() =>
    options.keepHistory ? lock.release(withInfo(record, { status: 'uninstalled', description })) : lock.discard(),
  );
  if (!options.keepHistory) await sweepOverflow(run, standing, []);
  await removeObjects(run, ownNamespace, options);
}

/** Deletes a release's objects and records. What holds data is kept, and listed in the result. */
export function uninstallRelease(
  session: Session,
  release: ReleaseRef,
  options: UninstallOptions = {},
): Promise<ReleaseResult> {
  return contend(session, release, options, async (run) => {
    const uninstall = await prepareUninstall(run, options, 'wait');
    if (uninstall.head) await execute(run, uninstall, options);
    else await sweepOverflow(run, uninstall.standing, []);
    return run.result(uninstall.head ? 'uninstall' : 'none', uninstall.head);
  });
}
