import type { Matcher, RE2JS } from 're2js';
import { messageOf } from '../base/error.ts';
import { allocate, checkTextLength, checkTime, COST, LimitError, spend, spendOnCharacters } from './budget.ts';
import { hasRawBytes, replaceRawBytes } from './bytes.ts';
import { detached, TextCache } from './cache.ts';
import { loadPackage } from './packages.ts';
import { type NativeRegexp, nativeRegexp } from './regexp-native.ts';

const LONGEST_PATTERN = 20_000;
/** In instructions. Counted repeats make a program far larger than its pattern. */
const LARGEST_PROGRAM = 100_000;
/** One search cannot be interrupted, and takes up to the program's size times the text's length: a second or two. */
const LARGEST_SEARCH = 100_000_000;

export class RegexpSyntaxError extends Error {}

// Each entry may grow a matching automaton of its own, so even a small pattern weighs something.
const cache = new TextCache<Regexp>(400_000);
const ENTRY_WEIGHT = 2000;

/** Go's `regexp.Compile`: RE2 syntax, matched in linear time. */
export function compileRegexp(pattern: string): Regexp {
  const regexp = cache.get(pattern) ?? new Regexp(detached(pattern));
  return cache.keep(regexp.pattern, regexp, regexp.size + ENTRY_WEIGHT);
}

function sizeError(): LimitError {
  return new LimitError(
    `a regular expression passed the size limit of ${LONGEST_PATTERN} characters or ${LARGEST_PROGRAM} instructions`,
  );
}

/** The start and end of the match, then of each group; -1 for a group that took no part. */
type Match = number[];

