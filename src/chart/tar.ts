import { DavitError } from '../base/error.ts';

interface TarEntry {
  name: string;
  /** Empty for a link or a device: nothing is ever followed. */
  data: Buffer;
}

const BLOCK = 512;
const CHECKSUM = { start: 148, length: 8 };
/** Links, devices, folders and pipes have no content, whatever their size field says. */
const WITHOUT_CONTENT = '123456';

export function damaged(problem: string, cause?: unknown): DavitError {
  return new DavitError('invalid-archive', `the chart archive is damaged: ${problem}`, {
    hint: 'Download or package it again.',
    cause,
  });
}

function textAt(bytes: Buffer, start: number, length: number): string {
  let end = start;
  while (end < start + length && bytes[end] !== 0) end++;
  return bytes.toString('utf8', start, end);
}

function octalAt(header: Buffer, start: number, length: number): number {
  const digits = textAt(header, start, length).trim();
  if (!/^[0-7]*$/.test(digits)) throw damaged('it holds something other than tar entries');
  return Number.parseInt(digits || '0', 8);
}

/** The sum of a header's bytes, or 0 for the empty block that ends an archive. */
function sumOf(header: Buffer): number {
  // Two bytes of each word at a time; neither half can overflow within one block.
  const words = new Uint32Array(header.buffer, header.byteOffset, BLOCK / 4);
  let lanes = 0;
  for (let index = 0; index < BLOCK / 4; index++) {
    const word = words[index] as number;
    if (word !== 0) lanes += (word & 0xff00ff) + ((word >>> 8) & 0xff00ff);
  }
  return (lanes & 0xffff) + (lanes >>> 16);
}

/** A PAX header is a run of `LENGTH key=value\n` records. */
function paxRecord(records: Buffer, wanted: string): string | undefined {
  for (let start = 0; start < records.length; ) {
    const space = records.indexOf(' ', start);
    const end = start + Number(records.toString('latin1', start, space));
    if (space < 0 || !Number.isInteger(end) || end <= space || end > records.length)
      throw damaged('an extended header is malformed');
    const record = records.toString('utf8', space + 1, end - 1);
    if (record.startsWith(`${wanted}=`)) return record.slice(wanted.length + 1);
    start = end;
  }
  return undefined;
}

function nameIn(header: Buffer): string {
  const prefix = header.toString('latin1', 257, 263) === 'ustar\0' ? textAt(header, 345, 155) : '';
  return (prefix && `${prefix}/`) + textAt(header, 0, 100);
}

/** Every entry but the folders. Their data are views of `tar`, which must start on a four-byte boundary. */
export function readTar(tar: Buffer): TarEntry[] {
  const entries: TarEntry[] = [];
  let longName: string | undefined;
  for (let offset = 0; offset < tar.length; ) {
    if (offset + BLOCK > tar.length) throw damaged('it ends inside an entry');
    const header = tar.subarray(offset, offset + BLOCK);
    let sum = sumOf(header);
    if (sum === 0) break;
    // The checksum counts its own field as spaces.
    for (let index = 0; index < CHECKSUM.length; index++) sum += 0x20 - (header[CHECKSUM.start + index] as number);
    if (sum !== octalAt(header, CHECKSUM.start, CHECKSUM.length)) throw damaged('an entry has a wrong checksum');

    const type = String.fromCharCode(header[156] as number);
    const size = WITHOUT_CONTENT.includes(type) ? 0 : octalAt(header, 124, 12);
    offset += BLOCK;
    if (offset + size > tar.length) throw damaged('it ends inside an entry');
    const data = tar.subarray(offset, offset + size);
    offset += Math.ceil(size / BLOCK) * BLOCK;

    if (type === 'x') longName = paxRecord(data, 'path') ?? longName;
    else if (type === 'L') longName = textAt(data, 0, size);
    else if (type === 'S') throw damaged('it holds a sparse file');
    else if (type !== 'g' && type !== 'K') {
      const name = longName ?? nameIn(header);
      longName = undefined;
      if (type !== '5' && !name.endsWith('/')) entries.push({ name, data });
    }
  }
  return entries;
}
