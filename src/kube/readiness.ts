import { type JsonObject, mapsAt, textAt, valueAt } from '../base/json.ts';
import { conditionOf } from './conditions.ts';
import { isBuiltIn, kindOf } from './refs.ts';
import type { KubeObject } from './types.ts';

export interface Readiness {
  state: 'ready' | 'progressing' | 'failed';
  message: string;
}

const ready = (message: string): Readiness => ({ state: 'ready', message });
export const progressing = (message: string): Readiness => ({ state: 'progressing', message });
const failed = (message: string): Readiness => ({ state: 'failed', message });

function numberAt(root: unknown, ...path: string[]): number | undefined {
  const value = valueAt(root, ...path);
  // Argo Rollouts, for one, reports its generation as a string.
  return typeof value === 'number' || (typeof value === 'string' && /^\d+$/.test(value)) ? Number(value) : undefined;
}

function textOrEmpty(root: unknown, ...path: string[]): string {
  return textAt(root, ...path) ?? '';
}

function trueCondition(object: KubeObject, type: string): JsonObject | undefined {
  const condition = conditionOf(object, type);
  return condition?.status === 'True' ? condition : undefined;
}

function explain(condition: JsonObject, fallback: string): string {
  return textOrEmpty(condition, 'message') || textOrEmpty(condition, 'reason') || fallback;
}

/** Progressing if a count in the status is below what is wanted. */
function shortOf(object: KubeObject, field: string, wanted: number, what: string): Readiness | undefined {
  const count = numberAt(object, 'status', field) ?? 0;
  return count < wanted ? progressing(`${count} of ${wanted} pods ${what}`) : undefined;
}

function surplus(object: KubeObject, wanted: number): Readiness | undefined {
  const extra = (numberAt(object, 'status', 'replicas') ?? 0) - wanted;
  return extra > 0 ? progressing(`${extra} old ${extra === 1 ? 'pod' : 'pods'} still running`) : undefined;
}

const replicasOf = (object: KubeObject): number => numberAt(object, 'spec', 'replicas') ?? 1;
const allReady = (count: number): Readiness => ready(`${count} of ${count} pods ready`);
const unobserved = (): Readiness => progressing('its controller has not seen the latest change yet');

function creationRefused(object: KubeObject): Readiness | undefined {
  const refusal = trueCondition(object, 'ReplicaFailure');
  return refusal && progressing(explain(refusal, 'pods cannot be created'));
}

/**
 * After a rollback the Deployment controller reports the new generation for a moment with the missed deadline of the
 * rollout before. That condition carries no generation, so it is dated against the last write to the spec.
 */
function predatesSpec(object: KubeObject, condition: JsonObject): boolean {
  const judgedAt = Date.parse(textOrEmpty(condition, 'lastUpdateTime'));
  return (object.metadata.managedFields ?? []).some(
    (entry) => entry.fieldsV1?.['f:spec'] !== undefined && Date.parse(entry.time ?? '') >= judgedAt,
  );
}

const noProgressDeadline = 2 ** 31 - 1;

function deployment(object: KubeObject): Readiness {
  const wanted = replicasOf(object);
  const progress = conditionOf(object, 'Progressing');
  if (progress?.reason === 'ProgressDeadlineExceeded' && !predatesSpec(object, progress))
    return failed(`progress deadline exceeded: ${explain(progress, '')}`);
  const behind =
    shortOf(object, 'updatedReplicas', wanted, 'updated') ??
    shortOf(object, 'readyReplicas', wanted, 'ready') ??
    surplus(object, wanted) ??
    shortOf(object, 'availableReplicas', wanted, 'available');
  if (behind) return creationRefused(object) ?? behind;
  // Without a deadline the controller keeps no Progressing condition.
  const hasDeadline = (numberAt(object, 'spec', 'progressDeadlineSeconds') ?? noProgressDeadline) < noProgressDeadline;
  if (hasDeadline && progress?.reason !== 'NewReplicaSetAvailable') return progressing('the rollout has not finished');
  return trueCondition(object, 'Available') ? allReady(wanted) : progressing('not available yet');
}

