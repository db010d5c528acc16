import { type Outcome, planGraphRemoval } from '../../graph/converge.ts';
import type { ObjectPlan, ReleasePlan } from '../../release/plan.ts';
import type { Session } from '../../release/session.ts';
import type { ExpansionOptions, Report } from '../expansion.ts';
import { checkWish } from './begin.ts';
import { appNode } from './nodes.ts';
import { isEmpty, joinParts, type Parts, partsWithout } from './record.ts';
import { type AppRequest, AppRun } from './run.ts';
import { leavingParts, type Removal, refuseIfNeeded } from './uninstall.ts';
import { resolveWish } from './wish.ts';

/** What is not a Kubernetes object is shown as one of the kind `Provision`. */
const outside = (action: ObjectPlan['action'], name: string, reason?: string): ObjectPlan => ({
  ref: { apiVersion: '', kind: 'Provision', name },
  action,
  reason,
});
const namespacePlan = (action: ObjectPlan['action'], name: string, reason?: string): ObjectPlan => ({
  ref: { apiVersion: 'v1', kind: 'Namespace', name },
  action,
  reason,
});

/** The App's own line of a plan, for all that belongs to no release. */
function ownOutcome(
  { ref }: AppRun,
  action: ReleasePlan['action'],
  objects: ObjectPlan[],
  warnings: string[],
): Outcome<ReleasePlan>[] {
  if (objects.length + warnings.length === 0) return [];
  const result = {
    ...ref,
    action: objects.length > 0 ? action : 'none',
    revision: 0,
    objects,
    hooks: [],
    warnings,
  } satisfies ReleasePlan;
  return [{ ...ref, status: 'succeeded', result }];
}

function planReleaseRemovals(app: AppRun, { releases }: Parts, deleteData: boolean): Promise<Outcome<ReleasePlan>[]> {
  const nodes = releases.map((release) => appNode(app.request, app.record, release));
  return planGraphRemoval(app.session, nodes, { ...app.graphOptions, overrides: { deleteData } });
}

export async function planning(
  session: Session,
  request: AppRequest,
  options: ExpansionOptions,
  work: (app: AppRun) => Promise<Outcome<ReleasePlan>[]>,
): Promise<Report<ReleasePlan>> {
  const app = await AppRun.open(session, request, options, 'peek');
  try {
    return { releases: await work(app) };
  } catch (error) {
    return { releases: [], failure: app.failureOf(error) };
  } finally {
    app.close();
  }
}

export async function planApp(app: AppRun): Promise<Outcome<ReleasePlan>[]> {
  const { record } = app;
  const { stopped } = app.request.spec;
  const isSwitched = record.current !== undefined && stopped !== (record.stop !== undefined);
  record.stop = stopped ? { reason: 'asked', held: [] } : undefined;
  const wish = await resolveWish(app);
  const { plans, provisions, namespaces } = await checkWish(app, wish);
  app.foresee({ ...record, current: wish.installation });
  const dropped = partsWithout(
    joinParts(record.current, record.former, record.attempt?.touched, record.dropped),
    wish.installation,
  );
  const objects = [
    ...(isSwitched
      ? [
          {
            ref: { ...app.record.manager, kind: 'App' },
            action: 'change',
            reason: stopped ? 'it is stopped' : 'it is resumed',
          } as const,
        ]
      : []),
    ...provisions.flatMap(({ plan }) => [
      ...plan.creates.map((part) => outside('create', part)),
      ...plan.changes.map((part) => outside('change', part)),
    ]),
    ...dropped.provisions.map(({ title }) => outside('delete', title, 'its data is kept')),
    ...namespaces
      .filter((name) => !plans.some(({ namespace }) => namespace === name))
      .map((name) => namespacePlan('create', name)),
  ];
  return [
    ...ownOutcome(app, record.current ? 'upgrade' : 'install', objects, wish.warnings),
    ...plans.map(
      (result) => ({ name: result.name, namespace: result.namespace, status: 'succeeded', result }) as const,
    ),
    ...(isEmpty(dropped) ? [] : await planReleaseRemovals(app, dropped, false)),
  ];
}

export async function planUninstallApp(app: AppRun, removal: Removal): Promise<Outcome<ReleasePlan>[]> {
  const { record } = app;
  const { deleteData } = removal;
  const leaving = leavingParts(record, removal);
  refuseIfNeeded(record, await app.others(), leaving);
  app.foresee(undefined);
  const provisions = [...leaving.provisions, ...(deleteData ? record.kept.provisions : [])];
  const namespaces = [...leaving.namespaces.map(({ name }) => name), ...(deleteData ? record.kept.namespaces : [])];
  const objects = [
    ...provisions.map(({ title }) => outside('delete', title, deleteData ? 'with its data' : 'its data is kept')),
    ...namespaces.map((name) =>
      deleteData && record.madeNamespaces.includes(name)
        ? namespacePlan('delete', name, "with all that is in it, and the app's folders")
        : namespacePlan('keep', name, deleteData ? 'it was there before the app' : 'it may hold data'),
    ),
  ];
  return [...(await planReleaseRemovals(app, leaving, deleteData)), ...ownOutcome(app, 'uninstall', objects, [])];
}
