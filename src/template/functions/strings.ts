import { allocate, checkTextLength, COST, spend } from '../../go/budget.ts';
import {
  byteLength,
  fromBytes,
  hasRawBytes,
  rejoinBytes,
  replaceRawBytes,
  sliceBytes,
  sortByBytes,
  toBytes,
} from '../../go/bytes.ts';
import { show } from '../../go/fmt-value.ts';
import { fn, type FunctionTable, type GoFunction, variadic } from '../../go/function.ts';
import { quote } from '../../go/strconv.ts';
import { runesOf, trimSpace } from '../../go/unicode.ts';
import {
  isNil,
  itemsOf,
  STRING_MAP,
  STRING_SLICE,
  stringSlice,
  TypedMap,
  TypedSlice,
  type Value,
} from '../../go/value.ts';
import { joinTexts } from './builtins.ts';

/** Sprig's `toString`: like `%v`, but bytes are read as text. */
export function textOf(value: Value): string {
  return value instanceof Uint8Array ? fromBytes(value) : show(value);
}

/** The texts of a list's items, without its nils. Anything but a list counts as a list of one. */
function textsOf(value: Value): string[] {
  const items = itemsOf(value) ?? [value];
  spend(items.length);
  if (value instanceof TypedSlice && value.type.name === STRING_SLICE.name) return items as string[];
  const texts: string[] = [];
  for (const item of items) {
    if (isNil(item)) continue;
    const text = textOf(item);
    allocate(COST.entry + (text === item ? 0 : text.length));
    texts.push(text);
  }
  return texts;
}

function asStringSlice(value: Value): TypedSlice {
  const isOne = value instanceof TypedSlice && value.type.name === STRING_SLICE.name;
  return isOne ? value : stringSlice(textsOf(value));
}

/** One character for each byte, so that offsets and searches go by bytes as Go's do. */
export function toByteString(text: string): string {
  return toBytes(text).toString('latin1');
}

export function fromByteString(text: string): string {
  return fromBytes(Buffer.from(text, 'latin1'));
}

/** Above this length of needle, V8's search can take the product of the two lengths. */
const LONG_NEEDLE = 250;

function chargeSearch(needle: string, text: string): void {
  if (needle.length > LONG_NEEDLE) spend(Math.ceil((Math.max(text.length - needle.length, 0) * needle.length) / 256));
}

/** A needle with a piece of a character in it can match inside a whole character. */
function searching(search: (needle: string, text: string) => boolean | string): GoFunction {
  return fn(['string', 'string'], (needle, text) => {
    if (!hasRawBytes(needle)) return search(needle, text);
    const result = search(toByteString(needle), toByteString(text));
    return typeof result === 'string' ? fromByteString(result) : result;
  });
}

/** Go's `strings.SplitN`. An empty separator cuts between characters. */
function split(separator: string, text: string, limit = -1): string[] {
  if (!hasRawBytes(separator) && separator !== '') return splitAt(separator, text, limit);
  if (separator !== '') return splitAt(toByteString(separator), toByteString(text), limit).map(fromByteString);
  allocate(text.length * COST.entry);
  const characters = Array.from(text);
  if (limit < 0 || limit >= characters.length) return characters;
  return limit === 0 ? [] : [...characters.slice(0, limit - 1), characters.slice(limit - 1).join('')];
}

function splitAt(separator: string, text: string, limit: number): string[] {
  if (limit === 0) return [];
  chargeSearch(separator, text);
  const parts: string[] = [];
  let start = 0;
  for (
    let end = text.indexOf(separator);
    end >= 0 && parts.length !== limit - 1;
    end = text.indexOf(separator, start)
  ) {
    spend(1);
    allocate(COST.entry);
    parts.push(text.slice(start, end));
    start = end + separator.length;
  }
  parts.push(text.slice(start));
  return parts;
}

function numbered(parts: string[]): TypedMap {
  spend(parts.length * 4);
  allocate(COST.collection + parts.length * 2 * COST.entry);
  return new TypedMap(
    STRING_MAP,
    parts.map((part, index) => [`_${index}`, part]),
  );
}

function replace(old: string, replacement: string, text: string): string {
  const parts = old === '' ? ['', ...split('', text), ''] : split(old, text);
  if (parts.length === 1) return text;
  checkTextLength(text.length + (parts.length - 1) * (replacement.length - old.length));
  return rejoinBytes(parts.join(replacement));
}

