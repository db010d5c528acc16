import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, statSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { chartOf, chartYaml, seeded, under } from '../../../../test/support/chart-builder.ts';
import { startServer, testFolder, testStore } from '../../../../test/support/chart-servers.ts';
import { renderChart } from '../../../chart/render.ts';
import { satisfies } from '../../../go/semver.ts';
import { appResource } from '../../../spec/app.ts';
import { apiVersion } from '../../../spec/fields.ts';
import { platformResource } from '../../../spec/platform.ts';
import { prepareChart } from './prepare.ts';
import { systemVersionFor } from './system-version.ts';

const workload = (name, pod = {}, annotations = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name, annotations },
  spec: { template: { spec: { containers: [{ name: 'main' }, { name: 'side' }], ...pod } } },
});
const node = (name, { gpus = 0, arch = 'amd64', day = 1 } = {}) => ({
  metadata: {
    name,
    creationTimestamp: `2020-01-0${day}`,
    labels: { 'kubernetes.io/arch': arch, 'nvidia.com/gpu.product': 'NVIDIA-GeForce-RTX-5090' },
  },
  status: {
    capacity: { cpu: '8', memory: '16Gi' },
    allocatable: { 'nvidia.com/gpu': String(gpus) },
    conditions: [{ type: 'Ready', status: 'True' }],
  },
});
const head = { 'olaresManifest.version': '0.12.0', apiVersion: 'v3', metadata: { name: 'immich', version: '1.0.0' } };
const entrance = (name) => ({ name, host: name, port: 80 });

/** `manifest` is the file's text, or fields beside `head`. `nodes: null` means no cluster. */
function prepare(manifest, { spec, platform, nodes = [node('one')], objects = [], files, others = [], previous } = {}) {
  const parse = (schema, kind, fields) =>
    schema.parse({ apiVersion, kind, metadata: { name: 'x' }, spec: fields }).spec;
  const secret = { kind: 'Secret', metadata: { name: 'vault', namespace: 'apps' }, stringData: { key: 'hunter22\n' } };
  const service = { metadata: { name: 'api', namespace: 'server-shared' }, spec: { ports: [{ port: 81 }] } };
  return prepareChart({
    chart: chartOf({
      'Chart.yaml': chartYaml('immich'),
      'OlaresManifest.yaml': typeof manifest === 'string' ? manifest : JSON.stringify({ ...head, ...manifest }),
      'templates/all.yaml': objects.map((object) => JSON.stringify(object)).join('\n---\n'),
      ...files,
    }),
    spec: parse(appResource, 'App', { owner: 'alice', chart: { path: '.' }, ...spec }),
    platform: parse(platformResource, 'Platform', {
      domain: 'example.com',
      admins: ['alice'],
      storageRoot: '/s',
      ...platform,
    }),
    references: { namespace: 'apps', objects: [secret], charts: testStore(), read: nodes ? async () => {} : undefined },
    secrets: { once: () => 'key' },
    kube: nodes
      ? { list: async ({ kind }) => ({ items: kind === 'Node' ? nodes : [service] }), get: async () => ({}) }
      : undefined,
    others,
    previous,
  });
}

const desiredOf = (prepared) => prepared.desired(prepared.releases.at(-1));
const valuesOf = async (...given) => desiredOf(await prepare(...given)).values;
async function objectsOf(...given) {
  const desired = desiredOf(await prepare(...given));
  return desired.transform.apply(renderChart(desired.chart, desired)).documents.map(({ object }) => object);
}
const installed = async (change = {}) => ({ ...(await prepare({})).facts, releases: [], ...change });

const pair = `olaresManifest.version: '0.11.0'
apiVersion: v2
metadata: {name: immich, version: 1.10.0}
spec:
  subCharts: [{name: server, shared: true}, {name: immich}]
options:
{{- if eq .Values.admin .Values.bfl.username }}
  appScope: {clusterScoped: true}
{{- else }}
  dependencies: [{name: immich, type: application, version: '>=1.0.0', mandatory: true}]
{{- end }}
`;
const files = {
  ...under('server', { 'Chart.yaml': chartYaml('server') }),
  ...under('immich', { 'Chart.yaml': chartYaml('immich') }),
};

