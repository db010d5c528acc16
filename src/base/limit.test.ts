import { expect, test } from 'vitest';
import { createLimiter } from './limit.ts';

test('urgent tasks go before those that wait, and each group keeps its order', async () => {
  const limit = createLimiter(1);
  const order = [];
  const names = ['running', 'plain 1', 'urgent 1', 'plain 2', 'urgent 2'];
  await Promise.all(names.map((name) => limit(async () => order.push(name), name.startsWith('urgent'))));
  expect(order).toEqual(['running', 'urgent 1', 'urgent 2', 'plain 1', 'plain 2']);
});