function repeat(count: number, text: string): string {
  if (count < 0) throw new Error('negative repeat count');
  checkTextLength(count * text.length);
  return text === '' ? '' : text.repeat(count);
}

function indent(width: number, text: string): string {
  const padding = repeat(width, ' ');
  let result = padding;
  let start = 0;
  let lines = 0;
  for (let end = text.indexOf('\n') + 1; end > 0; end = text.indexOf('\n', start) + 1) {
    result += text.slice(start, end) + padding;
    start = end;
    checkTextLength(result.length);
    if (++lines % 1024 === 0) allocate(1024 * 2 * COST.entry);
  }
  spend(lines);
  return result + text.slice(start);
}

function trimAll(cutset: string, text: string): string {
  const cut = new Set(runesOf(cutset));
  const isCut = (character: string): boolean => {
    spend(1);
    return cut.has(character) || (character > '\x7f' && cut.has(replaceRawBytes(character)));
  };
  const widthAt = (index: number): number => ((text.codePointAt(index) ?? 0) > 0xffff ? 2 : 1);
  let start = 0;
  let end = text.length;
  while (start < end && isCut(text.slice(start, start + widthAt(start)))) start += widthAt(start);
  while (start < end && isCut(text.slice(end - widthAt(end - 2), end))) end -= widthAt(end - 2);
  return text.slice(start, end);
}

function substring(start: number, end: number, text: string): string {
  const length = byteLength(text);
  const [from, to] = start < 0 ? [0, end] : [start, end < 0 || end > length ? length : end];
  if (from > to || to > length) throw new Error('slice bounds out of range');
  return sliceBytes(text, from, to);
}

function spaced(format: (value: Value) => string): GoFunction {
  return variadic([], 'any', (values) => {
    if (values.length === 1) return values[0] === null ? '' : format(values[0]);
    return joinTexts(
      values.filter((value) => value !== null),
      ' ',
      format,
    );
  });
}

export const stringFunctions: FunctionTable = {
  hello: fn([], () => 'Hello!'),
  toString: fn(['any'], textOf),
  toStrings: fn(['any'], asStringSlice),
  quote: spaced((value) => quote(textOf(value))),
  squote: spaced((value) => `'${show(value)}'`),
  cat: spaced(show),
  trim: fn(['string'], trimSpace),
  trimAll: fn(['string', 'string'], trimAll),
  trimall: fn(['string', 'string'], trimAll),
  trimPrefix: searching((prefix, text) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimSuffix: searching((suffix, text) => (text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text)),
  hasPrefix: searching((prefix, text) => text.startsWith(prefix)),
  hasSuffix: searching((suffix, text) => text.endsWith(suffix)),
  contains: searching((part, text) => {
    chargeSearch(part, text);
    return text.includes(part);
  }),
  trunc: fn(['int', 'string'], (count, text) => (count < 0 ? sliceBytes(text, count) : sliceBytes(text, 0, count))),
  substr: fn(['int', 'int', 'string'], substring),
  repeat: fn(['int', 'string'], (count, text) => rejoinBytes(repeat(count, text))),
  replace: fn(['string', 'string', 'string'], replace),
  indent: fn(['int', 'string'], indent),
  nindent: fn(['int', 'string'], (width, text) => `\n${indent(width, text)}`),
  plural: fn(['string', 'string', 'int'], (one, many, count) => (count === 1 ? one : many)),
  split: fn(['string', 'string'], (separator, text) => numbered(split(separator, text))),
  splitn: fn(['string', 'int', 'string'], (separator, limit, text) => numbered(split(separator, text, limit))),
  splitList: fn(['string', 'string'], (separator, text) => stringSlice(split(separator, text))),
  join: fn(['string', 'any'], (separator, list) => rejoinBytes(joinTexts(textsOf(list), separator, String))),
  // As in Sprig, a list that already is a []string is sorted in place.
  sortAlpha: fn(['any'], (list) => {
    const sorted = list === null ? stringSlice([show(list)]) : asStringSlice(list);
    const texts = sorted.items as string[];
    spend(texts.reduce((steps, text) => steps + 1 + (text.length >> 6), 0) * Math.ceil(Math.log2(texts.length + 1)));
    sortByBytes(texts);
    return sorted;
  }),
};
