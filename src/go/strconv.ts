import { spendOnCharacters } from './budget.ts';
import { fromBytes, rawByteOf, rejoinBytes, replaceRawBytes } from './bytes.ts';
import { isPrintable, runeText } from './unicode.ts';

const ESCAPED = '\x07\b\f\n\r\t\v\\';
const ESCAPE_LETTERS = 'abfnrtv\\';

function hex(code: number, digits: number): string {
  return code.toString(16).padStart(digits, '0');
}

function escapeRune(rune: string, asciiOnly: boolean): string {
  const letter = ESCAPE_LETTERS[ESCAPED.indexOf(rune)];
  if (letter !== undefined) return `\\${letter}`;
  const code = rune.codePointAt(0) as number;
  if (isPrintable(rune) && !(asciiOnly && code > 0x7f)) return rune;
  const byte = code < 0x80 ? code : rawByteOf(code);
  if (byte !== undefined) return `\\x${hex(byte, 2)}`;
  return code > 0xffff ? `\\U${hex(code, 8)}` : `\\u${hex(code, 4)}`;
}

/** A quote, a backslash, or anything that is not printable ASCII. */
const UNUSUAL = /[^ !#-[\]-~]/gu;

/** A Go string literal, as `%q` prints it. */
export function quote(text: string, asciiOnly = false): string {
  let result = '"';
  let done = 0;
  UNUSUAL.lastIndex = 0;
  for (let found = UNUSUAL.exec(text); found; found = UNUSUAL.exec(text)) {
    spendOnCharacters(1);
    result += text.slice(done, found.index) + (found[0] === '"' ? '\\"' : escapeRune(found[0], asciiOnly));
    done = UNUSUAL.lastIndex;
  }
  return `${result}${text.slice(done)}"`;
}

export function quoteRune(rune: string, asciiOnly: boolean): string {
  return rune === "'" ? "'\\''" : `'${escapeRune(rune, asciiOnly)}'`;
}

const ESCAPE = /\\(?:x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[^]|$)/g;

/** The number that an escape sequence stands for, and whether that is a byte rather than a character. */
function readEscape(sequence: string, delimiter: string): { code: number; isByte: boolean } | undefined {
  const letter = sequence.charAt(1);
  if (sequence.length <= 2) {
    const character = letter === delimiter ? letter : ESCAPED[letter ? ESCAPE_LETTERS.indexOf(letter) : -1];
    return character === undefined ? undefined : { code: character.charCodeAt(0), isByte: false };
  }
  if (letter <= '3') return { code: Number.parseInt(sequence.slice(1), 8), isByte: true };
  const code = Number.parseInt(sequence.slice(2), 16);
  return runeText(BigInt(code)).codePointAt(0) === code ? { code, isByte: letter === 'x' } : undefined;
}

/** The text that the inside of a double-quoted literal stands for; undefined if it has a bad escape. */
export function unquote(body: string): string | undefined {
  spendOnCharacters(body.length);
  let valid = true;
  const text = replaceRawBytes(body).replace(ESCAPE, (sequence) => {
    const read = readEscape(sequence, '"');
    if (read) return read.isByte ? fromBytes(Uint8Array.of(read.code)) : String.fromCodePoint(read.code);
    valid = false;
    return '';
  });
  return valid ? rejoinBytes(text) : undefined;
}

/** The number that the inside of a single-quoted literal stands for. */
export function unquoteRune(body: string): number | undefined {
  if (body.startsWith('\\')) return body.match(ESCAPE)?.[0] === body ? readEscape(body, "'")?.code : undefined;
  return /^.$/su.test(body) ? replaceRawBytes(body).codePointAt(0) : undefined;
}

const INTEGER = /^[+-]?(?:0[xX](?:_?[0-9a-fA-F])+|0[bB](?:_?[01])+|0[oO](?:_?[0-7])+|0(?:_?[0-7])*|[1-9](?:_?\d)*)$/;
/** Far more than any number needs. It keeps hostile text away from BigInt, whose parsing is not linear. */
const LONGEST_NUMBER = 2000;

/** An integer of any size in Go's syntax, with its base prefixes and underscores. */
export function parseIntegerLiteral(text: string): bigint | undefined {
  if (text.length > LONGEST_NUMBER || !INTEGER.test(text)) return undefined;
  const size = BigInt(text.replace(/[+_-]/g, '').replace(/^0(?=\d)/, '0o'));
  return text.startsWith('-') ? -size : size;
}

/** Digits in base 8 or 10 with an optional sign, of any size. */
export function parseDigits(text: string, base: 8 | 10): bigint | undefined {
  if (text.length > LONGEST_NUMBER || !(base === 8 ? /^[+-]?[0-7]+$/ : /^[+-]?\d+$/).test(text)) return undefined;
  return base === 10 ? BigInt(text) : parseIntegerLiteral(text.replace(/(?=\d)/, '0o'));
}

export function fitsInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

export function clampToInt64(value: bigint): bigint {
  if (fitsInt64(value)) return value;
  return value < 0n ? -(2n ** 63n) : 2n ** 63n - 1n;
}

/** Go's `int64(value)` on amd64, where whatever does not fit becomes the lowest int64. */
export function truncateToInt64(value: number): bigint {
  return Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : -(2n ** 63n);
}

const DECIMAL_FLOAT = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const HEX_FLOAT = /^([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?p([+-]?\d+)$/i;

/** Go's `strconv.ParseFloat`; undefined for bad syntax and for a number out of range. */
export function parseFloat64(text: string): number | undefined {
  if (/^[+-]?inf(?:inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  if (/^nan$/i.test(text)) return Number.NaN;
  if (text.length > LONGEST_NUMBER) return undefined;
  const isHex = /^[+-]?0x/i.test(text);
  const plain = text.replace(isHex ? /(?<=[\da-fx])_(?=[\da-f])/gi : /(?<=\d)_(?=\d)/g, '');
  const value = isHex ? hexFloat(plain) : DECIMAL_FLOAT.test(plain) ? Number(plain) : Number.NaN;
  return Number.isFinite(value) ? value : undefined;
}

function hexFloat(text: string): number {
  const match = HEX_FLOAT.exec(text);
  if (!match) return Number.NaN;
  const [, sign, whole, fraction = '', power] = match;
  const exponent = Number(power) - 4 * fraction.length;
  // Two factors, since the power of two alone can leave the range that the product stays in.
  const half = Math.trunc(exponent / 2);
  const mantissa = Number(`0x${whole}${fraction}`);
  return (sign === '-' ? -1 : 1) * (mantissa && mantissa * 2 ** half * 2 ** (exponent - half));
}
