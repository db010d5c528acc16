import { DavitError } from '../base/error.ts';
import { isObject, type Json, type JsonObject, setKey, valueAt } from '../base/json.ts';
import { spend } from '../go/budget.ts';
import { YamlError } from '../go/yaml/error.ts';
import { readYaml, readYamlDocuments } from '../go/yaml/read.ts';
import { chargeFor } from './allowance.ts';

const NEWLINE = 0x0a;
const STEPS_PER_COPIED_KEY = 4;
const STEPS_PER_DOCUMENT = 50;

function linesBefore(bytes: Buffer, offset: number): number {
  return bytes.subarray(0, offset).reduce((count, byte) => count + Number(byte === NEWLINE), 0);
}

/** Helm cuts a values file at every line that starts with `---`, before any YAML is read. */
function* pieces(bytes: Buffer, file: string): Generator<{ start: number; end: number }> {
  let start = 0;
  for (let line = 0; line < bytes.length; ) {
    if (bytes.toString('latin1', line, line + 3) === '---') {
      const lineEnd = bytes.indexOf(NEWLINE, line);
      if (!/^\s*(#|$)/.test(bytes.toString('utf8', line + 3, lineEnd))) {
        const place = { line: linesBefore(bytes, line) + 1, column: 4 };
        throw new YamlError('only a comment may follow "---" in a values file', place, file);
      }
      yield { start, end: line };
      start = lineEnd + 1;
    }
    line = bytes.indexOf('\n---', line) + 1 || bytes.length;
  }
  yield { start, end: bytes.length };
}

function readPiece(bytes: Buffer, { start, end }: { start: number; end: number }, file: string): Json {
  spend(STEPS_PER_DOCUMENT + ((end - start) >> 3));
  try {
    return chargeFor(readYaml(bytes.subarray(start, end), { file }));
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    throw new YamlError(error.problem, { line: error.line + linesBefore(bytes, start), column: error.column }, file);
  }
}

function documentsOf(source: Buffer, file: string): Json[] {
  if (source.includes(0)) {
    // UTF-16, as Windows PowerShell writes it. Helm finds no separator in it, and drops every document but the first.
    const documents = readYamlDocuments(source, { file }).map(chargeFor);
    if (documents.slice(1).every((document) => document === null)) return documents;
    throw new DavitError('invalid-values', `${file}: several documents in a UTF-16 file`, {
      hint: 'Save it as UTF-8.',
    });
  }
  // Helm passes the file on line by line, each with a plain newline: a block of text on the last line gains one.
  const isPlain = source.at(-1) === NEWLINE && !source.includes('\r\n');
  const bytes = isPlain
    ? source
    : Buffer.from(source.toString('latin1').replaceAll('\r\n', '\n').replace(/\n?$/, '\n'), 'latin1');
  return Array.from(pieces(bytes, file), (piece) => readPiece(bytes, piece, file));
}

/** A values file as Helm reads it: every document, merged in order. */
export function readValues(source: Uint8Array, fileName: string): JsonObject {
  let values: JsonObject | undefined;
  for (const document of documentsOf(Buffer.from(source.buffer, source.byteOffset, source.length), fileName)) {
    if (isObject(document)) values = values ? mergeValues(values, document) : document;
    else if (document !== null) {
      const found = Array.isArray(document) ? 'a list' : 'a single value';
      throw new DavitError('invalid-values', `${fileName}: expected a map of values, found ${found}`, {
        hint: 'Write each value as "key: value", with a space after the colon.',
      });
    }
  }
  return values ?? {};
}

/** As `-f base -f over`: maps merge, anything else replaces. Neither input changes; the result shares their parts. */
export function mergeValues(base: JsonObject, over: JsonObject): JsonObject {
  const merged = { ...base };
  spend(Object.keys(base).length * STEPS_PER_COPIED_KEY);
  for (const [key, value] of Object.entries(over)) {
    const below = valueAt(base, key);
    setKey(merged, key, isObject(value) && isObject(below) ? mergeValues(below, value) : value);
  }
  return merged;
}
