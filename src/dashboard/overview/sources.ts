// Everything that the overview watches.
import { messageOf } from '../../base/error.ts';
import { holderOf } from '../../kinds/locked-secret.ts';
import { sharedNamespace } from '../../kinds/package/ledger.ts';
import { decodeStored, storesLabel } from '../../kinds/stored.ts';
import type { Journal } from '../../kinds/stack/journal.ts';
import { decodeJournal, journalRef, stackLabel } from '../../kinds/stack/journal-store.ts';
import type { KubeObject, Selection } from '../../kube/types.ts';
import { listedRevision, recordsIn } from '../../release/inspect/list.ts';
import { judge } from '../../release/readiness/rules.ts';
import type { Revision } from '../../release/records/record.ts';
import type { ReleaseRef } from '../../release/types.ts';
import { apiGroup, apiVersion } from '../../spec/fields.ts';
import { resourceKinds } from '../../spec/kinds.ts';
import type { Place } from '../api.ts';
import type { Context } from '../context.ts';
import { Watched } from './watched.ts';

const workloadKinds = ['Deployment', 'StatefulSet', 'DaemonSet'];

/** What Davit keeps in a Secret for one resource. */
export interface Kept<T> extends Place {
  /** `stack`, or the sort of a stored document, such as `package`. */
  sort: string;
  content?: T;
  /** Why there is no content. */
  problem?: string;
  updated: string | undefined;
  isLocked: boolean;
  /** When this version was first seen, by `performance.now`. */
  seenAt: number;
}

export type SeenRevision = Revision & Pick<Kept<unknown>, 'seenAt'>;

/** A workload that is not ready. */
interface Ailment {
  release: string;
  message: string;
}

function keptIn<T>(secret: KubeObject, sort: string, name: string, decode: (secret: KubeObject) => T): Kept<T> {
  const { namespace = '', managedFields = [], creationTimestamp } = secret.metadata;
  const times = managedFields.flatMap(({ time }) => time ?? []).sort();
  const updated = times.at(-1) ?? creationTimestamp;
  const kept = { sort, name, namespace, updated, isLocked: holderOf(secret) !== undefined, seenAt: performance.now() };
  try {
    return { ...kept, content: decode(secret) };
  } catch (error) {
    return { ...kept, problem: messageOf(error) };
  }
}

function revisionIn(secret: KubeObject): SeenRevision | undefined {
  const revision = listedRevision(secret);
  return revision && { ...revision, seenAt: performance.now() };
}

function journalIn(secret: KubeObject): Kept<Journal> | undefined {
  const name = secret.metadata.labels?.[stackLabel] ?? '';
  const isJournal = journalRef({ name, namespace: '' }).name === secret.metadata.name;
  return isJournal ? keptIn(secret, 'stack', name, decodeJournal) : undefined;
}

function documentIn(secret: KubeObject): Kept<unknown> {
  const { name, labels } = secret.metadata;
  return keptIn(secret, labels?.[storesLabel] ?? '', name.split('.').slice(2).join('.'), decodeStored);
}

function ailmentIn(workload: KubeObject): Ailment | undefined {
  const { name, annotations = {}, deletionTimestamp } = workload.metadata;
  const { state, message } = judge(workload, {});
  if (state === 'ready' || deletionTimestamp) return undefined;
  const release = `${annotations['meta.helm.sh/release-namespace']}/${annotations['meta.helm.sh/release-name']}`;
  return { release, message: `${workload.kind} ${name}: ${message}` };
}

export class Sources {
  readonly records: Watched<SeenRevision>;
  /** These are most of the records, and one is seldom the newest of its release. */
  readonly superseded: Watched<SeenRevision>;
  readonly journals: Watched<Kept<Journal>>;
  readonly documents: Watched<Kept<unknown>>[];
  readonly resources: Map<string, Watched<KubeObject>>;
  readonly ailments: Watched<Ailment>[];
  /** By kind, the names of the objects without which a release serves nothing. */
  readonly present: ReadonlyMap<string, Watched<true>>;
  /** The overview is whole once these have listed. */
  readonly essential: Watched<unknown>[];
  readonly #later: Watched<unknown>[];

  constructor(context: Context, onChange: () => void) {
    const watch = <T>(selection: Selection, reduce: (object: KubeObject) => T | undefined): Watched<T> =>
      new Watched(context, selection, reduce, onChange);
    const records = (selector: string): Watched<SeenRevision> =>
      watch({ ...recordsIn(undefined, selector), metadataOnly: true }, revisionIn);
    const secrets = (labelSelector: string, namespace?: string): Selection => ({
      apiVersion: 'v1',
      kind: 'Secret',
      labelSelector,
      namespace,
    });
    this.records = records('status!=superseded');
    this.superseded = records('status=superseded');
    this.journals = watch(secrets(stackLabel), journalIn);
    const documents = watch(secrets(storesLabel), documentIn);
    // A user who sees one namespace may still see the packages that are installed for the whole cluster.
    const shared = watch(secrets(storesLabel, sharedNamespace), documentIn);
    this.documents = [shared, documents];
    this.resources = new Map(resourceKinds.map(({ kind }) => [kind, watch({ apiVersion, kind }, (object) => object)]));
    this.ailments = workloadKinds.map((kind) =>
      watch({ apiVersion: 'apps/v1', kind, labelSelector: 'app.kubernetes.io/managed-by=Helm' }, ailmentIn),
    );
    // An object that has lost Helm's label still exists, so these select on none.
    const vital = [
      ...workloadKinds.map((kind) => ({ apiVersion: 'apps/v1', kind })),
      { apiVersion: 'v1', kind: 'Service' },
    ];
    this.present = new Map(
      vital.map((type) => [type.kind, watch({ ...type, metadataOnly: true }, () => true as const)]),
    );
    const definitions = watch(
      { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', metadataOnly: true },
      ({ metadata: { name } }) => {
        if (name.endsWith(`.${apiGroup}`)) for (const watched of this.resources.values()) watched.wake();
      },
    );
    this.essential = [this.records, this.journals, documents, ...this.resources.values()];
    this.#later = [...this.ailments, ...this.present.values(), shared, this.superseded, definitions];
  }

  start(): void {
    for (const watched of this.essential) void watched.run();
  }

  /** Starts the other watches once they can no longer delay the first view. */
  startRest(): void {
    for (const watched of this.#later) void watched.run();
  }

  documentsOf<T>(sort: string): Kept<T>[] {
    const all = new Map(this.documents.flatMap(({ items }) => [...items]));
    return [...all.values()].filter((kept) => kept.sort === sort) as Kept<T>[];
  }

  isInView({ namespace, storageNamespace = namespace }: ReleaseRef): boolean {
    const { state, namespace: only = storageNamespace } = this.records;
    return state !== 'starting' && state !== 'forbidden' && only === storageNamespace;
  }

  /** The newest revision of each release, by `namespace/name`. */
  heads(): Map<string, SeenRevision> {
    const heads = new Map<string, SeenRevision>();
    for (const { items } of [this.records, this.superseded]) {
      for (const revision of items.values()) {
        const key = `${revision.namespace}/${revision.name}`;
        if (revision.version > (heads.get(key)?.version ?? 0)) heads.set(key, revision);
      }
    }
    return heads;
  }
}
