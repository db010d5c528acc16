import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describeError } from '../src/base/error.ts';
import { connect } from '../src/kube/connect.ts';
import { readinessOf } from '../src/kube/readiness.ts';
import { refOf } from '../src/kube/refs.ts';
import {
  eventually,
  helm,
  kube,
  kubeconfig,
  kubectl,
  newNamespace,
  succeed,
  tenantKubeconfig,
  uniqueName,
  writeFolder,
} from './support/cluster.ts';
import { startFaultProxy } from './support/fault-proxy.ts';

const namespace = await newNamespace('kube');

const configMap = (data = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: uniqueName('map'), namespace, ...metadata },
  data,
});
const labelled = (set) => ({ apiVersion: 'v1', kind: 'ConfigMap', namespace, labelSelector: `set in (${set})` });
const names = (items) => items.map((item) => item.metadata.name);

async function clientFor(file) {
  const client = await connect({ env: {}, kubeconfig: file });
  onTestFinished(() => client.close());
  return client;
}

async function throughProxy(decide) {
  const proxy = await startFaultProxy(kubeconfig, decide);
  onTestFinished(() => proxy.close());
  return { proxy, client: await clientFor(proxy.kubeconfig) };
}

describe('objects', () => {
  test('are applied, changed and deleted', async () => {
    const map = configMap({ a: '1' });
    const ref = refOf(map);
    expect((await kube.apply(map, { dryRun: true })).created).toBe(true);
    expect(await kube.get(ref)).toBeUndefined();
    const { object, created } = await kube.apply(map);
    expect([created, object.metadata.managedFields[0].manager]).toEqual([true, 'helm']);
    expect((await kube.apply(map)).created).toBe(false);
    await expect(kube.create(map)).rejects.toMatchObject({ status: 409, reason: 'AlreadyExists' });

    await kube.patch(ref, 'merge', { data: { a: '2' } }, { fieldManager: 'other' });
    await expect(kube.replace(object)).rejects.toMatchObject({ status: 409, reason: 'Conflict' });
    await expect(kube.apply(map)).rejects.toMatchObject({ causes: [{ field: '.data.a' }] });
    await kube.apply(map, { force: true });
    await kube.patch(ref, 'strategic', { data: { b: '2' } });
    const { data } = await kube.patch(ref, 'json', [{ op: 'add', path: '/data/c', value: '3' }]);
    expect(data).toEqual({ a: '1', b: '2', c: '3' });
    expect(Object.keys(await kube.get(ref, { metadataOnly: true })).sort()).toEqual(['apiVersion', 'kind', 'metadata']);

    const { uid, resourceVersion } = object.metadata;
    expect(await kube.delete(ref, { uid: 'another' })).toBe('absent');
    await expect(kube.delete(ref, { uid, resourceVersion })).rejects.toMatchObject({ status: 409 });
    expect(await kube.delete(ref, { dryRun: true })).toBe('deleted');
    expect(await kube.delete(ref, { uid })).toBe('deleted');
    expect(await kube.delete(ref)).toBe('absent');
  });

  test('a deletion tells what is gone from what lingers', async () => {
    const held = await kube.create(configMap({}, { finalizers: ['example.com/hold'] }));
    const account = await kube.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'a', namespace } });
    const space = await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: uniqueName('kube') } });
    expect(await kube.delete(refOf(held))).toBe('deleting');
    expect(await kube.delete(refOf(account), { uid: 'another' })).toBe('absent');
    expect(await kube.delete(refOf(account))).toBe('deleted');
    expect(await kube.delete(refOf(space))).toBe('deleting');
    await kube.patch(refOf(held), 'merge', { metadata: { finalizers: null } });
  });

  test('text survives an apply, which the server reads as YAML', async () => {
    const low = Array.from({ length: 0x100 }, (_, code) => String.fromCharCode(code)).join('');
    const data = { low, high: 'a \u2028 b \u2029 \ufeff\ufffe\uffff\u{1f600}', yaml: 'a: "b"  # c\n\t- d\n' };
    expect((await kube.apply(configMap(data))).object.data).toEqual(data);
  });

  test('a cluster-scoped object ignores a namespace, and its name may hold anything a path can', async () => {
    const metadata = { name: uniqueName('system:a b?c#d+\u00e9'), namespace };
    const { object } = await kube.apply({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata });
    expect([object.metadata.name, object.metadata.namespace]).toEqual([metadata.name, undefined]);
    expect(await kube.delete({ ...refOf(object), namespace })).toBe('deleted');
  });

  test('writes right behind a new quota wait for it to be counted', async () => {
    const name = await newNamespace('kube');
    const spec = { hard: { configmaps: '100' } };
    await kube.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'q', namespace: name }, spec });
    const results = await Promise.all(Array.from({ length: 20 }, () => kube.apply(configMap({}, { namespace: name }))));
    expect(results.map((result) => result.created)).toEqual(Array(20).fill(true));
  });

  test('warnings reach the caller', async () => {
    const warnings = [];
    await kube.create({ ...configMap(), one: 1, two: 2 }, { onWarning: (text) => warnings.push(text) });
    expect(warnings).toEqual(['unknown field "one"', 'unknown field "two"']);
  });

  test('lists come in pages', async () => {
    const maps = await Promise.all([1, 2, 3].map(() => kube.create(configMap({}, { labels: { set: 'paged' } }))));
    const pages = [];
    for await (const page of kube.pages({ ...labelled('paged'), metadataOnly: true }, { pageSize: 2 }))
      pages.push(page);
    expect(pages.flatMap((page) => names(page.items))).toEqual(names(maps).sort());
    expect(Math.max(...pages.map((page) => page.items.length))).toBeLessThan(3);
    const { items } = await kube.list(labelled('paged'));
    expect(items.map(refOf)).toEqual(pages.flatMap((page) => page.items.map(refOf)));
    expect(items[0].kind).toBe('ConfigMap');
  });
});

