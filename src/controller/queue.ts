export interface Turn {
  /** Lets another key start while this one goes on, for work that only waits. */
  stepAside(): void;
}

interface QueueOptions {
  /** How many keys may be at work at once. */
  concurrency: number;
  /** How many more may have stepped aside. */
  mostAside: number;
  /** Must not reject. */
  work(key: string, turn: Turn): Promise<void>;
}

/** Runs keys in the order they arrive. Repeated keys merge, and a key never runs twice at once. */
export class KeyQueue {
  readonly #options: QueueOptions;
  readonly #urgent = new Set<string>();
  readonly #ordinary = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  /** Running keys that were added again, and whether urgently. */
  readonly #again = new Map<string, boolean>();
  readonly #timers = new Map<string, { at: number; timer: NodeJS.Timeout }>();
  readonly #aside = new Set<string>();
  #isClosed = false;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  get counts(): { queued: number; working: number; waiting: number } {
    const waiting = this.#aside.size;
    return { queued: this.#urgent.size + this.#ordinary.size, working: this.#running.size - waiting, waiting };
  }

  add(key: string, { isUrgent = false } = {}): void {
    if (this.#running.has(key)) return void this.#again.set(key, isUrgent || this.#again.get(key) === true);
    if (isUrgent) this.#ordinary.delete(key);
    if (!this.#urgent.has(key)) (isUrgent ? this.#urgent : this.#ordinary).add(key);
    this.#fill();
  }

  /** The earliest time holds, and any run of the key cancels it, so each run asks again for what it still needs. */
  addAfter(key: string, delayMs: number): void {
    const at = performance.now() + delayMs;
    const earlier = this.#timers.get(key);
    if (this.#isClosed || (earlier && earlier.at <= at)) return;
    clearTimeout(earlier?.timer);
    const fire = (): void => {
      this.#timers.delete(key);
      this.add(key);
    };
    this.#timers.set(key, { at, timer: setTimeout(fire, Math.ceil(delayMs)) });
  }

  forget(key: string): void {
    clearTimeout(this.#timers.get(key)?.timer);
    for (const keys of [this.#timers, this.#urgent, this.#ordinary, this.#again]) keys.delete(key);
  }

  /** Starts nothing more, and resolves once the running keys have ended. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const { timer } of this.#timers.values()) clearTimeout(timer);
    await Promise.all(this.#running.values());
  }

  #fill(): void {
    const { concurrency, mostAside } = this.#options;
    while (!this.#isClosed && this.#running.size - Math.min(this.#aside.size, mostAside) < concurrency) {
      const lane = this.#urgent.size > 0 ? this.#urgent : this.#ordinary;
      const [key] = lane;
      if (key === undefined) return;
      lane.delete(key);
      this.#start(key);
    }
  }

  #start(key: string): void {
    clearTimeout(this.#timers.get(key)?.timer);
    this.#timers.delete(key);
    const stepAside = (): void => {
      if (this.#running.get(key) !== run) return;
      this.#aside.add(key);
      this.#fill();
    };
    const end = (): void => {
      const isUrgent = this.#again.get(key);
      for (const keys of [this.#running, this.#aside, this.#again]) keys.delete(key);
      if (isUrgent === undefined) this.#fill();
      else this.add(key, { isUrgent });
    };
    const run = Promise.resolve()
      .then(() => this.#options.work(key, { stepAside }))
      .finally(end);
    this.#running.set(key, run);
  }
}

/** The pause before a retry: doubled at each failure, capped, and spread so that a fleet does not retry in step. */
export function retryDelayMs(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs) * (1 - Math.random() / 5);
}
