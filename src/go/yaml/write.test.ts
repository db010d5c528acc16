import fc from 'fast-check';
import { expect, test } from 'vitest';
import { jsonData } from '../../../test/support/document-samples.ts';
import { readYaml } from './read.ts';
import { writeYaml } from './write.ts';

test('plain data is laid out as Helm does', () => {
  const data = { b: [{ x: 'yes', z: [] }, '*'], a10: 'one\ntwo', a2: 9007199254740993n, c: 1e6, d: null };
  expect(writeYaml(data)).toBe(
    `a2: 9007199254740993\na10: |-\n  one\n  two\nb:\n- x: "yes"\n  z: []\n- '*'\nc: 1000000\nd: null\n`,
  );
});

test('a key named << is not read back as a merge', () => {
  const data = { '<<': { a: 1 }, b: '<<' };
  expect(readYaml(writeYaml(data))).toEqual(data);
});

test('what is written reads back the same', () => {
  const property = fc.property(jsonData, (json) => {
    const data = JSON.parse(json);
    expect(readYaml(writeYaml(data))).toEqual(data);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
