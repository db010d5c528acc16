import { decodeBase64 } from '../base-encoding.ts';
import { fromBytes } from '../bytes.ts';
import { formatFloat } from '../float.ts';
import { fitsInt64, parseIntegerLiteral } from '../strconv.ts';
import { replaceEach, wellFormed } from '../text-sink.ts';
import { parseMoment } from '../time/parse.ts';
import { UTC } from '../time/zone.ts';

/** A scalar as Go types it: a bigint is an integer, and a number is a float. */
export type Scalar = null | boolean | number | bigint | string;

export const CORE_TAG_PREFIX = 'tag:yaml.org,2002:';

const WORDS = new Map<string, Scalar>([
  ['', null],
  ['~', null],
  ['.NaN', Number.NaN],
  ['.nan', Number.NaN],
  ['.NAN', Number.NaN],
]);
for (const [words, value] of [
  ['Y Yes True On', true],
  ['N No False Off', false],
  ['Null', null],
  ['.Inf +.Inf', Number.POSITIVE_INFINITY],
  ['-.Inf', Number.NEGATIVE_INFINITY],
] as const) {
  for (const word of words.split(' '))
    WORDS.set(word, value).set(word.toLowerCase(), value).set(word.toUpperCase(), value);
}
const LONGEST_WORD = 5;

const SMALL_DECIMAL = /^(?:0|-?[1-9]\d{0,17})$/;
const UNDERSCORES = /_+/g;
/** Go also takes a sign after the prefix of a binary number. */
const SIGN_AFTER_PREFIX = /^0b([-+])(?=[01]+$)/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;
const STRAY_UNDERSCORE = /\D_|_\D|_$/;
const STARTS_WITH_YEAR = /^\d{4}-\d\d?-\d/;
const TIMESTAMP_LAYOUTS = [
  '2006-1-2',
  '2006-1-2T15:4:5.999999999Z07:00',
  '2006-1-2t15:4:5.999999999Z07:00',
  '2006-1-2 15:4:5.999999999',
];

/** What a scalar without quotes or tag means in Go's YAML 1.1. */
export function resolvePlain(text: string): Scalar {
  if (text.length <= LONGEST_WORD) {
    const word = WORDS.get(text);
    if (word !== undefined) return word;
  }
  // Only `+`, `-`, `.` and the digits start a number.
  const first = text.charCodeAt(0);
  return first > 57 || first < 43 ? text : (parseNumber(text) ?? text);
}

function parseNumber(text: string): number | bigint | undefined {
  if (SMALL_DECIMAL.test(text)) return BigInt(text);
  // A version or an address is no number.
  if (text.indexOf('.') !== text.lastIndexOf('.')) return undefined;
  if (text.startsWith('.') && STRAY_UNDERSCORE.test(text)) return undefined;
  const digits = replaceEach(text, UNDERSCORES, () => '');
  const integer = parseInteger(digits);
  if (integer !== undefined || !FLOAT.test(digits)) return integer;
  const float = Number(digits);
  return Number.isFinite(float) ? float : undefined;
}

/** An int64 or, without a sign, a uint64. */
function parseInteger(text: string): bigint | undefined {
  const literal = text.replace(SIGN_AFTER_PREFIX, (_, sign) => `${sign}0b`);
  const value = parseIntegerLiteral(literal);
  if (value === undefined || fitsInt64(value)) return value;
  return value >> 64n === 0n && !literal.startsWith('+') ? value : undefined;
}

/** Go keeps a date as text when it reads, and quotes it when it writes. */
export function isTimestamp(text: string): boolean {
  return STARTS_WITH_YEAR.test(text) && TIMESTAMP_LAYOUTS.some((layout) => parseMoment(layout, text, UTC));
}

/** The name of a scalar's core tag, such as `int`. */
export function tagNameOf(value: Scalar): string {
  if (value === null) return 'null';
  if (typeof value === 'string') return value === '<<' ? 'merge' : 'str';
  return typeof value === 'boolean' ? 'bool' : typeof value === 'bigint' ? 'int' : 'float';
}

/** What a tagged scalar means, or undefined if the text is not of that type. Go ignores a tag that it does not know. */
export function resolveTagged(text: string, tag: string): Scalar | undefined {
  const name = tag.startsWith(CORE_TAG_PREFIX) ? tag.slice(CORE_TAG_PREFIX.length) : '';
  if (name === 'binary') return decodeBinary(text);
  if (name === 'timestamp') return isTimestamp(text) ? text : undefined;
  if (!['null', 'bool', 'int', 'float'].includes(name)) return text;
  const value = resolvePlain(text);
  if (name === 'float' && typeof value === 'bigint' && fitsInt64(value)) return Number(value);
  return tagNameOf(value) === name ? value : undefined;
}

function decodeBinary(text: string): string | undefined {
  const bytes = decodeBase64(Buffer.from(text));
  return typeof bytes === 'number' ? undefined : wellFormed(fromBytes(bytes));
}

/** The text that Helm makes of a key, or of a value for a string field. A float is cut to 32 bits first. */
export function scalarText(value: Exclude<Scalar, null>): string {
  if (typeof value !== 'number') return String(value);
  const single = Math.fround(value);
  if (single === 0 || !Number.isFinite(single)) return formatFloat(single);
  return formatFloat(Math.sign(single) * shortestFloat32(Math.abs(single)));
}

/**
 * The number with the fewest digits that rounds to this float32. Of two that are equally near, Go takes the even one,
 * except at a power of two.
 */
function shortestFloat32(size: number): number {
  for (let decimals = 0; ; decimals++) {
    const [mantissa = '', exponent] = size.toExponential(decimals).split('e');
    const nearest = Number(mantissa.replace('.', ''));
    const scaled = (digits: number): number => Number(`${digits}e${Number(exponent) - decimals}`);
    const isOddHalf = nearest % 2 === 1 && scaled(nearest - 0.5) === size && !Number.isInteger(Math.log2(size));
    // Above a power of two the floats are further apart, so the next number up may fit where the nearest does not.
    const candidates = isOddHalf ? [nearest - 1, nearest] : [nearest, nearest + 1];
    const found = candidates.map(scaled).find((candidate) => Math.fround(candidate) === size);
    if (found !== undefined) return found;
  }
}

/** Go's text for a float, with infinities and NaN spelt as in YAML. */
export function yamlFloat(text: string): string {
  return text === 'NaN' || text.endsWith('Inf') ? text.toLowerCase().replace(/^\+?(-?)/, '$1.') : text;
}