describe('kinds', () => {
  test('discovery agrees with kubectl on the built-in ones', async () => {
    const isBuiltIn = (apiVersion) => /^(v1|[a-z]+\/.*|(rbac\.authorization|storage)\.k8s\.io\/.*)$/.test(apiVersion);
    const { resources } = JSON.parse(await succeed(kubectl(['api-resources', '-o', 'json'])));
    const theirs = resources.filter(({ group, version }) => isBuiltIn(group ? `${group}/${version}` : version));
    const discovery = await kube.discover();
    expect(theirs.length).toBeGreaterThan(20);
    for (const { group = '', version, kind, name, namespaced } of theirs)
      expect(discovery.findPreferred(group, kind)).toMatchObject({ version, plural: name, namespaced });
  });

  test('a custom kind comes, changes version and goes, without the client being told', async () => {
    const group = `${uniqueName('kube')}.example.com`;
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const definition = (served) => ({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `widgets.${group}` },
      spec: {
        group,
        scope: 'Namespaced',
        names: { kind: 'Widget', plural: 'widgets' },
        versions: [
          { name: 'v1beta1', served, storage: false, schema },
          { name: 'v1', served: true, storage: true, schema },
        ],
      },
    });
    const spec = { count: 2n ** 63n - 1n };
    const widget = { apiVersion: `${group}/v1beta1`, kind: 'Widget', metadata: { name: 'w', namespace }, spec };
    const client = await clientFor(kubeconfig);
    await expect(client.apply(widget)).rejects.toMatchObject({ code: 'kind-not-served' });

    await kube.apply(definition(true));
    expect((await eventually(() => client.apply(widget))).object.spec).toEqual(spec);
    expect(readinessOf(await kube.get(refOf(definition(true)))).state).toBe('ready');
    expect(await client.get({ ...refOf(widget), name: 'other' })).toBeUndefined();

    await kube.apply(definition(false));
    await eventually(async () =>
      expect(await client.get(refOf(widget)).catch(describeError)).toContain(`It serves Widget in ${group}/v1.`),
    );

    const selection = { apiVersion: `${group}/v1`, kind: 'Widget' };
    const { resourceVersion: from } = await client.list(selection);
    const watching = client.watch(selection, { from, signal: new AbortController().signal, onList() {}, onEvent() {} });
    const ended = expect(watching).rejects.toMatchObject({ code: 'kind-not-served' });
    await kube.delete(refOf(definition(false)));
    await ended;
  });
});

describe('rights', () => {
  test('a tenant works in its namespace and is told what it lacks elsewhere', async () => {
    const tenant = await clientFor(await tenantKubeconfig(namespace));
    const { object } = await eventually(() => tenant.apply(configMap({}, { namespace: undefined })));
    expect(object.metadata.namespace).toBe(namespace);
    expect(await tenant.list({ apiVersion: 'apps/v1', kind: 'Deployment' }).catch(describeError)).toMatch(
      /^cannot list Deployment objects: .* at the cluster scope\nAsk an administrator of the cluster for a ClusterRole that gives system:serviceaccount:\S+ get, list, watch on deployments.apps,/,
    );
  });

  test('a client certificate names the user, and a wrong token is explained', async () => {
    const config = JSON.parse(readFileSync(kubeconfig, 'utf8'));
    const listAs = async (user) => {
      const folder = writeFolder({ config: JSON.stringify({ ...config, users: [{ ...config.users[0], user }] }) });
      return (await clientFor(join(folder, 'config'))).list(labelled('a')).catch(describeError);
    };
    const data = join(dirname(kubeconfig), 'data');
    const pair = { 'client-certificate': join(data, 'certificate.pem'), 'client-key': join(data, 'key.pem') };
    expect(await listAs(pair)).toContain('User "davit-sandbox" cannot list');
    expect(await listAs({ token: 'expired' })).toContain(
      'Unauthorized\nThe token is wrong, expired or for another cluster',
    );
  });

  test('every kind of request is impersonated', async () => {
    const nobody = kube.impersonate('nobody');
    const map = configMap();
    const watch = { from: '1', signal: new AbortController().signal, onList() {}, onEvent() {} };
    const calls = [
      () => nobody.get(refOf(map)),
      () => nobody.list(labelled('a')),
      () => nobody.list({ ...labelled('a'), metadataOnly: true }),
      () => nobody.apply(map),
      () => nobody.delete(refOf(map)),
      () => nobody.logs(namespace, 'pod'),
      () => nobody.watch(labelled('a'), watch),
    ];
    for (const call of calls) await expect(call()).rejects.toThrow('User "nobody" cannot');
  });
});

