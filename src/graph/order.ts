import { DavitError } from '../base/error.ts';
import { createLimiter } from '../base/limit.ts';
import { didYouMean } from '../base/suggest.ts';

export interface GraphNode {
  id: string;
  dependsOn: readonly string[];
}

export type Settled<T> =
  { status: 'succeeded'; result: T } | { status: 'failed'; error: unknown } | { status: 'skipped'; reason: string };

export interface OrderOptions {
  /** Dependants first, as for deleting. */
  reverse?: boolean;
  concurrency: number;
  signal?: AbortSignal;
}

/** For each node, the nodes that list it. */
function dependantsOf(nodes: readonly GraphNode[]): Map<string, string[]> {
  const dependants = new Map(nodes.map(({ id }): [string, string[]] => [id, []]));
  for (const { id, dependsOn } of nodes)
    for (const dependency of new Set(dependsOn)) dependants.get(dependency)?.push(id);
  return dependants;
}

/** Each node after those that it depends on, and otherwise in the given order. Refuses unknown names and cycles. */
export function sortGraph<N extends GraphNode>(
  nodes: readonly N[],
  hintForUnknown = 'Declare it in the same run, or take it out of dependsOn.',
): N[] {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const sorted = new Set<N>();
  /** For each node, how many of its dependencies are known to be sorted. */
  const settled = new Map<N, number>();
  for (const root of nodes) {
    // A stack of our own, since a chain may be longer than the call stack is deep.
    const trail = sorted.has(root) ? [] : [root];
    const onTrail = new Set(trail);
    for (let node = trail.at(-1); node; node = trail.at(-1)) {
      const at = settled.get(node) ?? 0;
      const id = node.dependsOn[at];
      const next = byId.get(id ?? '');
      if (id === undefined) {
        sorted.add(node);
        onTrail.delete(trail.pop() as N);
      } else if (!next) {
        const others = [...byId.keys()].filter((other) => other !== node.id);
        throw new DavitError('unknown-dependency', `${node.id} depends on ${id}, which is not declared`, {
          hint: didYouMean(id, others) ?? hintForUnknown,
        });
      } else if (sorted.has(next)) {
        settled.set(node, at + 1);
      } else if (onTrail.has(next)) {
        const cycle = [...trail.slice(trail.indexOf(next)), next].map(({ id }) => id).join(' -> ');
        throw new DavitError('dependency-cycle', `dependsOn has a cycle: ${cycle}`);
      } else {
        trail.push(next);
        onTrail.add(next);
      }
    }
  }
  return [...sorted];
}

/** Starts each node the moment those before it have succeeded. A failure skips what comes after it, and nothing else. */
export async function runInOrder<N extends GraphNode, T>(
  nodes: readonly N[],
  task: (node: N) => Promise<T>,
  { reverse, concurrency, signal }: OrderOptions,
): Promise<Map<N, Settled<T>>> {
  const sorted = reverse ? sortGraph(nodes).reverse() : sortGraph(nodes);
  const dependants = dependantsOf(nodes);
  const inTurn = createLimiter(concurrency);
  const running = new Map<string, Promise<Settled<T>>>();
  const settle = async (node: N): Promise<Settled<T>> => {
    const earlier = reverse ? (dependants.get(node.id) ?? []) : node.dependsOn;
    for (const id of earlier) {
      const { status } = await (running.get(id) as Promise<Settled<T>>);
      if (status !== 'succeeded')
        return { status: 'skipped', reason: `${id} ${status === 'failed' ? 'failed' : 'was skipped'}` };
    }
    return inTurn(async () => {
      if (signal?.aborted) return { status: 'skipped', reason: 'the run was stopped' };
      try {
        return { status: 'succeeded', result: await task(node) };
      } catch (error) {
        return { status: 'failed', error };
      }
    });
  };
  for (const node of sorted) running.set(node.id, settle(node));
  const settled = new Map<N, Settled<T>>();
  for (const node of sorted) settled.set(node, await (running.get(node.id) as Promise<Settled<T>>));
  return settled;
}
