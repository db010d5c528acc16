// What happens inside the Job.
import { chartFromFiles } from '../../../chart/load.ts';
import type { Chart } from '../../../chart/types.ts';
import { deployRelease } from '../../../release/deploy.ts';
import { rollbackRelease } from '../../../release/rollback.ts';
import type { Session } from '../../../release/session.ts';
import type { ReleaseResult, RunOptions } from '../../../release/types.ts';
import { uninstallRelease } from '../../../release/uninstall.ts';
import type { Order } from './order.ts';

export interface WorkOptions extends Pick<RunOptions, 'signal' | 'onProgress'> {
  /** Set if an init container has copied the chart out of an image. */
  loadCopiedChart?: () => Promise<Chart>;
}

export async function carryOut(
  session: Session,
  { operation, release, options: ordered, desired }: Order,
  { loadCopiedChart, ...own }: WorkOptions,
): Promise<ReleaseResult> {
  const options = { ...ordered, ...own };
  if (!desired) return (operation === 'rollback' ? rollbackRelease : uninstallRelease)(session, release, options);
  const chart = (await loadCopiedChart?.()) ?? chartFromFiles(desired.chart.raw);
  // The record gets the digest that whoever ordered it will compare.
  return deployRelease(session, { ...desired, chart: { ...chart, digest: desired.chart.digest } }, options);
}
