import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { legacyNameOf } from '../src/kinds/watched/takeover.ts';
import { refOf } from '../src/kube/refs.ts';
import {
  davit,
  eventually,
  helm,
  kube,
  succeed,
  tenantKubeconfig,
  uniqueName,
  writeChart,
  writeFolder,
} from './support/cluster.ts';
import { database, sdkFinalizer, TestOperator } from './support/operator.ts';
import { annotated, claim, configMap, hook, secret } from './support/releases.ts';

const operator = new TestOperator();
const sdk = 'helm.sdk.operatorframework.io';
const watches = [
  { kind: 'App', selector: { matchExpressions: [{ key: 'hidden', operator: 'DoesNotExist' }] } },
  { kind: 'Pinned', overrideValues: { text: '{{ upper "$WORD" }}', token: '$TOKEN', password: false, peek: '$UNSET' } },
  { kind: 'Lazy', watchDependentResources: false, reconcilePeriod: '1h' },
  { kind: 'Global' },
  { kind: 'Loose', exempt: [{ kind: 'ConfigMap', paths: ['/data/text'] }] },
];
let controller;
let home;

beforeAll(async () => {
  await Promise.all(watches.map(({ kind }) => operator.define(kind, kind === 'Global' ? 'Cluster' : 'Namespaced')));
  home = await operator.site();
  const args = ['--controller-namespace', home.namespace, '--suppress-override-values', '--zap-log-level=info'];
  controller = operator.start(watches, args, { env: { WORD: 'pinned', TOKEN: 'open-sesame' } });
  await controller.logged('reconciling');
});

afterAll(async () => {
  await controller?.stop();
  await operator.remove();
});

const ready = (site, name, kind = 'App') => site.until(name, { status: 'True' }, 'Ready', kind);
const conditionsOf = ({ status }) => Object.fromEntries(status.conditions.map((one) => [one.type, one]));
const textOf = async (site, name) => (await site.get('ConfigMap', name))?.data.text;
const reveal = (site, name) => site.edit('App', name, { metadata: { labels: { hidden: null } } });
const inherited = (finalizer = sdkFinalizer) => ({ labels: { hidden: 'yes' }, finalizers: [finalizer] });

async function remove(site, name, kind = 'App') {
  await kube.delete(site.ref(kind, name));
  await site.gone(kind, name);
}

