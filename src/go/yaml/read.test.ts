import { inspect } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { yamlText } from '../../../test/support/document-samples.ts';
import { fromJson } from '../value.ts';
import { YamlError } from './error.ts';
import { fieldText } from './field-text.ts';
import { yamlLocator } from './locate.ts';
import { readYaml, readYamlDocuments, readYamlValue } from './read.ts';

function failureOf(source, options) {
  try {
    readYamlDocuments(source, options);
  } catch (error) {
    if (error instanceof YamlError) return error;
    throw error;
  }
  throw new Error('the text was accepted');
}

describe('meaning', () => {
  test.each([
    ['YAML 1.1 booleans, also as keys', 'on: [y, No, OFF, tRue]', { true: [true, false, false, 'tRue'] }],
    ['numbers', '[0755, 0o17, 0x1F, 0b11, 1_000, 1e3, 089, +1, .5]', [493, 15, 31, 3, 1000, 1000, 89, 1, 0.5]],
    ['text that looks like a number', '[1:30, 2001-01-01, 1e999, 1.2.3]', ['1:30', '2001-01-01', '1e999', '1.2.3']],
    ['numbers as keys', '{0x10: a, 1.10: b, 1e6: c, .inf: d}', { 16: 'a', 1.1: 'b', '1e+06': 'c', '.inf': 'd' }],
    ['a repeated key', 'a: 1\na: 2', { a: 2 }],
    ['a repeated key over what JSON cannot hold', 'a: [.inf, {~: 1}]\na: 2', { a: 2 }],
    ['a merge key between others', 'a: 1\n<<: {a: 2, b: 2}\nb: 3', { a: 2, b: 3 }],
    ['a list of merges', '<<: [{a: 1}, {a: 2, b: 2}]', { a: 1, b: 2 }],
    ['tags', '[!!str 1, !!float 1, !!binary aGk=, !unknown 1, !!int "2"]', ['1', 1, 'hi', '1', 2]],
    ['a block at the end of the text', 'a: |\n  x', { a: 'x' }],
    ['under-indented brackets and quotes', 'a:\n  b: [\n1,\n"x\ny"]', { a: { b: [1, 'x y'] } }],
    ['an empty last item level with its key', 'a:\n- \nb: 1', { a: [null], b: 1 }],
    ['a line left of the first', '  a: 1\nb: 2', { a: 1 }],
    ['a broken second document', 'a: 1\n---\n[', { a: 1 }],
    ['a tab after a directive', '%YAML 1.1\n\t\n---\n1', 1],
    ['nothing but a comment', '# note\t\n', null],
  ])('%s', (_, text, expected) => {
    expect(readYaml(text)).toEqual(expected);
  });

  test('__proto__ is a key like any other', () => {
    const value = readYaml('__proto__: &a {x: 1}\nb: {<<: {__proto__: *a}}');
    expect(JSON.stringify(value)).toBe('{"__proto__":{"x":1},"b":{"__proto__":{"x":1}}}');
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
  });

  test('an alias shares nothing with its anchor', () => {
    const { a, b, c } = readYaml('a: &x {m: {k: 1}}\nb: *x\nc: {<<: *x}');
    a.m.k = 2;
    expect([b.m.k, c.m.k]).toEqual([1, 1]);
  });

  test('documents come in order, and anchors end with theirs', () => {
    expect(readYamlDocuments('a: 1\n---\n---\n- 2\n...\n--- x')).toEqual([{ a: 1 }, null, [2], 'x']);
    expect(readYamlDocuments('')).toEqual([]);
    expect(failureOf('&a 1\n---\n*a').line).toBe(3);
    expect(failureOf('  a: 1\nb: 2').line).toBe(2);
  });

  test('large integers stay exact on request', () => {
    const text = '[1, 9007199254740993, 18446744073709551615]';
    expect(readYaml(text)).toEqual([1, 2 ** 53, 2 ** 64]);
    expect(readYaml(text, { exactIntegers: true })).toEqual([1, 9007199254740993n, 2 ** 64]);
  });

  test('a string field gets the text that Helm gives it', () => {
    const values = readYaml('[1.10, 1.0, 20240101, 350826.617, 1.262177448353619e-29, 1e6, yes, "1.10", ~, []]', {
      typedNumbers: true,
    });
    const texts = ['1.1', '1', '20240101', '350826.62', '1.2621775e-29', '1e+06', 'true', '1.10', undefined, undefined];
    expect(values.map(fieldText)).toEqual(texts);
  });

  test('a repeated key can be refused, but overriding a merged one is no repeat', () => {
    expect(failureOf('m:\n  a: 1\n  a: 2', { uniqueKeys: true })).toMatchObject({ line: 3, column: 3 });
    expect(failureOf('kind: A\nkind: B', { uniqueKeys: true }).message).toContain('---');
    expect(readYaml('<<: {a: 1}\na: 2', { uniqueKeys: true })).toEqual({ a: 2 });
  });
});

