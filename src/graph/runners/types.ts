import type { DeployOptions } from '../../release/deploy.ts';
import type { ChartReference } from '../../spec/chart-reference.ts';
import type { ReleaseFields } from '../../spec/release.ts';
import type { JobSettings } from '../../spec/runner.ts';

interface Placed {
  /** The resource's namespace. Its service account is there, so the runner's own objects are too. */
  namespace: string;
  /** The resource, as `Kind/name`. */
  owner: string;
  serviceAccountName?: string;
}

export interface JobRunner extends Placed, JobSettings {
  kind: 'job';
  /** Set for a chart that only the Job can read. */
  chart?: { image: string; path: string };
}

export interface FluxRunner extends Placed, Pick<ReleaseFields, 'drift' | 'skipHooks'> {
  kind: 'flux';
  chart: ChartReference;
  intervalMs: number;
}

/** Plain data, so that a Stack's journal can keep it for a member that the spec no longer has. */
export type Runner = JobRunner | FluxRunner;

export interface RunnerChoice {
  /** Without one, the work is done in this process. */
  runner?: Runner;
}

export type RunnerOptions = DeployOptions & RunnerChoice;
