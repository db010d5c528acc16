import { describe, test } from 'vitest';
import { expectTolerance } from '../support/fault-matrix.ts';
import { operations } from '../support/operations.ts';

describe.concurrent('a passing fault at every write changes nothing', () => {
  test.for(operations)('in %s, with hooks', (operation) => expectTolerance(operation, 'hooked'));
  test.for(['upgrade', 'uninstall'])('in %s, with a split record', (operation) => expectTolerance(operation, 'split'));
});
