import { textAt } from '../base/json.ts';
import { mapLimited } from '../base/limit.ts';
import { hasStatus, isKindNotServed } from '../kube/errors.ts';
import { groupOf } from '../kube/refs.ts';
import type { CallOptions, Kube, KubeObject, ObjectRef } from '../kube/types.ts';
import { manifestObjects } from './inspect-secrets.ts';
import { podsSelectedBy } from './readiness/evidence.ts';
import type { ReleaseRecord } from './records/record.ts';

const objectsInFlight = 16;
const workloadKinds = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'Job'];

export interface LiveObject {
  ref: ObjectRef;
  /** Unmasked. */
  object: KubeObject | 'missing' | 'forbidden';
  pods: KubeObject[];
}

async function readObject(kube: Kube, ref: ObjectRef, options: CallOptions): Promise<LiveObject> {
  try {
    const object = await kube.get(ref, options);
    const pods = object && workloadKinds.includes(ref.kind) ? await podsSelectedBy(kube, object) : [];
    return { ref, object: object ?? 'missing', pods };
  } catch (error) {
    if (isKindNotServed(error)) return { ref, object: 'missing', pods: [] };
    if (hasStatus(error, 403)) return { ref, object: 'forbidden', pods: [] };
    throw error;
  }
}

/** The objects of a revision's manifest as the cluster has them now, each workload with its pods. */
export async function readLiveObjects(
  kube: Kube,
  record: ReleaseRecord,
  options: CallOptions = {},
): Promise<LiveObject[]> {
  const discovery = await kube.discover(options);
  const refs = manifestObjects(record.manifest ?? '').flatMap((object): ObjectRef[] => {
    const [apiVersion, kind, name] = [
      textAt(object, 'apiVersion'),
      textAt(object, 'kind'),
      textAt(object, 'metadata', 'name'),
    ];
    if (!apiVersion || !kind || !name) return [];
    // An old record may name a version that is no longer served.
    const served = discovery.find(apiVersion, kind) ?? discovery.findPreferred(groupOf(apiVersion), kind);
    const namespace = textAt(object, 'metadata', 'namespace') ?? record.namespace;
    return [{ apiVersion: served?.apiVersion ?? apiVersion, kind, name, ...(served?.namespaced && { namespace }) }];
  });
  return mapLimited(refs, objectsInFlight, (ref) => readObject(kube, ref, options));
}
