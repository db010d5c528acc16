/** A positive number as 0.DIGITS times ten to the `point`. Zero has no digits. */
interface Digits {
  digits: string;
  point: number;
}

/** A float64 as `%v` prints it: the shortest digits, with an exponent from 1e+06 up and below 1e-04. */
export function formatFloat(value: number): string {
  const size = Math.abs(value);
  return size >= 1e-4 && size < 1e6 ? String(value) : formatFloatAs(value, 'g');
}

/** Go's `strconv.FormatFloat`. Without a precision it writes the fewest digits that read back as `value`. */
export function formatFloatAs(value: number, format: 'e' | 'f' | 'g', precision?: number): string {
  if (Number.isNaN(value)) return 'NaN';
  if (!Number.isFinite(value)) return value > 0 ? '+Inf' : '-Inf';
  const sign = value < 0 || Object.is(value, -0) ? '-' : '';
  return sign + formatSize(Math.abs(value), format, precision);
}

function formatSize(size: number, format: 'e' | 'f' | 'g', precision: number | undefined): string {
  const all = precision === undefined ? shortestDigits(size) : exactDigits(size);
  if (format === 'e') return withExponent(precision === undefined ? all : round(all, precision + 1), precision);
  if (format === 'f') return withPoint(precision === undefined ? all : round(all, all.point + precision), precision);
  const significant = precision === undefined ? undefined : Math.max(precision, 1);
  const kept = significant === undefined ? all : round(all, significant);
  const exponent = kept.point - 1;
  return kept.digits !== '' && (exponent < -4 || exponent >= (significant ?? 6)) ? withExponent(kept) : withPoint(kept);
}

function shortestDigits(size: number): Digits {
  if (size === 0) return { digits: '', point: 0 };
  const [mantissa = '', exponent] = size.toExponential().split('e');
  return { digits: mantissa.replace('.', ''), point: Number(exponent) + 1 };
}

/** A finite, non-negative float64 as `mantissa` times two to the `exponent`. */
export function binaryParts(size: number): { mantissa: bigint; exponent: number } {
  const bits = new BigUint64Array(Float64Array.of(size).buffer)[0] as bigint;
  const biased = Number(bits >> 52n);
  const fraction = BigInt.asUintN(52, bits);
  return biased === 0
    ? { mantissa: fraction, exponent: -1074 }
    : { mantissa: fraction | (1n << 52n), exponent: biased - 1075 };
}

// toFixed rounds an exact half up, where Go rounds it to even, and stops at 100 digits.
function exactDigits(size: number): Digits {
  if (size === 0) return { digits: '', point: 0 };
  const { mantissa, exponent } = binaryParts(size);
  const text = String(exponent >= 0 ? mantissa << BigInt(exponent) : mantissa * 5n ** BigInt(-exponent));
  return withoutTrailingZeros(text, text.length + Math.min(exponent, 0));
}

function withoutTrailingZeros(text: string, point: number): Digits {
  let end = text.length;
  while (text[end - 1] === '0') end--;
  return { digits: text.slice(0, end), point: end === 0 ? 0 : point };
}

function round({ digits, point }: Digits, count: number): Digits {
  if (count >= digits.length) return { digits, point };
  if (count < 0) return { digits: '', point: 0 };
  const kept = digits.slice(0, count);
  const dropped = digits.slice(count);
  const up = dropped === '5' ? Number(kept.at(-1) ?? 0) % 2 === 1 : dropped > '5';
  if (!up) return withoutTrailingZeros(kept, point);
  const raised = String(BigInt(kept) + 1n);
  return withoutTrailingZeros(raised, point + raised.length - count);
}

function withExponent({ digits, point }: Digits, decimals = Math.max(digits.length - 1, 0)): string {
  const exponent = digits === '' ? 0 : point - 1;
  const fraction = decimals > 0 ? `.${digits.slice(1).padEnd(decimals, '0')}` : '';
  return `${digits[0] ?? '0'}${fraction}e${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`;
}

function withPoint({ digits, point }: Digits, decimals = Math.max(digits.length - point, 0)): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, '0') : '0';
  const fraction = point >= 0 ? digits.slice(point) : '0'.repeat(-point) + digits;
  return decimals > 0 ? `${whole}.${fraction.padEnd(decimals, '0')}` : whole;
}
