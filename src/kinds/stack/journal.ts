import { remembered } from '../../base/once.ts';
import type { GraphNode } from '../../graph/order.ts';
import { objectKey } from '../../kube/refs.ts';
import type { RunnerOptions } from '../../graph/runners/types.ts';
import type { Revision } from '../../release/records/record.ts';
import { type Manager, type ReleaseRef, releaseKey } from '../../release/types.ts';
import type { MemberStatus, StackPhase } from './status.ts';

/** The one that stands, and the one before it. Each holds on to a revision of every release. */
const keptRollouts = 2;

/** What it takes to roll back or uninstall a release once the spec no longer tells. */
export type Settings = Pick<
  RunnerOptions,
  | 'runner'
  | 'timeoutMs'
  | 'wait'
  | 'waitForJobs'
  | 'readiness'
  | 'skipHooks'
  | 'deleteData'
  | 'recreate'
  | 'historyLimit'
  | 'exemptFields'
>;

/** One release of a Stack. A list of these has each release after those that it depends on. */
export interface Entry extends ReleaseRef {
  member: string;
  subchart?: string;
  /** The keys of the releases that come first. */
  after: string[];
  settings: Settings;
}

/** Where a release stood before the rollout. */
export interface Baseline {
  /** Its good revision. Zero if it had none. */
  revision: number;
  /** Later revisions are the rollout's. Absent if the release goes back whoever changed it. */
  newest?: number;
  wasInstalled: boolean;
  /** The objects that the rollout takes over, by key, each with the key of the release that had it or ''. */
  taken?: Record<string, string>;
}

/** Without a baseline, the rollout has not touched the release. */
export type OpenEntry = Entry & { before?: Baseline };
export type PinnedEntry = Entry & { revision: number };
/** One that `isUninstalled` has only its history left, which a good rollout still needs. */
export type DroppedEntry = Entry & { isUninstalled?: boolean };

interface GoodRollout {
  number: number;
  generation?: number;
  releases: PinnedEntry[];
}

/** What a Stack must remember across a kill. It holds revision numbers, and no values. */
export interface Journal {
  phase: StackPhase;
  /** The number of the latest rollout. */
  rollout: number;
  message?: string;
  /** The releases of a rollout that has neither landed nor been undone. The next rollout inherits their baselines. */
  open?: OpenEntry[];
  /** Set while `open` leads back to this good rollout, and not to the last one. */
  returnsTo?: number;
  /** Oldest first. */
  good: GoodRollout[];
  dropped: DroppedEntry[];
  /** By member, a digest of the gates that have passed and the records that passed them. */
  passed: Record<string, string>;
  /** How the members stood at the last write. */
  members: MemberStatus[];
}

export function emptyJournal(): Journal {
  return { phase: 'Progressing', rollout: 0, good: [], dropped: [], passed: {}, members: [] };
}

export function isManagedBy({ state }: Revision, manager: Manager): boolean {
  return state.manager !== undefined && objectKey(state.manager) === objectKey(manager);
}

export function entryOf({ name, namespace, member, subchart, after, settings }: Entry): Entry {
  return { name, namespace, member, subchart, after, settings };
}

export function byKey<E extends ReleaseRef>(entries: readonly E[] = []): Map<string, E> {
  return new Map(entries.map((entry) => [releaseKey(entry), entry]));
}

/** Objects may move between the releases of one namespace. */
export function namesByNamespace(releases: readonly ReleaseRef[]): Map<string, string[]> {
  const names = new Map<string, string[]>();
  for (const { name, namespace } of releases) remembered(names, namespace, () => []).push(name);
  return names;
}

/** Each release once, as the first list that has it tells it. */
export function merge<E extends ReleaseRef>(...lists: (readonly E[] | undefined)[]): E[] {
  const merged = new Map<string, E>();
  for (const entry of lists.flatMap((list) => list ?? []))
    if (!merged.has(releaseKey(entry))) merged.set(releaseKey(entry), entry);
  return [...merged.values()];
}

