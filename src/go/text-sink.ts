import { DavitError } from '../base/error.ts';
import { checkTextLength, spend } from './budget.ts';

const PIECES_PER_JOIN = 4096;
const LONE_SURROGATE = /[\ud800-\udfff]/gu;

/** A value that a format cannot hold, in Go's words. */
export class EncodingError extends DavitError {
  constructor(message: string) {
    super('cannot-encode', message);
  }
}

/** Collects text within the render's limits. Small pieces are joined early, as each costs memory. */
export class TextSink {
  private joined = '';
  private pieces: string[] = [];
  length = 0;

  write(piece: string): void {
    this.length += piece.length;
    checkTextLength(this.length);
    spend(1 + (piece.length >> 6));
    if (this.pieces.push(piece) < PIECES_PER_JOIN) return;
    this.joined += this.pieces.join('');
    this.pieces = [];
  }

  text(): string {
    return this.joined + this.pieces.join('');
  }
}

/** `replace` in bounded memory and within the render's limits. `pattern` is global and matches nothing empty. */
export function replaceEach(
  text: string,
  pattern: RegExp,
  replacement: (match: string, offset: number) => string,
): string {
  pattern.lastIndex = 0;
  let found = pattern.exec(text);
  if (!found) return text;
  const sink = new TextSink();
  let start = 0;
  for (; found; found = pattern.exec(text)) {
    sink.write(text.slice(start, found.index) + replacement(found[0], found.index));
    start = pattern.lastIndex;
  }
  return sink.text() + text.slice(start);
}

/** Each invalid byte or half of a surrogate pair becomes U+FFFD, as in Go's JSON. */
export function wellFormed(text: string): string {
  return replaceEach(text, LONE_SURROGATE, () => '\ufffd');
}
