import { mapLimited } from '../base/limit.ts';
import { hasStatus, isKindNotServed } from '../kube/errors.ts';
import { describeRef, kindOf } from '../kube/refs.ts';
import type { KubeObject, ObjectRef } from '../kube/types.ts';
import { holdsData } from '../release/objects/kept-data.ts';
import { belongsTo } from '../release/objects/targets.ts';
import type { Session } from '../release/session.ts';
import { releaseKey } from '../release/types.ts';
import { parseInventoryEntry, type ReleaseStatus } from './status.ts';

/** Which claims and Secrets a workload used is known only from the manifest, and the claim may be someone else's. */
const mayUseClaim =
  /^\S+ (PersistentVolumeClaim|Pod|Deployment|(Stateful|Daemon|Replica)Set|(Cron)?Job|ReplicationController) /;

/** The object, if it is still the release's and an uninstall would surely have deleted it. */
async function findExpendable(
  session: Session,
  release: ReleaseStatus,
  ref: ObjectRef,
): Promise<KubeObject | undefined> {
  const live = await session.read(ref).catch((error: unknown) => {
    if (!isKindNotServed(error)) throw error;
    return undefined;
  });
  if (!live || !belongsTo(live, release) || holdsData(live)) return undefined;
  const mayUnlockData = kindOf(live) === '/Secret' && release.objects.some((entry) => mayUseClaim.test(entry));
  return mayUnlockData || /^\s*keep\s*$/i.test(live.metadata.annotations?.['helm.sh/resource-policy'] ?? '')
    ? undefined
    : live;
}

/** The keys of the releases that were deployed and still have their objects, but no longer a record of it. */
export async function findLostRecords(session: Session, releases: readonly ReleaseStatus[]): Promise<Set<string>> {
  const lost = new Set<string>();
  await mapLimited(releases, 16, async (release) => {
    // The deploy reports what cannot be read, if it still needs that release.
    const history = await session.records.history(release).catch(() => undefined);
    if (!history || history.revisions.some(({ status }) => status !== 'failed' && status !== 'pending-install')) return;
    const live = await mapLimited(release.objects, 16, (entry) =>
      findExpendable(session, release, parseInventoryEntry(entry)),
    );
    if (live.some(Boolean)) lost.add(releaseKey(release));
  });
  return lost;
}

/** Deletes the objects of a release that has no usable record. Gives those that it was not able to delete. */
export async function sweep(
  session: Session,
  release: ReleaseStatus,
  skipsNamespace: string | undefined,
): Promise<string[]> {
  const refs = release.objects
    .map(parseInventoryEntry)
    .filter(({ namespace }) => !skipsNamespace || namespace !== skipsNamespace);
  const left: string[] = [];
  // One at a time and in reverse, so that custom resources go before their operator.
  for (const ref of refs.reverse()) {
    try {
      const live = await findExpendable(session, release, ref);
      if (live) await session.kube.delete(ref, { uid: live.metadata.uid });
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      left.push(describeRef(ref));
    }
  }
  return left;
}
