import { textAt, valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { remembered } from '../../base/once.ts';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import { groupOf } from '../../kube/refs.ts';
import type { CallOptions, Kube, KubeObject, ObjectRef } from '../../kube/types.ts';
import { createLiveReader, type LiveReader } from '../cluster/live-reader.ts';
import { objectsIn } from './masking.ts';
import { podsSelectedBy } from '../readiness/evidence.ts';
import type { ReleaseRecord } from '../records/record.ts';

const workloadsInFlight = 16;
const workloadKinds = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'Job'];

export interface LiveObject {
  ref: ObjectRef;
  /** Unmasked. */
  object: KubeObject | 'missing' | 'forbidden';
  pods: KubeObject[];
}

async function readObject(read: LiveReader, ref: ObjectRef): Promise<LiveObject['object']> {
  try {
    return (await read(ref)) ?? 'missing';
  } catch (error) {
    if (isKindNotServed(error)) return 'missing';
    if (hasStatus(error, 403)) return 'forbidden';
    throw error;
  }
}

/** Finds the pods of many workloads with one list for each namespace. */
function podFinder(kube: Kube, options: CallOptions): (workload: KubeObject) => Promise<KubeObject[]> {
  const lists = new Map<string | undefined, Promise<KubeObject[]>>();
  const list = (namespace: string | undefined): Promise<KubeObject[]> =>
    kube.list({ apiVersion: 'v1', kind: 'Pod', namespace }, options).then(
      ({ items }) => items,
      () => [],
    );
  return async ({ metadata: { namespace }, spec }) => {
    const labels = Object.entries(valueAt(spec, 'selector', 'matchLabels') ?? {});
    if (labels.length === 0) return [];
    const pods = await remembered(lists, namespace, () => list(namespace));
    return pods.filter(({ metadata }) => labels.every(([key, value]) => metadata.labels?.[key] === value));
  };
}

/** The objects of a revision's manifest as the cluster has them now, each workload with its pods. */
export async function readLiveObjects(
  kube: Kube,
  record: ReleaseRecord,
  options: CallOptions = {},
): Promise<LiveObject[]> {
  const discovery = await kube.discover(options);
  const refs = objectsIn(record).flatMap((object): ObjectRef[] => {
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
  const read = createLiveReader(kube, options.signal ?? new AbortController().signal);
  const objects = await Promise.all(refs.map(async (ref) => ({ ref, object: await readObject(read, ref) })));
  const isWorkload = ({ kind }: ObjectRef): boolean => workloadKinds.includes(kind);
  const podsOf =
    refs.filter(isWorkload).length > workloadsInFlight
      ? podFinder(kube, options)
      : podsSelectedBy.bind(undefined, kube);
  return mapLimited(objects, workloadsInFlight, async ({ ref, object }) => ({
    ref,
    object,
    pods: typeof object !== 'string' && isWorkload(ref) ? await podsOf(object) : [],
  }));
}
