import { DavitError } from '../../../base/error.ts';
import { describeRef } from '../../../kube/refs.ts';
import { hasKeepPolicy, planRemovals } from '../../../release/objects/removal.ts';
import { belongsTo, storedTargets, type Target } from '../../../release/objects/targets.ts';
import type { Standing } from '../../../release/rollout/standing.ts';
import type { Run } from '../../../release/run.ts';

/**
 * A revision from before the handover lacks the marks that make Flux keep data. Without `staying`, as for an uninstall,
 * Helm looks for them in the stored manifest; when it prunes, on the live object.
 */
export async function refuseUnmarkedData(
  run: Run,
  { good, head }: Standing,
  staying?: readonly Target[],
): Promise<void> {
  const discovery = await run.kube.discover(run.call);
  const previous = storedTargets(run, discovery, (staying ? (good ?? head) : head)?.record.manifest);
  const removals = await planRemovals(run, { discovery, previous, staying: staying ?? [] });
  const endangered = removals.filter(
    ({ target, live, keep }) =>
      keep &&
      previous.includes(target) &&
      belongsTo(live, run.release) &&
      !hasKeepPolicy(staying ? live : target.object),
  );
  if (endangered.length === 0) return;
  const names = endangered.map(({ target }) => describeRef(target.ref)).join(', ');
  throw new DavitError('data-at-risk', `Flux would delete what holds or unlocks data: ${names}`, {
    hint: staying
      ? 'Annotate each with helm.sh/resource-policy=keep, or delete it yourself.'
      : 'Apply the resource first, which marks it to be kept. Or suspend and delete the HelmRelease, and use `davit uninstall`.',
  });
}
