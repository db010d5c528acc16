import { expect, test } from 'vitest';
import { helmEvaluate } from '../../test/support/helm-oracle.ts';
import { mergeValues, readValues } from './values.ts';

const read = (text) => readValues(Buffer.from(text), 'prod.yaml');

const files = {
  'several documents': 'a: {x: 1}\nb: [1]\n---\n--- # empty\na: {z: 2}\nb: [2]\n',
  'a leading separator': '# comment\n---\na: 1\n...\n',
  'only comments': '# nothing\n\t# here\n',
  'CRLF and a byte order mark': '\ufeff---\r\na: |\r\n  one\r\n  two\r\n---\r\nb: "x"\r\n',
  'line ends converted twice': 'a: "x\r\r\ny"\r\r\nb: |\r\r\n  x\r\r\n  y\r',
  'a block of text without a last newline': 'a: |\n  text',
  'YAML 1.1 scalars': 'on: no\nmode: 0755\nbig: 12345678901234567890\ntime: 1:30\n',
};

test.each(Object.entries(files))('reads %s as Helm does', async (_, values) => {
  const { results, error } = await helmEvaluate(['{{ toJson .Values }}'], { values });
  if (error) expect(() => read(values)).toThrow(/^prod.yaml:/);
  else expect(read(values)).toEqual(JSON.parse(results[0].toString()));
});

test.each([
  ['a: 1\n---\nb: 2\nc: d: e\n', /^prod.yaml:4:5: /],
  ['a: 1\n--- b: 2\n', /^prod.yaml:2:4: only a comment may follow/],
  ['- a\n', /^prod.yaml: expected a map of values, found a list/],
  ['password:hunter2\n', /^prod.yaml: expected a map of values, found a single value$/],
])('says what is wrong with %j', (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test('reads UTF-16, unless Helm would drop part of it', () => {
  const readWide = (text) => readValues(Buffer.from(`\ufeff${text}`, 'utf16le'), 'prod.yaml');
  expect(readWide('---\r\nname: café\r\n')).toEqual({ name: 'café' });
  expect(() => readWide('a: 1\n---\nb: 2\n')).toThrow('prod.yaml: several documents in a UTF-16 file');
});

test('merging joins maps, replaces the rest and changes no input', () => {
  const base = Object.freeze({ map: Object.freeze({ a: 1, b: 1 }), list: [1, 2], gone: { a: 1 } });
  const over = JSON.parse('{"map": {"b": 2}, "list": [3], "gone": null, "__proto__": {"x": 1}}');
  expect(JSON.stringify(mergeValues(base, over))).toBe(
    '{"map":{"a":1,"b":2},"list":[3],"gone":null,"__proto__":{"x":1}}',
  );
});
