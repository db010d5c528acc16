import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { chartArchive } from '../support/chart-servers.ts';
import { davit, eventually, helm, kube, kubectl, startDavit, succeed, writeFolder } from '../support/cluster.ts';
import { startController } from '../support/controller.ts';
import { busyboxImage, davitImage, imageNames } from '../support/node/images.ts';
import { startRealNode } from '../support/node/node.ts';
import { member, TestStack } from '../support/stacks.ts';

const password = 'hunter2-Zq81x';
const chartsImage = 'localhost/charts:1';
const files = {
  'Chart.yaml': 'apiVersion: v2\nname: demo\nversion: 1.0.0\n',
  'values.yaml': 'text: one\n',
  'templates/all.yaml': `
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {text: {{ quote .Values.text }}}
{{- with .Values.script }}
---
apiVersion: v1
kind: Pod
metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}
spec:
  restartPolicy: Never
  containers: [{name: run, image: ${imageNames.busybox}, command: [sh, -c, {{ quote . }}]}]
{{- end }}
`,
};
const chart = { path: writeFolder(files) };
let node;
let options;

beforeAll(async () => {
  node = await startRealNode(davitImage());
  options = { kubeconfig: node.kubeconfig, env: { DAVIT_IMAGE: imageNames.davit } };
  const archives = writeFolder({ 'demo-1.0.0.tgz': await chartArchive('demo', '1.0.0', files) });
  const base = busyboxImage();
  const shipped = { '/charts/demo': chart.path, '/archives': archives };
  await node.loadImage({ ...base, name: chartsImage, files: { ...base.files, ...shipped } });
});
afterAll(() => node?.stop());

/** A namespace whose account `deployer` is its administrator, and a file that declares a release there. */
async function declare(namespace, spec, { labels, kind = 'Release' } = {}) {
  const metadata = { name: 'deployer', namespace };
  const apiGroup = 'rbac.authorization.k8s.io';
  await node.kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } });
  await node.kube.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata });
  await node.kube.create({
    apiVersion: `${apiGroup}/v1`,
    kind: 'RoleBinding',
    metadata,
    roleRef: { apiGroup, kind: 'ClusterRole', name: 'admin' },
    subjects: [{ kind: 'ServiceAccount', ...metadata }],
  });
  const release = {
    apiVersion: 'davit.dev/v1alpha1',
    kind,
    metadata: { name: 'web', namespace },
    spec: { chart, runner: 'job', serviceAccountName: 'deployer', timeout: '3m', ...spec },
  };
  return ['-f', join(writeFolder({ 'release.yaml': JSON.stringify(release) }), 'release.yaml')];
}

async function listed(namespace, kind) {
  const apiVersion = kind === 'Job' ? 'batch/v1' : 'v1';
  return (await node.kube.list({ apiVersion, kind, namespace, labelSelector: 'davit.dev/job' })).items;
}

const textIn = async (namespace) =>
  (await node.kube.get({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name: 'web' }))?.data.text;

// It needs no node, but its wait for the image overlaps with theirs.
describe.concurrent('runner: job in the sandbox', () => {
  test("undoes a Stack whose member's Job cannot pull its image, and says so", async () => {
    const stack = await TestStack.create();
    const job = { image: 'davit:absent', annotations: { 'sandbox.davit.dev/pull-error': 'true' } };
    const { error, releases, details } = await stack.apply([
      member('db', 'one'),
      member('web', 'one', { dependsOn: ['db'], runner: 'job', job }),
    ]);
    expect(error.message).toMatch(/member web failed: .*cannot pull its image davit:absent/);
    expect(releases[1].error.message).toContain('Failed to pull image "davit:absent": not found');
    expect([details.phase, await stack.heads()]).toEqual(['RolledBack', {}]);
    expect((await kube.list({ apiVersion: 'batch/v1', kind: 'Job', namespace: stack.namespace })).items).toEqual([]);
  });
});

