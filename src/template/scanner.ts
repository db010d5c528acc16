import { LIMITS, spendOnCharacters } from '../go/budget.ts';
import { fitsInt64, parseFloat64, parseIntegerLiteral, unquote, unquoteRune } from '../go/strconv.ts';
import { parseFailure, tooDeep } from './failure.ts';
import type { NumberLiteral } from './syntax.ts';

/** What `skipSpace` finds at the end of an action, with or without a trim marker. */
export const CLOSE = -1;

const DASH = 0x2d;
const DOT = 0x2e;
const CLOSE_BRACE = 0x7d;

// A one-shot render parses before V8 has optimised anything, so the usual tokens each take one native match.
const NAME_END = String.raw`(?=[ \t\r\n.,|:()]|\}\})`;
const PLAIN_NAME = new RegExp(String.raw`\$?\w*${NAME_END}`, 'y');
const PLAIN_FIELDS = new RegExp(String.raw`(?:\.[A-Za-z_]\w*){1,8}(?!\.)${NAME_END}`, 'y');
const KEYWORD = new RegExp(`(?:end|if|else|range|with|define|template|block|break|continue)${NAME_END}`, 'y');
const PLAIN_INTEGER = new RegExp(String.raw`(?:0|[1-9]\d{0,8})(?!\.)${NAME_END}`, 'y');
const CLOSING = /[ \t\r\n]*\}\}|[ \t\r\n]+-\}\}[ \t\r\n]*/y;
const WORD = /\w*/y;
const STRING = /"[^"\\\n\ud800-\udfff]*"/y;
const REAL = String.raw`[+-]?(?:0[xX][\da-fA-F_]*(?:\.[\da-fA-F_]*)?(?:[pP][+-]?[\d_]*)?|0[oO][0-7_]*|0[bB][01_]*|[\d_]*(?:\.[\d_]*)?(?:[eE][+-]?[\d_]*)?)`;
const NUMBER = new RegExp(`${REAL}(?:i|(?=[+-])${REAL}i)?`, 'y');

function isSpace(code: number): boolean {
  return code === 0x20 || code === 0x0a || code === 0x09 || code === 0x0d;
}

export function isDigit(code: number): boolean {
  return code >= 0x30 && code <= 0x39;
}

/** Reads the words and literals of a template. The parser drives it, so no tokens are made. */
export class Scanner {
  readonly text: string;
  at = 0;

  constructor(text: string) {
    this.text = text;
  }

  /** The code of the next character; NaN at the end. */
  peek(ahead = 0): number {
    return this.text.charCodeAt(this.at + ahead);
  }

  take(expected: string): boolean {
    if (!this.text.startsWith(expected, this.at)) return false;
    this.at += expected.length;
    return true;
  }

  fail(message: string, at = this.at): never {
    throw parseFailure(message, at);
  }

  unexpected(where: string): never {
    if (this.at >= this.text.length) this.fail('unclosed action: "}}" is missing', this.text.lastIndexOf('{{'));
    const found = this.text.startsWith('}}', this.at)
      ? '}}'
      : String.fromCodePoint(this.text.codePointAt(this.at) as number);
    this.fail(`unexpected ${JSON.stringify(found)} ${where}`);
  }

  /** The text up to the next action, trimmed if that action asks for it. */
  readText(): string {
    const { text, at: start } = this;
    const open = text.indexOf('{{', start);
    this.at = open < 0 ? text.length : open;
    let end = this.at;
    const trims = text.charCodeAt(end + 2) === DASH && isSpace(text.charCodeAt(end + 3));
    if (trims) while (end > start && isSpace(text.charCodeAt(end - 1))) end--;
    return text.slice(start, end);
  }

  /** Steps into the action that starts here. A comment is skipped whole, and gives false. */
  open(): boolean {
    const { text, at: start } = this;
    this.at += text.charCodeAt(start + 2) === DASH && isSpace(text.charCodeAt(start + 3)) ? 4 : 2;
    if (text.charCodeAt(this.at) !== 0x2f || !this.take('/*')) return true;
    const end = text.indexOf('*/', this.at);
    if (end < 0) this.fail('unclosed comment', start);
    this.at = end + 2;
    if (this.skipSpace() !== CLOSE || this.at !== end + 2) this.fail('a comment must end right at "}}" or " -}}"');
    this.close('after a comment');
    return false;
  }

  close(where: string): void {
    CLOSING.lastIndex = this.at;
    if (!CLOSING.test(this.text)) {
      this.skipSpace();
      this.unexpected(where);
    }
    this.at = CLOSING.lastIndex;
  }

  /** Returns the code of the next character, or CLOSE. The space of a closing ` -}}` stays. */
  skipSpace(): number {
    const { text, at: start } = this;
    let at = start;
    let code = text.charCodeAt(at);
    while (code <= 0x20 && (code === 0x20 || isSpace(code))) code = text.charCodeAt(++at);
    const trims = code === DASH && at > start && text.startsWith('-}}', at);
    this.at = trims ? at - 1 : at;
    return trims || (code === CLOSE_BRACE && text.charCodeAt(at + 1) === CLOSE_BRACE) ? CLOSE : code;
  }

