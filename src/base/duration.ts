import { DavitError } from './error.ts';

const unitMs: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  '\u00b5s': 1e-3,
  '\u03bcs': 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
const term = /(\d+(?:\.\d*)?|\.\d+)(ns|[u\u00b5\u03bcm]s|[smh])/gy;
/** Go counts nanoseconds in an int64. */
const longestMs = 2 ** 63 / 1e6;

/** The milliseconds of a Go duration such as `90s`, `1.5h` or `-1m30s`; undefined if the text is none. */
export function tryParseDuration(text: string): number | undefined {
  const unsigned = text.replace(/^[-+]/, '');
  if (unsigned === '0') return 0;
  let total = 0;
  let read = 0;
  for (const [whole, amount, unit = ''] of unsigned.matchAll(term)) {
    total += Number(amount) * (unitMs[unit] ?? 0);
    read += whole.length;
  }
  if (read === 0 || read < unsigned.length || total > longestMs) return undefined;
  const ms = Math.round(total * 1e6) / 1e6;
  return text.startsWith('-') && ms > 0 ? -ms : ms;
}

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
