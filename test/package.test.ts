import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { apiVersion } from '../src/spec/fields.ts';
import { catalogFiles, sharedDependency } from './support/catalogs.ts';
import { basic, startRepository, startServer } from './support/chart-servers.ts';
import { davit, eventually, helm, kube, newNamespace, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { installCrds, startController, Tenant } from './support/controller.ts';
import { openProxy } from './support/releases.ts';

const configMap = (namespace, name) => kube.get({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name });
const json = async (args) => JSON.parse(await succeed(davit([...args, '-o', 'json'])));
const actions = ({ releases }) => releases.map(({ name, result }) => `${name} ${result.action}`);
const fileOf = (...documents) => `${writeFolder({ f: documents.map((one) => JSON.stringify(one)).join('\n---\n') })}/f`;
const packageOf = (name, spec) => ({ apiVersion, kind: 'Package', metadata: { name }, spec });

test.concurrent('the example installs with its component and dependency, and a second run writes nothing', async () => {
  const [namespace, priorities, folder] = [await newNamespace(), uniqueName('priorities'), writeFolder()];
  // Its cluster-wide names must be this test's own.
  cpSync(resolve(import.meta.dirname, '../examples/catalog'), folder, { recursive: true });
  cpSync(`${folder}/priorities`, `${folder}/${priorities}`, { recursive: true });
  for (const file of [
    'index.yaml',
    'guestbook/v1.0.0+1/package.yaml',
    'guestbook/v1.0.0+1/manifest.yaml',
    `${priorities}/v1.0.0+1/manifest.yaml`,
  ])
    writeFileSync(
      `${folder}/${file}`,
      readFileSync(`${folder}/${file}`, 'utf8').replace(/priorities|web-pages/g, priorities),
    );
  const greeting = 'a "b",\n{{ c }} <no value>\n';
  const add = ['add', 'guestbook', '--name', 'one', '--catalog', folder, '-n', namespace];
  expect((await davit(add)).stderr).toContain('greeting is required');
  expect(actions(await json([...add, '--set', `greeting=${greeting}`, '--set', 'replicas=2']))).toEqual(
    [priorities, 'one-cache', 'one'].map((name) => `${name}-manifests install`),
  );
  expect((await configMap(namespace, 'one-page'))?.data).toEqual({
    'index.html': greeting,
    cache: 'one-cache-server:11211',
  });
  expect(await kube.get({ apiVersion: 'apps/v1', kind: 'Deployment', namespace, name: 'one-web' })).toMatchObject({
    spec: {
      replicas: 2,
      selector: { matchLabels: { 'packages.glasskube.dev/instance': 'one' } },
      template: { spec: { volumes: [{ configMap: { name: 'one-page' } }] } },
    },
  });
  const proxy = await openProxy();
  await succeed(davit(['update', 'one', '-n', namespace], { kubeconfig: proxy.kubeconfig }));
  await succeed(davit(add, { kubeconfig: proxy.kubeconfig }));
  expect(proxy.writes()).toEqual([]);
  expect(actions(await json(['remove', 'one', '-n', namespace]))).toEqual(
    ['one', 'one-cache', priorities].map((name) => `${name}-manifests uninstall`),
  );
});

test.concurrent('a shared dependency suits all dependants, is held while in use and goes with the last', async () => {
  const { namespace, base, path, n } = await sharedDependency();
  const catalog = { apiVersion, kind: 'Catalog', metadata: { name: 'main' }, spec: { path } };
  const file = fileOf(catalog, packageOf('any', {}), packageOf('old', {}));
  expect((await succeed(davit(['render', '-f', file]))).match(/version: v1.1.0/g)).toHaveLength(1);
  await succeed(davit(['apply', '-f', file, ...n]));
  expect((await configMap(namespace, base))?.data).toEqual({ version: 'v1.1.0' });
  const [conflict, held] = await Promise.all([davit(['add', 'next', ...n]), davit(['remove', base, ...n])]);
  expect(conflict.stderr).toContain(`${namespace}/next needs 2.x.x; ${namespace}/old needs 1.x.x`);
  expect(held.stderr).toContain(`${base} is still needed`);
  expect(actions(await json(['remove', 'old', ...n]))).toEqual(['old-manifests uninstall']);
  await succeed(davit(['update', base, ...n]));
  expect((await configMap(namespace, base))?.data).toEqual({ version: 'v2.0.0' });
  await succeed(davit(['delete', '-f', file, ...n]));
  expect(await configMap(namespace, base)).toBeUndefined();
});

test.concurrent('a package and its declared dependency are deleted together, the dependant first', async () => {
  const { base, path, n } = await sharedDependency();
  const file = fileOf(packageOf(base, { catalog: { path } }), packageOf('old', { catalog: { path } }));
  await succeed(davit(['apply', '-f', file, ...n]));
  const { stderr, code } = await davit(['delete', '-f', file, ...n]);
  expect([code, stderr]).toEqual([
    0,
    expect.stringMatching(new RegExp(`old-manifests.*uninstalled[^]*${base}-manifests.*uninstalled`)),
  ]);
});

test.concurrent('dependencies that need each other are each removed once, dependants first', async () => {
  const [namespace, base] = [await newNamespace(), uniqueName('base')];
  const [left, right] = [`${base}-left`, `${base}-right`];
  const needing = (...names) => ({ defaultNamespace: namespace, dependencies: names.map((name) => ({ name })) });
  const files = catalogFiles({
    top: { 'v1.0.0': { ...needing(left, base, right), scope: 'Namespaced' } },
    [left]: { 'v1.0.0': needing(base) },
    [right]: { 'v1.0.0': needing(base) },
    [base]: { 'v1.0.0': needing() },
  });
  await succeed(davit(['add', 'top', '--catalog', writeFolder(files), '-n', namespace]));
  for (const flags of [['--dry-run'], []]) {
    const [first, one, other, ...rest] = actions(await json(['remove', 'top', '-n', namespace, ...flags]));
    expect([first, ...[one, other].sort((a, b) => a.localeCompare(b)), ...rest]).toEqual(
      ['top', left, right, base].map((name) => `${name}-manifests uninstall`),
    );
  }
});

test.concurrent('removing a package that failed takes its dependency along', async () => {
  const resource = { apiGroup: 'v1', kind: 'ConfigMap', name: 'any' };
  const bad = {
    type: 'text',
    defaultValue: 'x',
    targets: [{ resource, patch: { op: 'add', path: '/data/not valid' } }],
  };
  const { namespace, base, path, n } = await sharedDependency({ valueDefinitions: { bad } });
  expect((await davit(['apply', '-f', fileOf(packageOf('any', { catalog: { path } })), ...n])).code).toBe(1);
  expect(await configMap(namespace, base)).toBeDefined();
  await succeed(davit(['remove', 'any', ...n]));
  expect(await configMap(namespace, base)).toBeUndefined();
});

test.concurrent("the controller installs a tenant's package, repairs it, updates it in its range and removes it", async ({
  onTestFinished,
}) => {
  const [tenant] = await Promise.all([Tenant.create(uniqueName('shard')), installCrds()]);
  const { namespace, shard } = tenant;
  const filesUpTo = (...versions) =>
    catalogFiles({ web: Object.fromEntries(versions.map((version) => [version, { scope: 'Namespaced' }])) });
  const root = writeFolder(filesUpTo('v1.0.0'));
  const controller = startController(['--namespace', namespace, '--shard', shard, '--chart-root', root]);
  onTestFinished(async () => {
    await controller.stop();
  });
  const metadata = { name: 'web', namespace, labels: { 'davit.dev/shard': shard } };
  await kube.create({ apiVersion, kind: 'Catalog', metadata, spec: { path: '.' } });
  await kube.create({
    apiVersion,
    kind: 'Package',
    metadata,
    spec: { catalog: { name: 'web' }, version: '1.x', autoUpdate: true, interval: '1s' },
  });
  const reaches = (version) =>
    eventually(
      async () =>
        expect((await configMap(namespace, 'web-web'))?.data, controller.output.stderr).toEqual(version && { version }),
      40_000,
    );
  await reaches('v1.0.0');
  await kube.delete(tenant.ref('ConfigMap', 'web-web'));
  await reaches('v1.0.0');
  cpSync(writeFolder(filesUpTo('v1.0.0', 'v1.1.0', 'v2.0.0')), root, { recursive: true });
  await reaches('v1.1.0');
  await kube.delete({ apiVersion, kind: 'Package', namespace, name: 'web' });
  await reaches(undefined);
});

test("a private catalogue's chart adopts Glasskube's release, with its secret masked; a Helm repository works too", async () => {
  const [namespace, charts, server] = await Promise.all([
    newNamespace(),
    startRepository(),
    startServer({ authorization: basic('u', 'p') }),
  ]);
  const template =
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata: {word: {{ .Values.word | quote }}}';
  await charts.publish('web', '1.0.0', { files: { 'templates/a.yaml': template } });
  const word = { type: 'text', targets: [{ chartName: 'web', patch: { op: 'add', path: '/word' } }] };
  const definition = {
    scope: 'Namespaced',
    manifests: [],
    helm: { repositoryUrl: charts.url, chartName: 'web', chartVersion: '1.0.0' },
    valueDefinitions: { word },
  };
  for (const [path, content] of Object.entries(catalogFiles({ web: { 'v1.0.0+1': definition } })))
    server.paths.set(`/${path}`, content);
  const stringData = { username: 'u', password: 'p', word: 'hush-hush-1' };
  await kube.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 's', namespace }, stringData });
  await succeed(helm(['install', 'a-web', `${charts.url}/web-1.0.0.tgz`, '--set', 'word=old', '-n', namespace]));
  const spec = {
    package: 'web',
    catalog: { url: server.url, secretRef: { name: 's' } },
    settingsFrom: [{ name: 'word', secret: 's', key: 'word' }],
  };
  const flags = ['-f', fileOf(packageOf('a', spec)), '-n', namespace];
  const [plan, found, added] = await Promise.all([
    succeed(davit(['plan', ...flags])),
    json(['search', 'WEB', '--catalog', charts.url]),
    json(['add', 'web', '--catalog', charts.url, '-n', namespace, '-f', fileOf({ word: 'plain' })]),
  ]);
  expect([plan.includes('***'), plan.includes('hush')]).toEqual([true, false]);
  expect([found, actions(added)]).toMatchObject([[{ name: 'web', latestVersion: '1.0.0' }], ['web install']]);
  expect(actions(await json(['apply', ...flags]))).toEqual(['a-web upgrade']);
  expect((await configMap(namespace, 'a-web'))?.data).toEqual({ word: 'hush-hush-1' });
  expect(charts.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});
