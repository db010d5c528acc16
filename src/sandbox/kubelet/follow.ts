import { messageOf } from '../../base/error.ts';
import type { Limiter } from '../../base/limit.ts';
import type { Kube, KubeObject, Selection } from '../../kube/types.ts';

export interface KubeletContext {
  kube: Kube;
  signal: AbortSignal;
  limit: Limiter;
  log: (text: string) => void;
  /** Takes a watch, whose failure ends the kubelet. */
  keep: (watch: Promise<void>) => void;
}

interface Handlers<T> {
  /** Whether `handle` has anything to do. Called for each change, so it must be cheap. */
  wants?: (object: T) => boolean;
  /** Never runs twice at once for one object. Returns the milliseconds after which it wants to run again, if it does. */
  handle?: (object: T) => Promise<number | undefined>;
  onChange?: (object: T) => void;
  onGone?: (object: T) => void;
}

interface Entry<T> {
  object: T;
  busy?: boolean;
  changedMeanwhile?: boolean;
  failures: number;
  timer?: NodeJS.Timeout;
}

function keyOf({ namespace = '', name }: { namespace?: string; name: string }): string {
  return `${namespace}/${name}`;
}

/** A watched copy of one kind, whose handler runs when an object changes and is retried with backoff when it fails. */
export class Follower<T extends KubeObject> {
  private readonly entries = new Map<string, Entry<T>>();
  private readonly context: KubeletContext;
  private readonly handlers: Handlers<T>;

  constructor(context: KubeletContext, handlers: Handlers<T>) {
    this.context = context;
    this.handlers = handlers;
  }

  /** Resolves once the first list has arrived. */
  start(selection: Selection): Promise<void> {
    return new Promise((resolve) => {
      const watch = this.context.kube.watch(selection, {
        signal: this.context.signal,
        onList: (items) => {
          const present = new Set(items.map((item) => keyOf(item.metadata)));
          for (const key of this.entries.keys()) if (!present.has(key)) this.remove(key);
          for (const item of items) this.update(item as T);
          resolve();
        },
        onEvent: ({ type, object }) =>
          type === 'deleted' ? this.remove(keyOf(object.metadata)) : this.update(object as T),
      });
      this.context.keep(watch);
    });
  }

  get(name: string, namespace?: string): T | undefined {
    return this.entries.get(keyOf({ name, namespace }))?.object;
  }

  revisit(which: (object: T) => boolean): void {
    for (const entry of this.entries.values()) if (which(entry.object)) this.visit(entry);
  }

  private update(object: T): void {
    object.metadata.managedFields = undefined;
    const key = keyOf(object.metadata);
    if (this.entries.get(key)?.object.metadata.uid !== object.metadata.uid) this.remove(key);
    const entry = this.entries.get(key) ?? { object, failures: 0 };
    entry.object = object;
    this.entries.set(key, entry);
    this.handlers.onChange?.(object);
    this.visit(entry);
  }

  private remove(key: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    this.entries.delete(key);
    clearTimeout(entry.timer);
    this.handlers.onGone?.(entry.object);
  }

  private isWanted(entry: Entry<T>): boolean {
    const present = this.entries.get(keyOf(entry.object.metadata)) === entry;
    return present && !this.context.signal.aborted && (this.handlers.wants?.(entry.object) ?? false);
  }

  private visit(entry: Entry<T>): void {
    clearTimeout(entry.timer);
    if (entry.busy) entry.changedMeanwhile = true;
    else if (this.isWanted(entry)) {
      entry.busy = true;
      void this.context.limit(() => this.handle(entry));
    }
  }

  private async handle(entry: Entry<T>): Promise<void> {
    entry.changedMeanwhile = false;
    let delay: number | undefined;
    try {
      if (this.isWanted(entry)) delay = await this.handlers.handle?.(entry.object);
      entry.failures = 0;
    } catch (error) {
      // A first failure is nearly always a race with a change that the watch is about to deliver.
      if (entry.failures > 0)
        this.context.log(`${entry.object.kind} ${keyOf(entry.object.metadata)}: ${messageOf(error)}`);
      delay = Math.min(100 * 2 ** entry.failures++, 10_000);
    }
    entry.busy = false;
    if (entry.changedMeanwhile) this.visit(entry);
    else if (delay !== undefined) entry.timer = setTimeout(() => this.visit(entry), delay).unref();
  }
}
