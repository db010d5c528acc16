import { fromBytes, replaceRawBytes } from '../bytes.ts';
import { formatFloat } from '../float.ts';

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
// Go also takes a sign after `0b`.
const INTEGER = /^(?:([-+]?)(0[xX][\da-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9]\d*)|0b([-+])([01]+))$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;
const STRAY_UNDERSCORE = /\D_|_\D|_$/;
const TIMESTAMP = /^(\d{4})-(\d\d?)-(\d\d?)(?:([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,]\d+)?(Z|[+-](\d\d):(\d\d))?)?$/;
const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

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
  if (text.startsWith('.') && STRAY_UNDERSCORE.test(text)) return undefined;
  const digits = text.replaceAll('_', '');
  const integer = parseInteger(digits);
  if (integer !== undefined || !FLOAT.test(digits)) return integer;
  const float = Number(digits);
  return Number.isFinite(float) ? float : undefined;
}

/** An int64 or, without a sign, a uint64. */
function parseInteger(text: string): bigint | undefined {
  const parts = INTEGER.exec(text);
  if (!parts) return undefined;
  const sign = parts[1] ?? parts[3];
  const literal = (parts[2] ?? `0b${parts[4]}`).replace(/^0(?=\d)/, '0o').replace(/(?<=^0[box])0+(?=.)/i, '');
  if (literal.length > 66) return undefined;
  const value = sign === '-' ? -BigInt(literal) : BigInt(literal);
  return (sign ? BigInt.asIntN(64, value) : BigInt.asUintN(64, value)) === value ? value : undefined;
}

/** Go keeps a date as text when it reads, and quotes it when it writes. */
export function isTimestamp(text: string): boolean {
  const parts = TIMESTAMP.exec(text);
  if (!parts) return false;
  const [year = 0, month = 0, day = 0, , hour = 0, minute = 0, second = 0, , zoneHour = 0, zoneMinute = 0] = parts
    .slice(1)
    .map((part) => Number(part ?? 0));
  // The calendar repeats every 400 years, and Date misreads years below 100.
  const monthLength = new Date(Date.UTC(2000 + (year % 400), month, 0)).getUTCDate();
  const isDate = month >= 1 && month <= 12 && day >= 1 && day <= monthLength;
  const isTime = hour < 24 && minute < 60 && second < 60 && zoneHour <= 24 && zoneMinute <= 60;
  const needsZone = parts[4] === 'T' || parts[4] === 't';
  return isDate && isTime && needsZone === (parts[8] !== undefined);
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
  if (name === 'binary') return decodeBinary(text.replace(/[\r\n]/g, ''));
  if (name === 'timestamp') return isTimestamp(text) ? text : undefined;
  if (!['null', 'bool', 'int', 'float'].includes(name)) return text;
  const value = resolvePlain(text);
  if (name === 'float' && typeof value === 'bigint' && value < 2n ** 63n) return Number(value);
  return tagNameOf(value) === name ? value : undefined;
}

function decodeBinary(text: string): string | undefined {
  if (text.length % 4 !== 0 || !BASE64.test(text)) return undefined;
  return replaceRawBytes(fromBytes(Buffer.from(text, 'base64')));
}

/** The text that Helm makes of a key, or of a value for a string field. A float is cut to 32 bits first. */
export function scalarText(value: Exclude<Scalar, null>): string {
  if (typeof value !== 'number') return String(value);
  const single = Math.fround(value);
  for (let digits = 1; digits <= 9 && single !== 0; digits++) {
    const shorter = Number(single.toPrecision(digits));
    if (Math.fround(shorter) === single) return formatFloat(shorter);
  }
  return formatFloat(single);
}

/** Go's text for a float, with infinities and NaN spelt as in YAML. */
export function yamlFloat(text: string): string {
  return text === 'NaN' || text.endsWith('Inf') ? text.toLowerCase().replace(/^\+?(-?)/, '$1.') : text;
}
