import { objectKey, refOf } from '../kube/refs.ts';
import type { KubeObject } from '../kube/types.ts';
import { apiGroup } from '../spec/fields.ts';
import type { ControllerContext } from './context.ts';
import type { ManagedKind } from './kinds.ts';
import { isReady, readStatus } from './status.ts';
import { declarationOf, nameOf, Subject } from './subject.ts';

const shardLabel = `${apiGroup}/shard`;

/** A resource of any shard, since `dependsOn` crosses them. */
export interface Known {
  kind: ManagedKind;
  object: KubeObject;
  dependsOn: readonly string[];
  /** Present if this process reconciles it. */
  subject?: Subject;
}

export function isSettled({ subject, object }: Known): boolean {
  return (
    subject?.isSettled ??
    (!object.metadata.deletionTimestamp && isReady(readStatus(object), object.metadata.generation))
  );
}

/** The resources in the cluster, kept current by a watch on each kind. */
export class Registry {
  readonly #context: ControllerContext;
  readonly #byKey = new Map<string, Known>();
  readonly #byName = new Map<string, Set<Known>>();
  /** The keys to queue when something happens to a name. */
  readonly #waiters = new Map<string, Set<string>>();

  constructor(context: ControllerContext) {
    this.#context = context;
  }

  get(key: string): Known | undefined {
    return this.#byKey.get(key);
  }

  all(): Known[] {
    return [...this.#byKey.values()];
  }

  /** What `dependsOn` means by a name. */
  named(name: string): Known[] {
    return [...(this.#byName.get(name) ?? [])];
  }

  /** Queues the subject once, at the next news of that name. */
  notify(subject: Subject, name: string): void {
    this.#waiters.set(name, (this.#waiters.get(name) ?? new Set<string>()).add(subject.key));
  }

  announce(name: string): void {
    const keys = this.#waiters.get(name) ?? [];
    this.#waiters.delete(name);
    for (const key of keys) this.#context.queue.add(key, { isUrgent: true });
  }

  /** Runs until the signal aborts. `onListed` is called whenever the kind's objects are all known. */
  watch(kind: ManagedKind, signal: AbortSignal, onListed: () => void): Promise<void> {
    const { kube, settings } = this.#context;
    return kube.watch(
      { ...kind.selection, namespace: kind.selection.namespace ?? settings.namespace },
      {
        signal,
        onList: (items) => {
          const listed = new Set(items.map((object) => objectKey(refOf(object))));
          for (const [key, known] of this.#byKey) if (known.kind === kind && !listed.has(key)) this.#remove(key);
          for (const object of items) this.#put(kind, object);
          onListed();
        },
        onEvent: ({ type, object }) =>
          type === 'deleted' ? this.#remove(objectKey(refOf(object))) : this.#put(kind, object),
      },
    );
  }

  #put(kind: ManagedKind, object: KubeObject): void {
    const { metadata } = object;
    const key = objectKey(refOf(object));
    metadata.managedFields = undefined;
    delete metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'];
    const isOurs = (metadata.labels?.[shardLabel] || undefined) === this.#context.settings.shard;
    const earlier = this.#byKey.get(key);
    if (earlier?.object.metadata.uid !== metadata.uid || isOurs !== !!earlier?.subject) this.#remove(key);
    const isNew = !this.#byKey.has(key);
    const known = this.#byKey.get(key) ?? { kind, object, dependsOn: [] };
    if (isNew || known.object.metadata.generation !== metadata.generation) {
      const declaration = declarationOf(kind, object);
      // An edit that makes a resource invalid does not free what its releases depend on.
      if ('dependsOn' in declaration) known.dependsOn = declaration.dependsOn;
    }
    known.object = object;
    known.subject?.update(object);
    this.#byKey.set(key, known);
    const name = nameOf(object);
    if (kind.isDependency) this.#byName.set(name, (this.#byName.get(name) ?? new Set<Known>()).add(known));
    if (isNew && isOurs) {
      known.subject = new Subject(this.#context, kind, object);
      this.#context.queue.add(key);
    }
    this.announce(name);
  }

  #remove(key: string): void {
    const known = this.#byKey.get(key);
    if (!known) return;
    const name = nameOf(known.object);
    this.#byKey.delete(key);
    this.#byName.get(name)?.delete(known);
    if (this.#byName.get(name)?.size === 0) this.#byName.delete(name);
    known.subject?.pass?.abort();
    known.subject?.rest();
    this.#context.queue.forget(key);
    for (const [awaited, keys] of this.#waiters) if (keys.delete(key) && keys.size === 0) this.#waiters.delete(awaited);
    this.announce(name);
  }
}
