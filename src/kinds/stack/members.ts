import { naming } from '../../base/error.ts';
import { checkReleases, type ReleaseNode, type RemovalNode } from '../../graph/converge.ts';
import { type GraphNode, sortGraph } from '../../graph/order.ts';
import { type Manager, type ReleaseRef, releaseKey } from '../../release/types.ts';
import type { Gate, StackMember, StackResource } from '../../spec/stack.ts';
import type { References } from '../references.ts';
import { releaseNode } from '../release/node.ts';
import { type Entry, graphOf } from './journal.ts';
import { divide, type Part } from './split.ts';

/** A member of a Stack. Its `id` is its name. */
export interface Member extends GraphNode {
  fields: StackMember;
  /** The whole chart as one release. With `subcharts`, that release is the parent's. */
  node: ReleaseNode;
  gates: (GraphNode & { gate: Gate })[];
  /** The keys of the releases of the members that it depends on. */
  after: string[];
}

/** The members in dependency order. */
export interface Stack {
  resource: StackResource;
  manager: Manager;
  members: Member[];
}

function sortNamed<N extends GraphNode>(nodes: readonly N[], place: string, hint: string): N[] {
  return naming(place, () => sortGraph(nodes, hint));
}

function gatesOf({ gates, name }: StackMember, place: string): Member['gates'] {
  const nodes = gates.map((gate, index) => ({
    id: gate.name,
    dependsOn: gate.dependsOn ?? gates.slice(Math.max(0, index - 1), index).map((earlier) => earlier.name),
    gate,
  }));
  return sortNamed(nodes, `${place}, gates of ${name}`, 'A gate can depend only on gates of its own member.');
}

/** Refuses unknown names, cycles, and a release that is declared twice. */
export function stackOf(resource: StackResource, references: References, manager: Manager): Stack {
  const { releases, suspend } = resource.spec;
  const place = `Stack ${releaseKey(manager)}`;
  const idOf = (name: string): string => `${releaseKey(manager)}/${name}`;
  const named = releases.map((fields) => ({ id: fields.name, dependsOn: fields.dependsOn, fields }));
  const sorted = sortNamed(
    named,
    place,
    "A member can depend only on members. For other resources, use the Stack's own dependsOn.",
  );
  const keys = new Map<string, string>();
  const members = sorted.map(({ id, dependsOn, fields }): Member => {
    const own = {
      ...fields,
      dependsOn: [...dependsOn, ...resource.spec.dependsOn],
      suspend: suspend || fields.suspend,
      // The Stack undoes its members together, in order.
      rollbackOnFailure: false,
    };
    const name = fields.releaseName ?? id;
    const node = releaseNode(own, { id: idOf(id), dependsOn: dependsOn.map(idOf), name, manager }, references);
    if (fields.subcharts.length > 0) node.divide = (desired, rendered) => divide(fields, desired, rendered);
    keys.set(id, releaseKey(node.release));
    const after = [...new Set(dependsOn)].map((other) => keys.get(other) as string);
    return { id, dependsOn, fields, node, after, gates: gatesOf(fields, place) };
  });
  checkReleases(members.map(({ node }) => node));
  return { resource, manager, members };
}

/** Whether a member's values come from the cluster, where its dependencies may change them. */
export function readsCluster({ fields }: Member): boolean {
  return fields.valuesFrom.some(({ file }) => file === undefined);
}

/** The journal's entry for a member's own release, or for one of its parts. */
export function entryFor(member: Member, part?: Pick<Part, 'subchart' | 'dependsOn'> & { desired: ReleaseRef }): Entry {
  const { name, namespace } = part?.desired ?? member.node.release;
  const { timeoutMs, waitForJobs, exemptFields, runner } = member.node.options;
  const { wait, readiness, skipHooks, deleteData, recreate, historyLimit } = member.fields;
  return {
    name,
    namespace,
    member: member.id,
    subchart: part?.subchart,
    after: [...member.after, ...(part?.dependsOn ?? [])],
    settings: {
      timeoutMs,
      wait,
      waitForJobs,
      readiness,
      skipHooks,
      deleteData,
      recreate,
      historyLimit,
      exemptFields,
      runner,
    },
  };
}

/** Releases that the journal knows, with the options of their member if the spec still has it. */
export function nodesFor(entries: readonly Entry[], { manager, members }: Stack): RemovalNode[] {
  const declared = new Map(members.map(({ id, node }) => [id, node]));
  return graphOf(entries).map(({ id, dependsOn, entry: { name, namespace, member, settings } }) => {
    const { options = { ...settings, manager }, isSuspended = false } = declared.get(member) ?? {};
    return { id, dependsOn, release: { name, namespace }, options, isSuspended };
  });
}