describe('the manifest', () => {
  test.each([
    ['as it is', pair],
    ['with CRLF and a byte order mark', `\ufeff${pair.replaceAll('\n', '\r\n')}`],
    ['after a comment', `#\tby hand\n---\n${pair}`],
  ])('a templated pair, %s, gives the server to the administrator alone', async (_, text) => {
    const admin = await prepare(text, { files });
    const client = await prepare(text, { files, spec: { owner: 'bob' }, others: [admin.facts] });
    expect(admin.releases.map(({ namespace }) => namespace)).toEqual(['server-shared', 'immich-alice']);
    expect(client.releases.map(({ namespace }) => namespace)).toEqual(['immich-bob']);
    expect(desiredOf(client).values).toMatchObject({
      admin: 'alice',
      isAdmin: false,
      svcs: { api_host: 'api.server-shared', api_ports: [81n] },
    });
    await expect(prepare(text, { files, spec: { owner: 'bob' } })).rejects.toThrow("an administrator's instance");
  });

  test('a new one is not rendered, and its scalars keep their spelling', async () => {
    const text = `olaresManifest.version: 0.12.0\r\nmetadata: {name: immich, version: 1.10, description: '{{ fail }}'}\r\nmiddleware:\r\nenvs: [{envName: A, default: 0.70}, {envName: B, default: no}, {envName: C}]`;
    expect((await valuesOf(`\ufeff${text}`)).olaresEnv).toEqual({ A: '0.70', B: 'no', C: '' });
  });

  test.each([
    [{ provider: [{ name: 'p', entrance: 'gone' }] }, 'provider[0].entrance is "gone"'],
    [
      { options: { policies: [{ entranceName: 'gone', uriRegex: '/', level: 'public' }] } },
      'must name an entrance: web',
    ],
    [{ options: { policies: [{ uriRegex: '(', level: 'public' }] } }, 'not a regular expression'],
    [{ options: { oidc: { enabled: true, entranceName: 'gone' } } }, 'oidc.entranceName'],
    [{ options: { oidc: { enabled: true, redirectUri: '//other.test/' } } }, 'must be a path'],
    [{ entrances: [{ ...entrance('web'), authLevel: 'open' }] }, 'private, internal or public'],
    [{ entrances: [{ ...entrance('web'), host: 'api.kube-system' }] }, 'entrances[0].host'],
    [{ entrances: [entrance('web'), entrance('web')] }, 'has web twice'],
    [{ metadata: { name: '../etc', version: '1' } }, 'metadata.name'],
    [{ spec: { namespace: 'kube-system' } }, "the cluster's own use"],
    [{ spec: { namespace: 'notes-bob' } }, "someone else's"],
    ['olaresManifest.version: 0.8.0\n{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}', 'limit'],
  ])('%j is refused', (fields, words) =>
    expect(prepare(typeof fields === 'string' ? fields : { entrances: [entrance('web')], ...fields })).rejects.toThrow(
      words,
    ),
  );
});

