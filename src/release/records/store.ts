import { DavitError } from '../../base/error.ts';
import { valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { hasStatus } from '../../kube/errors.ts';
import { refOf } from '../../kube/refs.ts';
import type { CallOptions, Kube, KubeObject } from '../../kube/types.ts';
import { createBatcher } from '../cluster/batch.ts';
import { type ReleaseRef, releaseKey } from '../types.ts';
import { decodeRecord, encodeNewRecord, encodeRecord, joinRecord, type OverflowPointer, overflowOf } from './codec.ts';
import type { LoadedRevision, ReleaseRecord, Revision, RevisionState } from './record.ts';
import {
  encodeLock,
  encodeState,
  lockAnnotation,
  overflowRef,
  recordRef,
  recordType,
  revisionOf,
  stateAnnotation,
} from './secret.ts';

/** Keeps a label selector well within the length of a URL. */
const namesPerList = 100;
const labelValue = /^[a-z\d]([-a-z\d.]{0,61}[a-z\d])?$/;

export interface History {
  /** Oldest first. */
  revisions: Revision[];
  /** The metadata of the release's overflow Secrets, left-over ones included. */
  overflow: KubeObject[];
}

export interface StoredRevision extends LoadedRevision {
  pointer?: OverflowPointer;
}

export interface NewRevision {
  record: ReleaseRecord;
  labels: Record<string, string>;
  state: RevisionState;
  storageNamespace?: string;
}

/** Someone else wrote the release's records first. Looking again mends it. */
export function raceError(release: ReleaseRef): DavitError {
  return new DavitError('raced', `another run changed the release ${releaseKey(release)} at the same time`);
}

export function isRace(error: unknown): boolean {
  return error instanceof DavitError && error.code === 'raced';
}

export function isPartOf(overflow: KubeObject, revision: StoredRevision | undefined): boolean {
  return overflow.metadata.name.split('.').at(-2) === revision?.pointer?.id;
}

const dataOf = (secret: KubeObject | undefined, key: string): string | undefined =>
  valueAt(secret, 'data', key) as string | undefined;

/** Helm's release records. Each write is a create, or names the version of the Secret that it replaces. */
export class RecordStore {
  readonly #kube: Kube;
  readonly #history: (group: string, release: ReleaseRef) => Promise<History>;

  constructor(kube: Kube, signal: AbortSignal) {
    this.#kube = kube;
    this.#history = createBatcher(async (releases) => {
      const histories = new Map(releases.map(({ name }): [string, History] => [name, { revisions: [], overflow: [] }]));
      // A name that no label can hold has no records, and in the selector it would fail the list for all the others.
      const names = [...histories.keys()].filter((name) => labelValue.test(name));
      const namespace = releases[0]?.namespace;
      while (names.length > 0) {
        const labelSelector = `owner in (helm,davit),name in (${names.splice(0, namesPerList).join(',')})`;
        const selection = { apiVersion: 'v1', kind: 'Secret', namespace, labelSelector, metadataOnly: true };
        for (const secret of (await kube.list(selection, { signal })).items) {
          const history = histories.get(secret.metadata.labels?.name ?? '');
          const revision = revisionOf(secret);
          if (revision) history?.revisions.push(revision);
          else if (secret.metadata.name.startsWith('dev.davit.overflow.')) history?.overflow.push(secret);
        }
      }
      for (const { revisions } of histories.values()) revisions.sort((a, b) => a.version - b.version);
      return releases.map(({ name }) => histories.get(name) as History);
    });
  }

  history(release: ReleaseRef): Promise<History> {
    const namespace = release.storageNamespace ?? release.namespace;
    return this.#history(namespace, { name: release.name, namespace });
  }

  async peek(ref: ReleaseRef & { version: number }, options: CallOptions): Promise<Revision | undefined> {
    const secret = await this.#kube.get(recordRef(ref), { ...options, metadataOnly: true });
    return secret && revisionOf(secret);
  }

  /** The revision as it is now, which may be newer than what the history showed. */
  async load(ref: ReleaseRef & { version: number }, options: CallOptions): Promise<StoredRevision> {
    const secret = await this.#kube.get(recordRef(ref), options);
    const revision = secret && revisionOf(secret);
    if (!revision) throw raceError(ref);
    const secretName = `${ref.namespace}/${secret.metadata.name}`;
    const head = decodeRecord(dataOf(secret, 'release'), secretName);
    const pointer = overflowOf(head);
    if (!pointer) return { ...revision, record: head };
    const parts = await mapLimited([...Array(pointer.parts).keys()], 4, async (part) =>
      dataOf(await this.#kube.get(overflowRef(ref, pointer.id, part), options), 'part'),
    );
    if (parts.every((part) => part !== undefined)) {
      const bytes = parts.map((part) => Buffer.from(part, 'base64'));
      return { ...revision, pointer, record: joinRecord(head, pointer, bytes) };
    }
    // Helm prunes and copies heads without a thought for their overflow, and no operation needs the chart's files.
    if (pointer.moved === 'files') return { ...revision, record: { ...head, chart: { ...head.chart, files: null } } };
    throw new DavitError('corrupt-record', `a Secret that holds part of the record ${secretName} is missing`, {
      hint: `Restore the Secrets named ${overflowRef(ref, pointer.id, 0).name.slice(0, -1)}* from a backup.`,
    });
  }

  /** Creating the next revision is what takes the lock: only one run can. */
  async create({ record, storageNamespace, ...marks }: NewRevision, holder: string): Promise<StoredRevision> {
    const place = { name: record.name, namespace: storageNamespace ?? record.namespace, version: record.version };
    const { data, overflow } = encodeNewRecord(record);
    const parts = (overflow?.parts ?? []).map((bytes, part): KubeObject => {
      const { name, namespace } = overflowRef(place, overflow?.pointer.id ?? '', part);
      const labels = { owner: 'davit', name: record.name, version: String(record.version) };
      const content = { type: 'davit.dev/overflow.v1', data: { part: bytes.toString('base64') } };
      return { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace, labels }, ...content };
    });
    await mapLimited(parts, 4, (part) => this.#kube.apply(part));
    const { name, namespace } = recordRef(place);
    const labels = { ...marks.labels, ...labelsOf(record), createdAt: unixTime() };
    const annotations = {
      [stateAnnotation]: encodeState(marks.state, record.version),
      [lockAnnotation]: encodeLock(holder),
    };
    const metadata = { name, namespace, labels, annotations };
    const secret = { apiVersion: 'v1', kind: 'Secret', type: recordType, metadata, data: { release: data } };
    try {
      const created = revisionOf(await this.#kube.create(secret, { metadataOnly: true })) as Revision;
      return { ...created, record, pointer: overflow?.pointer };
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      const winner = await this.peek(place, {});
      if (winner?.holder === holder) return { ...winner, record, pointer: overflow?.pointer };
      await mapLimited(parts, 4, (part) => this.#kube.delete(refOf(part)));
      throw raceError(record);
    }
  }

  /** A holder of `null` releases the lock. Throws a race if the Secret is no longer the one that `revision` saw. */
  async update<R extends Revision & { pointer?: OverflowPointer }>(
    revision: R,
    change: { record?: ReleaseRecord; state?: RevisionState; holder?: string | null },
    options: CallOptions,
  ): Promise<R> {
    const { record, state, holder } = change;
    const annotations = {
      ...(state && { [stateAnnotation]: encodeState(state, revision.version) }),
      ...(holder !== undefined && { [lockAnnotation]: holder && encodeLock(holder) }),
    };
    const labels = record && { ...labelsOf(record), modifiedAt: unixTime() };
    const data = record && { release: encodeRecord(record, revision.pointer) };
    const patch = { metadata: { resourceVersion: revision.resourceVersion, labels, annotations }, data };
    let secret: KubeObject | undefined;
    try {
      secret = await this.#kube.patch(recordRef(revision), 'merge', patch, {
        ...options,
        isUrgent: holder !== undefined,
        metadataOnly: true,
      });
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
      // The conflict may be with this very write, retried after its reply was lost.
      secret = await this.#kube.get(recordRef(revision), options);
      const marks = secret?.metadata.annotations ?? {};
      const hasLanded =
        secret?.metadata.uid === revision.uid &&
        Object.entries(annotations).every(([key, value]) => (marks[key] ?? null) === value) &&
        (!data || dataOf(secret, 'release') === data.release);
      if (!secret || !hasLanded) throw raceError(revision);
    }
    return { ...revision, ...revisionOf(secret), ...(record && { record }) };
  }

  async remove(revision: Revision, options: CallOptions): Promise<void> {
    await this.#kube.delete(recordRef(revision), { ...options, uid: revision.uid });
  }

  async removeOverflow(secrets: readonly KubeObject[], options: CallOptions): Promise<void> {
    await mapLimited(secrets, 4, (secret) =>
      this.#kube.delete(refOf(secret), { ...options, uid: secret.metadata.uid }),
    );
  }
}

function labelsOf({ name, info, version }: ReleaseRecord): Record<string, string> {
  return { name, owner: 'helm', status: info.status, version: String(version) };
}

function unixTime(): string {
  return String(Math.floor(Date.now() / 1000));
}
