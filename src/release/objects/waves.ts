import { isSecretObject } from '../secret-values.ts';
import type { Target } from './targets.ts';

/** Helm applies kind after kind. These groups keep the orders that matter, and the rest goes side by side. */
const kindsByWave = [
  'Namespace PriorityClass CustomResourceDefinition',
  'NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy StorageClass PersistentVolume IngressClass RuntimeClass',
  'PodDisruptionBudget ServiceAccount Secret ConfigMap ClusterRole Role Service',
  'PersistentVolumeClaim ClusterRoleBinding RoleBinding AccountToken',
  'DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob',
  'Ingress APIService',
  'MutatingWebhookConfiguration ValidatingWebhookConfiguration',
].map((kinds) => kinds.split(' '));

function waveOf({ object }: Target): string {
  // The token controller deletes a token whose account does not exist yet.
  const isToken = isSecretObject(object) && object.type === 'kubernetes.io/service-account-token';
  const wave = kindsByWave.findIndex((kinds) => kinds.includes(isToken ? 'AccountToken' : object.kind));
  // Nothing is known of other kinds, so each has a wave of its own, in Helm's order.
  return wave < 0 ? `~${object.kind}` : String(wave);
}

export function inWaves<T extends { target: Target }>(items: readonly T[]): T[][] {
  const waves = new Map<string, T[]>();
  for (const item of items) {
    const name = waveOf(item.target);
    const wave = waves.get(name);
    if (wave) wave.push(item);
    else waves.set(name, [item]);
  }
  return [...waves.keys()].sort().map((name) => waves.get(name) as T[]);
}
