import type { JsonObject } from '../../base/json.ts';
import { coalesce } from '../../chart/coalesce.ts';
import { Budget } from '../../go/budget.ts';
import { fromJson, toJson } from '../../go/value.ts';
import type { ReleaseRecord } from '../records/record.ts';

/** A revision's values over its chart's defaults. A record holds no subcharts, only the defaults taken from them. */
export function computedValues({ chart, config = {} }: ReleaseRecord): JsonObject {
  return new Budget().run(() => {
    const root = {
      name: chart.metadata.name,
      defaults: fromJson(chart.values ?? {}),
      erased: undefined,
      subcharts: [],
    };
    return toJson(coalesce(root, fromJson(config))) as JsonObject;
  });
}
