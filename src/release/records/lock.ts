import { createLimiter } from '../../base/limit.ts';
import { releaseKey } from '../types.ts';
import { Lease, newHolder, renewEveryMs, takenOver } from './lease.ts';
import { isUnderWay, type Progress, type ReleaseRecord, type Revision, type RevisionState } from './record.ts';
import { isRace, type NewRevision, type RecordStore, type StoredRevision } from './store.ts';

/** The right to change a release, held on its newest record and renewed until released. */
export class Lock {
  readonly holder: string;
  readonly #store: RecordStore;
  readonly #lease: Lease;
  readonly #inTurn = createLimiter(1);
  #revision: StoredRevision;

  private constructor(store: RecordStore, revision: StoredRevision, sentAt: number) {
    this.#store = store;
    this.holder = revision.holder as string;
    this.#revision = revision;
    this.#lease = new Lease(`the release ${releaseKey(revision)}`, sentAt, () => this.#write({ holder: this.holder }));
  }

  /** The write is not abortable: a caller that gave up on it could not know whether it had left a lock behind. */
  static create(store: RecordStore, revision: NewRevision): Promise<Lock> {
    return Lock.#acquire(store, (holder) => store.create(revision, holder));
  }

  /** Takes the lock on a record that has not changed since `revision` was read. */
  static take(store: RecordStore, revision: StoredRevision, record?: ReleaseRecord): Promise<Lock> {
    return Lock.#acquire(store, (holder) => store.update(revision, { record, holder }, {}));
  }

  static async #acquire(store: RecordStore, write: (holder: string) => Promise<StoredRevision>): Promise<Lock> {
    const sentAt = performance.now();
    const revision = await write(newHolder());
    const answeredAt = performance.now();
    if (answeredAt - sentAt < renewEveryMs) return new Lock(store, revision, sentAt);
    // Retries or a large record used up the lock's time, so renew it before counting on it.
    return new Lock(store, await store.update(revision, { holder: revision.holder }, {}), answeredAt);
  }

  get revision(): StoredRevision {
    return this.#revision;
  }

  get signal(): AbortSignal {
    return this.#lease.signal;
  }

  save(record: ReleaseRecord, progress?: Progress): Promise<void> {
    const { state } = this.#revision;
    const noted = progress && { ...state, progress: { ...state.progress, ...progress } };
    return this.#write({ record, state: noted, holder: this.holder });
  }

  /** Writes the outcome and lets go in one step. */
  async release(record: ReleaseRecord): Promise<void> {
    const { progress, ...state } = this.#revision.state;
    const dropsProgress = progress && !isUnderWay(record.info.status);
    try {
      await this.#write({ record, state: dropsProgress ? state : undefined, holder: null });
    } catch (error) {
      const now = await this.#lookAfterLoss(error);
      if (now?.uid !== this.#revision.uid || now.holder || now.status !== record.info.status) throw error;
      this.#revision = { ...this.#revision, ...now, record };
    } finally {
      this.abandon();
    }
  }

  /** Deletes the record, and the lock with it. */
  async discard(): Promise<void> {
    try {
      await this.#inTurn(() => this.#store.remove(this.#revision, { signal: this.signal }));
    } catch (error) {
      if (await this.#lookAfterLoss(error)) throw error;
    } finally {
      this.abandon();
    }
  }

  /** Stops renewing. A lock that was not released expires. */
  abandon(): void {
    this.#lease.lose('it was given up');
  }

  /** The last write may have landed although the lock ran out before its reply came. The work is then done. */
  async #lookAfterLoss(error: unknown): Promise<Revision | undefined> {
    if (error !== this.signal.reason) throw error;
    return this.#store.peek(this.#revision, {}).catch(() => Promise.reject(error));
  }

  #write(change: { record?: ReleaseRecord; state?: RevisionState; holder: string | null }): Promise<void> {
    return this.#inTurn(async () => {
      for (let attempt = 1; ; attempt++) {
        const { signal } = this;
        signal.throwIfAborted();
        const sentAt = performance.now();
        try {
          this.#revision = await this.#store.update(this.#revision, change, { signal });
          return change.holder === null ? this.abandon() : this.#lease.renewed(sentAt);
        } catch (error) {
          if (!isRace(error)) throw error;
          // A backup tool's label, or an earlier write of ours whose reply was lost, takes no lock away.
          const now = await this.#store.peek(this.#revision, { signal });
          if (now?.holder !== this.holder || attempt === 5) this.#lease.lose(takenOver);
          else this.#revision = { ...this.#revision, resourceVersion: now.resourceVersion };
        }
      }
    });
  }
}
