import { allocate, checkNesting, COST, spend } from '../../go/budget.ts';
import { fn, type FunctionTable, type GoFunction, variadic } from '../../go/function.ts';
import {
  ANY_MAP,
  type Dict,
  isNilCollection,
  isTrue,
  kindOf,
  PlainView,
  sortedKeys,
  stringSlice,
  TypedMap,
  TypedSlice,
  typeName,
  type Value,
} from '../../go/value.ts';
import { withMustForms } from './must.ts';
import { textOf } from './strings.ts';

/** Having passed through a parameter, a named map such as `.Values` has lost its name and its methods. */
function plain(map: Dict): Dict {
  return map instanceof TypedMap && map.type !== ANY_MAP ? new PlainView(map) : map;
}

function chargeMap(size: number): void {
  spend(size);
  allocate(COST.collection + size * COST.entry);
}

function dict(items: Value[]): Dict {
  chargeMap(items.length >> 1);
  const map: Dict = new Map();
  for (let index = 0; index < items.length; index += 2) {
    const key = textOf(items[index]);
    if (key !== items[index]) allocate(key.length);
    map.set(key, index + 1 < items.length ? items[index + 1] : '');
  }
  return map;
}

function subset(map: Dict, keys: string[]): Dict {
  chargeMap(keys.length);
  const kept: Dict = new Map();
  for (const key of keys) if (map.has(key)) kept.set(key, map.get(key));
  return kept;
}

/** Go's order is random. A sorted one is among those it can give, and makes renders repeatable. */
function keysOf(map: Dict): string[] {
  spend(map.size * 4);
  return sortedKeys(map);
}

function dig(args: Value[]): Value {
  const keys = args.slice(0, -2);
  if (keys.length === 0) throw new Error('needs at least three arguments');
  if (!keys.every((key) => typeof key === 'string')) throw new Error('each key must be a string');
  let value = args.at(-1);
  for (const key of keys) {
    if (!(value instanceof Map) || typeName(value) !== ANY_MAP.name) {
      const advice = value instanceof Map ? '; for .Values, pass .Values.AsMap' : '';
      throw new Error(`expected ${ANY_MAP.name}, got ${typeName(value)}${advice}`);
    }
    if (!value.has(key)) return args.at(-2);
    value = value.get(key);
  }
  return value;
}

function deepCopy(value: Value, depth: number): Value {
  if (typeof value !== 'object' || value === null || isNilCollection(value)) return value;
  checkNesting(depth);
  if (value instanceof Map) {
    chargeMap(value.size);
    const copy: Dict = value instanceof TypedMap ? new TypedMap(value.type) : new Map();
    value.forEach((item, key) => copy.set(key, deepCopy(item, depth + 1)));
    return copy;
  }
  if (value instanceof TypedSlice) return new TypedSlice(value.type, deepCopy(value.items, depth) as Value[]);
  // Sprig's copy of a version loses its numbers.
  if (typeName(value).endsWith('semver.Version')) throw new Error('copying a version is not supported');
  if (!Array.isArray(value)) return value;
  spend(value.length >> 1);
  allocate(COST.collection + value.length * COST.item);
  return value.map((item) => deepCopy(item, depth + 1));
}

/**
 * The rules of the mergo library. Maps merge; otherwise a value of the target survives unless it is empty or
 * `overwrite` is set. Whatever is taken from the source is shared with it, not copied.
 */
function mergeInto(target: Dict, source: Dict, overwrite: boolean, depth: number): void {
  checkNesting(depth);
  if (target === source || isNilCollection(target)) return;
  spend(source.size);
  const sizeBefore = target.size;
  const isStrict = target instanceof TypedMap && target.type.zero !== null && typeName(source) !== target.type.name;
  source.forEach((incoming, key) => {
    const present = target.get(key);
    if (incoming instanceof Map && present instanceof Map) {
      mergeInto(present, incoming, overwrite, depth + 1);
      if (present.size > 0) return;
    } else if (incoming instanceof Map && (kindOf(present) === 'struct' || (!overwrite && kindOf(present) === 'ptr'))) {
      throw new Error(`cannot merge a map into a ${typeName(present)}`);
    }
    if (!overwrite && (incoming === null || isTrue(present))) return;
    if (isStrict) throw new Error(`cannot merge a ${typeName(source)} into a ${typeName(target)}`);
    target.set(key, incoming);
  });
  allocate((target.size - sizeBefore) * COST.entry);
}

function merging(overwrite: boolean): GoFunction {
  return variadic(['map'], 'map', (given, sources) => {
    const target = isNilCollection(given) && !sources.every(isNilCollection) ? dict([]) : given;
    for (const source of sources) mergeInto(target, source, overwrite, 0);
    return plain(target);
  });
}

export const dictFunctions: FunctionTable = {
  dict: variadic([], 'any', dict),
  get: fn(['map', 'string'], (map, key) => (map.has(key) ? map.get(key) : '')),
  hasKey: fn(['map', 'string'], (map, key) => map.has(key)),
  set: fn(['map', 'string', 'any'], (map, key, value) => {
    if (isNilCollection(map)) throw new Error('assignment to entry in nil map (is a value missing?)');
    allocate(2 * COST.entry);
    return plain(map.set(key, value));
  }),
  unset: fn(['map', 'string'], (map, key) => {
    map.delete(key);
    return plain(map);
  }),
  pluck: variadic(['string'], 'map', (key, maps) => maps.filter((map) => map.has(key)).map((map) => map.get(key))),
  keys: variadic([], 'map', (maps) => stringSlice(maps.flatMap(keysOf))),
  values: fn(['map'], (map) => keysOf(map).map((key) => map.get(key))),
  pick: variadic(['map'], 'string', subset),
  omit: variadic(['map'], 'string', (map, keys) => {
    const kept = subset(map, [...map.keys()]);
    for (const key of keys) kept.delete(key);
    return kept;
  }),
  dig: variadic([], 'any', dig),
  ...withMustForms({
    merge: merging(false),
    mergeOverwrite: merging(true),
    deepCopy: fn(['any'], (value) => {
      if (value === null) throw new Error('cannot copy nil (is a value missing?)');
      return deepCopy(value, 0);
    }),
  }),
};
