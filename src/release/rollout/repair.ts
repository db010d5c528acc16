import type { Discovery } from '../../kube/types.ts';
import { removeObjects } from '../objects/delete.ts';
import { planRemovals } from '../objects/removal.ts';
import { storedTargets, type Target } from '../objects/targets.ts';
import { Work } from '../objects/work.ts';
import { isRace, raceError, type StoredRevision } from '../records/store.ts';
import type { Run } from '../run.ts';
import { readHistory, readStanding } from './standing.ts';

/** Compares the live objects with a revision's stored manifest. */
export function planRepair(run: Run, discovery: Discovery, revision: StoredRevision): Promise<Work> {
  const targets = storedTargets(run, discovery, revision.record.manifest);
  return Work.plan(run, { mode: 'repair', discovery, targets, previous: targets, events: [] });
}

async function stillStands(run: Run, revision: StoredRevision): Promise<boolean> {
  const newest = (await readHistory(run)).revisions.at(-1);
  return newest?.uid === revision.uid && newest.status === 'deployed';
}

/** Deletes what a repair made again just as another run was taking it out of the release. */
async function takeBack(run: Run, made: readonly Target[]): Promise<void> {
  const [{ inPlay }, discovery] = await Promise.all([readStanding(run, 'wait'), run.kube.discover(run.call)]);
  const staying = inPlay.flatMap(({ record }) => storedTargets(run, discovery, record.manifest));
  await removeObjects(run, await planRemovals(run, { discovery, previous: made, staying }), {});
}

/**
 * Restores what has drifted, with no new revision and no hooks. It takes no lock. Each write names the version of the
 * object that was read, and follows a look at the history that is newer than that read, so it cannot undo an upgrade.
 */
export async function repair(run: Run, work: Work, revision: StoredRevision): Promise<void> {
  const absent = [...work.steps.values()].filter(({ action }) => action === 'create').map(({ target }) => target);
  const check = async (): Promise<void> => {
    if (!(await stillStands(run, revision))) throw raceError(revision);
  };
  try {
    await work.apply('object', check);
    // A create has no version to name, so only a look afterwards can tell whether it was still wanted.
    if (absent.length > 0) await check();
  } catch (error) {
    if (isRace(error) && absent.length > 0) await takeBack(run, absent);
    throw error;
  }
}
