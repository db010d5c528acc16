// What can be done to a Stack from its journal alone, with neither its file nor a CRD.
import { DavitError } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import { defaultConcurrency } from '../../graph/converge.ts';
import { planRollback, planUninstall, type ReleasePlan } from '../../release/plan.ts';
import type { Session } from '../../release/session.ts';
import { type Manager, type ReleaseRef, releaseKey } from '../../release/types.ts';
import { apiVersion } from '../../spec/fields.ts';
import type { ExpansionOptions, Report } from '../expansion.ts';
import { headOf } from '../locked-secret.ts';
import { byKey, type Entry, entryOf, type Journal, lastGood, merge, type OpenEntry } from './journal.ts';
import { readJournal } from './journal-store.ts';
import type { Stack } from './members.ts';
import { planStackRemoval } from './plan.ts';
import { removeDropped, removeStack } from './remove.ts';
import { type StackReport, StackRun } from './run.ts';
import { type StackStatus, statusOf } from './status.ts';
import { describeSetbacks, undo, undoOptions, undoStep } from './undo.ts';

export interface StackView extends ReleaseRef, StackStatus {
  /** A run holds the lock, or died holding it. */
  isLocked: boolean;
  /** The newest revision of each release, as it is now. */
  releases: (ReleaseRef & { revision: number; status: string })[];
}

function notFound(stack: ReleaseRef): DavitError {
  return new DavitError('stack-not-found', `the Stack ${releaseKey(stack)} has not been rolled out`, {
    hint: `\`kubectl get secrets -A -l davit.dev/stack\` lists the journal of each Stack that has.`,
  });
}

export async function viewStack(session: Session, stack: ReleaseRef, signal?: AbortSignal): Promise<StackView> {
  const { journal, resourceVersion, holder } = await readJournal(session, stack, signal);
  if (resourceVersion === undefined) throw notFound(stack);
  const refs = journal.members.flatMap(({ subcharts = [], ...member }) =>
    [...subcharts, member].map(({ releaseName: name }) => ({ name, namespace: member.namespace })),
  );
  const heads = await Promise.all(refs.map((ref) => headOf(session, ref)));
  const releases = heads.flatMap((head) =>
    head ? { name: head.name, namespace: head.namespace, revision: head.version, status: head.status } : [],
  );
  return {
    name: stack.name,
    namespace: stack.namespace,
    ...statusOf(journal),
    isLocked: holder !== undefined,
    releases,
  };
}

/** Sets the journal up to lead back: to before the open rollout, or else to the last good one before the latest. */
function aim(journal: Journal, wanted: number | undefined, stack: ReleaseRef): void {
  if (journal.open && wanted === undefined) return;
  const target = journal.good.findLast(({ number }) =>
    wanted === undefined ? number < journal.rollout : number === wanted,
  );
  if (!target) {
    const numbers = journal.good.map(({ number }) => number).join(' and ');
    const missing = wanted === undefined ? 'no earlier good rollout' : `no good rollout ${wanted}`;
    throw new DavitError('rollout-not-found', `the Stack ${releaseKey(stack)} has ${missing}`, {
      hint: numbers ? `It remembers rollout ${numbers}.` : undefined,
    });
  }
  const revisions = byKey(target.releases);
  const headingBack = (entry: Entry): OpenEntry => {
    const revision = revisions.get(releaseKey(entry))?.revision ?? 0;
    return { ...entryOf(entry), before: { revision, wasInstalled: revision > 0 } };
  };
  // The order is that of what is running now, since that is what must not lose a dependency.
  const running = merge<OpenEntry>(journal.open, lastGood(journal), target.releases);
  const known = byKey([...lastGood(journal), ...target.releases]);
  journal.open = running.map((entry) => (known.has(releaseKey(entry)) ? headingBack(entry) : entry));
  journal.returnsTo = target.number;
}

/** Checks each release's way back, which also refuses a Stack that a controller is keeping. */
async function planSteps(run: StackRun): Promise<ReleasePlan[]> {
  const { session, journal, manager } = run;
  const optionsFor = undoOptions(run);
  const plans = await mapLimited(journal.open ?? [], run.options.concurrency ?? defaultConcurrency, async (entry) => {
    const step = undoStep(entry.before, (await session.records.history(entry)).revisions, manager);
    const options = { ...optionsFor(entry), onProgress: undefined };
    if (step === 'uninstall') return planUninstall(session, entry, options);
    return step === 'rollback' || step === 'reinstall'
      ? planRollback(session, entry, { ...options, revision: entry.before?.revision })
      : [];
  });
  return plans.flat().reverse();
}

