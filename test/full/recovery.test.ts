import { describe, test } from 'vitest';
import { expectRecovery } from '../support/kill-matrix.ts';
import { operations } from '../support/operations.ts';

// The cluster is the same after one write as before the next, so each state is met through both kinds of command.
const bothWays = () => [
  { door: 'declared', afterLanding: false },
  { door: 'helm', afterLanding: true },
];

describe.concurrent('killed before and after each write, the same command completes', () => {
  test.for(operations)('%s, with hooks and a Job to recreate', (operation) =>
    expectRecovery(operation, 'hooked', bothWays),
  );
  test.for(operations)('%s, with a split record', (operation) =>
    expectRecovery(operation, 'split', (write) => [{ door: write % 2 ? 'helm' : 'declared', afterLanding: true }]),
  );
});
