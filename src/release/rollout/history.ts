import { mapLimited } from '../../base/limit.ts';
import type { Target } from '../objects/targets.ts';
import { isUnderWay, type Revision, withInfo } from '../records/record.ts';
import { isRace, type StoredRevision } from '../records/store.ts';
import type { Run } from '../run.ts';
import { loadRevision, type Standing } from './standing.ts';

const defaultHistoryLimit = 10;

export async function removeRevisions(run: Run, revisions: readonly Revision[]): Promise<void> {
  await mapLimited(revisions, 4, (revision) => run.session.records.remove(revision, run.call));
}

/** Deletes the overflow Secrets of revisions that are gone, and those that a killed run left beside `newest`. */
export async function sweepOverflow(
  run: Run,
  standing: Standing,
  kept: readonly Revision[],
  newest?: StoredRevision,
): Promise<void> {
  const versions = new Set(kept.map(({ version }) => String(version)));
  const orphans = standing.overflow.filter(
    ({ metadata }) =>
      !versions.has(metadata.labels?.version ?? '') && metadata.name.split('.').at(-2) !== newest?.pointer?.id,
  );
  await run.session.records.removeOverflow(orphans, run.call);
}

/** Keeps the history within its limit. Gives the earlier revisions that stay. */
export async function trimHistory(
  run: Run,
  standing: Standing,
  newest: StoredRevision,
  isNeeded: (revision: Revision) => boolean,
): Promise<Revision[]> {
  const limit = run.options.historyLimit ?? defaultHistoryLimit;
  const earlier = standing.revisions.filter(({ version }) => version < newest.version);
  const excess = limit > 0 ? Math.max(0, earlier.length + 1 - limit) : 0;
  const doomed = earlier.filter((revision) => !isNeeded(revision)).slice(0, excess);
  const kept = earlier.filter((revision) => !doomed.includes(revision));
  await removeRevisions(run, doomed);
  await sweepOverflow(run, standing, kept, newest);
  return kept;
}

/** After a failure, a revision is needed if it is the way back, or the only record of some object. */
export function neededAfterFailure(
  standing: Standing,
  objectsOf: Map<number, Target[]>,
  newest: readonly Target[],
): (revision: Revision) => boolean {
  const covered = new Set([...newest, ...(objectsOf.get(standing.good?.version ?? 0) ?? [])].map(({ key }) => key));
  return ({ version }: Revision): boolean =>
    version === standing.good?.version || !!objectsOf.get(version)?.some(({ key }) => !covered.has(key));
}

/** Gives their final status to earlier revisions that still claim to be deployed or under way. */
export async function closeRevisions(run: Run, standing: Standing, revisions: readonly Revision[]): Promise<void> {
  const close = async (revision: Revision): Promise<void> => {
    let loaded = standing.inPlay.find(({ version }) => version === revision.version);
    for (let attempt = 1; ; attempt++) {
      try {
        loaded ??= await loadRevision(run, revision);
        const status = loaded.status.startsWith('pending-') ? 'failed' : 'superseded';
        if (loaded.status !== 'deployed' && !isUnderWay(loaded.status)) return;
        await run.session.records.update(
          loaded,
          { record: withInfo(loaded.record, { status }), holder: null },
          run.call,
        );
        return;
      } catch (error) {
        if (!isRace(error) || attempt === 3) throw error;
        loaded = undefined;
      }
    }
  };
  await mapLimited(
    revisions.filter(({ status }) => status === 'deployed' || isUnderWay(status)),
    4,
    close,
  );
}
