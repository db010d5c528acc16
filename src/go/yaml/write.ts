import type { Json } from '../../base/json.ts';
import { spend } from '../budget.ts';
import { hasRawBytes, toBytes } from '../bytes.ts';
import { formatFloat } from '../float.ts';
import { jsonForm, jsonNumber, jsonString } from '../json-write.ts';
import { EncodingError, replaceEach } from '../text-sink.ts';
import { formatDuration } from '../time/duration.ts';
import { type Dict, fromJson, Integer, itemsOf, jsonFields, Struct, sortedKeys, type Value } from '../value.ts';
import { type Dialect, emitYaml, type Form, type Mapping } from './emitter.ts';
import { YamlError } from './error.ts';
import { compareKeys } from './key-order.ts';
import { readYaml } from './read.ts';
import { resolvePlain, yamlFloat } from './resolve.ts';
import { type Placement, stringText } from './write-string.ts';

/** What Go's JSON leaves unescaped and its YAML then refuses or changes. */
const ALTERED_BY_JSON = /[\x7f-\x9f\ud800-\udfff\ufffe\uffff]/u;
/** With every character escaped in JSON, a longer key could pass what YAML allows. */
const LONGEST_SAFE_KEY = 170;
/** A number to the library behind `toYamlPretty` alone. */
const SIGNED_OCTAL = /^0o[-+][0-7]{1,21}$/;
const BASE64_LINE = /.{1,70}/g;

/** Plain data laid out as by `toYaml`, with the final newline. Unlike Helm's, it always reads back the same. */
export function writeYaml(json: Json): string {
  return emitYaml(fromJson(json), faithful);
}

/** As `writeYaml`, for a file that people go on to edit: keys keep their order, and no line is folded. */
export function writeYamlInOrder(json: Json): string {
  const formOf = (value: Value): Form => formOfJson(value, (map) => ({ keys: [...map.keys()], values: map }));
  return emitYaml(fromJson(json), { ...faithful, formOf, width: pretty.width, listIndent: pretty.listIndent });
}

/** Helm's `toYaml`, with the final newline. */
export function encodeYaml(value: Value): string {
  return emitYaml(value, throughJson);
}

/** Helm's `toYamlPretty`, with the final newline. */
export function encodePrettyYaml(value: Value): string {
  return emitYaml(value, pretty);
}

const faithful: Dialect = {
  formOf: (value) => formOfJson(value, (map) => mapping(map, false)),
  // Helm leaves `<<` bare, so as a key it reads back as a merge.
  stringText: (text, place) => (text === '<<' ? '"<<"' : stringText(text, place, false)),
  width: 80,
  listIndent: 0,
};

// Helm writes JSON, reads that as YAML, and writes the result. Only odd strings change, so only they make the trip.
const throughJson: Dialect = {
  ...faithful,
  stringText: (text, place) => stringText(text, place, false),
  formOf(value) {
    const form = formOfJson(value, mappingAfterJson);
    return typeof form === 'string' && ALTERED_BY_JSON.test(form) ? (reread(jsonString(form)) as string) : form;
  },
};

const pretty: Dialect = {
  formOf: prettyForm,
  stringText: prettyString,
  width: Number.POSITIVE_INFINITY,
  listIndent: 2,
};

function mapping(map: Dict, isPretty: boolean): Mapping {
  spend(map.size);
  return { keys: [...map.keys()].sort((a, b) => compareKeys(a, b, isPretty)), values: map };
}

function formOfJson(value: Value, mappingOf: (map: Dict) => Mapping): Form {
  const form = jsonForm(value);
  if (typeof form === 'string' || Array.isArray(form)) return form;
  if (typeof form === 'number') return { verbatim: numberText(form) };
  if (typeof form !== 'object' || form === null) return { verbatim: String(form) };
  return mappingOf(form instanceof Struct ? new Map(jsonFields(form)) : form);
}

/** A whole number that fits 64 bits comes back from JSON as an integer. */
function numberText(value: number): string {
  if (Number.isSafeInteger(value)) return String(value);
  const digits = jsonNumber(value);
  return typeof resolvePlain(digits) === 'bigint' ? digits : formatFloat(value);
}

function mappingAfterJson(map: Dict): Mapping {
  const isOdd = (key: string): boolean => key.length > LONGEST_SAFE_KEY || ALTERED_BY_JSON.test(key);
  const result = mapping(map, false);
  if (!result.keys.some(isOdd)) return result;
  const rereadKey = (key: string): string => Object.keys(reread(`{${jsonString(key)}:0}`) as object)[0] as string;
  return mapping(new Map(sortedKeys(map).map((key) => [isOdd(key) ? rereadKey(key) : key, map.get(key)])), false);
}

function reread(json: string): Json {
  spend(20 + (json.length >> 3));
  try {
    return readYaml(json);
  } catch (error) {
    throw error instanceof YamlError ? new EncodingError(`yaml: ${error.problem}`) : error;
  }
}

function prettyForm(value: Value): Form {
  if (value instanceof Map) return mapping(value, true);
  if (typeof value === 'number') return { verbatim: yamlFloat(formatFloat(value)) };
  if (value instanceof Integer && value.type.name === 'time.Duration') return formatDuration(value.value);
  if (!(value instanceof Struct)) return itemsOf(value) ?? faithful.formOf(value);
  const text = value.type.marshalText?.(value);
  if (text !== undefined) return value.type.name === 'time.Time' ? { verbatim: text } : text;
  const visible = value.type.fields.filter((field) => !field.hidden);
  // Go lower-cases field names.
  const values = new Map<string, Value>(visible.map(({ name }) => [name.toLowerCase(), value.fields[name]]));
  return { keys: [...values.keys()], values };
}

function prettyString(text: string, place: Placement): string {
  if (hasRawBytes(text)) return binaryText(text, place);
  return SIGNED_OCTAL.test(text) ? `"${text}"` : stringText(text, place, true);
}

function binaryText(text: string, place: Placement): string {
  const base64 = toBytes(text).toString('base64');
  const lines = base64.length < 70 ? base64 : replaceEach(base64, BASE64_LINE, (line) => `${line}\n`);
  return `!!binary ${lines === base64 ? base64 : stringText(lines, place, true)}`;
}
