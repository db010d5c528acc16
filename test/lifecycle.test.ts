import { describe, expect, test } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { deployRelease } from '../src/release/deploy.ts';
import { rollbackRelease } from '../src/release/rollback.ts';
import { uninstallRelease } from '../src/release/uninstall.ts';
import { chartYaml } from './support/chart-builder.ts';
import { eventually, kube, newNamespace, uniqueName } from './support/cluster.ts';
import {
  claim,
  configMap,
  deployment,
  hook,
  job,
  newRelease,
  openProxy,
  openSession,
  secret,
  TestRelease,
  workload,
} from './support/releases.ts';

const failingHook = (event) => hook(job('check', { script: { 'exit-code': '3' } }), event);
const changesOf = ({ objects }) => objects.map(({ ref, change }) => `${change} ${ref.name}`).sort();
const forbidden = { do: 'answer', status: 403, reason: 'Forbidden', message: 'cannot patch resource' };

describe.concurrent('the life of a release', () => {
  test('install, upgrade with a prune, rollback and uninstall', async () => {
    const release = await newRelease();
    const installed = await release.deploy([configMap('a', { k: '1' }), configMap('b'), deployment('web')], {
      wait: true,
    });
    expect(installed).toMatchObject({ action: 'install', revision: 1 });
    expect((await release.live(deployment('web'))).status.readyReplicas).toBe(1);

    const upgraded = await release.deploy([configMap('a', { k: '2' }), configMap('c'), deployment('web')]);
    expect(changesOf(upgraded)).toEqual(['changed a', 'created c', 'deleted b']);
    expect(changesOf(await rollbackRelease(release.session, release))).toEqual(['changed a', 'created b', 'deleted c']);
    expect((await release.live(configMap('a'))).data).toEqual({ k: '1' });
    expect(await release.history()).toEqual(['1 superseded', '2 superseded', '3 deployed']);

    expect(changesOf(await uninstallRelease(release.session, release))).toEqual([
      'deleted a',
      'deleted b',
      'deleted web',
    ]);
    expect(await release.history()).toEqual([]);
    await expect(uninstallRelease(release.session, release)).rejects.toMatchObject({ code: 'release-not-found' });
  });

  test('a run with no change writes nothing, and the others write no more than they must', async () => {
    const proxy = await openProxy();
    const release = await newRelease(await openSession(proxy.kubeconfig));
    const writesOf = async (value) => {
      proxy.requests.length = 0;
      const templates = [configMap('a', { value }), secret('login', { password: '{{ randAlphaNum 16 }}' })];
      await release.deploy(templates, { wait: true });
      return proxy.writes().map(({ path }) => path.split('/').at(-1).replace('sh.helm.release.v1.demo.', ''));
    };
    expect((await writesOf('1')).sort()).toEqual(['a', 'login', 'secrets', 'v1']);
    expect(await writesOf('1')).toEqual([]);
    expect((await writesOf('2')).sort()).toEqual(['a', 'login', 'secrets', 'v1', 'v2']);
  });

  test('what was deleted or edited by hand is restored, with no revision and no hook', async () => {
    const release = await newRelease();
    const templates = [configMap('a', { k: '1' }), deployment('web'), hook(job('setup'), 'post-install,post-upgrade')];
    await release.deploy(templates);
    const setup = await release.live(job('setup'));
    await kube.delete(refOf(await release.live(deployment('web'))));
    await kube.patch(refOf(await release.live(configMap('a'))), 'merge', { data: { k: 'x' } }, { fieldManager: 'me' });

    const repaired = await release.deploy(templates, { wait: true });
    expect(repaired).toMatchObject({ action: 'repair', revision: 1 });
    expect(changesOf(repaired)).toEqual(['changed a', 'created web']);
    expect((await release.live(job('setup'))).metadata.uid).toBe(setup.metadata.uid);
  });

  test('a renamed chart upgrades in place', async () => {
    const release = await newRelease();
    const set = workload('StatefulSet', 'db');
    await release.deploy([set]);
    const { uid } = (await release.live(set)).metadata;
    const forked = await release.deploy([set], { files: { 'Chart.yaml': chartYaml('fork') } });
    expect(forked).toMatchObject({ action: 'upgrade', revision: 2, chart: { name: 'fork' } });
    expect((await release.live(set)).metadata.uid).toBe(uid);
  });

  test('a kept history lets a release come back', async () => {
    const release = await newRelease();
    await release.deploy([configMap('a')]);
    await uninstallRelease(release.session, release, { keepHistory: true });
    expect(await release.history()).toEqual(['1 uninstalled']);
    expect(await release.deploy([configMap('a')], { intent: 'install' })).toMatchObject({
      action: 'install',
      revision: 2,
    });
  });

  test('its records may be in another namespace', async () => {
    const release = await newRelease();
    const placed = { ...release.desired([configMap('a')]), storageNamespace: await newNamespace() };
    await deployRelease(release.session, placed);
    await deployRelease(release.session, placed, { intent: 'upgrade' });
    await rollbackRelease(release.session, placed);
    expect(await release.history()).toEqual([]);
    expect((await release.session.records.history(placed)).revisions).toHaveLength(3);
    expect(changesOf(await uninstallRelease(release.session, placed))).toEqual(['deleted a']);
  });

  test('a terminating namespace is waited out', async () => {
    const release = await newRelease();
    await release.deploy([configMap('a')]);
    const metadata = { name: 'slow', namespace: release.namespace, finalizers: ['davit.dev/test'] };
    const slow = await kube.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    await kube.delete({ apiVersion: 'v1', kind: 'Namespace', name: release.namespace });
    const onProgress = ({ phase }) => {
      if (phase === 'waiting') void kube.patch(refOf(slow), 'merge', { metadata: { finalizers: null } });
    };
    expect(await release.deploy([configMap('a')], { onProgress })).toMatchObject({ action: 'install', revision: 1 });
    expect(await release.live(configMap('a'))).toBeDefined();
  });

  test('a chart that holds its own namespace loses it only with its data', async () => {
    const release = new TestRelease({ name: 'demo', namespace: uniqueName('own') }, await openSession());
    const own = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: release.namespace } };
    await release.deploy([own]);
    expect(changesOf(await uninstallRelease(release.session, release))).toEqual([`kept ${release.namespace}`]);
    await release.deploy([own]);
    await uninstallRelease(release.session, release, { deleteData: true, wait: true });
    expect(await release.live(own)).toBeUndefined();
  });
});

