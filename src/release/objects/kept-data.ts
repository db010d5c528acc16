import { mapsAt, textAt, valueAt } from '../../base/json.ts';
import { kindOf, objectKey } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { containersOf, podSpecOf } from './pod-spec.ts';
import { definitionKind } from './targets.ts';

const dataKinds = new Set(['/PersistentVolumeClaim', '/PersistentVolume', '/Namespace', definitionKind]);

/** Whether deleting an object of this kind destroys data. */
export function holdsData(type: { apiVersion: string; kind: string }): boolean {
  return dataKinds.has(kindOf(type));
}

function keysOf(kind: string, workload: KubeObject, names: (string | undefined)[]): string[] {
  const { namespace } = workload.metadata;
  return names.flatMap((name) => (name ? objectKey({ apiVersion: 'v1', kind, namespace, name }) : []));
}

/** The keys of the claims that a workload names. Those of a StatefulSet's templates are not among them. */
export function claimsOf(workload: KubeObject): string[] {
  const names = mapsAt(podSpecOf(workload), 'volumes').map((volume) =>
    textAt(volume, 'persistentVolumeClaim', 'claimName'),
  );
  return keysOf('PersistentVolumeClaim', workload, names);
}

export function claimTemplatesOf(workload: KubeObject): string[] {
  if (kindOf(workload) !== 'apps/StatefulSet') return [];
  return mapsAt(workload, 'spec', 'volumeClaimTemplates').flatMap((claim) => textAt(claim, 'metadata', 'name') ?? []);
}

export function mountsClaim(workload: KubeObject): boolean {
  return claimsOf(workload).length > 0 || claimTemplatesOf(workload).length > 0;
}

/** Whether a StatefulSet's controller made this claim. Its name ends in the set's name and a replica's number. */
export function isClaimOfSet(claim: KubeObject, set: KubeObject): boolean {
  const stem = claim.metadata.name.replace(/-\d+$/, '-');
  const selector = Object.entries(valueAt(set, 'spec', 'selector', 'matchLabels') ?? {});
  return (
    claimTemplatesOf(set).some((template) => stem === `${template}-${set.metadata.name}-`) &&
    selector.every(([key, value]) => claim.metadata.labels?.[key] === value)
  );
}

/** The keys of the Secrets that a workload's containers can read. */
export function secretsReadBy(workload: KubeObject): string[] {
  const spec = podSpecOf(workload);
  const fromVolumes = mapsAt(spec, 'volumes').flatMap((volume) => [
    textAt(volume, 'secret', 'secretName'),
    ...mapsAt(volume, 'projected', 'sources').map((source) => textAt(source, 'secret', 'name')),
  ]);
  const fromEnv = containersOf(spec).flatMap((container) => [
    ...mapsAt(container, 'env').map((entry) => textAt(entry, 'valueFrom', 'secretKeyRef', 'name')),
    ...mapsAt(container, 'envFrom').map((entry) => textAt(entry, 'secretRef', 'name')),
  ]);
  return keysOf('Secret', workload, [...fromVolumes, ...fromEnv]);
}
