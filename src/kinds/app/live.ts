import { mapLimited } from '../../base/limit.ts';
import { withOverrides } from '../../graph/converge.ts';
import type { KubeObject } from '../../kube/types.ts';
import { readIfServed } from '../../release/objects/removal.ts';
import { storedTargets, type Target } from '../../release/objects/targets.ts';
import { readStanding } from '../../release/rollout/standing.ts';
import { Run } from '../../release/run.ts';
import { headOf } from '../locked-secret.ts';
import { appNode, asUserOf } from './nodes.ts';
import type { PlacedRelease } from './record.ts';
import type { AppRun } from './run.ts';

/** An object as its release's newest manifest has it, and as the cluster has. */
export interface Found {
  target: Target;
  live: KubeObject;
}

/** Works on a release's live objects, with the rights that the release has. Undefined if it is not installed. */
export async function withLiveObjects<T>(
  app: AppRun,
  release: PlacedRelease,
  { wanted, signal = app.signal }: { wanted: (object: KubeObject) => boolean; signal?: AbortSignal },
  work: (found: Found[], run: Run) => Promise<T>,
): Promise<T | undefined> {
  const node = appNode(app.request, app.record, release);
  // The confined account has no rights yet where nothing is installed.
  if (node.user !== undefined && !(await headOf(app.session, release))) return undefined;
  const { overrides, onProgress } = app.options;
  const options = { ...withOverrides(node.options, overrides), decorate: undefined, signal };
  const told = {
    ...options,
    onProgress: onProgress && ((event) => onProgress({ ...event, release: app.ref })),
  } satisfies Run['options'];
  return asUserOf(app, node, (session) =>
    Run.perform(session, release, told, async (run) => {
      const [{ head }, discovery] = await Promise.all([readStanding(run, 'peek'), run.kube.discover(run.call)]);
      if (!head) return undefined;
      const targets = storedTargets(run, discovery, head.record.manifest).filter(({ object }) => wanted(object));
      const found = await mapLimited(targets, 32, async (target) => {
        const live = await readIfServed(run, target.ref);
        return live ? [{ target, live }] : [];
      });
      return work(found.flat(), run);
    }),
  );
}
