import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { valueAt } from '../src/base/json.ts';
import { mapLimited } from '../src/base/limit.ts';
import { isReady, readStatus } from '../src/controller/status.ts';
import type { Kube, KubeObject, Selection } from '../src/kube/types.ts';
import { resourceCrds } from '../src/spec/crds.ts';
import { apiVersion } from '../src/spec/fields.ts';
import { startFaultProxy } from '../test/support/fault-proxy.ts';
import type { Started } from '../test/support/process.ts';
import { floorSeconds } from './support/floor.ts';
import { markdownTable, secondsOf, type Workbench, withWorkbench } from './support/workbench.ts';

const count = Number(process.env.BENCH_RELEASES ?? 1000);
const names = Array.from({ length: count }, (_, index) => `web-${index}`);
const values = { replicaCount: 0 };
const namespace = 'fleet';
/** Longer than one watch request, so that renewing the watches is part of what is counted. */
const restSeconds = 45;
const driftSamples = Math.min(count, 200);

type Row = [measure: string, result: string, target: string];

/** Resolves once so many of a selection's objects pass a test. */
async function until(
  kube: Kube,
  selection: Selection,
  wanted: number,
  passes: (object: KubeObject) => boolean,
): Promise<void> {
  const done = new AbortController();
  const deadline = AbortSignal.timeout(600_000);
  const passing = new Set<string>();
  const see = (changed: KubeObject[]): void => {
    for (const object of changed) passing[passes(object) ? 'add' : 'delete'](object.metadata.name);
    if (passing.size >= wanted) done.abort();
  };
  const signal = AbortSignal.any([done.signal, deadline]);
  await kube.watch(selection, { signal, onList: see, onEvent: ({ object }) => see([object]) });
  deadline.throwIfAborted();
}

function untilReady(kube: Kube, wanted: number): Promise<void> {
  const isUp = (object: KubeObject): boolean => isReady(readStatus(object), object.metadata.generation);
  return until(kube, { apiVersion, kind: 'Release', namespace }, wanted, isUp);
}

/** A tenant with a Release for each name. No controller runs yet. */
async function declareFleet(bench: Workbench): Promise<void> {
  const { kube } = bench;
  await bench.starterChart();
  for (const crd of resourceCrds()) await kube.apply(crd as unknown as KubeObject);
  await bench.tool('kubectl', ['wait', 'crd', '--all', '--for=condition=Established']);
  await bench.tool('kubectl', ['create', 'namespace', namespace]);
  await bench.tool('kubectl', [
    'create',
    'rolebinding',
    'deployer',
    '-n',
    namespace,
    '--clusterrole=admin',
    `--serviceaccount=${namespace}:default`,
  ]);
  const spec = { chart: { path: 'starter' }, values };
  await mapLimited(names, 32, (name) =>
    kube.create({ apiVersion, kind: 'Release', metadata: { name, namespace }, spec }),
  );
}

async function withController<T>(
  bench: Workbench,
  flags: string[],
  work: (controller: Started) => Promise<T>,
): Promise<T> {
  const controller = bench.startDavit(['controller', '--chart-root', bench.folder, ...flags]);
  try {
    return await work(controller);
  } finally {
    controller.child.kill('SIGTERM');
    await controller.result;
  }
}

async function untilLogged({ output }: Started, message: string): Promise<string> {
  for (let tries = 0; tries < 1200; tries++) {
    const line = output.stderr.split('\n').find((text) => text.includes(`"message":"${message}"`));
    if (line) return line;
    await sleep(50);
  }
  throw new Error(`the controller never logged "${message}":\n${output.stderr}`);
}

function usageOf({ child }: Started): { peakMiB: number; cpuSeconds: number } {
  const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))?.[1];
  const [user, system] = readFileSync(`/proc/${child.pid}/stat`, 'utf8').split(' ').slice(13, 15);
  return { peakMiB: Math.round(Number(peak) / 1024), cpuSeconds: (Number(user) + Number(system)) / 100 };
}

/** Edits a Deployment or deletes a Service, in turn, and times each from the request to the restored object. */
async function driftMs(kube: Kube): Promise<number[]> {
  const samples: number[] = [];
  for (const [index, release] of names.slice(0, driftSamples).entries()) {
    const name = `${release}-starter`;
    const type =
      index % 2 === 0 ? { apiVersion: 'apps/v1', kind: 'Deployment' } : { apiVersion: 'v1', kind: 'Service' };
    const ref = { ...type, namespace, name };
    const { uid } = ((await kube.get(ref)) as KubeObject).metadata;
    const patch = { spec: { template: { spec: { serviceAccountName: 'edited' } } } };
    const isRestored = (object: KubeObject): boolean =>
      type.kind === 'Service'
        ? object.metadata.uid !== uid
        : valueAt(object, 'spec', 'template', 'spec', 'serviceAccountName') === name;
    const seconds = await secondsOf(async () => {
      await (type.kind === 'Service' ? kube.delete(ref) : kube.patch(ref, 'merge', patch, { fieldManager: 'editor' }));
      await until(kube, { ...type, namespace, fieldSelector: `metadata.name=${name}` }, 1, isRestored);
    });
    samples.push(seconds * 1000);
  }
  return samples.sort((a, b) => a - b);
}

