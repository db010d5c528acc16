import { describe, expect, test } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import {
  eventually,
  helm,
  kube,
  kubectl,
  newNamespace,
  succeed,
  tenantKubeconfig,
  uniqueName,
  writeChart,
  writeFolder,
} from './support/cluster.ts';

const namespace = await newNamespace('kubelet');
const containers = [{ name: 'app', image: 'example.test/app:1' }];

function scripted(script) {
  return Object.fromEntries(Object.entries(script).map(([name, value]) => [`sandbox.davit.dev/${name}`, value]));
}

function create(apiVersion, kind, spec, script = {}) {
  const metadata = { name: uniqueName(kind.toLowerCase()), namespace, annotations: scripted(script) };
  return kube.create({ apiVersion, kind, metadata, spec });
}

const createPod = (script, spec = {}) => create('v1', 'Pod', { containers, ...spec }, script);

function createWorkload(kind, spec = {}) {
  const labels = { app: uniqueName('app') };
  const template = { metadata: { labels }, spec: { containers } };
  return create('apps/v1', kind, { selector: { matchLabels: labels }, template, ...spec });
}

function createJob(script, restartPolicy) {
  const template = { metadata: { annotations: scripted(script) }, spec: { containers, restartPolicy } };
  return create('batch/v1', 'Job', { backoffLimit: restartPolicy === 'Never' ? 0 : 2, template });
}

const claimSpec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
const mounting = (claimName) => ({ volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] });
const condition = (type, status, rest = {}) => ({
  conditions: expect.arrayContaining([expect.objectContaining({ type, status, ...rest })]),
});
const waiting = (reason) => ({ containerStatuses: [{ ready: false, state: { waiting: { reason } } }] });

function reaches(object, status) {
  return eventually(async () => {
    const live = await kube.get(refOf(object));
    expect(live.status).toMatchObject(status);
    return live;
  });
}

const disappears = (object) => eventually(async () => expect(await kube.get(refOf(object))).toBeUndefined());
const logOf = (pod, options) => kube.logs(namespace, pod.metadata.name, options);

async function eventsOf(pod) {
  const fieldSelector = `involvedObject.uid=${pod.metadata.uid}`;
  return (await kube.list({ apiVersion: 'v1', kind: 'Event', namespace, fieldSelector })).items;
}

describe.concurrent('workloads', () => {
  test('Helm installs, tests and uninstalls its own starter chart, waiting at each step', async () => {
    const chart = `${writeFolder()}/starter`;
    await succeed(helm(['create', chart]));
    await succeed(helm(['install', 'starter', chart, '-n', namespace, '--wait', '--set', 'service.type=LoadBalancer']));
    expect(await succeed(helm(['test', 'starter', '-n', namespace, '--logs']))).toContain('standing in for busybox');
    // Helm 4.2.0's watcher now and then stops early and reports an object that is still terminating. This one polls.
    await succeed(helm(['uninstall', 'starter', '-n', namespace, '--wait=legacy', '--cascade', 'foreground']));
  });

  test('a DaemonSet gets one ready pod', async () => {
    await reaches(await createWorkload('DaemonSet'), { desiredNumberScheduled: 1, numberAvailable: 1 });
  });

  test('a StatefulSet gets its claims, and rolls pods that keep their names', async () => {
    const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claimSpec }];
    const set = await createWorkload('StatefulSet', { replicas: 2, volumeClaimTemplates });
    const { status } = await reaches(set, { readyReplicas: 2 });
    await kube.patch(refOf(set), 'merge', { spec: { template: { metadata: { annotations: { rolled: 'yes' } } } } });
    const currentRevision = expect.not.stringMatching(status.currentRevision);
    await reaches(set, { observedGeneration: 2, readyReplicas: 2, updatedReplicas: 2, currentRevision });
  });

  test('a LoadBalancer Service gets an address', async () => {
    const service = await create('v1', 'Service', { type: 'LoadBalancer', ports: [{ port: 80 }] });
    await reaches(service, { loadBalancer: { ingress: [{ ip: service.spec.clusterIP }] } });
  });

  test.each([
    ['completes', {}, 'Never', 'Complete'],
    ['completes after a restart', { restarts: '1', 'restart-interval': '50ms' }, 'OnFailure', 'Complete'],
    ['fails', { 'exit-code': '3' }, 'Never', 'Failed'],
    ['fails at its backoff limit', { 'exit-code': '3', 'restart-interval': '50ms' }, 'OnFailure', 'Failed'],
  ])('a Job %s', async (_, script, restartPolicy, outcome) => {
    await reaches(await createJob(script, restartPolicy), condition(outcome, 'True'));
  });
});

