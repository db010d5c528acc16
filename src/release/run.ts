import { setMaxListeners } from 'node:events';
import { formatDuration } from '../base/duration.ts';
import { DavitError } from '../base/error.ts';
import { checkReleaseName } from '../chart/release-name.ts';
import type { CallOptions, Kube } from '../kube/types.ts';
import type { Lock } from './records/lock.ts';
import { SecretValues } from './secret-values.ts';
import type { Session } from './session.ts';
import {
  type ObjectChange,
  type ReleaseAction,
  type ReleaseProgress,
  type ReleaseRef,
  type ReleaseResult,
  type RunOptions,
  releaseKey,
} from './types.ts';
import type { LoadedRevision } from './records/record.ts';

const defaultTimeoutMs = 5 * 60_000;
const longestTimerMs = 2 ** 31 - 1;

/** One operation on one release: its settings, its right to write, and the one way out for text that may be secret. */
export class Run {
  readonly session: Session;
  readonly kube: Kube;
  readonly release: ReleaseRef;
  readonly options: RunOptions;
  readonly timeoutMs: number;
  readonly secrets: SecretValues;
  readonly changes: ObjectChange[] = [];
  readonly warnings: string[] = [];
  /** The holder of the last lock that this run took. */
  holder: string | undefined;
  /** The holder of a lock that lapsed in an earlier attempt at the same operation. */
  lapsed: string | undefined;
  readonly #stopped = new AbortController();
  readonly #cleanUps: (() => void)[] = [];
  #lock: Lock | undefined;

  private constructor(session: Session, { name, namespace, storageNamespace }: ReleaseRef, options: RunOptions) {
    this.session = session;
    this.kube = session.kube;
    this.release = storageNamespace ? { name, namespace, storageNamespace } : { name, namespace };
    this.options = options;
    this.timeoutMs = Math.min(options.timeoutMs || defaultTimeoutMs, longestTimerMs);
    this.secrets = new SecretValues([name, namespace]);
    setMaxListeners(0, this.#stopped.signal);
    // The client asks before each try of a request, which after a pause may come ahead of the lock's own timer.
    this.#stopped.signal.throwIfAborted = () => AbortSignal.prototype.throwIfAborted.call(this.signal);
    if (options.signal) this.#follow(options.signal);
  }

  /** Whatever `work` throws leaves with its secret values masked, and without a cause that might hold them. */
  static async perform<T>(
    session: Session,
    release: ReleaseRef,
    options: RunOptions,
    work: (run: Run) => Promise<T>,
  ): Promise<T> {
    checkReleaseName(release.name);
    const run = new Run(session, release, options);
    try {
      return await work(run);
    } catch (error) {
      options.signal?.throwIfAborted();
      throw run.masked(run.#stopped.signal.aborted ? run.#stopped.signal.reason : error);
    } finally {
      for (const cleanUp of run.#cleanUps) cleanUp();
      run.#lock?.abandon();
      run.#stopped.abort();
    }
  }

  /** Aborted when the caller gives up or the lock is lost. Read it anew for each write. */
  get signal(): AbortSignal {
    const lockSignal = this.#lock?.signal;
    if (lockSignal?.aborted) this.#stopped.abort(lockSignal.reason);
    return this.#stopped.signal;
  }

  get call(): CallOptions {
    return { signal: this.signal };
  }

  /** The record that the run holds locked. */
  get locked(): LoadedRevision | undefined {
    return this.#lock?.revision;
  }

  hold(lock: Lock): void {
    this.#lock = lock;
    this.holder = lock.holder;
    const { signal } = lock;
    signal.addEventListener('abort', () => this.#lock === lock && this.#stopped.abort(signal.reason));
  }

  /** From here on, the end of the lock no longer stops the run. */
  async letGo(release: (lock: Lock) => Promise<void>): Promise<void> {
    const lock = this.#lock;
    this.#lock = undefined;
    if (lock) await release(lock);
  }

  /** Reserves an object that does not exist yet. Gives the release that has reserved it already, if one has. */
  claim(key: string): string | undefined {
    const { claims } = this.session;
    const own = releaseKey(this.release);
    const claimant = claims.get(key);
    if (claimant !== undefined) return claimant === own ? undefined : claimant;
    claims.set(key, own);
    this.#cleanUps.push(() => claims.delete(key));
    return undefined;
  }

  /** Gives `wait` the timeout. `describe` says what was still awaited when it ran out. */
  async withTimeout<T>(
    wait: (signal: AbortSignal) => Promise<T>,
    describe: () => string | Promise<string>,
    timeoutMs = this.timeoutMs,
  ): Promise<T> {
    const { signal } = this;
    signal.throwIfAborted();
    const ended = new AbortController();
    setMaxListeners(0, ended.signal);
    const end = (): void => ended.abort();
    const timer = setTimeout(end, Math.min(timeoutMs, longestTimerMs));
    signal.addEventListener('abort', end);
    try {
      return await wait(ended.signal);
    } catch (error) {
      signal.throwIfAborted();
      if (!ended.signal.aborted) throw error;
      throw new DavitError(
        'timeout',
        `timed out after ${formatDuration(this.timeoutMs)} waiting for ${await describe()}`,
      );
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      end();
    }
  }

  progress(phase: ReleaseProgress['phase'], message: string): void {
    this.options.onProgress?.({ release: this.release, phase, message: this.secrets.mask(message) });
  }

  readonly warn = (text: string): void => {
    const message = this.secrets.mask(text);
    if (this.warnings.includes(message)) return;
    this.warnings.push(message);
    this.options.onProgress?.({ release: this.release, phase: 'warning', message });
  };

  masked(error: unknown): DavitError {
    return this.secrets.maskError(error);
  }

  result(action: ReleaseAction, revision: LoadedRevision | undefined): ReleaseResult {
    const metadata = revision?.record.chart.metadata;
    return {
      ...this.release,
      action,
      revision: revision?.version ?? 0,
      chart: metadata && { name: metadata.name, version: metadata.version },
      objects: this.changes,
      warnings: this.warnings,
    };
  }

  #follow(signal: AbortSignal): void {
    const stop = (): void => this.#stopped.abort(signal.reason);
    if (signal.aborted) stop();
    setMaxListeners(0, signal);
    signal.addEventListener('abort', stop);
    this.#cleanUps.push(() => signal.removeEventListener('abort', stop));
  }
}
