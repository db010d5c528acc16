import { spendOnCharacters } from './budget.ts';
import { isAscii, replaceRawBytes } from './bytes.ts';

/** Go's `unicode.IsSpace`, for use inside a character class. JavaScript's `\s` lacks U+0085 and adds U+FEFF. */
export const SPACES = '\\t-\\r \\x85\\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000';
const SPACE = new RegExp(`[${SPACES}]`);

export function isSpace(character: string): boolean {
  return SPACE.test(character);
}

function isSpaceAt(text: string, index: number): boolean {
  const code = text.charCodeAt(index);
  return code < 0x80 ? code === 0x20 || (code >= 9 && code <= 13) : isSpace(text.charAt(index));
}

export function trimSpace(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && isSpaceAt(text, start)) start++;
  while (end > start && isSpaceAt(text, end - 1)) end--;
  return text.slice(start, end);
}

export function isPrintable(character: string): boolean {
  return character < '\x7f' ? character >= ' ' : /[\p{L}\p{M}\p{N}\p{P}\p{S}]/u.test(character);
}

/** Go's `[]rune(text)`: an invalid byte becomes U+FFFD. */
export function runesOf(text: string): string[] {
  spendOnCharacters(text.length);
  return Array.from(replaceRawBytes(text));
}

/** The character with this number, or U+FFFD if there is none. */
export function runeText(code: bigint): string {
  const valid = code >= 0n && code <= 0x10ffffn && (code < 0xd800n || code > 0xdfffn);
  return valid ? String.fromCodePoint(Number(code)) : '\ufffd';
}

// Go maps case one character to one, where JavaScript may give several (ß to SS) or look at neighbours (final Σ).

export function upperRune(rune: string): string {
  const upper = rune.toUpperCase();
  if (upper.length === rune.length) return upper;
  // Greek letters with a subscript iota have a one-character capital 8 or 9 places on.
  const capitals = [8, 9].map((offset) => String.fromCharCode(rune.charCodeAt(0) + offset));
  return capitals.find((capital) => capital.toLowerCase() === rune) ?? rune;
}

export function lowerRune(rune: string): string {
  return rune === '\u0130' ? 'i' : rune.toLowerCase();
}

export function titleRune(rune: string): string {
  if (rune >= '\u10d0' && rune <= '\u10ff') return rune;
  const upper = upperRune(rune);
  // The digraphs such as dž have a title form right after their capital.
  return '\u01c4\u01c7\u01ca\u01f1'.includes(upper) ? String.fromCharCode(upper.charCodeAt(0) + 1) : upper;
}

export function toUpper(text: string): string {
  return isAscii(text) ? text.toUpperCase() : runesOf(text).map(upperRune).join('');
}

export function toLower(text: string): string {
  return isAscii(text) ? text.toLowerCase() : runesOf(text).map(lowerRune).join('');
}
