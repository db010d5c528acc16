import { valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import { describeRef, kindOf, refOf } from '../../kube/refs.ts';
import type { DeleteOptions, KubeObject } from '../../kube/types.ts';
import type { Run } from '../run.ts';
import { claimTemplatesOf } from './kept-data.ts';
import { claimsOfSet, deletesClaims, type Removal } from './removal.ts';
import { belongsTo } from './targets.ts';
import { inWaves } from './waves.ts';
import { writeOptions } from './write-options.ts';

const controllerPatienceMs = 10_000;

function ignoreMissing(error: unknown): undefined {
  if (!hasStatus(error, 404)) throw error;
}

/** Garbage collection would take a kept object along with its owner. */
export async function disown(run: Run, object: KubeObject, isLeaving: (uid: string) => boolean): Promise<void> {
  const owners = object.metadata.ownerReferences ?? [];
  if (!owners.some(({ uid }) => isLeaving(uid))) return;
  const metadata = { uid: object.metadata.uid, ownerReferences: owners.filter(({ uid }) => !isLeaving(uid)) };
  await run.kube.patch(refOf(object), 'merge', { metadata }, run.call).catch(ignoreMissing);
}

/** Until its controller has seen the new policy, it would make a StatefulSet the owner of its claims again. */
async function retainClaims(run: Run, set: KubeObject): Promise<void> {
  const patch = {
    metadata: { uid: set.metadata.uid },
    spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain' } },
  };
  let latest = await run.kube.patch(refOf(set), 'merge', patch, run.call).catch(ignoreMissing);
  const generation = latest?.metadata.generation ?? 0;
  const isSeen = (): boolean => !latest || Number(valueAt(latest, 'status', 'observedGeneration')) >= generation;
  const patience = AbortSignal.timeout(controllerPatienceMs);
  while (!isSeen() && !patience.aborted) {
    const hasChanged = (now: KubeObject | undefined): boolean =>
      now?.metadata.resourceVersion !== latest?.metadata.resourceVersion;
    await run.session.watches
      .until(refOf(set), hasChanged, AbortSignal.any([run.signal, patience]))
      .catch((error: unknown) => {
        if (!patience.aborted) throw error;
      });
    latest = await run.kube.get(refOf(set), run.call);
  }
}

/** Deletes this incarnation of an object, and none of a StatefulSet's claims with it. True if it lingers. */
export async function deleteObject(
  run: Run,
  live: KubeObject,
  propagation?: DeleteOptions['propagation'],
): Promise<boolean> {
  const { uid } = live.metadata;
  if (claimTemplatesOf(live).length > 0) {
    if (deletesClaims(live)) await retainClaims(run, live);
    for (const claim of await claimsOfSet(run, live)) await disown(run, claim, (owner) => owner === uid);
  }
  try {
    return (await run.kube.delete(refOf(live), { ...writeOptions(run, live), uid, propagation })) === 'deleting';
  } catch (error) {
    if (isKindNotServed(error)) return false;
    throw error;
  }
}

export async function awaitGone(run: Run, objects: readonly KubeObject[]): Promise<void> {
  if (objects.length === 0) return;
  const lingering = new Set(objects);
  const describe = (object: KubeObject): string => {
    const finalizers = object.metadata.finalizers?.join(', ');
    return `${describeRef(refOf(object))} to be deleted${finalizers ? ` (finalizers: ${finalizers})` : ''}`;
  };
  run.progress('waiting', describe(objects[0] as KubeObject));
  const wait = (signal: AbortSignal): Promise<unknown> =>
    mapLimited(objects, 16, async (object) => {
      await run.session.watches.untilGone(object, signal).catch((error: unknown) => {
        if (!isKindNotServed(error) && !hasStatus(error, 404)) throw error;
      });
      lingering.delete(object);
    });
  await run.withTimeout(wait, () => [...lingering].slice(0, 5).map(describe).join(', and '));
}

/** Deletes in the reverse of the install order. Waiting between waves lets an operator finish its own resources. */
export async function removeObjects(
  run: Run,
  removals: readonly Removal[],
  { wait, propagation }: { wait?: boolean; propagation?: DeleteOptions['propagation'] },
): Promise<void> {
  const doomed = removals.filter(({ keep }) => !keep);
  const doomedUids = new Set(doomed.map(({ live }) => live.metadata.uid));
  for (const { target, live, keep } of removals) {
    if (!keep) continue;
    // The owners that the release gave it, such as the resource that it was made for, may be about to go as well.
    const given = belongsTo(live, run.release) ? (target.object.metadata.ownerReferences ?? []) : [];
    await disown(run, live, (uid) => doomedUids.has(uid) || given.some((owner) => owner.uid === uid));
    run.changes.push({ ref: target.ref, change: 'kept', reason: keep });
  }
  // A StatefulSet is the only record of which claims are its own, so they go first and wait for its pods.
  const isSetClaim = ({ live }: Removal): boolean =>
    kindOf(live) === '/PersistentVolumeClaim' && !belongsTo(live, run.release);
  const setClaims = doomed.filter(isSetClaim);
  const lingering: KubeObject[] = [];
  for (const wave of [setClaims, ...inWaves(doomed.filter((removal) => !isSetClaim(removal))).reverse()]) {
    await mapLimited(wave, 16, async ({ target, live }) => {
      if (await run.session.inTurn(() => deleteObject(run, live, propagation))) lingering.push(live);
      run.changes.push({ ref: target.ref, change: 'deleted' });
    });
    if (wait && wave !== setClaims) await awaitGone(run, lingering.splice(0));
  }
}
