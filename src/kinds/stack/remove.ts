import { defaultConcurrency } from '../../graph/converge.ts';
import { runInOrder } from '../../graph/order.ts';
import { runUninstall, stopRunner } from '../../graph/runners/dispatch.ts';
import type { Revision } from '../../release/records/record.ts';
import { revisionOf } from '../../release/records/secret.ts';
import { checkManager } from '../../release/rollout/manager.ts';
import { contend, readStanding } from '../../release/rollout/standing.ts';
import type { Session } from '../../release/session.ts';
import { type Manager, releaseKey } from '../../release/types.ts';
import { type UninstallOptions, uninstallRelease } from '../../release/uninstall.ts';
import { headOf } from '../locked-secret.ts';
import { dismissExecutors } from './gates.ts';
import {
  borrowedEntries,
  byKey,
  type DroppedEntry,
  type Entry,
  graphOf,
  isManagedBy,
  type Journal,
  knownEntries,
  merge,
  neededRevisions,
  without,
} from './journal.ts';
import { entryFor, type Member, type Stack } from './members.ts';
import type { StackReport, StackRun } from './run.ts';
import { subchartReleaseName } from './split.ts';
import { describeSetbacks, type Setback } from './undo.ts';

/** Dependants first. Each release's objects are gone before the next one's turn, and a failure holds what it depends on. */
async function inReverse<E extends Entry>(
  run: StackRun,
  entries: readonly E[],
  task: (entry: E) => Promise<void>,
): Promise<Setback[]> {
  const { concurrency = defaultConcurrency } = run.options;
  const settled = await runInOrder(graphOf(entries), ({ entry }) => task(entry), {
    reverse: true,
    concurrency,
    signal: run.signal,
  });
  run.signal.throwIfAborted();
  const setbacks: Setback[] = [];
  for (const [{ entry }, result] of settled) {
    if (result.status === 'failed') setbacks.push({ entry, failure: run.fail(entry, result.error) });
    if (result.status === 'skipped') run.skip(entry, 'Pending', result.reason);
  }
  return setbacks;
}

function uninstall(run: StackRun, entry: Entry, { keepHistory, ...own }: UninstallOptions): Promise<unknown> {
  return run.track(entry, { during: 'Reversing', after: 'Removed' }, () =>
    runUninstall(run.session, entry, {
      ...run.optionsFor(entry, own),
      takeOwnership: false,
      ignoreNotFound: true,
      wait: true,
      keepHistory,
    }),
  );
}

/** Whether the release has passed to another resource, or its name has been used again since it was uninstalled. */
export function hasMovedOn(entry: DroppedEntry, head: Revision | undefined, manager: Manager): boolean {
  if (!head || isManagedBy(head, manager)) return false;
  return head.state.manager !== undefined || (entry.isUninstalled === true && head.status !== 'uninstalled');
}

/** The dropped releases that still have objects, or a history that no good rollout needs. */
export function dueDrops(journal: Journal): DroppedEntry[] {
  return journal.dropped.filter((entry) => !entry.isUninstalled || neededRevisions(journal, entry).length === 0);
}

/** Uninstalls what the spec no longer has. A history stays for as long as `davit rollback` may want it. */
export function removeDropped(run: StackRun): Promise<Setback[]> {
  const { journal, session } = run;
  return inReverse(run, dueDrops(journal), async (entry) => {
    if (entry.settings.runner && !(await headOf(session, entry)))
      await stopRunner(session, entry, run.optionsFor(entry));
    const newest = await headOf(session, entry);
    const head = hasMovedOn(entry, newest, run.manager) ? undefined : newest;
    const keepHistory = head !== undefined && neededRevisions(journal, entry).length > 0;
    if (head && head.status !== 'uninstalled') await uninstall(run, entry, { ...entry.settings, keepHistory });
    else if (head && !keepHistory)
      await uninstallRelease(session, entry, { manager: run.manager, signal: run.signal, ignoreNotFound: true });
    if (keepHistory) entry.isUninstalled = true;
    else journal.dropped = without(journal.dropped, [entry]);
  });
}

