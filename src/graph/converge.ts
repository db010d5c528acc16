import { DavitError, describeError, messageOf } from '../base/error.ts';
import { createLimiter } from '../base/limit.ts';
import { firstLine } from '../base/text.ts';
import type { Rendered } from '../chart/types.ts';
import type { DeployOptions } from '../release/deploy.ts';
import type { ReleasePlan } from '../release/plan.ts';
import { lapsed } from '../release/records/lease.ts';
import type { Session } from '../release/session.ts';
import {
  type DesiredRelease,
  type ReleaseProgress,
  type ReleaseRef,
  type ReleaseResult,
  releaseKey,
} from '../release/types.ts';
import { mayPassLater } from './early-check.ts';
import { type GraphNode, runInOrder, type Settled } from './order.ts';
import { runDeploy, runDeployPlan, runUninstall, runUninstallPlan } from './runners/dispatch.ts';
import type { RunnerOptions } from './runners/types.ts';

/** Each running release renews a lock, so there has to be a bound. Most of them only wait, so it can be high. */
export const defaultConcurrency = 128;

/** All that it takes to uninstall a release. */
export interface RemovalNode extends GraphNode {
  release: ReleaseRef;
  options: RunnerOptions;
  isSuspended: boolean;
  /** The user that a controller works on the release as, if not the resource's own. */
  user?: string;
}

export interface ReleaseNode extends RemovalNode {
  /** Fetches whatever needs no other release, so that a bad source stops the run before its first write. */
  prefetch(): Promise<unknown>;
  /** Called once the dependencies are ready, since they may make the Secrets and ConfigMaps that it reads. */
  resolve(): Promise<DesiredRelease>;
  /** Set if its render is deployed as several releases. Gives them in order, each with its share as its `transform`. */
  divide?: (desired: DesiredRelease, rendered: Rendered) => { desired: DesiredRelease }[];
}

export interface Failure {
  code: string;
  message: string;
  hint?: string;
}

/** What became of one release of a graph. */
export type Outcome<T> = ReleaseRef &
  ({ status: 'succeeded'; result: T } | { status: 'failed'; error: Failure } | { status: 'skipped'; reason: string });

export type ProgressEvent =
  ReleaseProgress | { release: ReleaseRef; phase: 'started' | 'succeeded' | 'failed' | 'stopped'; message: string };

export interface GraphOptions {
  signal?: AbortSignal;
  onProgress?: (event: ProgressEvent) => void;
  onLanded?: DeployOptions['onLanded'];
  /** How many releases may run at once. Default: 128. */
  concurrency?: number;
  /** These add to what each release says, for one run. */
  overrides?: Pick<DeployOptions, 'deleteData' | 'takeOwnership' | 'recreate' | 'timeoutMs'>;
  /** For a plan: something that the whole graph depends on still has changes to come. */
  awaitsDependencies?: boolean;
}

export function withOverrides(own: RunnerOptions, overrides: GraphOptions['overrides'] = {}): RunnerOptions {
  return {
    ...own,
    deleteData: overrides.deleteData || own.deleteData,
    takeOwnership: overrides.takeOwnership || own.takeOwnership,
    recreate: [...(overrides.recreate ?? []), ...(own.recreate ?? [])],
    timeoutMs: overrides.timeoutMs ?? own.timeoutMs,
  };
}

export function failureOf(error: unknown): Failure {
  const known = error instanceof DavitError ? error : undefined;
  return { code: known?.code ?? 'internal', message: messageOf(error), hint: known?.hint };
}

/** The process stalled for longer than a lock lasts. Nothing is wrong with what it was doing. */
export function isLapse({ code, message }: Failure): boolean {
  return code === 'lock-lost' && message.endsWith(lapsed);
}

function outcomeOf<T>({ release }: RemovalNode, settled: Settled<T | undefined>): Outcome<T> {
  if (settled.status === 'failed') return { ...release, status: 'failed', error: failureOf(settled.error) };
  if (settled.status === 'skipped') return { ...release, ...settled };
  const { result } = settled;
  return result === undefined
    ? { ...release, status: 'skipped', reason: 'suspended' }
    : { ...release, status: 'succeeded', result };
}

export function checkReleases(nodes: readonly ReleaseNode[]): void {
  const declared = new Map<string, ReleaseNode>();
  for (const node of nodes) {
    const key = releaseKey(node.release);
    const twin = declared.get(key);
    if (twin) throw new DavitError('duplicate-release', `${twin.id} and ${node.id} both declare the release ${key}`);
    declared.set(key, node);
  }
}

