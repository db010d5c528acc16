import { describe, expect, it } from 'vitest';
import { basic, startRepository } from './support/chart-servers.ts';
import { eventually, kube, kubectl, newNamespace, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { demoChart, notReady, shareController, Tenant } from './support/controller.ts';

const chart = { path: 'demo' };
const { shard, home, controller } = await shareController(writeFolder(demoChart));
const newTenant = () => Tenant.create(shard);
const versionOf = async (tenant, kind, name) => Number((await tenant.get(kind, name)).metadata.resourceVersion);

describe.concurrent('dependsOn', () => {
  it('orders installs along a chain, and names a cycle', async () => {
    const tenant = await newTenant();
    const names = ['a', 'b', 'c', 'd', 'e'];
    for (const index of [4, 3, 2, 1]) await tenant.release(names[index], { chart, dependsOn: [names[index - 1]] });
    await tenant.until('b', notReady('DependencyNotReady', 'does not exist'));
    await tenant.release('a', { chart, dependsOn: ['e'] });
    await tenant.until(
      'c',
      { reason: 'DependencyCycle', message: expect.stringMatching(/\/c -> .*\/b -> .*\/c$/) },
      'Stalled',
    );
    await tenant.release('a', { chart });
    await tenant.ready('e');
    const versions = await Promise.all(names.map((name) => versionOf(tenant, 'ConfigMap', name)));
    expect(versions).toEqual(versions.toSorted((a, b) => a - b));
  });

  it('orders upgrades, whether specs or shared values change', async () => {
    const tenant = await newTenant();
    const hooks = { 'pre-upgrade': { 'sandbox.davit.dev/run-time': '1s' } };
    const shared = { chart, valuesFrom: [{ configMap: 'values' }] };
    const expectOrder = async (text) => {
      await tenant.shows('app', text);
      expect(await tenant.text('migration')).toBe(text);
      expect(await versionOf(tenant, 'ConfigMap', 'migration')).toBeLessThan(
        await versionOf(tenant, 'ConfigMap', 'app'),
      );
      await tenant.ready('app');
    };
    await tenant.put('ConfigMap', 'values', { data: { 'values.yaml': 'text: one' } });
    await tenant.release('migration', { ...shared, values: { hooks } });
    await tenant.release('app', { ...shared, dependsOn: ['migration'] });
    await tenant.ready('app');
    await tenant.edit('ConfigMap', 'values', { data: { 'values.yaml': 'text: two' } });
    await expectOrder('two');
    await Promise.all(
      ['app', 'migration'].map((name) => tenant.edit('Release', name, { spec: { values: { text: 'three' } } })),
    );
    await expectOrder('three');
  });

  it('holds a dependency until its dependant is really gone', async () => {
    const tenant = await newTenant();
    await tenant.release('operator', { chart });
    await tenant.release('app', { chart, dependsOn: ['operator'] });
    await tenant.ready('app');
    await tenant.edit('ConfigMap', 'app', { metadata: { finalizers: ['example.com/operator'] } });
    await kube.delete(tenant.ref('Release', 'operator'));
    await kube.delete(tenant.ref('Release', 'app'));
    await tenant.until('app', notReady('Deleting', 'example.com/operator'));
    await tenant.until('operator', notReady('InUse', '/app'));
    expect(await tenant.history('operator')).toEqual(['1 deployed']);
    await tenant.edit('ConfigMap', 'app', { metadata: { finalizers: null } });
    await tenant.gone('Release', 'operator');
    expect(await tenant.get('ConfigMap', 'operator')).toBeUndefined();
  });
});

describe.concurrent('a tenant', () => {
  it('starts with no rights, and is told the command that grants them', async () => {
    const tenant = new Tenant(await newNamespace(), shard);
    await Promise.all(['web', 'never'].map((name) => tenant.release(name, { chart })));
    await tenant.until('never', notReady('Forbidden'));
    await kube.delete(tenant.ref('Release', 'never'));
    await tenant.gone('Release', 'never');
    const { status } = await tenant.until('web', notReady('Forbidden', 'needs a RoleBinding'));
    await succeed(kubectl(/kubectl (.*)/.exec(status.conditions[0].message)[1].split(' ')));
    await tenant.ready('web');
  });

  it("reaches nothing of another namespace or of the controller's disk", async () => {
    const [tenant, other] = await Promise.all([newTenant(), newTenant()]);
    await other.put('ConfigMap', 'private', { data: { text: 'not yours' } });
    const attempts = {
      target: [{ chart, targetNamespace: other.namespace }, 'Forbidden'],
      lookup: [{ chart, values: { peek: { namespace: other.namespace, name: 'private' } } }, 'Forbidden'],
      depends: [{ chart, dependsOn: [`${other.namespace}/web`] }, 'Forbidden'],
      file: [{ chart, valuesFrom: [{ file: 'demo/values.yaml' }] }, 'InvalidResource'],
      path: [{ chart: { path: '../elsewhere' } }, 'SourceNotAllowed'],
    };
    for (const [name, [spec]] of Object.entries(attempts)) await tenant.release(name, spec);
    for (const [name, [, reason]] of Object.entries(attempts)) await tenant.until(name, notReady(reason));
    expect(await other.get('ConfigMap', 'target')).toBeUndefined();
    await Promise.all(Object.keys(attempts).map((name) => kube.delete(tenant.ref('Release', name))));

    const administrator = new Tenant(home, shard);
    await administrator.release('account', { ...attempts.target[0], serviceAccountName: 'default' });
    await administrator.release('target', attempts.target[0]);
    await administrator.until('account', notReady('Forbidden'));
    await kube.delete(administrator.ref('Release', 'account'));
    await other.shows('target', 'one');
  });

  it('finds no secret value in status, Events or the log', async () => {
    const tenant = await newTenant();
    const secret = uniqueName('Hunter_Two');
    await tenant.put('Secret', 'login', { stringData: { word: secret } });
    const valuesFrom = [{ secret: 'login', key: 'word', targetPath: 'hooks.pre-install.sandbox\\.davit\\.dev/log' }];
    const hooks = { 'pre-install': { 'sandbox.davit.dev/exit-code': '1' } };
    await tenant.release('web', { chart, valuesFrom, values: { hooks } });
    const resource = await tenant.until('web', { status: 'False', message: expect.stringContaining('***') });
    const events = await eventually(async () => (await tenant.events())[0].message);
    expect(JSON.stringify([resource, events, controller.output])).not.toContain(secret);
    await kube.delete(tenant.ref('Release', 'web'));
  });

  it('can have its namespace deleted: what its rights still reach goes, and the rest is reported', async () => {
    const tenant = await newTenant();
    const { namespace } = tenant;
    const apiGroup = 'rbac.authorization.k8s.io';
    const clusterWide = (kind, name, fields) => ({ apiVersion: `${apiGroup}/v1`, kind, metadata: { name }, ...fields });
    const [mine, stranded] = [`${namespace}-mine`, `${namespace}-stranded`];
    const rights = (verbs, resourceNames) => ({
      apiGroups: [apiGroup],
      resources: ['clusterroles'],
      verbs,
      resourceNames,
    });
    const role = clusterWide('ClusterRole', namespace, {
      rules: [rights(['get', 'create', 'patch']), rights(['delete'], [mine])],
    });
    const subjects = [{ kind: 'ServiceAccount', name: 'default', namespace }];
    const binding = clusterWide('ClusterRoleBinding', namespace, {
      roleRef: { apiGroup, kind: 'ClusterRole', name: namespace },
      subjects,
    });
    await Promise.all([kube.create(role), kube.create(binding)]);
    const extra = [mine, stranded].map((name) => clusterWide('ClusterRole', name));
    await tenant.release('web', { chart, values: { extra, hooks: { 'pre-delete': {} } } });
    await tenant.ready('web');
    await kube.delete({ apiVersion: 'v1', kind: 'Namespace', name: namespace });
    await tenant.gone('Release', 'web');
    const refs = [...extra, role, binding].map((object) => ({ ...object, ...object.metadata }));
    expect(await Promise.all(refs.map((ref) => kube.delete(ref)))).toEqual(['absent', 'deleted', 'deleted', 'deleted']);
    await controller.logged(`Release ${namespace}/web had no right to delete ClusterRole ${stranded}`);
  });
});

it("follows a version range with one tenant's login, and serves another nothing from the cache", async () => {
  const [tenant, other] = await Promise.all([newTenant(), newTenant()]);
  const repository = await startRepository({ authorization: basic('shop', 'open-sesame') });
  const files = { 'templates/all.yaml': demoChart['demo/templates/all.yaml'] };
  await repository.publish('web', '1.0.0', { files });
  const auths = { [repository.host]: { auth: btoa('shop:open-sesame') } };
  await tenant.put('Secret', 'pull', { stringData: { '.dockerconfigjson': JSON.stringify({ auths }) } });
  const source = { repository: repository.url, name: 'web', version: '^1' };
  await tenant.release('web', { chart: { ...source, secretRef: { name: 'pull' } }, interval: '500ms' });
  await tenant.until('web', { status: 'True', message: expect.stringContaining('web 1.0.0') });
  await other.release('web', { chart: source });
  await other.until('web', { status: 'False', message: expect.stringContaining('401') });
  await repository.publish('web', '2.0.0', { files });
  await repository.publish('web', '1.1.0', { files });
  await tenant.until('web', { status: 'True', message: expect.stringContaining('web 1.1.0') });
});
