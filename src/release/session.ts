import { setMaxListeners } from 'node:events';
import { createLimiter, type Limiter } from '../base/limit.ts';
import type { Kube } from '../kube/types.ts';
import { createLiveReader, type LiveReader } from './cluster/live-reader.ts';
import { SharedWatches } from './cluster/shared-watches.ts';
import { RecordStore } from './records/store.ts';
import type { Renderer } from './render/job.ts';

/** Leaves the client room for lock renewals, which never queue here. */
const objectsInFlight = 32;

/** What the operations of one identity share: batched reads, watches and a bound on requests. */
export class Session {
  readonly kube: Kube;
  readonly records: RecordStore;
  readonly read: LiveReader;
  readonly watches: SharedWatches;
  readonly inTurn: Limiter = createLimiter(objectsInFlight);
  /** Undefined renders on this thread. */
  readonly renderer: Renderer | undefined;
  /** The release that is about to create each object, so that two releases of one run cannot both do so. */
  readonly claims = new Map<string, string>();
  readonly #closed = new AbortController();

  constructor(kube: Kube, renderer?: Renderer) {
    setMaxListeners(0, this.#closed.signal);
    this.kube = kube;
    this.renderer = renderer;
    this.records = new RecordStore(kube, this.#closed.signal);
    this.read = createLiveReader(kube, this.#closed.signal);
    this.watches = new SharedWatches(kube);
  }

  /** Ends the watches. The client stays open. */
  close(): void {
    this.#closed.abort();
    this.watches.close();
  }
}

export async function inSession<T>(kube: Kube, work: (session: Session) => Promise<T>): Promise<T> {
  const session = new Session(kube);
  try {
    return await work(session);
  } finally {
    session.close();
  }
}
