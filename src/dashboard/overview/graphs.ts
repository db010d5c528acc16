import type { PackageRecord } from '../../kinds/package/ledger.ts';
import { type Baseline, byKey, type Journal } from '../../kinds/stack/journal.ts';
import {
  isAtWork,
  type MemberPhase,
  type MemberStatus,
  type ReleaseState,
  type StackPhase,
} from '../../kinds/stack/status.ts';
import type { Revision } from '../../release/records/record.ts';
import { type ReleaseRef, releaseKey } from '../../release/types.ts';
import type { GraphNode, Health, NodeState, Row } from '../api.ts';
import { releaseId, targetOf } from './release-rows.ts';

/** How the releases stand. */
export interface Releases {
  heads: ReadonlyMap<string, Revision>;
  rows: ReadonlyMap<string, Row>;
  /** Whether a release would have a row, if it existed. */
  isInView(release: ReleaseRef): boolean;
}

const statesOfPhases: Record<MemberPhase, NodeState> = {
  Pending: 'pending',
  Progressing: 'progressing',
  Succeeded: 'ready',
  Failed: 'failed',
  RollingBack: 'undoing',
  Reversing: 'undoing',
  RolledBack: 'undone',
  Stopped: 'stopped',
  Suspended: 'suspended',
  Removed: 'removed',
};

const statesOfHealth: Record<Health, NodeState> = {
  failed: 'failed',
  degraded: 'degraded',
  progressing: 'progressing',
  unknown: 'pending',
  suspended: 'suspended',
  healthy: 'ready',
  off: 'removed',
};

/** A running Stack writes its journal only every few seconds, so in between a release's record tells more. */
function phaseByRecord(
  told: MemberPhase,
  stack: StackPhase,
  before: Baseline | undefined,
  head: Revision | undefined,
): MemberPhase {
  const status = head?.status ?? 'uninstalled';
  if (status === 'pending-rollback' || status === 'uninstalling') return 'RollingBack';
  if (told === 'Failed' || told === 'Suspended') return told;
  const isGone = status === 'uninstalled';
  if (stack === 'Reversing') return isGone ? 'Removed' : told;
  const isNew = head !== undefined && before !== undefined && head.version > (before.newest ?? before.revision);
  if (stack === 'RollingBack') {
    if (isGone && before?.wasInstalled === false) return 'Removed';
    const isRestored = isNew && status === 'deployed' && head.state.restores === before.revision;
    return isRestored ? 'RolledBack' : told;
  }
  if (status.startsWith('pending-')) return 'Progressing';
  if (!isNew || isGone) return told;
  return status === 'failed' ? 'Failed' : 'Succeeded';
}

function releaseNode(release: ReleaseRef, releases: Releases): Omit<GraphNode, 'dependsOn'> {
  const row = releases.rows.get(releaseId(release));
  const isInView = releases.isInView(release);
  const absence = isInView ? 'not installed' : `in the namespace ${release.namespace}`;
  return {
    id: releaseId(release),
    label: release.name,
    type: 'release',
    state: row ? statesOfHealth[row.health] : isInView ? 'pending' : 'unknown',
    detail: row && row.health !== 'off' ? `revision ${row.revision}` : absence,
    message: row?.message,
    target: row && targetOf(row.kind, row),
  };
}

/** Entries of different rollouts may contradict each other, so only an edge to an earlier node counts. */
function withoutCycles(nodes: readonly GraphNode[]): GraphNode[] {
  const seen = new Set<string>();
  return nodes.flatMap((node) => {
    if (seen.has(node.id)) return [];
    const dependsOn = [...new Set(node.dependsOn)].filter((id) => seen.has(id));
    seen.add(node.id);
    return { ...node, dependsOn };
  });
}

/** A member's subcharts come before it, and its gates between it and its dependants. */
export function stackGraph(stack: Pick<Journal, 'phase' | 'members' | 'open'>, releases: Releases): GraphNode[] {
  const open = byKey(stack.open);
  const exits = new Map<string, string[]>();
  const nodeOf = (release: ReleaseRef, told: ReleaseState): Omit<GraphNode, 'dependsOn'> => {
    const key = releaseKey(release);
    const node = releaseNode(release, releases);
    const isInView = releases.isInView(release);
    const phase =
      isAtWork(stack.phase) && isInView
        ? phaseByRecord(told.phase, stack.phase, open.get(key)?.before, releases.heads.get(key))
        : told.phase;
    // What has landed may have been changed, or broken, since.
    const now = node.target ? node.state : 'removed';
    const hasLanded = phase === 'Succeeded' || (phase === 'RolledBack' && now !== 'ready');
    const state = hasLanded && isInView ? now : (statesOfPhases[phase] ?? 'pending');
    return { ...node, state, message: told.message ?? node.message };
  };
  const nodesOf = (member: MemberStatus): GraphNode[] => {
    const { name, namespace, releaseName, subcharts = [], gates = [] } = member;
    const earlier = (member.dependsOn ?? []).flatMap((other) => exits.get(other) ?? []);
    const idOfPart = (part: string): string[] =>
      subcharts.flatMap((other) => (other.name === part ? releaseId({ name: other.releaseName, namespace }) : []));
    const parts = subcharts.map((part): GraphNode => {
      const own = (part.dependsOn ?? []).flatMap(idOfPart);
      const node = nodeOf({ name: part.releaseName, namespace }, part);
      return { ...node, label: part.name, type: 'subchart', dependsOn: own.length > 0 ? own : earlier };
    });
    const dependsOn = parts.length > 0 ? parts.map(({ id }) => id) : earlier;
    const own = { ...nodeOf({ name: releaseName, namespace }, member), label: name, dependsOn };
    const checks = gates.map(
      (gate): GraphNode => ({
        id: `${own.id}/${gate.name}`,
        label: gate.name,
        type: 'gate',
        dependsOn: [own.id],
        state: statesOfPhases[gate.phase] ?? 'pending',
      }),
    );
    exits.set(
      name,
      (checks.length > 0 ? checks : [own]).map(({ id }) => id),
    );
    return [...parts, own, ...checks];
  };
  return withoutCycles(stack.members.flatMap(nodesOf));
}

/** Releases that are installed one after the other. */
export function chainGraph(chain: readonly ReleaseRef[], releases: Releases, after: string[] = []): GraphNode[] {
  return chain.map((release, index) => {
    const previous = chain[index - 1];
    return { ...releaseNode(release, releases), dependsOn: previous ? [releaseId(previous)] : after };
  });
}

/** The packages that it needs, however far down, and then its own releases. */
export function packageGraph(
  record: PackageRecord,
  releases: Releases,
  shared: (name: string) => { record: PackageRecord; row: Row } | undefined,
): GraphNode[] {
  const nodes: GraphNode[] = [];
  const visited = new Set<string>();
  const visit = (name: string): string => {
    const id = `package/${name}`;
    if (visited.has(name)) return id;
    visited.add(name);
    const { record: needed, row } = shared(name) ?? {};
    const dependsOn = needed?.needs.map(visit) ?? [];
    const state = row ? statesOfHealth[row.health] : 'pending';
    const detail = needed?.pending ?? needed?.version;
    nodes.push({ id, label: name, type: 'package', dependsOn, state, detail, target: row && targetOf(row.kind, row) });
    return id;
  };
  const needs = record.needs.map(visit);
  return withoutCycles([...nodes, ...chainGraph(record.releases, releases, needs)]);
}
