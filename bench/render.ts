import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { renderChart } from '../src/chart/render.ts';
import { builtCommand, type Case, readCorpus, release, templateWords } from '../scripts/conformance/corpus.ts';
import { loadLocalChart } from '../src/source/local.ts';
import { inTemporaryFolder } from '../test/support/helm-oracle.ts';
import { toolPath } from '../test/support/tools.ts';
import { scalingRatios } from './render-scaling.ts';
import { median, millisecondsOf } from './timing.ts';

const CHARTS = 30;
const PROCESS_RUNS = 5;
const WARM_UP_RENDERS = 10;
const WARM_RENDERS = 15;

interface Timing {
  helm: number;
  process: number;
  warm: number;
}

/** The charts that render with their defaults, by the size of their archive, at even steps from smallest to largest. */
function chooseCases(corpusFolder: string): Case[] {
  const bySize = readCorpus(corpusFolder)
    .filter(({ values, expect }) => !values && expect !== 'error')
    .sort((a, b) => statSync(a.chart).size - statSync(b.chart).size);
  if (bySize.length <= CHARTS) return bySize;
  return Array.from(
    { length: CHARTS },
    (_, step) => bySize[Math.round((step * (bySize.length - 1)) / (CHARTS - 1))] as Case,
  );
}

/** The environment is bare, so it has no NODE_EXTRA_CA_CERTS, which slows every start of Node. */
function timeProcess(program: string, words: string[], home: string): number {
  return millisecondsOf(() => {
    const { status, stderr } = spawnSync(program, words, { env: { HOME: home }, maxBuffer: 1 << 29 });
    if (status !== 0) throw new Error(`${program} ${words.join(' ')} failed: ${String(stderr)}`);
  });
}

async function timeCase(testCase: Case, home: string): Promise<Timing> {
  const helm = await toolPath('helm');
  const words = templateWords(testCase);
  // The two take turns, so that a busy moment costs both alike.
  const pairs = Array.from({ length: PROCESS_RUNS }, () => ({
    helm: timeProcess(helm, words, home),
    davit: timeProcess(process.execPath, [builtCommand, ...words], home),
  }));

  const chart = await loadLocalChart(testCase.chart);
  const renders = Array.from({ length: WARM_UP_RENDERS + WARM_RENDERS }, (_, turn) => {
    const inputs = { name: `rel-${turn}`, namespace: `ns-${turn}`, revision: turn + 1 };
    const values = { global: { benchmarkTurn: turn } };
    return millisecondsOf(() => renderChart(chart, { ...release, ...inputs, values }));
  });
  return {
    helm: median(pairs.map((pair) => pair.helm)),
    process: median(pairs.map((pair) => pair.davit)),
    warm: median(renders.slice(WARM_UP_RENDERS)),
  };
}

/** Times rendering beside `helm template`, and gives a Markdown table. */
export async function benchRender(corpusFolder: string): Promise<string> {
  const timings: Timing[] = [];
  await inTemporaryFolder(async (home) => {
    for (const testCase of chooseCases(corpusFolder)) timings.push(await timeCase(testCase, home));
  });
  const mean = (key: keyof Timing): number =>
    Math.exp(timings.reduce((sum, timing) => sum + Math.log(timing[key]), 0) / timings.length);
  const [helm, whole, warm] = [mean('helm'), mean('process'), mean('warm')];
  return [
    `| Geometric mean over ${timings.length} charts | Time | Beside Helm |`,
    '|---|---|---|',
    `| \`helm template\` process | ${helm.toFixed(1)} ms | |`,
    `| \`davit template\` process | ${whole.toFixed(1)} ms | ${(whole / helm).toFixed(2)}x its time |`,
    `| Warm \`render\` with new inputs | ${warm.toFixed(2)} ms | ${(helm / warm).toFixed(1)}x faster |`,
    '',
    '| Load and render with ten times the | Time, small | Time, large | Ratio |',
    '|---|---|---|---|',
    ...scalingRatios().map(
      ({ grown, small, large }) =>
        `| ${grown} | ${small.toFixed(1)} ms | ${large.toFixed(1)} ms | ${(large / small).toFixed(1)}x |`,
    ),
  ].join('\n');
}
