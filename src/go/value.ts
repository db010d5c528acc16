import { type Json, type JsonObject, setKey } from '../base/json.ts';
import { allocate, COST, checkNesting } from './budget.ts';
import { sortByBytes } from './bytes.ts';
import type { GoFunction } from './function.ts';

/**
 * A Go value. The types that charts meet most are plain JavaScript values:
 *
 * | Go | JavaScript |
 * |---|---|
 * | no value at all; a nil interface | `undefined`; `null` |
 * | `bool`, `string`, `float64`, `int64` | `boolean`, `string` (see bytes.ts), `number`, `bigint` |
 * | `[]interface {}`, `map[string]interface {}`, `[]uint8` | `Array`, `Map`, `Uint8Array` |
 *
 * Every other type carries a `GoType`. Lists never change once made; maps do.
 */
export type Value =
  undefined | null | boolean | string | number | bigint | Value[] | Dict | Uint8Array | Integer | TypedSlice | Struct;

export type Dict = Map<string, Value>;

export interface GoType {
  /** As `%T` prints it, such as `[]string` or `common.Values`. A struct behind a pointer starts with `*`. */
  readonly name: string;
  /** Each takes the receiver as `this`. `fmt` prints a value by its `String` method, if it has one. */
  readonly methods?: Readonly<Record<string, GoFunction>>;
}

export interface IntegerType extends GoType {
  readonly kind: 'int' | 'int64' | 'uint8' | 'uint64';
}

export interface MapType extends GoType {
  /** What a missing key gives: `''` for `map[string]string`, null where the values are interfaces. */
  readonly zero: Value;
}

interface StructField {
  readonly name: string;
  /** The key in JSON. Default: the name. */
  readonly json?: string;
  readonly omitEmpty?: boolean;
  /** Unexported: `fmt` prints it, but templates and encoders cannot see it. */
  readonly hidden?: boolean;
}

export interface StructType extends GoType {
  readonly fields: readonly StructField[];
  /** For a type that encoders write as one string, such as a time or a version. */
  readonly marshalText?: (value: Struct) => string;
  /** `String` and the other methods have pointer receivers, so functions and `fmt`, which get a copy, lack them. */
  readonly stringOnPointer?: boolean;
}

/** An integer of any type but plain int64. */
export class Integer {
  readonly type: IntegerType;
  readonly value: bigint;

  constructor(type: IntegerType, value: bigint) {
    this.type = type;
    this.value = value;
  }
}

/** A slice of any type but `[]interface {}` and `[]uint8`, or a nil slice, which encodes as `null`. */
export class TypedSlice {
  readonly type: GoType;
  readonly items: Value[];
  readonly isNil: boolean;

  constructor(type: GoType, items: Value[] | null) {
    this.type = type;
    this.items = items ?? [];
    this.isNil = items === null;
  }
}

/** A map of any type but `map[string]interface {}`, or a nil map, which encodes as `null`. */
export class TypedMap extends Map<string, Value> {
  readonly type: MapType;
  readonly isNil: boolean;

  constructor(type: MapType, entries: Iterable<readonly [string, Value]> | null = []) {
    super(entries);
    this.type = type;
    this.isNil = entries === null;
  }
}

/** A named map seen as `map[string]interface {}`. It has no entries of its own, so changes show through both. */
export class PlainView extends Map<string, Value> {
  readonly #target: Dict;

  constructor(target: Dict) {
    super();
    this.#target = target;
  }

  override get size(): number {
    return this.#target.size;
  }
  override get(key: string): Value {
    return this.#target.get(key);
  }
  override has(key: string): boolean {
    return this.#target.has(key);
  }
  override set(key: string, value: Value): this {
    this.#target.set(key, value);
    return this;
  }
  override delete(key: string): boolean {
    return this.#target.delete(key);
  }
  override keys(): MapIterator<string> {
    return this.#target.keys();
  }
  override values(): MapIterator<Value> {
    return this.#target.values();
  }
  override entries(): MapIterator<[string, Value]> {
    return this.#target.entries();
  }
  override forEach(visit: (value: Value, key: string, map: Dict) => void): void {
    this.#target.forEach(visit);
  }
  override [Symbol.iterator](): MapIterator<[string, Value]> {
    return this.#target.entries();
  }
}

/** A struct, or a pointer to one. `fields` has a key for each field of the type; a key may be a getter. */
export class Struct {
  readonly type: StructType;
  readonly fields: Readonly<Record<string, Value>>;

  constructor(type: StructType, fields: Readonly<Record<string, Value>>) {
    this.type = type;
    this.fields = fields;
  }
}

export const INT: IntegerType = { name: 'int', kind: 'int' };
export const UINT8: IntegerType = { name: 'uint8', kind: 'uint8' };
export const UINT64: IntegerType = { name: 'uint64', kind: 'uint64' };
export const ANY_SLICE: GoType = { name: '[]interface {}' };
export const STRING_SLICE: GoType = { name: '[]string' };
export const INT_SLICE: GoType = { name: '[]int' };
export const ANY_MAP: MapType = { name: 'map[string]interface {}', zero: null };
export const STRING_MAP: MapType = { name: 'map[string]string', zero: '' };

