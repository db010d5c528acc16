import { checkNesting, spend } from './budget.ts';
import { Integer, isNil, isNilCollection, itemsOf, Struct, typeName, type Value } from './value.ts';

/** Go's `reflect.DeepEqual`. Types must match too: the int 1 is not the float64 1. */
export function deepEqual(a: Value, b: Value, depth = 0): boolean {
  if (typeof a === 'string') spend(a.length >> 6);
  if (a === b) return true;
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  if (typeof a !== 'object' || typeof b !== 'object') return false;
  if (typeName(a) !== typeName(b) || isNilCollection(a) !== isNilCollection(b)) return false;
  if (a instanceof Integer) return a.value === (b as Integer).value;
  checkNesting(depth);
  const same = (x: Value, y: Value): boolean => {
    spend(1);
    return deepEqual(x, y, depth + 1);
  };
  if (a instanceof Struct)
    return Object.keys(a.fields).every((name) => same(a.fields[name], (b as Struct).fields[name]));
  if (a instanceof Map && b instanceof Map) {
    if (a.size !== b.size) return false;
    for (const [key, item] of a) if (!b.has(key) || !same(item, b.get(key))) return false;
    return true;
  }
  const [left = [], right = []] = [itemsOf(a), itemsOf(b)];
  return left.length === right.length && left.every((item, index) => same(item, right[index]));
}
