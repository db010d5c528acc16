import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { chartOf, chartYaml, printedFor, seeded, under } from '../../test/support/chart-builder.ts';
import { helmTemplate } from '../../test/support/helm-oracle.ts';
import { renderChart } from './render.ts';

const comments = (...actions) => actions.map((action) => `# ${action}\n`).join('');
const renderTemplate = (text, options) => renderChart(chartOf({ 'templates/a.yaml': text }), options);

async function expectSameAsHelm(files) {
  expect({ output: printedFor(files) }).toEqual(await helmTemplate({ files }));
}

describe('as in Helm', () => {
  test('the built-in objects', () =>
    expectSameAsHelm({
      'Chart.yaml': chartYaml('web', { maintainers: [{ name: 'ops' }], keywords: ['a'], annotations: { a: 'b' } }),
      'values.yaml': 'map: {key: 1}',
      'files/a.txt': 'one\ntwo\n',
      'files/deep/b.bin': Buffer.from([0xff, 0x00]),
      'templates/a.yaml': comments(
        '{{ .Chart }} {{ toJson .Chart }} {{ .Chart.Annotations.absent | quote }}',
        '{{ .Release }} {{ typeOf .Release.Revision }} {{ .Template }} {{ keys . | sortAlpha }}',
        '{{ list . .Values .Files .Template .Capabilities .Capabilities.APIVersions | len }}',
        '{{ typeOf . }} {{ typeOf .Values }} {{ typeOf .Values.AsMap }} {{ typeOf .Files }} {{ typeOf .Capabilities }}',
        '{{ .Values.YAML | quote }} {{ .Values.Table "map" }} {{ .Values.PathValue "map.key" }}',
        '{{ .Capabilities.KubeVersion }} {{ toJson .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.GitVersion }}',
        '{{ .Capabilities.APIVersions }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}',
        '{{ semverCompare "4.2.0" .Capabilities.HelmVersion.Version }}',
        '{{ .Files }} {{ .Files.Lines "files/a.txt" }} {{ .Files.Lines "x" }} {{ .Files.Get "x" | quote }}',
        '{{ .Files.Get "files/deep/b.bin" | b64enc }} {{ .Files.GetBytes "files/a.txt" }} {{ index .Files "x" }}',
        '{{ .Files.AsConfig | toJson }} {{ .Files.AsSecrets | quote }} {{ (.Files.Glob "x").AsConfig }}',
      ),
    }));

  test('the order of definitions and runs, and what one template leaves for the next', () => {
    const note = '{{ $_ := set .Values.global.shared.log (len .Values.global.shared.log | toString) .Template.Name }}';
    return expectSameAsHelm({
      'values.yaml': 'global: {shared: {log: {}}}',
      'templates/a.yaml': `${note}${comments('{{ .Values.global }} {{ include "who" . }} {{ include "library" . }}')}`,
      'templates/b.yaml': comments(
        '{{ dig "mine" "" .Values.db }} {{ .Subcharts.db.mark }} {{ typeOf .Subcharts.db }}',
      ),
      'templates/z.yaml': `${note}{{ $_ := set .Values.db "theirs" 2 }}# {{ .Subcharts.db.Values.theirs }}`,
      'templates/deep/a.yaml': note,
      'templates/NOTES.txt': note,
      'templates/_a.tpl': '{{ define "who" }}first{{ end }}{{ fail "never run" }}',
      'templates/_b.tpl': '{{ define "who" }}second{{ end }}',
      ...under('charts/db', {
        'Chart.yaml': chartYaml('db'),
        'templates/a.yaml': `${note}{{ $_ := set .Values "mine" 1 }}{{ $_ := set . "mark" .Chart.IsRoot }}# {{ include "who" . }}`,
        'templates/_a.tpl': '{{ define "who" }}db{{ end }}',
      }),
      ...under('charts/common', {
        'Chart.yaml': chartYaml('common', { type: 'library' }),
        'templates/_a.tpl': '{{ define "library" }}{{ .Chart.Name }}{{ end }}',
        'templates/broken.yaml': '{{ never parsed',
      }),
    });
  });

  test('generated patterns for .Files.Glob', () => {
    const names = ['a.txt', 'b.json', 'ab', 'd/a.txt', 'd/b.json', 'd/e/a.txt', 'e/d/ab', '.hidden'];
    const folder = fc.constantFrom('', '', 'd/', '*/', '**/', '{d,e}/', 'd/**/', '?/*/', '[d-e]/');
    const base = fc.constantFrom(
      '*',
      '**',
      '*.txt',
      '**.txt',
      'a*',
      '*.{txt,json}',
      '[!a]*',
      '[ab].*',
      'a\\.txt',
      '[',
      'a?',
    );
    const patterns = fc.sample(fc.tuple(folder, base), seeded(100)).map((parts) => JSON.stringify(parts.join('')));
    const listings = patterns.map(
      (glob) => `${glob}: {{ range $name, $_ := .Files.Glob ${glob} }}{{ $name }} {{ end }}`,
    );
    return expectSameAsHelm({
      ...Object.fromEntries(names.map((name) => [name, ''])),
      'templates/a': comments(...listings),
    });
  });
});

