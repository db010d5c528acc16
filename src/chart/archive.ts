import { posix } from 'node:path';
import { DavitError, messageOf } from '../base/error.ts';
import { checkFileSize, SizeAllowance } from './allowance.ts';
import { damaged, readTar } from './tar.ts';
import type { ChartFile } from './types.ts';

/** Helm drops a UTF-8 byte order mark from every file of a chart. */
export function withoutByteOrderMark(data: Buffer): Buffer {
  return data[0] === 0xef && data[1] === 0xbb && data[2] === 0xbf ? data.subarray(3) : data;
}

function unzip(bytes: Buffer, allowance: SizeAllowance): Buffer {
  if (bytes.length < 18 || bytes[0] !== 0x1f || bytes[1] !== 0x8b)
    throw new DavitError('invalid-archive', 'not a chart archive: a chart is a folder or a gzipped tar file');
  // The trailer states the size, so the usual archive unpacks in one piece. Deflate cannot pass 1032 to 1.
  const expected = Math.min(bytes.readUInt32LE(bytes.length - 4), bytes.length * 1032, allowance.left);
  // It takes milliseconds to load, which a chart in a folder should not pay.
  const { gunzipSync } = process.getBuiltinModule('node:zlib');
  let tar: Buffer;
  try {
    tar = gunzipSync(bytes, { maxOutputLength: allowance.left + 1, chunkSize: Math.max(expected + 1, 16_384) });
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') allowance.take(Number.POSITIVE_INFINITY);
    throw damaged(messageOf(cause), cause);
  }
  allowance.take(Math.max(tar.length, expected));
  return tar;
}

/** An entry's name without the chart's own folder. Archives made on Windows separate with backslashes. */
function nameInChart(entryName: string): string {
  const path = entryName.replaceAll('\\', '/');
  const slash = path.indexOf('/');
  const rest = slash < 0 ? '.' : path.slice(slash + 1);
  const name = /(^|\/)(\.\.?(\/|$)|\/)/.test(rest) ? posix.normalize(rest) : rest;
  if (name === '.' || /^(\/|\.\.|[a-zA-Z]:\/)/.test(name)) {
    throw new DavitError('invalid-archive', `the archive entry ${JSON.stringify(entryName)} lies outside the chart`, {
      hint: 'A chart archive holds one folder, as `helm package` writes it.',
    });
  }
  return name;
}

/** The files of a gzipped tar. Nothing is written to disk. */
export function filesFromArchive(bytes: Buffer, allowance = new SizeAllowance()): ChartFile[] {
  const files = readTar(unzip(bytes, allowance)).map((entry) => {
    const name = nameInChart(entry.name);
    checkFileSize(name, entry.data.length);
    return { name, data: withoutByteOrderMark(entry.data) };
  });
  if (files.length === 0) throw new DavitError('invalid-archive', 'the chart archive holds no files');
  return files;
}
