import { renderChart } from '../chart/render.ts';
import type { Chart, Rendered, RenderOptions } from '../chart/types.ts';
import { nodeCrypto } from '../go/crypto.ts';
import { asShortRun } from './short-run.ts';

/** Below this, loading `node:v8` costs more than it saves. */
const LARGE_CHART_BYTES = 100_000;

/** Renders in a process that is about to exit. */
export async function renderOnce(chart: Chart, options: RenderOptions): Promise<Rendered> {
  const isLarge = chart.raw.reduce((sum, { data }) => sum + data.length, 0) > LARGE_CHART_BYTES;
  if (!isLarge) return renderChart(chart, options);
  // A large chart mostly hashes something.
  nodeCrypto();
  return asShortRun(() => renderChart(chart, options));
}
