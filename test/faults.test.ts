import { describe, expect, test } from 'vitest';
import { operations, Trial } from './support/operations.ts';
import { openSession } from './support/releases.ts';

const conflict = 'Operation cannot be fulfilled: the object has been modified';
const faults = [
  { do: 'answer', status: 429, reason: 'TooManyRequests' },
  { do: 'answer', status: 500, message: 'etcdserver: leader changed' },
  { do: 'answer', status: 409, reason: 'Conflict', message: conflict },
  { do: 'answer', status: 409, reason: 'Conflict', details: { kind: 'resourcequotas', name: 'q' } },
  { do: 'drop' },
].flatMap((fault) => [fault, { ...fault, afterLanding: true }]);

/** Runs an operation in which each write meets the fault at its first try. */
async function outcomeUnder(operation, flavour, fault) {
  const trial = await Trial.prepare(operation, flavour);
  const failedLast = new Set();
  trial.proxy.decide = ({ isWrite, method, path }) => {
    if (!isWrite || failedLast.delete(`${method} ${path}`)) return undefined;
    failedLast.add(`${method} ${path}`);
    return fault;
  };
  await trial.run(await openSession(trial.proxy.kubeconfig));
  const outcome = await trial.outcome();
  await trial.cleanUp();
  return outcome;
}

describe.concurrent('with a passing fault at every write, before or after it lands', () => {
  test.for(operations)('%s ends as it does without', async (operation) => {
    const [expected, ...outcomes] = await Promise.all(
      [undefined, ...faults].map((fault) => outcomeUnder(operation, 'hooked', fault)),
    );
    expect(expected.started).toContain('around');
    outcomes.forEach((outcome, index) => expect(outcome, JSON.stringify(faults[index])).toEqual(expected));
  });
});
