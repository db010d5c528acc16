import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from './duration.ts';

test.each([
  ['0', 0],
  ['-0s', 0],
  ['5m', 300_000],
  ['+1h30m', 5_400_000],
  ['-1.5s', -1500],
  ['.5s', 500],
  ['1.s', 1000],
  ['1.1s', 1100],
  ['30s1m', 90_000],
  ['1ms500us', 1.5],
  ['250\u00b5s', 0.25],
  ['1000ns', 0.001],
])('%s is %d ms', (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(['', '300', '1d', '5M', '5 m', ' 5m', '5m ', '1m30', 's', '.s', '-', '1e3s', '1h-5m', '2562048h'])(
  '%j is refused',
  (text) => expect(() => parseDuration(text)).toThrow('is not a duration'),
);

test('durations are written short', () => {
  const written = [0, 250, 1500, 59_999.7, 300_000, 5_400_000, -61_000].map(formatDuration);
  expect(written).toEqual(['0s', '250ms', '1.5s', '1m', '5m', '1h30m', '-1m1s']);
});

test('what is written reads back', () => {
  const roundTrip = fc.property(fc.integer(), (ms) => parseDuration(formatDuration(ms)) === ms);
  fc.assert(roundTrip, { seed: 1 });
});
