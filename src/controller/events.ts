import { createHash } from 'node:crypto';
import { messageOf } from '../base/error.ts';
import { createLimiter } from '../base/limit.ts';
import { hasStatus } from '../kube/errors.ts';
import { describeRef, refOf } from '../kube/refs.ts';
import type { Kube, KubeObject } from '../kube/types.ts';
import type { Log } from './log.ts';

export interface ResourceEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

const longestMessage = 1024;
/** Beyond this many unsent Events, new ones go to the log alone. */
const mostUnsent = 1000;

/** Logs what happens to resources, and records it as Kubernetes Events, without holding up the work. */
export class Events {
  readonly #kube: Kube;
  readonly #log: Log;
  readonly #inTurn = createLimiter(8);
  readonly #unsent = new Set<Promise<void>>();

  constructor(kube: Kube, log: Log) {
    this.#kube = kube;
    this.#log = log;
  }

  record(object: KubeObject, event: ResourceEvent): void {
    const resource = describeRef(refOf(object));
    this.#log(event.type === 'Warning' ? 'warn' : 'info', event.message, { resource, reason: event.reason });
    if (this.#unsent.size >= mostUnsent) return;
    const sending = this.#inTurn(() => this.#send(object, event))
      .catch((error: unknown) => this.#log('warn', 'an Event was not recorded', { resource, error: messageOf(error) }))
      .finally(() => this.#unsent.delete(sending));
    this.#unsent.add(sending);
  }

  async flush(): Promise<void> {
    await Promise.all(this.#unsent);
  }

  /** The name follows from the content, so an Event that happens again is counted instead of repeated. */
  async #send(object: KubeObject, { type, reason, message }: ResourceEvent): Promise<void> {
    const { uid, namespace = 'default', name } = object.metadata;
    const suffix = createHash('sha256').update(`${uid} ${reason} ${message}`).digest('hex').slice(0, 16);
    const now = new Date().toISOString();
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { namespace, name: `${name.slice(0, 200).replace(/[.-]+$/, '')}.${suffix}` },
      involvedObject: { ...refOf(object), uid },
      type,
      reason,
      message: message.slice(0, longestMessage),
      source: { component: 'davit' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    const options = { fieldManager: 'davit' };
    try {
      await this.#kube.create(event, options);
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      const count = Number((await this.#kube.get(refOf(event)))?.count ?? 0) + 1;
      await this.#kube.patch(refOf(event), 'merge', { count, lastTimestamp: now }, options);
    }
  }
}
