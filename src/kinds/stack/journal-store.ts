import { gunzipSync, gzipSync } from 'node:zlib';
import { DavitError } from '../../base/error.ts';
import { textAt } from '../../base/json.ts';
import type { KubeObject, ObjectRef } from '../../kube/types.ts';
import { newerFormat, secretRef } from '../../release/records/secret.ts';
import type { Session } from '../../release/session.ts';
import { type ReleaseRef, releaseKey } from '../../release/types.ts';
import { holderOf, LockedSecret, readQuietSecret } from '../locked-secret.ts';
import { emptyJournal, type Journal, knownEntries } from './journal.ts';

export const stackLabel = 'davit.dev/stack';
const journalFormat = 1;
const largestJournal = 32 * 2 ** 20;

export interface StoredJournal {
  journal: Journal;
  /** Absent if the Stack has no journal yet. */
  resourceVersion?: string;
  /** The run that is at work on the Stack, or that died at it. */
  holder?: string;
}

export function journalRef({ name, namespace }: ReleaseRef): ObjectRef {
  return secretRef(namespace, `dev.davit.stack.${name}`);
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
  throw newerFormat(`${namespace}/${name}`);
}

function storedIn(secret: KubeObject | undefined): StoredJournal {
  if (!secret) return { journal: emptyJournal() };
  return { journal: decodeJournal(secret), resourceVersion: secret.metadata.resourceVersion, holder: holderOf(secret) };
}

export async function readJournal(session: Session, stack: ReleaseRef, signal?: AbortSignal): Promise<StoredJournal> {
  return storedIn(await session.kube.get(journalRef(stack), { signal }));
}

/** The journal once no live run holds it. `onWait` is told once if there is something to wait for. */
export async function readQuietJournal(
  session: Session,
  stack: ReleaseRef,
  signal: AbortSignal,
  onWait: () => void,
): Promise<StoredJournal> {
  const releasesOf = (secret: KubeObject): ReleaseRef[] => knownEntries(decodeJournal(secret));
  return storedIn(await readQuietSecret(session, journalRef(stack), { signal, onWait, releasesOf }));
}

export function journalWriter(
  session: Session,
  stack: ReleaseRef,
  { resourceVersion }: StoredJournal,
  snapshot: () => Journal,
): LockedSecret {
  const place = { ref: journalRef(stack), subject: `the Stack ${releaseKey(stack)}`, resourceVersion };
  return new LockedSecret(session, place, () => ({
    type: 'davit.dev/stack.v1',
    labels: { [stackLabel]: stack.name },
    data: { journal: gzipSync(JSON.stringify({ format: journalFormat, ...snapshot() })).toString('base64') },
  }));
}
