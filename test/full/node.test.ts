import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { refOf } from '../../src/kube/refs.ts';
import { davit, eventually, succeed, writeChart, writeFolder } from '../support/cluster.ts';
import { findHierarchies } from '../support/node/cgroups.ts';
import { davitImage, imageNames } from '../support/node/images.ts';
import { startRealNode } from '../support/node/node.ts';

const serviceChart = resolve(import.meta.dirname, '../../examples/shop/charts/service');

/** What a kubelet or kube-proxy would change, and what the node adds, if it were not confined. */
function machineState() {
  const sysctls = ['vm/overcommit_memory', 'kernel/panic', 'kernel/panic_on_oops', 'net/ipv4/ip_forward'];
  const isOurs = (name) => name.startsWith(`davit-node-${process.pid}-`) || name === 'kubepods';
  return {
    sysctls: sysctls.map((name) => readFileSync(`/proc/sys/${name}`, 'utf8')),
    interfaces: readdirSync('/sys/class/net'),
    cgroups: findHierarchies().flatMap(({ current }) => readdirSync(current).filter(isOurs)),
    folders: ['/var/lib/kubelet', '/var/log/pods', '/run/containerd', '/etc/kubernetes'].filter(existsSync),
  };
}

const before = machineState();
let node;

beforeAll(async () => {
  node = await startRealNode(davitImage());
});
afterAll(() => node?.stop());

function apply(name, path, values = {}) {
  const metadata = { name, namespace: 'default' };
  const release = {
    apiVersion: 'davit.dev/v1alpha1',
    kind: 'Release',
    metadata,
    spec: { chart: { path }, values, timeout: '4m' },
  };
  const folder = writeFolder({ 'release.yaml': JSON.stringify(release) });
  return davit(['apply', '-f', `${folder}/release.yaml`], { kubeconfig: node.kubeconfig });
}

async function pageOf(namespace, name) {
  const { spec } = await node.kube.get({ apiVersion: 'v1', kind: 'Service', namespace, name });
  const port = await node.forward(spec.clusterIP, 80);
  // kube-proxy learns of a ready pod a moment after the API server does.
  return eventually(async () =>
    (await fetch(`http://127.0.0.1:${port}`, { signal: AbortSignal.timeout(5000) })).text(),
  );
}

describe.concurrent('on a real node', () => {
  test("a chart's web server answers at its Service", async () => {
    await succeed(apply('web', serviceChart, { image: imageNames.busybox, page: 'Ahoy' }));
    expect(await pageOf('default', 'web')).toBe('Ahoy');
  });

  // Without a probe, the kubelet calls the container ready whenever it happens to see it running, and only
  // minReadySeconds then keeps its Deployment from being available.
  const probes = [
    { name: 'with-probe', readinessProbe: { tcpSocket: { port: 8080 } } },
    { name: 'without-probe', minReadySeconds: 10 },
  ];
  test.for(probes)(
    'a container that crashes fails its release, with its log lines: $name',
    async ({ name, readinessProbe, minReadySeconds }) => {
      // The shell works the number out, so the line can have come only from a run of the container.
      const container = {
        name: 'app',
        image: imageNames.busybox,
        command: ['sh', '-c', 'echo "lost $((6 * 7)) anchors"; exit 3'],
        readinessProbe,
      };
      const labels = { app: name };
      const deployment = {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { name },
        spec: {
          minReadySeconds,
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: { containers: [container] } },
        },
      };
      const { code, stderr } = await apply(
        name,
        writeChart({ 'templates/app.yaml': JSON.stringify(deployment, undefined, 2) }),
      );
      expect(stderr).toContain('lost 42 anchors');
      expect(code).toBe(1);
      const records = await node.kube.list({
        apiVersion: 'v1',
        kind: 'Secret',
        labelSelector: `owner=helm,name=${name}`,
      });
      expect(records.items.map(({ metadata }) => metadata.labels.status)).not.toContain('deployed');
    },
  );

  test("Davit's image runs as an ordinary user on a read-only root", async () => {
    const securityContext = { runAsNonRoot: true, readOnlyRootFilesystem: true };
    const pod = await node.kube.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'davit', namespace: 'default' },
      spec: {
        restartPolicy: 'Never',
        containers: [{ name: 'davit', image: imageNames.davit, args: ['--version'], securityContext }],
      },
    });
    await eventually(async () => expect((await node.kube.get(refOf(pod))).status.phase).toMatch(/Succeeded|Failed/));
    expect(await node.kube.logs('default', 'davit')).toBe(await succeed(davit(['--version'])));
  });

  test('its only link is the bridge of its own pods', async () => {
    const links = JSON.parse(await succeed(node.run('ip', ['-json', 'link'])));
    expect(links.filter(({ master }) => master !== 'cni0').map(({ ifname }) => ifname)).toEqual(['lo', 'cni0']);
  });
});

test('once stopped, the node has left the machine as it was', async () => {
  await node.stop();
  expect(machineState()).toEqual(before);
  expect(existsSync(node.logs)).toBe(false);
});
