import type { Json } from '../../base/json.ts';

/**
 * What a Go string field receives from a YAML scalar, as in Chart.yaml: `appVersion: 1.10` gives "1.1".
 * Undefined for null, a list or a map.
 */
export function fieldText(value: Json | undefined): string | undefined {
  return value === undefined || typeof value === 'object' ? undefined : String(value);
}
