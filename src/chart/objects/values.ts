import { fn } from '../../go/function.ts';
import { type Dict, type MapType, PlainView, TypedMap, type Value } from '../../go/value.ts';
import { encodeYaml } from '../../go/yaml/write.ts';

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
      return encodeYaml(this);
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
