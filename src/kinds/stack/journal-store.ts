import { gunzipSync, gzipSync } from 'node:zlib';
import { DavitError } from '../../base/error.ts';
import { textAt } from '../../base/json.ts';
import { createLimiter } from '../../base/limit.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { KubeObject, ObjectRef } from '../../kube/types.ts';
import { changesWithin, Lease, lockExpiresAfterMs, newHolder } from '../../release/records/lease.ts';
import type { Revision } from '../../release/records/record.ts';
import { encodeLock, lockAnnotation, recordRef, secretRef } from '../../release/records/secret.ts';
import { createNamespace } from '../../release/rollout/namespace.ts';
import type { Session } from '../../release/session.ts';
import { type ReleaseRef, releaseKey } from '../../release/types.ts';
import { emptyJournal, type Journal, knownEntries } from './journal.ts';

export const stackLabel = 'davit.dev/stack';
const journalFormat = 1;
const largestJournal = 32 * 2 ** 20;
const writeAttempts = 5;

export interface StoredJournal {
  journal: Journal;
  /** Absent if the Stack has no journal yet. */
  resourceVersion?: string;
  /** The run that is at work on the Stack, or that died at it. */
  holder?: string;
}

export async function headOf(session: Session, release: ReleaseRef): Promise<Revision | undefined> {
  return (await session.records.history(release)).revisions.at(-1);
}

export function journalRef({ name, namespace }: ReleaseRef): ObjectRef {
  return secretRef(namespace, `dev.davit.stack.${name}`);
}

export function holderOf(secret: KubeObject | undefined): string | undefined {
  return secret?.metadata.annotations?.[lockAnnotation]?.split(' ')[0];
}

export function decodeJournal(secret: KubeObject): Journal {
  const { name, namespace } = secret.metadata;
  let stored: Journal & { format: number };
  try {
    const packed = Buffer.from(textAt(secret, 'data', 'journal') ?? '', 'base64');
    stored = JSON.parse(gunzipSync(packed, { maxOutputLength: largestJournal }).toString());
  } catch (cause) {
    throw new DavitError('corrupt-journal', `the Secret ${namespace}/${name} does not hold a Stack's journal`, {
      hint: 'Restore it from a backup, or delete it: the next rollout then starts from the releases as they are.',
      cause,
    });
  }
  const { format, ...journal } = stored;
  if (format <= journalFormat) return journal;
  throw new DavitError('newer-format', `a newer Davit wrote the Secret ${namespace}/${name}`, {
    hint: 'Upgrade Davit.',
  });
}

export async function readJournal(session: Session, stack: ReleaseRef, signal?: AbortSignal): Promise<StoredJournal> {
  const secret = await session.kube.get(journalRef(stack), { signal });
  if (!secret) return { journal: emptyJournal() };
  return { journal: decodeJournal(secret), resourceVersion: secret.metadata.resourceVersion, holder: holderOf(secret) };
}

/** A run that was killed holds its members' locks too. Watching them meanwhile saves waiting for each one in turn. */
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

/** The journal once no live run holds it. `onWait` is told once if there is something to wait for. */
export async function readQuietJournal(
  session: Session,
  stack: ReleaseRef,
  signal: AbortSignal,
  onWait: () => void,
): Promise<StoredJournal> {
  for (let isFirst = true; ; isFirst = false) {
    const stored = await readJournal(session, stack, signal);
    const { holder, resourceVersion = '' } = stored;
    if (!holder) return stored;
    if (isFirst) onWait();
    const seen = { ...journalRef(stack), resourceVersion };
    const moved = new AbortController();
    const members = outlastLocks(session, knownEntries(stored.journal), AbortSignal.any([signal, moved.signal]));
    try {
      if (await changesWithin(session.watches, seen, lockExpiresAfterMs, signal)) continue;
      await members;
      return stored;
    } finally {
      moved.abort();
    }
  }
}

/** Another run wrote the journal between this run's read and its first write. */
export class JournalRace extends DavitError {}

/**
 * Writes a Stack's journal. The first write takes the lock, provided that the journal is still the one that was read,
 * so a run that has nothing to record needs no lock.
 */