describe.concurrent('a watched kind', () => {
  test('is installed, upgraded, repaired and uninstalled', async () => {
    const site = await operator.site();
    await site.create('App', 'unseen', { spec: {} }, { labels: { hidden: 'yes' } });
    await site.create('App', 'web', { spec: { text: 1_000_000, web: { replicas: 1 } } });
    const installed = await ready(site, 'web');
    expect(installed.status.deployedRelease).toEqual({ name: 'web' });
    expect(conditionsOf(installed)).toMatchObject({
      Initialized: { status: 'True' },
      Deployed: { status: 'True', reason: 'InstallSuccessful', message: 'Ahoy, web.' },
    });
    expect(await textOf(site, 'web')).toBe('1000000');
    expect(await site.owners('Deployment', 'web')).toEqual(['App/web']);
    expect(await site.owners('Secret', 'sh.helm.release.v1.web.v1')).toEqual([]);
    expect(await succeed(helm(['get', 'manifest', 'web', '-n', site.namespace]))).not.toContain('ownerReferences');

    await site.edit('App', 'web', { spec: { text: 'two' } });
    await site.until('web', { reason: 'UpgradeSuccessful' }, 'Deployed', 'App');
    await kube.delete(site.ref('ConfigMap', 'web'));
    await eventually(async () => expect(await textOf(site, 'web')).toBe('two'));
    expect(await site.owners('ConfigMap', 'web')).toEqual(['App/web']);
    expect(await site.history('web')).toEqual(['1 superseded', '2 deployed']);

    await site.edit('App', 'web', { metadata: { finalizers: ['davit.dev/uninstall', 'example.com/hold'] } });
    await kube.delete(site.ref('App', 'web'));
    await site.until('web', { status: 'False', reason: 'UninstallSuccessful' }, 'Deployed', 'App');
    await eventually(async () =>
      expect((await site.get('App', 'web')).metadata.finalizers).toEqual(['example.com/hold']),
    );
    expect([await site.get('Deployment', 'web'), await site.history('web')]).toEqual([undefined, []]);
    expect((await site.get('App', 'unseen')).status).toBeUndefined();
  });

  test('takes its overrides, and shows none of their values', async () => {
    const site = await operator.site();
    await site.create('Pinned', 'web', { spec: { text: 'mine', password: true } });
    const resource = await ready(site, 'web', 'Pinned');
    expect([await textOf(site, 'web'), await site.get('Secret', 'web')]).toEqual(['PINNED', undefined]);
    expect(conditionsOf(resource).Deployed.message).toBe('Ahoy, web. Log in with ***');
    const events = await eventually(async () => {
      const found = (await site.events()).filter(({ reason }) => reason === 'OverrideValuesInUse');
      expect(found).toHaveLength(3);
      return found;
    });
    expect(JSON.stringify([events, resource, controller.output])).not.toMatch(/open-sesame|PINNED/);
    expect(controller.output.stderr).toContain('UNSET is not set, so the override peek of Pinned is left out');
  });

  test('is repaired only at its period if its objects are not watched, and a random value upgrades nothing', async () => {
    const site = await operator.site();
    await site.create('Lazy', 'idle', { spec: {} });
    await site.create(
      'Lazy',
      'web',
      { spec: { password: true } },
      { annotations: { [`${sdk}/reconcile-period`]: '1s' } },
    );
    await Promise.all([ready(site, 'idle', 'Lazy'), ready(site, 'web', 'Lazy')]);
    await site.edit('ConfigMap', 'idle', { data: { text: 'edited' } });
    for (let round = 0; round < 2; round++) {
      await site.edit('ConfigMap', 'web', { data: { text: 'edited' } });
      await eventually(async () => expect(await textOf(site, 'web')).toBe('one'));
    }
    expect([await textOf(site, 'idle'), await site.history('web')]).toEqual(['edited', ['1 deployed']]);
  });

  test('is Deployed but not Ready while its pods crash', async () => {
    const site = await operator.site();
    await site.create('App', 'web', { spec: { web: { pod: { 'sandbox.davit.dev/crash-loop': 'true' } } } });
    const resource = await site.until('web', { status: 'False', reason: 'Unhealthy' }, 'Ready', 'App');
    expect(conditionsOf(resource).Deployed.status).toBe('True');
    await remove(site, 'web');
  });

  test('tells why an upgrade failed, rolls it back, and recovers', async () => {
    const site = await operator.site();
    await site.create('App', 'web', { spec: {} });
    await ready(site, 'web');
    await site.edit('App', 'web', {
      spec: { text: 'two', hooks: { 'post-upgrade': { 'sandbox.davit.dev/exit-code': '1' } } },
    });
    const failure = { status: 'True', reason: 'UpgradeError', message: expect.stringContaining('web-post-upgrade') };
    const failed = await site.until('web', failure, 'ReleaseFailed', 'App');
    expect(conditionsOf(failed).Deployed).toMatchObject({ status: 'True', observedGeneration: 1 });
    expect(await textOf(site, 'web')).toBe('one');
    await site.edit('App', 'web', { spec: { hooks: null } });
    expect(conditionsOf(await ready(site, 'web')).ReleaseFailed).toBeUndefined();
    expect(await textOf(site, 'web')).toBe('two');
  });

  test.each([
    ['no spec', 'web', {}, {}, 'Irreconcilable', 'it has no spec'],
    [
      'a bad period',
      'web',
      { spec: {} },
      { [`${sdk}/reconcile-period`]: 'soon' },
      'Irreconcilable',
      'must be a duration',
    ],
    ['too long a name', 'w'.repeat(70), { spec: {} }, {}, 'Irreconcilable', 'not a valid release name'],
    ['values that do not render', 'web', { spec: { web: 'text' } }, {}, 'ReleaseFailed', 'all.yaml'],
  ])('with %s says so, and can be deleted', async (_, name, fields, annotations, type, words) => {
    const site = await operator.site();
    await site.create('App', name, fields, { annotations });
    await site.until(name, { status: 'True', message: expect.stringContaining(words) }, type, 'App');
    await remove(site, name);
  });

  test("leaves another chart's release of its name alone, whatever its finalizer and its status claim", async () => {
    const [site, other] = await Promise.all([operator.site(), operator.site()]);
    const chart = writeChart({ 'templates/a.yaml': JSON.stringify(configMap('theirs')) }, { name: 'theirs' });
    await Promise.all([site, other].map(({ namespace }) => succeed(helm(['install', 'web', chart, '-n', namespace]))));
    const resource = await site.create('App', 'web', { spec: {} }, inherited());
    const releases = [{ name: 'web', namespace: other.namespace, objects: [] }];
    await kube.patch(refOf(resource), 'merge', { status: { releases } }, { subresource: 'status' });
    await reveal(site, 'web');
    await site.until('web', { message: expect.stringContaining('is of the chart theirs') }, 'Irreconcilable', 'App');
    await remove(site, 'web');
    expect([await site.history('web'), await other.history('web')]).toEqual([['1 deployed'], ['1 deployed']]);
  });

  test('leaves exempt fields, and takes its owner reference off what an upgrade keeps', async () => {
    const site = await operator.site();
    await site.create('Loose', 'web', { spec: { extra: [configMap('precious')] } });
    await ready(site, 'web', 'Loose');
    await site.edit('ConfigMap', 'web', { data: { text: 'edited' } });
    await site.edit('ConfigMap', 'precious', { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } });
    await site.edit('Loose', 'web', { spec: { extra: [] } });
    await ready(site, 'web', 'Loose');
    expect([await textOf(site, 'web'), await site.owners('ConfigMap', 'precious')]).toEqual(['edited', []]);
  });

  test('recreates, waits and deletes data only as its annotations say', async () => {
    const site = await operator.site();
    const extra = (text) => [claim('data'), { ...configMap('fixed', { text }), immutable: true }];
    await site.create('App', 'web', { spec: { extra: extra('one') } });
    await ready(site, 'web');
    await site.edit('App', 'web', { spec: { extra: extra('two') } });
    await site.until('web', { message: expect.stringContaining('davit.dev/recreate') }, 'ReleaseFailed', 'App');
    const annotations = {
      'davit.dev/recreate': 'ConfigMap/fixed',
      'davit.dev/delete-data': 'true',
      [`${sdk}/uninstall-wait`]: 'T',
    };
    await site.edit('App', 'web', { metadata: { annotations } });
    await ready(site, 'web');
    expect(await textOf(site, 'fixed')).toBe('two');

    await site.edit('ConfigMap', 'web', { metadata: { finalizers: ['example.com/hold'] } });
    await kube.delete(site.ref('App', 'web'));
    await site.until(
      'web',
      { reason: 'Deleting', message: expect.stringContaining('example.com/hold') },
      'Ready',
      'App',
    );
    await site.edit('ConfigMap', 'web', { metadata: { finalizers: [] } });
    await site.gone('App', 'web');
    expect(await site.get('PersistentVolumeClaim', 'data')).toBeUndefined();
  });

  test('may be cluster-scoped', async () => {
    const name = uniqueName('global');
    await kube.create({ apiVersion: `${operator.group}/v1`, kind: 'Global', metadata: { name }, spec: {} });
    await ready(home, name, 'Global');
    expect(await home.owners('ConfigMap', name)).toEqual([`Global/${name}`]);
    await remove(home, name, 'Global');
    expect(await home.history(name)).toEqual([]);
  });
});

