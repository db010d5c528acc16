import { parseDuration } from '../../base/duration.ts';
import type { Runner } from '../../graph/runners/types.ts';
import type { Manager } from '../../release/types.ts';
import type { ReleaseFields } from '../../spec/release.ts';
import { defaultJobSettings } from '../../spec/runner.ts';
import type { References } from '../references.ts';

/** Undefined for a release that this process deploys. */
export function runnerOf(fields: ReleaseFields, manager: Manager, references: References): Runner | undefined {
  const { chart, drift, skipHooks } = fields;
  const { namespace, jobImage, ownAccount } = references;
  if (fields.runner === 'inline') return undefined;
  const placed = { namespace, owner: `${manager.kind}/${manager.name}` };
  if (fields.runner === 'flux') {
    // Without an account Flux uses its own rights, which a tenant must not get.
    const isTenant = manager.via === 'controller' && !ownAccount;
    const serviceAccountName = fields.serviceAccountName ?? (isTenant ? 'default' : undefined);
    const intervalMs = parseDuration(fields.interval);
    return { kind: 'flux', ...placed, serviceAccountName, chart, drift, skipHooks, intervalMs };
  }
  const job = fields.job ?? defaultJobSettings();
  return {
    kind: 'job',
    ...placed,
    ...job,
    image: job.image ?? jobImage,
    serviceAccountName: fields.serviceAccountName ?? ownAccount,
    chart: chart.image === undefined ? undefined : { image: chart.image, path: chart.path },
  };
}