  private match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.text)) return undefined;
    const found = this.text.slice(this.at, pattern.lastIndex);
    this.at = pattern.lastIndex;
    return found;
  }

  /** Letters, digits and underscores; perhaps none. */
  private readWord(): string {
    const word = this.match(WORD) ?? '';
    return this.peek() > 0x7f ? word + (this.match(/[\p{L}\p{Nd}_]*/uy) ?? '') : word;
  }

  /** Go refuses a name that runs straight into anything else, such as the `-` of `.Values.my-key`. */
  private endName(): void {
    const code = this.peek();
    if (isSpace(code) || '.,|:()'.includes(this.text.charAt(this.at)) || this.text.startsWith('}}', this.at)) return;
    this.unexpected(
      code === DASH ? 'in a name; to reach a key with a dash, write (index .Values "my-key")' : 'in a name',
    );
  }

  /** The next word, if it is a keyword. */
  readKeyword(): string | undefined {
    return this.skipSpace() > 0x60 ? this.match(KEYWORD) : undefined;
  }

  /** The name of a function or, with its `$`, of a variable. Empty if none follows. */
  readName(): string {
    const plain = this.match(PLAIN_NAME);
    if (plain !== undefined) return plain;
    const name = (this.take('$') ? '$' : '') + this.readWord();
    if (name !== '') this.endName();
    return name;
  }

  /** A chain such as `.a.b.c`, if that is what follows. */
  readFields(): string | undefined {
    const plain = this.match(PLAIN_FIELDS);
    if (plain !== undefined) return plain;
    const start = this.at;
    let count = 0;
    while (this.peek() === DOT && !isDigit(this.peek(1))) {
      this.at++;
      if (this.readWord() === '') {
        this.at--;
        break;
      }
      if (++count > LIMITS.nesting) throw tooDeep(this.at);
      spendOnCharacters(1);
    }
    if (count === 0) return undefined;
    this.endName();
    return this.text.slice(start, this.at);
  }

  /** The inside of the quoted literal that starts here. */
  private readQuoted(mark: string): string {
    const { text, at: start } = this;
    for (let at = start + 1; at < text.length && text[at] !== '\n'; at++) {
      if (text[at] === mark) {
        this.at = at + 1;
        return text.slice(start + 1, at);
      }
      if (text[at] === '\\' && text[at + 1] !== '\n') at++;
    }
    this.fail('unterminated quoted string');
  }

  readString(): string {
    const start = this.at;
    if (this.text[start] === '`') {
      const end = this.text.indexOf('`', start + 1);
      if (end < 0) this.fail('unterminated raw quoted string', start);
      this.at = end + 1;
      return this.text.slice(start + 1, end).replaceAll('\r', '');
    }
    return (
      this.match(STRING)?.slice(1, -1) ??
      unquote(this.readQuoted('"')) ??
      this.fail('invalid escape in a quoted string; double the backslash, or use `backquotes`', start)
    );
  }

  readCharacter(): NumberLiteral {
    const start = this.at;
    const code = unquoteRune(this.readQuoted("'")) ?? this.fail('single quotes hold one character; use "', start);
    return { whole: BigInt(code), float: code, natural: 'int' };
  }

  readNumber(): NumberLiteral {
    const start = this.at;
    const plain = this.match(PLAIN_INTEGER);
    if (plain !== undefined) return { whole: BigInt(plain), float: Number(plain), natural: 'int' };
    const text = this.match(NUMBER) ?? '';
    return (this.readWord() === '' ? numberLiteral(text) : undefined) ?? this.fail('bad number syntax', start);
  }
}

function numberLiteral(text: string): NumberLiteral | undefined {
  if (text.endsWith('i')) {
    const parts = text.slice(0, -1).split(/(?<=[^eEpP])(?=[+-])/);
    return parts.every((part) => parseFloat64(part) !== undefined)
      ? { whole: undefined, float: Number.NaN, natural: 'complex128' }
      : undefined;
  }
  const looksFloat = /[.eEpP]/.test(text);
  const whole = parseIntegerLiteral(text);
  if (whole !== undefined && (fitsInt64(whole) || (/^\d/.test(text) && whole < 2n ** 64n))) {
    // Go mistakes the digit e of a signed hexadecimal number for an exponent.
    return { whole, float: Number(whole), natural: looksFloat && /^[+-]/.test(text) ? 'float64' : 'int' };
  }
  const float = looksFloat ? parseFloat64(text) : undefined;
  if (float === undefined) return undefined;
  return { whole: Number.isInteger(float) ? BigInt(float) : undefined, float, natural: 'float64' };
}
