import { DavitError } from '../../base/error.ts';
import { convergeGraph, failureOf } from '../../graph/converge.ts';
import { type DesiredRelease, releaseKey } from '../../release/types.ts';
import { commit, withRevisions } from './attempt.ts';
import { checkAndBegin } from './begin.ts';
import { ensureBindings, ensureNamespaces } from './namespaces.ts';
import { appNode, asUserOf } from './nodes.ts';
import { ensureProvisions } from './provisions.ts';
import type { Installation } from './record.ts';
import type { AppRun } from './run.ts';
import { awaitRunning } from './running.ts';
import { resumeApp, stopApp } from './stop.ts';
import { undoing } from './undo.ts';
import { removeDropped } from './uninstall.ts';
import type { Wish } from './wish.ts';

export async function prepareNamespaces(app: AppRun, { namespaces, isConfined }: Installation): Promise<void> {
  await ensureNamespaces(app, namespaces);
  if (isConfined && app.isSupervised) await ensureBindings(app, namespaces);
}

async function deployReleases(app: AppRun, wish: Wish, isResuming: boolean): Promise<void> {
  const { releases, isConfined } = wish.installation;
  // Only now are the secrets known that a server has issued.
  const desired = wish.desired();
  for (const release of releases) {
    const wanted = { desired: desired.get(releaseKey(release)) as DesiredRelease, isConfined };
    const node = appNode(app.request, app.record, release, wanted);
    // The counts that a resume has just put back are not drift.
    if (isResuming) node.options.exemptFields = [...(node.options.exemptFields ?? []), { paths: ['/spec/replicas'] }];
    app.settle(await asUserOf(app, node, (session) => convergeGraph(session, [node], app.graphOptions)));
  }
}

/** Waits for an app that starts from nothing. Gives the reason if it cannot be scheduled, which is no cause to undo it. */
export async function awaitStart(app: AppRun, installation: Installation, since: Date): Promise<string | undefined> {
  try {
    await awaitRunning(app, installation, since);
    return undefined;
  } catch (error) {
    const { code, message } = failureOf(error);
    if (code !== 'unschedulable') throw error;
    return message;
  }
}

export function unschedulable({ ref }: AppRun, message: string | undefined): DavitError {
  return new DavitError('unschedulable', `${message}\nThe app is kept, and stopped.`, {
    hint: `Make room for it, then run: davit app resume ${ref.name} -n ${ref.namespace}`,
  });
}

export async function stopUnschedulable(app: AppRun, message: string, wish: string | undefined): Promise<never> {
  await stopApp(app, { reason: 'unschedulable', message, wish });
  throw unschedulable(app, message);
}

/** Installs or upgrades the app. `resumedAt` is set if this run has just resumed it. */
export async function installApp(app: AppRun, wishDigest: string, resumedAt: Date | undefined): Promise<void> {
  const { record } = app;
  const { wish, provisions } = await checkAndBegin(app);
  const { installation } = wish;
  const { attempt } = record;
  if (attempt) for (const warning of wish.warnings) app.warn(warning);
  const isStarting = resumedAt !== undefined || !record.current;
  const work = async (): Promise<string | undefined> => {
    const since = resumedAt ?? new Date();
    // What an uninstall has left stopped starts again only once the checks have passed.
    if (record.stop && !app.request.spec.stopped) await resumeApp(app);
    await prepareNamespaces(app, installation);
    await ensureProvisions(app, provisions);
    await deployReleases(app, wish, resumedAt !== undefined);
    if (record.stop) return undefined;
    if (isStarting) return awaitStart(app, installation, since);
    // A controller goes on to look at the health of what stands.
    if (attempt || !app.isSupervised) await awaitRunning(app, installation, attempt && since);
    return undefined;
  };
  const stuck = await (attempt ? undoing(app, work) : work());
  await commit(app, withRevisions(app, installation), wish.hasAncestor);
  if (stuck) await stopUnschedulable(app, stuck, wishDigest);
  await removeDropped(app);
}
