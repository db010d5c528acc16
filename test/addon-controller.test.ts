import { afterAll, beforeAll, expect, it } from 'vitest';
import { addon, selector } from './support/addons.ts';
import { startServer } from './support/chart-servers.ts';
import { davit, eventually, kube, newNamespace, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { demoChart, installCrds, startController, Tenant } from './support/controller.ts';

const shard = uniqueName('addons');
let controller;

beforeAll(async () => {
  const [home] = await Promise.all([newNamespace('home'), installCrds()]);
  const flags = ['--shard', shard, '--chart-root', writeFolder(demoChart), '--controller-namespace', home];
  controller = startController([...flags, '--cloud-provider', 'aws', '--allow-source', 'https://charts.example']);
  await controller.logged('reconciling');
});
afterAll(() => controller.stop());

const put = (tenant, name, spec) => tenant.put('Addon', name, { spec: addon(name, spec).spec });
const textOf = async (tenant, name) => (await tenant.get('ConfigMap', name))?.data.text;

async function reaches(tenant, name, phase, reason) {
  const resource = await tenant.until(name, { reason }, 'Ready', 'Addon');
  expect(resource.status.phase).toBe(phase);
  return resource;
}

it.concurrent('is switched by the command, with its profile in the status and its phases in Events', async () => {
  const tenant = await Tenant.create(shard);
  const command = async (...words) =>
    JSON.parse(await succeed(davit(['addon', ...words, '-n', tenant.namespace, '-o', 'json'])));
  const profiles = [
    { name: 'aws', selectors: [selector('KubeProvider', 'Contains', 'aws')], settings: { storageClass: 'gp3' } },
  ];
  const { spec } = await put(tenant, 'web', { profiles, mapping: { storageClass: 'text' } });
  expect((await reaches(tenant, 'web', 'Disabled', 'Disabled')).metadata.finalizers).toBeUndefined();
  expect(await command('enable', 'web', '--wait')).toMatchObject([{ name: 'web', phase: 'Enabled', profile: 'aws' }]);
  const enabled = await tenant.get('Addon', 'web');
  expect(enabled.spec).toEqual({ ...spec, enabled: true });
  expect(enabled.status.settings).toEqual({ storageClass: 'gp3' });
  await tenant.edit('ConfigMap', 'web', { data: { text: 'edited' } });
  await eventually(async () => expect(await textOf(tenant, 'web')).toBe('gp3'));
  await command('disable', 'web', '--wait');
  expect(await textOf(tenant, 'web')).toBeUndefined();
  expect(await command('list')).toMatchObject([{ name: 'web', phase: 'Disabled' }]);
  const reasons = async () => (await tenant.events()).map(({ reason }) => reason);
  await eventually(async () =>
    expect(await reasons()).toEqual(expect.arrayContaining(['Enabling', 'Enabled', 'Disabling', 'Disabled'])),
  );
});

it.concurrent('waits for a missing reference, follows it, and is uninstalled when deleted after a failure', async () => {
  const tenant = await Tenant.create(shard);
  await put(tenant, 'web', { autoInstall: true, valuesFrom: [{ configMap: 'given' }] });
  await reaches(tenant, 'web', 'Enabling', 'ReferenceNotFound');
  await tenant.put('ConfigMap', 'given', { data: { 'values.yaml': 'text: given' } });
  await reaches(tenant, 'web', 'Enabled', 'Deployed');
  await tenant.put('ConfigMap', 'given', { data: { 'values.yaml': 'extra: 3.5' } });
  await reaches(tenant, 'web', 'Failed', 'TemplateExecute');
  expect(await textOf(tenant, 'web')).toBe('given');
  await kube.delete(tenant.ref('Addon', 'web'));
  await tenant.gone('Addon', 'web');
  expect(await textOf(tenant, 'web')).toBeUndefined();
});

it.concurrent('goes on when the annotation waives its requirements', async () => {
  const tenant = await Tenant.create(shard);
  const requirements = [selector('KubeProvider', 'DoesNotContain', 'aws')];
  await put(tenant, 'web', { autoInstall: true, requirements });
  await reaches(tenant, 'web', 'Disabled', 'Disabled');
  await tenant.edit('Addon', 'web', { metadata: { annotations: { 'davit.dev/skip-requirements': 'true' } } });
  await reaches(tenant, 'web', 'Enabled', 'Deployed');
});

it.concurrent('holds back a dependant while it is off, and is not disabled under one', async () => {
  const tenant = await Tenant.create(shard);
  await Promise.all([put(tenant, 'base', {}), put(tenant, 'top', { enabled: true, dependsOn: ['base'] })]);
  await reaches(tenant, 'top', 'Enabling', 'DependencyNotReady');
  await Promise.all([
    put(tenant, 'base', { enabled: true }),
    tenant.release('app', { chart: { path: 'demo' }, dependsOn: ['base'] }),
  ]);
  await Promise.all([reaches(tenant, 'top', 'Enabled', 'Deployed'), tenant.ready('app')]);
  await Promise.all(['base', 'top'].map((name) => tenant.edit('Addon', name, { spec: { enabled: false } })));
  await reaches(tenant, 'top', 'Disabled', 'Disabled');
  expect(JSON.stringify((await reaches(tenant, 'base', 'Disabling', 'InUse')).status)).toContain('/app');
  expect(await textOf(tenant, 'base')).toBe('one');
  await kube.delete(tenant.ref('Release', 'app'));
  await reaches(tenant, 'base', 'Disabled', 'Disabled');
  expect(await textOf(tenant, 'base')).toBeUndefined();
});

it('fetches values only from the allowed sources', async () => {
  const [tenant, server] = await Promise.all([Tenant.create(shard), startServer()]);
  await put(tenant, 'web', { enabled: true, valuesUrls: [`${server.url}/values.yaml`] });
  await reaches(tenant, 'web', 'Failed', 'SourceNotAllowed');
  expect(server.requests).toEqual([]);
});