describe('files as people save them', () => {
  const text = 'a: |\n  é\n  😀\nb: "x\n  y"\n';
  const utf16 = Buffer.from(`\ufeff${text}`, 'utf16le');

  test.each([
    ['CRLF', Buffer.from(text.replaceAll('\n', '\r\n'))],
    ['CR', Buffer.from(text.replaceAll('\n', '\r'))],
    ['a byte order mark', Buffer.from(`\ufeff${text}`)],
    ['UTF-16 LE', utf16],
    ['UTF-16 BE', Buffer.from(utf16).swap16()],
  ])('%s', (_, bytes) => {
    expect(readYaml(bytes)).toEqual({ a: 'é\n😀\n', b: 'x y' });
  });

  test.each([
    ['Latin-1', Buffer.from('a: 1\nb: café noir', 'latin1'), /^f:2:7: .*save the file as UTF-8/],
    ['cut UTF-16', utf16.subarray(0, 9), /UTF-16/],
    ['tabs', 'a:\n\tb: 1', /^f:2:1: .*not a tab/],
    ['a no-break space', 'a:\xa01\nb: 2', /line 1 has a no-break space/],
    ['a Markdown fence', '```yaml\na: 1\n```', /line 1 is a Markdown fence/],
    ['a comment in JSON', '// ours\n{\n  "a": 1\n}', /line 1 is a comment/],
    ['a null key', 'a: {~: 1}', /^f:1:5: a key cannot be null/],
    ['an open quote', 'a: 1\nb: "x\nc: 2\n', /^f:2:4: /],
  ])('%s is refused with its cause', (_, source, message) => {
    expect(failureOf(source, { file: 'f' }).message).toMatch(message);
  });
});

test.each([
  'a: *hunter2',
  'a: !!int hunter2',
  'a: {{ hunter2 }}',
  'a: &hunter2 [*hunter2]',
  'a: !hunter2!x y',
  'a: hunter2: b',
])('the error for %j does not quote the text, even when logged', (text) => {
  expect(inspect(failureOf(text), { showHidden: true })).not.toContain('hunter2');
});

describe('limits', () => {
  const levels = (count, line) => Array.from({ length: count }, (_, index) => line(index + 1)).join('\n');
  const manyKeys = levels(5000, (index) => `k${index},`);

  test.each([
    ['brackets', '['.repeat(100_000), 'nesting limit'],
    ['dashes', '- '.repeat(100_000), 'nesting limit'],
    ['nesting through aliases', `- &a ${'['.repeat(400)}${']'.repeat(400)}\n${'- '.repeat(400)}*a`, 'nesting limit'],
    [
      'an alias bomb',
      `- &a0 x\n${levels(30, (n) => `- &a${n} [${`*a${n - 1},`.repeat(9)}]`)}`,
      'alias expansion limit',
    ],
    ['one long text, aliased', `- &a ${'x'.repeat(1 << 20)}\n${'- *a\n'.repeat(100)}`, 'alias expansion limit'],
    ['merges of merges', `${'{<<: '.repeat(450)}{${manyKeys}${'}'.repeat(451)}`, 'merged keys'],
  ])('%s', (_, text, limit) => {
    expect(() => readYamlValue(text)).toThrow(limit);
  });
});

test('a path is found in its document, or else its nearest ancestor', () => {
  const locate = yamlLocator('a: 1\r\n---\r\n# note\r\nspec:\r\n  list:\r\n  - x\r\n  - {k: 1, m: 2}\r\n');
  expect(locate(1, ['spec', 'list', 1, 'm'])).toEqual({ line: 7, column: 12 });
  expect(locate(1, ['spec', 'list', 0])).toEqual({ line: 6, column: 5 });
  expect(locate(1, ['spec', 'absent', 'deeper'])).toEqual({ line: 4, column: 1 });
  expect(locate(0, [])).toEqual({ line: 1, column: 1 });
});

test('any text gives the same data in both forms, or an error with a place', () => {
  const anyBytes = fc.uint8Array({ maxLength: 12 });
  const property = fc.property(fc.oneof(yamlText, yamlText, anyBytes), (source) => {
    try {
      expect(readYamlValue(source)).toEqual(fromJson(readYaml(source)));
      readYamlDocuments(source);
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      expect(Math.min(error.line, error.column)).toBeGreaterThan(0);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test.each([
  ['a: b\n\n  c\nd: e\n', { a: 'b\nc', d: 'e' }],
  ['a: b \nc: "d" \ne: f\n  # g\nh: i', { a: 'b', c: 'd', e: 'f', h: 'i' }],
  ['- on: no\n  b: "no"\n- c:\n  - 1\n', [{ true: false, b: 'no' }, { c: [1] }]],
  ['a: b:c\nd: e#f\ng: h #i\nj:k: l\n', { a: 'b:c', d: 'e#f', g: 'h', 'j:k': 'l' }],
])('a line that looks simple is read in its context: %j', (text, expected) => {
  expect(readYaml(text)).toEqual(expected);
});