/** Restarts the controller behind a proxy that sees each of its requests. */
async function measureRest(bench: Workbench): Promise<Row[]> {
  const proxy = await startFaultProxy(bench.kubeconfig);
  const isLease = ({ path }: { path: string }): boolean => path.includes('/leases');
  try {
    return await withController(
      bench,
      ['--kubeconfig', proxy.kubeconfig, '--listen', '127.0.0.1:0'],
      async (controller) => {
        const { port } = JSON.parse(await untilLogged(controller, 'serving health and metrics'));
        const passes = async (): Promise<number> => {
          const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
          return Number(/^davit_reconcile_seconds_count\S* (\d+)/m.exec(metrics)?.[1] ?? 0);
        };
        const seconds = await secondsOf(async () => {
          while ((await passes()) < count) await sleep(250);
        });
        await sleep(2000);
        const writes = proxy.writes().filter((request) => !isLease(request));
        proxy.requests.length = 0;
        await sleep(restSeconds * 1000);
        const others = proxy.requests.filter((request) => !request.isWatch && !isLease(request));
        return [
          ['Restart: writes other than the Lease', `${writes.length} (all checked in ${seconds.toFixed(1)} s)`, '0'],
          [
            `At rest for ${restSeconds} s: requests other than watches and the Lease`,
            `${others.length} of ${proxy.requests.length}`,
            '0',
          ],
        ];
      },
    );
  } finally {
    await proxy.close();
  }
}

async function measureRollout(bench: Workbench): Promise<Row[]> {
  await declareFleet(bench);
  const rows = await withController(bench, [], async (controller): Promise<Row[]> => {
    const seconds = await secondsOf(() => untilReady(bench.kube, count));
    const { cpuSeconds } = usageOf(controller);
    const drift = await driftMs(bench.kube);
    const percentile = (share: number): string =>
      `${Math.round(drift[Math.ceil(drift.length * share) - 1] as number)} ms`;
    return [
      [
        'From the start of the controller until all are Ready',
        `${seconds.toFixed(1)} s (${cpuSeconds.toFixed(1)} s of its CPU)`,
        '60 s',
      ],
      ['Peak RSS', `${usageOf(controller).peakMiB} MiB`, '300 MiB'],
      [`Drift repair, 99th percentile of ${drift.length}`, `${percentile(0.99)} (median ${percentile(0.5)})`, '1 s'],
    ];
  });
  return [...rows, ...(await measureRest(bench))];
}

async function measureFailover(bench: Workbench): Promise<Row[]> {
  const { kube } = bench;
  await declareFleet(bench);
  const seconds = await withController(bench, [], async (leader) => {
    await untilLogged(leader, 'reconciling');
    return withController(bench, [], async (standby) => {
      await untilLogged(standby, 'standing by');
      await untilReady(kube, count / 2);
      leader.child.kill('SIGKILL');
      return secondsOf(() => untilReady(kube, count));
    });
  });
  const { items } = await kube.list({
    apiVersion: 'v1',
    kind: 'Secret',
    namespace,
    labelSelector: 'owner=helm',
    metadataOnly: true,
  });
  const faulty = items.filter(({ metadata: { labels } }) => labels?.version !== '1' || labels.status !== 'deployed');
  const result = `all Ready ${seconds.toFixed(1)} s later; ${items.length} revisions, ${faulty.length} stuck or repeated`;
  return [['Leader killed halfway', result, 'none stuck or repeated']];
}

export async function benchController(): Promise<string> {
  const floor = await withWorkbench(async (bench) =>
    floorSeconds(bench.kube, { chart: await bench.starterChart(), namespace, names, values }),
  );
  const rows = [
    ['Floor: a bare client writes the same objects and records', `${floor.toFixed(1)} s`, ''],
    ...(await withWorkbench(measureRollout)),
    ...(await withWorkbench(measureFailover)),
  ];
  const intro = `${count} Releases of the \`helm create\` chart at zero replicas, in one tenant's namespace. \`BENCH_RELEASES\` sets the count.`;
  return `${intro}\n\n${markdownTable(['Measure', 'Result', 'Target'], rows)}`;
}
