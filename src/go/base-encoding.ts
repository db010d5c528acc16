import { spendOnCharacters } from './budget.ts';

// Node's decoders skip what they do not understand. Go's refuse it, and charts see the offset in the message.

const BASE32 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567';

/** The bytes, or the offset of the fault. Line breaks are ignored. */
export function decodeBase64(input: Buffer): Buffer | number {
  const text = input.toString('latin1');
  const found = text.search(/[^A-Za-z0-9+/\r\n]/);
  const end = found < 0 ? text.length : found;
  const digits = text.slice(0, end).replace(/[\r\n]+/g, '');
  const loose = digits.length % 4;
  if (found < 0) return loose === 0 ? Buffer.from(digits, 'base64') : end - loose;
  if (text[end] !== '=' || loose < 2) return end;
  const skipBreaks = (from: number): number => from + text.slice(from).search(/[^\r\n]|$/);
  let next = skipBreaks(end + 1);
  if (loose === 2) {
    if (text[next] !== '=') return next === text.length ? next : next - 1;
    next = skipBreaks(next + 1);
  }
  return next < text.length ? next : Buffer.from(digits, 'base64');
}

function regroupBits(values: Iterable<number>, from: number, to: number, keepRest: boolean): number[] {
  const groups: number[] = [];
  let pending = 0;
  let bits = 0;
  for (const value of values) {
    pending = (pending << from) | value;
    for (bits += from; bits >= to; bits -= to) groups.push((pending >> (bits - to)) & ((1 << to) - 1));
    pending &= (1 << bits) - 1;
  }
  if (keepRest && bits > 0) groups.push(pending << (to - bits));
  return groups;
}

export function encodeBase32(bytes: Buffer): string {
  spendOnCharacters(bytes.length);
  const text = regroupBits(bytes, 8, 5, true)
    .map((digit) => BASE32[digit])
    .join('');
  return text.padEnd(Math.ceil(text.length / 8) * 8, '=');
}

/** The bytes, or the offset of the fault in the text without its line breaks. */
export function decodeBase32(input: Buffer): Buffer | number {
  spendOnCharacters(input.length);
  const text = input.toString('latin1').replace(/[\r\n]+/g, '');
  const end = text.search(/[^A-Z2-7]|$/);
  const loose = end % 8;
  if (end === text.length) {
    if (loose > 0) return end - loose;
  } else {
    const following = text.length - end - 1;
    if (text[end] !== '=' || loose < 2 || following >= 8) return end;
    if (following + loose < 7) return text.length;
    const stray = text.slice(end + 1, end + 8 - loose).search(/[^=]/);
    if (stray >= 0) return end + stray;
    if (loose === 3 || loose === 6) return end;
  }
  return Buffer.from(
    regroupBits(
      Array.from(text.slice(0, end), (digit) => BASE32.indexOf(digit)),
      5,
      8,
      false,
    ),
  );
}
