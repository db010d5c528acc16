import { spend } from '../../go/budget.ts';
import { fn, type FunctionTable } from '../../go/function.ts';
import { isSpace, lowerRune, runesOf, SPACES, titleRune, toLower, toUpper, upperRune } from '../../go/unicode.ts';

function isUpper(rune: string): boolean {
  return /\p{Lu}/u.test(rune);
}

function isConnector(rune: string): boolean {
  return rune === '-' || rune === '_' || isSpace(rune);
}

/** Changes each character that starts the text or follows a separator. */
function changeInitials(text: string, separates: (rune: string) => boolean, change: (rune: string) => string): string {
  return runesOf(text)
    .map((rune, index, runes) => (separates(runes[index - 1] ?? ' ') ? change(rune) : rune))
    .join('');
}

function swapCase(text: string): string {
  let startsWord = true;
  const swap = (rune: string): string => {
    const isLower = /\p{Ll}/u.test(rune);
    const swapped = /[\p{Lu}\p{Lt}]/u.test(rune)
      ? lowerRune(rune)
      : !isLower
        ? rune
        : startsWord
          ? titleRune(rune)
          : upperRune(rune);
    startsWord = isSpace(rune);
    return swapped;
  };
  return runesOf(text).map(swap).join('');
}

/** Drops the last connector between two words and capitalises what follows it. */
function pascalCase(text: string): string {
  const runes = runesOf(text);
  const first = runes.findIndex((rune) => !isConnector(rune));
  // Sprig writes the last character twice when the text has nothing but connectors.
  if (first < 0) return runes.join('') + (runes.at(-1) ?? '');
  // Leading capitals after the first are lowered, so HTTP_server gives HttpServer.
  let inLeadingCapitals = isUpper(runes[first] as string);
  const convert = (rune: string, index: number): string => {
    if (index <= first) return index < first ? rune : upperRune(rune);
    if (isConnector(rune)) return isConnector(runes[index + 1] ?? ' ') ? rune : '';
    if (isConnector(runes[index - 1] as string)) {
      inLeadingCapitals = isUpper(rune);
      return upperRune(rune);
    }
    inLeadingCapitals &&= isUpper(rune);
    return inLeadingCapitals ? lowerRune(rune) : rune;
  };
  return runes.map(convert).join('');
}

const WORD_KINDS = ['connector', 'punctuation', 'capitalised', 'lower', 'number', 'other'] as const;

interface Word {
  kind: (typeof WORD_KINDS)[number];
  text: string;
}

let wordPattern: RegExp | undefined;

/** One group for each of WORD_KINDS. Chinese characters do not count as letters. */
function buildWordPattern(): RegExp {
  const connector = `[_${SPACES}-]`;
  const letter = String.raw`(?![\u3400-\u4d85\u4e00-\u9fcc\u{20000}-\u{2b81d}])\p{L}`;
  const small = String.raw`(?:(?!\p{Lu})${letter})`;
  const groups = [
    `${connector}+`,
    String.raw`\p{P}+`,
    String.raw`\p{Lu}${small}+|\p{Lu}+(?!${small})`,
    `${small}+`,
    String.raw`\p{N}+`,
    String.raw`[^](?:(?!${connector}|${letter})[^\p{N}\p{P}])*`,
  ];
  return new RegExp(groups.map((group) => `(${group})`).join('|'), 'gu');
}

function wordsOf(text: string): Word[] {
  spend(text.length * 10);
  if (/[\ufffd\udc80-\udcff]/u.test(text)) throw new Error('text that is not valid UTF-8 is not supported');
  wordPattern ??= buildWordPattern();
  return Array.from(text.matchAll(wordPattern), (match) => ({
    kind: WORD_KINDS.find((_, index) => match[index + 1] !== undefined) ?? 'other',
    text: match[0],
  }));
}

/** Lower case with connectors between words. A number joins the word before it, unless small letters follow it. */
function joinWords(text: string, connector: string): string {
  const words = wordsOf(text);
  let inNumberedRun = false;
  const spell = ({ kind, text: word }: Word, index: number): string => {
    const previous = words[index - 1]?.kind ?? 'connector';
    const afterBreak = previous === 'connector' || previous === 'punctuation';
    const continuesRun = inNumberedRun && (kind === 'lower' || kind === 'number');
    const isSuffix = kind === 'number' && !afterBreak && words[index + 1]?.kind !== 'lower';
    inNumberedRun = continuesRun || (kind === 'number' && !isSuffix);
    if (kind === 'connector') return connector.repeat(word.length);
    const joins = afterBreak || continuesRun || isSuffix || kind === 'punctuation';
    return (joins ? '' : connector) + (kind === 'capitalised' ? toLower(word) : word);
  };
  return words.map(spell).join('');
}

export const caseFunctions: FunctionTable = {
  upper: fn(['string'], toUpper),
  lower: fn(['string'], toLower),
  title: fn(['string'], (text) =>
    changeInitials(text, (rune) => (rune < '\x80' ? /\W/.test(rune) : isSpace(rune)), titleRune),
  ),
  untitle: fn(['string'], (text) => changeInitials(text, isSpace, lowerRune)),
  swapcase: fn(['string'], swapCase),
  camelcase: fn(['string'], pascalCase),
  snakecase: fn(['string'], (text) => joinWords(text, '_')),
  kebabcase: fn(['string'], (text) => joinWords(text, '-')),
};
