import { DavitError } from '../../base/error.ts';
import { unlessAborted } from '../../kube/waiting.ts';
import { changesWithin, lockExpiresAfterMs, lockLost, takenOver } from '../records/lease.ts';
import { isUnderWay, type ReleaseRecord, type Revision, withInfo } from '../records/record.ts';
import { recordRef } from '../records/secret.ts';
import { type History, isRace, raceError, type StoredRevision } from '../records/store.ts';
import { Run } from '../run.ts';
import type { Session } from '../session.ts';
import { type ReleaseRef, type RunOptions, releaseKey } from '../types.ts';

const attempts = 20;

/** Where a release stands before an operation. */
export interface Standing extends History {
  /** The newest revision. If it is under way, whoever began it is dead. */
  head: StoredRevision | undefined;
  /** The revision to go back to if this operation fails. */
  good: StoredRevision | undefined;
  /** The revisions whose objects may be in the cluster, oldest first: the good one, and every attempt since. */
  inPlay: StoredRevision[];
  /** False also when an uninstall has begun. */
  isInstalled: boolean;
  /** When it was read, as `performance.now()`. */
  readAt: number;
}

export function noStanding(): Standing {
  const nothing = { revisions: [], overflow: [], head: undefined, good: undefined, inPlay: [] };
  return { ...nothing, isInstalled: false, readAt: performance.now() };
}

/**
 * Runs an operation, and runs it anew whenever another run gets to the records first. One whose lock lapsed, as in an
 * outage of the API server, is resumed if nobody has taken the lock since.
 */
export async function contend<T>(
  session: Session,
  release: ReleaseRef,
  options: RunOptions,
  work: (run: Run) => Promise<T>,
): Promise<T> {
  let lapsed: string | undefined;
  for (let attempt = 1; ; attempt++) {
    let current: Run | undefined;
    try {
      return await Run.perform(session, release, options, (run) => {
        current = run;
        run.lapsed = lapsed;
        return work(run);
      });
    } catch (error) {
      const hasLapsed = error instanceof DavitError && error.code === 'lock-lost' && current?.holder;
      if (!(isRace(error) || hasLapsed) || attempt === attempts) throw error;
      if (hasLapsed) lapsed = current?.holder;
    }
  }
}

export function readHistory(run: Run): Promise<History> {
  return unlessAborted(run.session.records.history(run.release), run.signal);
}

/** The history once no live run is at work on it. Helm renews nothing, so its work counts as live for a timeout. */
async function quietHistory(run: Run): Promise<History> {
  let history = await readHistory(run);
  if (run.lapsed) {
    if (history.revisions.at(-1)?.holder === run.lapsed) return history;
    throw lockLost(`the release ${releaseKey(run.release)}`, takenOver);
  }
  for (;;) {
    const first = history.revisions.at(-1);
    // An uninstall that failed leaves its status behind, and any run may carry on from there.
    if (!first || !isUnderWay(first.status) || (first.status === 'uninstalling' && !first.holder)) return history;
    const who = first.holder ? 'another run' : 'Helm';
    const message = `${who}, which left revision ${first.version} ${first.status}`;
    run.progress('queued', `waiting for ${message}`);
    const wait = async (signal: AbortSignal): Promise<boolean> => {
      for (
        let head: Revision | undefined = first;
        head && head.holder === first.holder && head.status === first.status;
      ) {
        const timeMs = head.holder
          ? lockExpiresAfterMs
          : run.timeoutMs - Math.max(0, Date.now() - head.modifiedAt.getTime());
        const seen = { ...recordRef(head), resourceVersion: head.resourceVersion };
        if (!(await changesWithin(run.session.watches, seen, timeMs, signal))) return true;
        history = await readHistory(run);
        head = history.revisions.at(-1);
      }
      return false;
    };
    // Telling a dead holder from a live one takes its own time, however short the timeout.
    if (await run.withTimeout(wait, () => message, run.timeoutMs + lockExpiresAfterMs + 1000)) return history;
  }
}

/** With `peek`, as for a plan, a run that is under way is not waited for. */
export async function readStanding(run: Run, mode: 'wait' | 'peek'): Promise<Standing> {
  const history = mode === 'wait' ? await quietHistory(run) : await readHistory(run);
  const { revisions } = history;
  const alive = revisions.slice(revisions.findLastIndex(({ status }) => status === 'uninstalled') + 1);
  const deployed = alive.findLast(({ status }) => status === 'deployed');
  // A run may have died between superseding one revision and marking the next, and Helm's failed rollback leaves the same.
  const base = deployed ?? alive.findLast(({ status }) => status === 'superseded');
  const wanted = alive.length > 0 ? alive.slice(base ? alive.indexOf(base) : 0) : revisions.slice(-1);
  const loaded = await Promise.all(wanted.map((revision) => loadRevision(run, revision)));
  if (mode === 'wait' && loaded.at(-1)?.resourceVersion !== revisions.at(-1)?.resourceVersion)
    throw raceError(run.release);
  const isInstalled = alive.length > 0 && !wanted.some(({ status }) => status === 'uninstalling');
  return {
    ...history,
    head: loaded.at(-1),
    good: base && isInstalled ? loaded[0] : undefined,
    inPlay: alive.length > 0 ? loaded : [],
    isInstalled,
    readAt: performance.now(),
  };
}

export async function loadRevision(run: Run, revision: Revision): Promise<StoredRevision> {
  const loaded = await run.session.records.load(revision, run.call);
  run.secrets.addValues(loaded.record.config, loaded.state.secretPaths);
  return loaded;
}

/** A dead run's record, as it is left by whoever goes on without resuming it. */
export function interrupted({ record, status }: StoredRevision): ReleaseRecord {
  if (!status.startsWith('pending-')) return record;
  return withInfo(record, { status: 'failed', description: `Interrupted while ${status}` });
}

export function notFound(release: ReleaseRef): DavitError {
  return new DavitError('release-not-found', `release: not found: ${releaseKey(release)}`, {
    hint: '`davit list --all-namespaces` shows the releases that exist.',
  });
}

export function checkNoNewerRun(head: Revision, expected: number | undefined): void {
  if (expected === undefined || head.version === expected) return;
  throw new DavitError(
    'superseded',
    `another run has since taken the release ${releaseKey(head)} to revision ${head.version}`,
  );
}
