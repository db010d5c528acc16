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
  let count = 0;
  if (Array.isArray(data)) {
    for (; count < data.length; count++) chargeFor(data[count] as Json);
  } else {
    for (const key in data) {
      chargeFor(data[key] as Json);
      count++;
    }
  }
  allocate(COST.collection + count * (Array.isArray(data) ? COST.item : COST.entry));
  spend(count);
  return data;
}
