import { checkTextLength, spend } from './budget.ts';
import { rejoinBytes, replaceRawBytes } from './bytes.ts';
import type { Directive } from './fmt-scalar.ts';
import { formatValue, show } from './fmt-value.ts';
import { integerOf, isNil, typeName, type Value } from './value.ts';

/** Go's `fmt.Sprint`: a space goes between two operands only if neither is a string. */
export function sprint(args: readonly Value[]): string {
  let text = '';
  for (let index = 0; index < args.length; index++) {
    if (index > 0 && typeof args[index] !== 'string' && typeof args[index - 1] !== 'string') text += ' ';
    text += show(args[index]);
    checkTextLength(text.length);
  }
  return rejoinBytes(text);
}

/** Go's `fmt.Sprintf`. As in Go it never fails: complaints go into the text. */
export function sprintf(format: string, args: readonly Value[]): string {
  return rejoinBytes(new Formatter(format, args).run());
}

const LARGEST_WIDTH = 1e6;
const FLAGS = { '#': 'sharp', '0': 'zero', '+': 'plus', '-': 'minus', ' ': 'space' } as const;

class Formatter {
  readonly #format: string;
  readonly #args: readonly Value[];
  #at = 0;
  #next = 0;
  #text = '';
  /** A directive had an explicit index, so unused arguments are no fault. */
  #reordered = false;
  #indexIsBad = false;

  constructor(format: string, args: readonly Value[]) {
    this.#format = format;
    this.#args = args;
  }

  run(): string {
    const format = this.#format;
    for (let percent = format.indexOf('%'); percent >= 0; percent = format.indexOf('%', this.#at)) {
      this.#text += format.slice(this.#at, percent);
      const verb = format[percent + 1];
      const arg = this.#args[this.#next];
      if (typeof arg === 'string' && (verb === 's' || verb === 'v')) {
        this.#text += arg;
        this.#next++;
        this.#at = percent + 2;
      } else {
        this.#at = percent + 1;
        this.#writeDirective();
      }
      checkTextLength(this.#text.length);
    }
    this.#text += format.slice(this.#at);
    if (this.#reordered || this.#next >= this.#args.length) return this.#text;
    const extra = this.#args.slice(this.#next).map((arg) => (isNil(arg) ? '<nil>' : `${typeName(arg)}=${show(arg)}`));
    return `${this.#text}%!(EXTRA ${extra.join(', ')})`;
  }

  #writeDirective(): void {
    spend(4);
    this.#indexIsBad = false;
    const directive: Directive = { verb: '' };
    for (let flag = this.#peek(); Object.hasOwn(FLAGS, flag); flag = this.#peek()) {
      directive[FLAGS[flag as keyof typeof FLAGS]] = true;
      this.#at++;
    }
    let indexed = this.#readWidth(directive);
    if (this.#peek() === '.' && this.#at + 1 < this.#format.length) {
      this.#at++;
      if (indexed) this.#indexIsBad = true;
      indexed = this.#readPrecision(directive);
    }
    if (!indexed) this.#readIndex();
    const code = this.#format.codePointAt(this.#at);
    if (code === undefined) {
      this.#text += '%!(NOVERB)';
      return;
    }
    const verb = replaceRawBytes(String.fromCodePoint(code));
    this.#at += verb.length;
    this.#text += this.#formatNext({ ...directive, verb });
  }

  #formatNext(directive: Directive): string {
    const { verb, sharp, plus } = directive;
    if (verb === '%') return '%';
    if (this.#indexIsBad) return `%!${verb}(BADINDEX)`;
    if (this.#next >= this.#args.length) return `%!${verb}(MISSING)`;
    const flags = verb === 'v' || verb === 'w' ? { goSyntax: sharp, fieldNames: plus, sharp: false, plus: false } : {};
    return formatValue(this.#args[this.#next++], { ...directive, ...flags });
  }

  /** Returns whether an index was read that still waits for its verb. */
  #readWidth(directive: Directive): boolean {
    const indexed = this.#readIndex();
    if (this.#peek() !== '*') {
      directive.width = this.#readNumber();
      if (indexed && directive.width !== undefined) this.#indexIsBad = true;
      return indexed;
    }
    const width = this.#readStar();
    if (width === undefined) this.#text += '%!(BADWIDTH)';
    else directive.width = Math.abs(width);
    if (width !== undefined && width < 0) directive.minus = true;
    return false;
  }

  #readPrecision(directive: Directive): boolean {
    const indexed = this.#readIndex();
    if (this.#peek() !== '*') {
      directive.precision = this.#readNumber() ?? 0;
      return indexed;
    }
    const precision = this.#readStar();
    if (precision === undefined || precision < 0) this.#text += '%!(BADPREC)';
    else directive.precision = precision;
    return false;
  }

  #peek(): string {
    return this.#format.charAt(this.#at);
  }

  #readStar(): number | undefined {
    this.#at++;
    const value = this.#next < this.#args.length ? integerOf(this.#args[this.#next++]) : undefined;
    return value !== undefined && Math.abs(Number(value)) <= LARGEST_WIDTH ? Number(value) : undefined;
  }

  /** An absurdly large number swallows the rest of the format. */
  #readNumber(): number | undefined {
    let value: number | undefined;
    for (let digit = this.#peek(); digit >= '0' && digit <= '9'; digit = this.#peek()) {
      if (value !== undefined && value > LARGEST_WIDTH) {
        this.#at = this.#format.length;
        return undefined;
      }
      value = (value ?? 0) * 10 + Number(digit);
      this.#at++;
    }
    return value;
  }

  /** Reads `[n]`, and returns whether it was there and well formed. */
  #readIndex(): boolean {
    if (this.#peek() !== '[') return false;
    this.#reordered = true;
    const close = this.#at + 3 > this.#format.length ? -1 : this.#format.indexOf(']', this.#at);
    if (close < 0) spend((this.#format.length - this.#at) >> 6);
    const digits = close < 0 ? '' : this.#format.slice(this.#at + 1, close);
    this.#at = Math.max(close, this.#at) + 1;
    const wellFormed = /^\d+$/.test(digits) && Number(digits.slice(0, -1)) <= LARGEST_WIDTH;
    if (wellFormed && Number(digits) >= 1 && Number(digits) <= this.#args.length) this.#next = Number(digits) - 1;
    else this.#indexIsBad = true;
    return wellFormed;
  }
}