function statefulSet(object: KubeObject): Readiness {
  // Its pods change only when someone deletes them, so there is no rollout to wait for.
  if (textOrEmpty(object, 'spec', 'updateStrategy', 'type') === 'OnDelete')
    return ready('updated by deleting its pods');
  if (numberAt(object, 'status', 'observedGeneration') === undefined) return unobserved();
  const wanted = replicasOf(object);
  const behind = shortOf(object, 'readyReplicas', wanted, 'ready') ?? surplus(object, wanted);
  if (behind) return behind;
  // The pods below a partition stay on the old revision on purpose.
  const partition = numberAt(object, 'spec', 'updateStrategy', 'rollingUpdate', 'partition');
  if (partition !== undefined)
    return shortOf(object, 'updatedReplicas', wanted - partition, 'updated') ?? allReady(wanted);
  if (textOrEmpty(object, 'status', 'currentRevision') !== textOrEmpty(object, 'status', 'updateRevision'))
    return shortOf(object, 'updatedReplicas', wanted, 'updated') ?? progressing('the rollout has not finished');
  return shortOf(object, 'currentReplicas', wanted, 'updated') ?? allReady(wanted);
}

function daemonSet(object: KubeObject): Readiness {
  if (numberAt(object, 'status', 'observedGeneration') === undefined) return unobserved();
  const wanted = numberAt(object, 'status', 'desiredNumberScheduled') ?? 0;
  // Under OnDelete, kstatus waits for updated pods that never come. Here the running ones only have to be ready.
  const toUpdate = textOrEmpty(object, 'spec', 'updateStrategy', 'type') === 'OnDelete' ? 0 : wanted;
  return (
    shortOf(object, 'currentNumberScheduled', wanted, 'scheduled') ??
    shortOf(object, 'updatedNumberScheduled', toUpdate, 'updated') ??
    shortOf(object, 'numberReady', wanted, 'ready') ??
    shortOf(object, 'numberAvailable', wanted, 'available') ??
    allReady(wanted)
  );
}

function replicaSet(object: KubeObject): Readiness {
  const wanted = replicasOf(object);
  return (
    creationRefused(object) ??
    shortOf(object, 'readyReplicas', wanted, 'ready') ??
    shortOf(object, 'availableReplicas', wanted, 'available') ??
    shortOf(object, 'fullyLabeledReplicas', wanted, 'labelled') ??
    surplus(object, wanted) ??
    allReady(wanted)
  );
}

/** Ready only when complete, so a suspended Job is progressing. The caller decides whether to wait for Jobs. */
function job(object: KubeObject): Readiness {
  if (trueCondition(object, 'Complete')) return ready('complete');
  const failure = trueCondition(object, 'Failed');
  if (failure) return failed(explain(failure, 'failed'));
  if (trueCondition(object, 'Suspended')) return progressing('suspended');
  const completions = numberAt(object, 'spec', 'completions') ?? 1;
  return shortOf(object, 'succeeded', completions, 'finished') ?? progressing('finishing');
}

function podToEnd(object: KubeObject): Readiness {
  const phase = textOrEmpty(object, 'status', 'phase');
  if (phase === 'Succeeded') return ready('finished');
  const containers = [
    ...mapsAt(object, 'status', 'initContainerStatuses'),
    ...mapsAt(object, 'status', 'containerStatuses'),
  ];
  for (const container of containers) {
    const name = textOrEmpty(container, 'name');
    const exitCode = numberAt(container, 'state', 'terminated', 'exitCode');
    const waiting = textOrEmpty(container, 'state', 'waiting', 'reason');
    if (phase === 'Failed' && exitCode) return failed(`container ${name} exited with code ${exitCode}`);
    if (phase !== 'Failed' && waiting) return progressing(`container ${name} is waiting: ${waiting}`);
  }
  if (phase === 'Failed') return failed(textOrEmpty(object, 'status', 'message') || 'failed');
  const scheduling = conditionOf(object, 'PodScheduled');
  if (scheduling?.status === 'False') return progressing(explain(scheduling, 'not scheduled'));
  return progressing(phase === 'Running' ? 'running' : 'pending');
}

/**
 * kstatus calls a Pod that ended in failure current, and gives up on one that is unschedulable for 15 seconds. Here
 * the first has failed, and the second is progressing, since an autoscaler may be adding its node.
 */
