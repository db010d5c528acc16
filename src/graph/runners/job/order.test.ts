import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { chartOf, seeded } from '../../../../test/support/chart-builder.ts';
import { decodeOrder, encodeOrder } from './order.ts';
import { decodeReport, encodeReport } from './report.ts';

const release = { name: 'web', namespace: 'shop' };
const chart = chartOf({ logo: Buffer.from([0, 255, 128]) });
const orderOf = (values, options = {}) => ({
  operation: 'deploy',
  release,
  options,
  desired: { ...release, chart, values },
});
const noise = (seed) => createHash('sha512').update(`${seed}`).digest('base64');

test('values keep their Go types, and files their bytes', () => {
  const leaf = fc.oneof(
    fc.bigInt(),
    fc.integer(),
    fc.string({ unit: 'binary' }),
    fc.constantFrom(null, '\udcff', 1e21),
  );
  const values = fc.dictionary(fc.oneof(fc.string(), fc.constant('__proto__')), fc.oneof(leaf, fc.array(leaf)));
  fc.assert(
    fc.property(values, (given) => {
      const { desired } = decodeOrder(encodeOrder(orderOf(given)));
      expect(Object.entries(desired.values)).toEqual(Object.entries(given));
      expect(desired.chart).toEqual({ raw: chart.raw, digest: chart.digest });
    }),
    seeded(100),
  );
});

test('what differs between two runs of one spec is not in the order', () => {
  const first = { siblings: ['a', 'b'], signal: new AbortController().signal, awaitsDependencies: true };
  expect(encodeOrder(orderOf({}, first))).toEqual(encodeOrder(orderOf({}, { siblings: ['b', 'a'] })));
});

test('an undo keeps what it must spare', () => {
  const options = { spare: new Set(['key']), neededRevisions: () => [3] };
  const arrived = decodeOrder(encodeOrder({ operation: 'uninstall', release, options })).options;
  expect([arrived.spare, arrived.neededRevisions()]).toEqual([new Set(['key']), [3]]);
});

test('a long report fits a termination message, with what was kept and a warning', () => {
  const objects = Array.from({ length: 500 }, (_, index) => ({
    ref: { name: noise(index) },
    change: index === 499 ? 'kept' : 'deleted',
  }));
  const text = encodeReport({ result: { ...release, action: 'uninstall', revision: 2, objects, warnings: [] } });
  expect(text.length).toBeLessThan(4096);
  const { result } = decodeReport(text);
  expect(result.objects[0]).toEqual(objects[499]);
  expect(result.warnings).toEqual([expect.stringContaining('cut short')]);

  const message = objects.map(({ ref }) => ref.name).join('\n');
  const failure = encodeReport({ failure: { code: 'not-ready', message } });
  expect(failure.length).toBeLessThan(4096);
  expect(decodeReport(failure).failure.message).toContain(noise(0));
});

test.each([undefined, 'exec: "davit": not found', 'davit:broken'])('%j is no report', (text) => {
  expect(decodeReport(text)).toBeUndefined();
});

test('an order and a report of format 1 are read', () => {
  const frozen = JSON.parse(readFileSync('test/fixtures/job-format-1.json', 'utf8'));
  const { options, ...order } = decodeOrder(frozen.order.map((part) => Buffer.from(part, 'base64')));
  expect(order).toMatchObject({
    operation: 'deploy',
    release,
    desired: { values: { replicas: 3n, ratio: 0.5 }, chart: { raw: [{ name: 'Chart.yaml' }] } },
  });
  expect(options).toMatchObject({ wait: true, timeoutMs: 300_000, spare: new Set(['/ConfigMap/shop/kept']) });
  expect(options.neededRevisions()).toEqual([2]);
  expect(decodeReport(frozen.report)).toMatchObject({ result: { ...release, action: 'upgrade', revision: 3 } });
});
