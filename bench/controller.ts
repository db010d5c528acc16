import { setTimeout as sleep } from 'node:timers/promises';
import { valueAt } from '../src/base/json.ts';
import { mapLimited } from '../src/base/limit.ts';
import { isReady, readStatus } from '../src/controller/status.ts';
import type { Kube, KubeObject, Selection } from '../src/kube/types.ts';
import { resourceCrds } from '../src/spec/crds.ts';
import { apiVersion } from '../src/spec/fields.ts';
import { startFaultProxy } from '../test/support/fault-proxy.ts';
import type { Started } from '../test/support/process.ts';
import { type Cell, counted, type Measured, mebibytes, type SuiteOptions, seconds } from './support/figures.ts';
import { floorSeconds } from './support/floor.ts';
import { growthTable } from './support/growth.ts';
import { verifyDeployed } from './support/verify.ts';
import { secondsOf, type Usage, usageIn, type Workbench, withWorkbench } from './support/workbench.ts';

const namesOf = (count: number): string[] => Array.from({ length: count }, (_, index) => `web-${index}`);
const values = { replicaCount: 0 };
const namespace = 'fleet';
/** Longer than one watch request, so that renewing the watches is part of what is counted. */
const restSeconds = 45;
const driftSamples = 200;
const memoryTargetMiB = 300;

type Row = [measure: string, result: Cell];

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
async function declareFleet(bench: Workbench, count: number): Promise<void> {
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
  await mapLimited(namesOf(count), 32, (name) =>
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

/** Edits a Deployment or deletes a Service, in turn, and times each from the request to the restored object. */
async function driftSeconds(kube: Kube, count: number): Promise<number[]> {
  const samples: number[] = [];
  for (const [index, release] of namesOf(Math.min(count, driftSamples)).entries()) {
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
    const elapsed = await secondsOf(async () => {
      await (type.kind === 'Service' ? kube.delete(ref) : kube.patch(ref, 'merge', patch, { fieldManager: 'editor' }));
      await until(kube, { ...type, namespace, fieldSelector: `metadata.name=${name}` }, 1, isRestored);
    });
    samples.push(elapsed);
  }
  return samples.sort((a, b) => a - b);
}

/** Restarts the controller behind a proxy that sees each of its requests. */
async function measureRest(bench: Workbench, count: number): Promise<Row[]> {
  const proxy = await startFaultProxy(bench.kubeconfig);
  const isLease = ({ path }: { path: string }): boolean => path.includes('/leases');
  try {
    return await withController(
      bench,
      ['--kubeconfig', proxy.kubeconfig, '--listen', '127.0.0.1:0'],
      async (controller): Promise<Row[]> => {
        const { port } = JSON.parse(await untilLogged(controller, 'serving health and metrics'));
        const passes = async (): Promise<number> => {
          const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
          return Number(/^davit_reconcile_seconds_count\S* (\d+)/m.exec(metrics)?.[1] ?? 0);
        };
        const elapsed = await secondsOf(async () => {
          while ((await passes()) < count) await sleep(250);
        });
        await sleep(2000);
        const writes = proxy.writes().filter((request) => !isLease(request));
        proxy.requests.length = 0;
        await sleep(restSeconds * 1000);
        const others = proxy.requests.filter((request) => !request.isWatch && !isLease(request));
        const drift = await driftSeconds(bench.kube, count);
        const percentile = (share: number): Cell => seconds(drift[Math.ceil(drift.length * share) - 1] as number);
        return [
          ['Checking them all after a restart', seconds(elapsed)],
          ['Writes at that restart, other than the Lease', String(writes.length)],
          [`Requests in ${restSeconds} s at rest, other than watches and the Lease`, String(others.length)],
          [`Drift repair, median of ${drift.length}`, percentile(0.5)],
          ['Drift repair, 99th percentile', percentile(0.99)],
        ];
      },
    );
  } finally {
    await proxy.close();
  }
}

/** From the start of the controller until all are Ready. */
function measureRollout(count: number): Promise<Usage> {
  return withWorkbench(async (bench) => {
    await declareFleet(bench, count);
    const usage = await withController(bench, [], async ({ child }) => ({
      seconds: await secondsOf(() => untilReady(bench.kube, count)),
      ...usageIn(`/proc/${child.pid}`),
    }));
    await verifyDeployed(bench.kube, { namespace, releases: count, revision: 1 });
    return usage;
  });
}

async function measureFailover(bench: Workbench, count: number): Promise<Row> {
  const { kube } = bench;
  await declareFleet(bench, count);
  const elapsed = await withController(bench, [], async (leader) => {
    await untilLogged(leader, 'reconciling');
    return withController(bench, [], async (standby) => {
      await untilLogged(standby, 'standing by');
      await untilReady(kube, count / 2);
      leader.child.kill('SIGKILL');
      return secondsOf(() => untilReady(kube, count));
    });
  });
  await verifyDeployed(kube, { namespace, releases: count, revision: 1 });
  return ['From killing the leader halfway until all are Ready, none stuck or repeated', seconds(elapsed)];
}

export async function benchController({ sized }: SuiteOptions): Promise<Measured> {
  const count = sized(1000);
  const floor = await withWorkbench(async (bench) =>
    floorSeconds(bench.kube, { chart: await bench.starterChart(), namespace, names: namesOf(count), values }),
  );
  const { seconds: davit, peakMiB } = await measureRollout(count);
  const work = `Controller, ${counted(count)} releases to Ready`;
  const memory = [
    work,
    mebibytes(peakMiB),
    `under ${memoryTargetMiB} MiB`,
    peakMiB < memoryTargetMiB ? 'yes' : '**no**',
  ];
  return {
    targets: [{ work, davit, peer: { name: 'the floor', seconds: floor }, goal: { timesAsLong: 2 } }],
    tables: [{ header: ['Work', 'Peak RSS', 'Target', 'Met'], rows: [memory] }],
  };
}

export function benchRecovery({ sized }: SuiteOptions): Promise<Measured> {
  const count = sized(1000);
  return withWorkbench(async (bench) => {
    const rows = [await measureFailover(bench, count), ...(await measureRest(bench, count))];
    return { tables: [{ header: [`With ${counted(count)} releases`, 'Result'], rows }] };
  });
}

export async function benchControllerGrowth({ sized }: SuiteOptions): Promise<Measured> {
  const count = sized(300);
  const work = 'The controller, from its start until all are Ready';
  const [small, large] = [await measureRollout(count), await measureRollout(count * 10)];
  return { tables: [growthTable('releases', [count, { [work]: small }], [count * 10, { [work]: large }])] };
}
