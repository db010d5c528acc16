import { parseDuration } from '../../base/duration.ts';
import { DavitError } from '../../base/error.ts';
import { stringifyJson } from '../../base/json.ts';
import { type Failure, failureOf, type Outcome, type ProgressEvent } from '../../graph/converge.ts';
import type { KubeObject } from '../../kube/types.ts';
import { unlessAborted } from '../../kube/waiting.ts';
import { checkClaim } from '../../release/rollout/manager.ts';
import { Run } from '../../release/run.ts';
import { SecretValues } from '../../release/secret-values.ts';
import type { Session } from '../../release/session.ts';
import { type Manager, type ReleaseRef, type ReleaseResult, releaseKey } from '../../release/types.ts';
import type { AppSpec } from '../../spec/app.ts';
import type { ExpansionOptions } from '../expansion.ts';
import { holderOf, LockedSecret, readQuietSecret } from '../locked-secret.ts';
import { decodeStored, encodeStored } from '../stored.ts';
import type { References } from '../references.ts';
import { currentRecords } from './others.ts';
import type { AppSecrets } from './provision.ts';
import { type AppRecord, appRecordRef, appRecordSelection, joinParts, recordSort } from './record.ts';
import { statusOf } from './status.ts';

/** On a record, it names the run that is asked to give up. */
export const cancelAnnotation = 'davit.dev/cancel';

/** Kept with the secrets since they must never change, but no secret. */
const openSecret = /\.(id|claim|sent|attempt)$|^system-server\./;

/** An App as someone asks for it. */
export interface AppRequest {
  manager: Manager;
  spec: AppSpec;
  references: References;
}

export function secretsIn(stored: Record<string, string>): AppSecrets {
  const get = (key: string): string | undefined => (Object.hasOwn(stored, key) ? stored[key] : undefined);
  return { get, once: (key, generate) => get(key) ?? (stored[key] = generate()) };
}

export function blankRecord(manager: Manager): AppRecord {
  return {
    manager,
    state: 'uninstalled',
    secrets: {},
    kept: { namespaces: [], provisions: [], objects: [] },
    madeNamespaces: [],
  };
}

/** For each plan, the records that its earlier Apps would leave. The list of peers tells one run from another. */
const foreseen = new WeakMap<object, Map<string, AppRecord | undefined>>();

/** One operation on one App. Its first write takes the App's lock, so a run that changes nothing needs none. */
export class AppRun {
  readonly session: Session;
  readonly request: AppRequest;
  readonly options: ExpansionOptions;
  readonly record: AppRecord;
  /** The record was in the cluster when the run began. */
  readonly wasRecorded: boolean;
  /** By release, the last thing that became of it. */
  readonly outcomes = new Map<string, Outcome<ReleaseResult>>();
  /** What the user has to know beyond the releases' results. */
  readonly notes: string[] = [];
  readonly #writer: LockedSecret;
  readonly #ended = new AbortController();
  #stopped = new AbortController();
  #stored: string;
  #isAbandoned: boolean;
  #isWatching = false;

