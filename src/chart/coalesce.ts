import { DavitError } from '../base/error.ts';
import { allocate, COST, checkNesting } from '../go/budget.ts';
import type { Dict, Value } from '../go/value.ts';

/** A chart's place in the values: its key, its defaults, and the same for its subcharts. */
export interface ValuesLayer {
  readonly name: string;
  readonly defaults: Dict;
  /** The nulls that the charts above this one wrote over its defaults. */
  readonly erased: Dict | undefined;
  readonly subcharts: readonly ValuesLayer[];
}

/** While dependencies are resolved, a null is a value like any other. In the end it deletes the default beneath it. */
type Nulls = 'keep' | 'delete';

export function mapAt(map: Dict | undefined, key: string): Dict | undefined {
  const value = map?.get(key);
  return value instanceof Map ? value : undefined;
}

export function mapUnder(values: Dict, path: readonly string[]): Dict | undefined {
  return path.reduce<Dict | undefined>(mapAt, values);
}

function copyValue(value: Value, nulls: Nulls, erased: Value, depth: number): Value {
  if (typeof value !== 'object' || value === null) return value;
  checkNesting(depth);
  if (Array.isArray(value)) {
    // Templates change maps but never lists, so only a list with something inside it needs a copy.
    allocate(value.length * COST.item);
    if (value.every((item) => typeof item !== 'object')) return value;
    return value.map((item) => copyValue(item, 'keep', undefined, depth + 1));
  }
  const copy: Dict = new Map();
  const erasedKeys = erased instanceof Map ? erased : undefined;
  (value as Dict).forEach((item, key) => {
    const erasure = erasedKeys?.get(key);
    if (item === null ? nulls === 'keep' : erasure !== null) copy.set(key, copyValue(item, nulls, erasure, depth + 1));
  });
  allocate(COST.collection + copy.size * COST.entry);
  return copy;
}

export function copyValues(values: Dict): Dict {
  return copyValue(values, 'keep', undefined, 0) as Dict;
}

/** Gives `target` the keys that it lacks, at every depth, sharing them with `source`. */
export function shareMissing(target: Dict, source: Dict): void {
  allocate(source.size * COST.entry);
  source.forEach((value, key) => {
    const own = target.get(key);
    if (own === undefined) target.set(key, value);
    else if (own !== value && own instanceof Map && value instanceof Map) shareMissing(own, value);
  });
}

class Coalescer {
  readonly #nulls: Nulls;
  readonly #warnings: Set<string> | undefined;

  constructor(nulls: Nulls, warnings: Set<string> | undefined) {
    this.#nulls = nulls;
    this.#warnings = warnings;
  }

  chart(layer: ValuesLayer, values: Dict, path: string): void {
    const subchartNames = new Set(layer.subcharts.map(({ name }) => name));
    const erased = this.#nulls === 'delete' ? layer.erased : undefined;
    layer.defaults.forEach((fallback, key) => {
      const own = values.get(key);
      // At the top of a chart a null deletes even a default that is null itself; further down it does not.
      if (own === null && this.#nulls === 'delete') values.delete(key);
      // Nulls meant for a subchart wait until that chart's defaults are there to delete.
      else this.#fill(values, key, fallback, own && subchartNames.has(key) ? 'keep' : this.#nulls, erased, path);
    });
    for (const subchart of layer.subcharts) {
      const section = values.has(subchart.name) ? values.get(subchart.name) : new Map<string, Value>();
      if (!(section instanceof Map)) {
        throw new DavitError('invalid-values', `the value ${path}${subchart.name} must be a map`, {
          hint: `It holds the values of the subchart ${subchart.name}.`,
        });
      }
      values.set(subchart.name, section);
      passGlobals(values, section);
      this.chart(subchart, section, `${path}${subchart.name}.`);
    }
  }

  #fill(values: Dict, key: string, fallback: Value, nulls: Nulls, erased: Dict | undefined, path: string): void {
    const own = values.get(key);
    if (fallback === null) {
      if (own === undefined && nulls === 'keep') values.set(key, null);
    } else if (own === undefined) {
      const erasure = erased?.get(key);
      if (erasure !== null) values.set(key, copyValue(fallback, nulls, erasure, 0));
    } else if (own === null) {
      if (nulls === 'delete') values.delete(key);
    } else if (own instanceof Map && fallback instanceof Map) {
      const erasedInside = mapAt(erased, key);
      const inside = `${path}${key}.`;
      allocate(fallback.size * COST.item);
      fallback.forEach((item, name) => this.#fill(own, name, item, nulls, erasedInside, inside));
    } else if (own instanceof Map) {
      this.#warnings?.add(`the value ${path}${key} is a map, and replaces a default that is not`);
    } else if (fallback instanceof Map) {
      this.#warnings?.add(`the value ${path}${key} is not a map, and replaces a default that is`);
    }
  }
}

/** The parent's globals win, except where one side has a map and the other has not. */
function passGlobals(parent: Dict, child: Dict): void {
  const from = parent.has('global') ? parent.get('global') : new Map<string, Value>();
  const to = child.has('global') ? child.get('global') : new Map<string, Value>();
  if (!(from instanceof Map && to instanceof Map)) return;
  allocate(from.size * COST.entry);
  from.forEach((value, key) => {
    const own = to.get(key);
    if (own !== undefined && own instanceof Map !== value instanceof Map) return;
    if (value instanceof Map) {
      // Helm copies one level only. Deeper maps stay shared, so what a subchart adds to them reaches every chart.
      const merged: Dict = new Map(value);
      allocate(COST.collection + merged.size * COST.entry);
      if (own instanceof Map) shareMissing(merged, own);
      to.set(key, merged);
    } else to.set(key, value);
  });
  child.set('global', to);
}

/** Fills `values`, in place, with copies of the defaults of a chart and its subcharts. */
export function coalesce(layer: ValuesLayer, values: Dict, warnings?: Set<string>): Dict {
  new Coalescer('delete', warnings).chart(layer, values, '');
  return values;
}

/** The defaults of a chart and its subcharts as one map, nulls included. */
export function combineDefaults(layer: ValuesLayer): Dict {
  const values: Dict = new Map();
  new Coalescer('keep', undefined).chart(layer, values, '');
  return values;
}
