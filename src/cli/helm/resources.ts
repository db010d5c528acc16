import type { JsonObject } from '../../base/json.ts';
import { splitApiVersion } from '../../base/names.ts';
import { readinessOf } from '../../kube/readiness.ts';
import { refOf } from '../../kube/refs.ts';
import type { LiveObject } from '../../release/inspect/objects.ts';
import { blankSecrets } from '../../release/inspect/masking.ts';
import { asJson } from '../../release/objects/compare.ts';
import type { SecretValues } from '../../release/secret-values.ts';
import { alignColumns } from '../output/style.ts';

const relatedPods = 'v1/Pod(related)';
const ageUnits = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
] as const;

/** Under Helm's headings, such as `v1/Service`. */
function byHeading(objects: readonly LiveObject[]): Map<string, LiveObject[]> {
  const groups = new Map<string, LiveObject[]>();
  for (const live of objects) {
    const heading = `${splitApiVersion(live.ref.apiVersion).version}/${live.ref.kind}`;
    const group = groups.get(heading) ?? [];
    group.push(live);
    groups.set(heading, group);
  }
  return groups;
}

function ageOf(created: string | undefined): string {
  if (!created) return '';
  const seconds = Math.max(0, (Date.now() - Date.parse(created)) / 1000);
  const [unit, size] = ageUnits.find(([, size]) => seconds >= 2 * size) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

function rowOf({ ref, object }: LiveObject, secrets: SecretValues): string[] {
  if (typeof object === 'string') return [ref.name, object];
  const { state, message } = readinessOf(object);
  const detail = state === 'ready' ? '' : secrets.mask(message).replaceAll('\n', ' ');
  return [ref.name, state, ageOf(object.metadata.creationTimestamp), detail];
}

/** Where Helm has each kind's own columns, this says whether each object is ready, and if not, why. */
export function formatResources(objects: readonly LiveObject[], secrets: SecretValues): string {
  const groups = byHeading(objects);
  const pods = new Map(objects.flatMap(({ pods }) => pods).map((pod) => [pod.metadata.uid, pod]));
  if (pods.size > 0)
    groups.set(
      relatedPods,
      [...pods.values()].map((object) => ({ ref: refOf(object), object, pods: [] })),
    );
  const tables = [...groups].map(([heading, group]) => {
    const rows = group.map((live) => rowOf(live, secrets));
    const columns = ['NAME', 'STATE', 'AGE', ...(rows.some((row) => row[3]) ? ['REASON'] : [])];
    return `==> ${heading}\n${alignColumns([columns, ...rows])}\n`;
  });
  return tables.join('');
}

/** Helm's `info.resources`, with secret values masked. */
export function resourcesJson(objects: readonly LiveObject[], secrets: SecretValues): JsonObject | undefined {
  const resources: JsonObject = {};
  for (const [heading, group] of byHeading(objects)) {
    const found = group.flatMap(({ object }) => (typeof object === 'string' ? [] : blankSecrets(asJson(object))));
    if (found.length > 0) resources[heading] = found;
  }
  const lists = objects
    .filter(({ pods }) => pods.length > 0)
    .map(({ pods }) => ({ apiVersion: 'v1', kind: 'PodList', metadata: {}, items: pods.map(asJson) }));
  if (lists.length > 0) resources[relatedPods] = lists;
  return Object.keys(resources).length > 0 ? (secrets.maskJson(resources) as JsonObject) : undefined;
}
