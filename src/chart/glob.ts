import { spend } from '../go/budget.ts';

export type Matcher = (name: string) => boolean;

type Accepts = (character: string) => boolean;
type Part = { one: Accepts } | { run: Accepts } | { oneOf: Part[][] };

const MAX_BRACE_DEPTH = 100;
const anything: Accepts = () => true;
const notSlash: Accepts = (character) => character !== '/';
const literal = (expected: string): Part => ({ one: (character) => character === expected });
const codeOf = (character: string): number => character.codePointAt(0) as number;

function inRange(character: string, low: string, high: string): boolean {
  return codeOf(low) <= codeOf(character) && codeOf(character) <= codeOf(high);
}

/** The places in `name` where `parts` can end, given where they can start, both ascending. It never backtracks. */
function advance(parts: readonly Part[], name: readonly string[], starts: number[]): number[] {
  let places = starts;
  for (const part of parts) {
    if (places.length === 0) break;
    const from = places;
    places = [];
    if ('oneOf' in part) {
      places = [...new Set(part.oneOf.flatMap((choice) => advance(choice, name, from)))].sort((a, b) => a - b);
    } else if ('one' in part) {
      for (const place of from) if (place < name.length && part.one(name[place] as string)) places.push(place + 1);
    } else {
      for (let place of from) {
        if (place <= (places.at(-1) ?? -1)) continue;
        places.push(place);
        while (place < name.length && part.run(name[place] as string)) places.push(++place);
      }
    }
    spend(from.length + places.length);
  }
  return places;
}

function matcherOf(parts: readonly Part[]): Matcher {
  return (name) => {
    const characters = Array.from(name);
    return advance(parts, characters, [0]).at(-1) === characters.length;
  };
}

const PATH_CLASS = /^\[(\^?)((?:(?:\\.|[^\\\]-])(?:-(?:\\.|[^\\\]-]))?)+)\]$/su;

function pathClass(token: string): Part | undefined {
  const [, negated, members] = PATH_CLASS.exec(token) ?? [];
  if (members === undefined) return undefined;
  const ranges = [...members.matchAll(/\\?(.)(?:-\\?(.))?/gsu)];
  return { one: (character) => ranges.some(([, low = '', high = low]) => inRange(character, low, high)) !== !!negated };
}

/** Go's `filepath.Match`, which `.helmignore` and `--show-only` use. Undefined for a malformed pattern. */
export function pathPattern(pattern: string): Matcher | undefined {
  const parts: Part[] = [];
  for (const [token] of pattern.matchAll(/\[(?:\\.|[^\\\]])*\]|\\.|./gsu)) {
    let part: Part | undefined;
    if (token === '*') part = { run: notSlash };
    else if (token === '?') part = { one: notSlash };
    else if (token.startsWith('[')) part = pathClass(token);
    else if (token !== '\\') part = literal(token.replace(/^\\/, ''));
    if (!part) return undefined;
    parts.push(part);
  }
  return matcherOf(parts);
}

/** One range or one list of characters, never both. */
function fileClass(token: string): Part | undefined {
  const [, negated, members] = /^\[(!?)(.*)\]$/su.exec(token) ?? [];
  if (!members) return undefined;
  const [, low, high] = /^(.)-(.*)$/su.exec(members) ?? [];
  if (low === undefined || high === undefined) {
    const listed = new Set(members.replace(/\\(.)/gsu, '$1'));
    return { one: (character) => listed.has(character) !== !!negated };
  }
  if (!/^.$/su.test(high) || codeOf(high) < codeOf(low)) return undefined;
  return { one: (character) => inRange(character, low, high) !== !!negated };
}

/** The patterns of `.Files.Glob`, which add `**` and `{a,b}`. Undefined for a malformed pattern. */
export function filePattern(pattern: string): Matcher | undefined {
  // Helm checks the two ends of `a/**/b` separately, so they may overlap, and it matches `a/b`.
  const ends = /^((?:[^*?[{\\]|\\.)*)\*\*((?:[^*?[{\\]|\\.)*)$/s.exec(pattern);
  if (ends) {
    const [, prefix = '', suffix = ''] = ends.map((end) => end.replace(/\\(.)/gs, '$1'));
    return (name) => name.startsWith(prefix) && name.endsWith(suffix);
  }
  const whole: Part[] = [];
  const open: { choices: Part[][]; outer: Part[] }[] = [];
  let parts = whole;
  for (const [token] of pattern.matchAll(/\[(?:\\.|[^\\\]])*\]|\*\*|\\.?|./gsu)) {
    const group = open.at(-1);
    if (token === '{') {
      const choices: Part[][] = [[]];
      parts.push({ oneOf: choices });
      if (open.push({ choices, outer: parts }) > MAX_BRACE_DEPTH) return undefined;
      parts = choices[0] as Part[];
    } else if (group && token === ',') {
      parts = [];
      group.choices.push(parts);
    } else if (group && token === '}') {
      parts = group.outer;
      open.pop();
    } else if (token.startsWith('[')) {
      const part = fileClass(token);
      if (!part) return undefined;
      parts.push(part);
    } else if (token.startsWith('*')) parts.push({ run: token === '*' ? notSlash : anything });
    else if (token === '?') parts.push({ one: notSlash });
    else if (token !== '\\') parts.push(literal(token.replace(/^\\/, '')));
  }
  return matcherOf(whole);
}