describe.concurrent('claims', () => {
  test('a claim is bound, protected while mounted, and takes its volume with it', async () => {
    const claim = await create('v1', 'PersistentVolumeClaim', claimSpec);
    const pod = await reaches(await createPod({}, mounting(claim.metadata.name)), { phase: 'Running' });
    const { spec } = await reaches(claim, { phase: 'Bound', capacity: { storage: '1Gi' } });
    expect(await kube.delete(refOf(claim))).toBe('deleting');
    await kube.delete(refOf(pod));
    await disappears(claim);
    await disappears({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: spec.volumeName } });
  });

  test('a pod waits for its claim, and a late-binding claim for its pod', async () => {
    const name = uniqueName('late');
    const pod = await createPod({}, mounting(name));
    await reaches(pod, condition('PodScheduled', 'False', { message: expect.stringContaining(`"${name}" not found`) }));
    const storageClass = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata: { name } };
    await kube.create({ ...storageClass, provisioner: 'example.test/disk', volumeBindingMode: 'WaitForFirstConsumer' });
    const spec = { ...claimSpec, storageClassName: name };
    await kube.create({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name, namespace }, spec });
    await reaches(pod, { phase: 'Running' });
  });
});

describe.concurrent('annotations', () => {
  test('crash-loop restarts without end, with Events and logs', async () => {
    const pod = await createPod({ 'crash-loop': 'true', 'restart-interval': '100ms', 'exit-code': '7', log: 'a\nb\n' });
    await eventually(async () => {
      const { status } = await kube.get(refOf(pod));
      expect(status).toMatchObject({
        phase: 'Running',
        ...condition('Ready', 'False'),
        ...waiting('CrashLoopBackOff'),
      });
      expect(status.containerStatuses[0].restartCount).toBeGreaterThanOrEqual(3);
      expect(status.containerStatuses[0].lastState.terminated.exitCode).toBe(7);
    });
    expect(await logOf(pod, { previous: true, tailLines: 3 })).toBe('a\nb\nsandbox: exiting with code 7\n');
    expect(await eventsOf(pod)).toMatchObject([{ reason: 'BackOff', count: expect.toSatisfy((count) => count > 3) }]);
    await kube.delete(refOf(pod));
    await disappears(pod);
  });

  test('restarts recovers after so many', async () => {
    const pod = await createPod({ restarts: '2', 'restart-interval': '50ms' });
    await reaches(pod, { ...condition('Ready', 'True'), containerStatuses: [{ restartCount: 2 }] });
  });

  test('pull-error backs off, and has no log', async () => {
    const pod = await createPod({ 'pull-error': 'true', 'restart-interval': '50ms' });
    await reaches(pod, { phase: 'Pending', ...waiting('ImagePullBackOff') });
    expect(await eventsOf(pod)).toMatchObject([{ message: expect.stringContaining('Failed to pull image') }]);
    await expect(logOf(pod)).rejects.toThrow('is waiting to start');
  });

  test.each([
    ['start-delay', '1h', waiting('ContainerCreating')],
    ['never-ready', 'true', { phase: 'Running', ...condition('Ready', 'False') }],
    ['unschedulable', 'true', condition('PodScheduled', 'False', { reason: 'Unschedulable' })],
    ['crash-lop', 'true', waiting('CreateContainerConfigError')],
  ])('%s holds a pod back until it is removed', async (name, value, status) => {
    const pod = await createPod({ [name]: value });
    await reaches(pod, status);
    await kube.patch(refOf(pod), 'merge', { metadata: { annotations: null } });
    await reaches(pod, condition('Ready', 'True'));
  });

  test('a running pod starts to crash when annotated', async () => {
    const pod = await reaches(await createPod({}), condition('Ready', 'True'));
    await kube.patch(refOf(pod), 'merge', { metadata: { annotations: scripted({ 'crash-loop': 'true' }) } });
    await reaches(pod, waiting('CrashLoopBackOff'));
    await kube.delete(refOf(pod));
  });

  test('container picks an init container, which holds the others back', async () => {
    const initContainers = [{ name: 'migrate', image: 'example.test/migrate:1' }];
    const pod = await createPod({ container: 'migrate', 'exit-code': '2' }, { initContainers, restartPolicy: 'Never' });
    const initContainerStatuses = [{ state: { terminated: { exitCode: 2 } } }];
    await reaches(pod, { phase: 'Failed', initContainerStatuses, ...waiting('PodInitializing') });
    expect(await logOf(pod, { container: 'migrate' })).toContain('exiting with code 2');
  });

  test('stop-delay keeps a deleted pod until it is removed', async () => {
    const pod = await reaches(await createPod({ 'stop-delay': '1h' }), { phase: 'Running' });
    await kube.delete(refOf(pod));
    await reaches(await createPod({}), { phase: 'Running' });
    await kube.patch(refOf(pod), 'merge', { metadata: { annotations: null } });
    await disappears(pod);
  });
});

test("a tenant's kubeconfig reaches its own namespace alone", async () => {
  const kubeconfig = await tenantKubeconfig(namespace);
  const chart = writeChart({ 'templates/map.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: tenant}\n' });
  await succeed(helm(['install', 'tenant', chart], { kubeconfig }));
  expect((await kubectl(['get', 'secrets', '-n', 'default'], { kubeconfig })).stderr).toContain('Forbidden');
});
