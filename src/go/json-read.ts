import { DavitError } from '../base/error.ts';
import { allocate, COST, checkNesting, spend } from './budget.ts';
import { toBytes } from './bytes.ts';
import { quoteRune } from './strconv.ts';
import { wellFormed } from './text-sink.ts';
import type { Dict, Value } from './value.ts';

/** Text that is not JSON, in Go's words. */
export class JsonSyntaxError extends DavitError {
  constructor(message: string) {
    super('invalid-json', message);
  }
}

interface DecodedJson {
  value: Value;
  /** Go reads on after a number that is too large, leaves nil in its place, and reports the first at the end. */
  error: string | undefined;
}

const STRING_STOP = /["\\\0-\x1f]/g;
const LITERALS: Readonly<Record<string, boolean | null>> = { t: true, f: false, n: null };

/** Go's `json.Unmarshal` into an `interface {}`. */
export function decodeJson(text: string): DecodedJson {
  spend(text.length >> 4);
  return new JsonReader(text).document();
}

class JsonReader {
  private readonly text: string;
  private offset = 0;
  private error: string | undefined;

  constructor(text: string) {
    this.text = text;
  }

  document(): DecodedJson {
    const value = this.value(0);
    if (this.next() !== '') throw this.unexpected('after top-level value');
    return { value, error: this.error };
  }

  /** The next character that is not white space. */
  private next(): string {
    for (;;) {
      const character = this.text.charAt(this.offset);
      if (character !== ' ' && character !== '\n' && character !== '\t' && character !== '\r') return character;
      this.offset++;
    }
  }

  private take(characters: string): boolean {
    const found = this.offset < this.text.length && characters.includes(this.text.charAt(this.offset));
    if (found) this.offset++;
    return found;
  }

  private takeToken(character: string): boolean {
    return this.next() === character && this.take(character);
  }

  private value(depth: number): Value {
    const first = this.next();
    if (first === '"') return this.string();
    if (first === '{') return this.object(depth);
    if (first === '[') return this.array(depth);
    if (first === '-' || (first >= '0' && first <= '9')) return this.number();
    const literal = LITERALS[first];
    if (literal === undefined) throw this.unexpected('looking for beginning of value');
    for (const letter of String(literal))
      if (!this.take(letter)) throw this.unexpectedInWord(`in literal ${literal} (expecting '${letter}')`);
    return literal;
  }

  private object(depth: number): Dict {
    const map: Dict = new Map();
    if (this.opensEmpty('}', depth)) return map;
    do {
      if (this.next() !== '"') throw this.unexpected('looking for beginning of object key string');
      const key = this.string();
      if (!this.takeToken(':')) throw this.unexpected('after object key');
      allocate(COST.entry);
      map.set(key, this.value(depth + 1));
    } while (this.takeToken(','));
    if (!this.take('}')) throw this.unexpected('after object key:value pair');
    return map;
  }

  private array(depth: number): Value[] {
    const items: Value[] = [];
    if (this.opensEmpty(']', depth)) return items;
    do {
      allocate(COST.boxedItem);
      items.push(this.value(depth + 1));
    } while (this.takeToken(','));
    if (!this.take(']')) throw this.unexpected('after array element');
    return items;
  }

  private opensEmpty(closer: string, depth: number): boolean {
    checkNesting(depth);
    allocate(COST.collection);
    this.offset++;
    return this.takeToken(closer);
  }

  private string(): string {
    const start = this.offset++;
    let hasEscapes = false;
    for (;;) {
      STRING_STOP.lastIndex = this.offset;
      this.offset = STRING_STOP.test(this.text) ? STRING_STOP.lastIndex - 1 : this.text.length;
      if (this.take('"')) break;
      if (!this.take('\\')) throw this.unexpected('in string literal');
      hasEscapes = true;
      if (this.take('"\\/bfnrt')) continue;
      if (!this.take('u')) throw this.unexpectedInWord('in string escape code');
      for (let digit = 0; digit < 4; digit++)
        if (!this.take('0123456789abcdefABCDEF')) throw this.unexpectedInWord('in \\u hexadecimal character escape');
    }
    // Invalid bytes go first, so that none can pair up with an escaped surrogate.
    const literal = wellFormed(this.text.slice(start, this.offset));
    return hasEscapes ? wellFormed(JSON.parse(literal) as string) : literal.slice(1, -1);
  }

  private number(): number | null {
    const start = this.offset;
    this.take('-');
    if (!this.take('0')) this.digits('in numeric literal');
    if (this.take('.')) this.digits('after decimal point in numeric literal');
    if (this.take('eE')) {
      this.take('+-');
      this.digits('in exponent of numeric literal');
    }
    const literal = this.text.slice(start, this.offset);
    const value = Number(literal);
    if (Number.isFinite(value)) return value;
    this.error ??= `json: cannot unmarshal number ${literal} into Go value of type float64`;
    return null;
  }

  private digits(context: string): void {
    const start = this.offset;
    while (this.text.charCodeAt(this.offset) >= 48 && this.text.charCodeAt(this.offset) <= 57) this.offset++;
    if (this.offset === start) throw this.unexpectedInWord(context);
  }

  private unexpected(context: string): JsonSyntaxError {
    const isAtEnd = this.offset >= this.text.length;
    return isAtEnd ? new JsonSyntaxError('unexpected end of JSON input') : this.unexpectedInWord(context);
  }

  /** Inside a word, Go sees the end of the text as a space. */
  private unexpectedInWord(context: string): JsonSyntaxError {
    // Go names the first byte of a character, as if it were Latin-1.
    const byte = toBytes(this.text.slice(this.offset, this.offset + 2))[0] ?? 0x20;
    return new JsonSyntaxError(`invalid character ${quoteRune(String.fromCharCode(byte), false)} ${context}`);
  }
}
