import { allocate, COST, spend } from '../../go/budget.ts';
import * as decimal from '../../go/decimal.ts';
import { show } from '../../go/fmt-value.ts';
import { fn, type FunctionTable, type GoFunction, variadic } from '../../go/function.ts';
import {
  clampToInt64,
  fitsInt64,
  parseDigits,
  parseFloat64,
  parseIntegerLiteral,
  truncateToInt64,
} from '../../go/strconv.ts';
import { int, INT_SLICE, Integer, TypedSlice, type Value } from '../../go/value.ts';

function orZero(value: bigint | undefined): bigint {
  return value !== undefined && fitsInt64(value) ? value : 0n;
}

/** The integer types that Sprig's casts know. A duration is not among them. */
function castInteger(value: Value): bigint {
  if (typeof value === 'bigint') return value;
  if (value instanceof Integer && value.type.kind !== 'int64') return value.value;
  return value === true ? 1n : 0n;
}

/** Sprig's `int64`: whatever it cannot read is 0. */
export function toInt64(value: Value): bigint {
  if (typeof value === 'number') return truncateToInt64(value);
  if (typeof value === 'string') return orZero(parseIntegerLiteral(/^([^.]*)\.0+\.*$/.exec(value)?.[1] ?? value));
  return BigInt.asIntN(64, castInteger(value));
}

function toFloat64(value: Value): number {
  if (typeof value === 'number') return value;
  return typeof value === 'string' ? (parseFloat64(value) ?? 0) : Number(castInteger(value));
}

type Operation<T> = (a: T, b: T) => T;

function foldIntegers(first: Value, others: Value[], operate: Operation<bigint>): bigint {
  return others.reduce<bigint>((result, value) => BigInt.asIntN(64, operate(result, toInt64(value))), toInt64(first));
}

function binary(operate: Operation<bigint>): GoFunction {
  return fn(['any', 'any'], (a, b) => foldIntegers(a, [b], operate));
}

function overIntegers(operate: Operation<bigint>): GoFunction {
  return variadic(['any'], 'any', (first, others) => foldIntegers(first, others, operate));
}

function foldDecimals(first: Value, others: Value[], operate: Operation<decimal.Decimal>): number {
  const operands = [first, ...others].map((value) => decimal.decimalOf(toFloat64(value)));
  return decimal.floatOf(operands.reduce((a, b) => operate(a, b)));
}

function overDecimals(operate: Operation<decimal.Decimal>): GoFunction {
  return variadic(['any'], 'any', (first, others) => foldDecimals(first, others, operate));
}

/** In Go, the infinity in the direction sought wins even over NaN. */
function extreme(pick: Operation<number>, infinity: number): GoFunction {
  return variadic(['any'], 'any', (first, others) => {
    const values = [first, ...others].map(toFloat64);
    return values.includes(infinity) ? infinity : values.reduce((a, b) => pick(a, b));
  });
}

function nonZero(divisor: bigint): bigint {
  if (divisor === 0n) throw new Error('division by zero');
  return divisor;
}

/** By repeated squaring, which rounds as Go's `math.Pow` does. */
function powerOfTen(exponent: number): number {
  let power = 1;
  for (let rest = Math.abs(exponent), square = 10; rest > 0; rest = Math.floor(rest / 2), square *= square) {
    if (rest % 2 === 1) power *= square;
  }
  return exponent < 0 ? 1 / power : power;
}

function round(value: Value, places: number, [threshold = 0.5]: number[]): number {
  const scale = powerOfTen(places);
  const scaled = scale * toFloat64(value);
  return (scaled % 1 >= threshold ? Math.ceil(scaled) : Math.floor(scaled)) / scale;
}

function steps(start: number, stop: number, step: number): Integer[] {
  const length = step === 0 ? 0 : Math.max(Math.ceil((stop - start) / step), 0);
  allocate(length * COST.collection);
  spend(length);
  if (length > 0 && ![start, stop].every(Number.isSafeInteger)) throw new Error('numbers past 2^53 are not supported');
  return Array.from({ length }, (_, index) => int(start + index * step));
}

function sequence(bounds: number[]): string {
  if (bounds.length === 0 || bounds.length > 3) return '';
  const first = bounds.length === 1 ? 1 : (bounds[0] as number);
  const last = bounds.at(-1) as number;
  const direction = last < first ? -1 : 1;
  return steps(first, last + direction, bounds.length === 3 ? (bounds[1] as number) : direction)
    .map(show)
    .join(' ');
}

const largest = overIntegers((a, b) => (b > a ? b : a));

export const numberFunctions: FunctionTable = {
  int: fn(['any'], (value) => int(toInt64(value))),
  int64: fn(['any'], toInt64),
  float64: fn(['any'], toFloat64),
  atoi: fn(['string'], (text) => int(clampToInt64(parseDigits(text, 10) ?? 0n))),
  toDecimal: fn(['any'], (value) => orZero(parseDigits(show(value), 8))),
  add: variadic([], 'any', (values) => foldIntegers(0n, values, (a, b) => a + b)),
  add1: fn(['any'], (value) => BigInt.asIntN(64, toInt64(value) + 1n)),
  sub: binary((a, b) => a - b),
  div: binary((a, b) => a / nonZero(b)),
  mod: binary((a, b) => a % nonZero(b)),
  mul: overIntegers((a, b) => a * b),
  max: largest,
  biggest: largest,
  min: overIntegers((a, b) => (b < a ? b : a)),
  addf: variadic([], 'any', (values) => foldDecimals(0, values, decimal.add)),
  add1f: fn(['any'], (value) => foldDecimals(value, [1], decimal.add)),
  subf: overDecimals(decimal.subtract),
  mulf: overDecimals(decimal.multiply),
  divf: overDecimals(decimal.divide),
  maxf: extreme(Math.max, Infinity),
  minf: extreme(Math.min, -Infinity),
  floor: fn(['any'], (value) => Math.floor(toFloat64(value))),
  ceil: fn(['any'], (value) => Math.ceil(toFloat64(value))),
  round: variadic(['any', 'int'], 'float64', round),
  until: fn(['int'], (count) => new TypedSlice(INT_SLICE, steps(0, count, count < 0 ? -1 : 1))),
  untilStep: fn(['int', 'int', 'int'], (start, stop, step) => new TypedSlice(INT_SLICE, steps(start, stop, step))),
  seq: variadic([], 'int', sequence),
};
