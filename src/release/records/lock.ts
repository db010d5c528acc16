import { randomBytes } from 'node:crypto';
import { DavitError } from '../../base/error.ts';
import { createLimiter } from '../../base/limit.ts';
import { releaseKey } from '../types.ts';
import type { ReleaseRecord, RevisionState } from './record.ts';
import { isRace, type RecordStore, type StoredRevision } from './store.ts';

const renewEveryMs = 4000;
/** A holder that has not renewed for this long stops writing. */
const giveUpAfterMs = 10_500;
/** Others take the lock once they have seen the record stand still for this long. No two clocks are compared. */
export const lockExpiresAfterMs = 13_000;

export interface NewRevision {
  record: ReleaseRecord;
  labels: Record<string, string>;
  state: RevisionState;
}

/** The right to change a release, held on its newest record and renewed until released. */
export class Lock {
  readonly #store: RecordStore;
  readonly #holder: string;
  readonly #lost = new AbortController();
  readonly #inTurn = createLimiter(1);
  #revision: StoredRevision;
  #renewedAt = 0;
  #renewal: NodeJS.Timeout | undefined;
  #expiry: NodeJS.Timeout | undefined;

  private constructor(store: RecordStore, revision: StoredRevision, sentAt: number) {
    this.#store = store;
    this.#holder = revision.holder as string;
    this.#revision = revision;
    this.#renewed(sentAt);
  }

  /** The write is not abortable: a caller that gave up on it could not know whether it had left a lock behind. */
  static async create(store: RecordStore, { record, labels, state }: NewRevision): Promise<Lock> {
    const sentAt = performance.now();
    const revision = await store.create(record, { labels, state, holder: newHolder() }, {});
    return Lock.#start(store, revision, sentAt);
  }

  /** Takes the lock on a record that has not changed since `revision` was read. */
  static async take(store: RecordStore, revision: StoredRevision, record?: ReleaseRecord): Promise<Lock> {
    const sentAt = performance.now();
    return Lock.#start(store, await store.update(revision, { record, holder: newHolder() }, {}), sentAt);
  }

  static async #start(store: RecordStore, revision: StoredRevision, sentAt: number): Promise<Lock> {
    if (performance.now() - sentAt < renewEveryMs) return new Lock(store, revision, sentAt);
    // Retries or a large record used up the lock's time, so renew it before counting on it.
    const renewedAt = performance.now();
    return new Lock(store, await store.update(revision, { holder: revision.holder }, {}), renewedAt);
  }

  get revision(): StoredRevision {
    return this.#revision;
  }

  /** Aborted once the lock may be someone else's. Reading it checks the clock, since a paused process misses timers. */
  get signal(): AbortSignal {
    if (performance.now() - this.#renewedAt >= giveUpAfterMs) this.#lose('it could not be renewed in time');
    return this.#lost.signal;
  }

  save(record: ReleaseRecord): Promise<void> {
    return this.#write({ record, holder: this.#holder });
  }

  /** Writes the outcome and lets go in one step. */
  async release(record: ReleaseRecord): Promise<void> {
    try {
      await this.#write({ record, holder: null });
    } finally {
      this.abandon();
    }
  }

  /** Deletes the record, and the lock with it. */
  async discard(): Promise<void> {
    try {
      await this.#inTurn(() => this.#store.remove(this.#revision, { signal: this.signal }));
    } finally {
      this.abandon();
    }
  }

  /** Stops renewing. A lock that was not released expires. */
  abandon(): void {
    this.#lose('it was given up');
  }

  #write(change: { record?: ReleaseRecord; holder: string | null }): Promise<void> {
    return this.#inTurn(async () => {
      for (let attempt = 1; ; attempt++) {
        const { signal } = this;
        signal.throwIfAborted();
        const sentAt = performance.now();
        try {
          this.#revision = await this.#store.update(this.#revision, change, { signal });
          if (change.holder === null) this.abandon();
          else this.#renewed(sentAt);
          return;
        } catch (error) {
          if (!isRace(error)) throw error;
          // A backup tool's label, or an earlier write of ours whose reply was lost, takes no lock away.
          const now = await this.#store.peek(this.#revision, { signal });
          if (now?.holder !== this.#holder || attempt === 5) this.#lose('another run took it over');
          else this.#revision = { ...this.#revision, resourceVersion: now.resourceVersion };
        }
      }
    });
  }

  #renewed(sentAt: number): void {
    if (this.#lost.signal.aborted) return;
    this.#renewedAt = sentAt;
    const elapsed = performance.now() - sentAt;
    this.#renewIn(renewEveryMs - elapsed);
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => this.#lose('it could not be renewed in time'), giveUpAfterMs - elapsed);
  }

  #renewIn(delayMs: number): void {
    clearTimeout(this.#renewal);
    if (this.#lost.signal.aborted) return;
    const renew = (): void => void this.#write({ holder: this.#holder }).catch(() => this.#renewIn(500));
    this.#renewal = setTimeout(renew, Math.max(0, delayMs));
  }

  #lose(reason: string): void {
    clearTimeout(this.#renewal);
    clearTimeout(this.#expiry);
    if (this.#lost.signal.aborted) return;
    const message = `stopped, having lost the lock on the release ${releaseKey(this.#revision)}: ${reason}`;
    this.#lost.abort(new DavitError('lock-lost', message, { hint: 'Run the same command again to finish the work.' }));
  }
}

function newHolder(): string {
  return randomBytes(9).toString('base64url');
}
