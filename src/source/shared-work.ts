import { setMaxListeners } from 'node:events';

interface Running<T> {
  result: Promise<T>;
  controller: AbortController;
  waiters: number;
}

interface Finished<T> {
  value: T;
  size: number;
  at: number;
}

interface SharedWorkOptions<T> {
  freshForMs: number;
  /** The least recently used results go once their sizes and their keys' lengths add up to more than this. */
  maxSize: number;
  sizeOf(value: T): number;
}

/** `previous` is the last result for the key, now too old to reuse unseen. */
export type Work<T> = (signal: AbortSignal, previous: T | undefined) => Promise<T>;
export type SharedWork<T> = (key: string, signal: AbortSignal | undefined, work: Work<T>) => Promise<T>;

/** Monotonic, like `performance.now`, which would load a dozen modules at start-up. */
function nowMs(): number {
  return process.uptime() * 1000;
}

/**
 * Runs the work for a key once for all who ask while it runs or is fresh. A caller's signal ends only that caller's
 * wait; the work is aborted when nobody waits any more. Failures are not kept.
 */
export function createSharedWork<T>(options: SharedWorkOptions<T>): SharedWork<T> {
  const running = new Map<string, Running<T>>();
  const finished = new Map<string, Finished<T>>();
  let totalSize = 0;

  function forget(key: string): void {
    totalSize -= finished.get(key)?.size ?? 0;
    finished.delete(key);
  }

  function keep(key: string, entry: Finished<T>): void {
    forget(key);
    finished.set(key, entry);
    totalSize += entry.size;
    for (const oldest of finished.keys()) {
      if (totalSize <= options.maxSize || oldest === key) break;
      forget(oldest);
    }
  }

  function start(key: string, work: Work<T>): Running<T> {
    const controller = new AbortController();
    const result = work(controller.signal, finished.get(key)?.value)
      .then((value) => {
        keep(key, { value, size: key.length + options.sizeOf(value), at: nowMs() });
        return value;
      })
      .finally(() => {
        if (!controller.signal.aborted) running.delete(key);
      });
    const run = { result, controller, waiters: 0 };
    running.set(key, run);
    return run;
  }

  return async (key, signal, work) => {
    signal?.throwIfAborted();
    const known = finished.get(key);
    if (known && nowMs() - known.at < options.freshForMs) {
      keep(key, known);
      return known.value;
    }
    const run = running.get(key) ?? start(key, work);
    run.waiters++;
    // Any number of loads may wait on one signal; Node would call the eleventh a leak.
    if (signal) setMaxListeners(0, signal);
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        reject(signal?.reason);
        if (--run.waiters > 0 || running.get(key) !== run) return;
        running.delete(key);
        run.controller.abort(signal?.reason);
      };
      signal?.addEventListener('abort', leave, { once: true });
      void run.result.then(resolve, reject).finally(() => signal?.removeEventListener('abort', leave));
    });
  };
}
