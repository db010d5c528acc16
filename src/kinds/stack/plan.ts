import { mapLimited } from '../../base/limit.ts';
import { defaultConcurrency, planGraph, planGraphRemoval, type ReleaseNode } from '../../graph/converge.ts';
import type { ReleasePlan } from '../../release/plan.ts';
import type { Session } from '../../release/session.ts';
import { releaseKey } from '../../release/types.ts';
import type { ExpansionOptions, Report } from '../expansion.ts';
import { headOf } from '../locked-secret.ts';
import {
  borrowedEntries,
  type DroppedEntry,
  type Entry,
  type Journal,
  knownEntries,
  merge,
  namesByNamespace,
  without,
} from './journal.ts';
import { readJournal } from './journal-store.ts';
import { entryFor, type Member, nodesFor, type Stack } from './members.ts';
import { partsOf } from './one-render.ts';
import { doomedEntries, hasMovedOn } from './remove.ts';
import { dropMoves } from './run.ts';
import { asStatus, membersOf } from './status.ts';

type Planned = { entry: Entry; node: ReleaseNode };

/** A member's releases as nodes of one graph. One that cannot be divided yet is a single node that says why. */
async function nodesOf(session: Session, member: Member, signal: AbortSignal | undefined): Promise<Planned[]> {
  const planned = (entry: Entry, changes: Partial<ReleaseNode> = {}): Planned => {
    const { name, namespace, after: dependsOn } = entry;
    return {
      entry,
      node: { ...member.node, id: releaseKey(entry), dependsOn, release: { name, namespace }, ...changes },
    };
  };
  if (member.node.isSuspended || member.fields.subcharts.length === 0) return [planned(entryFor(member))];
  try {
    const parts = await partsOf(session, member, await member.node.resolve(), signal);
    return parts.map((part) => planned(entryFor(member, part), { resolve: async () => part.desired }));
  } catch (error) {
    return [planned(entryFor(member), { resolve: () => Promise.reject(error) })];
  }
}

async function droppedBy(
  session: Session,
  { manager, members }: Stack,
  journal: Journal,
  planned: readonly Planned[],
): Promise<Entry[]> {
  const wanted = planned.map(({ entry }) => entry);
  const divided = new Set(wanted.flatMap(({ member, subchart }) => (subchart === undefined ? [] : member)));
  const undecided = new Set(
    members.flatMap(({ id, fields, node }) =>
      node.isSuspended || (fields.subcharts.length > 0 && !divided.has(id)) ? id : [],
    ),
  );
  const former: DroppedEntry[] = without(knownEntries(journal), [...wanted, ...borrowedEntries(journal)]);
  const candidates = former.filter(({ member, isUninstalled }) => !isUninstalled && !undecided.has(member));
  const heads = await Promise.all(candidates.map((entry) => headOf(session, entry)));
  return candidates.filter((entry, index) => heads[index] && !hasMovedOn(entry, heads[index], manager));
}

/** The graph alone, for drawing. */
function shapeOf(entries: readonly Entry[], { members }: Stack): Report<ReleasePlan>['status'] {
  const gates = new Map(
    members.map(({ id, gates }) => [id, gates.map(({ id: name }) => ({ name, phase: 'Pending' as const }))]),
  );
  const gatesOf = (member: string) => (gates.get(member)?.length ? gates.get(member) : undefined);
  return asStatus({ members: membersOf(entries, () => ({ phase: 'Pending' }), gatesOf) });
}

export async function planStack(
  session: Session,
  stack: Stack,
  options: ExpansionOptions,
): Promise<Report<ReleasePlan>> {
  const { signal, concurrency = defaultConcurrency } = options;
  const [{ journal }, ofMembers] = await Promise.all([
    readJournal(session, stack.manager, signal),
    mapLimited(stack.members, concurrency, (member) => nodesOf(session, member, signal)),
  ]);
  const planned = ofMembers.flat();
  const entries = planned.map(({ entry }) => entry);
  const dropped = await droppedBy(session, stack, journal, planned);
  const names = namesByNamespace(merge(entries, knownEntries(journal)));
  const nodes = planned.map(({ entry, node }) => {
    const siblings = names.get(entry.namespace);
    return { ...node, options: { ...node.options, siblings } };
  });
  const outcomes = await Promise.all([
    planGraph(session, nodes, options),
    planGraphRemoval(session, nodesFor(dropped, { ...stack, members: [] }), options),
  ]);
  const releases = outcomes.flat();
  dropMoves(
    releases.flatMap((outcome) => (outcome.status === 'succeeded' ? outcome.result : [])),
    ({ action }) => action === 'change',
  );
  return { releases, status: shapeOf([...entries, ...dropped], stack) };
}

export async function planStackRemoval(
  session: Session,
  stack: Stack,
  options: ExpansionOptions,
): Promise<Report<ReleasePlan>> {
  const { journal, resourceVersion } = await readJournal(session, stack.manager, options.signal);
  const judged = await doomedEntries(
    session,
    stack,
    resourceVersion === undefined ? undefined : journal,
    options.signal,
  );
  const doomed = judged.flatMap(({ entry, spared }) => (spared ? [] : entry));
  const spared = judged.flatMap(({ entry: { name, namespace }, spared: reason }) =>
    reason ? { name, namespace, status: 'skipped' as const, reason } : [],
  );
  const releases = [...(await planGraphRemoval(session, nodesFor(doomed, stack), options)), ...spared];
  return {
    releases,
    status: shapeOf(
      judged.map(({ entry }) => entry),
      stack,
    ),
  };
}
