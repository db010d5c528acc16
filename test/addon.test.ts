import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { canonicalQuantity } from '../src/kinds/addon/quantity.ts';
import { apply, plan, remove } from '../src/library/resources.ts';
import { addon, kubeBlocksAddon, selector } from './support/addons.ts';
import { startRepository, startServer } from './support/chart-servers.ts';
import { davit, eventually, helm, home, kube, newNamespace, succeed, writeFolder } from './support/cluster.ts';
import { demoChart, Tenant } from './support/controller.ts';
import { documents } from './support/foreign-files.ts';

const directory = writeFolder(demoChart);
const options = { directory, env: { HOME: home } };
const onMars = [selector('KubeProvider', 'Contains', 'mars')];

async function newPlace() {
  const tenant = new Tenant(await newNamespace('addon'), 'none');
  const { namespace } = tenant;
  const placed = (...resources) => resources.map((one) => ({ ...one, metadata: { ...one.metadata, namespace } }));
  const file = join(directory, `${namespace}.yaml`);
  return {
    tenant,
    placed,
    apply: (...resources) =>
      apply(kube, placed(...resources), options).catch((error) => error.result ?? Promise.reject(error)),
    write: (...resources) => writeFileSync(file, documents(...resources)),
    davit: (...words) => davit([...words, '-f', file, '-n', namespace]),
    text: async (name) => (await tenant.get('ConfigMap', name))?.data.text,
  };
}

const phases = ({ resources }) =>
  resources.map(({ name, details, error, status }) => `${name} ${details?.phase ?? error?.code ?? status}`).sort();

it.concurrent('follows its switch, and only enabled: false turns off what runs', async () => {
  const place = await newPlace();
  const unfetched = { chart: { path: 'nowhere' } };
  expect(phases(await place.apply(addon('web', unfetched)))).toEqual(['web Disabled']);
  expect(phases(await place.apply(addon('web', { autoInstall: true })))).toEqual(['web Enabled']);
  expect(phases(await place.apply(addon('web', {})))).toEqual(['web Enabled']);
  expect(phases(await place.apply(addon('web', { autoInstall: true, requirements: onMars })))).toEqual(['web Failed']);
  const off = addon('web', { enabled: false, autoInstall: true, ...unfetched });
  expect((await plan(kube, place.placed(off), options)).releases[0].result.action).toBe('uninstall');
  expect(await place.tenant.history('web')).toEqual(['1 deployed']);
  expect(phases(await place.apply(off))).toEqual(['web Disabled']);
  expect(await place.text('web')).toBeUndefined();
});

it.concurrent('keeps the history of an uninstalled add-on until the add-on is deleted', async () => {
  const place = await newPlace();
  await place.apply(addon('web', { enabled: true }));
  await succeed(helm(['uninstall', 'web', '--keep-history', '-n', place.tenant.namespace]));
  await place.apply(addon('web', { enabled: false }));
  expect(await place.tenant.history('web')).toEqual(['1 uninstalled']);
  await remove(kube, place.placed(addon('web', {})), options);
  expect(await place.tenant.history('web')).toEqual([]);
});

it.concurrent('holds an add-on that is enabled by hand to its requirements too', async () => {
  const place = await newPlace();
  const result = await place.apply(
    addon('auto', { autoInstall: true, requirements: onMars }),
    addon('forced', { enabled: true, requirements: onMars }),
    addon(
      'waived',
      { enabled: true, requirements: onMars },
      { annotations: { 'davit.dev/skip-requirements': 'true' } },
    ),
    addon('version', { autoInstall: true, requirements: [selector('KubeVersion', 'MatchRegex', '^1\\.\\d+\\+?$')] }),
  );
  expect(phases(result)).toEqual(['auto Disabled', 'forced Failed', 'version Enabled', 'waived Enabled']);
  expect(result.resources.find(({ name }) => name === 'forced').error.hint).toContain('davit.dev/skip-requirements');
  expect(await place.text('forced')).toBeUndefined();
});

it.concurrent('is not disabled under a dependant, and goes after one that is disabled with it', async () => {
  const place = await newPlace();
  const pair = (base, top) => [addon('base', { enabled: base }), addon('top', { enabled: top, dependsOn: ['base'] })];
  expect(phases(await place.apply(...pair(false, true)))).toEqual(['base Disabled', 'top dependency-disabled']);
  await place.apply(...pair(true, true));
  const refused = await place.apply(...pair(false, true));
  expect(phases(refused)).toEqual(['base Disabling', 'top skipped']);
  expect(refused.resources[0].error.message).toContain(`used by Addon ${place.tenant.namespace}/top`);
  expect(await place.text('base')).toBe('one');
  const steps = [];
  const onProgress = ({ release, phase }) => /started|succeeded/.test(phase) && steps.push(`${release.name} ${phase}`);
  await apply(kube, place.placed(...pair(false, false)), { ...options, onProgress });
  expect(steps).toEqual(['top started', 'top succeeded', 'base started', 'base succeeded']);
});

