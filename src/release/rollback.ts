import { DavitError } from '../base/error.ts';
import { unlessAborted } from '../kube/waiting.ts';
import type { ReleaseRecord } from './records/record.ts';
import { freshHooks } from './rollout/hooks.ts';
import { Rollout } from './rollout/rollout.ts';
import { checkManager } from './rollout/manager.ts';
import { checkNoNewerRun, contend, loadRevision, notFound, readStanding } from './rollout/standing.ts';
import type { Run } from './run.ts';
import type { Session } from './session.ts';
import { type ReleaseRef, type ReleaseResult, type RunOptions, releaseKey } from './types.ts';

export interface RollbackOptions extends RunOptions {
  /** Default: the one before the newest. */
  revision?: number;
  /** Refuse unless this is the newest revision, so that undoing a failure never undoes someone's later work. */
  onlyAfter?: number;
}

/** Makes no write. */
export async function prepareRollback(run: Run, options: RollbackOptions, mode: 'wait' | 'peek'): Promise<Rollout> {
  const [standing, discovery] = await Promise.all([readStanding(run, mode), run.kube.discover(run.call)]);
  const { head } = standing;
  if (!head) throw notFound(run.release);
  checkNoNewerRun(head, options.onlyAfter);
  const manager = await checkManager(run, standing);
  // After a rollback that did not finish, the revision before the newest is the very one that it was leaving.
  const unfinished = head.status === 'pending-rollback' || head.status === 'failed' ? head.state.restores : undefined;
  const restores = options.revision || unfinished || head.version - 1;
  const shared = {
    action: 'rollback',
    standing,
    discovery,
    success: options.description ?? `Rollback to ${restores}`,
  } as const;
  if (head.status === 'pending-rollback' && head.holder && unfinished === restores) {
    return Rollout.prepare(run, { ...shared, record: head.record, labels: head.labels, state: head.state });
  }

  const listed = standing.revisions.find(({ version }) => version === restores);
  if (!listed) {
    throw new DavitError('revision-not-found', `the release ${releaseKey(head)} has no revision ${restores}`, {
      hint: `It has ${standing.revisions.map(({ version }) => version).join(', ')}.`,
    });
  }
  const target = standing.inPlay.find(({ version }) => version === restores) ?? (await loadRevision(run, listed));
  const record: ReleaseRecord = {
    ...target.record,
    // A backup may have been restored into another namespace.
    namespace: run.release.namespace,
    version: head.version + 1,
    info: {
      first_deployed: head.record.info.first_deployed || undefined,
      last_deployed: new Date().toISOString(),
      description: shared.success,
      status: 'pending-rollback',
      notes: target.record.info.notes,
    },
    hooks: freshHooks(target.record),
    apply_method: 'ssa',
  };
  return Rollout.prepare(run, {
    ...shared,
    record,
    labels: target.labels,
    state: { ...target.state, manager, restores },
  });
}

/** Makes a new revision with an earlier one's manifest. It works from the live objects, whatever state they are in. */
export function rollbackRelease(
  session: Session,
  release: ReleaseRef,
  options: RollbackOptions = {},
): Promise<ReleaseResult> {
  return contend(session, release, options, async (run) => {
    const rollout = await unlessAborted(prepareRollback(run, options, 'wait'), run.signal);
    return run.result('rollback', await rollout.execute());
  });
}
