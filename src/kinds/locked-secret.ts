import { DavitError } from '../base/error.ts';
import { createLimiter } from '../base/limit.ts';
import { hasStatus } from '../kube/errors.ts';
import type { KubeObject, ObjectRef } from '../kube/types.ts';
import { isEqual } from '../release/objects/compare.ts';
import { changesWithin, Lease, lockExpiresAfterMs, newHolder, renewEveryMs } from '../release/records/lease.ts';
import type { Revision } from '../release/records/record.ts';
import { encodeLock, lockAnnotation, recordRef } from '../release/records/secret.ts';
import { createNamespace } from '../release/rollout/namespace.ts';
import type { Session } from '../release/session.ts';
import type { ReleaseRef } from '../release/types.ts';

const writeAttempts = 5;

export interface SecretContent {
  type: string;
  labels: Record<string, string>;
  data: Record<string, string>;
}

export async function headOf(session: Session, release: ReleaseRef): Promise<Revision | undefined> {
  return (await session.records.history(release)).revisions.at(-1);
}

/** The run that is at work on the Secret's resource, or that died at it. */
export function holderOf(secret: KubeObject | undefined): string | undefined {
  return secret?.metadata.annotations?.[lockAnnotation]?.split(' ')[0];
}

function isReleasedWith(secret: KubeObject | undefined, content: SecretContent | undefined): boolean {
  return !holderOf(secret) && isEqual(secret?.data, content?.data);
}

/** A run that was killed holds its releases' locks too. Watching them meanwhile saves waiting for each one in turn. */
async function outlastLocks(session: Session, releases: readonly ReleaseRef[], signal: AbortSignal): Promise<void> {
  const outlast = async (release: ReleaseRef): Promise<void> => {
    const head = await headOf(session, release);
    if (!head?.holder) return;
    const seen = { ...recordRef(head), resourceVersion: head.resourceVersion };
    await changesWithin(session.watches, seen, lockExpiresAfterMs, signal);
  };
  // Whatever goes wrong here is met again, and reported, by the work on that release.
  await Promise.allSettled(releases.map(outlast));
}

/** The Secret once no live run holds it. `onWait` is told once if there is something to wait for. */
export async function readQuietSecret(
  session: Session,
  ref: ObjectRef,
  {
    signal,
    onWait,
    releasesOf,
  }: { signal: AbortSignal; onWait: () => void; releasesOf: (secret: KubeObject) => readonly ReleaseRef[] },
): Promise<KubeObject | undefined> {
  for (let isFirst = true; ; isFirst = false) {
    const secret = await session.kube.get(ref, { signal });
    if (!secret || !holderOf(secret)) return secret;
    if (isFirst) onWait();
    const seen = { ...ref, resourceVersion: secret.metadata.resourceVersion ?? '' };
    const moved = new AbortController();
    const releases = outlastLocks(session, releasesOf(secret), AbortSignal.any([signal, moved.signal]));
    try {
      if (await changesWithin(session.watches, seen, lockExpiresAfterMs, signal)) continue;
      await releases;
      return secret;
    } finally {
      moved.abort();
    }
  }
}

/** Another run wrote the Secret between this run's read and its first write. */
export class SecretRace extends DavitError {}

/**
 * Writes a resource's own Secret. The first write takes the lock, provided that the Secret is still the one that was read,
 * so a run that has nothing to record needs no lock.
 */
export class LockedSecret {
  readonly #session: Session;
  readonly #ref: ObjectRef;
  readonly #subject: string;
  readonly #snapshot: () => SecretContent;
  readonly #holder = newHolder();
  readonly #inTurn = createLimiter(1);
  readonly #lost = new AbortController();
  #resourceVersion: string | undefined;
  #lease: Lease | undefined;

  /** `subject` is whose Secret it is, such as `the Stack shop/web`. */
  constructor(
    session: Session,
    { ref, subject, resourceVersion }: { ref: ObjectRef; subject: string; resourceVersion: string | undefined },
    snapshot: () => SecretContent,
  ) {
    this.#session = session;
    this.#ref = ref;
    this.#subject = subject;
    this.#resourceVersion = resourceVersion;
    this.#snapshot = snapshot;
  }

  get holder(): string {
    return this.#holder;
  }

  get isHeld(): boolean {
    return this.#lease !== undefined;
  }

