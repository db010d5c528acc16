// The release layer's operations, each done by the runner that its options name. A runner's code loads on first use.
import { deployRelease } from '../../release/deploy.ts';
import { planDeploy, planUninstall, type ReleasePlan } from '../../release/plan.ts';
import { type RollbackOptions, rollbackRelease } from '../../release/rollback.ts';
import { Run } from '../../release/run.ts';
import type { Session } from '../../release/session.ts';
import type { DesiredRelease, ReleaseRef, ReleaseResult } from '../../release/types.ts';
import { type UninstallOptions, uninstallRelease } from '../../release/uninstall.ts';
import type { RunnerChoice, RunnerOptions } from './types.ts';

const job = () => import('./job/operations.ts');
const flux = () => import('./flux/operations.ts');

export async function runDeploy(
  session: Session,
  desired: DesiredRelease,
  { runner, ...options }: RunnerOptions,
): Promise<ReleaseResult> {
  if (runner?.kind === 'job') return (await job()).deployInJob(session, desired, options, runner);
  if (runner?.kind === 'flux') return (await flux()).deployWithFlux(session, desired, options, runner);
  return deployRelease(session, desired, options);
}

export async function runDeployPlan(
  session: Session,
  desired: DesiredRelease,
  { runner, ...options }: RunnerOptions,
): Promise<ReleasePlan> {
  if (runner?.kind === 'job' && runner.chart) return (await job()).planImageChart(session, desired, options);
  if (runner?.kind === 'flux') return (await flux()).planWithFlux(session, desired, options, runner);
  return planDeploy(session, desired, options);
}

/** Ends work that a killed run has left to a Job, and that no record shows yet. */
export async function stopRunner(
  session: Session,
  release: ReleaseRef,
  { runner, ...options }: RunnerOptions,
): Promise<void> {
  if (runner?.kind !== 'job') return;
  const { stopJob } = await import('./job/life-cycle.ts');
  await Run.perform(session, release, options, (run) => stopJob(run, runner));
}

/** Only a Stack rolls back, and it has no Flux members. */
export async function runRollback(
  session: Session,
  release: ReleaseRef,
  { runner, ...options }: RollbackOptions & RunnerChoice,
): Promise<ReleaseResult> {
  if (runner?.kind === 'job') return (await job()).rollBackInJob(session, release, options, runner);
  return rollbackRelease(session, release, options);
}

export async function runUninstall(
  session: Session,
  release: ReleaseRef,
  { runner, ...options }: UninstallOptions & RunnerChoice,
): Promise<ReleaseResult> {
  if (runner?.kind === 'job') return (await job()).uninstallInJob(session, release, options, runner);
  if (runner?.kind === 'flux') return (await flux()).uninstallWithFlux(session, release, options, runner);
  return uninstallRelease(session, release, options);
}

export async function runUninstallPlan(
  session: Session,
  release: ReleaseRef,
  { runner, ...options }: UninstallOptions & RunnerChoice,
): Promise<ReleasePlan> {
  if (runner?.kind === 'flux') return (await flux()).planFluxUninstall(session, release, options, runner);
  return planUninstall(session, release, options);
}
