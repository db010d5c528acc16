import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chartYaml, startRepository } from './support/chart-servers.ts';
import { davit, helm, kube, newNamespace, succeed, writeFolder } from './support/cluster.ts';
import { applicationGroup, documents, fluxChart, fluxSource, helmRelease, shortHash } from './support/foreign-files.ts';
import { configMap, deployment, secret } from './support/releases.ts';

/** Any new revision restarts its pod and replaces its password. */
const files = {
  'values.yaml': 'replicas: 1\n',
  'templates/server.yaml': JSON.stringify(
    deployment('{{ .Release.Name }}', { image: 'app:{{ .Release.Revision }}', spec: { replicas: 0 } }),
  ),
  'templates/password.yaml': JSON.stringify(secret('{{ .Release.Name }}', { password: '{{ randAlphaNum 12 }}' })),
  'templates/values.yaml':
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata: {all: {{ toJson .Values | quote }}}\n',
};

async function serveChart() {
  const repository = await startRepository();
  await repository.publish('web', '1.0.0', { files });
  return repository.url;
}

/** What changes whenever one of the release's objects is written or made again. */
function stateOf(name, namespace) {
  return Promise.all(
    [deployment(name), secret(name, {}), configMap(name)].map(async ({ apiVersion, kind }) => {
      const { metadata, spec, data } = await kube.get({ apiVersion, kind, namespace, name });
      return { uid: metadata.uid, generation: metadata.generation, spec, data };
    }),
  );
}

async function actionsOf(args, options) {
  const { releases } = JSON.parse(await succeed(davit([...args, '-o', 'json'], options)));
  return releases.map(({ name, result }) => `${name} ${result.action} ${result.revision}`);
}

test('a release under Flux names is adopted, then upgraded and deleted where Flux keeps its records', async () => {
  const [url, home, target] = await Promise.all([serveChart(), newNamespace('flux'), newNamespace('apps')]);
  const name = `${target}-web`;
  const set = 'replicas=3,db.pin=secret-pin,db.hosts={a,b},env[0].name=A,env[0].value=b';
  await succeed(helm(['install', name, 'web', '--repo', url, '-n', target, '--set', set, '--set-string', 'zone=7']));
  // Helm's command line cannot keep a record in another namespace, as Flux does through Helm's library.
  const record = { apiVersion: 'v1', kind: 'Secret', name: `sh.helm.release.v1.${name}.v1` };
  const stored = await kube.get({ ...record, namespace: target });
  await kube.create({ ...stored, metadata: { name: record.name, namespace: home, labels: stored.metadata.labels } });
  await kube.delete({ ...record, namespace: target });
  const settings = configMap('settings', { n: '3', zone: '"7"', hosts: '{a,b}', env: 'b' });
  for (const object of [settings, secret('db', { 'values.yaml': 'db: {pin: secret-pin}' })])
    await kube.create({ ...object, metadata: { ...object.metadata, namespace: home } });
  const paths = { n: 'replicas', zone: 'zone', hosts: 'db.hosts', env: 'env[0].value' };
  const valuesFrom = [
    { kind: 'Secret', name: 'db' },
    ...Object.entries(paths).map(([valuesKey, targetPath]) => ({
      kind: 'ConfigMap',
      name: 'settings',
      valuesKey,
      targetPath,
    })),
  ];
  const spec = { targetNamespace: target, valuesFrom, values: { env: [{ name: 'A', value: 'unset' }] } };
  const flux = {
    'release.yaml': documents(helmRelease(spec, { namespace: undefined })),
    'source.yaml': documents(fluxSource('HelmRepository', { url }, { namespace: undefined })),
  };
  const before = await stateOf(name, target);

  const imported = await succeed(davit(['import', writeFolder(flux), '-n', home]));
  expect(await actionsOf(['apply', '-f', '-', '-n', home], { input: imported })).toEqual([`${name} none 1`]);
  expect(await stateOf(name, target)).toEqual(before);

  const edited = writeFolder({
    ...flux,
    'settings.yaml': documents(configMap('settings', { ...settings.data, n: '4' })),
  });
  expect(await actionsOf(['apply', '-f', edited, '-n', home])).toEqual([`${name} upgrade 2`]);
  expect(JSON.parse((await stateOf(name, target))[2].data.all)).toMatchObject({ replicas: 4, zone: '7' });
  const records = async (namespace) =>
    (await kube.list({ apiVersion: 'v1', kind: 'Secret', namespace, labelSelector: 'owner=helm' })).items.length;
  expect([await records(home), await records(target)]).toEqual([2, 0]);

  await succeed(davit(['delete', '-f', edited, '-n', home]));
  expect(await records(home)).toBe(0);
  expect(await kube.get({ apiVersion: 'apps/v1', kind: 'Deployment', namespace: target, name })).toBeUndefined();
});

test('a release under Orkestra names is adopted from the ApplicationGroup itself', async () => {
  const [url, namespace] = await Promise.all([serveChart(), newNamespace('orkestra')]);
  await succeed(helm(['install', 'web', 'web', '--repo', url, '-n', namespace, '--set', 'replicas=2']));
  const before = await stateOf('web', namespace);
  const release = { targetNamespace: namespace, values: { replicas: 2 } };
  const group = applicationGroup([{ name: 'front', spec: { chart: { url, name: 'web', version: 'v1' }, release } }]);
  expect(await actionsOf(['apply', '-f', '-', '-n', namespace], { input: documents(group) })).toEqual(['web none 1']);
  expect(await stateOf('web', namespace)).toEqual(before);
});

test('a split application has the release names that Orkestra gave its subcharts', async () => {
  const repository = await startRepository();
  const subchart = {
    'charts/ui/Chart.yaml': chartYaml('ui', '1.0.0'),
    'charts/ui/templates/a.yaml': JSON.stringify(configMap('ui')),
  };
  await repository.publish('web', '1.0.0', { files: { ...files, ...subchart } });
  const spec = { chart: { url: repository.url, name: 'web' }, release: {}, subcharts: [{ name: 'ui' }] };
  const input = documents(applicationGroup([{ name: 'front', spec }]));
  const { releases } = JSON.parse(await succeed(davit(['render', '-f', '-', '-o', 'json'], { input })));
  expect(releases.map(({ name }) => name)).toEqual([`${shortHash('front', 10)}-ui`, 'web']);
});

test('render takes values from a ConfigMap in the files, and never from a Secret', async () => {
  const valuesFrom = [
    { kind: 'ConfigMap', name: 'settings' },
    { kind: 'Secret', name: 'db', valuesKey: 'pin', targetPath: 'pin' },
  ];
  const folder = writeFolder({
    'all.yaml': documents(
      helmRelease({ chart: fluxChart({ version: '1.x' }), valuesFrom }),
      fluxSource('HelmRepository', { url: await serveChart() }),
      configMap('settings', { 'values.yaml': 'colour: teal' }),
      secret('db', { pin: 'hunter2' }),
    ),
    'kustomization.yaml': 'namespace: shop\nresources: [all.yaml]\n',
  });
  const { code, stdout, stderr } = await davit(['render', '-f', folder, '-n', 'shop']);
  expect(stderr).toContain(`${join(folder, 'kustomization.yaml')} is not run`);
  expect(stdout).toMatch(/teal.*PLACEHOLDER-db-pin/);
  expect(stdout + stderr).not.toContain('hunter2');
  expect(code).toBe(0);
});
