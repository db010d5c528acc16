import { fn } from '../../go/function.ts';
import { type Dict, type MapType, TypedMap, toJson, type Value } from '../../go/value.ts';
import { stringifyJson as writeYaml } from '../../base/json.ts';

/** The same entries as another map, seen as a plain `map[string]interface {}`. A change to either shows in both. */
export class PlainView extends Map<string, Value> {
  readonly #entries: Dict;

  constructor(entries: Dict) {
    super();
    this.#entries = entries;
  }

  override get size(): number {
    return this.#entries.size;
  }

  override get(key: string): Value {
    return this.#entries.get(key);
  }

  override has(key: string): boolean {
    return this.#entries.has(key);
  }

  override set(key: string, value: Value): this {
    this.#entries.set(key, value);
    return this;
  }

  override delete(key: string): boolean {
    return this.#entries.delete(key);
  }

  override forEach(visit: (value: Value, key: string, map: Dict) => void): void {
    this.#entries.forEach(visit);
  }

  override keys(): MapIterator<string> {
    return this.#entries.keys();
  }

  override values(): MapIterator<Value> {
    return this.#entries.values();
  }

  override entries(): MapIterator<[string, Value]> {
    return this.#entries.entries();
  }

  override [Symbol.iterator](): MapIterator<[string, Value]> {
    return this.#entries.entries();
  }
}

function valueUnder(values: Dict, path: string): Value {
  return path.split('.').reduce<Value>((value, key) => (value instanceof Map ? value.get(key) : undefined), values);
}

/** The type of `.`, `.Values` and `.Template`. */
export const VALUES: MapType = {
  name: 'common.Values',
  zero: null,
  methods: {
    AsMap: fn([], function (this: Dict) {
      return this.size === 0 ? new Map() : new PlainView(this);
    }),
    YAML: fn([], function (this: Dict) {
      return writeYaml(toJson(this));
    }),
    Table: fn(['string'], function (this: Dict, path) {
      const table = valueUnder(this, path);
      if (table instanceof Map) return new TypedMap(VALUES, table);
      throw new Error(`"${path}" is not a table`);
    }),
    PathValue: fn(['string'], function (this: Dict, path) {
      const value = valueUnder(this, path);
      if (value !== undefined && !(value instanceof Map)) return value;
      throw new Error(`"${path}" is not a value`);
    }),
  },
};
