import type { Json } from '../../base/json.ts';
import { scalarText } from './resolve.ts';

/**
 * What a Go string field receives from a YAML scalar read with `typedNumbers`, as in Chart.yaml: `appVersion: 1.10`
 * gives "1.1". Undefined for null, a list or a map.
 */
export function fieldText(value: Json | undefined): string | undefined {
  return value === undefined || typeof value === 'object' ? undefined : scalarText(value);
}
