import { setImmediate as nextTurn } from 'node:timers/promises';
import { DavitError } from '../base/error.ts';
import { isObject, type Json, listAt, textAt, tryParseJson, valueAt } from '../base/json.ts';
import { YamlError } from '../go/yaml/error.ts';
import { fieldText } from '../go/yaml/field-text.ts';
import { readYaml } from '../go/yaml/read.ts';

/** All that a download needs from an entry of `index.yaml`. */
export interface IndexEntry {
  version: string;
  url: string;
  digest?: string;
}

const pieceBytes = 256 * 1024;
const maxParsedAtOnce = 48 * 2 ** 20;
const [newline, space, dash, hash] = Buffer.from('\n -#');

/**
 * Cuts a block-style index into small YAML documents, between charts or between a chart's versions. A cut in the wrong
 * place, inside a quoted string or between an anchor and its alias, leaves a piece that does not parse.
 */
function* pieces(index: Buffer): Generator<Buffer> {
  let start = 0;
  let heading = '';
  let inEntries = false;
  let chartIndent: number | undefined;
  let chartLine = '';
  let itemIndent: number | undefined;
  for (let line = 0, end = 0; line < index.length; line = end) {
    end = index.indexOf(newline as number, line) + 1 || index.length;
    let first = line;
    while (index[first] === space) first++;
    const lead = index[first] ?? 0;
    if (lead < 32 || lead === hash) continue;
    const indent = first - line;
    let resume: string | undefined;
    if (indent === 0) {
      inEntries = /^entries:\s*$/.test(index.toString('latin1', line, end));
    } else if (inEntries) {
      chartIndent ??= indent;
      if (indent === chartIndent && lead !== dash) {
        if (chartLine) resume = 'entries:\n';
        chartLine = index.toString('utf8', line, end);
        itemIndent = undefined;
      } else if (itemIndent === undefined) {
        itemIndent = lead === dash ? indent : -1;
      } else if (indent === itemIndent && lead === dash) {
        resume = `entries:\n${chartLine}`;
      }
    }
    if (resume === undefined || line - start < pieceBytes) continue;
    yield Buffer.concat([Buffer.from(heading), index.subarray(start, line)]);
    start = line;
    heading = resume;
  }
  yield Buffer.concat([Buffer.from(heading), index.subarray(start)]);
}

export function entryOf(item: Json): IndexEntry[] {
  const version = fieldText(valueAt(item, 'version'));
  const [url] = listAt(item, 'urls');
  return version && typeof url === 'string' ? [{ version, url, digest: textAt(item, 'digest') }] : [];
}

async function summarize(
  parts: Iterable<Buffer>,
  where: string,
  signal: AbortSignal,
  keep: typeof entryOf,
): Promise<Buffer> {
  const lines: Buffer[] = [];
  let hasApiVersion = false;
  for (const part of parts) {
    if (part.length > maxParsedAtOnce)
      throw new DavitError(
        'download-too-large',
        `${where} is over ${maxParsedAtOnce / 2 ** 20} MiB and not plain block YAML`,
      );
    const document = (/^\s*\{/.test(part.toString('latin1', 0, 64)) && tryParseJson(part)) || readYaml(part);
    hasApiVersion ||= textAt(document, 'apiVersion') !== undefined;
    const charts = valueAt(document, 'entries');
    for (const name of isObject(charts) ? Object.keys(charts) : [])
      lines.push(Buffer.from(`\n${JSON.stringify(name)}\t${JSON.stringify(listAt(charts, name).flatMap(keep))}`));
    await nextTurn(undefined, { signal });
  }
  if (!hasApiVersion) throw notAnIndex(where, 'it has no apiVersion');
  return Buffer.concat([...lines, Buffer.from('\n')]);
}

function notAnIndex(where: string, reason: string): DavitError {
  return new DavitError('invalid-index', `${where} is not a chart repository's index: ${reason}`, {
    hint: "Check the repository's URL. A registry's starts with oci://.",
  });
}

/**
 * Reduces an index to lines of a chart's name, a tab, and some of its entries as JSON. The objects of a whole index take
 * ten times its size, so it is parsed a piece at a time, and other work gets a turn in between.
 */
export async function summarizeIndex(
  index: Buffer,
  where: string,
  signal: AbortSignal,
  keep = entryOf,
): Promise<Buffer> {
  let line = 0;
  for (const parts of [pieces(index), [index]]) {
    try {
      return await summarize(parts, where, signal, keep);
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      line = error.line;
    }
  }
  throw notAnIndex(where, `line ${line} is not valid YAML`);
}

/** Every chart of a summary. `Entry` is what `summarizeIndex` was told to keep. */
export function chartsOf<Entry extends IndexEntry>(summary: Buffer): Map<string, Entry[]> {
  const charts = new Map<string, Entry[]>();
  for (const line of summary.toString().split('\n').filter(Boolean)) {
    const [name, entries] = line.split('\t').map((part) => JSON.parse(part));
    charts.set(name, [...(charts.get(name) ?? []), ...entries]);
  }
  return charts;
}

export function entriesOf(summary: Buffer, chart: string): IndexEntry[] {
  const label = Buffer.from(`\n${JSON.stringify(chart)}\t`);
  const groups: IndexEntry[][] = [];
  for (let at = summary.indexOf(label); at >= 0; at = summary.indexOf(label, at + 1))
    groups.push(JSON.parse(summary.toString('utf8', at + label.length, summary.indexOf('\n', at + 1))));
  return groups.flat();
}