function compileWithLibrary(pattern: string): RE2JS {
  if (pattern.length > LONGEST_PATTERN) throw sizeError();
  if (hasRawBytes(pattern)) throw new RegexpSyntaxError('error parsing regexp: invalid UTF-8');
  // Ignoring case, a range is folded character by character, and one outside ASCII can have 100,000.
  const wideRanges = /\(\?[a-zA-Z]*i/.test(pattern) ? pattern.split(/-(?:[^\0-\x7f]|\\x\{)/).length - 1 : 0;
  spend(wideRanges * 40_000);
  checkTime();
  const library = loadPackage('re2js') as typeof import('re2js');
  let compiled: RE2JS;
  try {
    compiled = library.RE2JS.compile(pattern);
  } catch (error) {
    if (error instanceof RangeError) throw error;
    // The library quotes the pattern after its reason, and a pattern may be made from secret values.
    const reason = messageOf(error).replace(/: `[^]*/, '');
    // Go may take such patterns, so these must not pass for syntax errors, which `regexMatch` swallows.
    if (reason.includes('duplicate')) throw new Error('two groups of one name are not supported');
    if (reason.includes('class range') && /\\p\{/i.test(pattern))
      throw new Error('this name of a Unicode class is not supported');
    throw reason.includes('too large') ? sizeError() : new RegexpSyntaxError(reason);
  }
  if (compiled.programSize() > LARGEST_PROGRAM) throw sizeError();
  spend(compiled.programSize() * 20);
  return compiled;
}

/** Finds the first match that starts at `from` or later. */
type Search = (from: number) => Match | undefined;

class Regexp {
  readonly pattern: string;
  readonly size: number;
  readonly #native: NativeRegexp | undefined;
  #compiled: RE2JS | undefined;

  constructor(pattern: string) {
    spend(500 + Math.min(pattern.length, LONGEST_PATTERN) * 20);
    this.pattern = pattern;
    const native = nativeRegexp(pattern);
    this.#native = native && native.size <= LARGEST_PROGRAM ? native : undefined;
    this.size = this.#native?.size ?? this.#library().programSize();
  }

  #library(): RE2JS {
    this.#compiled ??= compileWithLibrary(this.pattern);
    return this.#compiled;
  }

  /** Pays for a search of the text. Gives the native pattern if that can make it. */
  #nativeFor(text: string): RegExp | undefined {
    spend(10 + (text.length >> 3));
    checkTime();
    return this.#native?.suits(text) ? this.#native.regexp : undefined;
  }

  /** The text as Go's matcher sees it. Offsets in it are offsets in the original. */
  #input(text: string): string {
    const compiled = this.#library();
    // Each thread of the search carries a copy of every group's offsets.
    if (text.length * compiled.programSize() * (1 + compiled.groupCount() / 16) > LARGEST_SEARCH)
      throw new LimitError('a regular expression and its text together passed the limit on the time of one search');
    return replaceRawBytes(text);
  }

  test(text: string): boolean {
    const native = this.#nativeFor(text);
    return native ? text.search(native) >= 0 : this.#library().test(this.#input(text));
  }

  #searchIn(text: string, withGroups: boolean): Search {
    const native = this.#nativeFor(text);
    if (native && !withGroups) {
      return (from) => {
        native.lastIndex = from;
        const found = native.exec(text);
        return found ? [found.index, native.lastIndex] : undefined;
      };
    }
    const matcher = this.#library().matcher(this.#input(text));
    return (from) => (matcher.find(from) ? offsetsOf(matcher, withGroups ? matcher.groupCount() : 0) : undefined);
  }

  /** Up to `limit` matches, or all if it is negative. An empty match right after another match does not count. */
  #matches(text: string, limit: number, withGroups = false): Match[] {
    const search = this.#searchIn(text, withGroups);
    const matches: Match[] = [];
    for (let from = 0, lastEnd = -1; matches.length !== limit && from <= text.length; ) {
      const match = search(from);
      if (!match) break;
      const end = match[1] as number;
      if (end > lastEnd) matches.push(match);
      lastEnd = end;
      from = end > from ? end : from + ((text.codePointAt(from) ?? 0) > 0xffff ? 2 : 1);
      spend(10);
      allocate((COST.boxedItem * match.length) / 2);
      // Each search may read on to the end of the text.
      checkTime();
    }
    return matches;
  }

  findAll(text: string, limit: number): string[] {
    return this.#matches(text, limit).map(([start, end]) => text.slice(start, end));
  }

  /** Unless `literal`, the replacement may name groups as `$1`, `${1}` or `${name}`. */
  replaceAll(text: string, replacement: string, literal: boolean): string {
    const pieces = literal ? [replacement] : this.#piecesOf(replacement);
    let result = '';
    let done = 0;
    for (const match of this.#matches(text, -1, pieces.length > 1)) {
      result += text.slice(done, match[0]);
      allocate(pieces.length * COST.entry);
      for (const piece of pieces) {
        result += typeof piece === 'string' ? piece : text.slice(match[2 * piece] ?? 0, match[2 * piece + 1] ?? 0);
        checkTextLength(result.length);
      }
      done = match[1] as number;
    }
    return result + text.slice(done);
  }

  /** Literal text and group numbers. A name takes as many word characters as it can, so `$1x` is the group "1x". */
  #piecesOf(replacement: string): (string | number)[] {
    if (!replacement.includes('$')) return [replacement];
    spendOnCharacters(replacement.length);
    const names = this.#library().namedGroups();
    return replacement.split(/\$(\$|\{[\p{L}\p{Nd}_]+\}|[\p{L}\p{Nd}_]+)/u).map((piece, index) => {
      if (index % 2 === 0 || piece === '$') return piece;
      const name = piece.replace(/[{}]/g, '');
      if (/^(?:0|[1-9]\d{0,8})$/.test(name)) return Number(name);
      return Object.hasOwn(names, name) ? (names[name] as number) : '';
    });
  }

  /** Null is Go's nil slice. */
  split(text: string, limit: number): string[] | null {
    if (limit === 0) return null;
    if (text === '' && this.pattern !== '') return [''];
    const parts: string[] = [];
    let done = 0;
    let lastStart = 0;
    for (const [start = 0, end = 0] of this.#matches(text, limit)) {
      if (parts.length === limit - 1) break;
      if (end > 0) parts.push(text.slice(done, start));
      [lastStart, done] = [start, end];
    }
    return lastStart === text.length ? parts : [...parts, text.slice(done)];
  }
}

function offsetsOf(matcher: Matcher, groups: number): Match {
  const offsets: Match = [];
  for (let group = 0; group <= groups; group++) offsets.push(matcher.start(group), matcher.end(group));
  return offsets;
}
