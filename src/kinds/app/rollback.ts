import { DavitError } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import { planRollback } from '../../release/plan.ts';
import { rollbackRelease } from '../../release/rollback.ts';
import { releaseKey } from '../../release/types.ts';
import { standsAt } from '../stack/journal.ts';
import { beginAttempt, commit, withRevisions } from './attempt.ts';
import { prepareNamespaces } from './install.ts';
import { appNode } from './nodes.ts';
import { checkProvisions, ensureProvisions } from './provisions.ts';
import type { AppRun } from './run.ts';
import { awaitRunning } from './running.ts';
import { undoAndTell, undoing, workOn } from './undo.ts';
import { removeDropped } from './uninstall.ts';

/** Goes back to the version and the settings before the last change of the chart's releases. It needs no chart. */
export async function rollbackApp(app: AppRun, request?: string): Promise<void> {
  const { record, session } = app;
  const { attempt, previous } = record;
  // To go back from an upgrade that never landed is to undo it.
  if (attempt && attempt.action !== 'rollback' && record.current) {
    const told = await undoAndTell(app, 'it was rolled back');
    if (record.attempt) throw new DavitError('not-undone', told);
    record.rolledBackFor = request;
    return;
  }
  if (!previous || !record.current)
    throw new DavitError('revision-not-found', `the App ${releaseKey(app.ref)} has no earlier version to go back to`);
  // Trust is the Platform's present word, not that of the time.
  const target = { ...previous, isConfined: record.current.isConfined };
  const found = await mapLimited(target.releases, 8, async (release) => {
    const { revision } = release;
    if (standsAt((await session.records.history(release)).revisions, revision)) return [];
    const { options } = appNode(app.request, record, release);
    return [await planRollback(session, release, { ...options, signal: app.signal, revision })];
  });
  const plans = found.flat();
  const provisions = await checkProvisions(app, target.provisions);
  await beginAttempt(app, 'rollback', target, { plans, provisions, namespaces: [], secrets: [] });
  await undoing(app, async () => {
    const since = new Date();
    await prepareNamespaces(app, target);
    await ensureProvisions(app, provisions);
    for (const release of target.releases) {
      if (!plans.some((plan) => releaseKey(plan) === releaseKey(release))) continue;
      await workOn(app, release, (own, options) =>
        rollbackRelease(own, release, { ...options, revision: release.revision }),
      );
    }
    if (!record.stop) await awaitRunning(app, target, since);
  });
  // Stored together with the outcome, so that a kill neither loses a controller's request nor repeats it.
  record.rolledBackFor = request;
  await commit(app, withRevisions(app, target));
  await removeDropped(app);
}
