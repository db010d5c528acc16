// What an add-on of KubeBlocks owes to KubeBlocks, on a cluster that has it.
import { DavitError } from '../../base/error.ts';
import { satisfies } from '../../go/semver.ts';
import { describeRef, refOf } from '../../kube/refs.ts';
import type { CallOptions, Kube } from '../../kube/types.ts';
import type { Addon } from './node.ts';

const clusterGroup = 'apps.kubeblocks.io';

/** A pre-release counts as itself, and as the version that it leads to. */
export function isInRange(version: string, range: string): boolean {
  const withPrereleases = range.replace(/(?=\|\|)|$/g, ' >=0.0.0-0 ').trim();
  return satisfies(version.replace(/[-+].*/, ''), range) || satisfies(version, withPrereleases);
}

/** KubeBlocks runs beside its add-ons. Only its CRDs justify looking further, which takes wider rights. */
async function runningVersion(kube: Kube, home: string, call: CallOptions): Promise<string | undefined> {
  const labelSelector = 'app.kubernetes.io/name=kubeblocks,app.kubernetes.io/version';
  const versionIn = async (namespace?: string): Promise<string | undefined> => {
    const selection = { apiVersion: 'apps/v1', kind: 'Deployment', namespace, labelSelector, metadataOnly: true };
    return (await kube.list(selection, call)).items[0]?.metadata.labels?.['app.kubernetes.io/version'];
  };
  const hasCrds = (await kube.discover(call)).findPreferred(clusterGroup, 'Cluster');
  return (await versionIn(home)) ?? (hasCrds && (await versionIn()));
}

export async function checkKubeBlocksVersion(
  kube: Kube,
  { resource, manager }: Addon,
  call: CallOptions,
): Promise<void> {
  const range = resource.spec.kubeBlocks?.version;
  const version = range && (await runningVersion(kube, manager.namespace, call));
  if (!range || !version || isInRange(version, range)) return;
  throw new DavitError('requirements-not-met', `it needs KubeBlocks ${range}, and this cluster runs ${version}`, {
    hint: 'Use a version of the add-on that is made for this KubeBlocks.',
  });
}

/** The database clusters that were made from the add-on's definitions. */
export async function clustersUsing(kube: Kube, { resource }: Addon, call: CallOptions): Promise<string[]> {
  const served = resource.spec.kubeBlocks && (await kube.discover(call)).findPreferred(clusterGroup, 'Cluster');
  // No label can hold a longer name.
  if (!served || resource.metadata.name.length > 63) return [];
  const labelSelector = `clusterdefinition.kubeblocks.io/name=${resource.metadata.name}`;
  const selection = { apiVersion: served.apiVersion, kind: served.kind, labelSelector, metadataOnly: true };
  return (await kube.list(selection, call)).items.map((cluster) => describeRef(refOf(cluster)));
}
