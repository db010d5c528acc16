import { allocate, spend, spendOnCharacters } from './budget.ts';
import { isAscii, toBytes } from './bytes.ts';
import { binaryParts, formatFloatAs } from './float.ts';
import { quote, quoteRune } from './strconv.ts';
import { isPrintable, runeText } from './unicode.ts';

/** One `%` directive. Each function here returns undefined for a verb that its type does not take. */
export interface Directive {
  verb: string;
  plus?: boolean;
  minus?: boolean;
  sharp?: boolean;
  space?: boolean;
  zero?: boolean;
  /** `%+v`. */
  fieldNames?: boolean;
  /** `%#v`. */
  goSyntax?: boolean;
  width?: number;
  precision?: number;
}

function charactersOf(text: string): string[] {
  spendOnCharacters(text.length);
  return Array.from(text);
}

export function pad(text: string, { width, minus, zero }: Directive, zerosAllowed = true): string {
  if (!width) return text;
  allocate(width);
  const missing = Math.max(width - (isAscii(text) ? text : charactersOf(text)).length, 0);
  return minus ? text + ' '.repeat(missing) : (zero && zerosAllowed ? '0' : ' ').repeat(missing) + text;
}

function signOf(negative: boolean, directive: Directive): string {
  return negative ? '-' : directive.plus ? '+' : directive.space ? ' ' : '';
}

export function formatString(text: string, directive: Directive): string | undefined {
  const { verb, precision } = directive;
  if (verb === 'x' || verb === 'X') return pad(hexBytes(toBytes(text).subarray(0, precision), directive), directive);
  const kept = precision === undefined ? text : charactersOf(text).slice(0, precision).join('');
  if (verb === 's' || (verb === 'v' && !directive.goSyntax)) return pad(kept, directive);
  if (verb !== 'q' && verb !== 'v') return undefined;
  const backquoted = directive.sharp && !/[\0-\b\n-\x1f`\x7f\ufeff\udc80-\udcff]/u.test(kept);
  return pad(backquoted ? `\`${kept}\`` : quote(kept, directive.plus), directive);
}

function hexBytes(bytes: Buffer, { verb, sharp, space }: Directive): string {
  if (bytes.length === 0) return '';
  spendOnCharacters(space ? bytes.length : bytes.length >> 4);
  const prefix = sharp ? '0x' : '';
  const digits = bytes.toString('hex');
  const text = prefix + (space ? (digits.match(/../g) ?? []).join(` ${prefix}`) : digits);
  return verb === 'X' ? text.toUpperCase() : text;
}

const BASES: Readonly<Record<string, number>> = { v: 10, d: 10, b: 2, o: 8, O: 8, x: 16, X: 16 };

export function formatInteger(value: bigint, unsigned: boolean, directive: Directive): string | undefined {
  const { verb } = directive;
  if (verb === 'c') return pad(runeText(value), directive);
  if (verb === 'q') return pad(quoteRune(runeText(value), directive.plus === true), directive);
  if (verb === 'U') return pad(codePointName(BigInt.asUintN(64, value), directive), directive, false);
  if (directive.goSyntax && unsigned) return inBase(value, 16, { ...directive, sharp: true });
  const base = BASES[verb];
  return base === undefined ? undefined : inBase(value, base, directive);
}

function inBase(value: bigint, base: number, directive: Directive): string {
  const { verb, precision, width = 0 } = directive;
  if (precision === 0 && value === 0n) return pad('', directive, false);
  const sign = signOf(value < 0n, directive);
  const least = precision ?? (directive.zero && !directive.minus ? width - sign.length : 0);
  allocate(Math.max(least, 0));
  const digits = (value < 0n ? -value : value).toString(base).padStart(least, '0');
  const octalPrefix = base === 8 && !digits.startsWith('0') ? '0' : '';
  const prefix = !directive.sharp ? '' : base === 2 ? '0b' : base === 16 ? '0x' : octalPrefix;
  const text = sign + (verb === 'O' ? '0o' : '') + prefix + digits;
  return pad(verb === 'X' ? text.toUpperCase() : text, directive, false);
}

function codePointName(code: bigint, { precision = 0, sharp }: Directive): string {
  allocate(precision);
  const name = `U+${code.toString(16).toUpperCase().padStart(Math.max(precision, 4), '0')}`;
  const character = sharp && code <= 0x10ffffn ? String.fromCodePoint(Number(code)) : '\0';
  return isPrintable(character) ? `${name} '${character}'` : name;
}

export function formatFloatVerb(value: number, directive: Directive): string | undefined {
  if (!'vbgGxXfFeE'.includes(directive.verb)) return undefined;
  const sign = signOf(value < 0 || Object.is(value, -0), directive);
  if (Number.isNaN(value)) return pad(`${sign}NaN`, directive, false);
  if (!Number.isFinite(value)) return pad(`${sign || '+'}Inf`, directive, false);
  allocate(directive.precision ?? 0);
  spend(20);
  const lower = floatDigits(Math.abs(value), directive);
  const digits = 'GXE'.includes(directive.verb) ? lower.toUpperCase() : lower;
  if (!directive.zero || directive.minus) return pad(sign + digits, directive);
  return sign + pad(digits, { ...directive, width: Math.max((directive.width ?? 0) - sign.length, 0) });
}

function floatDigits(size: number, { verb, precision, sharp }: Directive): string {
  const format = verb === 'v' ? 'g' : verb.toLowerCase();
  if (format === 'b') {
    const { mantissa, exponent } = binaryParts(size);
    return `${mantissa}p${exponent < 0 ? '' : '+'}${exponent}`;
  }
  const isFixed = format === 'e' || format === 'f';
  const text = isFixed
    ? formatFloatAs(size, format, precision ?? 6)
    : format === 'g'
      ? formatFloatAs(size, 'g', precision)
      : hexFloat(size, precision);
  return sharp ? withPointKept(text, isFixed || verb === 'X' ? 0 : (precision ?? 6)) : text;
}

/** The `#` flag keeps the decimal point, and trailing zeros up to a count of significant digits. */
function withPointKept(text: string, significant: number): string {
  const end = text.search(text.startsWith('0x') ? /p/ : /e|$/);
  const mantissa = text.slice(0, end);
  const present = mantissa === '0' ? 1 : mantissa.replace('.', '').replace(/^0+/, '').length;
  const point = mantissa.includes('.') ? '' : '.';
  return mantissa + point + '0'.repeat(Math.max(significant - present, 0)) + text.slice(end);
}

function hexFloat(size: number, precision: number | undefined): string {
  const parts = binaryParts(size);
  const bits = parts.mantissa.toString(2).length;
  let exponent = size === 0 ? 0 : parts.exponent + bits - 1;
  let mantissa = parts.mantissa << BigInt(53 - bits);
  if (precision !== undefined && precision < 13) {
    const unit = 1n << BigInt(52 - 4 * precision);
    const odd = (mantissa / unit) % 2n;
    mantissa = ((mantissa + unit / 2n - 1n + odd) / unit) * unit;
    if (mantissa >> 53n) [mantissa, exponent] = [mantissa >> 1n, exponent + 1];
  }
  const digits = mantissa.toString(16).padStart(14, '0');
  const fraction = digits
    .slice(1)
    .replace(/0+$/, '')
    .padEnd(precision ?? 0, '0');
  const power = String(Math.abs(exponent)).padStart(2, '0');
  return `0x${digits[0]}${fraction && '.'}${fraction}p${exponent < 0 ? '-' : '+'}${power}`;
}
