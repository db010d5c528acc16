import { parseDuration } from '../../../base/duration.ts';
import type { Chart } from '../../../chart/types.ts';
import type { Session } from '../../../release/session.ts';
import type { AppSpec } from '../../../spec/app.ts';
import type { References } from '../../references.ts';
import { fetchChart } from '../../release/chart.ts';

export function appChart(spec: AppSpec, references: References, _session?: Session): Promise<Chart> {
  return fetchChart(spec.chart, references, parseDuration(spec.interval));
}
