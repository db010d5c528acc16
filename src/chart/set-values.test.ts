import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { seeded } from '../../test/support/chart-builder.ts';
import { helmEvaluate } from '../../test/support/helm-oracle.ts';
import { DavitError } from '../base/error.ts';
import { stringifyJson } from '../base/json.ts';
import { applySet } from './set-values.ts';

test.each([
  ['--set', 'a.b=1,a.c=007,d=1.5,e=NULL,f=True', { a: { b: 1n, c: '007' }, d: '1.5', e: null, f: true }],
  ['--set', 'l={a,1},m={},n[2].k=v', { l: ['a', 1n], m: [''], n: [null, null, { k: 'v' }] }],
  ['--set', 'a\\.b=x\\,y,big=9223372036854775808', { 'a.b': 'x,y', big: '9223372036854775808' }],
  ['--set-string', 'a=1,b={true}', { a: '1', b: ['true'] }],
  ['--set-json', 'a={"b":[1,"x,y"]},c=,d[0]=1.5', { a: { b: [1, 'x,y'] }, c: null, d: [1.5] }],
  ['--set-json', ' {"a":{"b":1}}', { a: { b: 1 } }],
  ['--set-literal', 'a.b=x,y=\\{z}', { a: { b: 'x,y=\\{z}' } }],
])('%s %s', (flag, text, expected) => {
  expect(applySet({}, text, flag)).toEqual(expected);
});

test('changes neither its input nor a prototype', () => {
  const shared = { x: 1 };
  const values = applySet({ a: shared, b: shared }, 'a.x=2,__proto__.y=3,constructor.z=4', '--set');
  expect(stringifyJson(values)).toBe('{"a":{"x":2},"b":{"x":1},"__proto__":{"y":3},"constructor":{"z":4}}');
  expect({}.y).toBeUndefined();
});

test.each([
  ['--set', 'password=hunter,hunter2', /the key after password has no value/],
  ['--set', 'password={hunter2', /the list for password has no "}"/],
  ['--set', 'a=hunter2,a.b=1', /cannot set a.b: a is already set, and is not a map/],
  ['--set', 'a[65537]=hunter2', /an index from 0 to 65536/],
  ['--set', `${'a.'.repeat(31)}a=hunter2`, /more than 30 levels/],
  ['--set-json', 'password=hunter2', /the value of password is not JSON/],
  ['--set-json', '{"password":hunter2}', /not a JSON object/],
])('refuses %s %s without quoting the value', (flag, text, message) => {
  expect(() => applySet({}, text, flag)).toThrow(message);
  expect(() => applySet({}, text, flag)).not.toThrow(/hunter/);
});

describe('generated flags mean what they mean to Helm', () => {
  const text = (parts, maxLength) => fc.array(fc.constantFrom(...parts), { maxLength }).map((items) => items.join(''));
  const steps = text(['.a', '.a', '.b', '[0]', '[0]', '[1]', '[+2]', '.x\\.y', '.é ', '.', '[', '[-1]'], 3);
  const plain = text(['1', '0', '-', '+', 'x', 'true', 'Null', '.', '\\,', '\\', '{', '}', '{1,b}', '=', ' ', '😀'], 3);
  const json = text(['1', '-2.5e3', '"a,\\"]"', '[1,{"k":null}]', '{"a":{"b":2}}', ' ', 'true', 'null'], 2);
  const flagOf = (flag, value) =>
    fc.array(fc.tuple(steps, value), { minLength: 1, maxLength: 3 }).map((pairs) => ({ flag, pairs }));
  const order = ['--set-json', '--set', '--set-string', '--set-literal'];
  const commandLine = fc
    .array(fc.oneof(...order.map((flag) => flagOf(flag, flag === '--set-json' ? json : plain))), {
      minLength: 1,
      maxLength: 2,
    })
    .map((flags) => flags.toSorted((a, b) => order.indexOf(a.flag) - order.indexOf(b.flag)));

  const outcomes = fc.sample(commandLine, seeded(600)).map((flags, index) => {
    const words = flags.map(({ flag, pairs }) => [
      flag,
      pairs.map(([path, value]) => `k${index}${path}=${value}`).join(),
    ]);
    try {
      return { words, values: words.reduce((values, [flag, given]) => applySet(values, given, flag), {}) };
    } catch (error) {
      return { words, error };
    }
  });
  const askHelm = (words) => helmEvaluate(['{{ toJson .Values }}'], { flags: words.flat() });

  test('where Davit accepts them', async () => {
    // Each keeps to a top-level key of its own, so one run of Helm serves them all.
    const accepted = outcomes.filter(({ values }) => values && Object.keys(values).length === 1);
    expect(accepted.length).toBeGreaterThan(100);
    const { results, error } = await askHelm(accepted.flatMap(({ words }) => words));
    expect(error).toBeUndefined();
    const helm = JSON.parse(results[0].toString());
    for (const { words, values } of accepted) {
      const [[key, value]] = Object.entries(JSON.parse(stringifyJson(values)));
      expect(value, words.join(' ')).toEqual(helm[key]);
    }
  });

  test('where Davit refuses them', async () => {
    const refused = outcomes.filter(({ error }) => error);
    for (const { error } of refused) expect(error).toBeInstanceOf(DavitError);
    // Helm silently drops a pair with an empty or unfinished key.
    const compared = refused.filter(({ error }) => !/empty part|an index/.test(error.message));
    expect(compared.length).toBeGreaterThan(8);
    for (const { words } of compared.slice(0, seeded(8).numRuns))
      expect((await askHelm(words)).error, words.join(' ')).toMatch(/failed parsing --set/);
  });
});
