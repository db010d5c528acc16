import { checkNesting, spend } from '../budget.ts';
import { formatFloat } from '../float.ts';
import { EncodingError, replaceEach, TextSink } from '../text-sink.ts';
import { formatDuration } from '../time/duration.ts';
import { Time } from '../time/time.ts';
import { Integer, integerOf, isNil, itemsOf, Struct, sortedKeys, TypedMap, TypedSlice, type Value } from '../value.ts';
import { timeToToml } from './time.ts';

type Entry = [key: string, value: Value];

const NEEDS_ESCAPE = /[\0-\x1f"\\\x7f]/g;
const BARE_KEY = /^[\w-]+$/;

/** What Helm's `toToml` gives: plain keys before tables, tables indented, and nil values left out. */
export function encodeToml(value: Value): string {
  if (isNil(value)) throw new Error('reflect: call of reflect.Value.Type on zero Value');
  const sink = new TextSink();
  if (isTableArray(value)) throw new EncodingError('toml: top-level values must be Go maps or structs');
  if (isTable(value)) writeTable(sink, value, '', 0);
  else writeInline(sink, value, 0);
  return sink.text();
}

function quote(text: string): string {
  const escapeCharacter = (character: string): string =>
    character === '\x7f' ? '\\u007f' : JSON.stringify(character).slice(1, -1);
  return `"${replaceEach(text, NEEDS_ESCAPE, escapeCharacter)}"`;
}

function keyText(key: string): string {
  return BARE_KEY.test(key) ? key : quote(key);
}

function isAbsent(value: Value): boolean {
  return isNil(value) || ((value instanceof TypedMap || value instanceof TypedSlice) && value.isNil);
}

function isTable(value: Value): value is Map<string, Value> | Struct {
  return value instanceof Map || (value instanceof Struct && !value.type.marshalText);
}

function isTableArray(value: Value): boolean {
  const items = itemsOf(value) ?? [];
  if (items.some(isAbsent)) throw new EncodingError('toml: cannot encode array with nil element');
  return items.length > 0 && items.every(isTable);
}

/** Go looks for nil through every level of nested lists before it writes a table. */
function holdsTables(value: Value, depth: number): boolean {
  const items = itemsOf(value);
  if (!items) return isTable(value) && !isAbsent(value);
  checkNesting(depth);
  spend(items.length);
  for (const item of items) holdsTables(item, depth + 1);
  return isTableArray(value);
}

function groupedEntries(table: Map<string, Value> | Struct, depth: number): { plain: Entry[]; nested: Entry[] } {
  checkNesting(depth);
  const entries: Entry[] =
    table instanceof Struct
      ? table.type.fields.filter((field) => !field.hidden).map(({ name }) => [name, table.fields[name]])
      : sortedKeys(table).map((key) => [key, table.get(key)]);
  const plain: Entry[] = [];
  const nested: Entry[] = [];
  for (const entry of entries) (holdsTables(entry[1], depth + 1) ? nested : plain).push(entry);
  return { plain, nested };
}

function writeTable(sink: TextSink, table: Map<string, Value> | Struct, path: string, depth: number): void {
  const { plain, nested } = groupedEntries(table, depth);
  const margin = '  '.repeat(depth);
  for (const [key, value] of plain) {
    if (isAbsent(value)) continue;
    sink.write(`${margin}${keyText(key)} = `);
    writeInline(sink, value, depth + 1);
    sink.write('\n');
  }
  for (const [key, value] of nested) {
    const name = path + keyText(key);
    const items = itemsOf(value);
    for (const item of items ?? [value]) {
      const gap = sink.length > 0 && (items || depth === 0) ? '\n' : '';
      sink.write(`${gap}${margin}${items ? `[[${name}]]` : `[${name}]`}\n`);
      writeTable(sink, item as Map<string, Value> | Struct, `${name}.`, depth + 1);
    }
  }
}

function writeInline(sink: TextSink, value: Value, depth: number): void {
  const items = itemsOf(value);
  if (items) {
    if (depth === 0) holdsTables(value, depth);
    sink.write('[');
    for (const [index, item] of items.entries()) {
      if (index > 0) sink.write(', ');
      writeInline(sink, item, depth + 1);
    }
    sink.write(']');
  } else if (isTable(value)) {
    const { plain, nested } = groupedEntries(value, depth);
    const entries = [...plain, ...nested];
    sink.write('{');
    for (const [index, [key, item]] of entries.entries()) {
      if (isAbsent(item)) continue;
      sink.write(`${keyText(key)} = `);
      writeInline(sink, item, depth + 1);
      // Go leaves this comma dangling if only nil values follow.
      if (index < entries.length - 1) sink.write(', ');
    }
    sink.write('}');
  } else sink.write(scalarText(value));
}

function scalarText(value: Value): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'boolean') return String(value);
  if (typeof value === 'number') {
    const text = formatFloat(value);
    return Number.isFinite(value) ? (/[.e]/.test(text) ? text : `${text}.0`) : text.toLowerCase().replace('+', '');
  }
  if (value instanceof Integer && value.type.name === 'time.Duration') return quote(formatDuration(value.value));
  if (value instanceof Time) return timeToToml(value);
  return value instanceof Struct ? quote(value.type.marshalText?.(value) ?? '') : String(integerOf(value));
}
