import { setImmediate } from 'node:timers/promises';
import { messageOf } from '../../base/error.ts';
import { textAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import type { CallOptions, Kube, KubeObject, ObjectList, Selection } from '../../kube/types.ts';
import { decodeRecord } from '../records/codec.ts';
import type { ReleaseStatus, Revision } from '../records/record.ts';
import { recordRef, revisionOf } from '../records/secret.ts';
import { releaseKey } from '../types.ts';

const metadataPageSize = 5000;
/** A record may take a megabyte. */
const recordPageSize = 200;
const recordsInFlight = 16;
/** Fewer records than this are quicker to fetch one by one. */
export const fewestToList = 32;
const notSuperseded = 'status!=superseded';

interface ReleaseQuery extends CallOptions {
  /** Default: every namespace. */
  namespace?: string;
  /** Default: all. `superseded` alone finds every such revision, in place of each release's newest. */
  statuses?: readonly ReleaseStatus[];
  /** On the labels of the record. */
  labelSelector?: string;
}

export interface ReleaseSummary extends Revision {
  chart?: { name: string; version: string; appVersion?: string };
  lastDeployed?: string;
  /** Why the record cannot be read, in which case only its labels are known. */
  problem?: string;
}

export function recordsIn(namespace: string | undefined, selector?: string): Selection {
  return { apiVersion: 'v1', kind: 'Secret', namespace, labelSelector: `owner=helm${selector ? `,${selector}` : ''}` };
}

/** A record that a newer Davit wrote is listed like any other. */
export function listedRevision(secret: KubeObject): Revision | undefined {
  try {
    return revisionOf(secret);
  } catch {
    return revisionOf({ ...secret, metadata: { ...secret.metadata, annotations: {} } });
  }
}

/** Asks for each page while the caller is still at work on the one before it. */
async function* readAhead(pages: AsyncIterable<ObjectList>): AsyncGenerator<KubeObject[]> {
  const iterator = pages[Symbol.asyncIterator]();
  for (let page = await iterator.next(); !page.done; ) {
    const next = iterator.next();
    // A caller that stops early never awaits it.
    next.catch(() => {});
    // The request leaves only once the event loop has turned.
    await setImmediate();
    yield page.value.items;
    page = await next;
  }
}

async function listMetadata(kube: Kube, { namespace, signal }: ReleaseQuery, selector?: string): Promise<KubeObject[]> {
  const selection = { ...recordsIn(namespace, selector), metadataOnly: true };
  const pages: KubeObject[][] = [];
  for await (const { items } of kube.pages(selection, { signal, pageSize: metadataPageSize })) pages.push(items);
  return pages.flat();
}

function newestOf(secrets: readonly KubeObject[]): Revision[] {
  const versionOf = ({ metadata }: KubeObject): number => Number(metadata.labels?.version) || 0;
  const newest = new Map<string, Revision>();
  for (const secret of secrets.toSorted((a, b) => versionOf(b) - versionOf(a))) {
    const key = `${secret.metadata.namespace}/${secret.metadata.labels?.name}`;
    const revision = newest.has(key) ? undefined : listedRevision(secret);
    if (revision) newest.set(key, revision);
  }
  return [...newest.values()];
}

/** The newest revision of each release, from the records' metadata alone. */
export async function findReleases(kube: Kube, query: ReleaseQuery = {}): Promise<Revision[]> {
  const { statuses, labelSelector } = query;
  // A selector that an earlier revision matches must not bring that revision back, so it is applied second.
  const [all, labelled] = await Promise.all([
    listMetadata(kube, query),
    labelSelector ? listMetadata(kube, query, labelSelector) : undefined,
  ]);
  const uids = labelled && new Set(labelled.map(({ metadata }) => metadata.uid));
  const isEveryRevision = statuses?.length === 1 && statuses[0] === 'superseded';
  const candidates = isEveryRevision ? all.flatMap((secret) => listedRevision(secret) ?? []) : newestOf(all);
  return candidates.filter(({ status, uid }) => (statuses?.includes(status) ?? true) && (uids?.has(uid) ?? true));
}

type Details = Partial<Pick<ReleaseSummary, 'status' | 'chart' | 'lastDeployed' | 'problem'>>;

/** The head of a split record has all that a summary needs. */
function detailsOf(secret: KubeObject): Details {
  try {
    const { name: secretName, namespace = '' } = secret.metadata;
    const { chart, info } = decodeRecord(
      textAt(secret, 'data', 'release'),
      releaseKey({ name: secretName, namespace }),
    );
    const { name, version, appVersion } = chart.metadata;
    return { status: info.status, chart: { name, version, appVersion }, lastDeployed: info.last_deployed };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

/** The details that one paged list brings, by UID. Until the revisions are known, every record counts as wanted. */
async function detailsInPages(
  kube: Kube,
  selection: Selection,
  revisions: Promise<readonly Revision[]>,
  signal: AbortSignal | undefined,
): Promise<Map<string, Details>> {
  const details = new Map<string, Details>();
  let missing: Set<string> | undefined;
  const want = (wanted: readonly Revision[]): void => {
    missing = new Set(wanted.flatMap(({ uid }) => (details.has(uid) ? [] : uid)));
  };
  revisions.then(want, () => want([]));
  for await (const items of readAhead(kube.pages(selection, { signal, pageSize: recordPageSize }))) {
    for (const secret of items) {
      const uid = secret.metadata.uid ?? '';
      if (!missing || missing.delete(uid)) details.set(uid, detailsOf(secret));
    }
    if (missing?.size === 0) break;
  }
  return details;
}

async function summariesFrom(
  kube: Kube,
  revisions: readonly Revision[],
  listed: ReadonlyMap<string, Details> | undefined,
  signal: AbortSignal | undefined,
): Promise<ReleaseSummary[]> {
  const summaries = await mapLimited(revisions, recordsInFlight, async (revision) => {
    const known = listed?.get(revision.uid);
    if (known) return [{ ...revision, ...known }];
    const secret = await kube.get(recordRef(revision), { signal });
    return secret ? [{ ...revision, ...detailsOf(secret) }] : [];
  });
  return summaries.flat();
}

/** Reads the records of these revisions, keeping their order. One that has since been deleted is left out. */
export async function summariseReleases(
  kube: Kube,
  revisions: readonly Revision[],
  { signal }: CallOptions = {},
): Promise<ReleaseSummary[]> {
  if (revisions.length < fewestToList) return summariesFrom(kube, revisions, undefined, signal);
  const namespaces = [...new Set(revisions.map(({ namespace }) => namespace))];
  // A release whose newest revision is superseded is rare, and must not bring every old record along.
  const superseded = revisions.filter(({ status }) => status === 'superseded');
  const selector = superseded.length < fewestToList ? notSuperseded : undefined;
  const selection = recordsIn(namespaces.length === 1 ? namespaces[0] : undefined, selector);
  const listed = await detailsInPages(kube, selection, Promise.resolve(revisions), signal);
  return summariesFrom(kube, revisions, listed, signal);
}

/**
 * As `summariseReleases`, for a caller who is still finding the revisions and expects to want most of the namespace's,
 * or the cluster's. The records are read meanwhile.
 */
export async function summariseWhileFinding(
  kube: Kube,
  finding: Promise<readonly Revision[]>,
  { namespace, signal }: Pick<ReleaseQuery, 'namespace' | 'signal'>,
): Promise<ReleaseSummary[]> {
  const reading = detailsInPages(kube, recordsIn(namespace, notSuperseded), finding, signal);
  const [revisions, listed] = await Promise.all([finding, reading]);
  return summariesFrom(kube, revisions, listed, signal);
}
