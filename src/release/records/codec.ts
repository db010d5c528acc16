import { randomBytes } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { DavitError } from '../../base/error.ts';
import { stringifyJson } from '../../base/json.ts';
import { TextCache } from '../../go/cache.ts';
import type { ReleaseRecord, StoredFile } from './record.ts';

const secretLimit = 1024 * 1024;
/** Leaves room for what later writes add: a failure's description and the hooks' results. */
const headLimit = secretLimit - 32 * 1024;
const unpackedLimit = 400 * 1024 * 1024;
/** A chart file, because Helm drops annotations and unknown fields when it rewrites a record. */
const pointerName = '.davit/overflow.json';

/** An unknown kind makes Helm stop, where an empty manifest would let it delete every object. */
const absentManifest = `---
# Source: ${pointerName}
apiVersion: davit.dev/v1alpha1
kind: ManifestTooLargeForHelm
metadata:
  name: manage-this-release-with-davit
`;

export interface OverflowPointer {
  id: string;
  parts: number;
  /** `files` leaves Helm all that it needs; `everything` does not. */
  moved: 'files' | 'everything';
}

const packedFiles = new WeakMap<StoredFile[], { files: StoredFile[] | null; bytes: Buffer }>();
/** Records that were read back have arrays of their own, though a fleet's all hold the same files. */
const packedTexts = new TextCache<Buffer>(2 * secretLimit);

/** The start of the JSON, which holds the chart's files and is the same for every write of every release of it. */
function packFiles({ templates, files }: ReleaseRecord['chart']): Buffer {
  const known = templates && packedFiles.get(templates);
  if (known && known.files === files) return known.bytes;
  const text = `{"chart":${JSON.stringify({ templates: templates ?? null, files }).slice(0, -1)},`;
  const bytes = packedTexts.keep(text, packedTexts.get(text) ?? gzipSync(text), text.length);
  if (templates) packedFiles.set(templates, { files, bytes });
  return bytes;
}

/** A gzip file may have several members, so only the part that changed is compressed again. */
function pack(record: ReleaseRecord): Buffer {
  const { chart, ...rest } = record;
  const { templates: _templates, files: _files, ...chartRest } = chart;
  const tail = `${stringifyJson(chartRest).slice(1)},${stringifyJson(rest).slice(1)}`;
  const quick = Buffer.concat([packFiles(chart), gzipSync(tail, { level: 4 })]);
  // Helm compresses as hard as it can, and what fitted then has to fit now.
  return fits(quick) || !fits(quick, 2 * secretLimit) ? quick : gzipSync(stringifyJson(record), { level: 9 });
}

function unpack(bytes: Buffer): ReleaseRecord {
  const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b;
  // Most records unpack in one piece of this size, which saves joining pieces.
  const options = { maxOutputLength: unpackedLimit, chunkSize: Math.max(bytes.length * 6, 1024) };
  return JSON.parse((isGzip ? gunzipSync(bytes, options) : bytes).toString());
}

function fits(packed: Buffer, limit = headLimit): boolean {
  return (packed.length * 4) / 3 < limit;
}

/** The `data.release` of a Secret: Helm's base64 inside the API's. */
function secretData(packed: Buffer): string {
  return Buffer.from(packed.toString('base64'), 'latin1').toString('base64');
}

function headOf(record: ReleaseRecord, pointer: OverflowPointer): ReleaseRecord {
  const files = [{ name: pointerName, data: Buffer.from(JSON.stringify(pointer)).toString('base64') }];
  const chart = { ...record.chart, templates: null, schema: null, files };
  if (pointer.moved === 'files') return { ...record, chart };
  return {
    ...record,
    info: { ...record.info, notes: undefined },
    chart: { ...chart, values: null },
    config: undefined,
    manifest: absentManifest,
    hooks: record.hooks?.map((hook) => ({ ...hook, manifest: absentManifest })),
  };
}

interface EncodedRecord {
  data: string;
  /** For a record too large for one Secret: the whole of it, in pieces. */
  overflow?: { pointer: OverflowPointer; parts: Buffer[] };
}

export function encodeNewRecord(record: ReleaseRecord): EncodedRecord {
  const whole = pack(record);
  if (fits(whole)) return { data: secretData(whole) };
  const parts: Buffer[] = [];
  for (let start = 0; start < whole.length; start += headLimit) parts.push(whole.subarray(start, start + headLimit));
  const pointer: OverflowPointer = { id: randomBytes(6).toString('hex'), parts: parts.length, moved: 'files' };
  if (!fits(pack(headOf(record, pointer)))) pointer.moved = 'everything';
  return { data: encodeRecord(record, pointer), overflow: { pointer, parts } };
}

export function encodeRecord(record: ReleaseRecord, pointer: OverflowPointer | undefined): string {
  return secretData(pack(pointer ? headOf(record, pointer) : record));
}

export function decodeRecord(data: string | undefined, secret: string): ReleaseRecord {
  try {
    const record = unpack(Buffer.from(Buffer.from(data ?? '', 'base64').toString('latin1'), 'base64'));
    if (record.info.status && record.chart.metadata.name) return record;
  } catch {
    // The parser's message would quote the record, and with it the values.
  }
  throw new DavitError('corrupt-record', `the Secret ${secret} does not hold a Helm release record`, {
    hint: 'Restore it from a backup, or delete it to fall back on the revision before it.',
  });
}

export function overflowOf(head: ReleaseRecord): OverflowPointer | undefined {
  const file = head.chart.files?.[0];
  return file?.name === pointerName ? JSON.parse(Buffer.from(file.data ?? '', 'base64').toString()) : undefined;
}

/** The overflow is written once; the head has what changed since. */
export function joinRecord(head: ReleaseRecord, pointer: OverflowPointer, parts: Buffer[]): ReleaseRecord {
  const whole = unpack(Buffer.concat(parts));
  if (pointer.moved === 'files') return { ...head, chart: whole.chart };
  return {
    ...whole,
    version: head.version,
    apply_method: head.apply_method,
    info: { ...head.info, notes: whole.info.notes },
    hooks: whole.hooks?.map((hook, index) => ({ ...hook, last_run: head.hooks?.[index]?.last_run ?? hook.last_run })),
  };
}
