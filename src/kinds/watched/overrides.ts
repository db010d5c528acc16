import type { Environment } from '../../base/directories.ts';
import { isObject, type Json, type JsonObject, valueAt } from '../../base/json.ts';
import { type Assignment, assign, parseAssignments } from '../../chart/set-values.ts';
import { mergeValues } from '../../chart/values.ts';
import { fieldText } from '../../go/yaml/field-text.ts';
import { TemplateSet } from '../../template/template-set.ts';

/** One entry of `overrideValues`, with its variables and its template worked out. */
export interface Override {
  path: string;
  /** Operator SDK's reading, in which everything is text. */
  asText: Assignment[];
  /** The value, if the file has a boolean or a whole number without quotes. */
  bare?: boolean | bigint;
  /** The variables that it names and the environment lacks. */
  unset: string[];
  /** It came out empty because a variable is not set. */
  isVoid: boolean;
}

/** Go's `os.Expand`: a digit or one of the shell's special signs is a name by itself, and a broken `${` is dropped. */
const variable = /\$(?:\{([^}]*)\}|([*#$@!?\d-]|\w+)|\{)/g;
const action = /\{\{.*?\}\}/gs;
const envCall = /(?<![\w.])env\s+"(\w+)"/g;

export function readOverride(path: string, written: Json, env: Environment): Override {
  const unset = new Set<string>();
  const lookUp = (name: string): string => {
    const value = Object.hasOwn(env, name) ? env[name] : undefined;
    if (value === undefined) unset.add(name);
    return value ?? '';
  };
  const template = (fieldText(written) ?? '')
    .replace(variable, (_, braced?: string, plain?: string) => (braced || plain ? lookUp(braced || plain || '') : ''))
    // The engine has no `env` function, since charts must not read the environment.
    .replace(action, (text) => text.replace(envCall, (_, name: string) => JSON.stringify(lookUp(name))));
  const templates = new TemplateSet();
  templates.add('template', Buffer.from(template));
  const text = templates.execute('template', undefined);
  return {
    path,
    asText: parseAssignments(`${path}=${text}`, '--set-string'),
    bare: typeof written === 'boolean' || typeof written === 'bigint' ? written : undefined,
    unset: [...unset],
    isVoid: text === '' && unset.size > 0,
  };
}

/** Whether Operator SDK may have given a release other values than `valuesOf` does by default. */
export function differsFromSdk({ bare, isVoid }: Override): boolean {
  return bare !== undefined || isVoid;
}

function assignmentsOf({ asText, bare, isVoid }: Override, defaults: JsonObject): Assignment[] {
  if (isVoid) return [];
  const chartWantsText = ({ path }: Assignment): boolean => typeof valueAt(defaults, ...path.map(String)) === 'string';
  return asText.map((item) => (bare === undefined || chartWantsText(item) ? item : { ...item, value: bare }));
}

/** Go reads a whole number in a resource as an int64, which prints as 1000000 where a float64 gives 1e+06. */
function withIntegers(value: Json): Json {
  if (typeof value === 'number') return Number.isInteger(value) && Math.abs(value) < 2 ** 63 ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(withIntegers);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withIntegers(item)]));
}

/** A resource's spec under the overrides. `defaults` are the chart's; `asSdk` keeps Operator SDK's reading. */
export function valuesOf(
  spec: JsonObject,
  overrides: readonly Override[],
  { defaults, asSdk }: { defaults: JsonObject; asSdk: boolean },
): JsonObject {
  const assignments = overrides.flatMap((override) => (asSdk ? override.asText : assignmentsOf(override, defaults)));
  return mergeValues(withIntegers(spec) as JsonObject, assignments.reduce(assign, {}));
}
