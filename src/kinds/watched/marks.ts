import { groupOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { holdsData } from '../../release/objects/kept-data.ts';
import { deletesClaims, hasKeepPolicy } from '../../release/objects/removal.ts';
import { isSecretObject } from '../../release/secret-values.ts';

const chartLabel = 'helm.sdk.operatorframework.io/chart';

/**
 * Whether garbage collection must never reach this object. A foreground deletion collects a resource's dependants
 * before any finalizer has run, so the owner reference has to be absent all along. Any Secret may come to unlock data.
 */
export function mustOutliveOwner(object: KubeObject): boolean {
  return holdsData(object) || isSecretObject(object) || hasKeepPolicy(object) || deletesClaims(object);
}

/** Gives Operator SDK's marks to an object of this resource's release. */
export function markerFor(resource: KubeObject, chartName: string): (object: KubeObject) => KubeObject {
  const { apiVersion, kind } = resource;
  const { name, namespace = '', uid = '' } = resource.metadata;
  const group = groupOf(apiVersion);
  const pointer = {
    'operator-sdk/primary-resource': `${namespace}/${name}`,
    'operator-sdk/primary-resource-type': group ? `${kind}.${group}` : kind,
  };
  return (object) => {
    const metadata = { ...object.metadata, labels: { ...object.metadata.labels, [chartLabel]: chartName } };
    if (mustOutliveOwner(object) || (namespace !== '' && metadata.namespace !== namespace))
      return { ...object, metadata: { ...metadata, annotations: { ...metadata.annotations, ...pointer } } };
    const others = (metadata.ownerReferences ?? []).filter((owner) => owner.uid !== uid);
    // An object can have only one controller.
    const role = others.some(({ controller }) => controller) ? {} : { controller: true };
    const owner = { apiVersion, kind, name, uid, ...role, blockOwnerDeletion: true };
    return { ...object, metadata: { ...metadata, ownerReferences: [...others, owner] } };
  };
}
