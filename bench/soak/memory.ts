import type { MemorySample } from './controller.ts';

/** Compiled code and work in flight move the heap by less than this, and a render thread is most of the RSS's limit. */
const mostGrowthMiB = { heapMiB: 2, rssMiB: 40 };
const titles = { heapMiB: 'the heap after collection', rssMiB: 'RSS' };

/** Compares the least of the last third of the samples with the least of the middle third. The first is a warm-up. */
export function judgeMemory(all: readonly MemorySample[]): { faults: string[]; figures: string[] } {
  const samples = all.filter(({ pid }) => pid === all.at(-1)?.pid);
  if (samples.length < Math.max(6, all.length / 2))
    return { faults: ['the last controller lived too briefly to judge its memory'], figures: [] };
  const third = Math.floor(samples.length / 3);
  const [faults, figures]: [string[], string[]] = [[], []];
  for (const field of ['heapMiB', 'rssMiB'] as const) {
    const values = samples.map((sample) => sample[field]);
    const [middle, last] = [Math.min(...values.slice(-2 * third, -third)), Math.min(...values.slice(-third))];
    const figure = `${titles[field]} went from ${middle.toFixed(1)} to ${last.toFixed(1)} MiB`;
    figures.push(`${figure}, and peaked at ${Math.max(...values).toFixed(1)}`);
    if (last - middle > mostGrowthMiB[field]) faults.push(figure);
  }
  return { faults, figures };
}
