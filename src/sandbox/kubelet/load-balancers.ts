import { refOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { Follower, type KubeletContext } from './follow.ts';

interface Service extends KubeObject {
  spec: { type: string; clusterIP: string };
  status: { loadBalancer?: { ingress?: unknown[] } };
}

/** Gives each LoadBalancer Service its cluster IP as its outside address. Nothing answers there. */
export function followLoadBalancers(context: KubeletContext): Promise<void> {
  return new Follower<Service>(context, {
    wants: ({ status }) => !status.loadBalancer?.ingress?.length,
    async handle(service) {
      const status = { loadBalancer: { ingress: [{ ip: service.spec.clusterIP }] } };
      await context.kube.patch(refOf(service), 'merge', { status }, { subresource: 'status', fieldManager: 'kubelet' });
      return undefined;
    },
  }).start({ apiVersion: 'v1', kind: 'Service', fieldSelector: 'spec.type=LoadBalancer' });
}
