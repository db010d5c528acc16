import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { byteLength, compareBytes, fromBytes, rejoinBytes, toBytes } from './bytes.ts';

// Whole characters mixed with stray bytes. U+1F480 ends in the code unit that also stands for the byte 0x80.
const piece = fc.oneof(
  fc.constantFrom('a', 'é', '世', '\u{1f480}', '\ufffd', '\uffff').map((text) => Buffer.from(text)),
  fc.constantFrom(0x80, 0xa0, 0xbf, 0xc0, 0xc3, 0xe0, 0xed, 0xf0, 0xf4, 0xff).map((byte) => Buffer.of(byte)),
);
const bytes = fc.array(piece).map((pieces) => Buffer.concat(pieces));

test('any bytes keep their content, length, order and concatenation as a string', () => {
  fc.assert(
    fc.property(bytes, bytes, (a, b) => {
      const [left, right] = [fromBytes(a), fromBytes(b)];
      expect(toBytes(left).equals(a)).toBe(true);
      expect(byteLength(left)).toBe(a.length);
      expect(compareBytes(left, right)).toBe(Buffer.compare(a, b));
      expect(rejoinBytes(left + right)).toBe(fromBytes(Buffer.concat([a, b])));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