export async function prefetchAll(nodes: readonly ReleaseNode[]): Promise<void> {
  const inTurn = createLimiter(16);
  const failures = new Map<string, { error: unknown; ids: string[] }>();
  const prefetch = (node: ReleaseNode): Promise<unknown> =>
    inTurn(() => node.prefetch()).catch((error: unknown) => {
      const text = describeError(error);
      failures.set(text, { error, ids: [...(failures.get(text)?.ids ?? []), node.id] });
    });
  await Promise.all(nodes.filter(({ isSuspended }) => !isSuspended).map(prefetch));
  const [first] = failures.values();
  if (!first) return;
  const lines = [...failures].map(
    ([text, { ids }]) => `${ids[0]}${ids.length > 1 ? ` and ${ids.length - 1} more` : ''}: ${text}`,
  );
  throw new DavitError(failureOf(first.error).code, lines.join('\n'));
}

/** Tells when the work on a release starts, and how it ends. */
export async function reportingProgress<T>(
  release: ReleaseRef,
  onProgress: GraphOptions['onProgress'],
  task: () => Promise<T>,
  describe: (result: T) => string,
): Promise<T> {
  onProgress?.({ release, phase: 'started', message: '' });
  try {
    const result = await task();
    onProgress?.({ release, phase: 'succeeded', message: describe(result) });
    return result;
  } catch (error) {
    const phase = failureOf(error).code === 'stopped' ? 'stopped' : 'failed';
    onProgress?.({ release, phase, message: firstLine(messageOf(error)) });
    throw error;
  }
}

async function runGraph<N extends RemovalNode, T extends { action: string; revision: number }>(
  nodes: readonly N[],
  { signal, onProgress, overrides, concurrency = defaultConcurrency }: GraphOptions,
  direction: 'forward' | 'reverse',
  task: (node: N, options: RunnerOptions) => Promise<T>,
): Promise<Outcome<T>[]> {
  const runOne = async (node: N): Promise<T | undefined> => {
    if (node.isSuspended) return undefined;
    const options = { ...withOverrides(node.options, overrides), signal, onProgress };
    return reportingProgress(node.release, onProgress, () => task(node, options), describeAction);
  };
  const settled = await runInOrder(nodes, runOne, { reverse: direction === 'reverse', concurrency, signal });
  return [...settled].map(([node, result]) => outcomeOf(node, result));
}

const pastTense: Record<string, string> = {
  install: 'installed',
  upgrade: 'upgraded',
  rollback: 'rolled back',
  repair: 'repaired',
  uninstall: 'uninstalled',
};

export function describeAction({ action, revision }: { action: string; revision: number }): string {
  return pastTense[action] ?? (revision === 0 ? 'not installed' : 'unchanged');
}

/** Brings each release to its wanted state, once those that it depends on are ready at theirs. */
export function convergeGraph(
  session: Session,
  nodes: readonly ReleaseNode[],
  options: GraphOptions,
): Promise<Outcome<ReleaseResult>[]> {
  return runGraph(nodes, options, 'forward', async (node, settings) =>
    runDeploy(session, await node.resolve(), { ...settings, onLanded: options.onLanded }),
  );
}

/** Uninstalls dependants first. Each release's objects are gone before the next one's turn. */
export function removeGraph(
  session: Session,
  nodes: readonly RemovalNode[],
  options: GraphOptions,
): Promise<Outcome<ReleaseResult>[]> {
  return runGraph(nodes, options, 'reverse', (node, settings) =>
    runUninstall(session, node.release, { ...settings, ignoreNotFound: true }),
  );
}

/** What `convergeGraph` would do. It makes no write. */
export function planGraph(
  session: Session,
  nodes: readonly ReleaseNode[],
  options: GraphOptions,
): Promise<Outcome<ReleasePlan>[]> {
  const changing = new Set<string>();
  return runGraph(nodes, options, 'forward', async (node, settings) => {
    const awaitsDependencies = options.awaitsDependencies || node.dependsOn.some((id) => changing.has(id));
    let desired: DesiredRelease | undefined;
    let plan: ReleasePlan;
    try {
      desired = await node.resolve();
      plan = await runDeployPlan(session, desired, { ...settings, awaitsDependencies });
    } catch (error) {
      if (!awaitsDependencies || !mayPassLater(error, desired)) throw error;
      const newest = (await session.records.history(node.release)).revisions.at(-1)?.version ?? 0;
      const warnings = [`its objects cannot be planned before its dependencies are applied: ${messageOf(error)}`];
      const action = newest > 0 ? 'upgrade' : 'install';
      plan = { ...node.release, action, revision: newest + 1, objects: [], hooks: [], warnings };
    }
    if (awaitsDependencies || plan.action !== 'none') changing.add(node.id);
    return plan;
  });
}

/** What `removeGraph` would do. It makes no write. */
export function planGraphRemoval(
  session: Session,
  nodes: readonly RemovalNode[],
  options: GraphOptions,
): Promise<Outcome<ReleasePlan>[]> {
  return runGraph(nodes, options, 'reverse', (node, settings) =>
    runUninstallPlan(session, node.release, { ...settings, ignoreNotFound: true }),
  );
}
