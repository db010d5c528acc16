import type { Dict, Struct, Value } from './value.ts';

/** The Go types that a parameter can have, and what the body receives for each. */
interface ParameterTypes {
  /** `interface {}`. No value at all arrives as null. */
  any: Value;
  string: string;
  bool: boolean;
  /** Beyond 2^53 it is no longer exact, which no count or index needs. */
  int: number;
  int64: bigint;
  uint32: number;
  float64: number;
  /** `map[string]interface {}`, or a named form of it such as `.Values`. */
  map: Dict;
  /** `[]interface {}`. */
  list: Value[];
  'time.Time': Struct;
  'time.Duration': bigint;
  '*semver.Version': Struct;
  'sprig.certificate': Struct;
}

export type Parameter = keyof ParameterTypes;

type Arguments<P extends readonly Parameter[]> = { -readonly [I in keyof P]: ParameterTypes[P[I]] };

/** A template function or a method. The engine checks the arguments as Go does; the body fails by throwing. */
export interface GoFunction {
  readonly parameters: readonly Parameter[];
  /** The type of any further arguments. The body gets them as one array, after the others. */
  readonly rest: Parameter | undefined;
  readonly body: (this: unknown, ...args: unknown[]) => Value;
}

export type FunctionTable = Readonly<Record<string, GoFunction>>;

/**
 * @example
 * fn(['int', 'string'], (count, text) => text.repeat(count));
 * fn(['string'], function (this: TypedMap, key) { return this.has(key); }); // a method
 */
export function fn<const P extends readonly Parameter[], Receiver = unknown>(
  parameters: P,
  body: (this: Receiver, ...args: Arguments<P>) => Value,
): GoFunction {
  return { parameters, rest: undefined, body: body as unknown as GoFunction['body'] };
}

/** @example variadic(['string'], 'any', (format, args) => sprintf(format, args)); */
export function variadic<const P extends readonly Parameter[], Rest extends Parameter>(
  parameters: P,
  rest: Rest,
  body: (...args: [...Arguments<P>, ParameterTypes[Rest][]]) => Value,
): GoFunction {
  return { parameters, rest, body: body as unknown as GoFunction['body'] };
}
