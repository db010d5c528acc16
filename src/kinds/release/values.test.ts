import { expect, test } from 'vitest';
import { combineValues } from './values.ts';

const combine = (entry, content, values = {}) =>
  combineValues({ valuesFrom: [{ secret: 'db', key: 'k', ...entry }], values }, [Buffer.from(content)], 'shop').values;

test.each([
  ['3', 3n],
  ['true', true],
  ['null', null],
  ['1.5', '1.5'],
  ['', ''],
  ['"3"', '3'],
  ["'true'", 'true'],
  ['{a,2}', ['a', 2n]],
  ['a\\,b', 'a,b'],
])('typed, %j is read as --set reads it', (content, value) => {
  expect(combine({ targetPath: 'a', typed: true }, content)).toEqual({ a: value });
  expect(combine({ targetPath: 'a' }, content)).toEqual({ a: content });
});

test.each(['hunter,2', 'hunter,admin=true', '{hunter'])('typed, %j is refused without being shown', (content) => {
  expect(() => combine({ targetPath: 'a', typed: true }, content)).toThrow(
    /^the key k of Secret shop\/db is not one value in the syntax of --set$/,
  );
});

test('values win, unless an entry overrides them', () => {
  const values = { env: [{ name: 'A', value: '' }] };
  const entry = { targetPath: 'env[0].value' };
  expect(combine(entry, 'b', values)).toEqual(values);
  expect(combine({ ...entry, overridesValues: true }, 'b', values)).toEqual({ env: [{ name: 'A', value: 'b' }] });
});
