// Finds what has been deleted from under a release. Only its manifest says what should be there.
import { textAt } from '../../base/json.ts';
import { manifestObjects } from '../../release/inspect/masking.ts';
import type { Revision } from '../../release/records/record.ts';
import { RecordStore } from '../../release/records/store.ts';
import type { Place } from '../api.ts';
import type { Context } from '../context.ts';
import type { Sources } from './sources.ts';

/** Few, so that the page's own requests are not kept waiting. */
const recordsInFlight = 2;
const retryMs = 60_000;

interface Expected {
  objects: (Place & { kind: string })[];
  staleAt: number;
}

export class Absences {
  /** By the record's UID. */
  readonly #expected = new Map<string, Expected>();
  readonly #store: RecordStore;
  readonly #signal: AbortSignal;
  readonly #present: Sources['present'];
  readonly #onChange: () => void;
  #waiting: Revision[] = [];
  #readers = 0;

  constructor({ kube, signal }: Context, present: Sources['present'], onChange: () => void) {
    this.#store = new RecordStore(kube, signal);
    this.#signal = signal;
    this.#present = present;
    this.#onChange = onChange;
  }

  /** Says what is missing. What no watch covers is not. */
  of({ uid, status }: Revision): string | undefined {
    if (status !== 'deployed') return undefined;
    const missing = this.#expected.get(uid)?.objects.find(({ kind, namespace, name }) => {
      const watched = this.#present.get(kind);
      const isCovered = watched?.state === 'live' && (watched.namespace ?? namespace) === namespace;
      return isCovered && !watched.items.has(`${namespace}/${name}`);
    });
    return missing && `${missing.kind} ${missing.name}: it does not exist`;
  }

  /** What has changed last is read first, even while the rest is still being read. */
  catchUp(heads: readonly Revision[]): void {
    const deployed = new Map(heads.flatMap((head) => (head.status === 'deployed' ? [[head.uid, head]] : [])));
    for (const [uid, { staleAt }] of this.#expected)
      if (!deployed.has(uid) || staleAt < performance.now()) this.#expected.delete(uid);
    this.#waiting = [...deployed.values()]
      .filter(({ uid }) => !this.#expected.has(uid))
      .sort((a, b) => a.modifiedAt.getTime() - b.modifiedAt.getTime());
    while (this.#readers < recordsInFlight && this.#waiting.length > 0) void this.#work();
  }

  async #work(): Promise<void> {
    this.#readers++;
    for (let head = this.#waiting.pop(); head && !this.#signal.aborted; head = this.#waiting.pop()) {
      const pending = { objects: [], staleAt: performance.now() + retryMs };
      this.#expected.set(head.uid, pending);
      // A record that cannot be read has a row that says so.
      this.#expected.set(head.uid, await this.#read(head).catch(() => pending));
      if (this.of(head)) this.#onChange();
    }
    this.#readers--;
  }

  async #read(head: Revision): Promise<Expected> {
    const { record } = await this.#store.load(head, { signal: this.#signal });
    const objects = manifestObjects(record.manifest ?? '').flatMap((object) => {
      const [kind = '', name] = [textAt(object, 'kind'), textAt(object, 'metadata', 'name')];
      const namespace = textAt(object, 'metadata', 'namespace') || record.namespace;
      // Knative also has a Service.
      const isWatched = this.#present.get(kind)?.selection.apiVersion === (textAt(object, 'apiVersion') ?? '');
      return isWatched && name ? { kind, namespace, name } : [];
    });
    // A part of a string keeps the whole manifest in memory, and a copy does not.
    return { objects: structuredClone(objects), staleAt: Number.POSITIVE_INFINITY };
  }
}
