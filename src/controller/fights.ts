import { retryDelayMs } from './queue.ts';

/** So many repairs of one object, each soon after the last, are a fight with something that will not give up. */
const repairsInAFight = 10;
const peaceMs = 60_000;
const firstPauseMs = 2000;

/** Counts the repairs of a resource's objects, and holds back those that are always undone. */
export class Fights {
  readonly #longestPauseMs: number;
  readonly #streaks = new Map<string, { repairs: number; pausedUntil: number }>();

  constructor(longestPauseMs: number) {
    this.#longestPauseMs = longestPauseMs;
  }

  /** How long the repair of an object has to wait. */
  pauseLeftMs(key: string, now: number): number {
    return Math.max(0, (this.#streaks.get(key)?.pausedUntil ?? 0) - now);
  }

  noteRepair(key: string, now: number): void {
    for (const [other, { pausedUntil }] of this.#streaks) if (now - pausedUntil > peaceMs) this.#streaks.delete(other);
    const repairs = (this.#streaks.get(key)?.repairs ?? 0) + 1;
    const pauses = repairs - repairsInAFight + 1;
    const pauseMs = pauses > 0 ? retryDelayMs(pauses, firstPauseMs, this.#longestPauseMs) : 0;
    this.#streaks.set(key, { repairs, pausedUntil: now + pauseMs });
  }
}
