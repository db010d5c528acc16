import { type JsonObject, mapsAt, textAt, valueAt } from '../../../base/json.ts';
import type { KubeObject } from '../../../kube/types.ts';

export const requestedAt = 'reconcile.fluxcd.io/requestedAt';

export interface Verdict {
  state: 'ready' | 'waiting' | 'failed';
  reason: string;
  /** Flux's own words, which may quote a secret value. */
  message?: string;
}

/** Flux does nothing more about these by itself, unless it says that it is reconciling. */
const finalReasons = /^((Install|Upgrade|Test|Rollback|Uninstall)Failed|(Rollback|Uninstall)Succeeded)$/;

/** Only a condition that speaks of the current generation. */
function currentCondition(object: KubeObject, type: string, status?: 'True' | 'False'): JsonObject | undefined {
  return mapsAt(object, 'status', 'conditions').find(
    (condition) =>
      condition.type === type &&
      (status === undefined || condition.status === status) &&
      (condition.observedGeneration ?? valueAt(object, 'status', 'observedGeneration')) === object.metadata.generation,
  );
}

function verdict(state: Verdict['state'], ...conditions: (JsonObject | undefined)[]): Verdict {
  const found = conditions.filter((condition) => condition !== undefined);
  const messages = new Set(found.flatMap((condition) => textAt(condition, 'message') ?? []));
  return { state, reason: textAt(found[0], 'reason') ?? 'Progressing', message: [...messages].join('\n') || undefined };
}

/** What a HelmRelease, or a source, says of its current generation. */
export function verdictOf(object: KubeObject): Verdict {
  const request = object.metadata.annotations?.[requestedAt];
  const isAsked = request !== undefined && request !== textAt(object, 'status', 'lastHandledReconcileAt');
  const ready = currentCondition(object, 'Ready');
  const stalled = currentCondition(object, 'Stalled', 'True');
  const isReconciling = currentCondition(object, 'Reconciling', 'True') !== undefined;
  const isObserved = valueAt(object, 'status', 'observedGeneration') === object.metadata.generation;
  if (ready?.status === 'True' && isObserved && !isReconciling && !stalled) return verdict('ready', ready);
  if (valueAt(object, 'spec', 'suspend') === true) return { state: 'failed', reason: 'Suspended' };
  if (isAsked || !(ready ?? stalled)) return { state: 'waiting', reason: 'Flux has yet to look at it' };
  const hasFailed = ready?.status === 'False' && finalReasons.test(textAt(ready, 'reason') ?? '') && !isReconciling;
  if (!stalled && !hasFailed) return verdict('waiting', ready);
  // After a remediation, Ready tells of the rollback, and these of its cause.
  const causes = ['Released', 'TestSuccess'].map((type) => currentCondition(object, type, 'False'));
  return verdict('failed', ...causes, ready, stalled);
}

export function describeVerdict({ reason, message }: Verdict): string {
  return message ? `${reason}: ${message}` : reason;
}

/** The newest revision that Flux has made. */
export function deployedBy(helmRelease: KubeObject | undefined): {
  revision: number;
  chart?: { name: string; version: string };
} {
  const [newest] = mapsAt(helmRelease, 'status', 'history');
  const [name, version] = [textAt(newest, 'chartName'), textAt(newest, 'chartVersion')];
  return {
    revision: Number(newest?.version ?? valueAt(helmRelease, 'status', 'lastReleaseRevision') ?? 0),
    chart: name && version ? { name, version } : undefined,
  };
}
