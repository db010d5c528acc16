import { formatDuration } from '../../base/duration.ts';
import { DavitError, messageOf } from '../../base/error.ts';
import type { JsonObject } from '../../base/json.ts';
import { firstLine } from '../../base/text.ts';
import {
  describeAction,
  type Failure,
  failureOf,
  isLapse,
  type Outcome,
  reportingProgress,
  withOverrides,
} from '../../graph/converge.ts';
import { objectKey } from '../../kube/refs.ts';
import type { ObjectRef } from '../../kube/types.ts';
import type { DeployOptions } from '../../release/deploy.ts';
import { lockExpiresAfterMs } from '../../release/records/lease.ts';
import type { Session } from '../../release/session.ts';
import { type Manager, type ReleaseResult, releaseKey } from '../../release/types.ts';
import type { ExpansionOptions, Report } from '../expansion.ts';
import { type LockedSecret, SecretRace } from '../locked-secret.ts';
import { type Entry, type Journal, merge, neededRevisions } from './journal.ts';
import { journalWriter, readJournal, readQuietJournal, type StoredJournal } from './journal-store.ts';
import {
  asStatus,
  type GateStatus,
  type MemberPhase,
  membersOf,
  type ReleaseState,
  type StackPhase,
  statusOf,
} from './status.ts';

const mostRaces = 10;
const mostLapses = 3;
/** Members change by the hundred in a second, and each status lists them all. */
const statusEveryMs = 100;
const longestMessage = 2000;

export type StackReport = Report<ReleaseResult>;

export function describeEntry({ member, subchart }: Pick<Entry, 'member' | 'subchart'>): string {
  return subchart === undefined ? `the member ${member}` : `the subchart ${subchart} of the member ${member}`;
}

export function firstClause(text: string): string {
  return firstLine(text).replace(/[.:]$/, '');
}

/** Each release sees only itself, so it takes an object that moves to another one for deleted, or for left behind. */
export function dropMoves<Item extends { ref: ObjectRef }>(
  releases: readonly { objects: Item[] }[],
  isUpdate: (item: Item) => boolean,
): void {
  const updated = new Set(releases.flatMap(({ objects }) => objects.filter(isUpdate).map(({ ref }) => objectKey(ref))));
  for (const release of releases)
    release.objects = release.objects.filter((item) => isUpdate(item) || !updated.has(objectKey(item.ref)));
}

/** One operation on one Stack: its journal, its lock, and how each of its releases stands. */
export class StackRun {
  readonly session: Session;
  readonly manager: Manager;
  readonly options: ExpansionOptions;
  readonly journal: Journal;
  readonly hasJournal: boolean;
  /** It carries on a run whose lock lapsed, with no other run in between. */
  isResumed = false;
  /** By member. */
  readonly gates = new Map<string, GateStatus[]>();
  /** The releases that the status shows. */
  entries: readonly Entry[] = [];
  readonly #writer: LockedSecret;
  readonly #signal: AbortSignal;
  readonly #states = new Map<string, ReleaseState>();
  readonly #outcomes = new Map<string, Outcome<ReleaseResult>>();
  #statusTimer: NodeJS.Timeout | undefined;

  private constructor(session: Session, manager: Manager, options: ExpansionOptions, stored: StoredJournal) {
    this.session = session;
    this.manager = manager;
    this.options = options;
    this.journal = stored.journal;
    this.hasJournal = stored.resourceVersion !== undefined;
    this.#writer = journalWriter(session, manager, stored, () => this.#snapshot());
    this.#signal = AbortSignal.any([this.#writer.signal, ...(options.signal ? [options.signal] : [])]);
  }

