import { DavitError } from '../../base/error.ts';
import { defaultConcurrency, type Failure } from '../../graph/converge.ts';
import { runInOrder } from '../../graph/order.ts';
import { runRollback, runUninstall, stopRunner } from '../../graph/runners/dispatch.ts';
import { type DeployOptions, repairRelease } from '../../release/deploy.ts';
import type { Revision } from '../../release/records/record.ts';
import { type Manager, type ReleaseResult, releaseKey } from '../../release/types.ts';
import {
  type Baseline,
  byKey,
  commitUndo,
  type Entry,
  graphOf,
  isManagedBy,
  knownEntries,
  namesByNamespace,
  neededRevisions,
  type OpenEntry,
  standsAt,
} from './journal.ts';
import { describeEntry, firstClause, type StackRun } from './run.ts';

/** `reinstall` is a rollback of a release that has only its history left. */
type UndoStep = 'none' | 'rollback' | 'reinstall' | 'uninstall' | 'impossible';

export interface Setback {
  entry: Entry;
  failure: Failure;
}

/** What takes a release back to its baseline. It goes by the records alone, so it is right after a kill too. */
export function undoStep(before: Baseline | undefined, revisions: readonly Revision[], manager: Manager): UndoStep {
  if (!before) return 'none';
  const { revision, newest, wasInstalled } = before;
  if (newest !== undefined && !revisions.some((later) => later.version > newest && isManagedBy(later, manager)))
    return 'none';
  const isGone = (revisions.at(-1)?.status ?? 'uninstalled') === 'uninstalled';
  if (!wasInstalled) return isGone ? 'none' : 'uninstall';
  if (revision === 0) return 'impossible';
  if (isGone) return 'reinstall';
  return standsAt(revisions, revision) ? 'none' : 'rollback';
}

/** An undo deletes no data and nothing that the rollout adopted, and takes nothing from a release outside the Stack. */
export function undoOptions(run: StackRun): (entry: OpenEntry) => DeployOptions {
  const open = byKey(run.journal.open);
  const names = namesByNamespace(knownEntries(run.journal));
  return (entry) => {
    const { taken = {} } = entry.before ?? {};
    const spare = new Set(
      Object.keys(taken).filter((key) => open.get(taken[key] ?? '')?.before?.wasInstalled !== false),
    );
    const siblings = names.get(entry.namespace);
    return { ...run.optionsFor(entry), deleteData: false, takeOwnership: false, siblings, spare };
  };
}

function takeStep(run: StackRun, entry: OpenEntry, step: UndoStep, options: DeployOptions): Promise<ReleaseResult> {
  const { revision, newest = 0 } = entry.before as Baseline;
  if (step === 'impossible')
    throw new DavitError('no-good-revision', 'it had no good revision to go back to, so it is left as it is');
  if (step !== 'uninstall') return runRollback(run.session, entry, { ...options, revision });
  const keepHistory = newest > 0 || neededRevisions(run.journal, entry).length > 0;
  return runUninstall(run.session, entry, { ...options, keepHistory, ignoreNotFound: true });
}

/** The releases that lost an object to another one, and have no rollback of their own to get it back. */
function lendersOf(run: StackRun, entries: readonly OpenEntry[], steps: ReadonlyMap<string, UndoStep>): Entry[] {
  const stepOf = (entry: Entry): UndoStep => steps.get(releaseKey(entry)) ?? 'none';
  const owners = new Set(
    entries.flatMap((entry) => (stepOf(entry) === 'none' ? [] : Object.values(entry.before?.taken ?? {}))),
  );
  return knownEntries(run.journal).filter((entry) => owners.has(releaseKey(entry)) && stepOf(entry) === 'none');
}

/**
 * Takes each release back to its baseline, dependants first. One that cannot go back does not stop the others, except
 * that what it depends on is not uninstalled under it.
 */
export async function restore(
  run: StackRun,
  entries: readonly OpenEntry[],
): Promise<{ setbacks: Setback[]; revisions: Map<string, number> }> {
  const steps = new Map<string, UndoStep>();
  const revisions = new Map<string, number>();
  const setbacks: Setback[] = [];
  const inUse = new Set<string>();
  const optionsFor = undoOptions(run);
  const observe = async (entry: OpenEntry): Promise<void> => {
    const history = (await run.session.records.history(entry)).revisions;
    steps.set(releaseKey(entry), undoStep(entry.before, history, run.manager));
    const head = history.at(-1);
    if (head && standsAt(history, entry.before?.revision ?? 0)) revisions.set(releaseKey(entry), head.version);
  };
  const settle = async (entry: OpenEntry): Promise<void> => {
    await observe(entry);
    if (!entry.settings.runner || steps.get(releaseKey(entry)) !== 'none') return;
    await stopRunner(run.session, entry, run.optionsFor(entry));
    await observe(entry);
  };
  await Promise.all(entries.map(settle));

  const attempt = async (
    entry: Entry,
    after: 'RolledBack' | 'Removed',
    task: () => Promise<ReleaseResult>,
  ): Promise<void> => {
    try {
      revisions.set(releaseKey(entry), (await run.track(entry, { during: 'RollingBack', after }, task)).revision);
    } catch (error) {
      if (run.signal.aborted) return;
      setbacks.push({ entry, failure: run.fail(entry, error) });
      inUse.add(releaseKey(entry));
    }
  };
  const pass = (due: readonly UndoStep[], reverse: boolean): Promise<unknown> => {
    const undoOne = async ({ id, entry }: { id: string; entry: OpenEntry }): Promise<void> => {
      const step = steps.get(id) ?? 'none';
      if (due.includes(step)) {
        await attempt(entry, step === 'uninstall' ? 'Removed' : 'RolledBack', async () => {
          if (step !== 'uninstall' || !inUse.has(id)) return takeStep(run, entry, step, optionsFor(entry));
          throw new DavitError('still-in-use', 'it stays, since a release that depends on it could not be undone');
        });
      }
      if (inUse.has(id)) for (const key of entry.after) inUse.add(key);
    };
    const { concurrency = defaultConcurrency } = run.options;
    return runInOrder(graphOf(entries), undoOne, { reverse, concurrency, signal: run.signal });
  };

  for (const lender of lendersOf(run, entries, steps))
    await attempt(lender, 'RolledBack', () =>
      repairRelease(run.session, lender, { ...optionsFor(lender), wait: false }),
    );
  // The old revisions may depend on a release that has since been dropped.
  await pass(['reinstall'], false);
  await pass(['rollback', 'uninstall', 'impossible'], true);
  run.signal.throwIfAborted();
  return { setbacks, revisions };
}

/** Undoes the open rollout, and closes it if every release went back. Gives what did not. */
export async function undo(run: StackRun, message: string): Promise<Setback[]> {
  await run.enter('RollingBack', message);
  const { setbacks, revisions } = await restore(run, run.journal.open ?? []);
  if (setbacks.length === 0) commitUndo(run.journal, revisions);
  return setbacks;
}

/** As in `the member db: timed out; the member web: ...`. */
export function describeSetbacks(setbacks: readonly Setback[]): string {
  const shown = setbacks
    .slice(0, 3)
    .map(({ entry, failure }) => `${describeEntry(entry)}: ${firstClause(failure.message)}`);
  return [...shown, ...(setbacks.length > shown.length ? [`and ${setbacks.length - shown.length} more`] : [])].join(
    '; ',
  );
}
