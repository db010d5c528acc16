import type { ChartMetadata } from '../../chart/types.ts';

/** How `list` and `history` name a chart. `MISSING` is Helm's word for one that it does not know. */
export function chartColumns(chart: Pick<ChartMetadata, 'name' | 'version' | 'appVersion'> | undefined): {
  chart: string;
  app_version: string;
} {
  if (!chart) return { chart: 'MISSING', app_version: 'MISSING' };
  return { chart: `${chart.name}-${chart.version}`, app_version: chart.appVersion ?? '' };
}