  /** Aborted once another run may be at work on the resource. Read it anew before each write. */
  get signal(): AbortSignal {
    if (this.#lease?.signal.aborted) this.#lost.abort(this.#lease.signal.reason);
    return this.#lost.signal;
  }

  save(): Promise<void> {
    return this.#inTurn(async () => {
      let sentAt = performance.now();
      await this.#write(encodeLock(this.#holder), this.#snapshot());
      if (this.#lease) return this.#lease.renewed(sentAt);
      if (performance.now() - sentAt >= renewEveryMs) {
        // A queue or a missing namespace used up the lock's time, so renew it before counting on it.
        sentAt = performance.now();
        await this.#write(encodeLock(this.#holder));
      }
      const lease = new Lease(this.#subject, sentAt, () => this.#renew(lease));
      lease.signal.addEventListener('abort', () => this.#lease === lease && this.#lost.abort(lease.signal.reason));
      this.#lease = lease;
    });
  }

  /** Writes the outcome and lets go in one step. */
  release(): Promise<void> {
    return this.#inTurn(() => {
      const content = this.#snapshot();
      return this.#end(this.#write(null, content), (now) => isReleasedWith(now, content));
    });
  }

  /** Deletes the Secret, and the lock with it. */
  discard(): Promise<void> {
    return this.#inTurn(() => {
      const options = { signal: this.signal, resourceVersion: this.#resourceVersion };
      return this.#end(this.#session.kube.delete(this.#ref, options), (now) => !now);
    });
  }

  /** Stops renewing. A lock that was not released expires. */
  abandon(): void {
    const lease = this.#lease;
    this.#lease = undefined;
    lease?.lose('it was given up');
  }

  /** The last write may have landed although the lock ran out before its reply came. The work is then done. */
  async #end(write: Promise<unknown>, hasLanded: (now: KubeObject | undefined) => boolean): Promise<void> {
    try {
      await write;
    } catch (error) {
      const isLoss = this.isHeld && error === this.signal.reason;
      if (!isLoss || !(await this.#session.kube.get(this.#ref).then(hasLanded, () => false))) throw error;
    } finally {
      this.abandon();
    }
  }

  /** A renewal that was queued behind the last write must not take the lock again. */
  #renew(lease: Lease): Promise<void> {
    return this.#inTurn(async () => {
      if (this.#lease !== lease) return;
      const sentAt = performance.now();
      await this.#write(encodeLock(this.#holder));
      lease.renewed(sentAt);
    });
  }

  /** Without `content` it only renews, which costs the same however large the Secret is. */
  async #write(lock: string | null, content?: SecretContent): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const { signal } = this;
      signal.throwIfAborted();
      try {
        this.#resourceVersion = (await this.#send(content, lock, signal)).metadata.resourceVersion;
        return;
      } catch (error) {
        if (!hasStatus(error, 404, 409) || attempt === writeAttempts) throw error;
        if (this.#resourceVersion === undefined && hasStatus(error, 404)) {
          await createNamespace({
            session: this.#session,
            release: { name: this.#ref.name, namespace: this.#ref.namespace ?? '' },
          });
          continue;
        }
      }
      // A backup tool's label, or an earlier write of ours whose reply was lost, takes no lock away.
      const now = await this.#session.kube.get(this.#ref, { signal });
      if (lock === null && isReleasedWith(now, content)) return;
      if (holderOf(now) === this.#holder) this.#resourceVersion = now?.metadata.resourceVersion;
      else if (this.#lease)
        this.#lease.lose(now ? 'another run took it over' : `the Secret ${this.#ref.name} was deleted`);
      else this.#lost.abort(new SecretRace('raced', `other runs keep changing ${this.#subject}`));
    }
  }

  #send(content: SecretContent | undefined, lock: string | null, signal: AbortSignal): Promise<KubeObject> {
    const { kube } = this.#session;
    const { apiVersion, kind, name, namespace } = this.#ref;
    const { type, labels, data } = content ?? {};
    const resourceVersion = this.#resourceVersion;
    const options = { signal, isUrgent: true, metadataOnly: true };
    if (resourceVersion !== undefined) {
      const patch = { metadata: { resourceVersion, annotations: { [lockAnnotation]: lock } }, data };
      return kube.patch(this.#ref, 'merge', patch, options);
    }
    const annotations = lock === null ? undefined : { [lockAnnotation]: lock };
    const metadata = { name, namespace, labels, annotations };
    return kube.create({ apiVersion, kind, type, metadata, data }, options);
  }
}
