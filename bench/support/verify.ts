import assert from 'node:assert/strict';
import { textAt } from '../../src/base/json.ts';
import { mapLimited } from '../../src/base/limit.ts';
import { splitDocuments } from '../../src/chart/split.ts';
import { readYaml } from '../../src/go/yaml/read.ts';
import { readinessOf } from '../../src/kube/readiness.ts';
import type { Kube, KubeObject } from '../../src/kube/types.ts';
import { findReleases } from '../../src/release/inspect/list.ts';
import { decodeRecord } from '../../src/release/records/codec.ts';
import { recordRef } from '../../src/release/records/secret.ts';

export const workloadKinds = ['Deployment', 'StatefulSet', 'DaemonSet'];

export interface Expected {
  /** Default: every namespace. */
  namespace?: string;
  releases: number;
  /** Default: any. */
  revision?: number;
}

/**
 * Throws unless the releases are deployed, every object of their manifests exists and every workload is ready.
 * It gives the live objects.
 */
export async function verifyDeployed(kube: Kube, { namespace, releases, revision }: Expected): Promise<KubeObject[]> {
  const found = await findReleases(kube, { namespace });
  assert.equal(found.length, releases, 'the number of releases');
  await kube.discover({ refresh: true });
  const declared = await mapLimited(found, 8, async (release) => {
    assert.deepEqual([release.status, release.version], ['deployed', revision ?? release.version], release.name);
    const { manifest } = decodeRecord(textAt(await kube.get(recordRef(release)), 'data', 'release'), release.name);
    const objects = splitDocuments(manifest ?? '').flatMap((text) => (readYaml(text) ?? []) as unknown as KubeObject[]);
    return objects.map(({ apiVersion, kind, metadata }) => {
      return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace || release.namespace };
    });
  });
  return mapLimited(declared.flat(), 16, async (ref) => {
    const object = await kube.get(ref);
    assert(object, `${ref.kind} ${ref.name} does not exist`);
    if (workloadKinds.includes(ref.kind)) assert.equal(readinessOf(object).state, 'ready', `${ref.kind} ${ref.name}`);
    return object;
  });
}

/** Throws if a release is left in the namespace or else the cluster, or one of these objects is. */
export async function verifyRemoved(
  kube: Kube,
  namespace: string | undefined,
  objects: readonly KubeObject[],
): Promise<void> {
  assert.deepEqual(await findReleases(kube, { namespace }), []);
  await mapLimited(objects, 16, async ({ apiVersion, kind, metadata }) => {
    assert(!(await kube.get({ apiVersion, kind, ...metadata })), `${kind} ${metadata.name} is left`);
  });
}
