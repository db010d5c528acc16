import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { builtCommand, type Case, release, templateWords } from '../scripts/conformance/corpus.ts';
import { renderChart } from '../src/chart/render.ts';
import { learningRuns } from '../src/cli/code-caches.ts';
import { loadLocalChart } from '../src/source/local.ts';
import { inTemporaryFolder } from '../test/support/helm-oracle.ts';
import { toolPath } from '../test/support/tools.ts';
import { chartsBySize, evenlySpaced } from './support/corpus.ts';
import type { Measured, SuiteOptions } from './support/figures.ts';
import { geometricMean, median, millisecondsOf } from './support/timing.ts';

const WARM_UP_RENDERS = 10;
const WARM_RENDERS = 9;

interface Timing {
  helm: number;
  process: number;
  warm: number;
}

/** The environment is bare, so it has no NODE_EXTRA_CA_CERTS, which slows every start of Node. */
function timeProcess(program: string, words: string[], home: string): { milliseconds: number; sources: string[] } {
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(program, words, { env: { HOME: home }, maxBuffer: 1 << 29 });
  const milliseconds = performance.now() - start;
  if (status !== 0) throw new Error(`${program} ${words.join(' ')} failed: ${String(stderr)}`);
  return {
    milliseconds,
    sources:
      String(stdout)
        .match(/^# Source: .*/gm)
        ?.sort() ?? [],
  };
}

async function timeCase(testCase: Case, home: string, runs: number): Promise<Timing> {
  const helmPath = await toolPath('helm');
  const words = templateWords(testCase);
  // The two take turns, so that a busy moment costs both alike.
  const pairs = Array.from({ length: runs }, () => {
    const helm = timeProcess(helmPath, words, home);
    const davit = timeProcess(process.execPath, [builtCommand, ...words], home);
    // Charts may generate passwords, so only `npm run conformance` can compare the text.
    assert.deepEqual(davit.sources, helm.sources, testCase.label);
    return { helm: helm.milliseconds, davit: davit.milliseconds };
  });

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

/** Every chart of the corpus that renders with its defaults, beside `helm template`. */
export async function benchRender({ corpus, sized, repeats }: SuiteOptions): Promise<Measured> {
  const all = chartsBySize(corpus());
  const timings: Timing[] = [];
  await inTemporaryFolder(async (home) => {
    // The first runs of a command on a machine write its code cache.
    for (const testCase of evenlySpaced(all, learningRuns))
      timeProcess(process.execPath, [builtCommand, ...templateWords(testCase)], home);
    for (const testCase of evenlySpaced(all, sized(all.length)))
      timings.push(await timeCase(testCase, home, repeats(3)));
  });
  const mean = (key: keyof Timing): number => geometricMean(timings.map((timing) => timing[key] / 1000));
  const peer = { name: '`helm template`', seconds: mean('helm') };
  return {
    targets: [
      { work: `Warm \`render\`, ${timings.length} charts`, davit: mean('warm'), peer, goal: { timesFaster: 25 } },
      { work: 'Whole `davit template` process', davit: mean('process'), peer, goal: { timesAsLong: 1.25 } },
    ],
  };
}
