// Loading the RE2 library takes longer than rendering a small chart, and most charts only try a plain pattern on a
// name or a tag. JavaScript's own engine serves where it reads the pattern as Go does, and cannot backtrack far.

const LONGEST_PATTERN = 400;
const MOST_STEPS = 4_000_000;
/** Go refuses counted repeats that multiply to more. */
const MOST_COPIES = 1000;

/** The two engines disagree on `\r`, `\v` and whatever is not ASCII. */
const UNUSUAL = /[^\t\n -~]/;
const TOKEN = /\\.|\(\?:|\[(?:\\.|[^\\\]])*\]|\{(?:0|[1-9]\d*)(?:,(?:[1-9]\d*)?)?\}|[^]/g;

/** One bit for each ASCII character. */
type Characters = bigint;

const span = (low: string, high = low): Characters =>
  (2n << BigInt(high.charCodeAt(0))) - (1n << BigInt(low.charCodeAt(0)));
const allBut = (characters: Characters): Characters => span('\0', '\x7f') ^ characters;

/** What a backslash and this character stand for. */
function escaped(letter: string): Characters | undefined {
  if (letter === 'd') return span('0', '9');
  if (letter === 'w') return span('0', '9') | span('A', 'Z') | span('a', 'z') | span('_');
  if (letter === 's') return span('\t', '\n') | span(' ');
  if (letter === 'n' || letter === 't') return span(letter === 'n' ? '\n' : '\t');
  if (letter === 'D' || letter === 'W' || letter === 'S') return allBut(escaped(letter.toLowerCase()) as Characters);
  return '!"#$%&\'()*+,-./:;<=>?@[\\]^`{|}~'.includes(letter) ? span(letter) : undefined;
}

/** The inside of brackets. A dash that is in no range must stand first, last or after a range. */
function members(list: string): Characters | undefined {
  let characters = 0n;
  let rangeEnd = -1;
  for (let at = 0; at < list.length; at++) {
    const low = list.charAt(at);
    let member: Characters | undefined;
    if (low === '\\') member = escaped(list.charAt(++at));
    else if (low === '-')
      member = (at === rangeEnd + 1 && list[at + 1] !== '-') || at === list.length - 1 ? span(low) : undefined;
    else if (list[at + 1] === '-' && at + 2 < list.length) {
      at += 2;
      rangeEnd = at;
      const high = list.charAt(at);
      member = high >= low && high !== '\\' ? span(low, high) : undefined;
    } else member = span(low);
    if (member === undefined) return undefined;
    characters |= member;
  }
  return characters;
}

function charactersOf(token: string): Characters | undefined {
  if (token === '.') return allBut(span('\n'));
  if (token.length === 1) return '[]{}*+?\\'.includes(token) ? undefined : span(token);
  if (token.startsWith('\\')) return escaped(token.charAt(1));
  if (!token.startsWith('[') || token.includes('[', 1)) return undefined;
  const isNegated = token[1] === '^';
  const listed = members(token.slice(isNegated ? 2 : 1, -1));
  if (!listed) return undefined;
  return isNegated ? allBut(listed) : listed;
}

function boundsOf(token = ''): { least: number; most: number } | undefined {
  if (token === '*' || token === '+') return { least: Number(token === '+'), most: Infinity };
  if (token === '?') return { least: 0, most: 1 };
  if (token.length === 1 || !token.startsWith('{')) return undefined;
  const [least, most = least] = token.slice(1, -1).split(',');
  return { least: Number(least), most: most === '' ? Infinity : Number(most) };
}

/** What it takes to bound the backtracking in a part of a pattern. */
interface Part {
  starts: Characters;
  /** Where a match of it could end, the characters with which it could also go on. */
  goesOn: Characters;
  mayBeEmpty: boolean;
  /** Choices that the next character does not settle. Each can multiply the work by the length of the text. */
  guesses: number;
  copies: number;
}

const EMPTY: Part = { starts: 0n, goesOn: 0n, mayBeEmpty: true, guesses: 0, copies: 1 };

