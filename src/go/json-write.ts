import { unicodeEscape } from '../base/text.ts';
import { checkNesting } from './budget.ts';
import { EncodingError, replaceEach, TextSink } from './text-sink.ts';
import { formatFloat } from './float.ts';
import { type Dict, Integer, jsonFields, Struct, sortedKeys, TypedMap, TypedSlice, type Value } from './value.ts';

interface JsonStyle {
  /** Two spaces a level, as `json.MarshalIndent` writes. */
  pretty?: boolean;
  /** Leaves `<`, `>` and `&` unescaped. */
  raw?: boolean;
}

/** A value as encoding/json sees it. Only a struct keeps its own key order. */
type JsonForm = null | boolean | number | bigint | string | Value[] | Dict | Struct;

const NEEDS_ESCAPE = /[\0-\x1f"\\<>&\u2028\u2029\ud800-\udfff]/gu;
const NEEDS_ESCAPE_WHEN_RAW = /[\0-\x1f"\\\u2028\u2029\ud800-\udfff]/gu;

export function jsonForm(value: Value): JsonForm {
  if (typeof value !== 'object' || value === null) return value ?? null;
  if (value instanceof Map) return value instanceof TypedMap && value.isNil ? null : value;
  if (Array.isArray(value)) return value;
  if (value instanceof Integer) return value.value;
  if (value instanceof TypedSlice) return value.isNil ? null : value.items;
  return value instanceof Struct ? (value.type.marshalText?.(value) ?? value) : Buffer.from(value).toString('base64');
}

function escapeCharacter(character: string): string {
  if (character < ' ' || character === '"' || character === '\\') return JSON.stringify(character).slice(1, -1);
  return unicodeEscape(character >= '\ud800' ? '\ufffd' : character);
}

export function jsonString(text: string, raw = false): string {
  return `"${replaceEach(text, raw ? NEEDS_ESCAPE_WHEN_RAW : NEEDS_ESCAPE, escapeCharacter)}"`;
}

export function jsonNumber(value: number): string {
  if (!Number.isFinite(value)) throw new EncodingError(`json: unsupported value: ${formatFloat(value)}`);
  return Object.is(value, -0) ? '-0' : String(value);
}

/** Go's `json.Marshal`. */
export function encodeJson(root: Value, { pretty = false, raw = false }: JsonStyle = {}): string {
  const sink = new TextSink();
  const colon = pretty ? ': ' : ':';

  function write(value: Value, depth: number): void {
    const form = jsonForm(value);
    if (typeof form === 'string') sink.write(jsonString(form, raw));
    else if (typeof form === 'number') sink.write(jsonNumber(form));
    else if (typeof form !== 'object' || form === null) sink.write(String(form));
    else writeCollection(form, depth);
  }

  function writeCollection(form: Value[] | Dict | Struct, depth: number): void {
    checkNesting(depth);
    const margin = pretty ? `\n${'  '.repeat(depth + 1)}` : '';
    const isList = Array.isArray(form);
    let separator = '';
    sink.write(isList ? '[' : '{');
    if (isList) {
      for (const item of form) {
        sink.write(separator + margin);
        write(item, depth + 1);
        separator = ',';
      }
    } else {
      const map = form instanceof Struct ? new Map(jsonFields(form)) : form;
      for (const key of map === form ? sortedKeys(map) : map.keys()) {
        sink.write(separator + margin + jsonString(key, raw) + colon);
        write(map.get(key), depth + 1);
        separator = ',';
      }
    }
    sink.write((separator && margin.slice(0, -2)) + (isList ? ']' : '}'));
  }

  write(root, 0);
  return sink.text();
}
