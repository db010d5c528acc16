import { cpSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { catalogFiles } from './support/catalogs.ts';
import { under } from './support/chart-builder.ts';
import { davit, eventually, helm, kube, kubectl, newNamespace, succeed, writeFolder } from './support/cluster.ts';
import {
  demoChart,
  grant,
  notReady,
  shareController,
  startController,
  Tenant,
  tenantAlone,
} from './support/controller.ts';
import { openProxy } from './support/releases.ts';

const chart = { path: 'demo' };
const neverReady = { 'sandbox.davit.dev/never-ready': 'true' };
const claim = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name: 'data' },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
};
const root = writeFolder({
  ...demoChart,
  ...under('catalog', catalogFiles({ tool: { 'v1.0.0': { scope: 'Namespaced' } } })),
  'fork/Chart.yaml': 'apiVersion: v2\nname: fork\nversion: 0.1.0\n',
  'fork/values.yaml': demoChart['demo/values.yaml'],
  'fork/templates/all.yaml': demoChart['demo/templates/all.yaml'],
});
const { shard, controller } = await shareController(root);
const newTenant = () => Tenant.create(shard);

it.concurrent.for([
  ['Addon', { chart, enabled: true }],
  ['Catalog', { path: 'catalog' }],
  ['Package', { catalog: { path: 'catalog' } }],
])('leaves no record of a deleted %s whose spec is invalid', async ([kind, spec]) => {
  const tenant = await newTenant();
  const records = async () => (await kube.list(tenant.ref('Secret', ''))).items;
  await tenant.put(kind, 'tool', { spec });
  await tenant.until('tool', { status: 'True' }, 'Ready', kind);
  expect(await records()).not.toEqual([]);
  await tenant.edit(kind, 'tool', { spec: { interval: 'soon' } });
  await tenant.until('tool', { reason: 'InvalidResource' }, 'Ready', kind);
  await kube.delete(tenant.ref(kind, 'tool'));
  await tenant.gone(kind, 'tool');
  expect(await records()).toEqual([]);
});

