import { type JsonObject, stringifyJson, textAt, valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { refOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { asKube } from '../../release/objects/compare.ts';
import { sha256 } from '../../source/digest.ts';
import { apiGroup } from '../../spec/fields.ts';
import type { PackageRequest } from './instance.ts';
import { copyOf, mapMadeAt } from './prefix.ts';

const annotation = `${apiGroup}/settings`;

/** Whether a live ConfigMap or Secret has every entry of the wanted one. */
function holds(live: KubeObject | undefined, wanted: JsonObject): boolean {
  const entriesOf = (field: string) => Object.entries((wanted[field] ?? {}) as Record<string, string>);
  const encoded = entriesOf('stringData').map(
    ([key, text]) => [key, Buffer.from(`${text}`).toString('base64')] as const,
  );
  const has = (field: string, entries: Iterable<readonly [string, string]>): boolean =>
    [...entries].every(([key, text]) => valueAt(live, field, key) === text);
  return has('data', new Map([...entriesOf('data'), ...encoded])) && has('binaryData', entriesOf('binaryData'));
}

/**
 * Pods do not notice that a setting has changed in a ConfigMap or Secret, unless their template changes too. An adopted
 * workload gets its first mark only once the configuration does change, so that adopting it restarts nothing.
 */
export async function restartingWith(
  objects: JsonObject[],
  configuration: JsonObject[],
  namespace: string,
  { spec, references }: PackageRequest,
): Promise<JsonObject[]> {
  if (configuration.length === 0) return objects;
  const liveOf = async (object: JsonObject): Promise<KubeObject | undefined> => {
    const ref = refOf(asKube(object));
    return references.read?.({ ...ref, namespace: ref.namespace ?? namespace });
  };
  const isAsItRuns =
    spec.adoptManifests &&
    (await mapLimited(configuration, 8, async (object) => holds(await liveOf(object), object))).every(Boolean);
  const digest = sha256(stringifyJson(configuration));
  return mapLimited(objects, 8, async (object) => {
    if (!/^(Deployment|StatefulSet|DaemonSet)$/.test(textAt(object, 'kind') ?? '')) return object;
    const live = isAsItRuns ? await liveOf(object) : undefined;
    if (live && !valueAt(live, 'spec', 'template', 'metadata', 'annotations', annotation)) return object;
    const copy = copyOf(object) as JsonObject;
    mapMadeAt(copy, 'spec.template.metadata.annotations')[annotation] = digest;
    return copy;
  });
}
