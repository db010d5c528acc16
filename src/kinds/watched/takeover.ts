import { type Json, textAt, valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { longestReleaseName } from '../../base/names.ts';
import { conditionOf } from '../../kube/conditions.ts';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import { refOf } from '../../kube/refs.ts';
import type { KubeObject, ObjectRef } from '../../kube/types.ts';
import { disown } from '../../release/objects/delete.ts';
import { readIfServed } from '../../release/objects/removal.ts';
import { managedByLabel, releaseOf, storedTargets } from '../../release/objects/targets.ts';
import type { Standing } from '../../release/rollout/standing.ts';
import type { Run } from '../../release/run.ts';
import { mustOutliveOwner } from './marks.ts';

/** The name that Operator SDK gave a release in 2019: the resource's name and its UID's bytes in base 36. */
export function legacyNameOf({ metadata }: KubeObject): string | undefined {
  const digits = (metadata.uid ?? '').replaceAll('-', '');
  if (!/^[\da-f]{32}$/.test(digits)) return undefined;
  // As in base 58, each leading zero byte keeps a digit of its own.
  const zeros = '0'.repeat((/^(00)*/.exec(digits)?.[0].length ?? 0) / 2);
  const name = `${metadata.name}-${zeros}${BigInt(`0x${digits}`).toString(36)}`;
  return name.length <= longestReleaseName ? name : undefined;
}

/** What a resource's status says is deployed. The first versions of Operator SDK noted it in the condition. */
function deployedReleaseOf(resource: KubeObject): Json | undefined {
  const deployed = conditionOf(resource, 'Deployed');
  return valueAt(resource, 'status', 'deployedRelease') ?? deployed?.release;
}

export function deployedNameOf(resource: KubeObject): string | undefined {
  return textAt(deployedReleaseOf(resource), 'name');
}

async function disownAll(run: Run, owner: KubeObject, objects: readonly (KubeObject | undefined)[]): Promise<void> {
  const isOwner = (uid: string): boolean => uid === owner.metadata.uid;
  await mapLimited(objects, 8, async (object) => object && disown(run, object, isOwner));
}

/** Takes the resource's owner reference off these objects. */
export async function disownRefs(run: Run, owner: KubeObject, refs: readonly ObjectRef[]): Promise<void> {
  await disownAll(
    run,
    owner,
    await mapLimited(refs, 8, (ref) => run.kube.get(ref, { ...run.call, metadataOnly: true })),
  );
}

/** Takes the resource's owner reference off each object of the release that has to outlive it. */
export async function disownKept(run: Run, owner: KubeObject, { inPlay }: Standing): Promise<void> {
  const discovery = await run.kube.discover(run.call);
  const targets = inPlay.flatMap(({ record }) => storedTargets(run, discovery, record.manifest));
  const kept = await mapLimited(targets, 16, async (target) => {
    const live = await readIfServed(run, target.ref);
    return live && [target.object, live].some(mustOutliveOwner) ? live : undefined;
  });
  await disownAll(run, owner, kept);
}

/**
 * For a release that exists only as a copy in the resource's status, as under Helm 2: gives its objects Helm 3's marks,
 * so that an install adopts them. The owner reference proves whose they are, since a status proves nothing.
 */
export async function markUnrecorded(run: Run, owner: KubeObject): Promise<void> {
  const discovery = await run.kube.discover(run.call);
  const targets = storedTargets(run, discovery, textAt(deployedReleaseOf(owner), 'manifest'));
  await mapLimited(targets, 8, async (target) => {
    const live = await readIfServed(run, target.ref);
    if (!live?.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid)) return;
    const { annotations } = target.object.metadata;
    const marks = Object.entries(annotations ?? {}).filter(([key]) => key.startsWith('meta.helm.sh/'));
    const metadata = {
      uid: live.metadata.uid,
      labels: { [managedByLabel]: 'Helm' },
      annotations: Object.fromEntries(marks),
    };
    if (!releaseOf(live)) await run.kube.patch(refOf(live), 'merge', { metadata }, run.call);
    if (mustOutliveOwner(live)) await disownAll(run, owner, [live]);
  });
}

const namespacedData = [
  { apiVersion: 'v1', kind: 'Secret' },
  { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
];
const clusterData = [
  { apiVersion: 'v1', kind: 'PersistentVolume' },
  { apiVersion: 'v1', kind: 'Namespace' },
  { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
];

/** The same for what no manifest names, but Operator SDK marked too: records, hooks and the CRDs of `crds/`. */
export async function disownUnlisted(run: Run, owner: KubeObject): Promise<void> {
  const { namespace } = owner.metadata;
  for (const type of namespace ? namespacedData : [...namespacedData, ...clusterData]) {
    try {
      for await (const { items } of run.kube.pages({ ...type, namespace, metadataOnly: true }, run.call))
        await disownAll(run, owner, items);
    } catch (error) {
      // An operator's role covers only the kinds of its chart, so it cannot have made any of these.
      if (!hasStatus(error, 403) && !isKindNotServed(error)) throw error;
    }
  }
}
