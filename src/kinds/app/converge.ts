import { DavitError } from '../../base/error.ts';
import { releaseKey } from '../../release/types.ts';
import type { AppResource } from '../../spec/app.ts';
import { awaitStart, installApp, stopUnschedulable, unschedulable } from './install.ts';
import { ensureBindings } from './namespaces.ts';
import { isConfined } from './nodes.ts';
import { joinParts } from './record.ts';
import { standingRequest, wishDigestOf } from './requests.ts';
import { rollbackApp } from './rollback.ts';
import type { AppRun } from './run.ts';
import { resumeApp, stopApp } from './stop.ts';
import { undoAndTell } from './undo.ts';
import { uninstallApp } from './uninstall.ts';

/** Gives when, if it had to do anything. A run that was killed at it may have left only the wait. */
export async function resumeIfStopped(app: AppRun): Promise<Date | undefined> {
  const { stop, state } = app.record;
  const since = new Date();
  if (stop) await resumeApp(app);
  return stop || state === 'resuming' ? since : undefined;
}

/** Ends a resume that no deploy follows. */
export async function finishResume(app: AppRun, since: Date | undefined, wish: string | undefined): Promise<void> {
  const { record } = app;
  if (!since || !record.current) return;
  const stuck = await awaitStart(app, record.current, since);
  if (stuck) await stopUnschedulable(app, stuck, wish);
  Object.assign(record, { state: 'running', message: undefined });
}

/** Someone has told the controller to set the spec aside. That holds until the spec changes. */
async function serveRequest(app: AppRun, { action, text }: { action: string; text: string }): Promise<never> {
  const { record, ref } = app;
  const hint = `The spec is set aside until it changes, or until: davit reconcile app/${ref.name} -n ${ref.namespace}`;
  if (action === 'cancel') {
    const message = `the ${record.attempt?.action ?? (record.current ? 'upgrade' : 'install')} was cancelled`;
    const told = record.attempt ? `\n${await undoAndTell(app, message)}` : '';
    throw new DavitError(record.attempt ? 'not-undone' : 'cancelled', message + told, { hint });
  }
  if (record.rolledBackFor !== text) await rollbackApp(app, text);
  throw new DavitError(
    'rolled-back',
    `the App ${releaseKey(ref)} was rolled back to version ${record.current?.manifest.version}`,
    { hint },
  );
}

/** Brings an App to what its resource asks for. A stop and a resume come first, since they need no chart. */
export async function convergeApp(app: AppRun, resource: AppResource): Promise<void> {
  const { record } = app;
  const { stopped } = resource.spec;
  const wish = wishDigestOf(resource);
  if (isConfined(app.request, record))
    await ensureBindings(app, joinParts(record.current, record.attempt?.touched).namespaces);
  // Half of an uninstall is no installation to upgrade, or to go back to.
  if (record.state === 'uninstalling') await uninstallApp(app, { deleteData: false, deleteShared: false });
  app.notes.length = 0;
  if (record.attempt?.undoing) app.warn(`an earlier run failed. ${await undoAndTell(app, record.attempt.undoing)}`);

  let resumedAt: Date | undefined;
  if (stopped && (record.current ?? record.attempt)) await stopApp(app, { reason: 'asked' });
  else if (stopped) record.stop = { reason: 'asked', held: record.stop?.held ?? [] };
  else if (app.isSupervised && record.stop?.wish === wish) {
    await stopApp(app, record.stop);
    throw unschedulable(app, record.stop.message);
  } else if (record.current ?? record.attempt) resumedAt = await resumeIfStopped(app);

  const request = app.isSupervised ? standingRequest(resource) : undefined;
  if (!request) return installApp(app, wish, resumedAt);
  await finishResume(app, resumedAt, wish);
  await serveRequest(app, request);
}