describe.concurrent('a Release', () => {
  it('is installed, upgraded and uninstalled, as kubectl and Helm see it', async () => {
    const tenant = await newTenant();
    const inNamespace = ['--namespace', tenant.namespace];
    await tenant.release('web', { chart, values: { web: { replicas: 1 }, extra: [claim] } });
    await succeed(
      kubectl(['wait', 'releases.davit.dev/web', '--for=condition=Ready', '--timeout=90s', ...inNamespace]),
    );
    expect((await tenant.get('Deployment', 'web')).status.readyReplicas).toBe(1);
    await tenant.release('web', { chart, values: { text: 'two', extra: [claim] } });
    const { status } = await tenant.ready('web');
    expect(status.conditions.map(({ type }) => type)).toEqual(['Ready']);
    expect(status).toMatchObject({ observedGeneration: 2, releases: [{ name: 'web', revision: 2, chart: 'demo' }] });
    expect(await tenant.text('web')).toBe('two');
    expect(await succeed(helm(['get', 'values', 'web', ...inNamespace]))).toContain('text: two');

    await kube.delete(tenant.ref('Release', 'web'));
    await tenant.gone('Release', 'web');
    expect(await tenant.history('web')).toEqual([]);
    expect(await tenant.get('ConfigMap', 'web')).toBeUndefined();
    expect(await tenant.get('PersistentVolumeClaim', 'data')).toBeDefined();
    await eventually(async () =>
      expect((await tenant.events()).map(({ reason }) => String(reason)).sort()).toEqual([
        'Installed',
        'Uninstalled',
        'Upgraded',
      ]),
    );
  });

  it('recovers unaided once a withheld right is granted, and wrote nothing meanwhile', async () => {
    const tenant = new Tenant(await newNamespace(), shard);
    const binding = await grant(tenant.namespace);
    await tenant.release('web', { chart });
    await tenant.ready('web');
    await kube.delete({ ...binding, ...binding.metadata });
    const asTenant = kube.impersonate(`system:serviceaccount:${tenant.namespace}:default`);
    await eventually(() => expect(asTenant.get(tenant.ref('ConfigMap', 'web'))).rejects.toThrow('forbidden'));
    await tenant.release('web', { chart, values: { text: 'two' } });
    await tenant.until('web', notReady('Forbidden'));
    await tenant.until('web', { status: 'True', reason: 'Retrying' }, 'Reconciling');
    await grant(tenant.namespace);
    await tenant.ready('web');
    expect(await tenant.history('web')).toEqual(['1 superseded', '2 deployed']);
  });

  it('is rolled back and retried after a failed test, with its history bounded', async () => {
    const tenant = await newTenant();
    const passes = { 'sandbox.davit.dev/log': 'fine' };
    const spec = (text, test) => ({ chart, runTests: true, historyLimit: 3, values: { text, hooks: { test } } });
    await tenant.release('web', spec('one', passes));
    await tenant.ready('web');
    expect((await tenant.get('Pod', 'web-test')).status.phase).toBe('Succeeded');
    await tenant.release('web', spec('two', { 'sandbox.davit.dev/exit-code': '3' }));
    await tenant.until('web', notReady('HookFailed', 'rolled back to revision'));
    await eventually(async () =>
      expect(await tenant.history('web')).toEqual(['3 superseded', '4 failed', '5 deployed']),
    );
    await tenant.release('web', spec('three', passes));
    await tenant.ready('web');
    expect(await tenant.text('web')).toBe('three');
  });

  it('leaves a doomed wait for a new spec, with no rollback between', async () => {
    const tenant = await newTenant();
    const spec = (web) => ({ chart, timeout: '30m', values: { web } });
    await tenant.release('web', spec({ replicas: 1 }));
    await tenant.ready('web');
    await tenant.release('web', spec({ replicas: 1, pod: neverReady }));
    await tenant.until('web', notReady('Progressing', 'Deployment'));
    await tenant.release('web', spec({ replicas: 1, image: 'web:2' }));
    await tenant.ready('web');
    expect(await tenant.history('web')).toEqual(['1 superseded', '2 failed', '3 deployed']);
  });

  it('is upgraded in place to a chart of another name, and no edit uninstalls it', async () => {
    const tenant = await newTenant();
    await tenant.release('db', { chart });
    await tenant.ready('db');
    const { uid } = (await tenant.get('ConfigMap', 'db')).metadata;
    await tenant.release('db', { chart: { path: 'fork' } });
    await tenant.until('db', { status: 'True', message: expect.stringContaining('Revision 2, of fork') });
    await tenant.release('db', { chart, releaseName: 'other' });
    await tenant.ready('db');
    expect((await tenant.get('ConfigMap', 'db')).metadata.uid).toBe(uid);
    await eventually(async () => expect((await tenant.events()).map(({ reason }) => reason)).toContain('ReleaseLeft'));
  });

  it('keeps its generated password through reconciles, a repair and the loss of its record', async () => {
    const tenant = await newTenant();
    await tenant.release('db', { chart, values: { password: true, hooks: { 'pre-install': {} } } });
    await tenant.ready('db');
    const [secret, hook] = await Promise.all([tenant.get('Secret', 'db'), tenant.get('Pod', 'db-pre-install')]);
    for (let round = 1; round <= 20; round++) {
      await tenant.edit('Release', 'db', { spec: { timeout: `${round}h` } });
      await tenant.ready('db');
    }
    expect(await tenant.get('Secret', 'db')).toEqual(secret);
    await kube.delete(tenant.ref('Secret', 'db'));
    await eventually(async () => expect((await tenant.get('Secret', 'db')).data).toEqual(secret.data));
    expect(await tenant.history('db')).toEqual(['1 deployed']);

    await kube.delete(tenant.ref('Secret', 'sh.helm.release.v1.db.v1'));
    await eventually(async () => expect(await tenant.history('db')).toEqual(['1 deployed']));
    await tenant.ready('db');
    expect((await tenant.get('Secret', 'db')).data).toEqual(secret.data);
    expect((await tenant.get('Pod', 'db-pre-install')).metadata.uid).toBe(hook.metadata.uid);
  });

  it('follows the keys of valuesFrom that it uses, failed or not', async () => {
    const tenant = await newTenant();
    await tenant.release('web', { chart, timeout: '30m', valuesFrom: [{ configMap: 'values' }] });
    await tenant.until('web', notReady('ReferenceNotFound'));
    await tenant.put('ConfigMap', 'values', { data: { 'values.yaml': JSON.stringify({ web: { pod: neverReady } }) } });
    await tenant.until('web', notReady('Progressing', 'Deployment'));
    await tenant.edit('ConfigMap', 'values', { data: { unused: 'x' } });
    await new Promise((resolve) => setTimeout(resolve, 1500));
    expect(await tenant.history('web')).toEqual(['1 pending-install']);
    await tenant.edit('ConfigMap', 'values', { data: { 'values.yaml': 'text: fixed' } });
    await tenant.ready('web');
    expect(await tenant.text('web')).toBe('fixed');
    for (let edit = 1; edit <= 20; edit++)
      await tenant.edit('ConfigMap', 'values', { data: { 'values.yaml': `text: edit ${edit}` } });
    await tenant.shows('web', 'edit 20');
    expect((await tenant.ready('web')).status.releases[0].revision).toBeLessThan(8);
  });

  it('is suspended, resumed and reconciled by command', async () => {
    const tenant = await newTenant();
    const run = (...args) => davit([...args, '--namespace', tenant.namespace]);
    await tenant.release('web', { chart });
    await tenant.ready('web');
    await succeed(run('suspend', 'web', '--wait'));
    await tenant.edit('ConfigMap', 'web', { data: { text: 'by hand' } });
    await tenant.edit('Release', 'web', { spec: { timeout: '1m' } });
    await tenant.until('web', { status: 'Unknown', reason: 'Suspended' });
    expect((await run('reconcile', 'web')).stderr).toContain('is suspended');
    expect(await tenant.text('web')).toBe('by hand');
    expect(await succeed(run('resume', 'release/web', '--wait'))).toContain('deployed and healthy');
    expect(await tenant.text('web')).toBe('one');
    await tenant.edit('Release', 'web', { spec: { chart: { path: 'absent' } } });
    expect(await run('reconcile', 'web', '--wait')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('absent'),
    });
  });

  it('sees a chart that changed just before davit reconcile', async () => {
    const tenant = await newTenant();
    cpSync(`${root}/demo`, `${root}/edited`, { recursive: true });
    await tenant.release('web', { chart: { path: 'edited' } });
    await tenant.ready('web');
    writeFileSync(`${root}/edited/values.yaml`, 'text: edited\n');
    await succeed(davit(['reconcile', 'web', '--wait', '--namespace', tenant.namespace]));
    expect(await tenant.text('web')).toBe('edited');
  });

  it('is uninstalled from its status when its record is gone, but for Secrets that may unlock data', async () => {
    const tenant = await newTenant();
    await tenant.release('db', { chart, values: { password: true, web: { replicas: 0 } } });
    await tenant.ready('db');
    await tenant.edit('Release', 'db', { spec: { timeout: 'soon' } });
    await tenant.until('db', { reason: 'InvalidResource' }, 'Stalled');
    await kube.delete(tenant.ref('Secret', 'sh.helm.release.v1.db.v1'));
    await kube.delete(tenant.ref('Release', 'db'));
    await tenant.gone('Release', 'db');
    expect(await tenant.get('Deployment', 'db')).toBeUndefined();
    expect(await tenant.get('Secret', 'db')).toBeDefined();
  });

  it('is uninstalled from its status when its record goes just as the uninstall begins', async ({ onTestFinished }) => {
    const { tenant, flags } = await tenantAlone(root);
    let lookups = 0;
    const proxy = await openProxy(async ({ method, path }) => {
      if (method !== 'GET' || !path.endsWith('/secrets')) return;
      const isDeleting = (await tenant.get('Release', 'web'))?.metadata.deletionTimestamp;
      if (isDeleting && ++lookups === 2) await kube.delete(tenant.ref('Secret', 'sh.helm.release.v1.web.v1'));
    });
    const own = startController([...flags, '--no-leader-elect'], { kubeconfig: proxy.kubeconfig });
    onTestFinished(() => own.stop());
    await tenant.release('web', { chart });
    await tenant.ready('web');
    await kube.delete(tenant.ref('Release', 'web'));
    await tenant.gone('Release', 'web');
    expect(await tenant.text('web')).toBeUndefined();
  });

  it('holds its deletion while suspended, and is uninstalled even with an invalid spec', async () => {
    const tenant = await newTenant();
    await tenant.release('web', { chart });
    await tenant.ready('web');
    await tenant.edit('Release', 'web', { spec: { suspend: true } });
    await kube.delete(tenant.ref('Release', 'web'));
    await tenant.until('web', { status: 'True', reason: 'DeletionSuspended' }, 'Stalled');
    await tenant.edit('Release', 'web', { spec: { suspend: false, timeout: 'soon' } });
    await tenant.gone('Release', 'web');
    expect(await tenant.get('ConfigMap', 'web')).toBeUndefined();
  });

  it('is uninstalled as it was deployed, whatever an invalid edit says of its records, runner and data', async () => {
    const [tenant, store] = await Promise.all([newTenant(), newTenant()]);
    await grant(store.namespace, 'admin', 'default', tenant.namespace);
    await tenant.release('web', { chart, storageNamespace: store.namespace, values: { extra: [claim] }, wait: false });
    await tenant.shows('web', 'one');
    await eventually(async () => expect((await tenant.get('Release', 'web')).status.releases).toHaveLength(1));
    expect(await store.history('web')).toEqual(['1 deployed']);
    await tenant.edit('Release', 'web', { spec: { runner: 'flux', storageNamespace: null, deleteData: true } });
    await tenant.until('web', { reason: 'InvalidResource' }, 'Stalled');
    await kube.delete(tenant.ref('Release', 'web'));
    await tenant.gone('Release', 'web');
    expect([await tenant.text('web'), await store.history('web')]).toEqual([undefined, []]);
    expect((await tenant.get('PersistentVolumeClaim', 'data')).metadata.deletionTimestamp).toBeUndefined();
  });

  it("adopts Helm's release, undoes a later helm upgrade, and never uninstalls one that it did not manage", async () => {
    const tenant = await newTenant();
    const helmUpgrade = (...args) =>
      succeed(helm(['upgrade', '-i', 'web', `${root}/demo`, '-n', tenant.namespace, ...args]));
    await helmUpgrade();
    await tenant.release('broken', { chart: { path: 'absent' }, releaseName: 'web' });
    await tenant.until('broken', { status: 'True', reason: 'Retrying' }, 'Reconciling');
    await kube.delete(tenant.ref('Release', 'broken'));
    await tenant.gone('Release', 'broken');
    await tenant.release('web', { chart });
    await tenant.ready('web');
    await tenant.release('twin', { chart, releaseName: 'web' });
    await tenant.until('twin', notReady('ManagedElsewhere'));
    await kube.delete(tenant.ref('Release', 'twin'));
    await tenant.gone('Release', 'twin');
    expect(await tenant.history('web')).toEqual(['1 deployed']);
    await helmUpgrade('--set', 'text=by-helm');
    await eventually(async () => expect((await tenant.history('web')).at(-1)).toBe('3 deployed'));
    expect(await tenant.text('web')).toBe('one');
  });
});

