import { DavitError } from '../../../base/error.ts';
import { valueAt } from '../../../base/json.ts';
import { hasStatus } from '../../../kube/errors.ts';
import { describeRef, objectKey, refOf } from '../../../kube/refs.ts';
import type { KubeObject } from '../../../kube/types.ts';
import type { DeployOptions } from '../../../release/deploy.ts';
import { asKube } from '../../../release/objects/compare.ts';
import { awaitGone } from '../../../release/objects/delete.ts';
import { type ObjectPlan, planOfWrite, planUninstall, type ReleasePlan } from '../../../release/plan.ts';
import { contend, readStanding } from '../../../release/rollout/standing.ts';
import type { Run } from '../../../release/run.ts';
import type { Session } from '../../../release/session.ts';
import type { DesiredRelease, ReleaseAction, ReleaseRef, ReleaseResult } from '../../../release/types.ts';
import type { UninstallOptions } from '../../../release/uninstall.ts';
import { ensureNamespace, lacksNamespace } from '../placement.ts';
import type { FluxRunner } from '../types.ts';
import { deployedBy, requestedAt, verdictOf } from './conditions.ts';
import { checkWriter, managerOf, readWritten } from './observe.ts';
import { applyOptions, changes, type Handover, prepareHandover, refuseOverrides } from './prepare.ts';
import { refuseUnmarkedData } from './unmarked-data.ts';
import { awaitFlux } from './wait.ts';

function refuseSuspended(helmRelease: KubeObject | undefined, consequence: string): void {
  if (!helmRelease || valueAt(helmRelease, 'spec', 'suspend') !== true) return;
  const { name, namespace } = helmRelease.metadata;
  throw new DavitError('flux-suspended', `the ${describeRef(refOf(helmRelease))} is suspended, so ${consequence}`, {
    hint: `Run \`flux resume helmrelease ${name} --namespace ${namespace}\`.`,
  });
}

function actionOf({ helmRelease: { live, after }, writes }: Handover): ReleaseAction {
  if (!live || live.metadata.deletionTimestamp) return 'install';
  if (after.metadata.generation !== live.metadata.generation || verdictOf(live).state !== 'ready') {
    refuseSuspended(live, 'Flux would not deploy it');
    return deployedBy(live).revision > 0 ? 'upgrade' : 'install';
  }
  return writes.some(changes) ? 'repair' : 'none';
}

/** Flux leaves a failure as it is until the spec changes, or it is asked to count its failures anew. */
function askAgain(run: Run, helmRelease: KubeObject): Promise<KubeObject> {
  const token = new Date().toISOString();
  const annotations = { [requestedAt]: token, 'reconcile.fluxcd.io/resetAt': token };
  run.progress('applying', `${describeRef(refOf(helmRelease))} again`);
  return run.kube.patch(
    refOf(helmRelease),
    'merge',
    { metadata: { annotations } },
    { ...run.call, fieldManager: 'davit-retry' },
  );
}

async function deleteAll(run: Run, objects: readonly KubeObject[]): Promise<void> {
  for (const object of objects) {
    await run.kube.delete(refOf(object), { ...run.call, uid: object.metadata.uid });
    run.changes.push({ ref: refOf(object), change: 'deleted' });
  }
}

/** Gives the HelmRelease as it is afterwards. */
async function write(run: Run, { writes, helmRelease, leftovers }: Handover): Promise<KubeObject> {
  let current = helmRelease.live as KubeObject;
  for (const step of writes.filter(changes)) {
    const ref = refOf(step.object);
    run.progress('applying', describeRef(ref));
    const { object } = await run.kube.apply(step.object, { ...applyOptions, ...run.call });
    run.changes.push({ ref, change: step.live ? 'changed' : 'created' });
    if (step === helmRelease) current = object;
  }
  await deleteAll(run, leftovers);
  return verdictOf(current).state === 'failed' ? askAgain(run, current) : current;
}

export function deployWithFlux(
  session: Session,
  desired: DesiredRelease,
  options: DeployOptions,
  runner: FluxRunner,
): Promise<ReleaseResult> {
  return contend(session, desired, options, async (run) => {
    let handover = await prepareHandover(run, desired, options, runner);
    const { live } = handover.helmRelease;
    const leaving = live?.metadata.deletionTimestamp ? [live] : [];
    const isHomeless = await lacksNamespace(run, runner.namespace);
    await awaitGone(run, leaving);
    // Flux would need cluster-wide rights to create the release's namespace, even where it exists.
    for (const namespace of new Set([runner.namespace, desired.namespace])) await ensureNamespace(run, namespace);
    if (isHomeless || leaving.length > 0) handover = await prepareHandover(run, desired, options, runner);
    const action = actionOf(handover);
    const ready = await awaitFlux(run, await write(run, handover), handover.source);
    return { ...run.result(action, undefined), ...deployedBy(ready) };
  });
}

