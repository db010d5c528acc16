import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { extract } from 'tar';
import { afterAll, describe, expect, test } from 'vitest';
import { version } from '../src/base/version.ts';
import { parseManifest } from '../src/chart/manifest.ts';
import { parseWatches } from '../src/kinds/watched/watches-file.ts';
import { resourceCrds } from '../src/spec/crds.ts';
import { davit, helm, home, kube, kubeconfig, kubectl, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { startProcess } from './support/process.ts';

const root = resolve(import.meta.dirname, '..');
const chart = join(root, 'deploy');
const everything = {
  image: 'example.com/davit:1',
  replicas: 2,
  shards: ['blue'],
  tenantNamespace: 'default',
  allowedSources: ['oci://example.com/charts'],
  chartRoot: '/charts',
  watches: [
    { group: 'a.example', version: 'v1', kind: 'App', chart: '/charts/app', overrideValues: { a: '{{ "$B" }}' } },
  ],
  rbac: { extraRules: [{ apiGroups: ['a.example'], resources: ['apps'], verbs: ['patch'] }] },
  cache: { sizeLimit: '1Gi' },
  extraArgs: ['--concurrency=4'],
  extraEnv: [{ name: 'B', value: 'c' }],
  extraVolumes: [{ name: 'charts', emptyDir: {} }],
  extraVolumeMounts: [{ name: 'charts', mountPath: '/charts' }],
  podAnnotations: { a: 'b' },
  tolerations: [{ operator: 'Exists' }],
};
const valuesFile = join(writeFolder({ 'values.yaml': JSON.stringify(everything) }), 'values.yaml');

const installed = [];
function newHomeNamespace() {
  installed.push(uniqueName('bootstrap'));
  return installed.at(-1);
}
afterAll(() => Promise.all(installed.map((namespace) => davit(['uninstall', 'davit', '-n', namespace]))));

const deploymentOf = (namespace, name = 'davit') =>
  kube.get({ apiVersion: 'apps/v1', kind: 'Deployment', namespace, name });
const containerOf = async (...place) => (await deploymentOf(...place)).spec.template.spec.containers[0];

describe.concurrent('davit bootstrap', () => {
  test('installs, changes nothing when run again, and keeps its values through an upgrade', async () => {
    const namespace = newHomeNamespace();
    const run = async (...args) =>
      JSON.parse(await succeed(davit(['bootstrap', '-n', namespace, '-o', 'json', ...args])));
    const limit = '--allow-source=oci://example.com';
    expect(await run('--image', 'davit:1', '--set', 'allowedSources={oci://example.com}')).toMatchObject({
      action: 'install',
    });
    expect(await run('--image', 'davit:1')).toMatchObject({ action: 'none', revision: 1 });
    expect(await run('--image', 'davit:2')).toMatchObject({ action: 'upgrade', revision: 2 });
    expect(await containerOf(namespace)).toMatchObject({
      image: 'davit:2',
      env: [{ name: 'DAVIT_IMAGE', value: 'davit:2' }, { name: 'DAVIT_SERVICE_ACCOUNT' }],
      args: expect.arrayContaining([limit]),
    });
    await run('--image', 'davit:2', '--reset-values');
    expect((await containerOf(namespace)).args).not.toContain(limit);

    const as = `--as=system:serviceaccount:${namespace}:davit`;
    const may = async (...action) => (await kubectl(['auth', 'can-i', as, '-n', 'default', ...action])).stdout.trim();
    const asked = [
      ['impersonate', 'serviceaccounts'],
      ['watch', 'deployments'],
      ['create', 'pods'],
      ['create', 'leases'],
    ];
    expect(await Promise.all(asked.map((action) => may(...action)))).toEqual(['yes', 'yes', 'no', 'no']);
  });

  test('works from the packed product', async () => {
    // A copy without scripts, since packing would build dist/ anew under the other tests' feet.
    const manifest = { ...JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')), scripts: {} };
    const folder = writeFolder({ 'package.json': JSON.stringify(manifest) });
    for (const name of ['dist', 'deploy']) cpSync(join(root, name), join(folder, name), { recursive: true });
    const archive = (await succeed(startProcess('npm', ['pack', '--silent'], { cwd: folder }).result)).trim();
    await extract({ file: join(folder, archive), cwd: folder });
    symlinkSync(join(folder, 'package/dist/davit.cjs'), join(folder, 'davit'));
    const run = (...words) =>
      succeed(
        startProcess(process.execPath, [join(folder, 'davit'), 'bootstrap', ...words], {
          env: { HOME: home, KUBECONFIG: kubeconfig },
          cwd: folder,
        }).result,
      );
    await run('--crds-only');
    expect(await run('--crds-only')).toBe('The CRDs are unchanged.\n');
    for (const { apiVersion, kind, metadata } of resourceCrds())
      expect(await kube.get({ apiVersion, kind, name: metadata.name })).toBeDefined();
    expect(await run('--image', 'davit:1', '-n', newHomeNamespace(), '--set', 'replicas=0')).toContain('installed');
  });

  test.each([
    [[], 'bootstrap needs --image'],
    [['--image', 'davit:1', '--set', 'replica=2'], 'replica'],
    [['--image', 'davit:1', '--set', 'replicas=2,leaderElection=false'], 'more than one replica needs leaderElection'],
  ])('refuses %j before it writes', async (args, message) => {
    const name = uniqueName('refused');
    const { code, stderr } = await davit(['bootstrap', '-n', name, ...args]);
    expect(stderr).toContain(message);
    expect([code, await kube.get({ apiVersion: 'v1', kind: 'Namespace', name })]).toEqual([1, undefined]);
  });
});

describe.concurrent("the controller's chart", () => {
  test('installs with Helm in a restricted namespace, and bootstrap takes it over as it is', async () => {
    const name = newHomeNamespace();
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
    await succeed(davit(['bootstrap', '--crds-only']));
    await succeed(helm(['install', 'davit', chart, '-n', name, '-f', valuesFile]));
    expect(await succeed(davit(['bootstrap', '-n', name, '--image', everything.image]))).toContain('unchanged');
    expect((await containerOf(name, 'davit-blue')).args).toEqual([
      'controller',
      `--controller-namespace=${name}`,
      '--listen=:8080',
      '--leader-election-id=davit-blue',
      '--shard=blue',
      '--namespace=default',
      '--allow-source=oci://example.com/charts',
      '--chart-root=/charts',
      '--watches=/etc/davit/watches.yaml',
      '--concurrency=4',
    ]);
    const { data } = await kube.get({ apiVersion: 'v1', kind: 'ConfigMap', namespace: name, name: 'davit' });
    const [watch] = parseWatches(Buffer.from(data['watches.yaml']), 'watches.yaml', { B: 'c' });
    expect(watch.overrides[0].asText).toEqual([{ path: ['a'], value: 'c' }]);
  });

  test("has Davit's version and its CRDs", () => {
    const read = (name) => parseManifest(readFileSync(join(chart, name), 'utf8')).flatMap(({ object }) => object ?? []);
    expect(read('Chart.yaml')).toMatchObject([{ version, appVersion: version }]);
    expect(read('crds/davit.yaml')).toEqual(resourceCrds());
  });
});
