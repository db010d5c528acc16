import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { seeded } from '../../test/support/chart-builder.ts';
import { Fights } from './fights.ts';
import { KeyQueue, retryDelayMs } from './queue.ts';

const settle = async () => {
  for (let turn = 0; turn < 10; turn++) await Promise.resolve();
};

/** A queue whose work ends when the test says so. */
function manualQueue(concurrency, mostAside) {
  const started = [];
  const running = new Map();
  const overlaps = [];
  const work = (key, turn) =>
    new Promise((resolve) => {
      if (running.has(key)) overlaps.push(key);
      started.push(key);
      running.set(key, { turn, resolve });
    });
  const finish = async (key) => {
    running.get(key)?.resolve();
    running.delete(key);
    await settle();
  };
  return { queue: new KeyQueue({ concurrency, mostAside, work }), started, running, overlaps, finish };
}

afterEach(() => vi.useRealTimers());

test('whatever happens, the bounds hold, no key overlaps itself, and each addition is followed by a run', async () => {
  const step = fc.tuple(fc.constantFrom('add', 'urge', 'finish', 'aside'), fc.constantFrom(...'abcdefg'.split('')));
  const property = fc.asyncProperty(fc.array(step, { maxLength: 60, size: 'max' }), async (steps) => {
    const { queue, started, running, overlaps, finish } = manualQueue(2, 2);
    const addedAt = new Map();
    for (const [action, key] of steps) {
      if (action === 'finish') await finish(key);
      else if (action === 'aside') running.get(key)?.turn.stepAside();
      else {
        addedAt.set(key, started.length);
        queue.add(key, { isUrgent: action === 'urge' });
      }
      await settle();
      expect(queue.counts.working).toBeLessThanOrEqual(2);
      expect(running.size).toBeLessThanOrEqual(4);
    }
    while (running.size > 0) await finish([...running.keys()][0]);
    expect(overlaps).toEqual([]);
    for (const [key, index] of addedAt) expect(started.slice(index)).toContain(key);
  });
  await fc.assert(property, seeded(100));
});

test('repeats merge, urgent keys go first, and one that waits makes room', async () => {
  const { queue, started, running, finish } = manualQueue(1, 1);
  for (const key of ['a', 'b', 'b', 'c']) queue.add(key);
  queue.add('c', { isUrgent: true });
  await settle();
  running.get('a').turn.stepAside();
  await settle();
  for (const key of ['c', 'b', 'a']) await finish(key);
  expect(started).toEqual(['a', 'c', 'b']);
});

test('the earliest time holds, and a run cancels it', async () => {
  vi.useFakeTimers();
  const { queue, started, finish } = manualQueue(2, 0);
  for (const delayMs of [500, 100, 900]) queue.addAfter('a', delayMs);
  queue.addAfter('b', 500);
  queue.add('b');
  await vi.advanceTimersByTimeAsync(100);
  expect(started).toEqual(['b', 'a']);
  for (const key of started) await finish(key);
  await vi.advanceTimersByTimeAsync(1000);
  expect(started).toEqual(['b', 'a']);
});

test.each([
  [1, 1000],
  [4, 8000],
  [5000, 300_000],
])('after %i failures the pause is a little under %i ms', (failures, ms) => {
  const delayMs = retryDelayMs(failures, 1000, 300_000);
  expect(delayMs).toBeLessThanOrEqual(ms);
  expect(delayMs).toBeGreaterThanOrEqual(ms * 0.8);
});

test('ten repairs in a row are a fight, which a quiet minute ends', () => {
  const fights = new Fights(300_000);
  for (let second = 0; second < 9; second++) fights.noteRepair('a', second * 1000);
  expect(fights.pauseLeftMs('a', 8000)).toBe(0);
  fights.noteRepair('a', 9000);
  expect(fights.pauseLeftMs('a', 9000)).toBeGreaterThan(0);
  expect(fights.pauseLeftMs('b', 9000)).toBe(0);
  fights.noteRepair('a', 80_000);
  expect(fights.pauseLeftMs('a', 80_000)).toBe(0);
});
