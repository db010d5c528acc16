import assert from 'node:assert/strict';
import { type Contestant, createNamespaces, davitApply, tunedHelmfiles, warmUp } from './support/contestants.ts';
import { chartsBySize, evenlySpaced, type Installable, installable } from './support/corpus.ts';
import type { Measured, SuiteOptions } from './support/figures.ts';
import { median } from './support/timing.ts';
import { verifyDeployed } from './support/verify.ts';
import { withWorkbench } from './support/workbench.ts';

/** The charts that can share one cluster. Of two that claim the same name, the larger stays. */
function compatibleCharts(corpus: string): Promise<Installable[]> {
  return withWorkbench(async ({ kube }) => {
    const charts: Installable[] = [];
    const taken = new Set<string>();
    for (const candidate of chartsBySize(corpus).reverse()) {
      const chart = await installable(kube, candidate);
      if (!chart || chart.clusterWide.some((name) => taken.has(name))) continue;
      for (const name of chart.clusterWide) taken.add(name);
      charts.push(chart);
    }
    return charts;
  });
}

function timeInstall(
  contestant: Contestant,
  charts: readonly Installable[],
): Promise<{ seconds: number; objects: number }> {
  return withWorkbench(async (bench) => {
    await warmUp(bench, contestant, await bench.starterChart());
    await createNamespaces(
      bench,
      charts.map(({ name }) => name),
    );
    const seconds = await contestant(
      bench,
      charts.map(({ name, chart }) => ({ name, namespace: name, chart })),
    );
    const { length } = await verifyDeployed(bench.kube, { releases: charts.length + 1, revision: 1 });
    return { seconds, objects: length };
  });
}

/** Different charts of the corpus with their defaults, each in a namespace of its own, waited for. */
export async function benchCharts({ corpus, sized, repeats }: SuiteOptions): Promise<Measured> {
  const charts = evenlySpaced(await compatibleCharts(corpus()), sized(30));
  console.log(`${charts.map(({ name }) => name).join(' ')}\n`);
  const ours: { seconds: number; objects: number }[] = [];
  for (let round = 0; round < repeats(3); round++) ours.push(await timeInstall(davitApply, charts));
  let best = Number.POSITIVE_INFINITY;
  for (const helmfile of tunedHelmfiles) {
    const { seconds, objects } = await timeInstall(helmfile, charts);
    for (const run of ours) assert.equal(run.objects, objects, 'the number of objects');
    best = Math.min(best, seconds);
  }
  const work = `Install ${charts.length} different charts`;
  const davit = median(ours.map(({ seconds }) => seconds));
  return { targets: [{ work, davit, peer: { name: 'helmfile', seconds: best }, goal: { timesFaster: 2 } }] };
}
