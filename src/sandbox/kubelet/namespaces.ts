import type { Kube, KubeObject } from '../../kube/types.ts';
import { Follower, type KubeletContext } from './follow.ts';
import type { Condition } from './pod.ts';

interface Namespace extends KubeObject {
  spec: { finalizers?: string[] };
  status: { conditions?: Condition[] };
}

function waitsOnlyForDiscovery({ spec, status }: Namespace): boolean {
  const blockers = (status.conditions ?? []).filter((condition) => condition.status === 'True');
  const held = spec.finalizers?.includes('kubernetes') ?? false;
  return held && blockers.length === 1 && blockers[0]?.type === 'NamespaceDeletionDiscoveryFailure';
}

/** The namespace's conditions do not tell: they report no content while the controller waits for pods to go. */
async function isEmpty(kube: Kube, namespace: string): Promise<boolean> {
  const discovery = await kube.discover({ refresh: true });
  for (const { apiVersion, group, kind, namespaced, verbs } of discovery.resources) {
    if (!namespaced || !verbs.includes('list') || !verbs.includes('delete')) continue;
    if (discovery.findPreferred(group, kind)?.apiVersion !== apiVersion) continue;
    const { items } = await kube.list({ apiVersion, kind, namespace, metadataOnly: true });
    if (items.length > 0) return false;
  }
  return true;
}

/**
 * Kubernetes does not finish deleting any namespace while an APIService is unanswered, in case that server holds
 * objects. Here no such server ever ran, so an otherwise empty namespace is released.
 */
export function followNamespaces(context: KubeletContext): Promise<void> {
  return new Follower<Namespace>(context, {
    wants: waitsOnlyForDiscovery,
    async handle(namespace) {
      if (!(await isEmpty(context.kube, namespace.metadata.name))) return 2000;
      const finalizers = namespace.spec.finalizers?.filter((name) => name !== 'kubernetes');
      await context.kube.replace({ ...namespace, spec: { finalizers } }, { subresource: 'finalize' });
      return undefined;
    },
  }).start({ apiVersion: 'v1', kind: 'Namespace', fieldSelector: 'status.phase=Terminating' });
}
