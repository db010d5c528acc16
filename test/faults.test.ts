import { describe, test } from 'vitest';
import { expectTolerance } from './support/fault-matrix.ts';
import { operations } from './support/operations.ts';

describe.concurrent('a passing fault at every write changes nothing', () => {
  test.for(operations)('in %s', (operation) => expectTolerance(operation, 'plain'));
});
