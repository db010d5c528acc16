const ZERO = 48;

function isLetter(codePoint: number): boolean {
  if (codePoint < 128) return (codePoint | 32) >= 97 && (codePoint | 32) <= 122;
  return /\p{L}/u.test(String.fromCodePoint(codePoint));
}

function isDigit(code: number): boolean {
  return code < 128 ? code >= ZERO && code <= 57 : code > 0 && /\p{Nd}/u.test(String.fromCharCode(code));
}

/** The run of digits from `start`, as a wrapping int64 that begins at `seed`. */
function digitRun(text: string, start: number, seed: bigint): { value: bigint; end: number } {
  let value = seed;
  let end = start;
  while (isDigit(text.charCodeAt(end))) value = BigInt.asIntN(64, value * 10n + BigInt(text.charCodeAt(end++) - ZERO));
  return { value, end };
}

/** Whether the digits just before `index` hold one that is not zero, which makes later zeros count. */
function followsSignificantDigit(text: string, index: number): boolean {
  let before = index - 1;
  while (text.charCodeAt(before) === ZERO) before--;
  return isDigit(text.charCodeAt(before));
}

/**
 * The order of keys in Go's YAML: other characters before letters, and runs of digits by value.
 * The library behind `toYamlPretty` puts a letter first if a digit comes just before it.
 */
export function compareKeys(a: string, b: string, letterFirstAfterDigit: boolean): number {
  const shared = Math.min(a.length, b.length);
  let index = 0;
  while (index < shared && a.charCodeAt(index) === b.charCodeAt(index)) index++;
  if (index === shared) return a.length - b.length;
  if (index > 0 && (a.codePointAt(index - 1) as number) > 0xffff) index--;
  const left = a.codePointAt(index) as number;
  const right = b.codePointAt(index) as number;
  const leftIsLetter = isLetter(left);
  if (leftIsLetter !== isLetter(right))
    return leftIsLetter === (letterFirstAfterDigit && isDigit(a.charCodeAt(index - 1))) ? -1 : 1;
  if (leftIsLetter || !(isDigit(left) || isDigit(right))) return left - right;
  const seed = (left === ZERO || right === ZERO) && followsSignificantDigit(a, index) ? 1n : 0n;
  const leftRun = digitRun(a, index, seed);
  const rightRun = digitRun(b, index, seed);
  return Number(leftRun.value - rightRun.value) || leftRun.end - rightRun.end || left - right;
}
