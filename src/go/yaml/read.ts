import { type Json, type JsonObject, setKey } from '../../base/json.ts';
import { allocate, COST } from '../budget.ts';
import { fitsInt64 } from '../strconv.ts';
import type { Value } from '../value.ts';
import type { Builder, Node } from './composer.ts';
import { Cursor } from './cursor.ts';
import { Parser } from './parser.ts';
import type { YamlSource } from './source.ts';

export type { YamlSource };

interface ReadOptions {
  /** Named in errors, as `file:line:column: problem`. */
  file?: string;
  /** For Kubernetes manifests: an integer beyond 2^53 that fits an int64 stays exact, as a bigint. */
  exactIntegers?: boolean;
  /** For documents that Go decodes into a struct: every integer is a bigint, and only a float is a number. */
  typedNumbers?: boolean;
  /** For documents whose fields are text: `1.10` and `no` stay as they are written, and only a null is typed. */
  keepSpelling?: boolean;
  /** Refuses a key written twice in one map, where Helm lets the last win. Overriding a merged key is no repeat. */
  uniqueKeys?: boolean;
}

export const jsonBuilder: Builder = {
  newMap: () => ({}),
  newList: () => [],
  set: (map, key, value) => setKey(map as Record<string, Node>, key, value),
  push: (list, item) => list.push(item),
  entries: (map) => Object.entries(map as JsonObject),
  integer: Number,
};

const typedBuilder: Builder = { ...jsonBuilder, integer: (value) => value };

const spellingBuilder: Builder = { ...jsonBuilder, keepsSpelling: true };

const exactBuilder: Builder = {
  ...jsonBuilder,
  integer: (value) => (Number.isSafeInteger(Number(value)) || !fitsInt64(value) ? Number(value) : value),
};

const valueBuilder: Builder = {
  newMap() {
    allocate(COST.collection);
    return new Map();
  },
  newList() {
    allocate(COST.collection);
    return [];
  },
  set(map, key, value) {
    allocate(COST.entry);
    (map as Map<string, Node>).set(key, value);
  },
  push(list, item) {
    allocate(COST.item);
    list.push(item);
  },
  entries: (map) => map as Map<string, Node>,
  integer: Number,
};

function jsonParser(source: YamlSource, options: ReadOptions): Parser {
  const { file, exactIntegers, typedNumbers, keepSpelling, uniqueKeys } = options;
  const builder = typedNumbers ? typedBuilder : exactIntegers ? exactBuilder : jsonBuilder;
  return new Parser(new Cursor(source, file), keepSpelling ? spellingBuilder : builder, uniqueKeys);
}

/**
 * The first document, as Helm reads it: YAML 1.1 scalars, string keys, every number a float64. Null if there is none.
 * As in Helm, whatever follows the document is ignored, even a line that is indented less than the first.
 */
export function readYaml(source: YamlSource, options: ReadOptions = {}): Json {
  return (jsonParser(source, options).nextDocument()?.value ?? null) as Json;
}

/** Every document of a stream, in order. An empty document is null. */
export function readYamlDocuments(source: YamlSource, options: ReadOptions = {}): Json[] {
  const parser = jsonParser(source, options);
  const documents: Json[] = [];
  for (let next = parser.nextDocument(); next; next = parser.nextDocument()) documents.push(next.value as Json);
  return documents;
}

/** `readYaml` for templates: maps are `Map`s, and the render's budget pays for them. */
export function readYamlValue(source: YamlSource): Value {
  return (new Parser(new Cursor(source, undefined), valueBuilder).nextDocument()?.value ?? null) as Value;
}
