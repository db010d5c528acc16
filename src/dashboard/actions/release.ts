// Actions on one release, and on a Stack by its journal.
import { DavitError } from '../../base/error.ts';
import { planStackRollback, planStackUninstall, rollbackStack, uninstallStack } from '../../kinds/stack/by-name.ts';
import { readJournal } from '../../kinds/stack/journal-store.ts';
import { describeRef } from '../../kube/refs.ts';
import type { HistoryEntry } from '../../release/inspect/revisions.ts';
import { planRollback, planUninstall } from '../../release/plan.ts';
import { rollbackRelease } from '../../release/rollback.ts';
import { type ReleaseRef, releaseKey } from '../../release/types.ts';
import { uninstallRelease } from '../../release/uninstall.ts';
import type { Place, Target } from '../api.ts';
import { dataEffect, describeResults, type Prepared, resultsIn, type Scope, titleOf } from './prepared.ts';

export async function headOf({ reader, signal, masks }: Scope, target: Place): Promise<HistoryEntry> {
  const { history, secrets } = await reader.open(target, signal);
  masks.push(secrets);
  const head = history.at(-1) as HistoryEntry;
  if (!head.record || head.record.namespace === target.namespace) return head;
  // It is Flux's storage namespace, or a restored copy of a release that still runs there. A guess could delete that one.
  throw new DavitError(
    'ambiguous-release',
    `the record of ${releaseKey(head)} is for objects in the namespace ${head.record.namespace}`,
    {
      hint: 'Change it through whatever installed it.',
    },
  );
}

export function standingOf({ uid, status }: HistoryEntry): string {
  return `${uid} ${status}`;
}

function managerEffects({ state: { manager } }: HistoryEntry): string[] {
  return manager ? [`It belongs to ${describeRef(manager)}, so the next deploy of that undoes this.`] : [];
}

function refOf({ name, namespace }: Target): ReleaseRef {
  return { name, namespace };
}

export async function prepareRollback(scope: Scope, target: Target, revision: number | undefined): Promise<Prepared> {
  const { session, signal } = scope;
  const head = await headOf(scope, target);
  const options = { revision, onlyAfter: head.version, wait: true };
  return {
    title: `Roll back ${titleOf(target)} to ${revision ? `revision ${revision}` : 'the revision before'}`,
    target,
    effects: managerEffects(head),
    releases: [await planRollback(session, refOf(target), { ...options, signal })],
    standing: standingOf(head),
    run: async (own) => describeResults([await rollbackRelease(session, refOf(target), { ...options, ...own })]),
  };
}

export async function prepareUninstall(
  scope: Scope,
  target: Target,
  deleteData: boolean | undefined,
): Promise<Prepared> {
  const { session, signal } = scope;
  const head = await headOf(scope, target);
  const options = { deleteData, onlyAfter: head.version, wait: true };
  return {
    title: `Uninstall ${titleOf(target)}`,
    target,
    effects: ['Its history is deleted, so it cannot be rolled back.', dataEffect(deleteData), ...managerEffects(head)],
    releases: [await planUninstall(session, refOf(target), { ...options, signal })],
    standing: standingOf(head),
    run: async (own) => describeResults([await uninstallRelease(session, refOf(target), { ...options, ...own })]),
  };
}

async function journalOf({ session, signal }: Scope, target: Target) {
  const { journal, resourceVersion } = await readJournal(session, target, signal);
  if (!resourceVersion) throw new DavitError('stack-not-found', `the ${titleOf(target)} has not been rolled out`);
  return {
    onlyAt: { rollout: journal.rollout, phase: journal.phase },
    isOpen: journal.open !== undefined,
    members: journal.members,
  };
}

export async function prepareStackRollback(
  scope: Scope,
  target: Target,
  rollout: number | undefined,
): Promise<Prepared> {
  const { session, signal } = scope;
  const { onlyAt, isOpen } = await journalOf(scope, target);
  const earlier = isOpen ? `where it was before rollout ${onlyAt.rollout}` : 'the last good rollout before this one';
  return {
    title: `Roll back ${titleOf(target)} to ${rollout ? `rollout ${rollout}` : earlier}`,
    target,
    effects: ['Its releases go back in order, dependants first. No data is deleted.'],
    releases: await planStackRollback(session, refOf(target), { rollout, onlyAt, signal }),
    standing: onlyAt,
    run: async (own) =>
      describeResults(resultsIn(await rollbackStack(session, refOf(target), { rollout, onlyAt, ...own }))),
  };
}

export async function prepareStackUninstall(
  scope: Scope,
  target: Target,
  deleteData: boolean | undefined,
): Promise<Prepared> {
  const { session, signal } = scope;
  const { onlyAt, members } = await journalOf(scope, target);
  const suspended = members.find(({ phase }) => phase === 'Suspended');
  if (suspended)
    throw new DavitError('suspended', `the member ${suspended.name} of ${titleOf(target)} is suspended`, {
      hint: '`davit delete` with its file uninstalls the others, and spares that one.',
    });
  const overrides = { deleteData };
  const data = deleteData ? dataEffect(true) : 'Data is kept, unless a member sets deleteData.';
  return {
    title: `Uninstall ${titleOf(target)}`,
    target,
    effects: ['Its releases are uninstalled in order, dependants first.', data],
    releases: resultsIn(await planStackUninstall(session, refOf(target), { overrides, signal })),
    standing: onlyAt,
    run: async (own) =>
      describeResults(resultsIn(await uninstallStack(session, refOf(target), { overrides, onlyAt, ...own }))),
  };
}
