import { describe, expect, test } from 'vitest';
import { applyDeclared, failuresOf, planDeclared, removeDeclared } from '../src/kinds/declared.ts';
import { createChartStore } from '../src/source/store.ts';
import { apiVersion } from '../src/spec/fields.ts';
import { parseResource } from '../src/spec/resources.ts';
import { catalogFiles, sharedDependency } from './support/catalogs.ts';
import { startRepository, startServer } from './support/chart-servers.ts';
import { davit, helm, kube, newNamespace, succeed, uniqueName, writeChart, writeFolder } from './support/cluster.ts';
import { configMap, deployment, secret, widgetDefinition } from './support/releases.ts';

const stream = (...documents) => documents.map((one) => JSON.stringify(one)).join('\n---\n');
const dataOf = async (namespace, name) =>
  (await kube.get({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name }))?.data;
const into = (name, key, valueTemplate) => ({
  resource: { apiGroup: 'v1', kind: 'ConfigMap', name },
  patch: { op: 'add', path: `/data/${key}` },
  valueTemplate,
});
const intoChart = (chartName) => ({ chartName, patch: { op: 'add', path: '/word' } });
const textSetting = (...targets) => ({ type: 'text', targets });
const namespaced = (more) => ({ 'v1.0.0': { scope: 'Namespaced', ...more } });
const inNamespace = (namespace, object) => ({ ...object, metadata: { ...object.metadata, namespace } });
const resourceOf = (namespace, name, spec, kind = 'Package') => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  spec,
});
const wordChart = {
  files: {
    'templates/a.yaml':
      'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata: {word: {{ .Values.word | quote }}}',
  },
};

/** With an empty cache. */
function perform(operation, ...resources) {
  const declared = resources.map((resource) => ({ resource: parseResource(resource), directory: '/' }));
  return operation(kube, declared, { charts: createChartStore({ env: { HOME: writeFolder() } }) });
}
const faultsOf = async (...given) => failuresOf(await perform(...given)).map(({ message }) => message);

async function actionsOf(...given) {
  const outcome = await perform(...given);
  expect(failuresOf(outcome)).toEqual([]);
  return outcome.releases.map(({ name, result }) => `${name} ${result.action}`);
}

async function serve(files, options) {
  const server = await startServer(options);
  for (const [path, content] of Object.entries(files)) server.paths.set(`/${path}`, content);
  return server;
}

