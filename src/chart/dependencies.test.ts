import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { chartOf, chartYaml, printedFor, seeded, under } from '../../test/support/chart-builder.ts';
import { helmTemplate } from '../../test/support/helm-oracle.ts';
import { DavitError } from '../base/error.ts';
import { fromJson, toJson } from '../go/value.ts';
import { coalesce } from './coalesce.ts';
import { resolveChart } from './dependencies.ts';
import { renderChart } from './render.ts';

const coalesceValues = (loaded, values) => toJson(coalesce(resolveChart(loaded, values).root, fromJson(values)));

function chart(
  name,
  values,
  subcharts = [],
  dependencies = subcharts.map((sub) => ({ name: sub.name, version: '*' })),
) {
  const nested = subcharts.map((sub) => under(`charts/${sub.name}`, sub.files));
  const own = { 'Chart.yaml': chartYaml(name, { dependencies }), 'values.yaml': JSON.stringify(values) };
  return { name, files: Object.assign(own, ...nested) };
}

describe("a parent's null deletes a subchart's default", () => {
  const leaf = chart('leaf', { size: 1, keep: 1 });
  const db = chart('db', { limits: { cpu: 1, memory: 2 }, port: 5432, global: { zone: 'a' } }, [leaf]);
  const nulls = { db: { limits: { cpu: null }, port: null, leaf: { size: null } }, global: { zone: null } };
  const expected = { limits: { memory: 2 }, global: {}, leaf: { keep: 1, global: {} } };

  test.each([
    ['without user values', {}],
    ['when the user sets something else', { other: 1 }],
  ])('%s', (_, values) => {
    expect(coalesceValues(chartOf(chart('top', nulls, [db]).files), values).db).toEqual(expected);
  });

  test('when the subchart is not declared', () => {
    expect(coalesceValues(chartOf(chart('top', nulls, [db], null).files), {}).db).toMatchObject({
      limits: { memory: 2 },
    });
    expect(coalesceValues(chartOf(chart('top', nulls, [db], null).files), {}).db).not.toHaveProperty('port');
  });

  test('but not what the user sets there', () => {
    const values = { db: { limits: { cpu: 4 }, port: 1 }, global: { zone: 'b' } };
    expect(coalesceValues(chartOf(chart('top', nulls, [db]).files), values).db).toMatchObject({
      limits: { cpu: 4, memory: 2 },
      port: 1,
      global: { zone: 'b' },
    });
  });
});

test('one chart serves renders that switch different subcharts', () => {
  const dependencies = [{ name: 'db', version: '1.x', condition: 'db.enabled' }];
  const loaded = chartOf(chart('top', {}, [chart('db', { enabled: false, port: 1 })], dependencies).files);
  for (const enabled of [true, false, true]) {
    const { stored } = renderChart(loaded, { values: { db: { enabled } } });
    expect(stored.metadata.dependencies?.length).toBe(enabled ? 1 : undefined);
    expect(stored.values).toEqual(enabled ? { db: { enabled: false, port: 1, global: {} } } : {});
  }
});

test('a declared subchart must be there, even if it is off', () => {
  const files = chart('top', { on: false }, [], [{ name: 'db', version: '*', condition: 'on' }]).files;
  expect(() => printedFor(files)).toThrow('missing in charts/ directory: db');
});

test('aliases that multiply at every level hit a limit', () => {
  let nested = chart('c', {});
  const aliases = Array.from({ length: 10 }, (_, index) => ({ name: 'c', version: '*', alias: `a${index}` }));
  for (let level = 0; level < 9; level++) nested = chart('c', {}, [nested], aliases);
  expect(() => printedFor(nested.files)).toThrow(/limit of 10000 subcharts/);
});

const importing = (...names) => [{ name: 'db', version: '*', 'import-values': names }];

