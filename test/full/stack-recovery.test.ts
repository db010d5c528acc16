import { expect, test } from 'vitest';
import { runTrials } from '../support/stack-trials.ts';

test('a random Stack that fails and is killed ends all new or all old, in order', async () => {
  expect(await runTrials(10, 0)).toEqual([]);
});
