import { DavitError, messageOf } from '../base/error.ts';
import { LIMITS, LimitError } from '../go/budget.ts';
import { positionAt } from '../go/yaml/error.ts';

/** A text of templates. One without a name was passed to `tpl`. */
export interface Source {
  readonly name: string | undefined;
  readonly text: string;
}

/** Charts write their own messages, and some explain themselves over pages. */
const LONGEST_MESSAGE = 20_000;

interface Place {
  source: Source;
  at: number;
}

/** A failure on its way out of the engine. It gathers offsets, and only `toError` turns them into text. */
export class Failure {
  readonly code: string;
  readonly message: string;
  readonly cause: unknown;
  /** Where it happened, then each call that led there. */
  readonly #places: Place[] = [];
  /** The offset in the template being left, whose source only its caller knows. */
  #at: number | undefined;

  constructor(code: string, message: string, at?: number, cause?: unknown) {
    this.code = code;
    this.message = message;
    this.#at = at;
    this.cause = cause;
  }

  /** Gives an error its position, unless something deeper in the same template already has. */
  static at(error: unknown, at: number, during?: string): Failure {
    const failure = error instanceof Failure ? error : Failure.#from(error, during);
    failure.#at ??= at;
    return failure;
  }

  static #from(error: unknown, during: string | undefined): Failure {
    if (error instanceof LimitError) return new Failure(error.code, error.message);
    if (error instanceof RangeError && error.message.includes('call stack'))
      return new Failure('chart-limit', 'templates call each other past the nesting limit of the stack');
    const message = during === undefined ? messageOf(error) : `${during}: ${messageOf(error)}`;
    return new Failure('template-execute', message, undefined, error);
  }

  leaving(source: Source): this {
    this.#places.push({ source, at: this.#at ?? 0 });
    this.#at = undefined;
    return this;
  }

  toError(): DavitError {
    // A text passed to `tpl` usually comes from values, which may be secret, so the line shown is its caller's.
    const shown = this.#places.find((place) => place.source.name !== undefined);
    const inner = shown ? this.#places.slice(0, this.#places.indexOf(shown)) : this.#places;
    const outer = this.#places.slice(inner.length + 1);
    const message = harmless(this.message.slice(0, LONGEST_MESSAGE));
    const lines = [
      shown ? `${describe(shown)}: ${message}` : message,
      ...(shown ? excerpt(shown) : []),
      ...chain('in', inner),
      ...chain('called from', outer),
    ];
    return new DavitError(this.code, lines.join('\n'), { cause: this.cause });
  }
}

export function parseFailure(message: string, at: number): Failure {
  return new Failure('template-parse', message, at);
}

export function tooDeep(at: number): Failure {
  return new Failure('chart-limit', `the template passed the nesting limit of ${LIMITS.nesting} levels`, at);
}

export function executionFailure(message: string, at: number): Failure {
  return new Failure('template-execute', message, at);
}

function locate({ source: { text }, at }: Place): { line: number; column: number; content: string } {
  const { line, column } = positionAt(text, at);
  const start = at - column + 1;
  const end = text.indexOf('\n', start);
  return { line, column, content: text.slice(start, end < 0 ? undefined : end).trimEnd() };
}

function describe(place: Place): string {
  const { line, column } = locate(place);
  const { name } = place.source;
  return name === undefined ? `the text passed to tpl, line ${line}, column ${column}` : `${name}:${line}:${column}`;
}

/** A chart must not be able to send control sequences to the terminal. */
function harmless(text: string): string {
  return text.replace(/[\0-\b\v-\x1f\x7f-\x9f]/g, ' ');
}

const EXCERPT_REACH = 80;

function excerpt(place: Place): string[] {
  const { line, column, content } = locate(place);
  const start = Math.max(column - 1 - EXCERPT_REACH, 0);
  const end = column + EXCERPT_REACH;
  const before = (start > 0 ? '...' : '') + content.slice(start, column - 1);
  const after = content.slice(column - 1, end) + (end < content.length ? '...' : '');
  const visible = harmless(before + after).replaceAll('\t', ' ');
  return [`  ${line} | ${visible}`, `  ${' '.repeat(String(line).length)} | ${' '.repeat(before.length)}^`];
}

const CHAIN_ENDS = 5;

function chain(lead: string, places: Place[]): string[] {
  const list = (part: Place[]): string[] => part.map((place) => `  ${lead} ${describe(place)}`);
  const omitted = places.length - 2 * CHAIN_ENDS;
  if (omitted < 2) return list(places);
  return [...list(places.slice(0, CHAIN_ENDS)), `  ... ${omitted} more calls`, ...list(places.slice(-CHAIN_ENDS))];
}