describe.concurrent('after a failure', () => {
  test.for(['pre-upgrade', 'post-upgrade'])('a failed %s hook is rolled back from what is live', async (event) => {
    const release = await newRelease();
    await release.deploy([configMap('old')]);
    await expect(release.deploy([configMap('new'), failingHook(event)], { rollbackOnFailure: true })).rejects.toThrow(
      /hook failed[\s\S]*rolled back to revision 1/,
    );
    expect(await release.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);
    expect(await release.live(configMap('old'))).toBeDefined();
    expect(await release.live(configMap('new'))).toBeUndefined();
  });

  test('clean-up deletes what the upgrade added, but not its data', async () => {
    const release = await newRelease();
    await release.deploy([configMap('old')]);
    const templates = [configMap('old'), configMap('new'), claim('data'), failingHook('post-upgrade')];
    await expect(release.deploy(templates, { cleanupOnFail: true })).rejects.toMatchObject({ code: 'hook-failed' });
    const live = await Promise.all(templates.slice(0, 3).map((object) => release.live(object)));
    expect(live.map((object) => object?.metadata.name)).toEqual(['old', undefined, 'data']);
  });

  test('undoing an install leaves what it adopted', async () => {
    const release = await newRelease();
    await kube.create({ ...configMap('theirs'), metadata: { name: 'theirs', namespace: release.namespace } });
    const templates = [configMap('theirs'), configMap('ours'), failingHook('post-install')];
    await expect(release.deploy(templates, { uninstallOnFailure: true, takeOwnership: true })).rejects.toThrow(
      'uninstalled',
    );
    expect(await release.live(configMap('theirs'))).toBeDefined();
    expect(await release.live(configMap('ours'))).toBeUndefined();
    expect(await release.history()).toEqual([]);
  });

  test('a withheld right keeps history bounded, and granting it is enough', async () => {
    const proxy = await openProxy();
    const release = await newRelease(await openSession(proxy.kubeconfig));
    const deploy = (value, ...more) =>
      release.deploy([deployment('web', { image: value }), ...more], { historyLimit: 3 });
    await deploy('app:1');
    proxy.decide = ({ path, method }) => (path.endsWith('/web') && method === 'PATCH' ? forbidden : undefined);
    await expect(deploy('app:2')).rejects.toThrow('cannot patch');
    expect(await release.history()).toEqual(['1 deployed']);

    // The right goes between the check and the write, so each try leaves a revision. Only the first made `stray`.
    proxy.decide = ({ path, isWrite }) => (isWrite && path.endsWith('/web') ? forbidden : undefined);
    await expect(deploy('app:2', configMap('stray'))).rejects.toThrow('cannot patch');
    for (let round = 0; round < 4; round++) await expect(deploy('app:2')).rejects.toThrow('cannot patch');
    expect(await release.history()).toEqual(['1 deployed', '2 failed', '6 failed']);
    proxy.decide = undefined;
    expect(changesOf(await deploy('app:2'))).toEqual(['changed web', 'deleted stray']);
    expect(await release.history()).toEqual(['1 superseded', '6 failed', '7 deployed']);
  });

  test('history stays bounded when each failed revision has objects of its own', async () => {
    const release = await newRelease();
    const own = configMap('for-{{ .Release.Revision }}');
    await release.deploy([own]);
    for (let round = 0; round < 4; round++) {
      const failing = release.deploy([own, failingHook('post-upgrade')], { historyLimit: 2 });
      await expect(failing).rejects.toMatchObject({ code: 'hook-failed' });
    }
    expect(await release.history()).toEqual(['1 deployed', '5 failed']);
    await release.deploy([configMap('last')], { historyLimit: 1 });
    expect(await release.history()).toEqual(['6 deployed']);
    const { items } = await kube.list({ apiVersion: 'v1', kind: 'ConfigMap', namespace: release.namespace });
    expect(items.map(({ metadata }) => metadata.name).filter((name) => name.startsWith('for-'))).toEqual([]);
  });

  test('history that cannot be trimmed does not fail a good upgrade', async () => {
    const proxy = await openProxy(({ method }) => (method === 'DELETE' ? forbidden : undefined));
    const release = await newRelease(await openSession(proxy.kubeconfig));
    await release.deploy([configMap('a')]);
    const { warnings } = await release.deploy([configMap('a', { k: '2' })], { historyLimit: 1 });
    expect(warnings).toEqual([expect.stringContaining('cannot delete Secret')]);
    expect(await release.history()).toEqual(['1 superseded', '2 deployed']);
  });
});

