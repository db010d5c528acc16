import { type JsonObject, textAt } from '../../base/json.ts';
import type { Condition } from '../../kinds/requests.ts';
import type { Verdict } from '../../kinds/watched/expand.ts';
import { deployedNameOf, legacyNameOf } from '../../kinds/watched/takeover.ts';
import type { KubeObject } from '../../kube/types.ts';
import { readStatus, type Status, stampCondition, storedForm } from '../status.ts';

/** Operator SDK's conditions as they were last presented. `Status` holds only Davit's own. */
const presented = new WeakMap<Status, Condition[]>();

/**
 * Whoever may write the status could name any release in it, which the controller would then uninstall with its own
 * rights. So only the resource's own release is believed, and nothing else is kept, least of all the old manifest.
 */
export function readWatchedStatus(object: KubeObject, homeNamespace: string): Status {
  const stored = readStatus(object);
  const names = [object.metadata.name, legacyNameOf(object)];
  const releases = stored.releases.filter(
    ({ name, namespace }) => names.includes(name) && namespace === (object.metadata.namespace ?? homeNamespace),
  );
  const status = { ...stored, releases, details: {} };
  const conditions = stored.conditions.map((condition) => {
    const { type, status, reason, message, observedGeneration, lastTransitionTime } = condition;
    // Operator SDK's messages have no generation, and may hold secret values.
    return { type, status, reason, message: observedGeneration ? message : '', observedGeneration, lastTransitionTime };
  });
  presented.set(status, conditions);
  return status;
}

/** A failure outside a deploy or an uninstall, such as that of a repair. */
function otherFailure({ conditions }: Status, object: KubeObject): Verdict['failed'] {
  if (!conditions.some(({ type, reason }) => type === 'Stalled' || reason === 'Retrying')) return undefined;
  const message =
    textAt(
      conditions.find(({ type }) => type === 'Ready'),
      'message',
    ) ?? '';
  return { reason: object.metadata.deletionTimestamp ? 'UninstallError' : 'ReconcileError', message };
}

function sdkConditions(status: Status, object: KubeObject, earlier: readonly Condition[]): Condition[] {
  const { observedGeneration } = status;
  const { generation, deployed, failed } = status.details as Partial<Verdict>;
  const standing = (...types: string[]): Condition[] => earlier.filter(({ type }) => types.includes(type));
  const conditions = [
    stampCondition(
      { type: 'Initialized', status: 'True', reason: 'Initialized', message: '' },
      observedGeneration,
      earlier,
    ),
  ];
  // It keeps the generation that was deployed, so `kubectl wait` does not take it for a newer one's.
  if (deployed) {
    const isDeployed = deployed.reason === 'UninstallSuccessful' ? 'False' : 'True';
    conditions.push(stampCondition({ type: 'Deployed', status: isDeployed, ...deployed }, generation, earlier));
  } else conditions.push(...standing('Deployed'));

  const failure = (generation === observedGeneration ? failed : undefined) ?? otherFailure(status, object);
  if (failure) {
    const type = failure.reason === 'ReconcileError' ? 'Irreconcilable' : 'ReleaseFailed';
    conditions.push(stampCondition({ type, status: 'True', ...failure }, observedGeneration, earlier));
  } else if (!deployed) conditions.push(...standing('ReleaseFailed', 'Irreconcilable'));
  return conditions;
}

/** Davit's status, with the conditions and the release's name that Operator SDK's users look for. */
export function presentWatchedStatus(status: Status, object: KubeObject): JsonObject {
  const conditions = sdkConditions(status, object, presented.get(status) ?? []);
  presented.set(status, conditions);
  const name = status.releases[0]?.name ?? deployedNameOf(object);
  const isGone = conditions.some(({ type, status }) => type === 'Deployed' && status === 'False');
  const details: JsonObject = name && !isGone ? { deployedRelease: { name } } : {};
  return storedForm({ ...status, conditions: [...conditions, ...status.conditions], details });
}
