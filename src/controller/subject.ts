import { type JsonObject, textAt } from '../base/json.ts';
import { createLimiter } from '../base/limit.ts';
import { failureOf } from '../graph/converge.ts';
import { hasStatus } from '../kube/errors.ts';
import { objectKey, refOf } from '../kube/refs.ts';
import type { KubeObject, ObjectRef } from '../kube/types.ts';
import { isEqual } from '../release/objects/compare.ts';
import { reconcileAnnotation } from '../spec/fields.ts';
import type { ControllerContext } from './context.ts';
import type { ResourceEvent } from './events.ts';
import { Fights } from './fights.ts';
import { chartFreshMs, Inputs } from './inputs.ts';
import type { Declaration, ManagedKind } from './kinds.ts';
import {
  conditionsOf,
  type Drift,
  isReady,
  type Problem,
  problemOf,
  readStatus,
  type Status,
  storedForm,
} from './status.ts';
import type { Trigger } from './triggers.ts';

/** Status changes of a busy workload are looked at no more often than this. */
const quietLookMs = 250;

/** The `namespace/name` by which `dependsOn` names an object. */
export function nameOf({ metadata }: KubeObject): string {
  return `${metadata.namespace ?? ''}/${metadata.name}`;
}

export function declarationOf(kind: ManagedKind, object: KubeObject): Declaration | Problem {
  try {
    return kind.declare(object);
  } catch (error) {
    return { ...problemOf(failureOf(error)), outlook: 'stalled' };
  }
}

/** A resource that this process reconciles, with what it remembers between passes. A restart loses nothing by it. */
export class Subject {
  readonly kind: ManagedKind;
  readonly ref: ObjectRef;
  readonly key: string;
  readonly inputs: Inputs;
  /** Follows the releases' objects and records. */
  readonly trigger: Trigger;
  object: KubeObject;
  /** As it is to be written next. */
  status: Status;
  fights: Fights;
  /** When the next deploy is due, by `performance.now`. */
  deployAt = 0;
  failures = 0;
  /** The revision that the last deploy left each release at. */
  revisions: Map<string, number> | undefined;
  /** Why the last deploy did not happen, or failed. */
  problem: Problem | undefined;
  /** When a look at the objects last found them as they should be. */
  quietAt = 0;
  changedAt = performance.now();
  /** Aborted when what the running pass works on is out of date. */
  pass: AbortController | undefined;
  readonly #context: ControllerContext;
  readonly #inTurn = createLimiter(1);
  #stored: unknown;

  constructor(context: ControllerContext, kind: ManagedKind, object: KubeObject) {
    const { triggers, charts, tenants, queue, settings } = context;
    this.#context = context;
    this.kind = kind;
    this.object = object;
    this.ref = refOf(object);
    this.key = objectKey(this.ref);
    this.status = kind.readStatus?.(object) ?? readStatus(object);
    this.#stored = object.status;
    this.fights = new Fights(settings.longestRetryMs);
    this.trigger = triggers.create(() => {
      const waitMs = this.quietAt + quietLookMs - performance.now();
      if (waitMs > 0) queue.addAfter(this.key, waitMs);
      else queue.add(this.key, { isUrgent: true });
    });
    this.inputs = new Inputs({
      triggers,
      charts,
      read: (ref) => tenants.as(this.user, (session) => session.read(ref)),
      onChange: () => this.supersede(),
      onUnreachable: (message) => this.record({ type: 'Warning', reason: 'SourceUnavailable', message }),
    });
  }

  get user(): string | undefined {
    return this.kind.userOf(this.object);
  }

  get request(): string | undefined {
    return textAt(this.object.metadata.annotations, reconcileAnnotation);
  }

  /** Ready, and known to be so at what is wanted now. */
  get isSettled(): boolean {
    const { deletionTimestamp, generation } = this.object.metadata;
    return (
      !deletionTimestamp &&
      this.deployAt > performance.now() &&
      this.failures === 0 &&
      this.isCurrent &&
      isReady(this.status, generation)
    );
  }

  get isCurrent(): boolean {
    return this.status.deployedGeneration === this.object.metadata.generation;
  }

  update(object: KubeObject): void {
    const versionOf = (one: KubeObject): string =>
      `${this.kind.versionOf?.(one) ?? one.metadata.generation} ${one.metadata.deletionTimestamp}`;
    const [version, request] = [versionOf(this.object), this.request];
    this.object = object;
    if (versionOf(object) !== version) this.supersede();
    else if (this.request !== request) this.hurry(chartFreshMs);
  }

  /** What is wanted has changed, so work on what was wanted before ends. */
  supersede(): void {
    this.status.deployedGeneration = undefined;
    this.changedAt = performance.now();
    this.problem = undefined;
    this.pass?.abort();
    this.hurry(0);
  }

  /** Deploys within so long, whatever backoff there was. */
  hurry(delayMs: number): void {
    this.deployAt = Math.min(this.deployAt, performance.now() + delayMs);
    this.failures = 0;
    this.fights = new Fights(this.#context.settings.longestRetryMs);
    this.#context.queue.add(this.key);
  }

  /** Stops following anything. */
  rest(): void {
    this.inputs.reset();
    this.inputs.settle();
    this.trigger.follow([]);
  }

  record(event: ResourceEvent): void {
    this.#context.events.record(this.object, event);
  }

  /** Writes the status of the generation that `object` has, unless it is stored already. */
  async report(object: KubeObject, problem: Problem | undefined, drift?: Drift): Promise<void> {
    const { generation, uid } = object.metadata;
    const { status } = this;
    status.observedGeneration = generation;
    status.conditions = conditionsOf({ problem, drift, releases: status.releases }, generation, status.conditions);
    const presented = this.kind.presentStatus?.(status, object) ?? storedForm(status);
    const value = JSON.parse(JSON.stringify(presented)) as JsonObject;
    return this.#inTurn(async () => {
      if (isEqual(value, this.#stored)) return;
      const patch = [
        { op: 'test', path: '/metadata/uid', value: uid },
        { op: 'add', path: '/status', value },
      ];
      // A write that fails may still have landed.
      this.#stored = undefined;
      await this.#context.kube.patch(this.ref, 'json', patch, { subresource: 'status', fieldManager: 'davit' });
      this.#stored = value;
    });
  }

  /** Gives false if the object is gone, if an addition finds it on its way out, or if a removal finds a newer spec. */
  async setFinalizer(isWanted: boolean): Promise<boolean> {
    const { kube } = this.#context;
    const ours = this.kind.finalizers;
    const { generation } = this.object.metadata;
    for (let object: KubeObject | undefined = this.object; object?.metadata.uid === this.object.metadata.uid; ) {
      const { metadata } = object as KubeObject;
      const { finalizers: present = [], resourceVersion, deletionTimestamp } = metadata;
      if (isWanted && deletionTimestamp) break;
      // The pass for that spec counts on the finalizer that it sees.
      if (!isWanted && !deletionTimestamp && metadata.generation !== generation) break;
      if (isWanted ? present.includes(ours[0]) : !present.some((name) => ours.includes(name))) return true;
      const finalizers = isWanted ? [...present, ours[0]] : present.filter((name) => !ours.includes(name));
      try {
        await kube.patch(this.ref, 'merge', { metadata: { resourceVersion, finalizers } }, { fieldManager: 'davit' });
        return true;
      } catch (error) {
        if (!hasStatus(error, 404, 409)) throw error;
        object = await kube.get(this.ref, { metadataOnly: true });
      }
    }
    return false;
  }
}