function pod(object: KubeObject): Readiness {
  if (textOrEmpty(object, 'status', 'phase') !== 'Running') return podToEnd(object);
  if (trueCondition(object, 'Ready')) return ready('running');
  const looping = mapsAt(object, 'status', 'containerStatuses').find(
    (container) => textOrEmpty(container, 'state', 'waiting', 'reason') === 'CrashLoopBackOff',
  );
  return looping
    ? failed(`container ${textOrEmpty(looping, 'name')} is in CrashLoopBackOff`)
    : progressing('running, but not ready');
}

/** Ready once bound. A claim whose class waits for a first consumer is progressing until a pod mounts it. */
function claim(object: KubeObject): Readiness {
  const phase = textOrEmpty(object, 'status', 'phase') || 'Pending';
  return phase === 'Bound' ? ready('bound') : progressing(`not bound: ${phase}`);
}

/** Ready once established, and failed if another definition holds its names. */
function definition(object: KubeObject): Readiness {
  const names = conditionOf(object, 'NamesAccepted');
  if (names?.status === 'False') return failed(explain(names, 'its names were not accepted'));
  const established = conditionOf(object, 'Established');
  if (established?.status === 'True') return ready('established');
  if (established?.status === 'False' && established.reason !== 'Installing')
    return failed(explain(established, 'not established'));
  return progressing('not established yet');
}

/** The `Stalled`, `Reconciling` and `Ready` conditions. An object with none of them is ready. */
function conventional(object: KubeObject): Readiness {
  const stalled = trueCondition(object, 'Stalled');
  const reconciling = trueCondition(object, 'Reconciling');
  const readiness = conditionOf(object, 'Ready');
  const deciding = stalled ?? reconciling ?? readiness;
  if (!deciding) return ready('exists');
  // In a condition, zero is Go's way of leaving the generation out.
  const judged = numberAt(deciding, 'observedGeneration');
  if (judged && judged < (object.metadata.generation ?? 0)) return unobserved();
  if (stalled) return failed(explain(stalled, 'stalled'));
  if (reconciling) return progressing(explain(reconciling, 'reconciling'));
  const isBehind = deciding.status === 'False' || deciding.status === 'Unknown';
  return isBehind ? progressing(explain(deciding, 'not ready')) : ready(explain(deciding, 'ready'));
}

const builtInRules: Record<string, (object: KubeObject) => Readiness> = {
  '/Node': conventional,
  '/PersistentVolumeClaim': claim,
  '/Pod': pod,
  '/ReplicationController': replicaSet,
  'apiextensions.k8s.io/CustomResourceDefinition': definition,
  'apps/DaemonSet': daemonSet,
  'apps/Deployment': deployment,
  'apps/ReplicaSet': replicaSet,
  'apps/StatefulSet': statefulSet,
  'batch/Job': job,
  'policy/PodDisruptionBudget': conventional,
};

/**
 * Whether objects of a kind are ready as soon as they exist, so that nobody needs to watch them. Services and
 * Ingresses are: like Helm 4, Davit does not wait for a load balancer's address.
 */
export function isAlwaysReady(apiVersion: string, kind: string): boolean {
  return !(kindOf({ apiVersion, kind }) in builtInRules) && isBuiltIn(apiVersion);
}

/** With this annotation set to `"false"`, an object counts as ready whatever its status says. */
const waitAnnotation = 'davit.dev/wait';

/** Judges a live object by the rules of kstatus, which Helm 4 waits on. The comments above name each difference. */
export function readinessOf(object: KubeObject): Readiness {
  const { apiVersion, kind, metadata } = object;
  if (metadata.deletionTimestamp) return progressing('being deleted');
  if (metadata.annotations?.[waitAnnotation] === 'false') return ready('not waited for');
  if (isAlwaysReady(apiVersion, kind)) return ready('exists');
  const rule = builtInRules[kindOf({ apiVersion, kind })] ?? conventional;
  // A paused Deployment rolls nothing out, so Helm does not wait for it.
  if (rule === deployment && valueAt(object, 'spec', 'paused') === true) return ready('paused');
  const observed = numberAt(object, 'status', 'observedGeneration');
  if (observed !== undefined && observed < (metadata.generation ?? 0)) return unobserved();
  return rule(object);
}

/** Judges a hook as Helm does: a Job or a Pod must run to its end, and anything else only has to exist. */
export function completionOf(object: KubeObject): Readiness {
  const key = kindOf(object);
  if (key === 'batch/Job') return job(object);
  return key === '/Pod' ? podToEnd(object) : ready('exists');
}