export function without<E extends ReleaseRef>(entries: readonly E[], others: readonly ReleaseRef[]): E[] {
  const excluded = byKey(others);
  return entries.filter((entry) => !excluded.has(releaseKey(entry)));
}

/** Entries of different specs may contradict each other, so only an edge to an earlier entry counts. */
export function graphOf<E extends Entry>(entries: readonly E[]): (GraphNode & { entry: E })[] {
  const seen = new Set<string>();
  return entries.map((entry) => {
    const dependsOn = entry.after.filter((key) => seen.has(key));
    seen.add(releaseKey(entry));
    return { id: releaseKey(entry), dependsOn, entry };
  });
}

export function lastGood({ good }: Journal): PinnedEntry[] {
  return good.at(-1)?.releases ?? [];
}

/** Every release that the journal knows, as it last knew it. */
export function knownEntries(journal: Journal): Entry[] {
  return merge<Entry>(journal.open, lastGood(journal), journal.dropped);
}

/** The releases that were running before the open rollout, and were not the Stack's. */
export function borrowedEntries(journal: Journal): OpenEntry[] {
  const own = [...lastGood(journal), ...journal.dropped];
  return without(journal.open ?? [], own).filter(({ before }) => before?.wasInstalled !== false);
}

/** The revisions of a release that an undo or a rollback may go back to. */
export function neededRevisions({ open = [], good }: Journal, { name, namespace }: ReleaseRef): number[] {
  const isIt = (entry: Entry): boolean => entry.name === name && entry.namespace === namespace;
  const revisions = [open.find(isIt)?.before?.revision, ...good.map(({ releases }) => releases.find(isIt)?.revision)];
  return revisions.filter((revision): revision is number => !!revision);
}

/** Whether the newest revision is deployed, and is this revision or a rollback to it. */
export function standsAt(revisions: readonly Revision[], revision: number): boolean {
  const originOf = (version: number): number => {
    const restores = revisions.find((other) => other.version === version)?.state.restores;
    return restores !== undefined && restores < version ? originOf(restores) : version;
  };
  const head = revisions.at(-1);
  return head?.status === 'deployed' && originOf(head.version) === originOf(revision);
}

function haveSameRevisions(a: readonly PinnedEntry[], b: readonly PinnedEntry[]): boolean {
  const others = byKey(b);
  return a.length === b.length && a.every((entry) => others.get(releaseKey(entry))?.revision === entry.revision);
}

/** Makes these releases the last good rollout. What the Stack had that is not `staying` is left to be uninstalled. */
export function commit(
  journal: Journal,
  releases: PinnedEntry[],
  generation: number | undefined,
  staying: readonly Entry[] = releases,
): void {
  const own = without(journal.open ?? [], borrowedEntries(journal));
  const former = merge<DroppedEntry>([...own, ...lastGood(journal)].map(entryOf), journal.dropped);
  const earlier = haveSameRevisions(releases, lastGood(journal)) ? journal.good.slice(0, -1) : journal.good;
  journal.good = [...earlier, { number: journal.rollout, generation, releases }].slice(-keptRollouts);
  journal.dropped = without(former, staying);
  journal.open = undefined;
  journal.returnsTo = undefined;
}

/** Closes an undone rollout. A rollback copies a revision, and `copies` has the number of each copy. */
export function commitUndo(journal: Journal, copies: ReadonlyMap<string, number>): void {
  const open = byKey(journal.open);
  const renumber = (entry: PinnedEntry): PinnedEntry => {
    const key = releaseKey(entry);
    const copy = open.get(key)?.before?.revision === entry.revision ? copies.get(key) : undefined;
    return { ...entry, revision: copy ?? entry.revision };
  };
  const target = journal.good.find(({ number }) => number === journal.returnsTo);
  if (target) {
    commit(journal, target.releases.map(renumber), target.generation);
    for (const entry of journal.dropped)
      if (open.get(releaseKey(entry))?.before?.wasInstalled === false) entry.isUninstalled = true;
    return;
  }
  const last = journal.good.at(-1);
  if (last) last.releases = last.releases.map(renumber);
  journal.open = undefined;
}
