import { counted, formatCell, type Measured, mebibytes, seconds, type Table, times } from './figures.ts';
import { type Usage, withWorkbench, type Workbench } from './workbench.ts';

type AtSize = [size: number, usageByWork: Record<string, Usage>];

/** The time and the memory of the same work at two sizes. */
export function growthTable(things: string, [few, small]: AtSize, [many, large]: AtSize): Table {
  const both = (usage: Usage): string =>
    `${formatCell(seconds(usage.seconds))}, ${formatCell(mebibytes(usage.peakMiB))}`;
  return {
    header: [
      'Work',
      `${counted(few)} ${things}`,
      `${counted(many)} ${things}`,
      'Growth in time',
      'In CPU time',
      'In peak RSS',
    ],
    rows: Object.entries(small).map(([work, before]) => {
      const after = large[work] as Usage;
      return [
        work,
        both(before),
        both(after),
        times(after.seconds / before.seconds),
        times(after.cpuSeconds / before.cpuSeconds),
        times(after.peakMiB / before.peakMiB),
      ];
    }),
  };
}

/** Measures the same work at a size and at ten times that, after a run at `warmUp` that is not counted. */
export function measureGrowth(
  things: string,
  { warmUp, size }: { warmUp: number; size: number },
  measure: (bench: Workbench, size: number) => Promise<Record<string, Usage>>,
): Promise<Measured> {
  return withWorkbench(async (bench) => {
    await measure(bench, warmUp);
    const small = await measure(bench, size);
    const large = await measure(bench, size * 10);
    return { tables: [growthTable(things, [size, small], [size * 10, large])] };
  });
}
