import type { Discovery } from '../../kube/types.ts';
import { storedTargets } from '../objects/targets.ts';
import { Work } from '../objects/work.ts';
import { raceError, type StoredRevision } from '../records/store.ts';
import type { Run } from '../run.ts';

/** Compares the live objects with a revision's stored manifest. */
export function planRepair(run: Run, discovery: Discovery, revision: StoredRevision): Promise<Work> {
  const targets = storedTargets(run, discovery, revision.record.manifest);
  return Work.plan(run, { mode: 'repair', discovery, targets, previous: targets, events: [] });
}

/**
 * Restores what has drifted, with no new revision and no hooks. It takes no lock. Each write names the version of the
 * object that was read, and follows a look at the history that is newer than that read, so it cannot undo an upgrade.
 */
export async function repair(run: Run, work: Work, revision: StoredRevision): Promise<void> {
  await work.apply('object', async () => {
    const newest = (await run.session.records.history(revision)).revisions.at(-1);
    if (newest?.uid !== revision.uid || newest.status !== 'deployed') throw raceError(revision);
  });
}