test('a render leaves the chart and the values as they were', () => {
  const chart = chartOf({
    'values.yaml': 'map: {count: 0}\nlist: [{count: 0}]',
    'templates/a.yaml':
      '{{ range list .Values.map (first .Values.list) .Values.user .Chart }}{{ $_ := set . "count" (add1 .count) }}# {{ .count }}\n{{ end }}',
  });
  const values = { user: { count: 0 } };
  for (const _ of [1, 2]) expect(renderChart(chart, { values }).documents[0].text).toBe('# 1\n'.repeat(4));
  expect([values, chart.values.map]).toEqual([{ user: { count: 0 } }, { count: 0 }]);
});

test.each([
  ['{{ .Release.Name }}', { kubeVersion: false, apiVersions: [] }],
  ['{{ .Capabilities.KubeVersion.Minor }}', { kubeVersion: true, apiVersions: [] }],
  [
    '{{ .Capabilities.APIVersions.Has "b/v1" }}{{ tpl "{{ .Capabilities.APIVersions.Has `a/v1` }}" . }}',
    { kubeVersion: false, apiVersions: ['a/v1', 'b/v1'] },
  ],
  ['{{ has "v1" .Capabilities.APIVersions }}', { kubeVersion: false, apiVersions: 'all' }],
  ['{{ toJson .Capabilities }}', { kubeVersion: true, apiVersions: 'all' }],
])('%s reads %j', (action, reads) => {
  expect(renderTemplate(`# ${action}`).capabilityReads).toEqual(reads);
});

test("passes the caller's release, cluster and clock to templates", () => {
  const { documents } = renderTemplate(
    '# {{ .Release }} {{ .Capabilities.APIVersions }} {{ (lookup "v1" "Secret" "shop" "db").data }} {{ unixEpoch now }}',
    {
      name: 'web',
      namespace: 'shop',
      revision: 3,
      isUpgrade: true,
      apiVersions: ['v1'],
      now: new Date(5000),
      lookup: ({ kind, name }) => ({ data: `${kind}/${name}` }),
    },
  );
  expect(documents[0].text).toBe(
    '# map[IsInstall:false IsUpgrade:true Name:web Namespace:shop Revision:3 Service:Helm] [v1] Secret/db 5',
  );
});

test('gives the notes and CRDs of enabled charts, the parent first', () => {
  const extras = (name) => ({
    'templates/NOTES.txt': `${name} {{ .Chart.Name }}`,
    'crds/a.YML': '{{ raw',
    'crds/README': '',
  });
  const dependencies = [
    { name: 'db', version: '*', alias: 'cache' },
    { name: 'db', version: '*', condition: 'never' },
  ];
  const chart = chartOf({
    'Chart.yaml': chartYaml('web', { dependencies }),
    'values.yaml': 'never: false',
    ...extras('outer'),
    ...under('charts/db', { 'Chart.yaml': chartYaml('db'), ...extras('inner') }),
  });
  expect(renderChart(chart)).toMatchObject({
    manifest: '',
    notes: 'outer web',
    crds: [
      { path: 'web/crds/a.YML', text: '{{ raw' },
      { path: 'web/charts/cache/crds/a.YML', text: '{{ raw' },
    ],
  });
  expect(renderChart(chart, { subchartNotes: true }).notes).toBe('outer web\ninner cache');
});

test.each([
  [{ type: 'library' }, {}, /is a library chart/],
  [{ kubeVersion: '>=1.31' }, { kubeVersion: '1.30.2-gke.1' }, /needs Kubernetes >=1.31, not v1.30.2-gke.1/],
  [{}, { kubeVersion: 'latest' }, /"latest" is not a Kubernetes version/],
  [{}, { name: 'Web' }, /"Web" is not a valid release name/],
  [{}, { name: 'a'.repeat(54) }, /not a valid release name/],
])('refuses a chart with %j under %j', (fields, options, message) => {
  expect(() => printedFor({ 'Chart.yaml': chartYaml('web', fields) }, options)).toThrow(message);
});

test('warns where a map and a plain value replace each other, by path alone', () => {
  const chart = chartOf({ 'values.yaml': 'auth: {password: {ref: x}}' });
  expect(renderChart(chart, { values: { auth: { password: 'hunter2' } } }).warnings).toEqual([
    'the value auth.password is not a map, and replaces a default that is',
  ]);
});