test("names, hosts and folders follow Olares' rules", async () => {
  const permission = { appData: true, appCache: true, userData: ['Home'] };
  const options = { dependencies: [{ name: 'olares', type: 'system', version: '>=1.12.3-0,<1.12.6' }] };
  expect(
    await valuesOf({ entrances: [entrance('web')], permission, options, workloadReplicas: { immich: 2 } }),
  ).toMatchObject({
    domain: { web: '222fd105.alice.example.com' },
    userspace: {
      appData: '/s/rootfs/userspace/alice/Data/immich',
      userData: '/s/rootfs/userspace/alice/Home',
      appCache: '/s/userdata/Cache/alice/immich',
    },
    schedule: { nodeName: 'one' },
    workloads: { immich: { replicaCount: 2n } },
    sysVersion: '1.12.5',
    gpu: 'none',
    nodes: [{ memory: { total: 16n << 30n } }],
  });
  expect((await valuesOf({ entrances: [entrance('a'), entrance('b')] })).domain.b).toBe('222fd1051.alice.example.com');
  const namespaceOf = async (...given) => (await prepare(...given)).identity.namespace;
  expect(await namespaceOf({ 'olaresManifest.type': 'middleware' })).toBe('immich-middleware');
  expect(await namespaceOf({ options: { shared: true } })).toBe('immich-shared');
  expect(await namespaceOf({ spec: { namespace: 'user-space-bob' } })).toBe('user-space-alice');
  expect(await namespaceOf({ options: { allowMultipleInstall: true } }, { spec: { instance: 'two' } })).toBe(
    'two-alice',
  );
  await expect(prepare({}, { spec: { instance: 'two' } })).rejects.toThrow('does not allow further instances');
  await expect(prepare({}, { spec: { owner: 'shared' } })).rejects.toThrow('cannot be an owner');
});

test('a system version is found inside any range that holds one', () => {
  const number = fc.nat(14);
  fc.assert(
    fc.property(number, number, fc.constantFrom('>=', '>', '=', '~', '^', '<='), (minor, patch, operator) => {
      const version = `${operator}1.${minor}.${patch}`;
      expect(satisfies(systemVersionFor({ dependencies: [{ type: 'system', version }] }), version)).toBe(true);
    }),
    seeded(100),
  );
});

describe('settings', () => {
  const options = [{ value: 'a' }, { value: 'b' }];
  const withValue = (fields, value, more) =>
    prepare({ envs: [{ envName: 'X', ...fields }] }, { spec: { env: { X: value } }, ...more });

  test.each([
    [{ type: 'int' }, -3, '1.5'],
    [{ type: 'bool' }, true, 'maybe'],
    [{ type: 'url' }, 'https://example.com/a', 'example.com'],
    [{ type: 'ip' }, '::1', '1.2.3'],
    [{ type: 'domain' }, 'a.example.com', 'a b'],
    [{ type: 'email' }, 'a@example.com', 'a@'],
    [{ regex: '^\\d+G$' }, '4G', '4'],
    [{ options }, 'a', 'a,b'],
    [{ options, multiSelect: true, splitter: ';' }, 'a;b', 'a;c'],
    [{ required: true }, 'a', ''],
  ])('%j takes %j and refuses %j', async (fields, good, bad) => {
    expect(desiredOf(await withValue(fields, good)).values.olaresEnv).toEqual({ X: String(good) });
    await expect(withValue(fields, bad)).rejects.toMatchObject({ code: 'invalid-settings' });
  });

  test('remote options are fetched', async () => {
    const { url } = await startServer({ otherwise: (_, reply) => reply.end('[{"title": "Far", "value": "far"}]') });
    await withValue({ remoteOptions: `${url}/list` }, 'far');
    await expect(withValue({ remoteOptions: `${url}/list` }, 'near')).rejects.toThrow('must be "far"');
  });

  test('one that is not editable keeps its value', async () => {
    const { facts: previous } = await withValue({ default: 'a' }, '');
    await withValue({ default: 'a' }, 'a', { previous });
    await withValue({ default: 'a', editable: true }, 'b', { previous });
    await withValue({ options }, 'dropped', { previous: (await withValue({}, 'dropped')).facts });
    await expect(withValue({ default: 'a' }, 'b', { previous })).rejects.toThrow('cannot be changed');
  });

  test("variables are the owner's, then the Platform's, and secrets are marked", async () => {
    const envs = ['A', 'B', 'C'].map((name) => ({
      envName: name,
      default: 'unused',
      valueFrom: { envName: `V_${name}` },
    }));
    const users = { alice: { envFrom: [{ name: 'V_A', secret: 'vault', key: 'key' }] }, bob: { env: { V_C: 'his' } } };
    const platform = { env: { V_A: 'all', V_B: 'all' }, users };
    const { values, secretPaths } = desiredOf(
      await prepare({ envs: [...envs, { envName: 'P', type: 'password' }] }, { platform }),
    );
    expect(values.olaresEnv).toEqual({ A: 'hunter22', B: 'all', C: '', P: '' });
    expect(secretPaths.map(([, name]) => name)).toEqual(['A', 'P']);
  });

  test('without a cluster, a Secret and an unset required one are placeholders', async () => {
    const envs = [{ envName: 'A', required: true, type: 'int' }, { envName: 'B' }];
    const spec = { envFrom: [{ name: 'B', secret: 'vault', key: 'key' }] };
    expect((await valuesOf({ envs }, { spec, nodes: null })).olaresEnv).toEqual({
      A: 'PLACEHOLDER-A',
      B: 'PLACEHOLDER-vault-key',
    });
  });
});