it.concurrent('leaves alone a release that belongs to another resource', async () => {
  const place = await newPlace();
  await place.apply({ ...addon('other', { releaseName: 'web' }), kind: 'Release' });
  expect(phases(await place.apply(addon('web', { enabled: false })))).toEqual(['web Disabled']);
  expect(await place.text('web')).toBe('one');
});

it('merges URLs under the other values, waits for a missing key, and masks what a Secret gave', async () => {
  const [place, server] = await Promise.all([newPlace(), startServer()]);
  server.paths.set('/values.yaml', 'a: url\nb: url\ntext: url\n');
  await place.tenant.put('ConfigMap', 'given', { data: { 'values.yaml': 'b: map\ntext: map\n' } });
  const valuesFrom = [{ configMap: 'given' }, { secret: 'given' }];
  const resources = place.placed(
    addon('web', { enabled: true, valuesUrls: [`${server.url}/values.yaml`], valuesFrom }),
  );
  await expect(apply(kube, resources, { ...options, timeoutMs: 200 })).rejects.toMatchObject({
    code: 'reference-not-found',
  });
  const waits = [];
  const applying = apply(kube, resources, {
    ...options,
    onProgress: ({ phase, message }) => phase === 'waiting' && waits.push(message),
  });
  await eventually(() => expect(waits[0]).toContain('of Secret'));
  await place.tenant.put('Secret', 'given', { stringData: { other: '' } });
  await eventually(() => expect(waits).toHaveLength(2));
  await place.tenant.put('Secret', 'given', { stringData: { 'values.yaml': 'text: open sesame' } });
  await applying;
  const values = await succeed(helm(['get', 'values', 'web', '-n', place.tenant.namespace, '-o', 'json']));
  expect(JSON.parse(values)).toEqual({ a: 'url', b: 'map', text: 'open sesame' });
  await place.tenant.put('Secret', 'given', { stringData: { 'values.yaml': 'text: shut sesame' } });
  const planned = await plan(kube, resources, options);
  expect(planned.releases[0].result.action).toBe('upgrade');
  expect(JSON.stringify(planned)).not.toContain('sesame');
});

it.concurrent('renders, lists and switches the add-ons of a file', async () => {
  const place = await newPlace();
  const profiles = [
    { name: 'earth', settings: { storageClass: 'blue' } },
    { name: 'mars', selectors: onMars, settings: { storageClass: 'red' } },
  ];
  place.write(
    addon('base', { autoInstall: true, profiles, mapping: { storageClass: 'text' } }),
    addon('top', { dependsOn: ['base'] }),
    addon('aside', { enabled: true }),
  );
  const [rendered, unknown] = await Promise.all([
    place.davit('render', '--cloud-provider', 'mars'),
    place.davit('addon', 'enable', 'tpo'),
  ]);
  expect(rendered).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('"red"'),
    stderr: expect.stringContaining('/top is left out'),
  });
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('no Addon named tpo') });
  await succeed(place.davit('addon', 'enable', 'top'));
  expect(await Promise.all(['base', 'top', 'aside'].map(place.text))).toEqual(['blue', 'one', undefined]);
  const [listed, refused] = await Promise.all([
    succeed(place.davit('addon', 'list', '-o', 'json')),
    place.davit('addon', 'disable', 'base'),
  ]);
  expect(Object.fromEntries(JSON.parse(listed).map((row) => [row.name, row]))).toMatchObject({
    base: { phase: 'Enabled', profile: 'earth' },
    top: { phase: 'Enabled' },
    aside: { phase: 'Disabled', message: 'apply would enable it' },
  });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('is not disabled while it is used') });
  await succeed(place.davit('delete'));
  expect(await place.text('base')).toBeUndefined();
});

