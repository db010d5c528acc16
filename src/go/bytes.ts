import { isUtf8 } from 'node:buffer';

// A Go string is any run of bytes. Here it is an ordinary string, in which a byte that is not part of
// valid UTF-8 stands as the lone surrogate U+DC80..U+DCFF.

const RAW_BYTE_BASE = 0xdc00;
const RAW_BYTE = /[\udc80-\udcff]/u;
const RAW_BYTES = /[\udc80-\udcff]/gu;
const NON_ASCII = /[^\0-\x7f]/;
const SURROGATE = /[\ud800-\udfff]/;

export function isAscii(text: string): boolean {
  return !NON_ASCII.test(text);
}

export function hasRawBytes(text: string): boolean {
  return RAW_BYTE.test(text);
}

/** The byte that a code point stands for, if it stands for one. */
export function rawByteOf(codePoint: number): number | undefined {
  return codePoint >= 0xdc80 && codePoint <= 0xdcff ? codePoint - RAW_BYTE_BASE : undefined;
}

/** Each invalid byte becomes U+FFFD, as when Go reads a string rune by rune. */
export function replaceRawBytes(text: string): string {
  return text.replace(RAW_BYTES, '\ufffd');
}

/** Joining strings can put the halves of a cut character together again. */
export function rejoinBytes(text: string): string {
  return hasRawBytes(text) ? fromBytes(toBytes(text)) : text;
}

export function byteLength(text: string): number {
  return hasRawBytes(text) ? toBytes(text).length : Buffer.byteLength(text);
}

export function toBytes(text: string): Buffer {
  if (!hasRawBytes(text)) return Buffer.from(text);
  const bytes = Buffer.allocUnsafe(Buffer.byteLength(text));
  let length = 0;
  let start = 0;
  for (let index = 0; index < text.length; index++) {
    const codePoint = text.codePointAt(index) as number;
    const byte = rawByteOf(codePoint);
    if (codePoint > 0xffff) index++;
    if (byte === undefined) continue;
    if (index > start) length += bytes.write(text.slice(start, index), length);
    bytes[length++] = byte;
    start = index + 1;
  }
  return bytes.subarray(0, length + bytes.write(text.slice(start), length));
}

export function fromBytes(data: Uint8Array): string {
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  if (isUtf8(bytes)) return bytes.toString();
  const units = new Uint16Array(bytes.length);
  let length = 0;
  for (let index = 0; index < bytes.length; ) {
    const codePoint = codePointAt(bytes, index);
    if (codePoint < 0) {
      units[length++] = RAW_BYTE_BASE + (bytes[index++] as number);
    } else if (codePoint > 0xffff) {
      units[length++] = 0xd7c0 + (codePoint >> 10);
      units[length++] = 0xdc00 + (codePoint & 0x3ff);
      index += 4;
    } else {
      units[length++] = codePoint;
      index += codePoint < 0x80 ? 1 : codePoint < 0x800 ? 2 : 3;
    }
  }
  return Buffer.from(units.buffer, 0, length * 2).toString('utf16le');
}

/** The character that starts at `index`, or -1 if the bytes there are not valid UTF-8. */
function codePointAt(bytes: Buffer, index: number): number {
  const first = bytes[index] as number;
  if (first < 0x80) return first;
  if (first < 0xc2 || first > 0xf4) return -1;
  const following = first < 0xe0 ? 1 : first < 0xf0 ? 2 : 3;
  let codePoint = first & (0x3f >> following);
  for (let offset = 1; offset <= following; offset++) {
    const byte = bytes[index + offset] ?? 0;
    if ((byte & 0xc0) !== 0x80) return -1;
    codePoint = (codePoint << 6) | (byte & 0x3f);
  }
  const overlong = codePoint < (following === 3 ? 0x10000 : following === 2 ? 0x800 : 0x80);
  return overlong || codePoint > 0x10ffff || (codePoint >= 0xd800 && codePoint <= 0xdfff) ? -1 : codePoint;
}

/** `text[start:end]` by byte offsets, which may cut a character. */
export function sliceBytes(text: string, start: number, end?: number): string {
  return isAscii(text) ? text.slice(start, end) : fromBytes(toBytes(text).subarray(start, end));
}

/** Go's string order. It differs from JavaScript's only around surrogates. */
export function compareBytes(a: string, b: string): number {
  if (SURROGATE.test(a) || SURROGATE.test(b)) return Buffer.compare(toBytes(a), toBytes(b));
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Sorts in place. */
export function sortByBytes(texts: string[]): string[] {
  if (texts.length < 2) return texts;
  return texts.some((text) => SURROGATE.test(text)) ? texts.sort(compareBytes) : texts.sort();
}