// Those that start servers run one at a time, since a server closes with whichever test is current.
describe('a package', () => {
  test("feeds its charts from what a component has made, and its chart's kinds come last and go first", async () => {
    const [namespace, charts, group] = [
      await newNamespace(),
      await startRepository(),
      `${uniqueName('g')}.example.com`,
    ];
    const crd = widgetDefinition(group);
    await charts.publish('a', '1.0.0', wordChart);
    await charts.publish('b', '1.0.0', { files: { ...wordChart.files, 'crds/w.json': JSON.stringify(crd) } });
    const source = { resource: { apiGroup: 'v1', kind: 'ConfigMap', name: 'web-db-db' }, path: '{ $.data.version }' };
    const web = namespaced({
      components: [{ name: 'db' }],
      helm: {
        repositoryUrl: charts.url,
        releases: ['a', 'b'].map((chartName) => ({ chartName, chartVersion: '1.0.0', values: { word: chartName } })),
      },
      transformations: [{ source, targets: [intoChart('b')] }],
    });
    const widget = { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name: 'w' } };
    const path = writeFolder({
      ...catalogFiles({ web, db: namespaced() }),
      'web/v1.0.0/m.yaml': stream(widget, configMap('c')),
    });
    const resource = resourceOf(namespace, 'web', { catalog: { path } });
    const order = ['web-db-manifests', 'web-manifests', 'web-web-a', 'web-web-b', 'web-resources'];
    for (const operation of [planDeclared, applyDeclared])
      expect(await actionsOf(operation, resource)).toEqual(order.map((name) => `${name} install`));
    expect([await dataOf(namespace, 'web-web-a'), await dataOf(namespace, 'web-web-b')]).toEqual([
      { word: 'a' },
      { word: 'v1.0.0' },
    ]);
    expect(await kube.get({ apiVersion: widget.apiVersion, kind: 'Widget', namespace, name: 'web-w' })).toBeDefined();
    expect(await actionsOf(removeDeclared, resource)).toEqual(order.toReversed().map((name) => `${name} uninstall`));
    await kube.delete({ apiVersion: crd.apiVersion, kind: crd.kind, name: crd.metadata.name });
  });

  test.concurrent("takes another's setting or default, from the same run or from its record, and refuses a cycle", async () => {
    const [namespace, elsewhere, base] = [await newNamespace(), await newNamespace(), uniqueName('base')];
    const valueDefinitions = { given: textSetting(), usual: { ...textSetting(), defaultValue: 'by default' } };
    const web = namespaced({
      valueDefinitions: { a: textSetting(into('web', 'a')), b: textSetting(into('web', 'b')) },
    });
    const catalog = { path: writeFolder(catalogFiles({ [base]: { 'v1.0.0': { valueDefinitions } }, web })) };
    const reading = (name, from, keys) =>
      resourceOf(namespace, name, {
        catalog,
        package: 'web',
        settingsFrom: Object.entries(keys).map(([name, key]) => ({ name, package: from, key })),
      });
    const shared = resourceOf(elsewhere, base, { catalog, settings: { given: 'by hand' } });
    const one = reading('one', base, { a: 'given', b: 'usual' });
    await actionsOf(planDeclared, one, shared);
    await actionsOf(applyDeclared, one, shared);
    await actionsOf(applyDeclared, reading('two', 'one', { a: 'b', b: 'a' }));
    expect(await dataOf(namespace, 'one-web')).toMatchObject({ a: 'by hand', b: 'by default' });
    expect(await dataOf(namespace, 'two-web')).toMatchObject({ a: 'by default', b: 'by hand' });
    expect(await faultsOf(applyDeclared, reading('one', 'two', { b: 'a' }))).toEqual([
      'settings refer to each other: two.a -> one.b -> two.a',
    ]);
    expect(await faultsOf(applyDeclared, reading('one', base, { a: 'none' }))).toEqual([
      `the setting none of package ${base} does not exist`,
    ]);
  });

  test.concurrent('masks what comes from a Secret in the plans and errors of its manifests', async () => {
    const namespace = await newNamespace();
    const source = { resource: { apiGroup: 'v1', kind: 'Secret', name: 's' }, path: '{.data.other}' };
    const label = { ...into('web'), patch: { op: 'add', path: '/metadata/labels' }, valueTemplate: '{"a": "{{ . }}"}' };
    const web = namespaced({
      valueDefinitions: { word: textSetting(into('web', 'url', '"db://u:{{ . }}@db"')), label: textSetting(label) },
      transformations: [{ source, targets: [into('web', 'other')] }],
    });
    const catalog = { path: writeFolder(catalogFiles({ web })) };
    const using = (name, key) => resourceOf(namespace, 'web', { catalog, settingsFrom: [{ name, secret: 's', key }] });
    await kube.create(inNamespace(namespace, secret('s', { old: 'hush-one', new: 'hush two!', other: 'hush-three' })));
    const created = await perform(planDeclared, using('word', 'old'));
    await actionsOf(applyDeclared, using('word', 'old'));
    expect(await dataOf(namespace, 'web-web')).toMatchObject({ url: 'db://u:hush-one@db', other: btoa('hush-three') });
    const changed = await perform(planDeclared, using('word', 'new'));
    const refused = await faultsOf(applyDeclared, using('label', 'new'));
    expect(created.releases[0].result.objects[0].object.data).toEqual({ url: '***', other: '***', version: 'v1.0.0' });
    expect(changed.releases[0].result.objects[0].fields).toMatchObject([
      { path: 'data.url', before: '***', after: '***' },
    ]);
    expect(refused).toEqual([expect.stringContaining('Invalid value: "***"')]);
    expect(JSON.stringify([created, changed, refused])).not.toContain('hush');
  });

  test("sends a catalogue's token to it alone, and refuses a manifest that has changed until an update", async () => {
    const [namespace, other] = [await newNamespace(), await serve({ m: stream(configMap('far', { at: 'first' })) })];
    const web = namespaced({ manifests: [{ url: 'm.yaml' }, { url: `${other.url}/m` }] });
    const server = await serve(catalogFiles({ web }), { authorization: 'Bearer open-sesame' });
    await kube.create(inNamespace(namespace, secret('s', { right: 'open-sesame\n', wrong: 'shut-sesame' })));
    const using = (key) =>
      resourceOf(namespace, 'web', { catalog: { url: server.url, auth: { token: { secret: 's', key } } } });
    expect(await faultsOf(applyDeclared, using('wrong'))).toEqual([expect.stringMatching(/^(?!.*sesame).*401/s)]);
    await actionsOf(applyDeclared, using('right'));
    other.paths.set('/m', stream(configMap('far', { at: 'second' })));
    expect(await faultsOf(applyDeclared, using('right'))).toEqual([
      `${other.url}/m has changed since this version was installed`,
    ]);
    expect(await dataOf(namespace, 'web-far')).toEqual({ at: 'first' });
    await succeed(davit(['update', 'web', '-n', namespace]));
    expect(await dataOf(namespace, 'web-far')).toEqual({ at: 'second' });
    expect(await actionsOf(applyDeclared, using('right'))).toEqual(['web-manifests none']);
    expect(other.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });

  test.concurrent('waits for the dependsOn of a dependency in the same files', async () => {
    const { namespace, base, path } = await sharedDependency();
    const run = (template) => [
      applyDeclared,
      resourceOf(namespace, 'any', { catalog: { path } }),
      resourceOf(namespace, base, { catalog: { path }, dependsOn: ['first'] }),
      resourceOf(namespace, 'first', { chart: { path: writeChart({ 'templates/a.yaml': template }) } }, 'Release'),
    ];
    const { resources } = await perform(...run('{{ fail "not yet" }}'));
    expect(resources.map(({ name, status }) => `${name} ${status}`)).toEqual([
      'first failed',
      `${base} skipped`,
      'any skipped',
    ]);
    expect(await dataOf(namespace, base)).toBeUndefined();
    expect(await actionsOf(...run(stream(configMap('first'))))).toEqual(
      ['first', `${base}-manifests`, 'any-manifests'].map((name) => `${name} install`),
    );
  });

  test("is adopted from Glasskube's own resources, and no workload changes until a setting does", async () => {
    const [namespace, charts, base] = [await newNamespace(), await startRepository(), uniqueName('base')];
    await charts.publish('server', '1.0.0', {
      files: { 'templates/a.yaml': stream(deployment('{{ .Release.Name }}')) },
    });
    const chart = { repositoryUrl: charts.url, chartName: 'server', chartVersion: '1.0.0' };
    const definition = {
      helm: chart,
      defaultNamespace: namespace,
      valueDefinitions: { word: textSetting(into('page', 'word')) },
    };
    const objects = stream(configMap('page', { word: '' }), deployment('app'));
    const files = catalogFiles({ [base]: { 'v1.0.0': definition }, web: namespaced(definition) });
    const server = await serve({ ...files, [`${base}/v1.0.0/m.yaml`]: objects, 'web/v1.0.0/m.yaml': objects });

    const labels = { 'packages.glasskube.dev/package': 'web', 'packages.glasskube.dev/instance': 'one' };
    for (const [prefix, selecting] of Object.entries({ '': {}, 'one-': labels })) {
      const app = deployment('app');
      for (const map of [app.spec.selector.matchLabels, app.spec.template.metadata.labels])
        Object.assign(map, selecting);
      app.spec.template.metadata.annotations = { 'packages.glasskube.dev/package-spec-hashed': 'abc' };
      for (const object of [configMap('page', { word: 'hello' }), app]) {
        const metadata = {
          name: prefix + object.metadata.name,
          namespace,
          labels: { ...selecting, 'app.kubernetes.io/managed-by': 'glasskube' },
        };
        await kube.apply({ ...object, metadata }, { fieldManager: 'packages.glasskube.dev/package-controller' });
      }
    }
    const releases = [`${base}-${base}`, 'one-web'];
    await Promise.all(
      releases.map((name) => succeed(helm(['install', name, `${charts.url}/server-1.0.0.tgz`, '-n', namespace]))),
    );
    const workloads = async () =>
      Object.fromEntries(
        (await kube.list({ apiVersion: 'apps/v1', kind: 'Deployment', namespace })).items.map(({ metadata, spec }) => [
          metadata.name,
          { uid: metadata.uid, spec },
        ]),
      );
    const before = await workloads();

    const foreign = (kind, metadata, spec) => ({ apiVersion: 'packages.glasskube.dev/v1alpha1', kind, metadata, spec });
    const specOf = (name, value) => ({
      packageInfo: { name, version: 'v1.0.0', repositoryName: base },
      values: { word: { value } },
    });
    const apply = async (word) => {
      const f = stream(
        foreign('PackageRepository', { name: base }, { url: server.url }),
        foreign('ClusterPackage', { name: base }, specOf(base, 'hello')),
        foreign('Package', { name: 'one', namespace }, specOf('web', word)),
      );
      const { releases } = JSON.parse(await succeed(davit(['apply', '-f', `${writeFolder({ f })}/f`, '-o', 'json'])));
      return Object.fromEntries(releases.map(({ name, result }) => [name, result.action]));
    };
    const adopted = await apply('hello');
    expect(Object.keys(adopted).sort()).toEqual([...releases, `${base}-manifests`, 'one-manifests'].sort());
    expect(releases.map((name) => adopted[name])).not.toContain('install');
    expect(await workloads()).toEqual(before);
    expect(await apply('bye')).toEqual({
      [releases[0]]: 'none',
      [`${base}-manifests`]: 'none',
      'one-web': 'none',
      'one-manifests': 'upgrade',
    });
    const after = await workloads();
    expect(after['one-app'].spec.template).not.toEqual(before['one-app'].spec.template);
    expect({ ...after, 'one-app': before['one-app'] }).toEqual(before);
  });
});
