import { setTimeout as sleep } from 'node:timers/promises';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import type { KubeObject, Selection } from '../../kube/types.ts';
import type { Context } from '../context.ts';

const shortestPauseMs = 250;
const longestPauseMs = 10_000;
/** Each refusal is a line in the cluster's audit log. */
const refusedPauseMs = 60_000;

/** The objects of one selection as they are now: in every namespace, or in the user's own if that is all they may see. */
export class Watched<T> {
  /** By `namespace/name`. */
  readonly items = new Map<string, T>();
  /** `absent` is a kind that the cluster does not serve. */
  state: 'starting' | 'live' | 'absent' | 'forbidden' | 'lost' = 'starting';
  failure: unknown;
  /** Set if only this namespace is watched. */
  namespace: string | undefined;
  readonly selection: Selection;
  readonly #context: Context;
  readonly #reduce: (object: KubeObject) => T | undefined;
  readonly #onChange: () => void;
  #pauseMs = longestPauseMs;
  #woken = new AbortController();

  /** Only what `reduce` makes of an object is kept. */
  constructor(
    context: Context,
    selection: Selection,
    reduce: (object: KubeObject) => T | undefined,
    onChange: () => void,
  ) {
    this.#context = context;
    this.selection = selection;
    this.#reduce = reduce;
    this.#onChange = onChange;
  }

  /** Goes on until the dashboard stops, since a kind may be installed, a right granted or a login renewed. */
  async run(): Promise<void> {
    const { kube, signal, onlyNamespace } = this.#context;
    const wanted = this.selection.namespace ?? onlyNamespace;
    signal.addEventListener('abort', () => this.#woken.abort());
    while (!signal.aborted) {
      let ending = await this.#watch(wanted);
      if (!wanted && !ending.hasListed && hasStatus(ending.error, 403)) ending = await this.#watch(kube.namespace);
      if (signal.aborted) return;
      const { error, hasListed } = ending;
      if (isKindNotServed(error)) this.#enter('absent');
      else if (!hasStatus(error, 403)) this.#enter('lost', error);
      // With the right to list but not to watch, each round is a poll.
      else if (!hasListed) this.#enter('forbidden', error);
      await sleep(this.state === 'forbidden' ? refusedPauseMs : this.#pauseMs, undefined, {
        signal: this.#woken.signal,
      }).catch(() => {});
      this.#woken = new AbortController();
      this.#pauseMs = Math.min(2 * this.#pauseMs, longestPauseMs);
    }
  }

  /** Looks for an absent kind now, and a few more times soon, since discovery lags behind a new definition. */
  wake(): void {
    this.#pauseMs = shortestPauseMs;
    this.#woken.abort();
  }

  async #watch(namespace: string | undefined): Promise<{ error: unknown; hasListed: boolean }> {
    const { kube, signal } = this.#context;
    let hasListed = false;
    const watching = kube.watch(
      { ...this.selection, namespace },
      {
        signal,
        listsFromCache: true,
        onList: (objects) => {
          hasListed = true;
          this.namespace = namespace;
          this.items.clear();
          for (const object of objects) this.#put(object, false);
          this.#enter('live');
        },
        onEvent: ({ type, object }) => this.#put(object, type === 'deleted'),
        onConnection: (failure) => this.#enter(failure ? 'lost' : 'live', failure),
      },
    );
    const error = await watching.catch((cause: unknown) => cause);
    return { error, hasListed };
  }

  #put(object: KubeObject, isDeleted: boolean): void {
    const key = `${object.metadata.namespace}/${object.metadata.name}`;
    const item = isDeleted ? undefined : this.#reduce(object);
    if (item !== undefined) this.items.set(key, item);
    else if (!this.items.delete(key)) return;
    this.#onChange();
  }

  #enter(state: Watched<T>['state'], failure?: unknown): void {
    if (state === 'absent' || state === 'forbidden') this.items.clear();
    this.state = state;
    this.failure = failure;
    this.#onChange();
  }
}