describe.concurrent('one manager', () => {
  const resource = (release, name, via) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    namespace: release.namespace,
    name,
    via,
  });

  test('a second resource of a file is refused, unless it takes ownership', async () => {
    const release = await newRelease();
    await release.deploy([], { manager: resource(release, 'first', 'command') });
    const manager = resource(release, 'second', 'command');
    await expect(release.deploy([], { manager })).rejects.toThrow(/managed by ConfigMap .*\/first/);
    await expect(uninstallRelease(release.session, release, { manager })).rejects.toMatchObject({
      code: 'managed-elsewhere',
    });
    expect(await release.deploy([], { manager, takeOwnership: true })).toMatchObject({ action: 'none' });
    expect(await release.deploy([], { intent: 'upgrade' })).toMatchObject({ revision: 2 });
    expect(await release.deploy([], { manager })).toMatchObject({ action: 'none' });
  });

  test("a controller's release refuses commands until its resource is suspended or gone", async () => {
    const release = await newRelease();
    // Any kind with `spec.suspend` will do for the resource.
    const { spec } = job('owner');
    const metadata = { name: 'owner', namespace: release.namespace };
    const cronSpec = { schedule: '0 0 30 2 *', jobTemplate: { spec } };
    const owner = refOf(await kube.create({ apiVersion: 'batch/v1', kind: 'CronJob', metadata, spec: cronSpec }));
    await release.deploy([], { manager: { ...owner, via: 'controller' } });
    const refusal = { code: 'managed-elsewhere' };
    const rival = { manager: resource(release, 'rival', 'controller') };
    await expect(release.deploy([], { intent: 'upgrade', takeOwnership: true })).rejects.toMatchObject(refusal);
    await expect(rollbackRelease(release.session, release, { revision: 1 })).rejects.toMatchObject(refusal);
    await expect(uninstallRelease(release.session, release)).rejects.toMatchObject(refusal);

    await kube.patch(owner, 'merge', { spec: { suspend: true } });
    expect(await release.deploy([], { intent: 'upgrade' })).toMatchObject({ revision: 2 });
    await expect(release.deploy([], rival)).rejects.toMatchObject(refusal);
    await kube.delete(owner);
    await eventually(() => release.deploy([], rival));
  });
});