/** Go's `int`. */
export function int(value: number | bigint): Integer {
  return new Integer(INT, BigInt(value));
}

/** Go's `[]string`; null makes a nil one. */
export function stringSlice(items: string[] | null): TypedSlice {
  return new TypedSlice(STRING_SLICE, items);
}

export function isNil(value: Value): value is null | undefined {
  return value === null || value === undefined;
}

/** A nil map or slice, which unlike a nil interface has a type. */
export function isNilCollection(value: Value): boolean {
  return (value instanceof TypedSlice || value instanceof TypedMap) && value.isNil;
}

/** The number in an integer of any type. */
export function integerOf(value: Value): bigint | undefined {
  if (typeof value === 'bigint') return value;
  return value instanceof Integer ? value.value : undefined;
}

/** The items of a slice of any type. Callers must not change them. */
export function itemsOf(value: Value): Value[] | undefined {
  if (Array.isArray(value)) return value;
  if (value instanceof TypedSlice) return value.items;
  if (!(value instanceof Uint8Array)) return undefined;
  allocate(value.length * COST.boxedItem);
  return Array.from(value, (byte) => new Integer(UINT8, BigInt(byte)));
}

/** The type of a value that carries one. */
function declaredType(value: Value): GoType | undefined {
  const carriesType =
    value instanceof TypedMap || value instanceof Struct || value instanceof TypedSlice || value instanceof Integer;
  return carriesType ? value.type : undefined;
}

export function methodOf(value: Value, name: string): GoFunction | undefined {
  const methods = declaredType(value)?.methods;
  return methods && Object.hasOwn(methods, name) ? methods[name] : undefined;
}

/** What `%T` prints. */
export function typeName(value: Value): string {
  if (isNil(value)) return '<nil>';
  if (typeof value !== 'object') return kindOf(value);
  if (Array.isArray(value)) return ANY_SLICE.name;
  if (value instanceof Uint8Array) return '[]uint8';
  return (declaredType(value) ?? ANY_MAP).name;
}

/** The name of the value's `reflect.Kind`. */
export function kindOf(value: Value): string {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'number') return 'float64';
  if (typeof value === 'boolean') return 'bool';
  if (typeof value === 'bigint') return 'int64';
  if (isNil(value)) return 'invalid';
  if (value instanceof Map) return 'map';
  if (value instanceof Integer) return value.type.kind;
  if (value instanceof Struct) return value.type.name.startsWith('*') ? 'ptr' : 'struct';
  return 'slice';
}

/** Whether `if` takes the value as true. */
export function isTrue(value: Value): boolean {
  if (typeof value !== 'object') return Boolean(value) || Number.isNaN(value);
  if (value === null) return false;
  if (value instanceof Map) return value.size > 0;
  if (Array.isArray(value) || value instanceof Uint8Array) return value.length > 0;
  if (value instanceof TypedSlice) return value.items.length > 0;
  return value instanceof Integer ? value.value !== 0n : true;
}

/** The keys in byte order, as `range`, `fmt` and JSON take them. */
export function sortedKeys(map: Dict): string[] {
  allocate(map.size * COST.item);
  return sortByBytes([...map.keys()]);
}

/** A fresh copy of plain data, which templates are free to change. */
export function fromJson(json: JsonObject): Dict;
export function fromJson(json: Json): Value;
export function fromJson(json: Json): Value {
  return copyOfJson(json, 0);
}

function copyOfJson(json: Json, depth: number): Value {
  if (typeof json !== 'object' || json === null) return json;
  checkNesting(depth);
  if (Array.isArray(json)) {
    allocate(COST.collection + json.length * COST.item);
    return json.map((item) => copyOfJson(item, depth + 1));
  }
  const map: Dict = new Map();
  for (const key of Object.keys(json)) map.set(key, copyOfJson(json[key] ?? null, depth + 1));
  allocate(COST.collection + map.size * COST.entry);
  return map;
}

/** The keys and values that encoding/json writes for a struct, in field order. */
export function jsonFields(struct: Struct): [string, Value][] {
  return struct.type.fields
    .filter((field) => !field.hidden && !(field.omitEmpty && !isTrue(struct.fields[field.name])))
    .map((field) => [field.json ?? field.name, struct.fields[field.name]]);
}

/** Plain data, shaped as encoding/json would write it. Integers of every type become bigints. */
export function toJson(value: Value, depth = 0): Json {
  if (typeof value !== 'object' || value === null) return value ?? null;
  checkNesting(depth);
  if (value instanceof Integer) return value.value;
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (isNilCollection(value)) return null;
  if (Array.isArray(value) || value instanceof TypedSlice) {
    const items = Array.isArray(value) ? value : value.items;
    allocate(COST.collection + items.length * COST.item);
    return items.map((item) => toJson(item, depth + 1));
  }
  if (value instanceof Struct && value.type.marshalText) return value.type.marshalText(value);
  const object: JsonObject = {};
  allocate(COST.collection);
  for (const [key, item] of value instanceof Struct ? jsonFields(value) : value) {
    allocate(COST.entry);
    setKey(object, key, toJson(item, depth + 1));
  }
  return object;
}
