import { hasStatus } from '../../kube/errors.ts';
import type { Kube, KubeObject, ObjectRef } from '../../kube/types.ts';
import { recordType } from '../records/secret.ts';
import { createBatcher } from './batch.ts';

/** With fewer objects than this, separate reads cost the server less than a list. */
const fewestToList = 8;
/** A list is given up once it has shown this many objects for each one wanted. */
const listBudget = 6;

export type LiveReader = (ref: ObjectRef) => Promise<KubeObject | undefined>;

const place = ({ namespace = '', name }: { namespace?: string; name: string }): string => `${namespace}/${name}`;

/** Reads live objects, turning many reads of one kind, from any number of releases, into a list. */
export function createLiveReader(kube: Kube, signal: AbortSignal): LiveReader {
  const unlistable = new Set<string>();

  async function listInto(found: Map<string, KubeObject>, refs: ObjectRef[]): Promise<boolean> {
    const { apiVersion, kind, namespace: first } = refs[0] as ObjectRef;
    const namespace = refs.every((ref) => ref.namespace === first) ? first : undefined;
    const scope = `${apiVersion}/${kind}/${namespace}`;
    if (kind === 'CustomResourceDefinition' || unlistable.has(scope)) return false;
    const fieldSelector = kind === 'Secret' && apiVersion === 'v1' ? `type!=${recordType}` : undefined;
    const pageSize = refs.length * listBudget;
    try {
      for await (const page of kube.pages({ apiVersion, kind, namespace, fieldSelector }, { pageSize, signal })) {
        for (const object of page.items) found.set(place(object.metadata), object);
        if (found.size >= pageSize) return false;
      }
      return true;
    } catch (error) {
      if (!hasStatus(error, 403, 405)) throw error;
      unlistable.add(scope);
      return false;
    }
  }

  const read = createBatcher<ObjectRef, KubeObject | undefined>(async (refs) => {
    const found = new Map<string, KubeObject>();
    const isComplete = new Set(refs.map(place)).size >= fewestToList && (await listInto(found, refs));
    const fetched = new Map<string, Promise<KubeObject | undefined>>();
    const answers = refs.map((ref) => {
      const key = place(ref);
      if (isComplete || found.has(key)) return found.get(key);
      if (!fetched.has(key)) fetched.set(key, kube.get(ref, { signal }));
      return fetched.get(key);
    });
    // Many releases ask for one namespace. Those that do so during this read share the next.
    if (refs[0]?.kind === 'Namespace') await Promise.allSettled(fetched.values());
    return answers;
  });
  return (ref) => read(`${ref.apiVersion}/${ref.kind}`, ref);
}
