import { expect } from 'vitest';
import type { Fault } from './fault-proxy.ts';
import { type Flavour, type Operation, Trial } from './operations.ts';
import { openSession } from './releases.ts';

const conflict = 'Operation cannot be fulfilled: the object has been modified';
const kinds: Fault[] = [
  { do: 'answer', status: 429, reason: 'TooManyRequests' },
  { do: 'answer', status: 500, message: 'etcdserver: leader changed' },
  { do: 'answer', status: 409, reason: 'Conflict', message: conflict },
  { do: 'answer', status: 409, reason: 'Conflict', details: { kind: 'resourcequotas', name: 'q' } },
  { do: 'drop' },
];
const faults = kinds.flatMap((fault) => [fault, { ...fault, afterLanding: true }]);

/** Runs an operation in which each write meets the fault at its first try. */
async function outcomeUnder(operation: Operation, flavour: Flavour, fault: Fault | undefined): Promise<object> {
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

/** Expects each kind of passing fault, before or after a write lands, to leave the outcome as it is without. */
export async function expectTolerance(operation: Operation, flavour: Flavour): Promise<void> {
  const [expected, ...outcomes] = await Promise.all(
    [undefined, ...faults].map((fault) => outcomeUnder(operation, flavour, fault)),
  );
  outcomes.forEach((outcome, index) => expect(outcome, JSON.stringify(faults[index])).toEqual(expected));
}
