import fc from 'fast-check';
import { expect, test } from 'vitest';
import { chartOf, chartYaml, seeded, under } from '../../../test/support/chart-builder.ts';
import { helmTemplate } from '../../../test/support/helm-oracle.ts';
import { describeError } from '../../base/error.ts';
import { renderChart } from '../render.ts';
import { withRemoteSchemas } from './remote.ts';

const withSchema = (schema) => chartOf({ 'values.schema.json': JSON.stringify(schema) });

function problemOf(schema, values, options = {}) {
  try {
    renderChart(withSchema(schema), { values, ...options });
    return undefined;
  } catch (error) {
    return describeError(error);
  }
}

test('names each path and rule, and never a value', () => {
  const schema = {
    required: ['host'],
    additionalProperties: false,
    properties: {
      'a.b': { items: { pattern: '^x', minLength: 9, enum: ['x', 'y'] } },
      port: { anyOf: [{ type: 'integer' }, { type: 'null' }] },
    },
  };
  expect(problemOf(schema, { 'a.b': ['hunter2'], port: 'hunter2', extra: 'hunter2' })).toMatchInlineSnapshot(`
    "the values do not meet the schema of oracle:
      host is missing (required)
      a\\.b[0] must have at least 9 characters (minLength)
      a\\.b[0] must match ^x (pattern)
      a\\.b[0] must be one of "x", "y" (enum)
      port fits none of its choices (anyOf)
        port must be integer, not string (type)
        port must be null, not string (type)
      extra is not allowed by the schema"
  `);
  expect(problemOf(schema, {}, { skipSchemaValidation: true })).toBeUndefined();
});

test('an integer from --set is a number like any other', () => {
  const schema = { additionalProperties: { type: 'integer', enum: [4], minimum: 4, multipleOf: 0.1 } };
  expect(problemOf(schema, { a: 4n, b: 4 })).toBeUndefined();
  expect(problemOf(schema, { a: 3n })).toMatch(/a must be at least 4/);
});

test('a pattern is a Go regular expression, and cannot stall a render', () => {
  const schema = (pattern) => ({ additionalProperties: { pattern } });
  expect(problemOf(schema('(?i)^[[:alpha:]]+\\z'), { a: 'Abc' })).toBeUndefined();
  expect(problemOf(schema('^(a+)+$'), { a: `${'a'.repeat(200)}b` })).toMatch(/must match/);
  expect(problemOf(schema('^(?!a)'), {})).toMatch(/additionalProperties\/pattern is not a Go regular expression/);
});

test('a schema that loops or doubles hits a limit', () => {
  expect(problemOf({ $ref: '#' }, {})).toMatch(/refers to itself/);
  const next = (level) => ({ $ref: `#/$defs/${level + 1}` });
  const $defs = Object.fromEntries(
    Array.from({ length: 61 }, (_, level) => [level, level < 60 ? { allOf: [next(level), next(level)] } : {}]),
  );
  expect(problemOf({ $defs, ...next(-1) }, {})).toMatch(/limit of \d+ million steps/);
});

test.each(['file:///etc/hostname', '../other.json', 'ftp://127.0.0.1/a'])('does not read %s', ($ref) => {
  expect(problemOf({ $ref }, {})).toMatch(/lies outside the chart/);
});

test('a URL is read only if the caller supplies it', async () => {
  const schema = { properties: { a: { $ref: 'http://127.0.0.1/a.json#/$defs/a' } } };
  expect(problemOf(schema, {})).toMatch(
    /refers to http:\/\/127.0.0.1\/a.json.*--allow-remote-schemas.*--skip-schema-validation/s,
  );

  const served = { 'a.json': { $defs: { a: { $ref: 'b.json' } } }, 'b.json': { type: 'string' } };
  const chart = withSchema(schema);
  const rendering = withRemoteSchemas(
    (remoteSchemas) => renderChart(chart, { values: { a: 1 }, remoteSchemas }),
    async (url) => Buffer.from(JSON.stringify(served[url.split('/').at(-1)])),
  );
  await expect(rendering).rejects.toThrow(/a must be string/);
  expect(() => renderChart(chart)).toThrow(/may not reach the network/);
});

/** Each case is a subchart, so one run of Helm lists all that fail. */
async function expectSameVerdicts(cases) {
  const subcharts = cases.map(({ schema, value }, index) =>
    under(`charts/c${index}`, {
      'Chart.yaml': chartYaml(`c${index}`),
      'values.schema.json': JSON.stringify(schema),
      'values.yaml': JSON.stringify({ v: [value] }),
    }),
  );
  const { error = '' } = await helmTemplate({ files: Object.assign({}, ...subcharts) });
  const refused = new Set([...error.matchAll(/c(\d+):\n/g)].map(([, index]) => Number(index)));
  expect(refused.size).toBeGreaterThan(cases.length / 10);
  const differing = cases.filter(
    ({ schema, value }, index) => refused.has(index) !== !!problemOf(schema, { v: [value] }),
  );
  expect(differing.map((one) => JSON.stringify(one))).toEqual([]);
}

const DRAFTS = [
  undefined,
  'http://json-schema.org/schema#',
  'http://json-schema.org/draft-06/schema#',
  'https://json-schema.org/draft-07/schema#',
  'https://json-schema.org/draft/2019-09/schema',
];

