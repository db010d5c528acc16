import { DavitError } from '../../base/error.ts';
import { mapsAt, textAt, valueAt } from '../../base/json.ts';
import { type ApiError, hasStatus } from '../../kube/errors.ts';
import { describeRef, kindOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import type { Run } from '../run.ts';
import { isEqual } from './compare.ts';
import { holdsData } from './kept-data.ts';
import type { Target } from './targets.ts';

/** For these kinds the server blames the whole of `spec`. */
const fixedFields = new Map([
  ['apps/StatefulSet', ['selector', 'serviceName', 'podManagementPolicy', 'volumeClaimTemplates']],
  ['/PersistentVolumeClaim', ['accessModes', 'storageClassName', 'volumeMode', 'selector', 'dataSource']],
]);

/** Validation comes before the name is looked up, so an object that is refused only for existing is valid. */
export async function checkAsNew(run: Run, body: KubeObject): Promise<KubeObject | undefined> {
  try {
    return await run.kube.create(body, { ...run.call, dryRun: true });
  } catch (error) {
    const isTaken =
      hasStatus(error, 422) && error.causes.every(({ message }) => message?.includes('already allocated'));
    if (hasStatus(error, 409) || isTaken) return undefined;
    throw error;
  }
}

function refusedFields(error: ApiError, live: KubeObject, fresh: KubeObject): string[] {
  const named = [...new Set(error.causes.flatMap(({ field }) => field ?? []))];
  const suspects = (named.includes('spec') && fixedFields.get(kindOf(live))) || [];
  const changed = suspects.filter((field) => !isEqual(valueAt(live, 'spec', field), valueAt(fresh, 'spec', field)));
  return changed.length > 0 ? changed.map((field) => `spec.${field}`) : named;
}

function claimSizesOf(set: KubeObject): Map<string | undefined, unknown> {
  const claims = mapsAt(set, 'spec', 'volumeClaimTemplates');
  return new Map(
    claims.map((claim) => [
      textAt(claim, 'metadata', 'name'),
      valueAt(claim, 'spec', 'resources', 'requests', 'storage'),
    ]),
  );
}

function hintFor(live: KubeObject, fresh: KubeObject): string {
  const { name, namespace } = live.metadata;
  const allow = `--recreate ${live.kind}/${name} (in a resource, recreate: [${live.kind}/${name}])`;
  if (holdsData(live)) return `Keep the old value. To replace it and lose its data, pass --delete-data and ${allow}.`;
  const sizes = claimSizesOf(live);
  const commands = [...claimSizesOf(fresh)].flatMap(([claim, storage]) => {
    const patch = JSON.stringify({ spec: { resources: { requests: { storage } } } });
    const isResized = sizes.has(claim) && sizes.get(claim) !== storage;
    return isResized ? `  kubectl -n ${namespace} patch pvc ${claim}-${name}-0 -p '${patch}'` : [];
  });
  if (commands.length === 0) return `Keep the old value, or let it be deleted and made again with ${allow}.`;
  return [
    'To grow the volumes, first grow each claim by hand, for every replica:',
    ...commands,
    `Then run again with ${allow}. The pods and the claims stay.`,
  ].join('\n');
}

function storedVersionError({ ref, object }: Target, live: KubeObject): DavitError {
  const wanted = mapsAt(object, 'spec', 'versions').map(({ name }) => name);
  const dropped = (valueAt(live, 'status', 'storedVersions') as string[]).filter((name) => !wanted.includes(name));
  return new DavitError(
    'stored-version',
    `${describeRef(ref)}: objects may be stored as ${dropped.join(', ')}, which the chart drops`,
    {
      hint: "Write each object again in the new version, then take the old one out of the CRD's status.storedVersions.",
    },
  );
}

/**
 * A change that is invalid as an update but valid as a new object touches a field that cannot change. Names that
 * field if the object may be deleted and made again, and throws otherwise.
 */
export async function reasonToRecreate(run: Run, target: Target, live: KubeObject, refusal: ApiError): Promise<string> {
  if (refusal.causes.some(({ field }) => field?.startsWith('status.storedVersions')))
    throw storedVersionError(target, live);
  const { object, ref } = target;
  // Under its own name the server would only say that it exists, and not what it would store.
  const name = fixedFields.has(kindOf(live)) ? `x${live.metadata.uid?.slice(0, 8)}` : ref.name;
  const fresh = await checkAsNew(run, { ...object, metadata: { ...object.metadata, name } }).catch((error: unknown) => {
    // A quota has no room for a second copy, which says nothing against this one.
    const isFull = hasStatus(error, 403) && error.serverMessage.includes('exceeded quota');
    if (isFull && /immutable|Forbidden|cannot change|may not/.test(refusal.serverMessage)) return undefined;
    throw isFull || (hasStatus(error, 422) && name !== ref.name) ? refusal : error;
  });
  const reason = `${refusedFields(refusal, live, fresh ?? live).join(', ') || 'a field'} cannot change`;
  const isAllowed = kindOf(live) === 'batch/Job' || run.options.recreate?.includes(`${ref.kind}/${ref.name}`);
  if (!isAllowed || (holdsData(live) && !run.options.deleteData))
    throw new DavitError('immutable-field', `${describeRef(ref)}: ${reason}`, { hint: hintFor(live, fresh ?? object) });
  await run.kube.delete(ref, { ...run.call, dryRun: true });
  return reason;
}
