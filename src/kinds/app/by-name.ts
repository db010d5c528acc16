// What can be done to an installed App with its record alone: no file, no chart and no CRD.
import { DavitError } from '../../base/error.ts';
import { suggest } from '../../base/suggest.ts';
import type { Kube } from '../../kube/types.ts';
import type { Session } from '../../release/session.ts';
import { type ReleaseResult, releaseKey } from '../../release/types.ts';
import type { ExpansionOptions, Report } from '../expansion.ts';
import { holderOf } from '../locked-secret.ts';
import type { Place } from '../stored.ts';
import type { References } from '../references.ts';
import { finishResume, resumeIfStopped } from './converge.ts';
import { operate } from './operate.ts';
import { type AppRecord, appRecordRef, type Installation, latestOf, listAppRecords } from './record.ts';
import { rollbackApp } from './rollback.ts';
import { type AppRequest, AppRun, cancelAnnotation } from './run.ts';
import { ailmentsOf } from './running.ts';
import { stopApp } from './stop.ts';
import { undoAndTell } from './undo.ts';
import { type Removal, uninstallApp } from './uninstall.ts';

export type AppCommand = 'stop' | 'resume' | 'rollback' | 'cancel' | 'uninstall';

export async function appNotFound(kube: Kube, { name, namespace }: Place, signal?: AbortSignal): Promise<DavitError> {
  const names = (await listAppRecords(kube, namespace, signal).catch(() => [])).map(({ manager }) => manager.name);
  const meant = suggest(name, names);
  return new DavitError('resource-not-found', `there is no App named ${name} in the namespace ${namespace}`, {
    hint: meant ? `Did you mean ${meant}?` : '`davit app list --all-namespaces` shows the Apps that exist.',
  });
}

function requestOf(record: AppRecord, references: References): AppRequest {
  const { spec } = latestOf(record) as Installation;
  return { manager: { ...record.manager, via: 'command' }, spec, references };
}

function installed({ record, ref }: AppRun): void {
  const { current, attempt, state } = record;
  if (current && !attempt && state !== 'uninstalling') return;
  const hint = attempt && `Apply it again to finish that, or undo it: davit app cancel ${ref.name} -n ${ref.namespace}`;
  const what = attempt ? `has an unfinished ${attempt.action}` : 'is not installed';
  throw new DavitError('not-installed', `the App ${releaseKey(ref)} ${what}`, { hint });
}

/** A live run is asked to undo its own work. What a dead one has left is undone here. */
async function cancel(
  session: Session,
  record: AppRecord,
  request: AppRequest,
  options: ExpansionOptions,
): Promise<Report<ReleaseResult>> {
  const { attempt, manager, state } = record;
  if (!attempt)
    throw new DavitError(
      'nothing-to-cancel',
      `the App ${releaseKey(manager)} is ${state}, with no install or upgrade under way`,
    );
  const { signal } = options;
  const ref = appRecordRef(manager);
  const holder = holderOf(await session.kube.get(ref, { signal, metadataOnly: true }));
  if (holder)
    await session.kube.patch(ref, 'merge', { metadata: { annotations: { [cancelAnnotation]: holder } } }, { signal });
  const why = `the ${attempt.action} was cancelled`;
  return operate(session, request, options, async (app) => {
    const told = app.record.attempt ? `${why}\n${await undoAndTell(app, why)}` : app.record.message;
    if (app.record.attempt) throw new DavitError('not-undone', told ?? why);
    if (app.record.current && !told)
      throw new DavitError('nothing-to-cancel', `the ${attempt.action} landed before it could be cancelled`);
    app.notes.push(told ?? `${why}, and undone`);
  });
}

export function commandApp(
  session: Session,
  record: AppRecord,
  command: AppCommand,
  { references, removal, ...options }: ExpansionOptions & { references: References; removal: Removal },
): Promise<Report<ReleaseResult>> {
  const request = requestOf(record, references);
  if (command === 'cancel') return cancel(session, record, request, options);
  return operate(session, request, options, async (app) => {
    if (command === 'uninstall') return uninstallApp(app, removal);
    if (command === 'rollback') return rollbackApp(app);
    installed(app);
    if (command === 'stop') return stopApp(app, { reason: 'asked' });
    return finishResume(app, await resumeIfStopped(app), undefined);
  });
}

/** What keeps an App that is meant to run from running now. */
export async function checkApp(session: Session, record: AppRecord, references: References): Promise<string[]> {
  const installation = record.attempt?.target ?? record.current;
  if (!installation || record.stop) return [];
  const request = { ...requestOf(record, references), manager: record.manager };
  const app = await AppRun.open(session, request, { signal: references.signal }, 'peek');
  return ailmentsOf(app, installation).finally(() => app.close());
}
