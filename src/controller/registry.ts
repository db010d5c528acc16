import { objectKey, refOf } from '../kube/refs.ts';
import type { KubeObject } from '../kube/types.ts';
import { isEqual } from '../release/objects/compare.ts';
import { apiGroup } from '../spec/fields.ts';
import type { ControllerContext } from './context.ts';
import type { ManagedKind } from './kinds.ts';
import { SetMap } from './set-map.ts';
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
  /** The names at whose next news it is queued. */
  awaited: readonly string[];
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
  readonly #byName = new SetMap<Known>();
  /** By each name in their `dependsOn`. */
  readonly #dependants = new SetMap<Known>();
  /** By each name that they await. */
  readonly #waiters = new SetMap<Known>();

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
    return this.#byName.get(name);
  }

  /** Those that have the name in their `dependsOn`. */
  dependantsOf(name: string): Known[] {
    return this.#dependants.get(name);
  }

  /**
   * Queues the resource once: when one of these names settles, or changes its spec or finalizers, or when anything that
   * the resource depends on, however indirectly, comes, goes or changes its own `dependsOn`. It replaces an earlier wait.
   */
  waitFor(known: Known, names: readonly string[]): void {
    for (const name of known.awaited) this.#waiters.delete(name, known);
    // A pass can outlive its resource.
    known.awaited = this.#byKey.get(known.subject?.key ?? '') === known ? names : [];
    for (const name of known.awaited) this.#waiters.add(name, known);
  }

  announce(name: string): void {
    for (const known of this.#waiters.get(name)) this.#wake(known);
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
    const known = this.#byKey.get(key) ?? { kind, object, dependsOn: [], awaited: [] };
    const { dependsOn, object: before } = known;
    const isEdited = isNew || before.metadata.generation !== metadata.generation;
    if (isEdited) {
      const declaration = declarationOf(kind, object);
      // An edit that makes a resource invalid does not free what its releases depend on.
      if ('dependsOn' in declaration) this.#link(known, declaration.dependsOn);
    }
    known.object = object;
    known.subject?.update(object);
    this.#byKey.set(key, known);
    const name = nameOf(object);
    if (kind.isDependency) this.#byName.add(name, known);
    if (isNew && isOurs) {
      known.subject = new Subject(this.#context, kind, object);
      this.#context.queue.add(key);
    }
    if (isNew || !isEqual(dependsOn, known.dependsOn)) this.#wakeDependants(name);
    // A report of progress is no news to those who wait, and there may be thousands of them.
    if (isEdited || isSettled(known) || !isEqual(before.metadata.finalizers, metadata.finalizers)) this.announce(name);
  }

  #remove(key: string): void {
    const known = this.#byKey.get(key);
    if (!known) return;
    const name = nameOf(known.object);
    this.#byKey.delete(key);
    this.#byName.delete(name, known);
    this.#link(known, []);
    this.waitFor(known, []);
    known.subject?.pass?.abort();
    known.subject?.rest();
    this.#context.queue.forget(key);
    this.#wakeDependants(name);
    this.announce(name);
  }

  #link(known: Known, dependsOn: readonly string[]): void {
    for (const name of known.dependsOn) this.#dependants.delete(name, known);
    known.dependsOn = dependsOn;
    for (const name of dependsOn) this.#dependants.add(name, known);
  }

  #wake(known: Known): void {
    if (!known.subject || known.awaited.length === 0) return;
    this.waitFor(known, []);
    this.#context.queue.add(known.subject.key, { isUrgent: true });
  }

  /** A cycle may have closed or opened for any of them. */
  #wakeDependants(name: string): void {
    if (this.#waiters.isEmpty) return;
    const names = new Set([name]);
    for (const one of names) {
      for (const known of this.#dependants.get(one)) {
        this.#wake(known);
        names.add(nameOf(known.object));
      }
    }
  }
}
