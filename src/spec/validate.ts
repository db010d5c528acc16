import type * as z from 'zod';
import { isObject, setKey } from '../base/json.ts';
import { suggest } from '../base/suggest.ts';
import { listWords } from './fields.ts';
import { type FieldPath, fieldAt, type JsonSchema, jsonSchemaOf } from './json-schema.ts';

/** One thing that is wrong. The message goes on from the field's name, and never holds the field's value. */
interface FieldFault {
  path: FieldPath;
  message: string;
}

export type Validated<T> = { value: T; faults?: undefined } | { value?: undefined; faults: FieldFault[] };

export function validate<T>(schema: z.ZodType<T>, input: unknown): Validated<T> {
  // Compiling a schema costs more than it saves on the few documents of a run.
  const first = schema.safeParse(input, { jitless: true });
  if (first.success) return { value: first.data };
  const root = jsonSchemaOf(schema);
  const second = schema.safeParse(withoutEmptyFields(input, root), { error: explain, jitless: true });
  return second.success ? { value: second.data } : { faults: faultsOf(second.error.issues, root) };
}

/**
 * A list or map with nothing in it, as when its entries are commented out, counts as absent. An empty plain field stays
 * a fault: `version:` after an unset variable must not mean the newest version. Free-form content keeps its nulls.
 */
function withoutEmptyFields(input: unknown, schema: JsonSchema | undefined): unknown {
  if (Array.isArray(input) && schema?.items) return input.map((item) => withoutEmptyFields(item, schema.items));
  if (!isObject(input) || !schema?.properties) return input;
  const kept: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(input)) {
    const field = fieldAt(schema, [key]);
    const isEmpty = value === null && (field?.type === 'array' || field?.type === 'object');
    if (!isEmpty) setKey(kept, key, withoutEmptyFields(value, field));
  }
  return kept;
}

const required = 'is required';
const typeNames: Record<string, string> = {
  string: 'text',
  number: 'a number',
  bigint: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
  record: 'a map',
};

const quotedForms: Record<string, RegExp> = { boolean: /^(true|false)$/i, number: /^\d+$/ };

function explainType(expected: string, input: unknown): string {
  if (input === undefined) return required;
  const wanted = `must be ${typeNames[expected] ?? expected}`;
  if (input === null) return `${wanted}, but has no value`;
  const found = Array.isArray(input) ? 'array' : typeof input;
  if (expected === 'string' && found === 'number')
    return `${wanted}, but YAML reads it as a number, so that 1.10 would become 1.1; put it in quotes`;
  if (expected === 'string' && found === 'boolean')
    return `${wanted}, but YAML reads y, n, yes, no, on, off, true and false as booleans; put it in quotes`;
  if (typeof input === 'string' && quotedForms[expected]?.test(input)) return `${wanted}, without quotes`;
  if (expected === 'array') return `${wanted}; start each entry with "- "`;
  return expected === 'int' ? wanted : `${wanted}, not ${typeNames[found] ?? found}`;
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      return explainType(issue.expected, issue.input);
    case 'invalid_value': {
      const choices = listWords(issue.values.map(String), 'or');
      return issue.input === undefined ? `${required}, and must be ${choices}` : `must be ${choices}`;
    }
    case 'too_small':
      return issue.origin === 'string' ? 'must not be empty' : `must be at least ${issue.minimum}`;
    case 'too_big':
      return `must be at most ${issue.maximum}${issue.origin === 'string' ? ' characters long' : ''}`;
    default:
      return undefined;
  }
}

/** An odd key is cut short, since a slip such as `password:hunter2` puts a value in it. */
function formatKey(key: string): string {
  const [plain = ''] = /^[\w./-]{0,64}/.exec(key) ?? [];
  return plain === key ? key : `${plain}...`;
}

/** A path as users write it: `spec.valuesFrom[0].file`. */
export function formatPath(path: FieldPath): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${formatKey(step)}`));
  return steps.join('').replace(/^\./, '');
}

/** The places one level down, or any number up, where `key` is a field: wrong indentation moves it from there. */
function placesFor(key: string, parent: FieldPath, root: JsonSchema): FieldPath[] {
  const below = Object.keys(fieldAt(root, parent)?.properties ?? {}).map((name) => [...parent, name]);
  const above = parent.map((_, depth) => parent.slice(0, parent.length - 1 - depth));
  return [...below, ...above].filter((place) => fieldAt(root, [...place, key])?.description !== undefined);
}

function unknownField(key: string, parent: FieldPath, root: JsonSchema): { advice: string; meant?: string } {
  const properties = Object.entries(fieldAt(root, parent)?.properties ?? {});
  const names = properties.filter(([, field]) => field.description !== undefined).map(([name]) => name);
  const [place] = placesFor(key, parent, root);
  if (place) return { advice: `it belongs ${place.length > 0 ? `under ${formatPath(place)}` : 'at the top level'}` };
  if (/^\w+[:=]\S/.test(key)) return { advice: 'write a colon and a space between a field and its value' };
  const meant = suggest(key, names);
  if (meant) return { advice: `did you mean ${meant}?`, meant };
  return { advice: `the fields here are ${listWords(names, 'and')}` };
}

function faultsOf(issues: z.core.$ZodIssue[], root: JsonSchema): FieldFault[] {
  const faults: FieldFault[] = [];
  // A misspelt field also leaves the right one missing, which would be the same fault told twice.
  const explained = new Set<string>();
  for (const issue of issues) {
    if (issue.code !== 'unrecognized_keys') continue;
    const parent = issue.path as FieldPath;
    for (const key of issue.keys) {
      const { advice, meant } = unknownField(key, parent, root);
      faults.push({ path: [...parent, key], message: `is not a field; ${advice}` });
      if (meant) explained.add(parent.join('.')).add([...parent, meant].join('.'));
    }
  }
  for (const { code, path, message } of issues) {
    const isMissing = message.startsWith(required) || message.startsWith('needs ');
    if (code !== 'unrecognized_keys' && !(isMissing && explained.has(path.join('.'))))
      faults.push({ path: path as FieldPath, message });
  }
  return faults;
}