describe.concurrent("Operator SDK's release", () => {
  const kept = annotated(configMap('kept'), { 'helm.sh/resource-policy': 'keep' });
  const spec = { password: true, extra: [...database('db'), kept, hook(secret('seed', { a: 'b' }), 'pre-install')] };
  const lasting = [
    ['PersistentVolumeClaim', 'db'],
    ['Secret', 'db'],
    ['Secret', 'seed'],
    ['ConfigMap', 'kept'],
  ];
  const ownersOfLasting = async (site) => (await Promise.all(lasting.map((ref) => site.owners(...ref)))).flat();

  test.each([
    ['its name', sdkFinalizer, () => 'web'],
    ['the name and the finalizer of 2019', 'uninstall-helm-release', legacyNameOf],
  ])('under %s is adopted as it is, and uninstalled without its data', async (_, finalizer, nameOf) => {
    const site = await operator.site();
    const resource = await site.create('App', 'web', { spec }, inherited(finalizer));
    const name = nameOf(resource);
    await site.installAsSdk(resource, spec, name);
    const snapshot = async () => [
      (await site.get('Deployment', 'db')).metadata.generation,
      (await site.get('Secret', name)).data,
    ];
    const before = await snapshot();
    await reveal(site, 'web');
    const { status } = await ready(site, 'web');
    expect(status.deployedRelease).toEqual({ name });
    expect(JSON.stringify(status)).not.toContain('swordfish');
    expect([await snapshot(), await site.history(name)]).toEqual([before, ['1 deployed']]);
    expect([
      ...(await ownersOfLasting(site)),
      ...(await site.owners('Secret', `sh.helm.release.v1.${name}.v1`)),
    ]).toEqual([]);

    await site.edit('App', 'web', { spec: { text: '' } });
    await ready(site, 'web');
    expect([await textOf(site, name), await site.owners('Deployment', 'db')]).toEqual(['', ['App/web']]);

    await remove(site, 'web');
    expect([await site.get('Deployment', 'db'), await site.history(name), await ownersOfLasting(site)]).toEqual([
      undefined,
      [],
      [],
    ]);
  });

  test('whose resource was deleted while no operator ran is uninstalled without its data', async () => {
    const site = await operator.site();
    const resource = await site.create('App', 'web', { spec }, inherited());
    await site.installAsSdk(resource, spec);
    await kube.delete(refOf(resource));
    await reveal(site, 'web');
    await site.gone('App', 'web');
    expect([await site.get('Deployment', 'db'), await ownersOfLasting(site)]).toEqual([undefined, []]);
  });

  test('that has no record, as under Helm 2, is adopted from its status without hooks', async () => {
    const site = await operator.site();
    const resource = await site.create('App', 'web', { spec }, inherited('uninstall-helm-release'));
    const name = legacyNameOf(resource);
    await site.installAsSdk(resource, spec, name);
    await kube.delete(site.ref('Secret', `sh.helm.release.v1.${name}.v1`));
    await site.edit('Secret', name, { metadata: { annotations: null, labels: null } });
    const snapshot = async () => [
      (await site.get('Secret', 'seed')).metadata.uid,
      (await site.get('Secret', name)).data,
    ];
    const before = await snapshot();
    await reveal(site, 'web');
    await ready(site, 'web');
    expect([await snapshot(), await site.history(name), await ownersOfLasting(site)]).toEqual([
      before,
      ['1 deployed'],
      [],
    ]);
  });
});

