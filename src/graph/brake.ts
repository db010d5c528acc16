import { DavitError } from '../base/error.ts';
import type { RunOptions } from '../release/types.ts';

/** Stops the releases that are under way, except that a running hook may end: half a migration is worse than a wait. */
export class Brake {
  readonly #pulled = new AbortController();
  readonly #stoppers: (() => void)[] = [];

  /** For work that can stop at any point. */
  get signal(): AbortSignal {
    return this.#pulled.signal;
  }

  pull(reason: string): void {
    this.#pulled.abort(new DavitError('stopped', reason));
    for (const stop of this.#stoppers) stop();
  }

  /** The options for one release's operation, under this brake. */
  attach<Options extends RunOptions>(options: Options): Options {
    const stopped = new AbortController();
    let isInHook = false;
    const stopIfDue = (): void => {
      if (this.signal.aborted && !isInHook) stopped.abort(this.signal.reason);
    };
    this.#stoppers.push(stopIfDue);
    stopIfDue();
    const onProgress: RunOptions['onProgress'] = (event) => {
      // Either phase is announced before its first write, and means that the hook before it has ended.
      if (event.phase === 'hook' || event.phase === 'applying') {
        isInHook = false;
        stopIfDue();
        isInHook = event.phase === 'hook';
      }
      if (!stopped.signal.aborted) options.onProgress?.(event);
    };
    return {
      ...options,
      onProgress,
      signal: AbortSignal.any([stopped.signal, ...(options.signal ? [options.signal] : [])]),
    };
  }
}