test.each([
  [
    'a null that spreads into later imports',
    chart('top', {}, [chart('db', { exports: { a: { z: null }, b: { k: 1 }, c: {} } })], importing('a', 'b', 'c')),
  ],
  [
    'an empty list under a chart without one',
    chart('top', {}, [chart('db', {}, [chart('leaf', { global: { a: { z: null } } })], [])], null),
  ],
])('gives the values that Helm gives for %s', async (_, tree) => {
  const files = { ...tree.files, 'templates/a.yaml': '# {{ toJson .Values }}' };
  const values = { db: { leaf: {} } };
  expect({ output: printedFor(files, { values }) }).toEqual(
    await helmTemplate({ files, values: JSON.stringify(values) }),
  );
});

describe('generated trees of charts', () => {
  const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
  const mapOf = (keys, value) =>
    fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: keys.length, size: 'max', noNullPrototype: true });
  /** `z` is null wherever it stands, so no parent deletes a default: the one case in which Davit differs. */
  const plain = (depth, nulls) => {
    const scalar = fc.constantFrom(true, false, 1, 'text', [{ a: null }], ...(nulls ? [null, null] : []));
    const value = depth === 0 ? scalar : fc.oneof(scalar, { weight: 2, arbitrary: plain(depth - 1, nulls) });
    return fc.tuple(mapOf(['a', 'b', 'up'], value), maybe(fc.constant(null))).map(([map, z]) => ({ ...map, z }));
  };
  const flag = fc.constantFrom(true, false, false, 'text');
  const valuesOf = (depth, nulls) =>
    fc
      .tuple(
        plain(2, nulls),
        fc.record({
          global: maybe(plain(2, nulls)),
          tags: maybe(mapOf(['t', 'u'], flag)),
          exports: maybe(plain(2, nulls)),
        }),
        depth === 0 ? fc.constant({}) : mapOf(['p', 'q', 'alias'], valuesOf(depth - 1, nulls)),
      )
      .map((parts) => JSON.parse(JSON.stringify(Object.assign({}, ...parts))));
  const importEntry = fc.oneof(
    fc.constantFrom('a', 'b'),
    fc.record({
      child: fc.constantFrom('a', 'b', 'a.b', 'global'),
      parent: fc.constantFrom('.', 'a', 'b.a', 'new', 'global'),
    }),
  );
  const dependency = fc.record({
    name: fc.constantFrom('p', 'q'),
    version: fc.constantFrom('1.0.0', '^1', '*', '*', '2.x', undefined),
    alias: maybe(fc.constant('alias')),
    condition: maybe(fc.constantFrom('p.up', 'q.up', 'alias.up,up', 'global.up, up', 'nope,a.up')),
    tags: maybe(fc.subarray(['t', 'u'])),
    'import-values': maybe(fc.array(importEntry, { maxLength: 2 })),
  });
  const shown = {
    'templates/show.yaml':
      '# {{ toJson .Values }}\n# {{ toJson .Chart.Dependencies }} {{ keys .Subcharts | sortAlpha }}',
  };
  const treeOf = (name, depth) => {
    if (depth === 0) return valuesOf(0, true).map((values) => chart(name, values, [], null));
    const declared = fc.option(
      fc.uniqueArray(dependency, { selector: (one) => one.alias ?? one.name, size: 'max', maxLength: 3 }),
    );
    return fc
      .tuple(valuesOf(depth, false), treeOf('p', depth - 1), treeOf('q', 0), declared)
      .map(([values, p, q, dependencies]) => chart(name, values, [p, q], dependencies));
  };
  const withTemplates = (files) => {
    const folders = Object.keys(files)
      .filter((name) => name.endsWith('Chart.yaml'))
      .map((name) => name.slice(0, -10));
    return Object.assign(
      {},
      files,
      ...folders.map((folder) => ({ [`${folder}templates/show.yaml`]: shown['templates/show.yaml'] })),
    );
  };

  test('get the values, aliases and switches that Helm gives them', async () => {
    for (const [tree, values] of fc.sample(fc.tuple(treeOf('top', 2), valuesOf(2, true)), seeded(12))) {
      const files = withTemplates(tree.files);
      const helm = await helmTemplate({ files, values: JSON.stringify(values) });
      const context = JSON.stringify({ files: tree.files, values });
      if (helm.error) expect(() => printedFor(files, { values }), context + helm.error).toThrow(DavitError);
      else expect(printedFor(files, { values }), context).toBe(helm.output);
    }
  });
});
