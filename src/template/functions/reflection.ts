import { deepEqual } from '../../go/deep-equal.ts';
import { fn, type FunctionTable, variadic } from '../../go/function.ts';
import { isTrue, kindOf, typeName } from '../../go/value.ts';

/** Functions that ask what a value is, or whether it is empty. */
export const reflectionFunctions: FunctionTable = {
  default: variadic(['any'], 'any', (fallback, given) => (isTrue(given[0]) ? given[0] : fallback)),
  empty: fn(['any'], (value) => !isTrue(value)),
  coalesce: variadic([], 'any', (values) => values.find(isTrue)),
  all: variadic([], 'any', (values) => values.every(isTrue)),
  any: variadic([], 'any', (values) => values.some(isTrue)),
  ternary: fn(['any', 'any', 'bool'], (yes, no, condition) => (condition ? yes : no)),
  typeOf: fn(['any'], typeName),
  typeIs: fn(['string', 'any'], (name, value) => typeName(value) === name),
  typeIsLike: fn(['string', 'any'], (name, value) => [name, `*${name}`].includes(typeName(value))),
  kindOf: fn(['any'], kindOf),
  kindIs: fn(['string', 'any'], (name, value) => kindOf(value) === name),
  deepEqual: fn(['any', 'any'], (a, b) => deepEqual(a, b)),
};
