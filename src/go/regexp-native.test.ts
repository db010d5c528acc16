import * as fc from 'fast-check';
import { RE2JS } from 're2js';
import { expect, test } from 'vitest';
import { seeded } from '../../test/support/chart-builder.ts';
import { nativeRegexp } from './regexp-native.ts';

const ATOMS = String.raw`a b c - 1 . ^ $ \. \- \d \w \W \s \S \n \b [a-c] [^a] [-a] [a-] [\w-] [\w-.] [--1] [a-b-_] [a-b--1] [c-a] [] [^] []a] [[:alpha:]] [+-\d] { } ] ( ) \1`;
const REPEATS = ['', '', '', '', '*', '+', '?', '{2}', '{0,2}', '{1,}', '{0}', '{02}', '{2,1}', '{,2}', '{600}', '*?'];

const { pattern } = fc.letrec((tie) => ({
  pattern: fc.array(tie('sequence'), { minLength: 1, maxLength: 2 }).map((choices) => choices.join('|')),
  sequence: fc
    .array(fc.tuple(tie('atom'), fc.constantFrom(...REPEATS)), { maxLength: 3 })
    .map((parts) => parts.flat().join('')),
  atom: fc.oneof(
    { maxDepth: 2 },
    { weight: 4, arbitrary: fc.constantFrom(...ATOMS.split(' ')) },
    {
      weight: 1,
      arbitrary: fc.tuple(fc.constantFrom('(', '(?:'), tie('pattern')).map((parts) => `${parts.join('')})`),
    },
  ),
}));

test('a pattern that is taken is one that RE2 takes, and finds the same', () => {
  const texts = fc.sample(fc.string({ unit: fc.constantFrom(...'aabc-1._ \n'.split('')), maxLength: 8 }), {
    seed: 1,
    numRuns: 20,
  });
  const taken = fc.sample(pattern, seeded(1500)).filter(nativeRegexp);
  expect(taken.length).toBeGreaterThan(50);
  for (const source of taken) {
    const reference = RE2JS.compile(source);
    const expected = texts.map((text) => {
      const matcher = reference.matcher(text);
      return matcher.find() ? [matcher.start(), matcher.group()] : undefined;
    });
    const found = texts
      .map((text) => nativeRegexp(source).regexp.exec(text))
      .map((one) => (one ? [one.index, one[0]] : undefined));
    expect(found, source).toEqual(expected);
  }
});

test.each([String.raw`^v?\d+(\.\d+)?(\.\d+)?(-[\w-]+(\.[\w-]+)*)?$`, '(-?[^a-z-])+-?', '-r[0-9]+$|sha256:'])(
  'takes %s for a name',
  (source) => expect(nativeRegexp(source).suits('a'.repeat(63))).toBe(true),
);

test.each(['(a+)+$', '(a|a)*b', '(a?)*', '(a*a*b)+', '(ab?|b)*c', '(a{1,2}){9}b', '(a{40}){40}'])(
  'leaves %s to the library',
  (source) => expect(nativeRegexp(source)).toBeUndefined(),
);

test.each([
  ['.', '\r'],
  [String.raw`\s`, '\v'],
  ['.', '\u00e9'],
  ['a*b', 'a'.repeat(2000)],
  ['a*b?a*c', 'a'.repeat(200)],
  ['a*a*a*a*a*b', 'a'.repeat(20)],
  [`${'(|)'.repeat(30)}b`, ''],
])('leaves case %# to the library, for its text', (source, text) => {
  expect(nativeRegexp(source).suits(text)).toBe(false);
});
