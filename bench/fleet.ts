import assert from 'node:assert/strict';
import { textAt, valueAt } from '../src/base/json.ts';
import {
  type Contestant,
  createNamespaces,
  davitApply,
  tunedHelmfiles,
  validatingHelmfile,
  warmUp,
} from './support/contestants.ts';
import { compared, type Measured, type SuiteOptions, seconds } from './support/figures.ts';
import { floorSeconds } from './support/floor.ts';
import { median } from './support/timing.ts';
import { verifyDeployed } from './support/verify.ts';
import { withWorkbench } from './support/workbench.ts';

const namespace = 'fleet';

/** The seconds to install, to upgrade, and to run again with no change. */
function timeFleet(contestant: Contestant, names: readonly string[]): Promise<number[]> {
  return withWorkbench(async (bench) => {
    const chart = await bench.starterChart();
    await warmUp(bench, contestant, chart);
    await createNamespaces(bench, [namespace]);
    const times: number[] = [];
    for (const [step, tag] of ['one', 'two', 'two'].entries()) {
      times.push(
        await contestant(
          bench,
          names.map((name) => ({ name, namespace, chart, values: { image: { tag } } })),
        ),
      );
      // `helmfile sync` makes a revision even when nothing has changed.
      const revision = contestant === davitApply ? Math.min(step + 1, 2) : step + 1;
      const objects = await verifyDeployed(bench.kube, { namespace, releases: names.length, revision });
      const images = objects
        .filter(({ kind }) => kind === 'Deployment')
        .map((object) => textAt((valueAt(object, 'spec', 'template', 'spec', 'containers') as unknown[])[0], 'image'));
      assert.deepEqual(
        images,
        names.map(() => `nginx:${tag}`),
      );
    }
    return times;
  });
}

function timeFloor(names: readonly string[]): Promise<number> {
  return withWorkbench(async (bench) => {
    const chart = await bench.starterChart();
    await floorSeconds(bench.kube, { chart, namespace: 'warm-up', names: ['warm-up'] });
    return floorSeconds(bench.kube, { chart, namespace, names });
  });
}

/** Releases of the `helm create` chart, waited for, beside helmfile and the floor. */
export async function benchFleet({ sized, repeats }: SuiteOptions): Promise<Measured> {
  const names = Array.from({ length: sized(100) }, (_, index) => `web-${index}`);
  const [ours, floors, theirs]: [number[][], number[], number[][]] = [[], [], []];
  for (let round = 0; round < repeats(3); round++) {
    ours.push(await timeFleet(davitApply, names));
    floors.push(await timeFloor(names));
  }
  for (const helmfile of tunedHelmfiles) theirs.push(await timeFleet(helmfile, names));
  const validating = await timeFleet(validatingHelmfile, names);

  const goals = {
    [`Install ${names.length} releases`]: 6,
    [`Upgrade all ${names.length}`]: 6,
    'Run again with no change': 40,
  };
  const targets = Object.entries(goals).map(([work, timesFaster], step) => ({
    work,
    davit: median(ours.map((times) => times[step] as number)),
    peer: { name: 'helmfile', seconds: Math.min(...[...theirs, validating].map((times) => times[step] as number)) },
    goal: { timesFaster },
  }));
  const floor = { peer: { name: 'the floor', seconds: median(floors) }, goal: { timesAsLong: 1.5 } };
  const rows = targets.map(({ work, davit }, step) => {
    const helmfile = validating[step] as number;
    return [work, seconds(helmfile), compared(davit, helmfile)];
  });
  return {
    targets: targets.flatMap((target, step) => (step === 0 ? [target, { ...target, ...floor }] : [target])),
    tables: [{ header: ['Work', 'helmfile, with OpenAPI validation', 'Davit beside it'], rows }],
  };
}
