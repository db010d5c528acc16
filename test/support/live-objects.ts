import { describeRef, refOf } from '../../src/kube/refs.ts';
import type { KubeObject } from '../../src/kube/types.ts';
import type { ReleaseResult } from '../../src/release/types.ts';
import { kube } from './cluster.ts';
import type { TestRelease } from './releases.ts';

/** Patches a release's object as someone else would. Lists of built-in kinds merge by their keys. */
export function patchAs(manager: string, release: TestRelease, object: KubeObject, patch: object): Promise<KubeObject> {
  const ref = { ...refOf(object), namespace: release.namespace };
  return kube.patch(ref, object.kind === 'Widget' ? 'merge' : 'strategic', patch, { fieldManager: manager });
}

/** What an operation did, as in `kept Secret db`, sorted. */
export function changesOf({ objects }: Pick<ReleaseResult, 'objects'>): string[] {
  return objects.map(({ change, ref }) => `${change} ${describeRef({ ...ref, namespace: undefined })}`).sort();
}

/** The UID of each object, or `gone` for one that is deleted or being deleted. */
export function uidsOf(release: TestRelease, objects: readonly KubeObject[]): Promise<(string | undefined)[]> {
  const uidOf = (live: KubeObject | undefined) =>
    !live || live.metadata.deletionTimestamp ? 'gone' : live.metadata.uid;
  return Promise.all(objects.map((object) => release.live(object).then(uidOf)));
}

/** A workload whose pods have these fields, and whose one container has those. */
export function withPod(workload: KubeObject, pod: object, container: object = {}): KubeObject {
  const copy = structuredClone(workload) as KubeObject & { spec: { template: { spec: { containers: object[] } } } };
  Object.assign(copy.spec.template.spec.containers[0] as object, container);
  Object.assign(copy.spec.template.spec, pod);
  return copy;
}

export function widget(group: string, spec: object = {}, version = 'v1'): KubeObject {
  return { apiVersion: `${group}/${version}`, kind: 'Widget', metadata: { name: 'one' }, spec };
}
