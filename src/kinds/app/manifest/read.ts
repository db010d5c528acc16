import { naming } from '../../../base/error.ts';
import { chartFromFiles } from '../../../chart/load.ts';
import type { Chart } from '../../../chart/types.ts';
import { Budget } from '../../../go/budget.ts';
import { type ManifestViewer, manifestFields, manifestIn } from '../../../source/catalog/olares-document.ts';
import type { AppRelease } from '../names.ts';
import { parseManifest } from './parse.ts';
import type { AppManifest } from './types.ts';

export function readManifest(chart: Chart, viewer: ManifestViewer): AppManifest {
  const { metadata } = chart;
  const content = manifestIn(chart);
  return naming(metadata.name, () => {
    const fields = manifestFields(content, viewer);
    const manifest = new Budget().run(() => parseManifest(fields));
    if (manifest.name === metadata.name) return manifest;
    throw fields.invalid('metadata.name', `is ${manifest.name}, but must be the name in Chart.yaml`);
  });
}

const parts = new WeakMap<Chart, Map<string, Chart>>();

/** The root chart, or in a `v2` app the one in the release's folder. */
export function chartOfRelease(chart: Chart, { folder }: AppRelease): Chart {
  if (folder === undefined) return chart;
  const known = parts.get(chart) ?? new Map<string, Chart>();
  const prefix = `${folder}/`;
  const inFolder = () =>
    chart.raw.flatMap(({ name, data }) => (name.startsWith(prefix) ? { name: name.slice(prefix.length), data } : []));
  const part = known.get(folder) ?? naming(`${chart.metadata.name}/${folder}`, () => chartFromFiles(inFolder()));
  parts.set(chart, known.set(folder, part));
  return part;
}
