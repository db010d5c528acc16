import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { jsonData, jsonText, yamlText } from '../../../test/support/document-samples.ts';
import { helmEvaluate } from '../../../test/support/helm-oracle.ts';
import { Budget } from '../../go/budget.ts';
import { fromBytes, toBytes } from '../../go/bytes.ts';
import { durationValue, SECOND } from '../../go/time/duration.ts';
import { typeName } from '../../go/value.ts';
import { documentFunctions } from './documents.ts';

// For a longer search: DAVIT_FUZZ_RUNS=5000 DAVIT_SEED=2 npx vitest run --project unit functions/documents
const numRuns = Number(process.env.DAVIT_FUZZ_RUNS ?? 600);
const seed = Number(process.env.DAVIT_SEED ?? 1);

/** Sends each input through each pipeline, here and in Helm. */
async function differences(inputs, pipelines, normalize = (text) => text) {
  const calls = pipelines.map((pipeline) => `{{ b64dec . | ${pipeline} | b64enc }},`).join('');
  const { results, error } = await helmEvaluate([`{{ range .Files.Lines "inputs" }}${calls}{{ end }}`], {
    files: { inputs: inputs.map((input) => `${toBytes(input).toString('base64')}\n`).join('') },
  });
  expect(error).toBeUndefined();
  const answers = results[0].toString().split(',').slice(0, -1);
  expect(answers).toHaveLength(inputs.length * pipelines.length);
  return inputs
    .flatMap((input) => pipelines.map((pipeline) => ({ input, pipeline })))
    .map(({ input, pipeline }, index) => ({
      input,
      pipeline,
      helm: fromBytes(Buffer.from(answers[index], 'base64')),
      davit: pipeline.split(' | ').reduce((value, name) => documentFunctions[name].body(value), input),
    }))
    .filter(({ helm, davit }) => normalize(helm) !== normalize(davit));
}

function sample(arbitrary) {
  return fc.sample(fc.noBias(arbitrary), { numRuns, seed }).map((text) => fromBytes(Buffer.from(text)));
}

function call(name, argument) {
  return new Budget().run(() => documentFunctions[name].body(argument));
}

