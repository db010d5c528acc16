import { unlessAborted } from '../../../kube/waiting.ts';
import { type Current, type DeployOptions, finishDeploy, prepareDeploy } from '../../../release/deploy.ts';
import { isChange } from '../../../release/objects/work.ts';
import { planDeploy, type ReleasePlan } from '../../../release/plan.ts';
import { answersOf, inputsOf } from '../../../release/render/digest.ts';
import { ClusterRender } from '../../../release/render/with-cluster.ts';
import { prepareRollback, type RollbackOptions } from '../../../release/rollback.ts';
import { isNamespaceMissing } from '../../../release/rollout/namespace.ts';
import { Rollout } from '../../../release/rollout/rollout.ts';
import { checkManager } from '../../../release/rollout/manager.ts';
import { contend, readStanding, type Standing } from '../../../release/rollout/standing.ts';
import type { Run } from '../../../release/run.ts';
import type { Session } from '../../../release/session.ts';
import type { DesiredRelease, ReleaseRef, ReleaseResult } from '../../../release/types.ts';
import { prepareUninstall, type UninstallOptions, uninstallRelease } from '../../../release/uninstall.ts';
import { lacksNamespace } from '../placement.ts';
import type { JobRunner } from '../types.ts';
import { runInJob } from './life-cycle.ts';

function writesNothing(prepared: Rollout | Current): boolean {
  if (prepared instanceof Rollout || prepared.state) return false;
  const hasStaleRevision = prepared.standing.revisions.slice(0, -1).some(({ status }) => status === 'deployed');
  return !hasStaleRevision && ![...prepared.work.steps.values()].some(isChange);
}

/** Whether the newest revision has the wanted digest, so that deploying takes no render. */
async function standsByDigest(run: Run, desired: DesiredRelease): Promise<{ stands: boolean; standing: Standing }> {
  const [isMissing, standing, discovery] = await Promise.all([
    isNamespaceMissing(run, 'peek'),
    readStanding(run, 'peek'),
    run.kube.discover(run.call),
  ]);
  await checkManager(run, standing);
  const known = !isMissing && standing.head?.status === 'deployed' ? standing.head.state.digest : undefined;
  const stands =
    known?.inputs === inputsOf(desired) &&
    known.answers === (await answersOf(new ClusterRender(run, desired, discovery), desired, known));
  return { stands, standing };
}

export function deployInJob(
  session: Session,
  desired: DesiredRelease,
  options: DeployOptions,
  runner: JobRunner,
): Promise<ReleaseResult> {
  // The Job may have no way to a remote schema, and the check below has applied it.
  const skipSchemaValidation = desired.skipSchemaValidation || (!runner.chart && desired.downloadSchema !== undefined);
  const order = { release: desired, options, desired: { ...desired, skipSchemaValidation } };
  return contend(session, desired, options, (run) => {
    run.secrets.addValues(desired.values, desired.secretPaths);
    return runInJob(run, runner, { operation: 'deploy', ...order }, async () => {
      if (runner.chart && !(await standsByDigest(run, desired)).stands) {
        await isNamespaceMissing(run, 'wait');
        return undefined;
      }
      const prepared = await unlessAborted(prepareDeploy(run, desired, options, 'wait'), run.signal);
      return writesNothing(prepared) ? finishDeploy(run, prepared, options) : undefined;
    });
  });
}

export function planImageChart(
  session: Session,
  desired: DesiredRelease,
  options: DeployOptions,
): Promise<ReleasePlan> {
  return contend(session, desired, options, async (run) => {
    const { stands, standing } = await standsByDigest(run, desired);
    if (stands) return planDeploy(session, desired, options);
    run.warn('its objects cannot be planned, since only its Job can read the chart in the image');
    const revision = (standing.head?.version ?? 0) + 1;
    const action = standing.good ? 'upgrade' : 'install';
    return { ...run.release, action, revision, objects: [], hooks: [], warnings: run.warnings };
  });
}

export function rollBackInJob(
  session: Session,
  release: ReleaseRef,
  options: RollbackOptions,
  runner: JobRunner,
): Promise<ReleaseResult> {
  return contend(session, release, options, (run) =>
    runInJob(run, runner, { operation: 'rollback', release, options }, async () => {
      await prepareRollback(run, options, 'peek');
      return undefined;
    }),
  );
}

export function uninstallInJob(
  session: Session,
  release: ReleaseRef,
  options: UninstallOptions,
  runner: JobRunner,
): Promise<ReleaseResult> {
  return contend(session, release, options, async (run) => {
    // No Job can start there any more, and the namespace may be waiting for this very uninstall.
    if (await lacksNamespace(run, runner.namespace)) return uninstallRelease(session, release, options);
    return runInJob(run, runner, { operation: 'uninstall', release, options }, async () => {
      const { head, standing } = await prepareUninstall(run, options, 'peek');
      return head || standing.overflow.length > 0 ? undefined : run.result('none', undefined);
    });
  });
}
