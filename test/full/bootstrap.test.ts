import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { chartArchive } from '../support/chart-servers.ts';
import { davit, eventually, helm, kubectl, succeed, writeFolder } from '../support/cluster.ts';
import { busybox, davitImage, imageNames } from '../support/node/images.ts';
import { startRealNode } from '../support/node/node.ts';
import { widgetDefinition } from '../support/releases.ts';

const root = resolve(import.meta.dirname, '../..');
const group = 'bootstrap.example';

// The shell works the number out, so the line can have come only from a run of the container.
const wreck = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: wreck}
spec:
  selector: {matchLabels: {app: wreck}}
  template:
    metadata: {labels: {app: wreck}}
    spec:
      containers:
        - name: app
          image: ${imageNames.busybox}
          command: [sh, -c, 'echo "lost $((8 * 7)) anchors"; exit 3']
          readinessProbe: {tcpSocket: {port: 8080}}
`;

const values = {
  chartRoot: '/charts',
  extraVolumes: [{ name: 'charts', configMap: { name: 'charts' } }],
  extraVolumeMounts: [{ name: 'charts', mountPath: '/charts' }],
  watches: [{ group, version: 'v1', kind: 'Widget', chart: '/charts/service.tgz', overrideValues: { image: '$WEB' } }],
  extraEnv: [{ name: 'WEB', value: imageNames.busybox }],
  rbac: {
    extraRules: [
      { apiGroups: [group], resources: ['widgets', 'widgets/status'], verbs: ['get', 'patch'] },
      { apiGroups: ['', 'apps'], resources: ['secrets', 'configmaps', 'services', 'deployments'], verbs: ['*'] },
    ],
  },
};

let node;
const onNode = (runner, ...args) => succeed(runner(args, { kubeconfig: node.kubeconfig }));
const addNamespace = (name, labels?) =>
  node.kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });

async function mountCharts() {
  const folder = writeFolder();
  await succeed(helm(['package', join(root, 'examples/shop/charts/service'), '--version=1.0.0', '-d', folder]));
  const binaryData = {
    'service.tgz': readFileSync(join(folder, 'service-1.0.0.tgz'), 'base64'),
    'wreck.tgz': (await chartArchive('wreck', '1.0.0', { 'templates/app.yaml': wreck })).toString('base64'),
  };
  const metadata = { name: 'charts', namespace: 'davit-system' };
  await node.kube.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, binaryData });
}

beforeAll(async () => {
  node = await startRealNode(davitImage());
  await addNamespace('davit-system', { 'pod-security.kubernetes.io/enforce': 'restricted' });
  await mountCharts();
  const definition = widgetDefinition(group);
  definition.spec.versions[0].subresources = { status: {} };
  await node.kube.create(definition);
  const file = join(writeFolder({ 'values.yaml': JSON.stringify(values) }), 'values.yaml');
  await onNode(davit, 'bootstrap', '--image', imageNames.davit, '-f', file);
});
afterAll(() => node?.stop());

/** Creates a resource in a namespace of the same name. Gives a wait for its Ready condition. */
async function declare(type, name, spec) {
  await addNamespace(name);
  await node.kube.create({ ...type, metadata: { name, namespace: name }, spec });
  return (wanted) =>
    eventually(async () => {
      const { status } = await node.kube.get({ ...type, name, namespace: name });
      const ready = status?.conditions?.find((condition) => condition.type === 'Ready');
      expect(ready).toMatchObject(wanted);
      return ready;
    }, 120_000);
}

/** Declares a tenant's first Release, and runs the command that its status asks for. */
async function declareAndGrant(name, spec) {
  const until = await declare({ apiVersion: 'davit.dev/v1alpha1', kind: 'Release' }, name, spec);
  const { message } = await until({ status: 'False', reason: 'Forbidden' });
  expect(message).toContain(`the service account ${name}/default, which needs a RoleBinding`);
  await onNode(kubectl, .../^\s*kubectl (.*)$/m.exec(message)[1].split(' '));
  return until;
}

async function download(address) {
  // kube-proxy learns of a ready pod a moment after the API server does.
  return eventually(() => succeed(node.run(busybox, ['timeout', '5', busybox, 'wget', '-qO-', `http://${address}`])));
}

async function pageOf(name) {
  return download((await node.kube.get({ apiVersion: 'v1', kind: 'Service', namespace: name, name })).spec.clusterIP);
}

describe.concurrent('the controller, as a pod that bootstrap deployed', () => {
  test("deploys a tenant's web server once it has the RoleBinding that the status names", async () => {
    const spec = { chart: { path: 'service.tgz' }, values: { image: imageNames.busybox, page: 'Ahoy' } };
    const until = await declareAndGrant('shop', spec);
    await until({ status: 'True' });
    expect(await pageOf('shop')).toBe('Ahoy');
  });

  test("fails a release whose container crashes, with the container's log lines", async () => {
    const until = await declareAndGrant('wreck', { chart: { path: 'wreck.tgz' } });
    await until({ status: 'False', message: expect.stringContaining('lost 56 anchors') });
  });

  test('runs a watched kind with its own rights', async () => {
    const until = await declare({ apiVersion: `${group}/v1`, kind: 'Widget' }, 'widget', { page: 'Avast' });
    await until({ status: 'True' });
    expect(await pageOf('widget')).toBe('Avast');
  });
});

test('it has led throughout, with every right that it needed for itself', async () => {
  const { items } = await node.kube.list({ apiVersion: 'v1', kind: 'Pod', namespace: 'davit-system' });
  expect(items).toMatchObject([{ status: { containerStatuses: [{ restartCount: 0, ready: true }] } }]);
  const [{ metadata, status }] = items;
  expect(await download(`${status.podIP}:8080/metrics`)).toContain('davit_leader 1');
  const log = await node.kube.logs('davit-system', metadata.name);
  expect(log).toContain(`"image":"${imageNames.davit}"`);
  expect(log).not.toContain('system:serviceaccount:davit-system:davit');
});

test('bootstrap replaces the running pod, and the new one takes over', async () => {
  await onNode(davit, 'bootstrap', '--image', imageNames.davit, '--set', 'extraArgs={--concurrency=4}');
  const type = { apiVersion: `${group}/v1`, kind: 'Widget' };
  const pods = { apiVersion: 'v1', kind: 'Pod', namespace: 'davit-system' };
  const replaced = [{ spec: { containers: [{ args: expect.arrayContaining(['--concurrency=4']) }] } }];
  await eventually(async () => expect((await node.kube.list(pods)).items).toMatchObject(replaced));
  const until = await declare(type, 'later', { replicas: 0 });
  await until({ status: 'True' });
});
