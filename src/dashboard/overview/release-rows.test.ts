import { expect, test } from 'vitest';
import { lockExpiresAfterMs } from '../../release/records/lease.ts';
import { markedHeads, releaseRow } from './release-rows.ts';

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

test('an Addon that has had two release names stands for the one with the newer revision', () => {
  const manager = { kind: 'Addon', name: 'metrics', namespace: 'platform', via: 'command' };
  const heads = ['old', 'new'].map((name, age) => [name, { name, createdAt: new Date(age), state: { manager } }]);
  for (const order of [heads, heads.toReversed()])
    expect([...markedHeads(new Map(order as never)).values()].map(({ head }) => head.name)).toEqual(['new']);
});
