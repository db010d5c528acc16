import { replaceEach, TextSink } from '../text-sink.ts';
import { isTimestamp, resolvePlain } from './resolve.ts';
import { ESCAPES } from './scan-scalar.ts';

/** Where a string is written. */
export interface Placement {
  /** The column of its first character. */
  column: number;
  /** The column of its further lines. */
  indent: number;
  /** Lines break at the first space past this column. */
  width: number;
}

/** Nearly every key and most values: nothing in them needs quotes, and there is no space to fold at. */
const SIMPLE_WORD = /^[A-Za-z/_][!-~]*$/;
const UNPRINTABLE = /[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]/;
const NEEDS_ESCAPE = /[^\x20\x21\x23-\x5b\x5d-\x7e\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/gu;
const ANY_CHARACTER = /./gsu;
const SYNTAX = /^(?:---|\.\.\.|[ #,[\]{}&*!|>'"%@`]|[?-](?: |$))|:(?: |$)| #| $|[\u2028\u2029]/;
const SPACE_BEFORE_BREAK = / [\n\u2028\u2029]/;
const SPACE_AFTER_BREAK = /[\u2028\u2029] /;
const BREAK_BEFORE_TEXT = /[\n\u2028\u2029](?=[^\n\u2028\u2029])/g;
const LINE = /[^\u2028\u2029]+/g;
const QUOTE = /'/g;
const BASE_60 = /^[-+]?\d[\d_]*:[\d:]*\d(?:\.[\d_]*)?$/;
const NOT_BASE_60 = /::|:[6-9]\d|:\d{3}/;

const ESCAPE_LETTERS = new Map(Object.entries(ESCAPES).map(([letter, character]) => [character, letter]));
ESCAPE_LETTERS.delete(' ');
ESCAPE_LETTERS.delete("'");

export function isSimpleWord(text: string): boolean {
  return SIMPLE_WORD.test(text) && !text.endsWith(':') && resolvePlain(text) === text;
}

/** A string in the style that Go picks for it. Only a literal block ends with a line break. */
export function stringText(text: string, place: Placement, tabsInBlocks: boolean): string {
  const isPrintable = !UNPRINTABLE.test(text) && !SPACE_BEFORE_BREAK.test(text);
  if (text.includes('\n')) {
    const fitsBlock = isPrintable && !text.endsWith(' ') && (tabsInBlocks || !text.includes('\t'));
    return fitsBlock ? literalBlock(text, place.indent) : doubleQuoted(text, place);
  }
  if (!isPrintable || text.includes('\t') || readsAsOtherType(text) || SPACE_AFTER_BREAK.test(text))
    return doubleQuoted(text, place);
  return SYNTAX.test(text) ? singleQuoted(text, place) : folded(text, place.column, place, false);
}

function readsAsOtherType(text: string): boolean {
  if (resolvePlain(text) !== text) return true;
  return text.charCodeAt(0) <= 57 && (isTimestamp(text) || (BASE_60.test(text) && !NOT_BASE_60.test(text)));
}

export function isBreak(character: string | undefined): boolean {
  return character === '\n' || character === '\u2028' || character === '\u2029';
}

function literalBlock(text: string, indent: number): string {
  const step = text.startsWith(' ') || isBreak(text[0]) ? '2' : '';
  const endsLine = isBreak(text.at(-1));
  const chomping = !endsLine ? '-' : text.length === 1 || isBreak(text.at(-2)) ? '+' : '';
  const margin = ' '.repeat(indent);
  const lines = replaceEach(`\n${text}`, BREAK_BEFORE_TEXT, (lineBreak) => lineBreak + margin);
  return `|${step}${chomping}${lines}${endsLine ? '' : '\n'}`;
}

function singleQuoted(text: string, place: Placement): string {
  const body = replaceEach(text, QUOTE, () => "''");
  const lines = replaceEach(body, LINE, (line, offset) =>
    offset === 0
      ? folded(line, place.column + 1, place, false)
      : ' '.repeat(place.indent) + folded(line, place.indent, place, false),
  );
  return `'${lines}'`;
}

function doubleQuoted(text: string, place: Placement): string {
  // Go tests every character for a byte order mark by looking at the first.
  const escaped = replaceEach(text, text.startsWith('\ufeff') ? ANY_CHARACTER : NEEDS_ESCAPE, escapeCharacter);
  return `"${folded(escaped, place.column + 1, place, true)}"`;
}

function escapeCharacter(character: string): string {
  const letter = ESCAPE_LETTERS.get(character);
  if (letter) return `\\${letter}`;
  const hex = (character.codePointAt(0) as number).toString(16).toUpperCase();
  return hex.length <= 2
    ? `\\x${hex.padStart(2, '0')}`
    : hex.length <= 4
      ? `\\u${hex.padStart(4, '0')}`
      : `\\U${hex.padStart(8, '0')}`;
}

/** Turns spaces past the width into line breaks. Only with escapes can a break fall in a run of spaces. */
function folded(line: string, column: number, { indent, width }: Placement, canEscape: boolean): string {
  if (column + line.length <= width) return line;
  const sink = new TextSink();
  const margin = `\n${' '.repeat(indent)}`;
  let start = 0;
  let space = line.indexOf(' ', Math.max(width + 1 - column, 1));
  while (space > 0 && space < line.length - 1) {
    const guard = line[space + 1] === ' ' ? '\\' : '';
    let skip = 0;
    if (line[space - 1] !== ' ' && (canEscape || !guard)) {
      sink.write(line.slice(start, space) + margin + guard);
      start = space + 1;
      skip = Math.max(width + 1 - indent - guard.length, 0);
    }
    space = line.indexOf(' ', space + 1 + skip);
  }
  return sink.text() + line.slice(start);
}
