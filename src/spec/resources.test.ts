import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { duplicateFaults, looksLikeResources, parseResource, parseResources, ResourceError } from './resources.ts';

const head = 'apiVersion: davit.dev/v1alpha1\nkind: Release\n';
/** The first of `lines` is line 6. */
const release = (...lines) => `${head}metadata: {name: web}\nspec:\n  chart: {path: web}\n${indent(lines)}`;
const indent = (lines) => lines.map((line) => `  ${line}\n`).join('');
const withChart = (chart) => `${head}metadata: {name: web}\nspec:\n  chart: ${chart}\n`;
const named = (metadata, spec = '') => `${head}metadata: ${metadata}\nspec: {chart: {path: web}, ${spec}}\n`;
const specOf = (text) => parseResources(text, 'r.yaml')[0].resource.spec;

function faultsOf(text) {
  try {
    parseResources(text, 'r.yaml');
  } catch (error) {
    return error instanceof ResourceError ? error.faults : [error.message];
  }
  return [];
}

describe('a valid file', () => {
  test('gets its defaults', () => {
    expect(specOf(release('valuesFrom: [{secret: db}]'))).toEqual({
      releaseName: 'web',
      chart: { path: 'web', plainHttp: false },
      valuesFrom: [{ secret: 'db', key: 'values.yaml', typed: false, overridesValues: false, optional: false }],
      values: {},
      dependsOn: [],
      timeout: '5m',
      runner: 'inline',
      suspend: false,
      wait: true,
      rollbackOnFailure: true,
      historyLimit: 10,
      deleteData: false,
      takeOwnership: false,
      recreate: [],
      skipCrds: false,
      skipHooks: false,
      skipSchemaValidation: false,
      readiness: [],
      interval: '5m',
      runTests: false,
      drift: { mode: 'repair', exempt: [] },
    });
  });

  test.each([
    '{repository: "oci://registry.test/charts", name: web, version: ^1.2, secretRef: {name: login}, plainHttp: true}',
    '{url: "https://charts.test/web-1.2.0.tgz", verify: {keyring: keys.gpg}}',
    '{git: "https://git.test/charts", ref: main, path: charts/web}',
    '{path: web-1.2.0.tgz, verify: {secretRef: {name: keys}}}',
  ])('may have the chart %s', (chart) => expect(faultsOf(withChart(chart))).toEqual([]));

  test('keeps values as Helm reads them', () => {
    const { values } = specOf(
      release('values: {gone: null, deep: {gone: }, big: 9007199254740993, a: no, __proto__: 1}'),
    );
    expect(JSON.stringify(values)).toBe(
      '{"gone":null,"deep":{"gone":null},"big":9007199254740992,"a":false,"__proto__":1}',
    );
  });

  test('treats empty lists and maps as absent, and still keeps the nulls of values and patches', () => {
    const spec = specOf(
      release(
        'dependsOn:',
        'values: {gone: }',
        'postRender:',
        '  images:',
        '  patches:',
        '  - target: {}',
        '    patch: {spec: {replicas: }}',
      ),
    );
    expect(spec).toMatchObject({ dependsOn: [], values: { gone: null } });
    expect(spec.postRender.patches[0].patch).toEqual({ spec: { replicas: null } });
  });

  test('gives the line of each resource, across empty documents and lists', () => {
    const item = (name) => `- ${named(`{name: ${name}}`).trimEnd().replaceAll('\n', '\n  ')}\n`;
    const text = `# one\n---\n${named('{name: a}')}---\n---\napiVersion: v1\nkind: List\nitems:\n${item('b')}${item('c')}`;
    const found = parseResources(text, 'r.yaml').map(({ resource, origin }) => [resource.metadata.name, origin.line]);
    expect(found).toEqual([
      ['a', 3],
      ['b', 12],
      ['c', 16],
    ]);
  });

  test('may be what kubectl printed', () => {
    const metadata =
      '{name: web, uid: x, resourceVersion: "7", generation: 2, creationTimestamp: 2025-01-01T00:00:00Z, managedFields: [{}]}';
    expect(faultsOf(`${named(metadata)}status: {conditions: []}\n`)).toEqual([]);
  });

  test('may share fields through anchors, and override them', () => {
    const text = release('values:', '  a: &shared {size: 1, tier: web}', '  b: {<<: *shared, size: 2}');
    expect(specOf(text).values.b).toEqual({ size: 2, tier: 'web' });
  });

  test('reads the same with a byte order mark and CRLF, or as JSON', () => {
    const text = release('values:', '  script: |', '    one', '    two');
    const [{ resource }] = parseResources(text, 'r.yaml');
    expect(specOf(Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`))).toEqual(resource.spec);
    expect(specOf(JSON.stringify(resource, undefined, '\t'))).toEqual(resource.spec);
  });
});

test('a JSON file may escape its characters as JSON does', () => {
  const spec = String.raw`{"chart": {"path": "a\/b"}, "values": {"a": "\ud83d\ude00 \\ud83d\\ude00"}}`;
  const text = `{"apiVersion": "davit.dev/v1alpha1", "kind": "Release", "metadata": {"name": "a"}, "spec": ${spec}}`;
  expect(specOf(Buffer.from(text))).toMatchObject(JSON.parse(spec));
});

describe('an invalid file', () => {
  test.each([
    [release('timout: 1m'), '6: spec.timout is not a field; did you mean timeout?'],
    [release('depends_on: [db]'), '6: spec.depends_on is not a field; did you mean dependsOn?'],
    [release('version: 1.2.0'), '6: spec.version is not a field; it belongs under spec.chart'],
    [`${release()}values: {}\n`, '6: values is not a field; it belongs under spec'],
    [withChart('{path: web, values: {}}'), '5: spec.chart.values is not a field; it belongs under spec'],
    [withChart('{repo: x, name: web}'), '5: spec.chart.repo is not a field; did you mean repository?'],
    [release('valuesFrom: [{file: a, zzz: 1}]'), 'zzz is not a field; the fields here are file, configMap, secret'],
    [release().replace('spec:', 'spce:'), '4: spce is not a field; did you mean spec?'],
    [release().replace('kind:', 'Kind:'), '2: Kind is not a field; did you mean kind?'],
    [release().replace('Release', 'Relase'), '2: kind must be Release'],
    [release().replace('Release', 'Thing'), /2: kind must be Release.* of davit.dev\/v1alpha1$/],
    [release().replace('v1alpha1', 'v1'), '1: apiVersion must be davit.dev/v1alpha1'],
    [release().replace(/.*\n/, ''), '1: apiVersion is required, and must be davit.dev/v1alpha1'],
    ['apiVersion: v1\nkind: ConfigMap\n', 'of davit.dev/v1alpha1; other objects go in a chart'],
    ['replicaCount: 2\n', '1: the document has no apiVersion and kind; if it holds values'],
    ['- a\n', '1: the document is not a map'],
    ['kind: List\nitem: []\n', '1: items must be a list of resources'],
    [withChart('{repository: x, name: web, version: 1.10}'), 'version must be text, but YAML reads it as a number'],
    [named('{name: no}'), '3: metadata.name must be text, but YAML reads y, n, yes, no'],
    [withChart('{repository: x, name: web, version: }'), '5: spec.chart.version must be text, but has no value'],
    [release('historyLimit: all'), '6: spec.historyLimit must be a number, not text'],
    [release('timeout: 300'), '6: spec.timeout must be a duration with a unit, such as 90s'],
    [release('timeout: 1d'), '6: spec.timeout must be a duration with a unit'],
    [release('timeout: 0s'), '6: spec.timeout must be longer than 0s'],
    [release('timeout: 999h'), 'at most 596h'],
    [release('wait: "false"'), '6: spec.wait must be true or false, without quotes'],
    [release('historyLimit: -1'), '6: spec.historyLimit must be at least 0'],
    [release('historyLimit: 1.5'), '6: spec.historyLimit must be a whole number'],
    [release('dependsOn: db'), '6: spec.dependsOn must be a list'],
    [release('dependsOn:', '- db', '- a/b/c'), '8: spec.dependsOn[1] must be a name or namespace/name'],
    [release('values: "a: 1"'), '6: spec.values must be a map, not text'],
    [release('recreate: [migrate]'), '6: spec.recreate[0] must be Kind/name'],
    [release('targetNamespace: a.b'), '6: spec.targetNamespace must be at most 63 lower-case'],
    [release('releaseName: Web'), '6: spec.releaseName must be lower-case'],
    [release(`releaseName: ${'a'.repeat(54)}`), 'must be at most 53 characters long'],
    [named(`{name: ${'a'.repeat(54)}}`), '3: metadata.name is too long for a release name'],
    [withChart('./web'), '5: spec.chart must be a map, such as {path: ./web}'],
    [withChart(''), '5: spec.chart is required'],
    [withChart('{}'), '5: spec.chart needs one of path, repository, url, git or image'],
    [withChart('{path: a, url: b}'), 'spec.chart has path and url, but takes only one of them'],
    [withChart('{repository: a}'), 'spec.chart.name is required with repository'],
    [withChart('{url: a, version: v1}'), 'spec.chart.version goes with repository or git, not with url'],
    [withChart('{git: a, ref: main, version: v1}'), 'spec.chart.version picks a tag, so it cannot go with ref'],
    [withChart('{url: a, verify: {}}'), 'spec.chart.verify needs one of keyring or secretRef'],
    [release('valuesFrom: [{file: a, key: b}]'), 'valuesFrom[0].key goes with configMap or secret'],
    [release('readiness: [{kind: A, field: b}]'), 'readiness[0].equals is required with field'],
    [release('readiness: [{kind: A, ignore: true, condition: B}]'), 'has condition and ignore'],
    [release('postRender: {images: [{name: a}]}'), 'images[0] needs newName, newTag or digest'],
    [release('postRender: {patches: [{target: {}}]}'), 'patches[0].patch must be a map, a list, or the YAML text'],
    [release('postRender: {patches: [{patch: [{op: remove, path: /a}]}]}'), 'a JSON patch needs a target'],
    [release('postRender: {patches: [{patch: {}, target: {name: "*"}}]}'), 'target.name: is not a regular expression'],
    [release('wait: true', 'wait: false'), 'r.yaml:7:3: this key is already set'],
    [release('values:', '  a: 1', '  a: 2'), 'r.yaml:8:5: this key is already set'],
    [release() + release(), 'r.yaml:6:1: this key is already set'],
    [`${release()}---\n${release()}`, 'r.yaml:7: Release web is already declared at r.yaml:1'],
    ['', 'r.yaml holds no resources'],
    ['# nothing\n---\n---\nkind: List\nitems: []\n', 'r.yaml holds no resources'],
  ])('%# is refused for one fault: $1', (text, fault) => {
    const faults = faultsOf(text);
    expect(faults).toHaveLength(1);
    expect(faults[0]).toMatch(fault);
  });

  test('is refused for all its faults at once, in the order of their lines', () => {
    const text = `${release('wait: 3', 'timout: 1m', 'valuesFrom: [{file: 1, secret: a}]')}---\n${withChart('{}')}`;
    expect(() => parseResources(text, 'r.yaml')).toThrow(
      [
        'found 5 faults:',
        '  r.yaml:6: spec.wait must be true or false, not a number',
        '  r.yaml:7: spec.timout is not a field; did you mean timeout?',
        '  r.yaml:8: spec.valuesFrom[0].file must be text, but YAML reads it as a number, so that 1.10 would become 1.1; put it in quotes',
        '  r.yaml:8: spec.valuesFrom[0] has file and secret, but takes only one of them',
        '  r.yaml:14: spec.chart needs one of path, repository, url, git or image',
      ].join('\n'),
    );
  });

  test.each([
    release('values: "password: hunter2"'),
    release('values: {password: *hunter2}'),
    release('values: {password: !!int hunter2}'),
    release('values: {password: "hunter2}'),
    release('timeout: hunter2'),
    release('valuesFrom: [{secret: db, password:hunter2}]'),
    release('valuesFrom: [{secret: hunter2!}]'),
    release('postRender: {patches: [{patch: "a: [hunter2"}]}'),
    release('postRender: {patches: [{patch: [{op: hunter2}], target: {}}]}'),
    withChart('"https://me:hunter2@charts.test"'),
    'hunter2\n',
  ])('%# does not have its secret repeated', (text) => {
    expect(faultsOf(text)).not.toEqual([]);
    expect(faultsOf(text).join()).not.toContain('hunter2');
  });
});

describe('parseResource', () => {
  const full = () =>
    parseResources(
      release(
        'valuesFrom: [{file: a}, {secret: b, key: c, targetPath: d}]',
        'readiness: [{kind: A, field: b, equals: 1}]',
        'postRender: {patches: [{patch: {}, target: {kind: A}}], images: [{name: a, newTag: b}], labels: {a: b}}',
      ),
      'r.yaml',
    )[0].resource;

  test('accepts its own result unchanged', () => expect(parseResource(full())).toEqual(full()));

  test("reads the API server's huge integers as a values file would", () => {
    const resource = full();
    resource.spec.values = { huge: [2n ** 60n], chosen: 5n };
    expect(parseResource(resource).spec.values).toEqual({ huge: [2 ** 60], chosen: 5n });
  });

  test('answers anything in any place with a resource or a ResourceError', () => {
    const slotsOf = (value) =>
      Object.entries(value).flatMap(([key, item]) => [
        [value, key],
        ...(item && typeof item === 'object' ? slotsOf(item) : []),
      ]);
    const property = fc.property(fc.nat(), fc.jsonValue({ maxDepth: 2 }), (place, junk) => {
      const resource = full();
      const slots = slotsOf(resource);
      const [parent, key] = slots[place % slots.length];
      parent[key] = junk;
      try {
        const parsed = parseResource(resource);
        expect(parseResource(parsed)).toEqual(parsed);
      } catch (error) {
        expect(error).toBeInstanceOf(ResourceError);
        expect(error.message).not.toMatch(/Invalid|undefined/);
      }
    });
    fc.assert(property, { seed: 2, numRuns: 400 });
  });
});

test('two resources clash once the default namespace is known', () => {
  const declared = parseResources(`${named('{name: a}')}---\n${named('{name: a, namespace: shop}')}`, 'r.yaml');
  expect(duplicateFaults(declared, 'other')).toEqual([]);
  expect(duplicateFaults(declared, 'shop')).toEqual(['r.yaml:6: Release shop/a is already declared at r.yaml:1']);
});

test.each([
  ['apiVerson: davit.dev/v1alpha1\nknd: Relase\n', true],
  ['metadata: {name: a}\nspec: {chart: {path: a}}\n', true],
  ['apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n', true],
  ['kind: DaemonSet\nimage: {tag: a}\nimage: {tag: b}\n', false],
  ['apiVersion: v2\nname: web\nversion: 1.0.0\n', false],
  ['apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n', false],
  ['', false],
])('%j is taken for resources: %s', (text, expected) => expect(looksLikeResources(text, 'r.yaml')).toBe(expected));
