import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { seeded } from '../../../test/support/chart-builder.ts';
import { createBatcher } from './batch.ts';

const tick = () => new Promise(setImmediate);

test('each question gets its own answer, from a batch that began after it, one batch a group at a time', async () => {
  const questions = fc.array(fc.record({ group: fc.constantFrom('a', 'b'), pauses: fc.nat(3) }), { maxLength: 20 });
  await fc.assert(
    fc.asyncProperty(questions, async (asked) => {
      const busy = new Set();
      let clock = 0;
      const ask = createBatcher(async (batch) => {
        const { group } = batch[0];
        const startedAt = ++clock;
        expect([busy.has(group), batch.some((question) => question.group !== group)]).toEqual([false, false]);
        busy.add(group);
        await tick();
        await tick();
        busy.delete(group);
        return batch.map((question) => ({ question, startedAt }));
      });
      const checks = [];
      for (const question of asked) {
        for (let pause = 0; pause < question.pauses; pause++) await tick();
        const askedAt = ++clock;
        checks.push(
          ask(question.group, question).then((answer) => answer.question === question && answer.startedAt > askedAt),
        );
      }
      expect(await Promise.all(checks)).toEqual(asked.map(() => true));
    }),
    seeded(50),
  );
});

test('questions asked together share a batch, and its failure', async () => {
  const batches = [];
  const ask = createBatcher(async (batch) => {
    if (batches.push(batch) === 1) throw new Error('refused');
    return batch;
  });
  const results = await Promise.allSettled([ask('a', 1), ask('a', 2)]);
  expect(results.map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  expect(await ask('a', 3)).toBe(3);
  expect(batches).toEqual([[1, 2], [3]]);
});

test('in a long stream, a batch waits for more questions', async () => {
  let clock = 0;
  const now = vi.spyOn(performance, 'now').mockImplementation(() => clock);
  onTestFinished(() => now.mockRestore());
  const batches = [];
  let next = Promise.resolve();
  const ask = createBatcher(async (batch) => {
    clock += 1500;
    if (batches.push(batch) < 4) next = ask('a', batches.length + 1);
    return batch;
  });
  await ask('a', 1);
  await next;
  await next;
  await tick();
  await tick();
  await ask('a', 5);
  expect(batches).toEqual([[1], [2], [3], [4, 5]]);
});
