import { renderChart } from '../chart/render.ts';
import type { Chart, Rendered, RenderOptions } from '../chart/types.ts';

/** V8's flags for one large render, and their defaults. */
const FLAGS = {
  // Bytes of bytecode that a function runs before V8 considers optimising it. It would optimise hundreds whose work is
  // over before their code is ready. A loop that is really hot still gets there.
  'interrupt-budget': { once: 4_000_000, usual: 67_584 },
  // Parsed templates stay alive, and each small step in the young heap's size would copy them again.
  'semi-space-growth-factor': { once: 16, usual: 2 },
};
/** Below this, loading `node:v8` costs more than it saves. */
const LARGE_CHART_BYTES = 100_000;

function setFlags(choice: 'once' | 'usual'): void {
  const { setFlagsFromString } = process.getBuiltinModule('node:v8');
  for (const [name, values] of Object.entries(FLAGS)) setFlagsFromString(`--${name}=${values[choice]}`);
}

/** Renders in a process that is about to exit. V8's defaults would cost a large chart over a third of its processor time. */
export function renderOnce(chart: Chart, options: RenderOptions): Rendered {
  const isLarge = chart.raw.reduce((sum, { data }) => sum + data.length, 0) > LARGE_CHART_BYTES;
  // The V8 of Node 20. Later ones have other flags, and complain about these.
  if (!isLarge || !process.versions.v8.startsWith('11.3.')) return renderChart(chart, options);
  // Node's own modules load several times slower once a flag has changed, and a large chart mostly needs this one.
  process.getBuiltinModule('node:crypto');
  setFlags('once');
  try {
    return renderChart(chart, options);
  } finally {
    // A code cache is valid only under the flags that it was saved with.
    setFlags('usual');
  }
}
