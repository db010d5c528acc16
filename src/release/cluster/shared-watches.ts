import { setTimeout as sleep } from 'node:timers/promises';
import { hasStatus } from '../../kube/errors.ts';
import { refOf } from '../../kube/refs.ts';
import type { Kube, KubeObject, ObjectRef, Selection } from '../../kube/types.ts';

/** The next release usually wants the same watch a moment later. */
const lingerMs = 2000;
const pollEveryMs = 1000;

/** The objects of a selection, kept current while anyone listens. */
export interface View {
  /** False until the first list has arrived. */
  readonly isSynced: boolean;
  readonly error: unknown;
  get(name: string): KubeObject | undefined;
  ownedBy(uid: string): KubeObject[];
  all(): Iterable<KubeObject>;
}

/** Told the object that changed, or nothing when anything may have. */
type ViewListener = (object?: KubeObject) => void;

class Feed implements View {
  isSynced = false;
  error: unknown;
  readonly listeners = new Set<ViewListener>();
  readonly stop = new AbortController();
  linger: NodeJS.Timeout | undefined;
  readonly #objects = new Map<string, KubeObject>();
  readonly #owned = new Map<string, Set<string>>();

  get(name: string): KubeObject | undefined {
    return this.#objects.get(name);
  }

  ownedBy(uid: string): KubeObject[] {
    return [...(this.#owned.get(uid) ?? [])].map((name) => this.#objects.get(name) as KubeObject);
  }

  all(): Iterable<KubeObject> {
    return this.#objects.values();
  }

  async run(kube: Kube, selection: Selection): Promise<void> {
    const { signal } = this.stop;
    try {
      await kube
        .watch(selection, {
          signal,
          onList: (items) => this.#replace(items),
          onEvent: ({ type, object }) => {
            this.#forget(object.metadata.name);
            if (type !== 'deleted') this.#remember(object);
            for (const listener of this.listeners) listener(object);
          },
        })
        .catch(async (error: unknown) => {
          if (!hasStatus(error, 403, 405)) throw error;
          // Roles written for Helm 3 often lack `watch`.
          for (;;) {
            this.#replace((await kube.list(selection, { signal })).items);
            await sleep(pollEveryMs, undefined, { signal });
          }
        });
    } catch (error) {
      this.error = error;
      for (const listener of this.listeners) listener();
    }
  }

  #replace(items: KubeObject[]): void {
    this.#objects.clear();
    this.#owned.clear();
    for (const object of items) this.#remember(object);
    this.isSynced = true;
    for (const listener of this.listeners) listener();
  }

  #remember(object: KubeObject): void {
    const { metadata } = object;
    metadata.managedFields = undefined;
    this.#objects.set(metadata.name, object);
    for (const { uid } of metadata.ownerReferences ?? []) {
      this.#owned.set(uid, (this.#owned.get(uid) ?? new Set<string>()).add(metadata.name));
    }
  }

  #forget(name: string): void {
    for (const { uid } of this.#objects.get(name)?.metadata.ownerReferences ?? []) {
      const names = this.#owned.get(uid);
      names?.delete(name);
      if (names?.size === 0) this.#owned.delete(uid);
    }
    this.#objects.delete(name);
  }
}

/** One watch for each selection, however many releases wait on it. A selection stays within one namespace. */
export class SharedWatches {
  readonly #kube: Kube;
  readonly #feeds = new Map<string, Feed>();

  constructor(kube: Kube) {
    this.#kube = kube;
  }

  /** Listens until `signal` aborts. */
  listen(selection: Selection, listener: ViewListener, signal: AbortSignal): View {
    const key = JSON.stringify(selection);
    let feed = this.#feeds.get(key);
    if (!feed || feed.error !== undefined) {
      feed = new Feed();
      this.#feeds.set(key, feed);
      void feed.run(this.#kube, selection);
    }
    const joined = feed;
    const close = (): void => {
      joined.stop.abort();
      if (this.#feeds.get(key) === joined) this.#feeds.delete(key);
    };
    const leave = (): void => {
      joined.listeners.delete(listener);
      if (joined.listeners.size > 0) return;
      if (selection.fieldSelector) close();
      else joined.linger = setTimeout(close, lingerMs).unref();
    };
    clearTimeout(joined.linger);
    joined.listeners.add(listener);
    if (signal.aborted) leave();
    else signal.addEventListener('abort', leave, { once: true });
    return joined;
  }

  /** Resolves once `test` holds for the object, which is undefined while it does not exist. */
  async until(ref: ObjectRef, test: (object: KubeObject | undefined) => boolean, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const done = new AbortController();
    try {
      await new Promise<void>((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason), { signal: done.signal });
        const check = (): void => {
          if (view.error !== undefined) reject(view.error);
          else if (view.isSynced && test(view.get(ref.name))) resolve();
        };
        const view = this.listen({ ...selectOne(ref), metadataOnly: true }, check, done.signal);
        check();
      });
    } finally {
      done.abort();
    }
  }

  untilGone(object: KubeObject, signal: AbortSignal): Promise<void> {
    return this.until(refOf(object), (now) => now?.metadata.uid !== object.metadata.uid, signal);
  }

  close(): void {
    for (const feed of this.#feeds.values()) feed.stop.abort();
    this.#feeds.clear();
  }
}

export function selectOne({ apiVersion, kind, namespace, name }: ObjectRef): Selection {
  return { apiVersion, kind, namespace, fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}` };
}
