import { DavitError } from './error.ts';

const unitNanoseconds: Record<string, number> = {
  ns: 1,
  us: 1e3,
  '\u00b5s': 1e3,
  '\u03bcs': 1e3,
  ms: 1e6,
  s: 1e9,
  m: 60e9,
  h: 3600e9,
};
const term = /(?=\.?\d)(\d*)(?:\.(\d*))?(ns|[u\u00b5\u03bcm]s|[smh])/gy;

/** Go's `time.ParseDuration`, for text such as `90s`, `1.5h` or `-1m30s`; undefined where Go refuses it. */
export function parseNanoseconds(text: string): bigint | undefined {
  const unsigned = text.replace(/^[-+]/, '');
  if (unsigned === '0') return 0n;
  let total = 0n;
  let read = 0;
  for (const [matched, whole = '', fraction = '', name = ''] of unsigned.matchAll(term)) {
    if (Number(whole) > 2 ** 63) return undefined;
    const unit = unitNanoseconds[name] ?? 0;
    // Go works out the fraction in floating point.
    const digits = fraction.slice(0, 18);
    total += BigInt(whole) * BigInt(unit) + BigInt(Math.trunc(Number(digits) * (unit / 10 ** digits.length)));
    read += matched.length;
  }
  const signed = text.startsWith('-') ? -total : total;
  return read > 0 && read === unsigned.length && BigInt.asIntN(64, signed) === signed ? signed : undefined;
}

/** In milliseconds. */
export function tryParseDuration(text: string): number | undefined {
  const nanoseconds = parseNanoseconds(text);
  return nanoseconds === undefined
    ? undefined
    : Number(nanoseconds / 1_000_000n) + Number(nanoseconds % 1_000_000n) / 1e6;
}

/** In milliseconds. */
export function parseDuration(text: string): number {
  const ms = tryParseDuration(text);
  if (ms !== undefined) return ms;
  throw new DavitError('invalid-duration', `${JSON.stringify(text)} is not a duration`, {
    hint: 'Give every number a unit, as in 90s, 5m or 1h30m.',
  });
}

/** A short form that `parseDuration` reads back, to the millisecond: `250ms`, `1.5s`, `5m`, `1h30m`. */
export function formatDuration(ms: number): string {
  const size = Math.round(Math.abs(ms));
  if (size === 0) return '0s';
  const sign = ms < 0 ? '-' : '';
  if (size < 1000) return `${sign}${size}ms`;
  const amounts = { h: Math.floor(size / 3_600_000), m: Math.floor(size / 60_000) % 60, s: (size % 60_000) / 1000 };
  const terms = Object.entries(amounts).map(([unit, amount]) => (amount > 0 ? amount + unit : ''));
  return sign + terms.join('');
}
