import { expect, test } from 'vitest';
import { createSharedWork } from './shared-work.ts';

const create = () => createSharedWork({ freshForMs: 600_000, maxSize: 4, sizeOf: () => 1 });

test('work goes on for those who still wait, and is aborted after the last', async () => {
  const share = create();
  const signals = [];
  const work = (signal) => new Promise(() => signals.push(signal));
  const [first, second] = [new AbortController(), new AbortController()];
  const waits = [share('a', first.signal, work), share('a', second.signal, work)];
  first.abort(new Error('first'));
  await expect(waits[0]).rejects.toThrow('first');
  expect(signals.map(({ aborted }) => aborted)).toEqual([false]);
  second.abort(new Error('second'));
  await expect(waits[1]).rejects.toThrow('second');
  expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
  expect(await share('a', undefined, async () => 'anew')).toBe('anew');
});

test('a failure is not kept', async () => {
  const share = create();
  await expect(share('a', undefined, () => Promise.reject(new Error('no')))).rejects.toThrow('no');
  expect(await share('a', undefined, async () => 'yes')).toBe('yes');
});

test('the least recently used result makes room', async () => {
  const share = create();
  const ran = [];
  for (const key of 'abacab') await share(key, undefined, async () => ran.push(key));
  expect(ran.join('')).toBe('abcb');
});
