import { expect, test } from 'vitest';
import { lockExpiresAfterMs } from '../../release/records/lease.ts';
import { releaseRow } from './release-rows.ts';

const long = lockExpiresAfterMs + 1;

test.each([
  ['a live run', 'pending-upgrade', 'holder', 0, 'progressing'],
  ['a killed upgrade', 'pending-upgrade', 'holder', long, 'failed'],
  ['a killed uninstall', 'uninstalling', 'holder', long, 'failed'],
  ["a slow run of Helm's", 'pending-upgrade', undefined, long, 'progressing'],
  ['a killed run that changed nothing', 'deployed', 'holder', long, 'healthy'],
])('the health of a release after %s', (_, status, holder, ageMs, health) => {
  const head = { name: 'web', namespace: 'shop', version: 2, state: {}, modifiedAt: new Date(), status, holder };
  expect(releaseRow({ ...head, seenAt: performance.now() - ageMs } as never, {}, undefined).health).toBe(health);
});
