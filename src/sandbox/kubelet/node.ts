import { refOf } from '../../kube/refs.ts';
import type { Kube } from '../../kube/types.ts';
import { goArchitecture as architecture } from '../programs/catalogue.ts';
import { timestamp } from './pod.ts';

export const nodeName = 'sandbox';
export const nodeAddress = '127.0.0.1';

/** Registers the one node. `port` is where the API server fetches its pods' logs. */
export async function registerNode(kube: Kube, port: number): Promise<void> {
  const labels = {
    'kubernetes.io/hostname': nodeName,
    'kubernetes.io/os': 'linux',
    'kubernetes.io/arch': architecture,
  };
  const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: nodeName, labels } };
  const capacity = { cpu: '1000', memory: '4Ti', pods: '100000' };
  const status = {
    capacity,
    allocatable: capacity,
    addresses: [{ type: 'InternalIP', address: nodeAddress }],
    daemonEndpoints: { kubeletEndpoint: { Port: port } },
    nodeInfo: { kubeletVersion: (await kube.discover()).kubeVersion, operatingSystem: 'linux', architecture },
    conditions: [
      {
        type: 'Ready',
        status: 'True',
        reason: 'KubeletReady',
        message: 'a stand-in kubelet: no container runs on this node',
        lastTransitionTime: timestamp(),
      },
    ],
  };
  await kube.apply(node, { fieldManager: 'kubelet', force: true });
  await kube.patch(refOf(node), 'merge', { status }, { fieldManager: 'kubelet', subresource: 'status' });
}
