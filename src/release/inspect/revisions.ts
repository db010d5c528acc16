import { DavitError } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import { checkReleaseName } from '../../chart/release-name.ts';
import type { CallOptions, Kube } from '../../kube/types.ts';
import type { LoadedRevision, Revision } from '../records/record.ts';
import { isRace, RecordStore } from '../records/store.ts';
import { notFound } from '../rollout/standing.ts';
import { type ReleaseRef, releaseKey } from '../types.ts';

const recordsInFlight = 8;

function storeOf(kube: Kube, { signal = new AbortController().signal }: CallOptions): RecordStore {
  return new RecordStore(kube, signal);
}

async function revisionsOf(store: RecordStore, release: ReleaseRef): Promise<Revision[]> {
  const { revisions } = await store.history(release);
  if (revisions.length === 0) throw notFound(release);
  return revisions;
}

/** One revision, whole and unmasked. By default the newest. */
export async function readRevision(
  kube: Kube,
  release: ReleaseRef,
  options: CallOptions & { revision?: number } = {},
): Promise<LoadedRevision> {
  checkReleaseName(release.name);
  const store = storeOf(kube, options);
  const version = options.revision || ((await revisionsOf(store, release)).at(-1) as Revision).version;
  try {
    return await store.load({ name: release.name, namespace: release.namespace, version }, options);
  } catch (error) {
    if (!isRace(error)) throw error;
    const versions = (await revisionsOf(store, release)).map((revision) => revision.version);
    throw new DavitError('revision-not-found', `the release ${releaseKey(release)} has no revision ${version}`, {
      hint: `It has ${versions.join(', ')}.`,
    });
  }
}

/** A revision whose record cannot be read has `problem` in its place. */
export type HistoryEntry = LoadedRevision | (Revision & { record?: undefined; problem: string });

/** The newest `limit` revisions, unmasked, oldest first. */
export async function readHistory(
  kube: Kube,
  release: ReleaseRef,
  options: CallOptions & { limit?: number } = {},
): Promise<HistoryEntry[]> {
  checkReleaseName(release.name);
  const store = storeOf(kube, options);
  const revisions = await revisionsOf(store, release);
  const wanted = revisions.slice(Math.max(0, revisions.length - (options.limit ?? revisions.length)));
  const entries = await mapLimited(wanted, recordsInFlight, async (revision): Promise<HistoryEntry[]> => {
    try {
      return [await store.load(revision, options)];
    } catch (error) {
      // An upgrade has pruned it since it was listed.
      if (isRace(error)) return [];
      if (!(error instanceof DavitError) || error.code !== 'corrupt-record') throw error;
      return [{ ...revision, problem: error.message }];
    }
  });
  return entries.flat();
}
