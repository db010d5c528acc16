import { DavitError } from '../../base/error.ts';
import { valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { ApiError, hasStatus, isKindNotServed } from '../../kube/errors.ts';
import { describeRef, groupOf, kindOf, objectKey, refOf } from '../../kube/refs.ts';
import type { Discovery, KubeObject, ObjectRef } from '../../kube/types.ts';
import type { Run } from '../run.ts';
import { releaseKey } from '../types.ts';
import { claimsOf, claimTemplatesOf, holdsData, isClaimOfSet, mountsClaim, secretsReadBy } from './kept-data.ts';
import { belongsTo, managedByLabel, releaseOf, type Target } from './targets.ts';

/** A live object that the release no longer has. */
export interface Removal {
  target: Target;
  live: KubeObject;
  /** Why it stays, if it does. */
  keep?: string;
}

interface RemovalRequest {
  discovery: Discovery;
  /** Every form that each object has had in the revisions that may have left it behind. */
  previous: readonly Target[];
  staying: readonly Target[];
}

const dataReason = 'it holds data';

/** Reads an object in any served version. Undefined also for a kind that is gone, since its objects went with it. */
export async function readIfServed(run: Run, ref: ObjectRef): Promise<KubeObject | undefined> {
  try {
    const live = await run.session.read(ref);
    run.secrets.addObject(live);
    return live;
  } catch (error) {
    if (error instanceof DavitError && error.code === 'api-unavailable') return undefined;
    if (!isKindNotServed(error)) throw error;
    const served = (await run.kube.discover(run.call)).findPreferred(groupOf(ref.apiVersion), ref.kind)?.apiVersion;
    return served && served !== ref.apiVersion ? readIfServed(run, { ...ref, apiVersion: served }) : undefined;
  }
}

/** The claims and Secrets that earlier prunes kept. No manifest names them any more, but they have the release's marks. */
async function keptEarlier(run: Run): Promise<Target[]> {
  const selection = { apiVersion: 'v1', namespace: run.release.namespace, labelSelector: `${managedByLabel}=Helm` };
  const list = (kind: string): Promise<KubeObject[]> =>
    run.kube.list({ ...selection, kind, metadataOnly: true }, run.call).then(
      ({ items }) => items,
      (error: unknown) => (hasStatus(error, 403) ? [] : Promise.reject(error)),
    );
  const objects = (await Promise.all([list('PersistentVolumeClaim'), list('Secret')])).flat();
  // Controllers copy an object's labels and annotations to what they make for it.
  return objects.filter((object) => belongsTo(object, run.release) && !object.metadata.ownerReferences).map(targetOf);
}

function targetOf(object: KubeObject): Target {
  return { key: objectKey(refOf(object)), ref: refOf(object), object, role: 'object', path: '' };
}

export async function claimsOfSet(run: Run, set: KubeObject): Promise<KubeObject[]> {
  if (claimTemplatesOf(set).length === 0) return [];
  const selection = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: set.metadata.namespace };
  try {
    return (await run.kube.list({ ...selection, metadataOnly: true }, run.call)).items.filter((claim) =>
      isClaimOfSet(claim, set),
    );
  } catch (error) {
    if (run.options.deleteData || deletesClaims(set) || !hasStatus(error, 403)) throw error;
    return [];
  }
}

/** Without the old password, a database that is installed again over its old volume could not be opened. */
function secretsGuardingData({ previous, staying }: RemovalRequest): Set<string> {
  const stays = new Set(staying.map(({ key }) => key));
  const inUse = new Set(staying.flatMap(({ object }) => claimsOf(object)));
  const leavesData = ({ key, object }: Target): boolean =>
    claimsOf(object).some((claim) => !inUse.has(claim)) || (!stays.has(key) && claimTemplatesOf(object).length > 0);
  const users = [...previous.filter(leavesData), ...staying.filter(({ object }) => mountsClaim(object))];
  return new Set(users.flatMap(({ object }) => secretsReadBy(object)));
}

export async function planRemovals(run: Run, request: RemovalRequest): Promise<Removal[]> {
  const { discovery, previous, staying } = request;
  const isPurge = run.options.deleteData && staying.length === 0 && previous.length > 0;
  const leaving = new Map(
    [...(isPurge ? await keptEarlier(run) : []), ...previous].map((target) => [target.key, target]),
  );
  for (const { key } of staying) leaving.delete(key);
  if (leaving.size === 0) return [];
  const guarding = secretsGuardingData(request);
  const reasonToKeep = ({ key, object }: Target, live: KubeObject): string | undefined => {
    const owner = releaseOf(live);
    if (!belongsTo(live, run.release))
      return owner ? `it belongs to the release ${releaseKey(owner)}` : 'someone else made it';
    if (run.options.spare?.has(key)) return 'it was there before';
    if ([object, live].some(hasKeepPolicy)) return 'its resource policy is keep';
    if (kindOf(live) === '/Namespace' && live.metadata.name === run.release.namespace && staying.length > 0) {
      return 'the release is in it';
    }
    if (run.options.deleteData) return undefined;
    if (holdsData(live)) return dataReason;
    return guarding.has(key) ? 'it may unlock data that is kept' : undefined;
  };
  const planOne = async (target: Target): Promise<Removal[]> => {
    if (discovery.unavailable.some((groupVersion) => groupOf(groupVersion) === groupOf(target.ref.apiVersion))) {
      run.warn(`${describeRef(target.ref)} may be left behind, since the server of its API does not answer`);
    }
    const live = await readIfServed(run, target.ref);
    if (!live) return [];
    const keep = reasonToKeep(target, live);
    const claims = keep ? [] : await claimsOfSet(run, live);
    const ofClaim = (claim: KubeObject): Removal => ({
      target: targetOf(claim),
      live: claim,
      keep: run.options.deleteData ? undefined : dataReason,
    });
    const isStillUsed = (claim: KubeObject): boolean =>
      staying.some(({ object }) => claimsOf(object).includes(objectKey(refOf(claim))));
    return [{ target, live, keep }, ...claims.filter((claim) => !isStillUsed(claim)).map(ofClaim)];
  };
  return (await Promise.all([...leaving.values()].map(planOne))).flat();
}

/** Finds a delete that the server would refuse, before the first write. */
export async function checkRemovals(run: Run, removals: readonly Removal[]): Promise<void> {
  const check = async ({ live }: Removal): Promise<void> => {
    try {
      await run.session.inTurn(() => run.kube.delete(refOf(live), { ...run.call, dryRun: true }));
    } catch (error) {
      // A webhook may only object while the release's other objects exist, or may be one of them.
      if (!(error instanceof ApiError) || !error.serverMessage.includes('webhook')) throw error;
    }
  };
  // Rights go by kind and namespace, so one object speaks for the others.
  const samples = new Map(
    removals
      .filter(({ keep }) => !keep)
      .map((removal) => [`${kindOf(removal.live)}/${removal.target.ref.namespace}`, removal]),
  );
  await mapLimited([...samples.values()], 16, check);
}

export function hasKeepPolicy({ metadata }: KubeObject): boolean {
  return String(metadata.annotations?.['helm.sh/resource-policy']).trim().toLowerCase() === 'keep';
}

export function deletesClaims(set: KubeObject): boolean {
  return valueAt(set, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted') === 'Delete';
}