describe('through a faulty connection', () => {
  const leaderChange = { do: 'answer', status: 500, message: 'etcdserver: leader changed' };
  const quotaRace = { do: 'answer', status: 409, reason: 'Conflict', details: { kind: 'resourcequotas', name: 'q' } };
  test.each([
    ['a leader change', leaderChange],
    ['a leader change after the write', { ...leaderChange, afterLanding: true }],
    ['a lost race for a quota', quotaRace],
    ['a dropped request', { do: 'drop' }],
    ['a dropped reply', { do: 'drop', afterLanding: true }],
  ])('an apply survives %s', async (_, fault) => {
    const faults = [fault];
    const { proxy, client } = await throughProxy(({ isWrite }) => (isWrite ? faults.pop() : undefined));
    const { object } = await client.apply(configMap({ a: '1' }));
    expect(await kube.get(refOf(object))).toEqual(object);
    const first = fault.afterLanding ? 201 : undefined;
    expect(proxy.requests.map((request) => request.status)).toEqual([first, first ? 200 : 201]);
  });

  test("the server's verdict on a body is not retried, and a dry run is no write", async () => {
    const { proxy, client } = await throughProxy();
    await expect(client.apply(configMap({ a: 1 }), { dryRun: true })).rejects.toThrow('expected string');
    await expect(client.apply(configMap({}, { creationTimestamp: 'x' }), { dryRun: true })).rejects.toThrow(
      'parsing time',
    );
    await client.delete(refOf(configMap()), { dryRun: true });
    expect(proxy.requests.map((request) => request.isDryRun)).toEqual([true, true, true]);
    expect(proxy.writes()).toEqual([]);
  });

  test('a held write lands only when it is let go', async () => {
    let release;
    const until = new Promise((resolve) => {
      release = resolve;
    });
    const { proxy, client } = await throughProxy(() => ({ do: 'hold', until }));
    const map = configMap();
    const applying = client.apply(map);
    await eventually(() => expect(proxy.writes()).toHaveLength(1));
    expect(await kube.get(refOf(map))).toBeUndefined();
    release();
    expect((await applying).created).toBe(true);
  });

  test('a watch misses nothing and repeats nothing while its connections are cut', async () => {
    const { proxy, client } = await throughProxy();
    const abort = new AbortController();
    const seen = [];
    const map = configMap({}, { labels: { set: 'watched' } });
    await kube.apply(map);
    const watching = client.watch(
      { ...labelled('watched'), metadataOnly: true },
      {
        signal: abort.signal,
        onList: (items) => seen.push(`listed ${items.length}`),
        onEvent: ({ type, object }) => seen.push(`${type} ${object.kind} ${object.metadata.labels.step}`),
      },
    );
    await eventually(() => expect(seen).toHaveLength(1));
    for (const step of ['1', '2', '3']) {
      proxy.dropConnections();
      await kube.patch(refOf(map), 'merge', { metadata: { labels: { step } } });
      await eventually(() => expect(seen.at(-1)).toContain(`ConfigMap ${step}`));
    }
    await kube.delete(refOf(map));
    await eventually(() => expect(seen).toHaveLength(5));
    abort.abort();
    await watching;
    expect(seen).toEqual(['listed 1', ...[1, 2, 3].map((step) => `modified ConfigMap ${step}`), 'deleted ConfigMap 3']);
  });

  test('Helm works through the proxy too', async () => {
    const { proxy } = await throughProxy();
    expect(await succeed(helm(['list', '-q', '-n', namespace], { kubeconfig: proxy.kubeconfig }))).toBe('');
    expect(proxy.requests.map((request) => request.path)).toContain(`/api/v1/namespaces/${namespace}/secrets`);
  });
});