test.concurrent('WATCH_NAMESPACE limits it, and an adopted release keeps the old reading of its overrides', async () => {
  await operator.define('Scoped');
  const [first, second, third] = await Promise.all([operator.site(), operator.site(), operator.site()]);
  await first.installAsSdk(await first.create('Scoped', 'web', { spec: {} }, { finalizers: [sdkFinalizer] }), {
    password: 'false',
  });
  for (const site of [third, second]) await site.create('Scoped', 'web', { spec: {} });
  const scoped = operator.start(
    [{ kind: 'Scoped', overrideValues: { password: false } }],
    ['--leader-elect=true', '--leader-election-id=old', `--leader-election-namespace=${first.namespace}`],
    { env: { WATCH_NAMESPACE: `${first.namespace},${second.namespace}` } },
  );
  await Promise.all([ready(first, 'web', 'Scoped'), ready(second, 'web', 'Scoped')]);
  expect([await first.history('web'), await second.get('Secret', 'web')]).toEqual([['1 deployed'], undefined]);
  expect((await third.get('Scoped', 'web')).status).toBeUndefined();
  const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', namespace: first.namespace, name: 'old' };
  expect((await kube.get(lease)).spec.holderIdentity).toBeTruthy();
  const { port } = await scoped.logged('serving health');
  const statusOf = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).status;
  expect([await statusOf('/readyz'), await statusOf('/metrics')]).toEqual([200, 404]);
  expect(await scoped.stop()).toBe(0);
});

test.concurrent("an operator's own Role is enough, and neither its periods nor a restart write anything", async () => {
  await operator.define('Modest');
  const site = await operator.site();
  const kubeconfig = await tenantKubeconfig(site.namespace, [
    { apiGroups: [operator.group], resources: ['modests', 'modests/status'], verbs: ['*'] },
    { apiGroups: [''], resources: ['secrets', 'configmaps'], verbs: ['*'] },
    { apiGroups: [''], resources: ['events'], verbs: ['create'] },
  ]);
  const args = ['--reconcile-period=1s', '--metrics-bind-address=127.0.0.1:0'];
  const start = () =>
    operator.start([{ kind: 'Modest' }], args, { kubeconfig, env: { WATCH_NAMESPACE: site.namespace } });
  await site.create('Modest', 'web', { spec: { password: true } });
  const first = start();
  await ready(site, 'web', 'Modest');
  await first.stop();
  const refs = [
    ['Modest', 'web'],
    ['ConfigMap', 'web'],
    ['Secret', 'web'],
    ['Secret', 'sh.helm.release.v1.web.v1'],
  ];
  const snapshot = () => Promise.all(refs.map((ref) => site.get(...ref)));
  const before = await snapshot();

  const second = start();
  const { port } = await second.logged('serving health and metrics');
  await eventually(async () => {
    const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    expect(Number(/davit_reconcile_seconds_count\S+ (\d+)/.exec(metrics)?.[1])).toBeGreaterThan(1);
  });
  expect(await snapshot()).toEqual(before);
  await remove(site, 'web', 'Modest');
  await second.stop();
  expect(first.output.stderr + second.output.stderr).not.toContain('"level":"warn"');
});

test.concurrent('a missing chart stops the controller at its start', async () => {
  const folder = writeFolder({ 'watches.yaml': '- {group: a.example, version: v1, kind: App, chart: charts/app}' });
  const { code, stderr } = await davit(['controller', '--watches', 'watches.yaml'], { cwd: folder });
  expect(stderr).toMatch(/^Error: watches.yaml: the chart of App: .*charts\/app: no such chart/m);
  expect(code).toBe(1);
});
