// What resources that are switched off mean for the others of one run. A controller has its registry for this.
import { DavitError } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import type { Session } from '../../release/session.ts';
import type { ResourceNode } from '../declared.ts';
import type { Expansion } from '../expansion.ts';

function titleOf({ resource, namespace }: ResourceNode): string {
  return `${resource.kind} ${namespace}/${resource.metadata.name}`;
}

async function isInstalled(session: Session, { expansion }: ResourceNode, signal: AbortSignal): Promise<boolean> {
  const nodes = (await expansion.recordedNodes?.(session, signal)) ?? expansion.nodes;
  const histories = await Promise.all(nodes.map(({ release }) => session.records.history(release)));
  return histories.some(({ revisions }) => (revisions.at(-1)?.status ?? 'uninstalled') !== 'uninstalled');
}

/**
 * The nodes of an apply, or of its plan. Those that are off go dependants first, fetch nothing, and are held by what
 * still uses them. With `only`, the run is cut down to those resources and what they need.
 */
export async function withSwitches(
  session: Session,
  nodes: readonly ResourceNode[],
  { only, signal = new AbortController().signal }: { only?: (node: ResourceNode) => boolean; signal?: AbortSignal },
): Promise<ResourceNode[]> {
  const answers = await mapLimited(nodes, 128, async ({ expansion }) => expansion.isOff?.(session, signal));
  const off = new Set(nodes.filter((_, index) => answers[index]));
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const dependenciesOf = (node: ResourceNode): ResourceNode[] => node.dependsOn.flatMap((id) => byId.get(id) ?? []);
  const running = new Set(only ? nodes.filter(only) : nodes);
  for (const node of running) if (!off.has(node)) for (const other of dependenciesOf(node)) running.add(other);

  const switchedOff = (node: ResourceNode): ResourceNode => {
    const dependants = nodes.filter(({ dependsOn }) => dependsOn.includes(node.id));
    const leaving = dependants.filter((other) => off.has(other) && running.has(other));
    const staying = dependants.filter((other) => !leaving.includes(other));
    const findDependants = async (): Promise<string[]> =>
      (
        await mapLimited(staying, 16, async (other) =>
          (await isInstalled(session, other, signal)) ? [titleOf(other)] : [],
        )
      ).flat();
    const expansion: Expansion = {
      ...node.expansion,
      nodes: node.expansion.nodes.map((release) => ({ ...release, prefetch: async () => {} })),
      apply: (_, options) => node.expansion.apply(session, { ...options, findDependants }),
      plan: (_, options) => node.expansion.plan(session, { ...options, findDependants }),
    };
    return { ...node, dependsOn: leaving.map(({ id }) => id), expansion };
  };
  const switchedOn = (node: ResourceNode): ResourceNode => {
    const missing = dependenciesOf(node).find((other) => off.has(other));
    if (!missing || node.resource.spec.suspend) return node;
    const refuse = async (): Promise<never> => {
      throw new DavitError('dependency-disabled', `it depends on ${titleOf(missing)}, which is not enabled`, {
        hint: 'Enable that add-on, or take it out of dependsOn.',
      });
    };
    return { ...node, expansion: { ...node.expansion, apply: refuse, plan: refuse } };
  };
  return nodes
    .filter((node) => running.has(node))
    .map((node) => (off.has(node) ? switchedOff(node) : switchedOn(node)));
}