  /**
   * Waits for any other run of the Stack, and starts anew if one slips in before the first write. After a stall that
   * outlasted the lock it goes on from the journal, as after a kill, unless another run has taken over.
   */
  static async perform(
    session: Session,
    manager: Manager,
    options: ExpansionOptions,
    work: (run: StackRun) => Promise<StackReport>,
  ): Promise<StackReport> {
    let lapsed: StoredJournal | undefined;
    for (let attempt = 1; ; attempt++) {
      const run = new StackRun(session, manager, options, lapsed ?? (await awaitTurn(session, manager, options)));
      run.isResumed = lapsed !== undefined;
      try {
        return await work(run);
      } catch (error) {
        const cause: unknown = run.signal.aborted ? run.signal.reason : error;
        lapsed = isLapse(failureOf(cause)) && attempt < mostLapses ? await run.#journalIfOurs() : undefined;
        // A run that lost the race for a lapsed lock has been taken over.
        const isRace = cause instanceof SecretRace && !run.isResumed && attempt < mostRaces;
        if (!lapsed && !isRace) return await run.#giveUp(cause);
      } finally {
        clearTimeout(run.#statusTimer);
        run.#writer.abandon();
      }
    }
  }

  /** For a plan, which neither waits for another run nor writes. */
  static async peek(session: Session, manager: Manager, options: ExpansionOptions): Promise<StackRun> {
    return new StackRun(session, manager, options, await readJournal(session, manager, options.signal));
  }

  /** Aborted when the caller gives up or the lock is lost. */
  get signal(): AbortSignal {
    return this.#writer.signal.aborted ? this.#writer.signal : this.#signal;
  }

  get isHeld(): boolean {
    return this.#writer.isHeld;
  }

  get rollbackHint(): string {
    return `\`davit rollback stack/${this.manager.name} -n ${this.manager.namespace}\` undoes the rollout.`;
  }

  /** The options for an operation on one release. */
  optionsFor(entry: Entry, own: DeployOptions = entry.settings): DeployOptions {
    const { overrides, onProgress } = this.options;
    return {
      ...withOverrides(own, overrides),
      manager: this.manager,
      signal: this.signal,
      onProgress,
      neededRevisions: () => neededRevisions(this.journal, entry),
    };
  }

  stateOf(entry: Entry): ReleaseState {
    return this.#states.get(releaseKey(entry)) ?? { phase: 'Pending' };
  }

  note(entry: Entry, state: ReleaseState): void {
    this.#states.set(releaseKey(entry), { ...this.stateOf(entry), ...state });
    this.changed();
  }

  skip(entry: Entry, phase: MemberPhase, reason: string): void {
    this.note(entry, { phase });
    this.#outcomes.set(releaseKey(entry), { name: entry.name, namespace: entry.namespace, status: 'skipped', reason });
  }

  fail(entry: Entry, cause: unknown): Failure {
    const { name, namespace } = entry;
    const earlier = this.#outcomes.get(releaseKey(entry));
    const failure = failureOf(cause);
    const error =
      earlier?.status === 'failed'
        ? { ...earlier.error, message: `${earlier.error.message}\nUndoing it failed too: ${failure.message}` }
        : failure;
    this.#outcomes.set(releaseKey(entry), { name, namespace, status: 'failed', error });
    this.note(entry, { phase: 'Failed', message: error.message.slice(0, longestMessage) });
    return failure;
  }

  /** Runs one operation on a release, with its phase on show. The caller decides what a failure means. */
  async track(
    entry: Entry,
    phases: { during: MemberPhase; after: MemberPhase },
    task: () => Promise<ReleaseResult>,
  ): Promise<ReleaseResult> {
    const { name, namespace } = entry;
    this.signal.throwIfAborted();
    this.note(entry, { phase: phases.during });
    const result = await reportingProgress({ name, namespace }, this.options.onProgress, task, describeAction);
    const hasFailed = this.#outcomes.get(releaseKey(entry))?.status === 'failed';
    if (!hasFailed) this.#outcomes.set(releaseKey(entry), { name, namespace, status: 'succeeded', result });
    const revision = result.action === 'uninstall' ? undefined : result.revision || undefined;
    this.note(entry, { phase: hasFailed ? 'Failed' : phases.after, revision });
    return result;
  }

  /** Keeps a deployed member on show as under way while its gates run. */
  async trackGates(entry: Entry, task: () => Promise<void>): Promise<void> {
    const { name, namespace } = entry;
    this.note(entry, { phase: 'Progressing' });
    await reportingProgress({ name, namespace }, this.options.onProgress, task, () => 'passed its gates');
    this.note(entry, { phase: 'Succeeded' });
  }

  /** Forgets what became of the releases, for a run that goes forward after finishing an earlier one's undo. */
  reset(): void {
    this.#states.clear();
    this.#outcomes.clear();
  }

  /** Says that the status has changed. A run that has nothing to write tells its status only at the end. */
  changed(): void {
    if (this.isHeld && this.options.onStatus) this.#statusTimer ??= setTimeout(() => this.#tellStatus(), statusEveryMs);
  }

  /** Writes the journal. The first write takes the lock. */
  save(): Promise<void> {
    this.signal.throwIfAborted();
    return this.#writer.save();
  }

  /** Records a phase that work follows on. */
  async enter(phase: StackPhase, message: string): Promise<void> {
    Object.assign(this.journal, { phase, message });
    await this.save();
    this.#tellStatus();
    this.#tellEvent();
  }

  /** Records the last phase, if this run has recorded anything, and lets go. */
  async end(phase: StackPhase, message: string, failure?: Failure): Promise<StackReport> {
    Object.assign(this.journal, { phase, message });
    if (this.isHeld) {
      await this.#writer.release();
      this.#tellEvent();
    }
    return this.#report(failure && { ...failure, message });
  }

  async discard(): Promise<StackReport> {
    if (this.isHeld) await this.#writer.discard();
    Object.assign(this.journal, { phase: 'Succeeded', message: 'Every member is removed.' });
    return this.#report(undefined);
  }

  async #journalIfOurs(): Promise<StoredJournal | undefined> {
    const stored = await readJournal(this.session, this.manager, this.options.signal).catch(() => undefined);
    return stored?.holder === this.#writer.holder ? stored : undefined;
  }

