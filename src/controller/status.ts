import { isObject, type JsonObject, mapsAt, valueAt } from '../base/json.ts';
import type { Failure } from '../graph/converge.ts';
import type { Runner } from '../graph/runners/types.ts';
import { type Condition, conditionsIn } from '../kinds/requests.ts';
import type { KubeObject, ObjectRef } from '../kube/types.ts';
import type { ReleaseRef } from '../release/types.ts';
import { namespaceName, releaseName } from '../spec/fields.ts';

export interface ReleaseStatus extends ReleaseRef {
  revision: number;
  chart: string;
  version: string;
  /** Absent for `inline`. */
  runner?: Runner['kind'];
  /** Each as `apiVersion kind namespace name`. They outlast a record that is lost. */
  objects: string[];
}

export interface Status {
  observedGeneration?: number;
  /** The generation that the releases were last brought to. Absent while anything else that they are made from differs. */
  deployedGeneration?: number;
  lastHandledReconcileAt?: string;
  conditions: Condition[];
  releases: ReleaseStatus[];
  /** The fields that are particular to the kind. They are stored beside the others. */
  details: JsonObject;
}

/** Why a resource is not ready. */
export interface Problem {
  reason: string;
  message: string;
  /** `working` goes on by itself, `retrying` is tried again, `stalled` needs someone, and `idle` is as asked. */
  outlook: 'working' | 'retrying' | 'stalled' | 'idle';
}

export type Drift = Pick<Condition, 'reason' | 'message'>;

const longestMessage = 4000;
/** Only a change mends these, and a whole Stack is not rolled out and back again on a timer. */
const stallingCodes = new Set([
  'invalid-resource',
  'duplicate-release',
  'dependency-cycle',
  'unknown-dependency',
  'rolled-back',
  'cancelled',
  'unschedulable',
]);

export function problemOf({ code, message, hint }: Failure): Problem {
  return {
    reason: code.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase()),
    message: hint ? `${message}\n${hint}` : message,
    outlook: stallingCodes.has(code) ? 'stalled' : 'retrying',
  };
}

export function formatInventoryEntry({ apiVersion, kind, namespace, name }: ObjectRef): string {
  return `${apiVersion} ${kind} ${namespace ?? '-'} ${name}`;
}

export function parseInventoryEntry(entry: string): ObjectRef {
  const [apiVersion = '', kind = '', namespace, ...name] = entry.split(' ');
  return { apiVersion, kind, namespace: namespace === '-' ? undefined : namespace, name: name.join(' ') };
}

/** The status that an object holds, whoever wrote it. */
export function readStatus(object: KubeObject): Status {
  const stored = isObject(object.status) ? object.status : {};
  const {
    observedGeneration,
    deployedGeneration,
    lastHandledReconcileAt,
    conditions: _,
    releases: __,
    ...details
  } = stored;
  const isRelease = (entry: JsonObject): boolean => {
    const objects = valueAt(entry, 'objects');
    const hasObjects = Array.isArray(objects) && objects.every((item) => typeof item === 'string');
    return hasObjects && releaseName.safeParse(entry.name).success && namespaceName.safeParse(entry.namespace).success;
  };
  const conditions = conditionsIn(object);
  const releases = mapsAt(stored, 'releases').filter(isRelease);
  const own = { observedGeneration, deployedGeneration, lastHandledReconcileAt, conditions, releases };
  return { ...own, details } as unknown as Status;
}

export function storedForm({ details, ...own }: Status): JsonObject {
  return { ...details, ...own } as unknown as JsonObject;
}

/** Whatever generation it speaks of. */
export function showsReady({ conditions }: Status): boolean {
  return conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
}

export function isReady(status: Status, generation: number | undefined): boolean {
  return status.observedGeneration === generation && showsReady(status);
}

function describeDeployed(releases: readonly ReleaseStatus[]): string {
  const [only] = releases;
  if (!only) return 'It is applied, and has no release of its own';
  if (releases.length > 1) return `${releases.length} releases are deployed and healthy`;
  return `Revision ${only.revision}, of ${only.chart} ${only.version}, is deployed and healthy`;
}

/** Adds the generation, and the time since which the condition has had this status. */
export function stampCondition(
  { type, status, reason, message }: Condition,
  generation: number | undefined,
  earlier: readonly Condition[],
): Condition {
  const since = earlier.find((old) => old.type === type && old.status === status)?.lastTransitionTime;
  const lastTransitionTime = since ?? new Date().toISOString().replace(/\.\d+/, '');
  const text = message.length > longestMessage ? `${message.slice(0, longestMessage)}...` : message;
  return { type, status, reason, message: text, observedGeneration: generation, lastTransitionTime };
}

/** The conditions as kstatus reads them: all but `Ready` are present only while they are true. */
export function conditionsOf(
  facts: { problem: Problem | undefined; drift: Drift | undefined; releases: readonly ReleaseStatus[] },
  generation: number | undefined,
  earlier: readonly Condition[],
): Condition[] {
  const { problem, drift, releases } = facts;
  const conditions: Condition[] = [];
  const add = (type: string, status: Condition['status'], { reason, message }: Drift): void => {
    conditions.push(stampCondition({ type, status, reason, message }, generation, earlier));
  };
  if (!problem) add('Ready', 'True', { reason: 'Deployed', message: describeDeployed(releases) });
  else {
    const { outlook, reason, message } = problem;
    const brief = message.split('\n', 1)[0] ?? '';
    add('Ready', outlook === 'idle' ? 'Unknown' : 'False', problem);
    if (outlook === 'stalled') add('Stalled', 'True', { reason, message: brief });
    else if (outlook !== 'idle')
      add('Reconciling', 'True', { reason: outlook === 'retrying' ? 'Retrying' : reason, message: brief });
  }
  if (drift) add('Drifted', 'True', drift);
  return conditions;
}
