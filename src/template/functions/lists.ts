import { allocate, COST, spend } from '../../go/budget.ts';
import { deepEqual } from '../../go/deep-equal.ts';
import { fn, type FunctionTable, variadic } from '../../go/function.ts';
import { ANY_SLICE, type GoType, isNil, isTrue, itemsOf, TypedSlice, typeName, type Value } from '../../go/value.ts';
import { withMustForms } from './must.ts';
import { toInt64 } from './numbers.ts';

const CHUNKS: GoType = { name: '[][]interface {}' };

function listOf(value: Value): Value[] {
  const items = itemsOf(value);
  if (!items) throw new Error(`expected a list, got ${isNil(value) ? 'nil (is a value missing?)' : typeName(value)}`);
  return items;
}

/** The items of a list that is about to be copied. */
function toCopy(value: Value): Value[] {
  const items = listOf(value);
  allocate(items.length * COST.item);
  spend(items.length >> 3);
  return items;
}

function includes(items: Value[], wanted: Value): boolean {
  spend(items.length >> 1);
  return items.some((item) => deepEqual(wanted, item));
}

function unique(list: Value): Value[] {
  const texts = new Set<string>();
  const others: Value[] = [];
  return toCopy(list).filter((item) => {
    if (typeof item !== 'string') return !includes(others, item) && others.push(item) > 0;
    spend(2 + (item.length >> 6));
    return !texts.has(item) && Boolean(texts.add(item));
  });
}

/** Sprig returns a nil slice in several places, which shows as `null` in YAML and JSON. */
function nilList(): TypedSlice {
  return new TypedSlice(ANY_SLICE, null);
}

function partOf(list: Value, start: number, end?: number): Value {
  const items = toCopy(list);
  return items.length === 0 ? nilList() : items.slice(start, end);
}

function slice(list: Value, bounds: Value[]): Value {
  const items = toCopy(list);
  if (items.length === 0) return null;
  const [start = 0, end = items.length] = bounds.map((bound) => Number(toInt64(bound)));
  if (start < 0 || start > end || end > items.length) throw new Error('slice index out of bounds');
  if (list instanceof Uint8Array) return list.subarray(start, end);
  return list instanceof TypedSlice ? new TypedSlice(list.type, items.slice(start, end)) : items.slice(start, end);
}

function chunk(size: number, list: Value): Value {
  const items = toCopy(list);
  if (size < 1) throw new Error('a size below 1 is not supported');
  const length = Math.ceil(items.length / size);
  allocate(length * COST.collection);
  return new TypedSlice(
    CHUNKS,
    Array.from({ length }, (_, index) => items.slice(index * size, (index + 1) * size)),
  );
}

const list = variadic([], 'any', (items) => {
  allocate(items.length * COST.item);
  return items;
});
const append = fn(['any', 'any'], (items, item) => toCopy(items).concat([item]));

export const listFunctions: FunctionTable = {
  list,
  tuple: list,
  concat: variadic([], 'any', (lists) => {
    const items = lists.map(toCopy).flat();
    return items.length === 0 ? nilList() : items;
  }),
  ...withMustForms({
    append,
    push: append,
    prepend: fn(['any', 'any'], (items, item) => [item].concat(toCopy(items))),
    first: fn(['any'], (items) => listOf(items)[0]),
    last: fn(['any'], (items) => listOf(items).at(-1)),
    rest: fn(['any'], (items) => partOf(items, 1)),
    initial: fn(['any'], (items) => partOf(items, 0, -1)),
    reverse: fn(['any'], (items) => toCopy(items).toReversed()),
    compact: fn(['any'], (items) => toCopy(items).filter(isTrue)),
    uniq: fn(['any'], unique),
    without: variadic(['any'], 'any', (items, unwanted) => toCopy(items).filter((item) => !includes(unwanted, item))),
    has: fn(['any', 'any'], (wanted, items) => items !== null && includes(listOf(items), wanted)),
    slice: variadic(['any'], 'any', slice),
    chunk: fn(['int', 'any'], chunk),
  }),
};