test('each check gives its reason', async () => {
  const needs = {
    options: { dependencies: [{ name: 'db', type: 'application', version: '>=2.0.0', mandatory: true }] },
  };
  const db = (change) => installed({ name: 'db', rawName: 'db', version: '2.0.0', ...change });
  const codeOf = (...given) =>
    prepare(...given).then(
      () => 'accepted',
      ({ code }) => code,
    );
  expect(await codeOf(needs, { others: [await db()] })).toBe('accepted');
  expect(await codeOf(needs, { others: [await db({ owner: 'bob', isClusterWide: true })] })).toBe('accepted');
  expect(await codeOf(needs, { others: [await db({ owner: 'bob' })] })).toBe('missing-dependency');
  expect(await codeOf(needs, { others: [await db({ version: '1.0.0' })] })).toBe('missing-dependency');
  expect(await codeOf({ options: { conflicts: [{ name: 'db' }] } }, { others: [await db()] })).toBe('app-conflict');
  expect(await codeOf({}, { others: [await db({ conflicts: ['immich'] })] })).toBe('app-conflict');
  expect(await codeOf({}, { others: [await installed()] })).toBe('app-exists');
  expect(await codeOf({}, { others: [await db({ releases: [{ namespace: 'immich-alice' }] })] })).toBe(
    'forbidden-namespace',
  );
  for (const fields of [
    { spec: { onlyAdmin: true } },
    { options: { shared: true } },
    { options: { appScope: { clusterScoped: true } } },
  ])
    expect(await codeOf(fields, { spec: { owner: 'bob' } })).toBe('admin-only');
  expect(await codeOf({ spec: { supportArch: ['arm64'] } })).toBe('wrong-architecture');
  expect(await codeOf({ spec: { requiredGpu: '4Gi' } })).toBe('needs-gpu');
  expect(await codeOf({ spec: { requiredGpu: 0 } })).toBe('accepted');
});

