import { allocate, COST, spend } from '../../go/budget.ts';
import { fromBytes } from '../../go/bytes.ts';
import { fn } from '../../go/function.ts';
import { type MapType, stringSlice, TypedMap } from '../../go/value.ts';
import { encodeYaml } from '../../go/yaml/write.ts';
import { filePattern } from '../glob.ts';
import type { ChartFile } from '../types.ts';

type Files = Map<string, Buffer>;

const NO_BYTES = new Uint8Array();

function byBaseName(files: Files, encode: (data: Buffer) => string): string {
  const entries = [...files].map(([name, data]): [string, string] => {
    allocate(COST.entry + data.length);
    return [name.slice(name.lastIndexOf('/') + 1), encode(data)];
  });
  return encodeYaml(new Map(entries)).replace(/\n$/, '');
}

const FILES: MapType = {
  name: 'engine.files',
  zero: NO_BYTES,
  methods: {
    Get: fn(['string'], function (this: Files, name) {
      return fromBytes(this.get(name) ?? NO_BYTES);
    }),
    GetBytes: fn(['string'], function (this: Files, name) {
      return this.get(name) ?? NO_BYTES;
    }),
    Glob: fn(['string'], function (this: Files, pattern) {
      // Helm takes a malformed pattern to match everything.
      const matches = filePattern(pattern);
      spend(pattern.length + this.size);
      const matching = [...this].filter(([name]) => !matches || matches(name));
      allocate(COST.collection + matching.length * COST.entry);
      return new TypedMap(FILES, matching);
    }),
    Lines: fn(['string'], function (this: Files, name) {
      const data = this.get(name);
      if (!data) return stringSlice([]);
      if (data.length === 0) throw new Error(`${name} is empty`);
      const lines = fromBytes(data).replace(/\n$/, '').split('\n');
      allocate(data.length + lines.length * COST.item);
      return stringSlice(lines);
    }),
    AsConfig: fn([], function (this: Files) {
      return byBaseName(this, fromBytes);
    }),
    AsSecrets: fn([], function (this: Files) {
      return byBaseName(this, (data) => data.toString('base64'));
    }),
  },
};

/** `.Files`. */
export function filesObject(files: readonly ChartFile[]): TypedMap {
  allocate(files.length * COST.entry);
  return new TypedMap(
    FILES,
    files.map(({ name, data }) => [name, data]),
  );
}
