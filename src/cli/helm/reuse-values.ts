import { isObject, type JsonObject, setKey, valueAt } from '../../base/json.ts';
import { computedValues } from '../../release/inspect/values.ts';
import type { LoadedRevision } from '../../release/records/record.ts';
import type { DesiredRelease } from '../../release/types.ts';

export interface ReuseFlags {
  resetValues?: boolean;
  reuseValues?: boolean;
  resetThenReuseValues?: boolean;
}

/** Unlike in a merge of files, a null is used up by the earlier value that it removes. */
function overEarlier(given: JsonObject, earlier: JsonObject): JsonObject {
  const values = { ...earlier };
  for (const [key, value] of Object.entries(given)) {
    const before = valueAt(earlier, key) ?? null;
    if (value === null && before !== null) delete values[key];
    else setKey(values, key, isObject(value) && isObject(before) ? overEarlier(value, before) : value);
  }
  return values;
}

/** What an upgrade takes from the revision before it. Of several flags, the first one tested here wins, as in Helm. */
export function inheritValues(desired: DesiredRelease, previous: LoadedRevision, flags: ReuseFlags): DesiredRelease {
  const isMerge = flags.reuseValues || flags.resetThenReuseValues;
  if (flags.resetValues || (!isMerge && Object.keys(desired.values).length > 0)) return desired;
  const { record, state } = previous;
  const merged = {
    ...desired,
    values: overEarlier(desired.values, record.config ?? {}),
    secretPaths: state.secretPaths,
  };
  if (!flags.reuseValues) return merged;
  // The earlier revision's values stand in for the new chart's defaults, which makes it another chart.
  const { chart } = desired;
  return { ...merged, chart: { ...chart, values: computedValues(record), digest: `${chart.digest}+${previous.uid}` } };
}