describe('what is added before applying', () => {
  const inject = (value) => ({ 'applications.app.bytetrade.io/gpu-inject': value });
  const nodes = [node('plain'), node('card', { gpus: 1, day: 2 })];

  test('the main workload gets the labels and the uid', async () => {
    const [other, main] = await objectsOf(
      { spec: { runAsUser: true } },
      { objects: [workload('db'), workload('immich')] },
    );
    expect(other).toEqual(workload('db'));
    expect(main.metadata.labels).toMatchObject({
      'applications.app.bytetrade.io/owner': 'alice',
      'applications.apps.bytetrade.io/runasuser': 'true',
    });
    expect(main.spec.template.spec.securityContext).toEqual({ runAsUser: 1000 });
  });

  test("only the pods that a grant's podSelectors choose are marked as callers", async () => {
    const use = { appName: 'files', providerName: 'read', podSelectors: [{ matchLabels: { run: 'sync' } }] };
    const objects = ['sync', 'web'].map((run) => {
      const { spec, ...rest } = workload(run);
      return { ...rest, spec: { template: { ...spec.template, metadata: { labels: { run } } } } };
    });
    const marked = await objectsOf({ permission: { provider: [use] } }, { objects });
    expect(marked.map(({ spec }) => Object.keys(spec.template.metadata.labels).sort())).toEqual([
      [expect.stringMatching(/^pods\.calls\.davit\.dev\/files-read-/), 'run'],
      ['run'],
    ]);
  });

  test('a KubeBlocks Cluster gets the labels too', async () => {
    const cluster = { apiVersion: 'apps.kubeblocks.io/v1', kind: 'Cluster', metadata: { name: 'immich' }, spec: {} };
    const [{ metadata }] = await objectsOf({ 'olaresManifest.type': 'middleware' }, { objects: [cluster] });
    expect(metadata.labels['applications.app.bytetrade.io/name']).toBe('immich');
    expect(metadata.annotations['applications.app.bytetrade.io/version']).toBe('1.0.0');
  });

  test('a GPU goes to the containers that the annotation names, if a node has one', async () => {
    const manifest = { spec: { accelerator: [{ mode: 'cpu' }, { mode: 'nvidia' }] }, permission: { appData: true } };
    const containers = [{ name: 'main', resources: { limits: { 'nvidia.com/gpumem': 9 } } }, { name: 'side' }];
    const objects = [workload('immich', { containers }, inject('main'))];
    const podOf = async (more) => (await objectsOf(manifest, { objects, ...more }))[0].spec.template.spec;
    expect(await podOf({ nodes })).toEqual({
      runtimeClassName: 'nvidia',
      containers: [{ name: 'main', resources: { limits: { 'nvidia.com/gpu': '1' } } }, { name: 'side' }],
    });
    expect(await podOf({})).toEqual({ containers: [{ name: 'main', resources: { limits: {} } }, { name: 'side' }] });
    expect(await valuesOf(manifest, { nodes })).toMatchObject({
      gpu: 'nvidia',
      schedule: { nodeName: 'card' },
      nodes: [{ GPUS: [{ Model: '5090' }] }],
    });
  });

  test("an app stays on its node, and on that of its owner's home", async () => {
    const manifest = { permission: { userData: ['Home'] } };
    const storage = { node: 'card', root: '/s', hasHome: true };
    const nodeOf = async (more) => (await prepare(manifest, { nodes, ...more })).facts.storage.node;
    expect(await nodeOf({})).toBe('plain');
    expect(await nodeOf({ previous: await installed({ storage }) })).toBe('card');
    expect(await nodeOf({ others: [await installed({ name: 'files', rawName: 'files', storage })] })).toBe('card');
    await expect(nodeOf({ previous: await installed({ storage }), nodes: [node('plain')] })).rejects.toThrow(
      'does not exist',
    );
  });

  test('a pod with a folder is pinned, and its init container makes each step of the path', async () => {
    const volumes = [
      { name: 'data', hostPath: { path: '{{ .Values.userspace.appData }}/a b/c;d', type: 'Directory' } },
    ];
    const [{ spec }] = await objectsOf(
      { permission: { appData: true } },
      { objects: [workload('immich', { volumes })] },
    );
    const { affinity, initContainers, volumes: mounted } = spec.template.spec;
    expect(affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms).toEqual([
      { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['one'] }] },
    ]);
    expect(mounted.map(({ hostPath }) => hostPath.type)).toEqual(['DirectoryOrCreate', 'DirectoryOrCreate']);
    const [{ command, volumeMounts }] = initContainers;
    const root = `${testFolder()}/root`;
    mkdirSync(root);
    expect(
      spawnSync(
        command[0],
        command.slice(1).map((word) => word.replace(volumeMounts[0].mountPath, root)),
      ).status,
    ).toBe(0);
    expect(existsSync(`${root}/a b/c;d`)).toBe(true);
    // Only root can give a folder away.
    expect(statSync(`${root}/a b`).uid).toBe(process.getuid() || 1000);
  });
});