const deletion = (object: KubeObject): ObjectPlan => ({ ref: refOf(object), action: 'delete' });

export function planWithFlux(
  session: Session,
  desired: DesiredRelease,
  options: DeployOptions,
  runner: FluxRunner,
): Promise<ReleasePlan> {
  return contend(session, desired, options, async (run) => {
    const handover = await prepareHandover(run, desired, options, runner);
    const action = actionOf(handover);
    const { name, version } = desired.chart.metadata;
    const written = handover.writes
      .filter(changes)
      .map(({ object, live, after }) =>
        planOfWrite(run, live, live ? after : asKube(JSON.parse(JSON.stringify(object)))),
      );
    return {
      ...run.release,
      action,
      revision: deployedBy(handover.helmRelease.live).revision + Number(action === 'install' || action === 'upgrade'),
      chart: { name, version },
      objects: [...written, ...handover.leftovers.map(deletion)],
      hooks: [],
      warnings: run.warnings,
    };
  });
}

interface Withdrawal {
  helmRelease?: KubeObject;
  parts: KubeObject[];
  plan: ReleasePlan;
}

/** Makes no write. */
async function prepareWithdrawal(run: Run, options: UninstallOptions, runner: FluxRunner): Promise<Withdrawal> {
  refuseOverrides(options);
  const { manager } = options;
  const standing = await readStanding(run, 'peek');
  const { isInstalled } = standing;
  const written = await readWritten(run, runner).catch((error: unknown) => {
    // An account that never had rights on Flux's kinds has handed nothing over, and must not hold its resource.
    if (manager?.via !== 'controller' || isInstalled || !hasStatus(error, 403)) throw error;
  });
  const { helmRelease, parts = [] } = written ?? {};
  const nothing: ReleasePlan = {
    ...run.release,
    action: 'none',
    revision: 0,
    objects: [],
    hooks: [],
    warnings: run.warnings,
  };
  const theirs = helmRelease && managerOf(helmRelease);
  // A controller lets a resource go that never got to manage what it names.
  const isOthers = theirs?.via !== 'controller' || objectKey(theirs) !== objectKey(manager ?? theirs);
  if (helmRelease && manager?.via === 'controller' && isOthers) return { parts: [], plan: nothing };
  await checkWriter(run, helmRelease);
  refuseSuspended(helmRelease, 'Flux would leave its release running');
  if (!helmRelease) {
    if (isInstalled) run.warn('no HelmRelease stands for it, so it is left running; `davit uninstall` removes it');
    return { parts, plan: { ...nothing, objects: parts.map(deletion) } };
  }
  if (isInstalled && !helmRelease.metadata.deletionTimestamp) await refuseUnmarkedData(run, standing);
  const ofRecord = await planUninstall(run.session, run.release, { ...options, ignoreNotFound: true });
  const objects = [...ofRecord.objects, ...[helmRelease, ...parts].map(deletion)];
  return { helmRelease, parts, plan: { ...ofRecord, ...deployedBy(helmRelease), action: 'uninstall', objects } };
}

export function planFluxUninstall(
  session: Session,
  release: ReleaseRef,
  options: UninstallOptions,
  runner: FluxRunner,
): Promise<ReleasePlan> {
  return contend(session, release, options, async (run) => (await prepareWithdrawal(run, options, runner)).plan);
}

/** Flux's finalizer holds the HelmRelease until its release is uninstalled. */
export function uninstallWithFlux(
  session: Session,
  release: ReleaseRef,
  options: UninstallOptions,
  runner: FluxRunner,
): Promise<ReleaseResult> {
  return contend(session, release, options, async (run) => {
    const { helmRelease, parts, plan } = await prepareWithdrawal(run, options, runner);
    if (helmRelease) {
      run.progress('deleting', describeRef(refOf(helmRelease)));
      await deleteAll(run, [helmRelease]);
      await awaitGone(run, [helmRelease]);
    }
    await deleteAll(run, parts);
    for (const { ref, action, reason } of plan.objects)
      if (action === 'keep') run.changes.push({ ref, change: 'kept', reason });
    return { ...run.result(plan.action, undefined), revision: plan.revision, chart: plan.chart };
  });
}
