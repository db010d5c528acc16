import type { Environment } from '../base/directories.ts';
import { offlineApiVersions } from '../chart/objects/capabilities.ts';
import { postRender } from '../chart/post-render/post-render.ts';
import type { PostRender } from '../chart/post-render/types.ts';
import { renderChart } from '../chart/render.ts';
import type { Chart, Rendered, RenderOptions } from '../chart/types.ts';
import { sourceFromArgument } from '../source/argument.ts';
import { createChartStore } from '../source/store.ts';
import type { ChartSource, LoadOptions } from '../source/types.ts';
import { plainValues } from './plain-values.ts';

export interface LoadChartOptions extends LoadOptions {
  /** A version or range, for a source that is given as text. */
  version?: string;
  /** Where Helm's settings, the cache and proxies are looked up. Default: `process.env`. */
  env?: Environment;
}

export interface RenderChartOptions extends Omit<RenderOptions, 'values'> {
  /** Plain data, laid over the chart's defaults. A number means what it does in a values file; a bigint, as by `--set`. */
  values?: object;
  /** Entries for `.Capabilities.APIVersions` beyond Helm's offline list. */
  apiVersions?: readonly string[];
  postRender?: PostRender;
}

/**
 * Loads a chart with its dependencies. Text means what it does to Helm: a folder, an archive, a URL, `oci://…` or
 * `repo/name`. One chart can be rendered any number of times.
 */
export async function loadChart(source: string | ChartSource, options: LoadChartOptions = {}): Promise<Chart> {
  const { env = process.env, version, ...settings } = options;
  return createChartStore({ env }).load(
    typeof source === 'string' ? sourceFromArgument(source, { version }) : source,
    settings,
  );
}

/** Renders a chart as `helm template` does, with no cluster. */
export async function render(chart: Chart, options: RenderChartOptions = {}): Promise<Rendered> {
  const { postRender: patches, apiVersions, values = {}, ...settings } = options;
  const rendered = renderChart(chart, {
    ...settings,
    values: plainValues(values, 'values'),
    apiVersions: apiVersions && [...offlineApiVersions(), ...apiVersions],
  });
  return patches ? postRender(rendered, patches) : rendered;
}