/** Without a journal, only the marks on their records tell which releases a member was split into. */
async function findSubcharts(
  session: Session,
  { manager }: Stack,
  member: Member,
  signal?: AbortSignal,
): Promise<Entry[]> {
  if (member.fields.subcharts.length === 0) return [];
  const { name: parent, namespace } = member.node.release;
  const prefix = subchartReleaseName(member.fields, parent, '');
  const selection = { apiVersion: 'v1', kind: 'Secret', namespace, labelSelector: 'owner=helm', metadataOnly: true };
  const revisions = (await session.kube.list(selection, { signal })).items.flatMap(
    (secret) => revisionOf(secret) ?? [],
  );
  const own = revisions.filter((revision) => revision.name.startsWith(prefix) && isManagedBy(revision, manager));
  return merge(own).map((desired) =>
    entryFor(member, { desired, subchart: desired.name.slice(prefix.length), dependsOn: [] }),
  );
}

/**
 * What deleting the Stack uninstalls. A command names the members of its file. A controller acts on a resource that may
 * never have landed, so it spares a running release that the Stack has not made its own.
 */
export async function doomedEntries(
  session: Session,
  stack: Stack,
  journal: Journal | undefined,
  signal?: AbortSignal,
): Promise<{ entry: DroppedEntry; head: Revision | undefined; spared?: string }[]> {
  const { manager, members } = stack;
  const declared = members.map((member) => entryFor(member));
  const ofMember = async (member: Member): Promise<Entry[]> => {
    const subcharts = without(await findSubcharts(session, stack, member, signal), declared);
    return [...subcharts, entryFor(member, { desired: member.node.release, dependsOn: subcharts.map(releaseKey) })];
  };
  const own = journal && byKey(without(knownEntries(journal), borrowedEntries(journal)));
  const entries = journal ? merge(knownEntries(journal), declared) : (await Promise.all(members.map(ofMember))).flat();
  const suspended = new Set(members.flatMap(({ id, node }) => (node.isSuspended ? id : [])));
  const named = byKey(manager.via === 'command' ? declared : []);
  const reasonToSpare = (entry: Entry, head: Revision | undefined): string | undefined => {
    if (suspended.has(entry.member)) return 'suspended';
    if (hasMovedOn(entry, head, manager)) return 'something else manages it';
    if (!head || named.has(releaseKey(entry))) return undefined;
    return (own ? own.has(releaseKey(entry)) : isManagedBy(head, manager))
      ? undefined
      : 'it was there before the Stack';
  };
  const judge = async (entry: Entry) => {
    const head = await headOf(session, entry);
    return { entry, head, spared: reasonToSpare(entry, head) };
  };
  return Promise.all(entries.map(judge));
}

/** Uninstalls every release of the Stack, and then deletes its journal. */
export async function removeStack(run: StackRun, stack: Stack): Promise<StackReport> {
  const { session, manager, signal } = run;
  const judged = await doomedEntries(session, stack, run.hasJournal ? run.journal : undefined, signal);
  const ofController = judged.find(({ head, spared }) => !spared && head?.state.manager?.via === 'controller');
  if (ofController && manager.via === 'command') {
    // Refuses, before the journal is written, a Stack that a controller is keeping.
    await contend(session, ofController.entry, { manager, signal }, async (one) =>
      checkManager(one, await readStanding(one, 'peek')),
    );
  }
  const verdicts = new Map(judged.map((verdict) => [verdict.entry, verdict]));
  const members = new Map(stack.members.map((member) => [member.id, member]));
  run.entries = judged.map(({ entry }) => entry);
  // Without a journal there is nothing to record, and its namespace may be on its way out.
  if (run.hasJournal) await run.enter('Reversing', 'Uninstalling the members, dependants first.');
  const setbacks = await inReverse(run, run.entries, async (entry) => {
    const { head, spared } = verdicts.get(entry) ?? {};
    if (spared) return run.skip(entry, spared === 'suspended' ? 'Suspended' : 'Succeeded', spared);
    const member = members.get(entry.member);
    if (member && releaseKey(member.node.release) === releaseKey(entry) && head && head.status !== 'uninstalled')
      await dismissExecutors(run, member);
    await uninstall(run, entry, member?.node.options ?? entry.settings);
  });
  const [first] = setbacks;
  return first ? run.end('Failed', `Could not uninstall ${describeSetbacks(setbacks)}.`, first.failure) : run.discard();
}
