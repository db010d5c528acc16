import { compareBytes } from '../../go/bytes.ts';
import { deepEqual } from '../../go/deep-equal.ts';
import { fn, type FunctionTable, variadic } from '../../go/function.ts';
import { integerOf, isNil, isNilCollection, kindOf, Struct, typeName, type Value } from '../../go/value.ts';

function incompatible(a: Value, b: Value): Error {
  const mixesNumbers = [a, b].every((value) => typeof value === 'number' || integerOf(value) !== undefined);
  const advice = mixesNumbers ? '; numbers in values are float64, so convert with int or float64' : '';
  return new Error(`incompatible types for comparison: ${typeName(a)} and ${typeName(b)}${advice}`);
}

function equals(a: Value, b: Value): boolean {
  if (typeof a === typeof b && typeof a !== 'object') return a === b;
  const [x, y] = [integerOf(a), integerOf(b)];
  if (x !== undefined && y !== undefined) return x === y;
  if (!isNil(a) && !isNil(b) && kindOf(a) !== kindOf(b)) throw incompatible(a, b);
  const [aIsNil, bIsNil] = [isNil(a) || isNilCollection(a), isNil(b) || isNilCollection(b)];
  if (aIsNil || bIsNil) return aIsNil === bIsNil;
  if (!(a instanceof Struct)) throw new Error(`non-comparable type ${typeName(a)}; use deepEqual`);
  return kindOf(a) === 'ptr' ? a === b : deepEqual(a, b);
}

function isLess(a: Value, b: Value): boolean {
  if (typeof a === 'number' && typeof b === 'number') return a < b;
  if (typeof a === 'string' && typeof b === 'string') return compareBytes(a, b) < 0;
  const [x, y] = [integerOf(a), integerOf(b)];
  if (x === undefined || y === undefined) throw incompatible(a, b);
  return x < y;
}

function isAtMost(a: Value, b: Value): boolean {
  return isLess(a, b) || equals(a, b);
}

export const comparisonFunctions: FunctionTable = {
  eq: variadic(['any'], 'any', (value, candidates) => {
    if (candidates.length === 0) throw new Error('missing argument for comparison');
    for (const candidate of candidates) if (equals(value, candidate)) return true;
    return false;
  }),
  ne: fn(['any', 'any'], (a, b) => !equals(a, b)),
  lt: fn(['any', 'any'], isLess),
  le: fn(['any', 'any'], isAtMost),
  gt: fn(['any', 'any'], (a, b) => !isAtMost(a, b)),
  ge: fn(['any', 'any'], (a, b) => !isLess(a, b)),
};
