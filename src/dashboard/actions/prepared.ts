import type { Json } from '../../base/json.ts';
import { describeAction, type GraphOptions, type Outcome } from '../../graph/converge.ts';
import { failureIn, type Report } from '../../kinds/expansion.ts';
import { describeRef } from '../../kube/refs.ts';
import type { ReleasePlan } from '../../release/plan.ts';
import type { SecretValues } from '../../release/secret-values.ts';
import type { Session } from '../../release/session.ts';
import { type ReleaseResult, releaseKey } from '../../release/types.ts';
import type { Target } from '../api.ts';
import type { Shelves } from '../catalogs.ts';
import type { Context } from '../context.ts';
import { errorOf } from '../problems.ts';
import type { ReleaseReader } from '../release/reader.ts';

/** What the planning of one action, and then its run, work with. */
export interface Scope extends Context {
  session: Session;
  reader: ReleaseReader;
  shelves: Shelves;
  /** All that leaves the action passes through each of these. */
  masks: SecretValues[];
}

/** An action that has been planned, and nothing written. */
export interface Prepared {
  title: string;
  target: Target;
  effects: string[];
  releases: ReleasePlan[];
  /** Where things stand, beyond what the plans show. The action is refused if this has changed. */
  standing: Json;
  /** Gives sentences on the result, or rejects. */
  run(options: Pick<GraphOptions, 'signal' | 'onProgress'>): Promise<string[]>;
}

export function titleOf({ kind, namespace, name }: Target): string {
  return `${kind === 'HelmRelease' ? '' : `${kind} `}${namespace}/${name}`;
}

export function dataEffect(deleteData: boolean | undefined): string {
  return deleteData
    ? 'Its claims, volumes, namespaces and CRDs are deleted too. That cannot be undone.'
    : 'Its claims, volumes, namespaces and CRDs are kept, and a reinstall adopts them.';
}

/** Throws the first failure. */
export function resultsIn<T>(report: Report<T>): T[] {
  const failure = failureIn(report);
  if (failure) throw errorOf(failure);
  return report.releases.flatMap((outcome: Outcome<T>) => (outcome.status === 'succeeded' ? [outcome.result] : []));
}

export function describeResults(results: readonly ReleaseResult[]): string[] {
  return results.flatMap((result) => [
    `${releaseKey(result)}: ${describeAction(result)}.`,
    ...result.objects.flatMap(({ ref, change, reason }) =>
      change === 'kept' ? `Kept ${describeRef(ref)}: ${reason}.` : [],
    ),
  ]);
}
