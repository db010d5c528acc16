import { COLON, type Cursor, DASH, LONGEST_IMPLICIT_KEY, QUESTION } from './cursor.ts';
import { positionAt, type YamlError } from './error.ts';
import { scanAnchorName, scanDirective, scanTag } from './scan-markup.ts';
import { atPlainScalar, scanBlockScalar, scanPlain, scanQuoted } from './scan-scalar.ts';

// Go cuts text into tokens ahead of its grammar, so a fault in the next few tokens is reported before a token that
// is out of place. Charts see that through `fromYaml`. It also decides whether text after a document is ignored.

const MISPLACED_INDICATORS: Readonly<Record<number, string>> = {
  [DASH]: 'block sequence entries',
  [QUESTION]: 'mapping keys',
  [COLON]: 'mapping values',
};

/** The error for the token under the cursor, inside a block collection at `indent`. */
export function unexpectedToken(cursor: Cursor, problem: string, indent: number): YamlError {
  const start = cursor.offset;
  lookAhead(cursor, indent);
  return cursor.grammarError(problem, start);
}

/** The error for a line that starts at `start`, in a map at `indent`, and has no key. */
export function lineWithoutKey(cursor: Cursor, start: number, indent: number): YamlError {
  cursor.offset = start;
  cursor.lineStart = start - indent;
  cursor.entryAllowed = true;
  return unexpectedToken(cursor, 'did not find expected key', indent);
}

/** Text on the line of a whole document that starts at `start` is not ignored if a colon follows, as in `[a] b: c`. */
export function checkIsNoKey(cursor: Cursor, start: number): void {
  const { offset, lineStart, entryAllowed } = cursor;
  Object.assign(cursor, { offset: start, entryAllowed: true });
  if (lookAhead(cursor, -1)) throw cursor.grammarError('did not find expected key', offset);
  Object.assign(cursor, { offset, lineStart, entryAllowed, flowDepth: 0 });
}

/** Throws at a fault in the next tokens, and otherwise leaves the cursor where it is. */
export function checkAhead(cursor: Cursor, indent: number): void {
  const { offset, lineStart, entryAllowed, flowDepth } = cursor;
  lookAhead(cursor, indent);
  Object.assign(cursor, { offset, lineStart, entryAllowed, flowDepth });
}

/** Scans the next token or, if that may start a key, far enough to tell whether it does. Throws at a fault. */
function lookAhead(cursor: Cursor, indent: number): boolean {
  const { offset: start, flowDepth } = cursor;
  const mayBeKey = cursor.entryAllowed && (atPlainScalar(cursor) || isOneOf(cursor, '[{&*!\'"'));
  const mustBeKey = mayBeKey && flowDepth === 0 && cursor.column() === indent;
  skipToken(cursor, indent);
  if (!mayBeKey) return false;
  while (cursor.lineStart <= start && cursor.offset - start <= LONGEST_IMPLICIT_KEY) {
    cursor.skipToToken();
    const isOutermost = cursor.flowDepth === flowDepth;
    if (isOutermost && cursor.atColonOfKey(start)) return true;
    const isAtEnd = cursor.offset === cursor.content.length;
    if (isAtEnd && mustBeKey) throw missingColon(cursor, start, cursor.column() > 0 ? 1 : 0);
    const ends = cursor.atBoundary() || (isOutermost && (cursor.lineStart > start || isOneOf(cursor, ']},|>')));
    if (!(ends && mustBeKey) || (isOneOf(cursor, '\t%@`') && !cursor.atBoundary())) skipToken(cursor, indent);
    if (ends) break;
  }
  if (mustBeKey) throw missingColon(cursor, start, 0);
  return false;
}

function missingColon(cursor: Cursor, start: number, linesAhead: number): YamlError {
  const line = positionAt(cursor.text, cursor.offset).line + linesAhead;
  return cursor.error("could not find expected ':'", start, `yaml: line ${line}: could not find expected ':'`);
}

function isOneOf(cursor: Cursor, characters: string): boolean {
  return characters.includes(cursor.text.charAt(cursor.offset));
}

function skipToken(cursor: Cursor, indent: number): void {
  const character = cursor.text.charAt(cursor.offset);
  const inFlow = cursor.flowDepth > 0;
  if (cursor.atBoundary()) {
    if (character === '%') scanDirective(cursor);
  } else if (atPlainScalar(cursor)) scanPlain(cursor, indent);
  else if (character === '"' || character === "'") scanQuoted(cursor);
  else if (character === '&' || character === '*') scanAnchorName(cursor);
  else if (character === '!') scanTag(cursor);
  else if (!inFlow && (character === '|' || character === '>')) scanBlockScalar(cursor, indent);
  else if ('[]{},-?:'.includes(character)) {
    const misplaced = inFlow || cursor.entryAllowed ? undefined : MISPLACED_INDICATORS[cursor.code()];
    if (misplaced) throw cursor.lexicalError(`${misplaced} are not allowed in this context`);
    if ('[{'.includes(character)) cursor.flowDepth++;
    const closes = ']}'.includes(character);
    if (closes && inFlow) cursor.flowDepth--;
    cursor.entryAllowed = !closes;
    cursor.offset++;
  } else throw cursor.lexicalError('found character that cannot start any token');
}
