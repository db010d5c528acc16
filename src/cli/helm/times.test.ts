import { afterEach, expect, test, vi } from 'vitest';
import { formatTime, layouts } from './times.ts';

afterEach(() => vi.unstubAllEnvs());

test.each([
  ['UTC', '2026-01-02T03:04:05Z', '+0000 UTC'],
  ['Europe/Berlin', '2026-01-02T03:04:05+01:00', '+0100 CET'],
  ['Europe/Berlin', '2026-07-02T03:04:05+02:00', '+0200 CEST'],
  ['Europe/Berlin', '2026-01-02T03:04:05+03:00', '+0300 +0300'],
  ['Africa/Nairobi', '2026-01-02T03:04:05+03:00', '+0300 +0300'],
])('in %s, %s is listed with %s', (zone, stored, shown) => {
  vi.stubEnv('TZ', zone);
  expect(formatTime(stored, layouts.list)).toBe(`${stored.slice(0, 10)} 03:04:05 ${shown}`);
});
