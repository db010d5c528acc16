import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { unlessAborted } from '../../kube/waiting.ts';
import { lockExpiresAfterMs } from './lease.ts';
import { Lock } from './lock.ts';

const pending = { name: 'web', namespace: 'shop', version: 2, uid: 'a', status: 'pending-rollback', state: {} };
const deployed = { ...pending, status: 'deployed' };

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test.each([
  ['release', 'has landed', deployed, 'done'],
  ['release', 'has not landed', { ...pending, holder: 'ours' }, 'lock-lost'],
  ['release', 'came after another run had failed it', { ...pending, status: 'failed' }, 'lock-lost'],
  ['release', 'came after it was made anew', { ...deployed, uid: 'b' }, 'lock-lost'],
  ['discard', 'has landed', undefined, 'done'],
  ['discard', 'has not landed', { ...pending, holder: 'ours' }, 'lock-lost'],
])('a %s whose reply outlasts the lock, and that %s', async (ending, _, stored, outcome) => {
  const unanswered = (...given) => unlessAborted(new Promise(() => {}), given.at(-1).signal);
  const store = {
    create: async () => ({ ...pending, holder: 'ours' }),
    update: unanswered,
    remove: unanswered,
    peek: async () => stored,
  };
  const lock = await Lock.create(store as never, {} as never);
  const ended = lock[ending]({ info: { status: 'deployed' } }).then(
    () => 'done',
    ({ code }) => code,
  );
  await vi.advanceTimersByTimeAsync(lockExpiresAfterMs);
  expect(await ended).toBe(outcome);
});
