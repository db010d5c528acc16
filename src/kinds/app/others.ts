import type { Kube, KubeObject } from '../../kube/types.ts';
import { createBatcher } from '../../release/cluster/batch.ts';
import { decodeStored } from '../stored.ts';
import { type AppRecord, appRecordSelection } from './record.ts';

/** With more changed records than this, one list costs less than their reads. */
const mostReads = 8;

/** The records of one namespace, by `versionOf` their Secrets. */
type Seen = Map<string, AppRecord>;

const versionOf = ({ metadata }: KubeObject): string => `${metadata.uid} ${metadata.resourceVersion}`;

/** Each new App asks again, so only the first list carries every record, and later ones what tells which have changed. */
async function readAgain(kube: Kube, namespace: string, seen: Seen): Promise<Seen> {
  const selection = appRecordSelection(namespace);
  const readChanged = async (): Promise<(KubeObject | undefined)[] | undefined> => {
    const { items } = await kube.list({ ...selection, metadataOnly: true });
    const isKnown = (secret: KubeObject): boolean => seen.has(versionOf(secret));
    if (items.length - items.filter(isKnown).length > mostReads) return undefined;
    const read = ({ metadata: { name } }: KubeObject) =>
      kube.get({ apiVersion: 'v1', kind: 'Secret', namespace, name });
    return Promise.all(items.map(async (secret) => (isKnown(secret) ? secret : read(secret))));
  };
  const secrets = (seen.size > mostReads && (await readChanged())) || (await kube.list(selection)).items;
  return new Map(
    secrets
      .filter((secret) => secret !== undefined)
      .map((secret) => [versionOf(secret), seen.get(versionOf(secret)) ?? decodeStored<AppRecord>(secret)]),
  );
}

function createReader(kube: Kube): (namespace: string) => Promise<AppRecord[]> {
  const seenIn = new Map<string, Seen>();
  const read = createBatcher<string, AppRecord[]>(async (askers) => {
    const namespace = askers[0] as string;
    const seen = await readAgain(kube, namespace, seenIn.get(namespace) ?? new Map());
    seenIn.set(namespace, seen);
    const records = [...seen.values()];
    return askers.map(() => records);
  });
  return (namespace) => read(namespace, namespace);
}

const readers = new WeakMap<Kube, ReturnType<typeof createReader>>();

/**
 * The records of a namespace's Apps, no older than the question. One that has not changed is the same object as before,
 * and is shared by all who ask, so none may change it.
 */
export function currentRecords(kube: Kube, namespace: string): Promise<readonly AppRecord[]> {
  const read = readers.get(kube) ?? createReader(kube);
  readers.set(kube, read);
  return read(namespace);
}
