import assert from 'node:assert/strict';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import { learningRuns } from '../src/cli/code-caches.ts';
import { apiVersion } from '../src/spec/fields.ts';
import { createNamespaces } from './support/contestants.ts';
import { chartsBySize, type Installable, installable } from './support/corpus.ts';
import { compared, type Measured, type SuiteOptions, seconds } from './support/figures.ts';
import { Samples } from './support/timing.ts';
import { verifyDeployed, verifyRemoved, workloadKinds } from './support/verify.ts';
import { secondsOf, type Workbench, withWorkbench } from './support/workbench.ts';

type Tool = 'davit' | 'helm';

/** An archive, and the same chart with a higher version, which relabels most of its objects. */
type Versions = [current: string, next: string];

const nextVersion = '999.0.0';
const laterSteps = ['Plan an upgrade', 'Upgrade', 'Roll back', 'Uninstall'] as const;

async function packaged(bench: Workbench, folder: string, version: string): Promise<string> {
  const destination = join(bench.folder, `packages-${version}`);
  const said = await bench.tool('helm', ['package', folder, '--version', version, '--destination', destination]);
  return said.slice(said.indexOf(destination)).trim();
}

async function smallChart(bench: Workbench): Promise<Versions> {
  const folder = await bench.starterChart();
  return [await packaged(bench, folder, '1.0.0'), await packaged(bench, folder, nextVersion)];
}

async function largeChart(bench: Workbench, archive: string): Promise<Versions> {
  const cwd = join(bench.folder, 'unpacked');
  mkdirSync(cwd);
  await extract({ file: archive, cwd });
  return [archive, await packaged(bench, join(cwd, readdirSync(cwd)[0] as string), nextVersion)];
}

function largestInstallable(corpus: string): Promise<Installable> {
  const candidates = chartsBySize(corpus).reverse();
  return withWorkbench(async ({ kube }) => {
    for (const candidate of candidates) {
      const chart = await installable(kube, candidate);
      if (chart) return chart;
    }
    throw new Error('no chart of the corpus can be installed');
  });
}

/** Takes one release through its life, each step waited for, and gives the seconds of each. */
async function timeLife(
  bench: Workbench,
  tool: Tool,
  namespace: string,
  [current, next]: Versions,
): Promise<Record<string, number>> {
  const { kube } = bench;
  const run = (...words: string[]): Promise<string> =>
    tool === 'helm' ? bench.tool('helm', [...words, '-n', namespace]) : bench.davit([...words, '-n', namespace]);
  const upgrade = ['upgrade', '--install', 'one', ...(tool === 'helm' ? ['--disable-openapi-validation'] : [])];
  const verify = async (revision: number, isNext: boolean) => {
    const objects = await verifyDeployed(kube, { namespace, releases: 1, revision });
    assert.equal(JSON.stringify(objects).includes(nextVersion), isNext, "the chart's version in the labels");
    return objects;
  };
  const planned = bench.write('plan.yaml', [
    { apiVersion, kind: 'Release', metadata: { name: 'one', namespace }, spec: { chart: { path: next } } },
  ]);
  const plan = tool === 'helm' ? [...upgrade, next, '--dry-run=server'] : ['plan', '-f', planned];
  await createNamespaces(bench, [namespace]);

  const times: Record<string, number> = {};
  times.Install = await secondsOf(() => run(...upgrade, current, '--wait'));
  await verify(1, false);
  times['Plan an upgrade'] = await secondsOf(async () => assert((await run(...plan)).includes(nextVersion)));
  times.Upgrade = await secondsOf(() => run(...upgrade, next, '--wait'));
  await verify(2, true);
  times['Roll back'] = await secondsOf(() => run('rollback', 'one', '1', '--wait'));
  const objects = await verify(3, false);
  times.Uninstall = await secondsOf(() => run('uninstall', 'one', '--wait'));
  await verifyRemoved(
    kube,
    namespace,
    objects.filter(({ kind }) => workloadKinds.includes(kind)),
  );
  return times;
}

/** An install as Helm does it by default: with the objects checked against the cluster's OpenAPI documents. */
async function timeValidatingHelm(bench: Workbench, namespace: string, [chart]: Versions): Promise<number> {
  await createNamespaces(bench, [namespace]);
  const time = await secondsOf(() =>
    bench.tool('helm', ['upgrade', '--install', 'one', chart, '--wait', '-n', namespace]),
  );
  await verifyDeployed(bench.kube, { namespace, releases: 1, revision: 1 });
  return time;
}

/** Helm's commands on one release, beside Helm: the `helm create` chart, and the largest of the corpus. */
export async function benchRelease({ corpus, repeats }: SuiteOptions): Promise<Measured> {
  const large = await largestInstallable(corpus());
  const samples = new Samples();
  const note = (tool: Tool, size: string, times: Record<string, number>): void => {
    for (const [step, value] of Object.entries(times)) samples.add(`${tool} ${size} ${step}`, value);
  };
  // The large chart leaves its CRDs behind, so each of its lives gets a new sandbox.
  for (let round = 0; round < repeats(3); round++) {
    for (const tool of ['davit', 'helm'] as const) {
      await withWorkbench(async (bench) => {
        const small = await smallChart(bench);
        const warmUps = tool === 'davit' && round === 0 ? repeats(learningRuns) : 1;
        for (let turn = 0; turn < warmUps; turn++) await timeLife(bench, tool, `warm-up-${turn}`, small);
        for (let turn = 0; turn < repeats(3); turn++)
          note(tool, 'small', await timeLife(bench, tool, `small-${turn}`, small));
        for (let turn = 0; tool === 'helm' && turn < repeats(3); turn++)
          samples.add('validating', await timeValidatingHelm(bench, `validated-${turn}`, small));
        note(tool, 'large', await timeLife(bench, tool, 'large', await largeChart(bench, large.chart)));
      });
    }
  }
  console.log(`The large chart is ${large.name}.\n`);
  const timesOf = (size: string, step: string): [davit: number, helm: number] => [
    samples.median(`davit ${size} ${step}`),
    samples.median(`helm ${size} ${step}`),
  ];
  const sizes = ['small', 'large'];
  const targets = sizes.map((size) => {
    const [davit, helm] = timesOf(size, 'Install');
    const work = `\`upgrade --install --wait\`, ${size} chart`;
    return { work, davit, peer: { name: 'Helm', seconds: helm }, goal: { timesFaster: 1 } };
  });
  const rows = sizes.flatMap((size) =>
    laterSteps.map((step) => {
      const times = timesOf(size, step);
      return [step, size === 'large' ? large.name : '`helm create`', ...times.map(seconds), compared(...times)];
    }),
  );
  const validated = [samples.median('davit small Install'), samples.median('validating')] as const;
  const install = [
    "Install, with Helm's OpenAPI validation",
    '`helm create`',
    ...validated.map(seconds),
    compared(...validated),
  ];
  return { targets, tables: [{ header: ['Work', 'Chart', 'Davit', 'Helm', 'Ratio'], rows: [install, ...rows] }] };
}