describe.concurrent('runner: job on a real node', () => {
  test('lets the controller enable and disable an Addon whose chart is in an image', async ({ onTestFinished }) => {
    const spec = { chart: { image: chartsImage, path: '/archives/demo-1.0.0.tgz' }, enabled: true, set: ['text=on'] };
    const file = await declare('addon', spec, { kind: 'Addon' });
    const rendered = await davit(['render', ...file], options);
    expect(rendered.stderr).toContain(`addon/web: the chart is inside the image ${chartsImage}, which only a Job`);
    expect(rendered.code).toBe(1);

    await succeed(davit(['bootstrap', '--crds-only'], options));
    const controller = startController(['--no-leader-elect'], options);
    onTestFinished(() => controller.stop());
    await succeed(kubectl(['apply', ...file], options));
    const ref = { apiVersion: 'davit.dev/v1alpha1', kind: 'Addon', namespace: 'addon', name: 'web' };
    const reach = (phase, reason) =>
      eventually(async () => {
        const { status } = await node.kube.get(ref);
        expect([status.phase, status.conditions[0].reason], JSON.stringify(status)).toEqual([phase, reason]);
      }, 180_000);
    await reach('Enabled', 'Deployed');
    expect(await textIn('addon')).toBe('on');
    const [installer] = await listed('addon', 'Job');
    expect(installer.status.succeeded).toBe(1);

    await node.kube.patch(ref, 'merge', { spec: { enabled: false } });
    await reach('Disabled', 'Disabled');
    expect(await textIn('addon')).toBeUndefined();
    const [remover] = await listed('addon', 'Job');
    expect(remover.metadata.uid).not.toBe(installer.metadata.uid);
  });

  test('installs and uninstalls a chart out of an image, under the restricted Pod Security Standard', async () => {
    const spec = { chart: { image: chartsImage, path: '/archives/demo-1.0.0.tgz' }, values: { text: 'packed' } };
    const file = await declare('packed', spec, { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } });
    await succeed(davit(['apply', ...file], options));
    expect(await textIn('packed')).toBe('packed');
    expect(await succeed(helm(['list', '-n', 'packed'], options))).toMatch(/web\s.*deployed\s+demo-1.0.0/);
    const [{ metadata }] = await listed('packed', 'Job');
    expect(await succeed(davit(['apply', ...file], options))).toContain('unchanged');
    expect(await listed('packed', 'Job')).toMatchObject([{ metadata: { uid: metadata.uid } }]);
    await succeed(davit(['delete', ...file], options));
    expect(await textIn('packed')).toBeUndefined();
  });

  test('takes a folder out of an image, and is cleaned up', async () => {
    const file = await declare('folder', { chart: { image: chartsImage, path: '/charts/demo' }, job: { ttl: '1s' } });
    await succeed(davit(['apply', ...file], options));
    expect(await textIn('folder')).toBe('one');
    for (const kind of ['Job', 'Pod', 'Secret'])
      await eventually(async () => expect(await listed('folder', kind)).toEqual([]));
  });

  test('says that the image has no such path', async () => {
    const file = await declare('absent', { chart: { image: chartsImage, path: '/nowhere' }, job: { retries: 0 } });
    const { code, stderr } = await davit(['apply', ...file], options);
    expect(stderr).toMatch(/container copy-chart.*\/nowhere.*No such file/s);
    expect(code).toBe(1);
  });

  test('goes on with a local chart when the command is killed, and the next one starts no other Job', async () => {
    const file = await declare('killed', { values: { script: 'sleep 3' } });
    const first = startDavit(['apply', ...file], options);
    await eventually(() => expect(first.output.stderr).toContain('running the Job'));
    first.child.kill('SIGKILL');
    const [{ metadata }] = await listed('killed', 'Job');
    await succeed(davit(['apply', ...file], options));
    expect(await textIn('killed')).toBe('one');
    expect(await listed('killed', 'Job')).toMatchObject([{ metadata: { uid: metadata.uid } }]);
  });

  test('reports the cause of a failure after its retry, with no secret in it or in the log', async () => {
    const values = { password, script: `echo "$((6 * 7)) refused ${password}"; exit 3` };
    const file = await declare('failing', { values, job: { retries: 1 } });
    const { code, stderr } = await davit(['apply', ...file], options);
    expect(stderr).toMatch(/42 refused \*\*\*.*the last of 2 tries/s);
    const pods = await listed('failing', 'Pod');
    const logs = await Promise.all(pods.map(({ metadata }) => node.kube.logs('failing', metadata.name)));
    expect(logs[0]).toContain('42 refused ***');
    expect(JSON.stringify([stderr, logs, pods])).not.toContain(password);
    expect(code).toBe(1);
  });
});