export class JournalWriter {
  readonly #session: Session;
  readonly #stack: ReleaseRef;
  readonly #snapshot: () => Journal;
  readonly #holder = newHolder();
  readonly #inTurn = createLimiter(1);
  readonly #lost = new AbortController();
  #resourceVersion: string | undefined;
  #lease: Lease | undefined;

  constructor(session: Session, stack: ReleaseRef, { resourceVersion }: StoredJournal, snapshot: () => Journal) {
    this.#session = session;
    this.#stack = stack;
    this.#resourceVersion = resourceVersion;
    this.#snapshot = snapshot;
  }

  get isHeld(): boolean {
    return this.#lease !== undefined;
  }

  /** Aborted once another run may be at work on the Stack. Read it anew before each write. */
  get signal(): AbortSignal {
    if (this.#lease?.signal.aborted) this.#lost.abort(this.#lease.signal.reason);
    return this.#lost.signal;
  }

  save(): Promise<void> {
    return this.#inTurn(async () => {
      const sentAt = performance.now();
      await this.#write(encodeLock(this.#holder));
      if (this.#lease) return this.#lease.renewed(sentAt);
      const lease = new Lease(`the Stack ${releaseKey(this.#stack)}`, sentAt, () => this.#renew(lease));
      lease.signal.addEventListener('abort', () => this.#lease === lease && this.#lost.abort(lease.signal.reason));
      this.#lease = lease;
    });
  }

  /** Writes the outcome and lets go in one step. */
  release(): Promise<void> {
    return this.#inTurn(() => this.#write(null).finally(() => this.abandon()));
  }

  /** Deletes the journal, and the lock with it. */
  discard(): Promise<void> {
    return this.#inTurn(async () => {
      const options = { signal: this.signal, resourceVersion: this.#resourceVersion };
      await this.#session.kube.delete(journalRef(this.#stack), options).finally(() => this.abandon());
    });
  }

  /** Stops renewing. A lock that was not released expires. */
  abandon(): void {
    const lease = this.#lease;
    this.#lease = undefined;
    lease?.lose('it was given up');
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

  async #write(lock: string | null): Promise<void> {
    const journal = gzipSync(JSON.stringify({ format: journalFormat, ...this.#snapshot() })).toString('base64');
    for (let attempt = 1; ; attempt++) {
      const { signal } = this;
      signal.throwIfAborted();
      try {
        this.#resourceVersion = (await this.#send(journal, lock, signal)).metadata.resourceVersion;
        return;
      } catch (error) {
        if (!hasStatus(error, 404, 409) || attempt === writeAttempts) throw error;
        if (this.#resourceVersion === undefined && hasStatus(error, 404)) {
          await createNamespace({ session: this.#session, release: this.#stack });
          continue;
        }
      }
      // A backup tool's label, or an earlier write of ours whose reply was lost, takes no lock away.
      const now = await this.#session.kube.get(journalRef(this.#stack), { signal });
      if (lock === null && !holderOf(now) && textAt(now, 'data', 'journal') === journal) return;
      if (holderOf(now) === this.#holder) this.#resourceVersion = now?.metadata.resourceVersion;
      else if (this.#lease) this.#lease.lose(now ? 'another run took it over' : 'its journal was deleted');
      else this.#lost.abort(new JournalRace('raced', `other runs keep changing the Stack ${releaseKey(this.#stack)}`));
    }
  }

  #send(journal: string, lock: string | null, signal: AbortSignal): Promise<KubeObject> {
    const { kube } = this.#session;
    const { name, namespace, ...type } = journalRef(this.#stack);
    const resourceVersion = this.#resourceVersion;
    if (resourceVersion !== undefined) {
      const patch = { metadata: { resourceVersion, annotations: { [lockAnnotation]: lock } }, data: { journal } };
      return kube.patch(journalRef(this.#stack), 'merge', patch, { signal });
    }
    const annotations = lock === null ? undefined : { [lockAnnotation]: lock };
    const metadata = { name, namespace, labels: { [stackLabel]: this.#stack.name }, annotations };
    return kube.create({ ...type, type: 'davit.dev/stack.v1', metadata, data: { journal } }, { signal });
  }
}
