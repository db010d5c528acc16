import { type JsonObject, mapsAt, textAt, valueAt } from '../../../base/json.ts';
import { hasTrueCondition } from '../../../kube/conditions.ts';
import { hasStatus } from '../../../kube/errors.ts';
import type { Kube, KubeObject } from '../../../kube/types.ts';
import { unlessAborted } from '../../../kube/waiting.ts';
import { createBatcher } from '../../../release/cluster/batch.ts';
import { wholeAmountOf } from '../../addon/quantity.ts';

interface Gpu {
  vendor: 'nvidia' | 'amd' | 'intel';
  family: string;
  product: string;
  bytes: bigint;
}

export interface NodeFacts {
  name: string;
  arch: string;
  /** It is ready, and takes pods that tolerate nothing. */
  isOpen: boolean;
  cores: bigint;
  bytes: bigint;
  cuda: string;
  gpus: Gpu[];
  /** HAMi runs there, so a pod may ask for a part of a card. */
  sharesGpus: boolean;
}

export interface ClusterFacts {
  /** Oldest first. Undefined if they may not be listed, or if there is no cluster. */
  nodes: NodeFacts[] | undefined;
  hasNvidiaRuntime: boolean;
}

export const offlineCluster: ClusterFacts = { nodes: undefined, hasNvidiaRuntime: true };

/** What the vendors' device plugins advertise. */
export const gpuResources = {
  'nvidia.com/gpu': 'nvidia',
  'amd.com/gpu': 'amd',
  'gpu.intel.com/i915': 'intel',
  'gpu.intel.com/xe': 'intel',
} as const;
const mostGpus = 16;

function factsOf(node: KubeObject): NodeFacts {
  const { name, labels = {}, annotations = {} } = node.metadata;
  const amount = (section: string, key: string): bigint => wholeAmountOf(textAt(node, 'status', section, key));
  const gpus = Object.entries(gpuResources).flatMap(([resource, vendor]) => {
    const label = (key: string): string => labels[`${resource}.${key}`] ?? '';
    const product = label('product').replaceAll('-', ' ');
    const gpu = { vendor, family: label('family'), product, bytes: wholeAmountOf(`${label('memory')}Mi`) };
    const advertised = Number(amount('allocatable', resource));
    // Time slicing advertises one card many times.
    return Array.from({ length: Math.min(Number(label('count')) || advertised, advertised, mostGpus) }, () => gpu);
  });
  const isReady = hasTrueCondition(node, 'Ready');
  const isTainted = mapsAt(node, 'spec', 'taints').some(({ effect }) => effect !== 'PreferNoSchedule');
  return {
    name,
    arch: labels['kubernetes.io/arch'] ?? textAt(node, 'status', 'nodeInfo', 'architecture') ?? '',
    isOpen: isReady && !isTainted && valueAt(node, 'spec', 'unschedulable') !== true,
    cores: amount('capacity', 'cpu'),
    bytes: amount('capacity', 'memory'),
    cuda: labels['nvidia.com/cuda.runtime-version.full'] ?? '',
    gpus,
    sharesGpus: 'hami.io/node-nvidia-register' in annotations,
  };
}

async function lookAtCluster(kube: Kube): Promise<ClusterFacts> {
  const ifAllowed = <T>(reading: Promise<T>): Promise<T | undefined> =>
    reading.catch((error: unknown) => (hasStatus(error, 403) ? undefined : Promise.reject(error)));
  const list = await ifAllowed(kube.list({ apiVersion: 'v1', kind: 'Node' }));
  const age = ({ metadata }: KubeObject): string => `${metadata.creationTimestamp} ${metadata.name}`;
  const nodes = list?.items.sort((a, b) => (age(a) < age(b) ? -1 : 1)).map(factsOf);
  const runtime = { apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', name: 'nvidia' };
  const hasNvidia = nodes?.some(({ gpus }) => gpus.some(({ vendor }) => vendor === 'nvidia'));
  return { nodes, hasNvidiaRuntime: Boolean(hasNvidia && (await ifAllowed(kube.get(runtime)))) };
}

const readers = new WeakMap<Kube, (group: string, question: null) => Promise<ClusterFacts>>();

/** Apps that ask at the same time share one list of the nodes. */
export function readCluster(kube: Kube, signal: AbortSignal | undefined): Promise<ClusterFacts> {
  const read =
    readers.get(kube) ??
    createBatcher<null, ClusterFacts>(async (askers) => {
      const facts = await lookAtCluster(kube);
      return askers.map(() => facts);
    });
  readers.set(kube, read);
  return unlessAborted(read('', null), signal);
}

/** Olares' names for what a node can compute on, the most particular first. */
export function modesOf({ gpus }: NodeFacts): string[] {
  const modes = gpus.flatMap(({ vendor, product }) => (/\bGB10\b/.test(product) ? ['nvidia-gb10', vendor] : vendor));
  return [...new Set(modes), 'cpu'];
}

/** Olares hands charts Go structs, so some read `.GPUS` and others, after a trip through JSON, `.gpus`. */
function underBothNames(fields: Record<string, [goName: string, value: JsonObject[string]]>): JsonObject {
  return Object.fromEntries(
    Object.entries(fields).flatMap(([name, [goName, value]]) => [
      [name, value],
      [goName, value],
    ]),
  );
}

export function nodeValues({ arch, cores, bytes, cuda, gpus }: NodeFacts): JsonObject {
  const part = (vendor: string, family: string, modelName: string) =>
    underBothNames({
      vendor: ['Vendor', vendor],
      arch: ['Architecture', family],
      model: ['Model', modelName.split(' ').find((word) => /\d/.test(word)) ?? ''],
      modelName: ['ModelName', modelName],
    });
  const cpu = { ...part('', arch, ''), ...underBothNames({ coreNumber: ['CoreNumber', cores] }), frequency: 0n };
  const cards = gpus.map((gpu) => ({
    ...part(gpu.vendor.toUpperCase(), gpu.family, gpu.product),
    ...underBothNames({ memory: ['Memory', gpu.bytes] }),
  }));
  return underBothNames({
    cudaVersion: ['CudaVersion', cuda],
    cpu: ['CPU', [cpu]],
    memory: ['Memory', underBothNames({ total: ['Total', bytes] })],
    gpus: ['GPUS', cards],
  });
}