describe('against Helm', () => {
  test('generated YAML gives the same data, or is refused by both', async () => {
    const withoutWording = (text) => (/^(\{"Error":|\[)"error (converting|unmarshaling)/.test(text) ? 'refused' : text);
    const pipelines = ['fromYaml | toJson', 'fromYamlArray | toJson'];
    // Go takes an empty collection in front of stray text for the whole document.
    const inputs = sample(yamlText).filter((text) => !/^\ufeff?(\{\s*\}|\[\s*\]).*:/m.test(text));
    expect(await differences(inputs, pipelines, withoutWording)).toEqual([]);
  });

  test('common mistakes in YAML give the same Error', async () => {
    const mistakes = [
      'just text',
      '5',
      'true',
      '- a list',
      'a: b: c',
      'a: 1\nb: 2\n  c: 3',
      'a:\n    b: 1\n  c: 2',
      'a: 1\nno colon\nb: 2',
      'a: 1\nno colon',
      'a:\n{}\nb: 1',
      'a: 1\n- b',
      '- a\nb: 1',
      'a: - b',
      'a:\n\tb: 1',
      'a: 1\n\tb: 2',
      'a: |\n\tb',
      'a: "open\nb: 1',
      'a: "x" y',
      'a: 1\nb: "\\d"',
      'a: [1, 2\nb: 3',
      'a: {b: 1',
      'a: {{ .Values.x }}',
      'a: 1\nb: @x',
      'a: *',
      'a: *missing',
      'a: &x [*x]',
      'a: !!int x',
      'a: .inf',
      '<<: 1',
      'a: \x1b[0m',
      'a: caf\udce9 noir',
      '[a] b: c',
    ];
    expect(await differences(mistakes, ['fromYaml | toJson', 'fromYamlArray | toJson'])).toEqual([]);
  });

  test('generated values are written the same in every format', async () => {
    const encoders = ['toYaml', 'toYamlPretty', 'toJson', 'toPrettyJson', 'toRawJson'];
    const pipelines = [...encoders.map((name) => `mustFromJson | ${name}`), 'fromJson | toToml'];
    expect(await differences(sample(jsonData), pipelines)).toEqual([]);
  });

  test('odd strings are written the same', async () => {
    const strings = [
      'a\udcffb',
      '\udcff'.repeat(60),
      '\ufeffa b',
      'a\x85--- b',
      'a\ufffe',
      '2001-1-1 1:2:3',
      '0000-02-29',
      '0o+7',
      '0b-1',
    ];
    expect(await differences(strings, ['toYaml', 'toYamlPretty', 'toJson', 'toRawJson', 'toToml'])).toEqual([]);
  });

  test('odd keys are written the same', async () => {
    const keys = ['k'.repeat(128), 'k'.repeat(129), 'k'.repeat(1022), 'k'.repeat(1023), '<'.repeat(171), 'a\x85b'];
    const maps = [...keys.map((key) => ({ [key]: [{ a: 1 }] })), { '1a': 1, '1-': 2, 𝐀: 3, '😀': 4, '٣': 5, ｚ: 6 }];
    const inputs = maps.map((map) => JSON.stringify(map));
    expect(await differences(inputs, ['fromJson | toYaml', 'fromJson | toYamlPretty', 'fromJson | toJson'])).toEqual(
      [],
    );
  });

  test('generated JSON gives the same data or the same Error', async () => {
    const inputs = [...sample(jsonText), '{"a":1e999,"b":[1e999,2]}', '1e999', 'null', '{"a":"\udcff\\ud800"}'];
    expect(await differences(inputs, ['fromJson | toJson', 'fromJsonArray | toJson'])).toEqual([]);
  });

  test('TOML is read the same', async () => {
    const inputs = [
      'a = 1\nb = 1.0\nc = 0x1F\nd = -9223372036854775808\ne = inf',
      'a = 1979-05-27T00:32:00.5-07:00\nb = 1979-05-27T07:32:00Z',
      '[[p]]\nn = 1\n[[p]]\n[[p.q]]\nz = "x"\n[t."a.b"]\nc = [{a = 1}, 2]',
      '\ufeffa = """\nx\\\n  y\r\nz"""\n__proto__.x = 1',
    ];
    expect(await differences(inputs, ['fromToml | toToml', 'fromToml | toYaml', 'fromToml | toYamlPretty'])).toEqual(
      [],
    );
    const localTimes = 'a = 1979-05-27 07:32:00\nb = 1979-05-27\nc = 07:32:00';
    expect(await differences([localTimes], ['fromToml | toToml'])).toEqual([]);
  });
});

test('a duration is a number in JSON and toYaml, and text elsewhere', () => {
  const written = ['toJson', 'toYaml', 'toYamlPretty', 'toToml'].map((name) => call(name, durationValue(90n * SECOND)));
  expect(written).toEqual(['90000000000', '90000000000', '1m30s', '"1m30s"']);
});

test('only an array of tables in TOML has a type of its own', () => {
  const table = call('fromToml', 'a = [{}]\n[[b]]');
  expect([typeName(table.get('a')), typeName(table.get('b'))]).toEqual(['[]interface {}', '[]map[string]interface {}']);
});

test.each(['a =', 'a = 2001-02-30', 'a = 07:32:00.0001', 'a = 1e999', 'a = 9223372036854775808'])(
  'fromToml fails the render for %j',
  (text) => {
    expect(() => call('fromToml', text)).toThrow('cannot read the TOML');
  },
);

test.each(['mustToYaml', 'mustToJson', 'mustToPrettyJson', 'mustToRawJson', 'toRawJson'])('%s fails on NaN', (name) => {
  expect(() => call(name, [Number.NaN])).toThrow('json: unsupported value: NaN');
});

test('the other must forms fail where their plain forms do not', () => {
  expect(() => call('mustToToml', new Map([['a', [null]]]))).toThrow('nil element');
  expect(() => call('mustFromJson', '{')).toThrow('unexpected end of JSON input');
});

describe('limits get past the functions that swallow errors', () => {
  test.each(['toYaml', 'toYamlPretty', 'toJson', 'toPrettyJson', 'toToml'])('%s', (name) => {
    const cyclic = new Map();
    cyclic.set('self', cyclic);
    expect(() => call(name, cyclic)).toThrow('holds itself');
    let doubled = 'x'.repeat(100_000);
    for (let level = 0; level < 60; level++) doubled = new Map(Object.entries({ a: doubled, b: doubled }));
    expect(() => call(name, doubled)).toThrow('output limit');
  });

  test.each([
    ['fromYaml', ''],
    ['fromJsonArray', ''],
    ['fromToml', 'a = '],
  ])('%s', (name, start) => {
    expect(() => call(name, start + '['.repeat(10_000))).toThrow('nesting limit');
  });
});
