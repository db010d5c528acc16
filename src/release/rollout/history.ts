import { mapLimited } from '../../base/limit.ts';
import type { CallOptions } from '../../kube/types.ts';
import type { Target } from '../objects/targets.ts';
import { isUnderWay, type ReleaseStatus, type Revision, withInfo } from '../records/record.ts';
import { isPartOf, isRace, type StoredRevision } from '../records/store.ts';
import type { Run } from '../run.ts';
import { loadRevision, type Standing } from './standing.ts';

const defaultHistoryLimit = 10;

/** Deletes records, and the overflow Secrets that neither `kept` nor `newest` points to. */
export async function removeRevisions(
  run: Run,
  standing: Standing,
  { kept, newest }: { kept: readonly Revision[]; newest?: StoredRevision },
  call: CallOptions,
): Promise<void> {
  const { records } = run.session;
  const doomed = standing.revisions.filter((revision) => !kept.includes(revision) && revision.uid !== newest?.uid);
  await mapLimited(doomed, 4, (revision) => records.remove(revision, call));
  const versions = new Set(kept.map(({ version }) => String(version)));
  const orphans = standing.overflow.filter(
    (part) => !versions.has(part.metadata.labels?.version ?? '') && !isPartOf(part, newest),
  );
  await records.removeOverflow(orphans, call);
}

/** The revisions before `newest` that the history's limit has room for. Needed ones stay even beyond it. */
export function withinLimit(run: Run, standing: Standing, newest: Revision, needed: ReadonlySet<number>): Revision[] {
  const limit = run.options.historyLimit ?? defaultHistoryLimit;
  const earlier = standing.revisions.filter(({ version }) => version < newest.version);
  const excess = limit > 0 ? Math.max(0, earlier.length + 1 - limit) : 0;
  const spared = new Set([...needed, ...(run.options.neededRevisions?.() ?? [])]);
  const doomed = earlier.filter(({ version }) => !spared.has(version)).slice(0, excess);
  return earlier.filter((revision) => !doomed.includes(revision));
}

/** The newest of the revisions that name each of these objects. Without them nothing would ever prune it. */
export function lastRecordsOf(objects: readonly Target[], objectsOf: ReadonlyMap<number, Target[]>): number[] {
  const newest = new Map([...objectsOf].flatMap(([version, targets]) => targets.map(({ key }) => [key, version])));
  return objects.flatMap(({ key }) => newest.get(key) ?? []);
}

function finalStatus({ status }: Revision): ReleaseStatus {
  if (status === 'uninstalling') return 'uninstalled';
  return status === 'deployed' ? 'superseded' : 'failed';
}

/** Gives their final status to earlier revisions that still claim to be deployed or under way. */
export async function closeRevisions(run: Run, standing: Standing, revisions: readonly Revision[]): Promise<void> {
  const isOpen = ({ status }: Revision): boolean => status === 'deployed' || isUnderWay(status);
  const close = async (revision: Revision): Promise<void> => {
    let loaded = standing.inPlay.find(({ version }) => version === revision.version);
    for (let attempt = 1; ; attempt++) {
      try {
        loaded ??= await loadRevision(run, revision);
        const record = withInfo(loaded.record, { status: finalStatus(revision) });
        if (isOpen(loaded)) await run.session.records.update(loaded, { record, holder: null }, run.call);
        return;
      } catch (error) {
        if (!isRace(error) || attempt === 3) throw error;
        loaded = undefined;
      }
    }
  };
  await mapLimited(revisions.filter(isOpen), 4, close);
}
