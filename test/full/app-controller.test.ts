import { describe, expect, it } from 'vitest';
import { apiVersion } from '../../src/spec/fields.ts';
import { AppTrial, misbehaving, trialChart } from '../support/app-trials.ts';
import { under } from '../support/chart-builder.ts';
import { davit, eventually, kube, succeed, uniqueName, writeFolder } from '../support/cluster.ts';
import { grant, notReady, shareController, Tenant } from '../support/controller.ts';

const root = writeFolder({ ...under('one', trialChart()), ...under('two', trialChart({ version: '2.0.0' })) });
const { shard, home } = await shareController(root);
const rbac = 'rbac.authorization.k8s.io';

/** In the controller's own namespace, or else in a tenant's. */
async function newApp(tenant = new Tenant(home, shard)) {
  const trial = new AppTrial(tenant.namespace);
  const name = uniqueName('notes');
  const put = (kind: string, spec: object) => tenant.put(kind, name, { apiVersion, spec });
  const ref = { apiVersion, kind: 'App', namespace: tenant.namespace, name };
  const platform = (fields = {}) => put('Platform', { ...trial.platformSpec(), ...fields });
  await platform();
  return {
    trial,
    name,
    ref,
    platform,
    put: (spec = {}) => put('App', { owner: trial.owner, platform: name, chart: { path: 'one' }, ...spec }),
    command: (verb: string, ...rest: string[]) => davit(['app', verb, name, '-n', tenant.namespace, ...rest]),
    until: (wanted: object) =>
      eventually(async () => {
        const { metadata, status } = await kube.get(ref);
        expect(status.conditions?.[0]).toMatchObject({ observedGeneration: metadata.generation, ...wanted });
        return status;
      }),
  };
}

describe.concurrent('an App under the controller', () => {
  it('follows its Platform, is stopped without a fight, rolls back, and goes with its resource', async () => {
    const { trial, name, put, until, platform, command } = await newApp();
    await put({ values: { replicas: 2 } });
    expect(await until({ status: 'True' })).toMatchObject({
      state: 'running',
      version: '1.0.0',
      entrances: [{ name: 'web' }],
    });
    await platform({ domain: 'other.test' });
    await eventually(async () => expect((await until({ status: 'True' })).entrances[0].url).toMatch(/\.other\.test$/));
    const file = trial.file(trial.app({ stopped: true }, trialChart(), name));
    expect((await davit(['apply', ...file])).stderr).toContain('a controller manages the App');

    await succeed(command('stop'));
    await until({ status: 'Unknown', reason: 'Stopped' });
    await kube.patch(trial.ref('Deployment'), 'merge', { spec: { replicas: 5 } }, { fieldManager: 'kubectl' });
    await eventually(async () => expect(await trial.replicas()).toBe(0));
    await succeed(command('resume'));
    expect(await trial.replicas()).toBe(2);

    await put({ chart: { path: 'two' } });
    await until({ status: 'True' });
    expect(await succeed(command('rollback'))).toContain('rolled back to version 1.0.0');
    expect(await trial.running()).toBe('web:1.0.0 hello');
    await succeed(davit(['reconcile', `app/${name}`, '-n', home, '--wait']));
    expect(await trial.running()).toBe('web:2.0.0 hello');

    await succeed(command('uninstall'));
    expect([await trial.get('Deployment'), await trial.hasNamespace()]).toEqual([undefined, true]);
    expect(
      (await kube.list({ apiVersion: `${rbac}/v1`, kind: 'RoleBinding', namespace: trial.namespace })).items,
    ).toEqual([]);
  });

  it('stays undone once it is cancelled, until its spec changes', async () => {
    const { trial, name, put, until, command } = await newApp();
    await put({ values: misbehaving('never-ready') });
    await trial.reaches('web:1.0.0');
    expect(await succeed(command('cancel'))).toContain('The install was undone.');
    const { conditions } = await until(notReady('Cancelled'));
    expect(conditions[1].type).toBe('Stalled');
    expect([await trial.hasNamespace(), await trial.record(name)]).toEqual([false, undefined]);
  });

  it('is stopped when it finds no node, and stays so', async () => {
    const { trial, put, until } = await newApp();
    await put({ values: misbehaving('unschedulable'), unschedulableTimeout: '500ms' });
    expect(await until(notReady('Unschedulable', 'kept, and stopped'))).toMatchObject({ state: 'stopped' });
    expect(await trial.replicas()).toBe(0);
  });

  it('refuses a chart that reaches beyond its namespace before any write, until the Platform trusts it', async () => {
    const { trial, name, put, until, platform } = await newApp();
    const role = { apiVersion: `${rbac}/v1`, kind: 'ClusterRole', metadata: { name } };
    await put({ values: { extra: [role] } });
    await until(notReady('NotTrusted', `ClusterRole ${name} belongs to the whole cluster`));
    await put({ values: { peek: { namespace: 'default', name: 'any' } } });
    await until(notReady('NotTrusted', 'it looks up Secret objects in default'));
    const wide = {
      apiVersion: `${rbac}/v1`,
      kind: 'Role',
      metadata: { name },
      rules: [{ apiGroups: [''], resources: ['namespaces'], verbs: ['patch'] }],
    };
    await put({ values: { extra: [role, wide] } });
    await until(
      notReady(
        'NotTrusted',
        `grants patch on namespaces\nIf you trust the chart with the App's own rights, add ${name} to spec.trustedApps`,
      ),
    );
    expect([await trial.hasNamespace(), await trial.record(name)]).toEqual([false, undefined]);
    await platform({ trustedApps: [name] });
    await until({ status: 'True' });
    expect(await kube.get({ ...role, name })).toBeDefined();
  });

  it("has only its tenant's rights, whatever the tenant's Platform trusts", async () => {
    const tenant = await Tenant.create(shard);
    const { trial, name, put, until, platform } = await newApp(tenant);
    await platform({ trustedApps: [name] });
    await put();
    await until(notReady('Forbidden', `system:serviceaccount:${tenant.namespace}:default`));
    expect(await trial.hasNamespace()).toBe(false);
    await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: trial.namespace } });
    await grant(trial.namespace, 'admin', 'default', tenant.namespace);
    await put({ values: { extra: [{ apiVersion: `${rbac}/v1`, kind: 'ClusterRole', metadata: { name } }] } });
    await until(notReady('Forbidden', 'clusterroles'));
    await platform();
    await put();
    await until({ status: 'True' });
  });
});