test('generated schemas accept what they accept in Helm', async () => {
  const key = fc.constantFrom('a', 'b', 'ab');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(null, true, 0, 1, 0.3, 2.5, 1e21, '', 'a', 'ab', '😀'),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(key, tie('value'), { maxKeys: 3 }),
    ),
  }));
  const oneKeyword = (names, argument) => fc.tuple(fc.constantFrom(...names.split(' ')), argument);
  const type = fc.constantFrom('null', 'boolean', 'integer', 'number', 'string', 'array', 'object');
  const schemaOf = (depth) => {
    const inner = depth === 0 ? fc.boolean() : fc.oneof(fc.boolean(), { weight: 4, arbitrary: schemaOf(depth - 1) });
    const keyword = fc.oneof(
      oneKeyword('type', fc.oneof(type, fc.uniqueArray(type, { minLength: 1 }))),
      oneKeyword('const', value),
      oneKeyword(
        'enum',
        value.map((one) => [one, 'other']),
      ),
      oneKeyword('minimum maximum exclusiveMinimum exclusiveMaximum multipleOf', fc.constantFrom(1, 0.1, 2.5)),
      oneKeyword(
        'minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains',
        fc.nat(2),
      ),
      oneKeyword('pattern', fc.constantFrom('^a', 'b$', '^.$')),
      oneKeyword('uniqueItems', fc.boolean()),
      oneKeyword('required', fc.uniqueArray(key)),
      oneKeyword('dependencies dependentRequired', fc.dictionary(key, fc.uniqueArray(key))),
      oneKeyword('$ref', fc.constantFrom('#/definitions/a~1b', '#/definitions/list/items', 'urn:unknown')),
      oneKeyword(
        'properties patternProperties dependencies dependentSchemas',
        fc.dictionary(key, inner, { maxKeys: 2 }),
      ),
      oneKeyword('additionalProperties propertyNames items contains unevaluatedProperties unevaluatedItems', inner),
      oneKeyword('not if if then else', inner),
      oneKeyword('allOf anyOf oneOf prefixItems', fc.array(inner, { minLength: 1, maxLength: 2 })),
    );
    return fc.array(keyword, { minLength: 1, maxLength: 3 }).map(Object.fromEntries);
  };
  const definitions = { 'a/b': { type: 'string' }, list: { items: { type: 'object' } } };
  const samples = fc.sample(fc.tuple(fc.constantFrom(...DRAFTS), schemaOf(2), value), seeded(150));
  await expectSameVerdicts(
    samples.map(([$schema, items, one]) => ({
      schema: { $schema, definitions, properties: { v: { items } } },
      value: one,
    })),
  );
});

test('formats, ids and older drafts work as in Helm', async () => {
  const formats = {
    uri: ['https://a/b c', 'a/b', '', 'x:y', 'http://a b/', 'http://a:b/', 'http://[::1]:80/%zz'],
    'uri-reference': ['', '/a', 'a\\b', '1:2'],
    email: ['a.b@c.d', 'a..b@c', 'a', 'a@[127.0.0.1]', '"a b"@c'],
    hostname: ['a-b.c.', '', 'a_b', '-a'],
    ipv4: ['1.2.3.4', '1.2.3', '01.2.3.4', '1.2.3.4.'],
    ipv6: ['::1', '1.2.3.4', 'fe80::1%eth0'],
    'date-time': ['2024-02-29T01:02:03.5+01:00', '2023-02-29T01:02:03Z', '2024-01-01'],
    duration: ['P1DT2H', 'PT', '5m', 'P2W'],
    uuid: ['123e4567-e89b-12d3-a456-426614174000', '123'],
    regex: ['a+', '(?=a)'],
    semver: ['1.2.3-a', 'v1.2.3'],
    unknown: ['x'],
  };
  const draft4 = 'http://json-schema.org/draft-04/schema#';
  const others = [
    [draft4, { minimum: 1, exclusiveMinimum: true }, [1, 2]],
    [DRAFTS[3], { items: [{ type: 'string' }], additionalItems: false }, [['a'], [1], ['a', 'b']]],
    [DRAFTS[3], { definitions: { a: { $id: '#name', type: 'string' } }, allOf: [{ $ref: '#name' }] }, ['a', 1]],
    [undefined, { $defs: { a: { $id: 'urn:a', $anchor: 'x', type: 'string' } }, $ref: 'urn:a#x' }, ['a', 1]],
    [DRAFTS[3], { $ref: 'urn:any', const: 1, type: 'string' }, [1, 2]],
    [undefined, { format: 'ipv4' }, ['x']],
    [undefined, { items: [{}] }, [1]],
    [undefined, { required: true }, [1]],
    [undefined, { type: 'text' }, [1]],
    [undefined, { $ref: '#/absent' }, [1]],
  ];
  const rows = [...Object.entries(formats).map(([format, values]) => [DRAFTS[3], { format }, values]), ...others];
  await expectSameVerdicts(
    rows.flatMap(([$schema, items, values]) =>
      values.map((value) => ({ schema: { $schema, properties: { v: { items } } }, value })),
    ),
  );
});