it('adopts the release of a KubeBlocks Addon as Helm installed it', async () => {
  const [place, repository] = await Promise.all([newPlace(), startRepository()]);
  const template =
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: db}\ndata: {text: {{ toJson .Values | quote }}, type: {{ kindOf .Values.count }}}';
  await repository.publish('db', '1.0.0', { files: { 'templates/all.yaml': template } });
  const url = `${repository.url}/db-1.0.0.tgz`;
  const tolerations = '[{"key":"db","tolerationSeconds":60}]';
  const flags = ['--set', 'mode=fast', '--set', 'count=2,cpu=500m', '--set-json', `tolerations=${tolerations}`];
  await succeed(helm(['upgrade', '--install', 'kb-addon-db', url, '-n', place.tenant.namespace, ...flags]));
  const before = await place.tenant.get('ConfigMap', 'db');
  const valuesMapping = {
    valueMap: { replicaCount: 'count' },
    jsonMap: { tolerations: 'tolerations' },
    resources: { cpu: { requests: 'cpu' } },
  };
  const spec = {
    helm: { chartLocationURL: url, installValues: { setValues: ['mode=fast'] }, valuesMapping },
    defaultInstallValues: [{ replicas: 2, tolerations, resources: { requests: { cpu: '0.5' } } }],
  };
  place.write(kubeBlocksAddon(spec, { annotations: { 'addon.kubeblocks.io/kubeblocks-version': '>=9' } }));
  expect(await succeed(place.davit('apply'))).toMatch(/kb-addon-db .* unchanged/);
  expect(await place.tenant.history('kb-addon-db')).toEqual(['1 deployed']);
  expect(await place.tenant.get('ConfigMap', 'db')).toEqual(before);
});

it('minds the version of KubeBlocks, and its Clusters, where they exist', async () => {
  const place = await newPlace();
  const { namespace } = place.tenant;
  const labels = { 'app.kubernetes.io/name': 'kubeblocks', 'app.kubernetes.io/version': '0.9.3' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'manager', image: 'manager:1' }] } };
  const deployment = await place.tenant.put('Deployment', 'kubeblocks', {
    metadata: { name: 'kubeblocks', namespace, labels },
    spec: { replicas: 0, selector: { matchLabels: labels }, template },
  });
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    name: 'clusters.apps.kubeblocks.io',
  };
  const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
  const names = { kind: 'Cluster', plural: 'clusters' };
  await kube.apply({
    apiVersion: crd.apiVersion,
    kind: crd.kind,
    metadata: { name: crd.name },
    spec: { group: 'apps.kubeblocks.io', scope: 'Namespaced', names, versions },
  });
  onTestFinished(() =>
    Promise.all([kube.delete(crd), kube.delete(place.tenant.ref('Deployment', deployment.metadata.name))]),
  );
  const needing = (version) => addon(namespace, { autoInstall: true, kubeBlocks: { version } });
  expect((await place.apply(needing('>=1.0.0'))).resources[0].error.message).toBe(
    'it needs KubeBlocks >=1.0.0, and this cluster runs 0.9.3',
  );
  expect(phases(await place.apply(needing('>=0.9.0')))).toEqual([`${namespace} Enabled`]);

  const cluster = { apiVersion: 'apps.kubeblocks.io/v1', kind: 'Cluster' };
  await eventually(async () =>
    expect((await kube.discover({ refresh: true })).find(cluster.apiVersion, 'Cluster')).toBeDefined(),
  );
  await kube.create({
    ...cluster,
    metadata: { name: 'orders', namespace, labels: { 'clusterdefinition.kubeblocks.io/name': namespace } },
  });
  const removal = () => remove(kube, place.placed(needing('*')), options);
  await expect(removal()).rejects.toThrow(`used by Cluster ${namespace}/orders`);
  await kube.delete({ ...cluster, namespace, name: 'orders' });
  expect(phases(await removal())).toEqual([`${namespace} Disabled`]);
});

it.concurrent('writes quantities as the API server does', async () => {
  const given = [
    '0.5',
    '1000m',
    '2000',
    '1.5Gi',
    '1024Mi',
    '0.1Ki',
    '1.1Ki',
    '1000Ki',
    '1.50',
    '12e6',
    '1.5e2',
    '10e2',
    '1e-1',
    '0.0',
    '0.0Gi',
    '.25k',
    '1100M',
  ];
  const volumes = given.map((sizeLimit, index) => ({ name: `size${index}`, emptyDir: { sizeLimit } }));
  const template = { spec: { containers: [{ name: 'none', image: 'none:1' }], volumes } };
  const metadata = { name: 'sizes', namespace: 'default' };
  const stored = await kube.create({ apiVersion: 'v1', kind: 'PodTemplate', metadata, template }, { dryRun: true });
  expect(given.map(canonicalQuantity)).toEqual(stored.template.spec.volumes.map(({ emptyDir }) => emptyDir.sizeLimit));
});
