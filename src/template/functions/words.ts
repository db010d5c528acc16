import { allocate, checkTextLength, COST, spendOnCharacters } from '../../go/budget.ts';
import { fn, type FunctionTable } from '../../go/function.ts';
import { fromByteString, toByteString } from './strings.ts';

// Sprig does all of this byte by byte. Where it copies a byte as if it were a character, so do we.

const BYTE_SPACES = /[\t-\r \x85\xa0]+/g;
const ELLIPSIS = '...';

function bytesOf(text: string): string {
  spendOnCharacters(text.length);
  return toByteString(text);
}

/** At most `width` bytes, among them the one at `offset`. */
function abbreviate(bytes: string, offset: number, width: number): string {
  if (bytes.length <= width) return bytes;
  const room = width - ELLIPSIS.length;
  const start = Math.min(offset, bytes.length - room);
  if (start <= 4) return bytes.slice(0, room) + ELLIPSIS;
  return ELLIPSIS + abbreviate(bytes.slice(start), 0, room);
}

function wrap(text: string, wanted: number, lineBreak: string, cutsLongWords: boolean): string {
  const bytes = bytesOf(text);
  const width = Math.max(wanted, 1);
  const lines: string[] = [];
  let start = 0;
  while (bytes.length - start > width) {
    if (bytes[start] === ' ') {
      start++;
      continue;
    }
    const within = bytes.slice(start, start + width + 1).lastIndexOf(' ');
    const end = within >= 0 ? start + within : cutsLongWords ? start + width : bytes.indexOf(' ', start + width);
    if (end < 0) break;
    allocate(COST.entry);
    lines.push(bytes.slice(start, end));
    start = bytes[end] === ' ' ? end + 1 : end;
  }
  checkTextLength(lines.length * lineBreak.length);
  return fromByteString([...lines, bytes.slice(start)].join(toByteString(lineBreak || '\n')));
}

export const wordFunctions: FunctionTable = {
  abbrev: fn(['int', 'string'], (width, text) =>
    width < 4 ? text : fromByteString(abbreviate(bytesOf(text), 0, width)),
  ),
  abbrevboth: fn(['int', 'int', 'string'], (offset, width, text) =>
    width < (offset > 0 ? 7 : 4) ? text : fromByteString(abbreviate(bytesOf(text), offset, width)),
  ),
  nospace: fn(['string'], (text) => {
    const bytes = bytesOf(text);
    const kept = bytes.replace(BYTE_SPACES, '');
    return kept === bytes ? text : kept;
  }),
  initials: fn(['string'], (text) =>
    bytesOf(text)
      .split(BYTE_SPACES)
      .map((word) => word.charAt(0))
      .join(''),
  ),
  wrap: fn(['int', 'string'], (width, text) => wrap(text, width, '\n', false)),
  wrapWith: fn(['int', 'string', 'string'], (width, lineBreak, text) => wrap(text, width, lineBreak, true)),
};
