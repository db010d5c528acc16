import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { DavitError, messageOf } from '../base/error.ts';
import { textAt, valueAt } from '../base/json.ts';
import { hasStatus } from '../kube/errors.ts';
import type { Kube, KubeObject, ObjectRef } from '../kube/types.ts';
import type { Log } from './log.ts';

export interface LeaseSettings {
  namespace: string;
  name: string;
  /** Others take over once the Lease has stood still for this long. */
  durationMs: number;
}

const holderOf = (lease: KubeObject | undefined): string | undefined => textAt(lease, 'spec', 'holderIdentity');
const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

/** Leader election. No two clocks are compared: each side times the Lease by its own. */
export class Lease {
  readonly #kube: Kube;
  readonly #log: Log;
  readonly #ref: ObjectRef;
  readonly #durationMs: number;
  readonly #beatMs: number;
  readonly #identity = `${hostname()}_${randomBytes(6).toString('hex')}`;
  #lease: KubeObject | undefined;
  #heldUntil = 0;

  constructor(kube: Kube, { namespace, name, durationMs }: LeaseSettings, log: Log) {
    this.#kube = kube;
    this.#log = log;
    this.#ref = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', namespace, name };
    this.#durationMs = durationMs;
    this.#beatMs = durationMs / 7;
  }

  /** Reads the clock, since a process that was paused has missed its timers. */
  get isHeld(): boolean {
    return performance.now() < this.#heldUntil;
  }

  /** Resolves once this process leads. `onStandby` is called while another does. */
  async acquire(signal: AbortSignal, onStandby: (holder: string) => void): Promise<void> {
    let seen = { version: '', at: 0 };
    for (;;) {
      this.#lease = await this.#kube.get(this.#ref, { signal });
      const [holder, version = ''] = [holderOf(this.#lease), this.#lease?.metadata.resourceVersion];
      if (version !== seen.version) seen = { version, at: performance.now() };
      const leftMs = seen.at + Number(valueAt(this.#lease, 'spec', 'leaseDurationSeconds')) * 1000 - performance.now();
      if (holder && holder !== this.#identity && leftMs > 0) {
        onStandby(holder);
        await sleep(Math.min(leftMs + 1, this.#beatMs), undefined, { signal });
      } else if (await this.#claim(signal)) return;
    }
  }

  /** Renews until the signal aborts. Rejects as soon as the Lease may be another's. */
  async keep(signal: AbortSignal): Promise<void> {
    let reason = 'it could not be renewed in time';
    const leftMs = (): number => Math.max(0, Math.ceil(this.#heldUntil - performance.now()));
    for (;;) {
      await sleep(Math.min(this.#beatMs, leftMs()), undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      if (!this.isHeld) break;
      const deadline = AbortSignal.timeout(leftMs());
      try {
        if (await this.#claim(deadline)) continue;
        this.#lease = await this.#kube.get(this.#ref, { signal: deadline });
        if (holderOf(this.#lease) === this.#identity) continue;
        reason = this.#lease ? 'another process took it' : 'it was deleted';
        break;
      } catch (error) {
        this.#log('warn', 'the Lease could not be renewed', { error: messageOf(error) });
      }
    }
    this.#heldUntil = 0;
    throw new DavitError(
      'lease-lost',
      `stopped, having lost the Lease ${this.#ref.namespace}/${this.#ref.name}: ${reason}`,
    );
  }

  /** Lets a standby take over without waiting for the Lease to expire. */
  async release(): Promise<void> {
    if (!this.isHeld) return;
    this.#heldUntil = 0;
    const patch = {
      metadata: { resourceVersion: this.#lease?.metadata.resourceVersion },
      spec: { holderIdentity: '' },
    };
    await this.#kube
      .patch(this.#ref, 'merge', patch, { signal: AbortSignal.timeout(2000), fieldManager: 'davit' })
      .catch((error: unknown) => this.#log('warn', 'the Lease is left to expire', { error: messageOf(error) }));
  }

  /** Writes over the Lease as it was last seen. False if it has changed since. */
  async #claim(signal: AbortSignal): Promise<boolean> {
    const { apiVersion, kind, namespace = '', name } = this.#ref;
    const known = this.#lease;
    const isOurs = holderOf(known) === this.#identity;
    const spec = {
      holderIdentity: this.#identity,
      leaseDurationSeconds: Math.ceil(this.#durationMs / 1000),
      acquireTime: isOurs ? textAt(known, 'spec', 'acquireTime') : microTime(),
      renewTime: microTime(),
      leaseTransitions: Number(valueAt(known, 'spec', 'leaseTransitions') ?? -1) + Number(!isOurs),
    };
    const options = { signal, fieldManager: 'davit', isUrgent: true };
    const sentAt = performance.now();
    try {
      this.#lease = await (known
        ? this.#kube.patch(
            this.#ref,
            'merge',
            { metadata: { resourceVersion: known.metadata.resourceVersion }, spec },
            options,
          )
        : this.#kube.create({ apiVersion, kind, metadata: { namespace, name }, spec }, options));
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
      if (error.blamed.resource === 'namespaces')
        await this.#kube.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }, options);
      return false;
    }
    // The last third is for writes in flight to land before anyone else begins.
    this.#heldUntil = sentAt + (this.#durationMs * 2) / 3;
    return true;
  }
}

const writes = new Set<string | symbol>(['create', 'replace', 'apply', 'patch', 'delete']);

/** A client, with those that it impersonates, that refuses every write once `mayWrite` says no. */
export function fenced(kube: Kube, mayWrite: () => boolean): Kube {
  const refuse = (): Promise<never> => Promise.reject(new DavitError('stopped', 'the controller has stopped writing'));
  return new Proxy(kube, {
    get(target, name) {
      if (name === 'impersonate') return (user: string) => fenced(target.impersonate(user), mayWrite);
      return writes.has(name) && !mayWrite() ? refuse : Reflect.get(target, name);
    },
  });
}
