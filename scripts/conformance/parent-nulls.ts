import { isObject, type Json, type JsonObject, stringifyJson, valueAt } from '../../src/base/json.ts';
import type { Chart } from '../../src/chart/types.ts';

/** `defaults` without the values that one of the maps above it sets to null. */
function withoutNulled(defaults: JsonObject, above: (Json | undefined)[]): JsonObject {
  const entries = Object.entries(defaults).flatMap(([key, value]) => {
    const over = above.map((values) => valueAt(values, key));
    if (value !== null && over.includes(null)) return [];
    return [[key, isObject(value) ? withoutNulled(value, over) : value]];
  });
  return Object.fromEntries(entries);
}

/**
 * The files of the chart with Davit's one deliberate difference written into it: each subchart default that a parent
 * sets to null is gone from the subchart's own `values.yaml`. Helm must render this as Davit renders the original.
 * `changed` is false if the chart has no such default.
 */
export function withParentNullsApplied(
  chart: Chart,
  above: (Json | undefined)[] = [],
): { files: Record<string, string | Buffer>; changed: boolean } {
  const own = chart.raw.filter(({ name }) => !name.startsWith('charts/') && name !== '.helmignore');
  const files: Record<string, string | Buffer> = Object.fromEntries(own.map(({ name, data }) => [name, data]));
  const values = stringifyJson(withoutNulled(chart.values, above));
  let changed = values !== stringifyJson(chart.values);
  if (changed) files['values.yaml'] = values;

  chart.subcharts.forEach((subchart, index) => {
    const { name } = subchart.metadata;
    const key = chart.metadata.dependencies?.find((dependency) => dependency.name === name)?.alias ?? name;
    const handedDown = [...above, chart.values].flatMap((layer) => [
      valueAt(layer, key),
      { global: valueAt(layer, 'global') ?? {} },
    ]);
    const inner = withParentNullsApplied(subchart, handedDown);
    for (const [file, data] of Object.entries(inner.files)) files[`charts/${index}/${file}`] = data;
    changed ||= inner.changed;
  });
  return { files, changed };
}
