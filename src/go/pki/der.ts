// As much of ASN.1's DER encoding as certificates and keys need.

export const TAG = {
  boolean: 0x01,
  integer: 0x02,
  bits: 0x03,
  octets: 0x04,
  null: 0x05,
  oid: 0x06,
  utf8: 0x0c,
  printable: 0x13,
  utcTime: 0x17,
  generalizedTime: 0x18,
  sequence: 0x30,
  set: 0x31,
} as const;

interface DerElement {
  tag: number;
  content: Buffer;
  /** With its tag and length. */
  encoded: Buffer;
}

function bigEndian(value: bigint | number): Buffer {
  const digits = value.toString(16);
  return Buffer.from(digits.length % 2 ? `0${digits}` : digits, 'hex');
}

export function der(tag: number, ...parts: Uint8Array[]): Buffer {
  const content = Buffer.concat(parts);
  const size = bigEndian(content.length);
  return Buffer.concat([Buffer.from(content.length < 0x80 ? [tag] : [tag, 0x80 | size.length]), size, content]);
}

export function sequence(...parts: Uint8Array[]): Buffer {
  return der(TAG.sequence, ...parts);
}

/** Of a number that is not negative. */
export function derInteger(value: bigint): Buffer {
  const bytes = bigEndian(value);
  return der(TAG.integer, Buffer.alloc(bytes.readInt8() < 0 ? 1 : 0), bytes);
}

export function oid(dotted: string): Buffer {
  const [first = 0, second = 0, ...rest] = dotted.split('.').map(Number);
  const base128 = (arc: number, last: boolean): number[] => [
    ...(arc > 0x7f ? base128(arc >> 7, false) : []),
    (arc & 0x7f) | (last ? 0 : 0x80),
  ];
  return der(TAG.oid, Buffer.from([first * 40 + second, ...rest].flatMap((arc) => base128(arc, true))));
}

/** The elements that stand one after another in these bytes. */
export function readDer(bytes: Buffer): DerElement[] {
  const elements: DerElement[] = [];
  for (let start = 0; start < bytes.length; ) {
    const first = bytes.readUInt8(start + 1);
    const sizeBytes = first < 0x80 ? 0 : first & 0x7f;
    const contentStart = start + 2 + sizeBytes;
    const end = contentStart + (sizeBytes === 0 ? first : bytes.readUIntBE(start + 2, sizeBytes));
    elements.push({
      tag: bytes.readUInt8(start),
      content: bytes.subarray(contentStart, end),
      encoded: bytes.subarray(start, end),
    });
    start = end;
  }
  return elements;
}

/** The children of the element found by taking these indexes, level by level. */
export function childrenAt(bytes: Buffer, ...path: number[]): DerElement[] {
  return path.reduce((elements, index) => readDer(elements.at(index)?.content ?? Buffer.alloc(0)), readDer(bytes));
}

export function pem(label: string, bytes: Buffer): string {
  return `-----BEGIN ${label}-----\n${bytes.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END ${label}-----\n`;
}