  /** Leaves the phase as it is, so that the next run carries on from there without a wait. */
  async #giveUp(cause: unknown): Promise<StackReport> {
    if (!this.isHeld) throw cause;
    // A lock that cannot be released expires.
    await this.#writer.release().catch(() => {});
    const hint = `Run it again to finish the work.${this.journal.phase === 'Progressing' && this.journal.open ? ` ${this.rollbackHint}` : ''}`;
    const message = `stopped with work left to do: ${messageOf(cause)}`;
    return this.#report({ code: cause instanceof DavitError ? cause.code : 'stopped', message, hint });
  }

  #snapshot(): Journal {
    const gatesOf = (member: string): GateStatus[] | undefined => this.gates.get(member)?.map((gate) => ({ ...gate }));
    return { ...this.journal, members: membersOf(this.entries, (entry) => this.stateOf(entry), gatesOf) };
  }

  #status(): JsonObject {
    return asStatus(statusOf(this.#snapshot()));
  }

  #tellStatus(): void {
    clearTimeout(this.#statusTimer);
    this.#statusTimer = undefined;
    this.options.onStatus?.(this.#status());
  }

  #tellEvent(): void {
    const { phase: reason, message = '' } = this.journal;
    const isWarning = reason === 'Failed' || reason === 'RollingBack' || reason === 'RolledBack';
    this.options.onEvent?.({ type: isWarning ? 'Warning' : 'Normal', reason, message });
  }

  #report(failure: Failure | undefined): StackReport {
    const reason = this.options.signal?.aborted ? 'the run was stopped' : 'the rollout did not reach it';
    const shown = this.entries.map(
      ({ name, namespace }): Outcome<ReleaseResult> => ({ name, namespace, status: 'skipped', reason }),
    );
    const releases = merge(shown, [...this.#outcomes.values()]).map(
      (idle) => this.#outcomes.get(releaseKey(idle)) ?? idle,
    );
    const results = releases.flatMap((outcome) => (outcome.status === 'succeeded' ? outcome.result : []));
    dropMoves(results, ({ change }) => change === 'changed');
    return { releases, failure, status: this.#status() };
  }
}

async function awaitTurn(session: Session, manager: Manager, options: ExpansionOptions): Promise<StoredJournal> {
  const { signal, onProgress, overrides: { timeoutMs } = {} } = options;
  const { name, namespace } = manager;
  const awaited = 'another run of the Stack';
  // The other run has timeouts of its own, so only one given for this run ends the wait.
  const patience = timeoutMs ? AbortSignal.timeout(Math.ceil(timeoutMs) + lockExpiresAfterMs + 1000) : undefined;
  const signals = AbortSignal.any([signal, patience].filter((given) => given !== undefined));
  const onWait = (): void =>
    onProgress?.({ release: { name, namespace }, phase: 'log', message: `waiting for ${awaited}` });
  try {
    return await readQuietJournal(session, manager, signals, onWait);
  } catch (error) {
    if (!timeoutMs || !patience?.aborted) throw error;
    throw new DavitError('timeout', `timed out after ${formatDuration(timeoutMs)} waiting for ${awaited}`);
  }
}
