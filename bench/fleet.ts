import { toolPath } from '../test/support/tools.ts';
import { floorSeconds } from './support/floor.ts';
import { markdownTable, secondsOf, type Workbench, withWorkbench } from './support/workbench.ts';

const namespace = 'fleet';
const names = Array.from({ length: 100 }, (_, index) => `web-${index}`);
/** helmfile runs once with each, and its best time for each row counts. Zero is no limit. */
const helmfileConcurrencies = [0, 16];

interface Times {
  install: number;
  upgrade: number;
  unchanged: number;
}

/** Brings the whole fleet to one image tag, and waits for it. */
type Deploy = (tag: string) => Promise<unknown>;

async function davitOn(bench: Workbench): Promise<Deploy> {
  const chart = { path: await bench.starterChart() };
  const file = (place: string, releases: readonly string[], tag: string): string =>
    bench.write(
      'releases.yaml',
      releases.map((name) => ({
        apiVersion: 'davit.dev/v1alpha1',
        kind: 'Release',
        metadata: { name, namespace: place },
        spec: { chart, values: { image: { tag } } },
      })),
    );
  // The first run of a command on a machine also writes its code cache.
  await bench.davit(['apply', '-f', file('warm-up', ['warm-up'], '1')]);
  return (tag) => bench.davit(['apply', '-f', file(namespace, names, tag)]);
}

async function helmfileOn(bench: Workbench, concurrency: number): Promise<Deploy> {
  const [chart, helm] = await Promise.all([bench.starterChart(), toolPath('helm')]);
  await bench.tool('helm', ['install', 'warm-up', chart, '-n', 'warm-up', '--create-namespace', '--wait']);
  await bench.kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  return (tag) => {
    const releases = names.map((name) => ({ name, namespace, chart, values: [{ image: { tag } }] }));
    const file = bench.write('helmfile.yaml', [{ helmDefaults: { wait: true, createNamespace: false }, releases }]);
    const flags = ['--helm-binary', helm, '--skip-deps', '--concurrency', String(concurrency)];
    return bench.tool('helmfile', ['sync', '--file', file, ...flags]);
  };
}

async function timeAll(deploy: Deploy): Promise<Times> {
  return {
    install: await secondsOf(() => deploy('1')),
    upgrade: await secondsOf(() => deploy('2')),
    unchanged: await secondsOf(() => deploy('2')),
  };
}

/** Times 100 releases of the `helm create` chart, waited for, beside helmfile and the floor. */
export async function benchFleet(): Promise<string> {
  const davit = await withWorkbench(async (bench) => timeAll(await davitOn(bench)));
  const floor = await withWorkbench(async (bench) => {
    const chart = await bench.starterChart();
    await floorSeconds(bench.kube, { chart, namespace: 'warm-up', names: ['warm-up'] });
    return floorSeconds(bench.kube, { chart, namespace, names });
  });
  const trials: Times[] = [];
  for (const concurrency of helmfileConcurrencies) {
    trials.push(await withWorkbench(async (bench) => timeAll(await helmfileOn(bench, concurrency))));
  }
  const row = (title: string, work: keyof Times): string[] => {
    const helmfile = Math.min(...trials.map((times) => times[work]));
    return [
      title,
      `${davit[work].toFixed(2)} s`,
      `${helmfile.toFixed(1)} s`,
      `${(helmfile / davit[work]).toFixed(1)}x faster`,
    ];
  };
  const table = markdownTable(
    [`${names.length} releases, waited for`, 'Davit', 'helmfile', 'Ratio'],
    [row('Install', 'install'), row('Upgrade', 'upgrade'), row('Run again with no change', 'unchanged')],
  );
  return `${table}\n\nThe floor for the install is ${floor.toFixed(2)} s, so Davit takes ${(davit.install / floor).toFixed(2)}x the floor.`;
}
