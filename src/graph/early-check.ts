// Checking a release before its dependencies have landed, and telling when that check still holds afterwards.
import { DavitError } from '../base/error.ts';
import { renderChart } from '../chart/render.ts';
import type { Chart } from '../chart/types.ts';
import { isBuiltIn } from '../kube/refs.ts';
import { type Current, finishDeploy, prepareDeploy } from '../release/deploy.ts';
import { dependencies } from '../release/objects/prerequisites.ts';
import { belongsTo } from '../release/objects/targets.ts';
import { isChange } from '../release/objects/work.ts';
import { Rollout } from '../release/rollout/rollout.ts';
import { contend } from '../release/rollout/standing.ts';
import type { Session } from '../release/session.ts';
import type { DesiredRelease, ReleaseRef, ReleaseResult } from '../release/types.ts';
import { runDeploy } from './runners/dispatch.ts';
import type { RunnerOptions } from './runners/types.ts';

/** Past this, too much may have happened to the objects that a check has seen. */
const longestValidityMs = 30_000;

export type Prepared = Rollout | Current;

/** A deploy that has been rendered and checked, and has written nothing. It holds no lock, but has to be finished or dropped. */
export interface CheckedDeploy {
  prepared: Prepared;
  checkedAt: number;
  /** `beforeWrite` is called again with a new check if another run gets to the release first. */
  finish(beforeWrite: (prepared: Prepared) => Promise<void>): Promise<ReleaseResult>;
  /** Ends its run, and frees the objects that it has reserved. After `finish` it does nothing. */
  drop(): void;
}

export function checkDeploy(session: Session, desired: DesiredRelease, options: RunnerOptions): Promise<CheckedDeploy> {
  return new Promise((onChecked, onRefused) => {
    let approval: Promise<(prepared: Prepared) => Promise<void>> | undefined;
    const result: Promise<ReleaseResult> = contend(session, desired, options, async (run) => {
      const prepared = await prepareDeploy(run, desired, options, 'wait');
      approval ??= new Promise((approve, reject) => {
        const finish: CheckedDeploy['finish'] = (beforeWrite) => {
          approve(beforeWrite);
          return result;
        };
        const drop = (): void => reject(new DavitError('stopped', 'its check was dropped'));
        onChecked({ prepared, checkedAt: performance.now(), finish, drop });
      });
      await (await approval)(prepared);
      return options.runner ? runDeploy(session, desired, options) : finishDeploy(run, prepared, options);
    });
    result.catch(onRefused);
  });
}

export function hasChanges(prepared: Prepared): boolean {
  return prepared instanceof Rollout || [...prepared.work.steps.values()].some(isChange);
}

/** Whether the server refused something that only the release's dependencies could mend. */
export function countsOnDependencies({ work }: Prepared): boolean {
  return [...work.steps.values()].some(({ needs }) => needs?.includes(dependencies));
}

/** Whether a check can be acted on as it is, which saves a render and a dry run of every object. */
export function stillHolds(
  { prepared, checkedAt }: CheckedDeploy,
  release: ReleaseRef,
  haveDependenciesChanged: boolean,
): boolean {
  if (performance.now() - checkedAt > longestValidityMs || countsOnDependencies(prepared)) return false;
  if (!haveDependenciesChanged) return true;
  const { digest } = prepared instanceof Rollout ? prepared.request.state : (prepared.state ?? prepared.revision.state);
  const asksCluster = !digest || digest.lookups.length > 0 || digest.capabilities.apiVersions.length > 0;
  const steps = [...prepared.work.steps.values()];
  return (
    !asksCluster &&
    steps.every(({ target, live }) => isBuiltIn(target.ref.apiVersion) && (!live || belongsTo(live, release)))
  );
}

function looksUpBeforeFailing({ chart, name, namespace, values }: DesiredRelease): boolean {
  let hasAsked = false;
  try {
    renderChart(chart, { name, namespace, values, skipSchemaValidation: true, lookup: () => void (hasAsked = true) });
  } catch {
    // The caller has the failure already.
  }
  return hasAsked;
}

function testsApiVersions({ templates, subcharts }: Chart, message: string): boolean {
  const isInvolved = (name: string): boolean => message.includes(`/${name}:`);
  return (
    templates.some(({ name, data }) => isInvolved(name) && data.includes('APIVersions')) ||
    subcharts.some((subchart) => testsApiVersions(subchart, message))
  );
}

/** A template has refused its values, or stumbled over them. One that cannot be parsed fails whatever they are. */
export function isRenderFailure(error: unknown): boolean {
  return error instanceof DavitError && ['template-execute', 'template-fail', 'schema-violation'].includes(error.code);
}

/** Whether a release that cannot be rendered now may be once its dependencies have made their Secrets and CRDs. */
export function mayPassLater(error: unknown, desired: DesiredRelease | undefined): boolean {
  if (!(error instanceof DavitError)) return false;
  if (error.code === 'reference-not-found' || error.code === 'lookup-failed') return true;
  if (!desired || !isRenderFailure(error) || error.code === 'schema-violation') return false;
  return testsApiVersions(desired.chart, error.message) || looksUpBeforeFailing(desired);
}