describe.concurrent('drift', () => {
  it('is repaired with no revision and no hook, and what others add is left', async () => {
    const tenant = await newTenant();
    const drift = { exempt: [{ kind: 'ConfigMap', paths: ['/data/text'] }] };
    await tenant.release('web', { chart, drift, values: { web: { replicas: 0 }, hooks: { 'post-install': {} } } });
    await tenant.ready('web');
    const hook = await tenant.get('Pod', 'web-post-install');
    const containersOf = async () => (await tenant.get('Deployment', 'web')).spec.template.spec.containers;
    await tenant.edit('ConfigMap', 'web', { data: { text: 'exempt' } });
    await kube.delete(tenant.ref('Deployment', 'web'));
    await eventually(containersOf);
    const containers = [
      { name: 'web', image: 'edited:1' },
      { name: 'sidecar', image: 'proxy:1' },
    ];
    await kube.patch(
      tenant.ref('Deployment', 'web'),
      'strategic',
      { spec: { template: { spec: { containers } } } },
      { fieldManager: 'mesh' },
    );
    await eventually(async () =>
      expect(await containersOf()).toMatchObject([{ image: 'web:1' }, { image: 'proxy:1' }]),
    );
    await tenant.ready('web');
    expect(await tenant.text('web')).toBe('exempt');
    expect(await tenant.history('web')).toEqual(['1 deployed']);
    expect((await tenant.get('Pod', 'web-post-install')).metadata.uid).toBe(hook.metadata.uid);
  });

  it("leaves an autoscaler's count alone", async () => {
    const tenant = await newTenant();
    await tenant.release('web', { chart, values: { web: { replicas: 1 } } });
    await tenant.ready('web');
    await kube.create({
      apiVersion: 'autoscaling/v2',
      kind: 'HorizontalPodAutoscaler',
      metadata: { name: 'web', namespace: tenant.namespace },
      spec: {
        scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
        minReplicas: 2,
        maxReplicas: 2,
      },
    });
    const scaling = { subresource: 'scale', fieldManager: 'kube-controller-manager' };
    await kube.patch(tenant.ref('Deployment', 'web'), 'merge', { spec: { replicas: 2 } }, scaling);
    await tenant.edit('ConfigMap', 'web', { data: { text: 'edited' } });
    await tenant.shows('web', 'one');
    await tenant.release('web', { chart, values: { web: { image: 'web:1' } } });
    await tenant.ready('web');
    expect(await tenant.get('Deployment', 'web')).toMatchObject({ metadata: { generation: 2 }, spec: { replicas: 2 } });
  });

  it('is only reported in report mode, without its values', async () => {
    const tenant = await newTenant();
    await tenant.release('web', { chart, drift: { mode: 'report' } });
    await tenant.ready('web');
    await tenant.edit('ConfigMap', 'web', { data: { text: 'edited' } });
    const message = `ConfigMap ${tenant.namespace}/web differs in data.text (set by kubectl-edit)`;
    await tenant.until('web', { status: 'True', message }, 'Drifted');
    await tenant.edit('Release', 'web', { spec: { timeout: '1m' } });
    await tenant.ready('web');
    expect(await tenant.text('web')).toBe('edited');
    await kube.delete(tenant.ref('ConfigMap', 'web'));
    await tenant.until('web', notReady('Unhealthy', 'is missing'));
  });

  it('backs off from a fight, and names the other side', async () => {
    const tenant = await newTenant();
    await tenant.release('web', { chart });
    await tenant.ready('web');
    const truce = new AbortController();
    const strike = (object) =>
      object.data.text === 'one' && void tenant.edit('ConfigMap', 'web', { data: { text: 'mine' } });
    const fight = kube.watch(
      { ...tenant.ref('ConfigMap', ''), fieldSelector: 'metadata.name=web' },
      { signal: truce.signal, onList: (items) => items.forEach(strike), onEvent: ({ object }) => strike(object) },
    );
    await tenant.until('web', { reason: 'Contested', message: expect.stringContaining('kubectl-edit') }, 'Drifted');
    truce.abort();
    await fight;
    await eventually(async () => expect((await tenant.ready('web')).status.conditions).toHaveLength(1));
    await tenant.shows('web', 'one');
  });

  it('makes Ready follow health and a missing claim', async () => {
    const tenant = await newTenant();
    await tenant.release('web', { chart, values: { web: { replicas: 1 }, extra: [claim] } });
    await tenant.ready('web');
    const [pod] = (await kube.list(tenant.ref('Pod', ''))).items;
    await tenant.edit('Pod', pod.metadata.name, { metadata: { annotations: neverReady } });
    await tenant.until('web', notReady('Unhealthy', 'Deployment'));
    await kube.delete(tenant.ref('Pod', pod.metadata.name));
    await tenant.ready('web');
    await kube.delete(tenant.ref('PersistentVolumeClaim', 'data'));
    await tenant.until('web', notReady('Unhealthy', 'is missing'));
    expect(await tenant.get('PersistentVolumeClaim', 'data')).toBeUndefined();
  });
});

it('serves health and metrics, and logs JSON', async () => {
  const { port } = await controller.logged('serving health and metrics');
  const get = (path) => fetch(`http://127.0.0.1:${port}${path}`);
  expect(await Promise.all(['/healthz', '/readyz', '/other'].map(async (path) => (await get(path)).status))).toEqual([
    200, 200, 404,
  ]);
  const metrics = await (await get('/metrics')).text();
  expect(metrics).toMatch(/^davit_leader 1$/m);
  expect(metrics).toMatch(/^davit_resources\{kind="Release",ready="True"\} [1-9]/m);
  for (const line of controller.output.stderr.trim().split('\n')) expect(JSON.parse(line)).toHaveProperty('level');
});
