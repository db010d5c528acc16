import { spend } from '../go/budget.ts';
import type { Parameter } from '../go/function.ts';
import { fitsInt64 } from '../go/strconv.ts';
import {
  ANY_MAP,
  ANY_SLICE,
  INT,
  int,
  Integer,
  Struct,
  TypedMap,
  TypedSlice,
  typeName,
  type Value,
} from '../go/value.ts';
import type { NumberLiteral } from './syntax.ts';

/** Returned for a value that a parameter does not take. */
export const MISMATCH = Symbol('mismatch');

/** Turns a value into what a function's body receives. As in Go, nothing is converted from another type. */
type Acceptor = (value: Value) => unknown;

/** Functions read the strings they are given, so long ones cost steps. */
function charged(text: string): string {
  if (text.length > 64) spend(text.length >> 5);
  return text;
}

/** A function gets a copy of a struct, which has none of the methods that need a pointer. */
function byValue(struct: Struct): Struct {
  return struct.type.stringOnPointer ? new Struct({ ...struct.type, methods: undefined }, struct.fields) : struct;
}

const ACCEPTORS: Partial<Record<Parameter, Acceptor>> = {
  any: (value) =>
    typeof value === 'string' ? charged(value) : value instanceof Struct ? byValue(value) : (value ?? null),
  string: (value) => (typeof value === 'string' ? charged(value) : MISMATCH),
  bool: (value) => (typeof value === 'boolean' ? value : MISMATCH),
  float64: (value) => (typeof value === 'number' ? value : MISMATCH),
  int: (value) => (value instanceof Integer && value.type === INT ? Number(value.value) : MISMATCH),
  int64: (value) => (typeof value === 'bigint' ? value : MISMATCH),
  map: (value) => {
    if (value instanceof Map) return value instanceof TypedMap && value.type.zero !== null ? MISMATCH : value;
    return value === undefined ? new TypedMap(ANY_MAP, null) : MISMATCH;
  },
  list: (value) => {
    if (Array.isArray(value)) return value;
    return value === undefined || (value instanceof TypedSlice && value.type === ANY_SLICE) ? [] : MISMATCH;
  },
};

export function acceptorOf(parameter: Parameter): Acceptor {
  return ACCEPTORS[parameter] ?? ((value) => acceptNamed(value, parameter));
}

function acceptNamed(value: Value, name: string): unknown {
  if (value instanceof Integer && value.type.name === name) return value.value;
  return value instanceof Struct && value.type.name === name ? value : MISMATCH;
}

/** A number written in the template adapts to its parameter: `indent 2.0` works, where a float64 from values fails. */
export function acceptNumber({ whole, float, natural }: NumberLiteral, parameter: Parameter): unknown {
  if (natural === 'complex128') return MISMATCH;
  if (parameter === 'float64' || (parameter === 'any' && natural === 'float64')) return float;
  if (whole === undefined || !fitsInt64(whole)) return MISMATCH;
  if (parameter === 'any') return int(whole);
  if (parameter === 'int') return Number(whole);
  if (parameter === 'uint32') return whole < 0n ? MISMATCH : Number(BigInt.asUintN(32, whole));
  return parameter === 'int64' || parameter === 'time.Duration' ? whole : MISMATCH;
}

function parameterName(parameter: Parameter): string {
  return parameter === 'map' ? ANY_MAP.name : parameter === 'list' ? ANY_SLICE.name : parameter;
}

export function describeMismatch(callee: string, parameter: Parameter, value: Value): string {
  const got = value === undefined || value === null ? 'nil (is a value missing?)' : typeName(value);
  const cast = parameter === 'int' ? 'int' : parameter === 'string' ? 'toString' : undefined;
  const advice = cast && (typeof value === 'number' || typeof value === 'bigint') ? `; convert it with ${cast}` : '';
  return `wrong type for an argument of ${callee}: expected ${parameterName(parameter)}, got ${got}${advice}`;
}

export function describeNumberMismatch({ natural }: NumberLiteral, parameter: Parameter): string {
  if (natural === 'complex128') return 'complex numbers are not supported';
  return `this number does not fit the type ${parameter === 'any' ? 'int' : parameterName(parameter)}`;
}
