import { DavitError } from '../base/error.ts';
import type { Json } from '../base/json.ts';
import { allocate, COST, spend } from '../go/budget.ts';

const MIB = 1024 * 1024;
/** Helm's own two limits. */
const FILE_BYTES = 5 * MIB;
const CHART_BYTES = 100 * MIB;

/** How much more a chart may unpack to. The archives inside it draw on the same allowance. */
export class SizeAllowance {
  left = CHART_BYTES;

  take(bytes: number): void {
    this.left -= bytes;
    if (this.left < 0)
      throw new DavitError('chart-limit', `the chart passed the limit of ${CHART_BYTES / MIB} MiB unpacked`);
  }
}

export function checkFileSize(name: string, bytes: number): void {
  if (bytes > FILE_BYTES) {
    throw new DavitError('chart-limit', `the chart's file ${name} passed the limit of ${FILE_BYTES / MIB} MiB a file`, {
      hint: 'If the chart does not need it, list it in .helmignore.',
    });
  }
}

/** Charges the running budget for parsed YAML. One text has limits of its own, but a chart can hold thousands. */
export function chargeFor(data: Json): Json {
  if (typeof data !== 'object' || data === null) return data;
  // `Object.values` is several times slower than this on a large map.
  const items = Array.isArray(data) ? data : Object.keys(data).map((key) => data[key] as Json);
  allocate(COST.collection + items.length * (Array.isArray(data) ? COST.item : COST.entry));
  spend(items.length);
  for (const item of items) if (typeof item === 'object') chargeFor(item);
  return data;
}