function followedBy(left: Part, right: Part): Part {
  return {
    starts: left.mayBeEmpty ? left.starts | right.starts : left.starts,
    goesOn: right.mayBeEmpty ? left.goesOn | right.goesOn : right.goesOn,
    mayBeEmpty: left.mayBeEmpty && right.mayBeEmpty,
    guesses: left.guesses + right.guesses + (left.goesOn & right.starts ? 1 : 0),
    copies: Math.max(left.copies, right.copies),
  };
}

function either(left: Part, right: Part): Part {
  const starts = left.starts | right.starts;
  const mayBeEmpty = left.mayBeEmpty || right.mayBeEmpty;
  const overlaps = left.starts & right.starts || (left.mayBeEmpty && right.mayBeEmpty);
  return {
    starts,
    goesOn: left.goesOn | right.goesOn | (mayBeEmpty ? starts : 0n),
    mayBeEmpty,
    guesses: Math.max(left.guesses, right.guesses) + (overlaps ? 1 : 0),
    copies: Math.max(left.copies, right.copies),
  };
}

function repeated(part: Part, least: number, most: number): Part | undefined {
  const { starts, goesOn, mayBeEmpty, guesses } = part;
  const copies = part.copies * Math.max(most === Infinity ? least : most, 1);
  // A guess in each turn takes exponential time, and the engines differ on a turn that matches nothing.
  const guessesEachTurn = most > 1 && (guesses > 0 || goesOn & starts);
  if (guessesEachTurn || mayBeEmpty || least > most || copies > MOST_COPIES) return undefined;
  return { starts, goesOn: most > least ? goesOn | starts : goesOn, mayBeEmpty: least === 0, guesses, copies };
}

// These three take their tokens from the end of a reversed list, and give undefined for whatever is not plain.

function readChoices(tokens: string[]): Part | undefined {
  let part: Part | undefined = EMPTY;
  while (part && tokens.length > 0 && tokens.at(-1) !== '|' && tokens.at(-1) !== ')') {
    const next = readRepeat(tokens);
    part = next && followedBy(part, next);
  }
  if (!part || tokens.at(-1) !== '|') return part;
  tokens.pop();
  const others = readChoices(tokens);
  return others && either(part, others);
}

function readRepeat(tokens: string[]): Part | undefined {
  const part = readAtom(tokens);
  const bounds = boundsOf(tokens.at(-1));
  if (!part || !bounds) return part;
  tokens.pop();
  return repeated(part, bounds.least, bounds.most);
}

function readAtom(tokens: string[]): Part | undefined {
  const token = tokens.pop() as string;
  if (token === '^' || token === '$') return EMPTY;
  if (token === '(' || token === '(?:') {
    const inner = readChoices(tokens);
    return tokens.pop() === ')' ? inner : undefined;
  }
  const starts = charactersOf(token);
  return starts === undefined ? undefined : { ...EMPTY, starts, mayBeEmpty: false };
}

export interface NativeRegexp {
  /** Global. Its groups may differ from Go's. */
  regexp: RegExp;
  /** About the most instructions that the library could make of the pattern. */
  size: number;
  /** Whether it finds in this text what Go finds, and soon. */
  suits(text: string): boolean;
}

/** Undefined for a pattern that Go may read otherwise, or that can take exponential time. */
export function nativeRegexp(pattern: string): NativeRegexp | undefined {
  if (pattern.length > LONGEST_PATTERN || UNUSUAL.test(pattern)) return undefined;
  const tokens = pattern.match(TOKEN)?.reverse() ?? [];
  const whole = readChoices(tokens);
  if (!whole || tokens.length > 0) return undefined;
  // Without a guess, a search may still read to the end of the text from each place in it.
  const longestText = MOST_STEPS ** (1 / (whole.guesses + 2)) - 2;
  return {
    regexp: new RegExp(pattern, 'g'),
    size: pattern.length * whole.copies,
    suits: (text) => text.length <= longestText && !UNUSUAL.test(text),
  };
}
