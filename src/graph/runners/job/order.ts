// What a Job is asked to do. It travels in Secrets, since it holds the values.
import { gunzipSync, gzipSync } from 'node:zlib';
import { DavitError } from '../../../base/error.ts';
import { valueAt } from '../../../base/json.ts';
import type { Chart } from '../../../chart/types.ts';
import type { DeployOptions } from '../../../release/deploy.ts';
import type { RollbackOptions } from '../../../release/rollback.ts';
import type { DesiredRelease, ReleaseRef } from '../../../release/types.ts';
import type { UninstallOptions } from '../../../release/uninstall.ts';

/** Raise it when an older image would misread an order. */
const format = 1;
/** A Secret holds at most 1 MiB. */
const partBytes = 900 * 1024;
/** Marks an int64, which JSON would turn into a float64. */
const integerKey = '\0int';

export type OrderOptions = DeployOptions & RollbackOptions & UninstallOptions;

export interface Order {
  operation: 'deploy' | 'rollback' | 'uninstall';
  release: ReleaseRef;
  options: OrderOptions;
  /** For `deploy`. A chart that lies in an image has no `raw` files. */
  desired?: Omit<DesiredRelease, 'chart'> & { chart: Pick<Chart, 'raw' | 'digest'> };
}

/** The same order gives the same bytes, which is how a later run knows a Job for its own. */
export function encodeOrder({ operation, release, options, desired }: Order): Buffer[] {
  const { signal: _signal, awaitsDependencies: _ofPlans, neededRevisions, spare, siblings, ...plain } = options;
  const { name, namespace, storageNamespace } = release;
  const wire = {
    format,
    operation,
    release: { name, namespace, storageNamespace },
    options: { ...plain, siblings: siblings?.toSorted() },
    needed: neededRevisions?.().toSorted() ?? [],
    spare: [...(spare ?? [])].sort(),
    desired: desired && { ...desired, chart: { digest: desired.chart.digest } },
    files: desired?.chart.raw.map((file) => [file.name, file.data.toString('base64')]),
  };
  const bytes = gzipSync(
    JSON.stringify(wire, (_, item: unknown) => (typeof item === 'bigint' ? { [integerKey]: String(item) } : item)),
  );
  return Array.from({ length: Math.ceil(bytes.length / partBytes) }, (_, index) =>
    bytes.subarray(index * partBytes, (index + 1) * partBytes),
  );
}

export function decodeOrder(parts: readonly Buffer[]): Order {
  const wire = JSON.parse(gunzipSync(Buffer.concat(parts)).toString(), (_, item: unknown) => {
    const digits = valueAt(item, integerKey);
    return typeof digits === 'string' ? BigInt(digits) : item;
  }) as Order & { format: number; needed: number[]; spare: string[]; files?: [string, string][] };
  if (wire.format !== format) {
    throw new DavitError('job-image', "the Job's image holds a version of Davit that cannot read this request", {
      hint: 'Use the image of the version that starts the Job.',
    });
  }
  const { operation, release, options, desired, needed, spare, files = [] } = wire;
  const raw = files.map(([name, data]) => ({ name, data: Buffer.from(data, 'base64') }));
  return {
    operation,
    release,
    options: { ...options, neededRevisions: () => needed, spare: new Set(spare) },
    desired: desired && { ...desired, chart: { ...desired.chart, raw } },
  };
}
