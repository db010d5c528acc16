import { fromBytes, rawByteOf, toBytes } from '../bytes.ts';
import { replaceEach } from '../text-sink.ts';
import { type Position, positionAt, YamlError } from './error.ts';

/** Text, or the bytes of a file: UTF-8, or UTF-16 after a byte order mark. */
export type YamlSource = string | Uint8Array;

/** Two views of one text, with the same offsets. */
interface PreparedText {
  /** For scanning: every line break is LF, and a NUL, which YAML forbids, marks the end. */
  text: string;
  /** For values: U+2028 and U+2029 end a line, but stay what they are in a scalar. */
  content: string;
}

const UNUSUAL = /[^\t\n\x20-\x7e\xa0-\u2027\u202a-\ud7ff]/;
const FORBIDDEN = /[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
const OTHER_NEWLINE = /\r\n?|\x85/g;
const UNICODE_BREAK = /[\u2028\u2029]/g;
const UTF16_MARK = /^(?:\udcff\udcfe|\udcfe\udcff)/;

/** The characters of a source, without its byte order mark. */
function decode(source: YamlSource, file: string | undefined): string {
  const text = typeof source === 'string' ? source : fromBytes(source);
  if (text.startsWith('\ufeff')) return text.slice(1);
  if (!UTF16_MARK.test(text)) return text;
  const bytes = toBytes(text);
  if (bytes.length % 2 === 1) throw encodingError('incomplete UTF-16 character', { line: 1, column: 1 }, file);
  const units = bytes.subarray(2);
  return (bytes[0] === 0xfe ? units.swap16() : units).toString('utf16le');
}

export function prepareText(source: YamlSource, file: string | undefined): PreparedText {
  const decoded = decode(source, file);
  if (!UNUSUAL.test(decoded)) return { text: `${decoded}\0`, content: decoded };
  const content = replaceEach(decoded, OTHER_NEWLINE, () => '\n');
  const text = replaceEach(content, UNICODE_BREAK, () => '\n');
  const offset = text.search(FORBIDDEN);
  if (offset < 0) return { text: `${text}\0`, content };
  const isRawByte = rawByteOf(text.charCodeAt(offset)) !== undefined;
  if (isRawByte)
    throw encodingError(utf8Problem(toBytes(text.slice(offset, offset + 4))), positionAt(text, offset), file);
  const problem = 'control characters are not allowed';
  throw new YamlError(problem, positionAt(text, offset), file, `yaml: ${problem}`);
}

function encodingError(problem: string, position: Position, file: string | undefined): YamlError {
  return new YamlError(`${problem}: save the file as UTF-8`, position, file, `yaml: ${problem}`);
}

function utf8Problem(bytes: Buffer): string {
  const first = bytes[0] as number;
  if (first < 0xc0 || first > 0xf7) return 'invalid leading UTF-8 octet';
  const length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  if (bytes.length < length) return 'incomplete UTF-8 octet sequence';
  if (bytes.subarray(1, length).some((byte) => byte >> 6 !== 2)) return 'invalid trailing UTF-8 octet';
  return first === 0xed || first >= 0xf4 ? 'invalid Unicode character' : 'invalid length of a UTF-8 sequence';
}
