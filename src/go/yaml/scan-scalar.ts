import { replaceEach, TextSink } from '../text-sink.ts';
import {
  COLON,
  type Cursor,
  DASH,
  DOUBLE_QUOTE,
  END,
  HASH,
  NEWLINE,
  PIPE,
  QUESTION,
  SINGLE_QUOTE,
  SPACE,
  TAB,
} from './cursor.ts';

// Each pattern finds the one character that ends a run. A search needs no backtracking stack, however long the
// line, and is native code even in a cold process.
const BLOCK_PLAIN_STOP = /[\n\0]|:(?=[\0- ])|[ \t](?=#)/g;
const FLOW_PLAIN_STOP = /[\n\0,?[\]{}]|:(?=[\0- ])|[ \t](?=#)/g;
const SINGLE_QUOTED_STOP = /['\n\0]/g;
const DOUBLE_QUOTED_STOP = /["\\\n\0]/g;
const BLANKS = /[ \t]+/g;
const BLOCK_HEADER = /[|>](?:([+-])(\d)?|(\d)([+-])?)?[ \t]*(?:#[^\n\0]*)?/y;

const NEVER_STARTS_PLAIN = new Uint8Array(128);
for (const character of '\0\t\n ,[]{}#&*!|>\'"%@`') NEVER_STARTS_PLAIN[character.charCodeAt(0)] = 1;

/** What a backslash and one more character stand for between double quotes. */
export const ESCAPES: Readonly<Record<string, string>> = {
  0: '\0',
  a: '\x07',
  b: '\b',
  '\t': '\t',
  t: '\t',
  n: '\n',
  v: '\v',
  f: '\f',
  r: '\r',
  e: '\x1b',
  ' ': ' ',
  '"': '"',
  "'": "'",
  '\\': '\\',
  N: '\x85',
  _: '\xa0',
  L: '\u2028',
  P: '\u2029',
};
const HEX_DIGITS: Readonly<Record<string, number>> = { x: 2, u: 4, U: 8 };

export function atPlainScalar(cursor: Cursor): boolean {
  const code = cursor.code();
  if (code === DASH) return !cursor.at(DASH) && !cursor.atDocumentMarker();
  if (code === QUESTION || code === COLON) return cursor.flowDepth === 0 && !cursor.at(code);
  return code > 127 || (NEVER_STARTS_PLAIN[code] === 0 && !cursor.atDocumentMarker());
}

function find(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  pattern.test(text);
  return pattern.lastIndex - 1;
}

function sliceTrimmed(text: string, start: number, end: number): string {
  let last = end;
  while (last > start && text.charCodeAt(last - 1) <= SPACE) last--;
  return text.slice(start, last);
}

/** Moves over white space that starts with a line break. Tabs may stand from `tabColumn` on. */
function skipLineGap(cursor: Cursor, tabColumn: number): void {
  const { text } = cursor;
  let offset = cursor.offset;
  for (let code = text.charCodeAt(offset); code <= SPACE && code !== END; code = text.charCodeAt(++offset)) {
    if (code === NEWLINE) cursor.lineStart = offset + 1;
    else if (code === TAB && offset - cursor.lineStart < tabColumn)
      throw cursor.lexicalError('found a tab character that violates indentation', offset);
  }
  cursor.offset = offset;
}

/** The line breaks in white space that starts with one. */
function breaksIn({ text, content }: Cursor, start: number, end: number): string {
  if (text.lastIndexOf('\n', end - 1) === start) return content.charAt(start);
  return replaceEach(content.slice(start, end), BLANKS, () => '');
}

/** One line break reads as a space; of several, the first is dropped. */
function fold(breaks: string): string {
  return breaks.startsWith('\n') ? breaks.slice(1) || ' ' : breaks;
}

/** Reads a plain scalar and the white space after it. Outside brackets, its lines are deeper than `indent`. */
export function scanPlain(cursor: Cursor, indent: number): string {
  const { text } = cursor;
  const inFlow = cursor.flowDepth > 0;
  const pattern = inFlow ? FLOW_PLAIN_STOP : BLOCK_PLAIN_STOP;
  let stop = find(pattern, text, cursor.offset);
  const firstLine = sliceTrimmed(text, cursor.offset, stop);
  let rest: TextSink | undefined;
  for (;;) {
    cursor.offset = stop;
    cursor.entryAllowed = text.charCodeAt(stop) === NEWLINE;
    if (!cursor.entryAllowed) break;
    skipLineGap(cursor, indent + 1);
    if ((!inFlow && cursor.column() <= indent) || cursor.code() === HASH || cursor.atDocumentMarker()) break;
    const nextStop = find(pattern, text, cursor.offset);
    if (nextStop === cursor.offset) break;
    rest ??= new TextSink();
    rest.write(fold(breaksIn(cursor, stop, cursor.offset)) + sliceTrimmed(text, cursor.offset, nextStop));
    stop = nextStop;
  }
  return rest ? firstLine + rest.text() : firstLine;
}

export function scanQuoted(cursor: Cursor): string {
  const { text } = cursor;
  const opening = cursor.offset++;
  const pattern = text.charCodeAt(opening) === SINGLE_QUOTE ? SINGLE_QUOTED_STOP : DOUBLE_QUOTED_STOP;
  let before: TextSink | undefined;
  for (;;) {
    const start = cursor.offset;
    const stop = find(pattern, text, start);
    const code = text.charCodeAt(stop);
    if (code === DOUBLE_QUOTE || (code === SINGLE_QUOTE && text.charCodeAt(stop + 1) !== SINGLE_QUOTE)) {
      cursor.offset = stop + 1;
      cursor.entryAllowed = false;
      return before ? before.text() + text.slice(start, stop) : text.slice(start, stop);
    }
    if (code === END) throw cursor.lexicalError('found unexpected end of stream', opening, stop);
    before ??= new TextSink();
    cursor.offset = code === SINGLE_QUOTE ? stop + 2 : stop;
    if (code === NEWLINE) before.write(sliceTrimmed(text, start, stop) + fold(quotedLineGap(cursor)));
    else before.write(text.slice(start, stop) + (code === SINGLE_QUOTE ? "'" : scanEscape(cursor)));
  }
}

function quotedLineGap(cursor: Cursor): string {
  const start = cursor.offset;
  skipLineGap(cursor, 0);
  if (cursor.atDocumentMarker()) throw cursor.lexicalError('found unexpected document indicator');
  return breaksIn(cursor, start, cursor.offset);
}

function scanEscape(cursor: Cursor): string {
  const letter = cursor.text.charAt(++cursor.offset);
  if (letter === '\n') return quotedLineGap(cursor).slice(1);
  cursor.offset++;
  const length = HEX_DIGITS[letter];
  if (length === undefined) {
    const escaped = ESCAPES[letter];
    if (escaped === undefined) throw cursor.lexicalError('found unknown escape character', cursor.offset - 2);
    return escaped;
  }
  const digits = cursor.text.slice(cursor.offset, cursor.offset + length);
  if (!/^[\da-f]+$/i.test(digits)) throw cursor.lexicalError('did not find expected hexdecimal number');
  const codePoint = Number.parseInt(digits, 16);
  if ((codePoint >= 0xd800 && codePoint <= 0xdfff) || codePoint > 0x10ffff)
    throw cursor.lexicalError('found invalid Unicode character escape code');
  cursor.offset += length;
  return String.fromCodePoint(codePoint);
}

/** Reads a `|` or `>` scalar inside a collection at `parentIndent`. A last line without a break gains none. */
export function scanBlockScalar(cursor: Cursor, parentIndent: number): string {
  const { text } = cursor;
  const folds = cursor.code() !== PIPE;
  const { chomping, step } = scanBlockHeader(cursor);
  const lines = new TextSink();
  let indent = step > 0 ? Math.max(parentIndent, 0) + step : 0;
  let widest = 0;
  let lastWasProse = false;
  let offset = cursor.offset;
  let lastEnd = offset;
  // The break that ends the header is not part of the text.
  const breaksUpTo = (end: number): string => breaksIn(cursor, lastEnd, end).slice(lines.length === 0 ? 1 : 0);
  while (text.charCodeAt(offset) === NEWLINE) {
    const lineStart = ++offset;
    cursor.lineStart = lineStart;
    const margin = indent === 0 ? text.length : lineStart + indent;
    while (offset < margin && text.charCodeAt(offset) === SPACE) offset++;
    const code = text.charCodeAt(offset);
    if (code === TAB && offset < margin)
      throw cursor.lexicalError('found a tab character where an indentation space is expected', offset);
    widest = Math.max(widest, offset - lineStart);
    if (code === NEWLINE) continue;
    indent ||= Math.max(widest, parentIndent + 1, 1);
    if (offset - lineStart < indent || code === END) break;
    const isProse = folds && code > SPACE;
    const breaks = breaksUpTo(lineStart);
    lastEnd = cursor.lineEnd(offset);
    lines.write((isProse && lastWasProse ? fold(breaks) : breaks) + text.slice(offset, lastEnd));
    lastWasProse = isProse;
    offset = lastEnd;
  }
  cursor.offset = offset;
  cursor.entryAllowed = true;
  if (chomping === '+') return lines.text() + breaksUpTo(offset);
  return chomping === '-' || lines.length === 0 ? lines.text() : lines.text() + cursor.content.charAt(lastEnd);
}

function scanBlockHeader(cursor: Cursor): { chomping: string | undefined; step: number } {
  const header = cursor.match(BLOCK_HEADER) as RegExpExecArray;
  const step = header[2] ?? header[3];
  if (step === '0') throw cursor.lexicalError('found an indentation indicator equal to 0');
  if (cursor.code() > NEWLINE) throw cursor.lexicalError('did not find expected comment or line break');
  return { chomping: header[1] ?? header[4], step: Number(step ?? 0) };
}
