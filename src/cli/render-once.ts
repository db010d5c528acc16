import { renderChart } from '../chart/render.ts';
import type { Chart, Rendered, RenderOptions } from '../chart/types.ts';

/** Bytes of bytecode that a function runs before V8 considers optimising it. */
const INTERRUPT_BUDGET = { usual: 67_584, patient: 4_000_000 };
/** Below this, loading `node:v8` costs more than it saves. */
const LARGE_CHART_BYTES = 100_000;

/**
 * Renders in a process that is about to exit. V8 would optimise hundreds of functions whose work is over before their
 * code is ready, which costs a large chart a third of its processor time. A loop that is really hot still gets there.
 */
export function renderOnce(chart: Chart, options: RenderOptions): Rendered {
  const isLarge = chart.raw.reduce((sum, { data }) => sum + data.length, 0) > LARGE_CHART_BYTES;
  // The V8 of Node 20. Later ones have other flags, and complain about this one.
  if (!isLarge || !process.versions.v8.startsWith('11.3.')) return renderChart(chart, options);
  // Node's own modules load several times slower once a flag has changed, and a large chart mostly needs this one.
  process.getBuiltinModule('node:crypto');
  const { setFlagsFromString } = process.getBuiltinModule('node:v8');
  setFlagsFromString(`--interrupt-budget=${INTERRUPT_BUDGET.patient}`);
  try {
    return renderChart(chart, options);
  } finally {
    // A code cache is valid only under the flags that it was saved with.
    setFlagsFromString(`--interrupt-budget=${INTERRUPT_BUDGET.usual}`);
  }
}
