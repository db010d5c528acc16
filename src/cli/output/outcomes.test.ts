import { expect, test } from 'vitest';
import { resultOf } from './outcomes.ts';

const stack = { kind: 'Stack', name: 'shop', namespace: 'shop' };
const error = { code: 'not-ready', message: 'not ready' };

test.each([
  ['nothing failed', { releases: [{ status: 'succeeded' }] }, 'succeeded'],
  ['only a release failed', { releases: [{ status: 'succeeded' }, { status: 'failed', error }] }, 'failed'],
  ['the resource itself failed', { releases: [], failure: error }, 'failed'],
])("a resource's status when %s", (_, report, status) => {
  expect(resultOf(stack, report as never).resources).toMatchObject([{ ...stack, status }]);
});
