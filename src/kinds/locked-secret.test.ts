import { expect, onTestFinished, test, vi } from 'vitest';
import { unlessAborted } from '../kube/waiting.ts';
import { LockedSecret } from './locked-secret.ts';

test('a lock holds although the write that took it was slower than a lock lasts', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const create = async () => {
    vi.advanceTimersByTime(10_000);
    return { metadata: { resourceVersion: '1' } };
  };
  const patch = vi.fn(async () => ({ metadata: { resourceVersion: '2' } }));
  const ref = { apiVersion: 'v1', kind: 'Secret', namespace: 'apps', name: 'notes' };
  const secret = new LockedSecret({ kube: { create, patch } }, { ref, subject: 'the App' }, () => ({ data: {} }));
  await secret.save();
  expect(secret.signal.aborted).toBe(false);
  expect(patch.mock.calls.map(([, , body]) => body.metadata.resourceVersion)).toEqual(['1']);
});

test('a renewal sends the lock alone, and not what has changed since the last save', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const patch = vi.fn(async () => ({ metadata: { resourceVersion: '2' } }));
  const ref = { apiVersion: 'v1', kind: 'Secret', namespace: 'apps', name: 'notes' };
  const place = { ref, subject: 'the App', resourceVersion: '1' };
  const secret = new LockedSecret({ kube: { patch } }, place, () => ({ data: { record: 'e30=' } }));
  await secret.save();
  await vi.advanceTimersByTimeAsync(10_000);
  expect(secret.signal.aborted).toBe(false);
  expect(patch.mock.calls.map(([, , body]) => body.data)).toEqual([{ record: 'e30=' }, undefined, undefined]);
});

const data = { record: 'e30=' };
const stillLocked = { metadata: { annotations: { 'davit.dev/lock': 'ours' } }, data };

test.each([
  ['release', 'has landed', { metadata: {}, data }, 'done'],
  ['release', 'has not landed', stillLocked, 'lock-lost'],
  ['release', "came after another run's", { metadata: {}, data: { record: 'W10=' } }, 'lock-lost'],
  ['discard', 'has landed', undefined, 'done'],
  ['discard', 'has not landed', stillLocked, 'lock-lost'],
])('a %s whose reply outlasts the lock, and that %s', async (ending, _, stored, outcome) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const unanswered = (...given) => unlessAborted(new Promise(() => {}), given.at(-1).signal);
  const create = async () => ({ metadata: { resourceVersion: '1' } });
  const kube = { create, patch: unanswered, delete: unanswered, get: async () => stored };
  const ref = { apiVersion: 'v1', kind: 'Secret', namespace: 'apps', name: 'notes' };
  const secret = new LockedSecret({ kube }, { ref, subject: 'the App' }, () => ({ data }));
  await secret.save();
  const ended = secret[ending]().then(
    () => 'done',
    ({ code }) => code,
  );
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await ended).toBe(outcome);
});
