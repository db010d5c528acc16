import { randomBytes } from 'node:crypto';
import { DavitError } from '../../base/error.ts';
import type { KubeObject, ObjectRef } from '../../kube/types.ts';
import type { SharedWatches } from '../cluster/shared-watches.ts';

export const renewEveryMs = 4000;
/** A holder that has not renewed for this long stops writing. */
const giveUpAfterMs = 9500;
/** Others take the lock once they have seen its Secret stand still for this long. No two clocks are compared. */
export const lockExpiresAfterMs = 12_000;

export const lapsed = 'it could not be renewed in time';
export const takenOver = 'another run took it over, or its record was deleted';

export function lockLost(subject: string, reason: string): DavitError {
  return new DavitError('lock-lost', `stopped, having lost the lock on ${subject}: ${reason}`, {
    hint: 'Run the same command again to finish the work.',
  });
}

/** The time for which a lock on a Secret holds. Each write of that Secret extends it. */
export class Lease {
  readonly #subject: string;
  readonly #renew: () => Promise<void>;
  readonly #lost = new AbortController();
  #renewedAt = { monotonic: 0, wall: 0 };
  #renewal: NodeJS.Timeout | undefined;
  #expiry: NodeJS.Timeout | undefined;

  /** `sentAt` is when the write that took the lock was sent. `renew` writes again, and then calls `renewed`. */
  constructor(subject: string, sentAt: number, renew: () => Promise<void>) {
    this.#subject = subject;
    this.#renew = renew;
    this.renewed(sentAt);
  }

  /** Aborted once the lock may be someone else's. Reading it checks the clock, since a paused process misses timers. */
  get signal(): AbortSignal {
    // The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
    const age = Math.max(performance.now() - this.#renewedAt.monotonic, Date.now() - this.#renewedAt.wall);
    if (age >= giveUpAfterMs) this.lose(lapsed);
    return this.#lost.signal;
  }

  renewed(sentAt: number): void {
    if (this.#lost.signal.aborted) return;
    const elapsed = performance.now() - sentAt;
    this.#renewedAt = { monotonic: sentAt, wall: Date.now() - elapsed };
    this.#renewIn(renewEveryMs - elapsed);
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => this.lose(lapsed), giveUpAfterMs - elapsed);
  }

  lose(reason: string): void {
    clearTimeout(this.#renewal);
    clearTimeout(this.#expiry);
    if (!this.#lost.signal.aborted) this.#lost.abort(lockLost(this.#subject, reason));
  }

  #renewIn(delayMs: number): void {
    clearTimeout(this.#renewal);
    if (this.#lost.signal.aborted) return;
    this.#renewal = setTimeout(() => void this.#renew().catch(() => this.#renewIn(500)), Math.max(0, delayMs));
  }
}

export function newHolder(): string {
  return randomBytes(9).toString('base64url');
}

/** The versions that have been seen to stand still. Whoever asks again need not sit through that a second time. */
const stillVersions = new WeakMap<SharedWatches, Set<string>>();

/** Resolves true once the object has changed from this version, and false if it stood still for the whole time. */
export async function changesWithin(
  watches: SharedWatches,
  { resourceVersion, ...ref }: ObjectRef & { resourceVersion: string },
  timeMs: number,
  signal: AbortSignal,
): Promise<boolean> {
  const key = `${ref.namespace}/${ref.name} ${resourceVersion} ${timeMs}`;
  if (stillVersions.get(watches)?.has(key)) return false;
  const stillness = AbortSignal.timeout(Math.ceil(Math.max(timeMs, 0)));
  const hasChanged = (secret: KubeObject | undefined): boolean => secret?.metadata.resourceVersion !== resourceVersion;
  try {
    await watches.until(ref, hasChanged, AbortSignal.any([signal, stillness]));
    return true;
  } catch (error) {
    if (signal.aborted || !stillness.aborted) throw error;
    stillVersions.set(watches, (stillVersions.get(watches) ?? new Set<string>()).add(key));
    return false;
  }
}
