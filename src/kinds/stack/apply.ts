import { valueAt } from '../../base/json.ts';
import type { Failure } from '../../graph/converge.ts';
import { isEqual } from '../../release/objects/compare.ts';
import { Forward } from './forward.ts';
import {
  borrowedEntries,
  commit,
  type Journal,
  knownEntries,
  lastGood,
  merge,
  type PinnedEntry,
  without,
} from './journal.ts';
import type { Stack } from './members.ts';
import { dueDrops, removeDropped } from './remove.ts';
import { describeEntry, firstClause, type StackReport, type StackRun } from './run.ts';
import { statusOf } from './status.ts';
import { describeSetbacks, restore, type Setback, undo } from './undo.ts';

function describeCause([first, ...others]: readonly Setback[]): string {
  const { entry, failure } = first as Setback;
  const also = others.length > 0 ? ` So did ${others.length} more.` : '';
  return `${describeEntry(entry).replace(/^t/, 'T')} failed: ${firstClause(failure.message)}.${also}`;
}

function isRecorded(journal: Journal, releases: readonly PinnedEntry[]): boolean {
  const isAtRest = journal.phase === 'Succeeded' && !journal.open && dueDrops(journal).length === 0;
  return isAtRest && isEqual(JSON.parse(JSON.stringify(releases)), lastGood(journal));
}

/** Past this point the rollout stands: a dropped member that cannot be uninstalled is reported, and tried again. */
async function land(run: StackRun, { resource }: Stack, forward: Forward): Promise<StackReport> {
  const { journal } = run;
  const releases = forward.revisions();
  const generation = generationOf(resource.metadata.generation);
  const success = (): string => `Rollout ${journal.rollout} has landed.`;
  if (!run.isHeld && isRecorded(journal, releases)) {
    Object.assign(journal.good.at(-1) ?? {}, generation !== undefined && { generation });
    return run.end('Succeeded', success());
  }
  await forward.record();
  const wanted = run.entries;
  // What an unfinished rollout changed without ever owning it is given back, not uninstalled.
  const { setbacks } = await restore(run, without(borrowedEntries(journal), wanted));
  commit(journal, releases, generation, wanted);
  for (const member of Object.keys(journal.passed)) if (!run.gates.has(member)) delete journal.passed[member];
  const dropped = dueDrops(journal);
  if (dropped.length > 0) {
    run.entries = merge(
      wanted,
      dropped.filter(({ isUninstalled }) => !isUninstalled),
    );
    await run.save();
    setbacks.push(...(await removeDropped(run)));
  }
  const [first] = setbacks;
  if (first)
    return run.end(
      'Failed',
      `Every member is deployed, but a dropped one is left: ${describeSetbacks(setbacks)}.`,
      first.failure,
    );
  run.entries = wanted;
  return run.end('Succeeded', success());
}

function generationOf(value: unknown): number | undefined {
  return typeof value === 'number' ? value : undefined;
}

/** A controller does not repeat a rollout that was undone, unless it only lacked rights, which nothing announces. */
function undoneCode({ code }: Failure): string {
  return code === 'forbidden' ? code : 'rolled-back';
}

async function retreat(run: StackRun, { resource }: Stack, causes: readonly Setback[]): Promise<StackReport> {
  const cause = describeCause(causes);
  const failure = { code: (causes[0] as Setback).failure.code, message: cause };
  if (!run.journal.open) return run.end('Failed', `${cause} Nothing was changed.`, failure);
  if (!resource.spec.rollbackOnFailure) {
    return run.end('Failed', `${cause} The members are left as they are.`, { ...failure, hint: run.rollbackHint });
  }
  run.entries = merge(run.entries, run.journal.open);
  const setbacks = await undo(run, `${cause} Undoing the rollout.`);
  if (setbacks.length === 0)
    return run.end('RolledBack', `${cause} The rollout was undone.`, { ...failure, code: undoneCode(failure) });
  return run.end('Failed', `${cause} Could not undo ${describeSetbacks(setbacks)}.`, failure);
}

/** Brings every member to its wanted state, or every member back to the one that it had. */
export async function applyStack(run: StackRun, stack: Stack): Promise<StackReport> {
  const last = run.journal.good.at(-1);
  const { status } = stack.resource;
  // A generation that changes no release is not written to the journal, so only the status has it.
  if (last && isEqual(valueAt(status, 'goodRollouts'), statusOf(run.journal).goodRollouts))
    last.generation = generationOf(valueAt(status, 'lastGoodGeneration')) ?? last.generation;
  if (run.journal.phase === 'RollingBack') {
    // If this does not get far, its baselines carry over to the rollout below.
    run.entries = knownEntries(run.journal);
    await undo(run, run.journal.message ?? '');
    run.reset();
  }
  const forward = new Forward(run, stack);
  try {
    await forward.check();
    if (forward.setbacks.length === 0) await forward.deploy();
  } finally {
    forward.close();
  }
  return forward.setbacks.length === 0 ? land(run, stack, forward) : retreat(run, stack, forward.setbacks);
}
