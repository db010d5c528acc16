import { createHash } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/chart-builder.ts';
import { decodeRecord, encodeNewRecord, encodeRecord, joinRecord, overflowOf } from './codec.ts';

const kib = 1024;
const noise = (bytes, seed = '') => createHash('shake256', { outputLength: bytes }).update(seed).digest('base64');
const storedBytes = (data) => Buffer.from(data, 'base64').length;

function recordOf({ files = '', manifest = '', config } = {}) {
  const chart = {
    metadata: { name: 'demo' },
    lock: null,
    templates: [],
    values: {},
    schema: null,
    files: [{ name: 'a', data: files }],
  };
  const hooks = [{ name: 'h', kind: 'Job', path: 'h.yaml', manifest: 'kind: Job', last_run: { phase: '' } }];
  return {
    name: 'demo',
    namespace: 'shop',
    version: 1,
    info: { status: 'pending-install', notes: 'Hello' },
    chart,
    config,
    manifest,
    hooks,
  };
}

test("a record is base64 of gzip of JSON, as Helm's is", () => {
  fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.jsonValue()), fc.string({ unit: 'grapheme' }), (config, manifest) => {
      const record = JSON.parse(JSON.stringify(recordOf({ config, manifest })));
      const { data, overflow } = encodeNewRecord(record);
      expect(overflow).toBeUndefined();
      expect(JSON.parse(gunzipSync(Buffer.from(Buffer.from(data, 'base64').toString(), 'base64')))).toEqual(record);
      expect(decodeRecord(data, 'a')).toEqual(record);
    }),
    seeded(100),
  );
});

test('a record of any size fits its Secrets, and comes back whole with its later changes', () => {
  const size = fc.constantFrom(0, 400, 720, 760, 1100).map((count) => count * kib);
  fc.assert(
    fc.property(size, size, (inFiles, inManifest) => {
      const record = recordOf({ files: noise(inFiles, 'files'), manifest: noise(inManifest) });
      const { pointer, parts = [] } = encodeNewRecord(record).overflow ?? {};
      expect(pointer?.moved).toBe(
        inManifest > 750 * kib ? 'everything' : inFiles + inManifest > 750 * kib ? 'files' : undefined,
      );
      const info = { ...record.info, status: 'failed', description: noise(1500) };
      const later = { ...record, info, hooks: [{ ...record.hooks[0], last_run: { phase: 'Failed' } }] };
      const data = encodeRecord(later, pointer);
      expect(Math.max(storedBytes(data), ...parts.map((part) => part.length))).toBeLessThanOrEqual(kib * kib);
      const head = decodeRecord(data, 'a');
      expect(overflowOf(head)).toEqual(pointer);
      expect(pointer ? joinRecord(head, pointer, parts) : head).toEqual(later);
    }),
    seeded(8),
  );
});

test('a record that Helm could just store can be written again', () => {
  const words = Array.from({ length: 300 }, (_, index) => `    app.kubernetes.io/name: ${noise(24, String(index))}\n`);
  const picks = new Uint16Array(createHash('shake256', { outputLength: 200_000 }).digest().buffer);
  const record = recordOf({ manifest: Array.from(picks, (pick) => words[pick % words.length]).join(' ') });
  const sizeAt = (level) => (gzipSync(JSON.stringify(record), { level }).length * 4) / 3;
  record.config = { filler: noise(Math.floor(((kib * kib - sizeAt(9)) * 3) / 4) - 12 * kib) };
  expect([sizeAt(9) < kib * kib, sizeAt(4) > kib * kib]).toEqual([true, true]);
  expect(storedBytes(encodeRecord(record, undefined))).toBeLessThan(kib * kib);
});

test.each([undefined, '!!', btoa(btoa('{"config":{"password":"opensesame"'))])(
  'damaged record %# is refused without being quoted',
  (data) => {
    expect(() => decodeRecord(data, 'shop/a')).toThrow(/^the Secret shop\/a does not hold a Helm release record$/);
  },
);