  private constructor(
    session: Session,
    request: AppRequest,
    options: ExpansionOptions,
    secret: KubeObject | undefined,
  ) {
    const { manager } = request;
    this.session = session;
    this.request = request;
    this.options = options;
    this.wasRecorded = secret !== undefined;
    this.record = secret ? decodeStored<AppRecord>(secret) : blankRecord(manager);
    this.#stored = stringifyJson(this.record);
    this.#isAbandoned = holderOf(secret) !== undefined;
    const place = { ref: appRecordRef(manager), subject: `the App ${releaseKey(manager)}` };
    this.#writer = new LockedSecret(session, { ...place, resourceVersion: secret?.metadata.resourceVersion }, () =>
      encodeStored(recordSort, this.record),
    );
    for (const signal of [options.signal, this.#writer.signal]) this.#follow(signal);
  }

  /** With `peek`, as for a plan, a run that is under way is not waited for. */
  static async open(
    session: Session,
    request: AppRequest,
    options: ExpansionOptions,
    mode: 'wait' | 'peek',
  ): Promise<AppRun> {
    const { manager } = request;
    const { signal = new AbortController().signal } = options;
    const ref = appRecordRef(manager);
    const release = { name: manager.name, namespace: manager.namespace };
    const secret = await (mode === 'peek'
      ? session.kube.get(ref, { signal })
      : readQuietSecret(session, ref, {
          signal,
          onWait: () => options.onProgress?.({ release, phase: 'queued', message: 'waiting for another run' }),
          releasesOf: (held) => {
            const { attempt, current, former, dropped } = decodeStored<AppRecord>(held);
            return joinParts(attempt?.touched, current, former, dropped).releases;
          },
        }));
    const run = new AppRun(session, request, options, secret);
    const { record } = run;
    const claimed = await run
      .perform((claim) => checkClaim(claim, record.manager))
      .catch((error: unknown) => {
        run.close();
        if (failureOf(error).code !== 'managed-elsewhere') throw error;
        throw new DavitError('managed-elsewhere', `a controller manages the App ${releaseKey(manager)}`, {
          hint: 'It would undo this change. Change that resource instead, or suspend it first.',
        });
      });
    record.manager = claimed ?? manager;
    return run;
  }

  /** Aborted when the caller gives up, the run is cancelled or the lock is lost. */
  get signal(): AbortSignal {
    if (this.hasLostLock) this.#stopped.abort(this.#writer.signal.reason);
    return this.#stopped.signal;
  }

  get hasLostLock(): boolean {
    return this.#writer.signal.aborted;
  }

  /** False if another run has had the record since this one lost its lock. */
  async isLastHolder(): Promise<boolean> {
    if (!this.hasLostLock) return true;
    const secret = await this.session.kube.get(appRecordRef(this.ref), { metadataOnly: true }).catch(() => undefined);
    return holderOf(secret) === this.#writer.holder;
  }

  get isSupervised(): boolean {
    return this.request.manager.via === 'controller';
  }

  /** How progress names the App itself. */
  get ref(): ReleaseRef {
    const { name, namespace } = this.request.manager;
    return { name, namespace };
  }

  /** For the releases. An override that deletes data is for an uninstall alone. */
  get graphOptions(): ExpansionOptions {
    return { ...this.options, signal: this.signal, overrides: { ...this.options.overrides, deleteData: false } };
  }

  /** The records of the namespace's other Apps, as they are now. */
  async others(): Promise<AppRecord[]> {
    const records = await unlessAborted(currentRecords(this.session.kube, this.ref.namespace), this.signal);
    const planned = foreseen.get(this.request.references.peers ?? this) ?? new Map<string, AppRecord | undefined>();
    return [...records.filter(({ manager }) => !planned.has(releaseKey(manager))), ...planned.values()].flatMap(
      (other) => (other?.manager.namespace === this.ref.namespace && other.manager.name !== this.ref.name ? other : []),
    );
  }

  /** Lets the later Apps of a plan see this one as it would be. */
  foresee(record: AppRecord | undefined): void {
    const run = this.request.references.peers ?? this;
    foreseen.set(
      run,
      (foreseen.get(run) ?? new Map<string, AppRecord | undefined>()).set(releaseKey(this.ref), record),
    );
  }

  get timeoutMs(): number {
    return this.options.overrides?.timeoutMs ?? parseDuration(this.request.spec.timeout);
  }

  /** For the release layer's waits and checks on what belongs to no release. */
  perform<T>(work: (run: Run) => Promise<T>, timeoutMs = this.timeoutMs): Promise<T> {
    const onProgress = ({ phase, message }: ProgressEvent): void => this.progress(phase, message);
    const options = { signal: this.signal, manager: this.request.manager, timeoutMs, onProgress };
    return Run.perform(this.session, { name: 'app', namespace: this.ref.namespace }, options, work);
  }

  /** An undo has to go on after the interrupt or the cancellation that it answers. */
  carryOn(): void {
    if (!this.#stopped.signal.aborted) return;
    this.#stopped = new AbortController();
    this.#follow(this.#writer.signal);
    if (!this.options.signal?.aborted) this.#follow(this.options.signal);
  }

  /** From now on `davit app cancel` can stop this run. */
  allowCancel(): void {
    if (this.#isWatching) return;
    this.#isWatching = true;
    const stopped = this.#stopped;
    const { name } = appRecordRef(this.ref);
    const look = (): void => {
      const isAsked = view.get(name)?.metadata.annotations?.[cancelAnnotation] === this.#writer.holder;
      if (isAsked && !this.record.attempt?.undoing) stopped.abort(new DavitError('cancelled', 'it was cancelled'));
    };
    // The Apps of a namespace share this watch.
    const selection = { ...appRecordSelection(this.ref.namespace), metadataOnly: true };
    const view = this.session.watches.listen(selection, look, this.#ended.signal);
    look();
  }

  progress(phase: ProgressEvent['phase'], message: string): void {
    this.options.onProgress?.({ release: this.ref, phase, message: this.mask(message) });
  }

  readonly warn = (text: string): void => {
    this.progress('warning', text);
    this.options.onEvent?.({ type: 'Warning', reason: 'AppWarning', message: this.mask(text) });
  };

  mask(text: string): string {
    const secrets = new SecretValues([]);
    const hidden = Object.entries(this.record.secrets).flatMap(([key, value]) => (openSecret.test(key) ? [] : value));
    secrets.addValues({ hidden }, [['hidden']]);
    return secrets.mask(text);
  }

  failureOf(error: unknown): Failure {
    const { code, message, hint } = failureOf(error);
    return { code, message: this.mask(message), hint: hint && this.mask(hint) };
  }

  /** Notes what became of releases, and throws unless all succeeded. */
  settle(outcomes: readonly Outcome<ReleaseResult>[]): ReleaseResult[] {
    return outcomes.map((outcome) => {
      if (outcome.status === 'succeeded') {
        this.outcomes.set(releaseKey(outcome), outcome);
        return outcome.result;
      }
      this.signal.throwIfAborted();
      throw errorOf(outcome);
    });
  }

  /** Writes the record and holds the lock. Whatever the record promises may be done after this. */
  async save(): Promise<void> {
    const text = stringifyJson(this.record);
    if (text === this.#stored && this.#writer.isHeld) return;
    await this.#writer.save();
    this.#stored = text;
    this.options.onStatus?.(statusOf(this.record));
  }

  /** Writes the outcome, if there is one, and lets go. A record that tells of nothing is deleted. */
  async finish(): Promise<void> {
    const { current, attempt, former, dropped, kept } = this.record;
    if (this.hasLostLock) return;
    if (!(current ?? attempt ?? former ?? dropped) && kept.namespaces.length + kept.provisions.length === 0) {
      if (this.wasRecorded || this.#writer.isHeld) await this.#writer.discard();
    } else if (this.#writer.isHeld || this.#isAbandoned || stringifyJson(this.record) !== this.#stored)
      await this.#writer.release();
  }

  /** Whether the record is still as it was found, so that a failure has nothing to write. */
  get isUntouched(): boolean {
    return !this.#writer.isHeld;
  }

  close(): void {
    this.#writer.abandon();
    this.#ended.abort();
  }

  #follow(signal: AbortSignal | undefined): void {
    const stopped = this.#stopped;
    if (signal?.aborted) stopped.abort(signal.reason);
    signal?.addEventListener('abort', () => stopped.abort(signal.reason), { signal: this.#ended.signal });
  }
}

export function errorOf(outcome: Exclude<Outcome<unknown>, { status: 'succeeded' }>): DavitError {
  if (outcome.status === 'skipped') return new DavitError('skipped', `${releaseKey(outcome)}: ${outcome.reason}`);
  const { code, message, hint } = outcome.error;
  return new DavitError(code, `${releaseKey(outcome)}: ${message}`, { hint });
}