interface GuardedOptions extends ExpansionOptions {
  /** Refuse unless the Stack still stands here, as it did when the work was planned. */
  onlyAt?: Pick<Journal, 'rollout' | 'phase'>;
}

function checkStanding({ hasJournal, isResumed, journal, manager }: StackRun, { onlyAt }: GuardedOptions): void {
  if (!hasJournal) throw notFound(manager);
  if (!onlyAt || isResumed || (onlyAt.rollout === journal.rollout && onlyAt.phase === journal.phase)) return;
  throw new DavitError('superseded', `another run has since changed the Stack ${releaseKey(manager)}`);
}

export interface StackRollbackOptions extends GuardedOptions {
  /** Default: the last good one before the latest. */
  rollout?: number;
}

function managerOf({ name, namespace }: ReleaseRef): Manager {
  return { apiVersion, kind: 'Stack', name, namespace, via: 'command' };
}

function prepare(run: StackRun, options: StackRollbackOptions): Promise<ReleasePlan[]> {
  checkStanding(run, options);
  aim(run.journal, options.rollout, run.manager);
  run.entries = run.journal.open ?? [];
  return planSteps(run);
}

/** What `rollbackStack` would do, in its order. It makes no write. */
export function planStackRollback(
  session: Session,
  stack: ReleaseRef,
  options: StackRollbackOptions,
): Promise<ReleasePlan[]> {
  return StackRun.peek(session, managerOf(stack), options).then((run) => prepare(run, options));
}

/** Takes every release of a Stack back, dependants first. */
export function rollbackStack(
  session: Session,
  stack: ReleaseRef,
  options: StackRollbackOptions,
): Promise<StackReport> {
  return StackRun.perform(session, managerOf(stack), options, async (run) => {
    const { journal } = run;
    const wasOpen = journal.open !== undefined;
    const plans = await prepare(run, options);
    const { returnsTo } = journal;
    for (const entry of run.entries) run.skip(entry, 'Succeeded', 'it is there already');
    if (plans.length === 0 && !wasOpen) return run.end(journal.phase, `The Stack is at rollout ${returnsTo} already.`);
    const where = returnsTo === undefined ? `where it was before rollout ${journal.rollout}` : `rollout ${returnsTo}`;
    if (returnsTo !== undefined) journal.rollout++;
    const setbacks = await undo(run, `Taking the Stack back to ${where}.`);
    if (setbacks.length === 0) {
      // From here on, the members depend on each other as they did then.
      run.entries = merge<Entry>(lastGood(journal), run.entries);
      setbacks.push(...(await removeDropped(run)));
    }
    const [first] = setbacks;
    if (first) return run.end('Failed', `Could not undo ${describeSetbacks(setbacks)}.`, first.failure);
    return run.end('RolledBack', `The Stack was taken back to ${where}.`);
  });
}

/** With no members, a removal goes by the journal, and spares what was there before the Stack. */
function undeclared(stack: ReleaseRef): Stack {
  const spec = { releases: [], dependsOn: [], rollbackOnFailure: true, suspend: false };
  const resource = {
    apiVersion,
    kind: 'Stack',
    metadata: { name: stack.name },
    spec,
  } as const satisfies Stack['resource'];
  return { resource, manager: managerOf(stack), members: [] };
}

/** What `uninstallStack` would do. It makes no write. */
export function planStackUninstall(
  session: Session,
  stack: ReleaseRef,
  options: ExpansionOptions,
): Promise<Report<ReleasePlan>> {
  return planStackRemoval(session, undeclared(stack), options);
}

/** Uninstalls every release of a Stack, dependants first. */
export function uninstallStack(session: Session, stack: ReleaseRef, options: GuardedOptions): Promise<StackReport> {
  return StackRun.perform(session, managerOf(stack), options, (run) => {
    checkStanding(run, options);
    return removeStack(run, undeclared(stack));
  });
}
