import type { RemovalNode } from '../graph/converge.ts';
import { describeRef, objectKey } from '../kube/refs.ts';
import type { KubeObject, ObjectRef } from '../kube/types.ts';
import { prepareRepair } from '../release/deploy.ts';
import { runsOnce } from '../release/objects/pod-spec.ts';
import { isChange } from '../release/objects/work.ts';
import { type ObjectPlan, planDrift } from '../release/plan.ts';
import { judge } from '../release/readiness/rules.ts';
import type { Revision } from '../release/records/record.ts';
import { recordRef } from '../release/records/secret.ts';
import { repair } from '../release/rollout/repair.ts';
import { contend } from '../release/rollout/standing.ts';
import type { Session } from '../release/session.ts';
import type { Landing, Manager } from '../release/types.ts';
import type { Fights } from './fights.ts';
import { formatInventoryEntry, type Drift, type ReleaseStatus } from './status.ts';
import type { Sighting } from './triggers.ts';

/** A deployed release as it is in the cluster, after any repair. */
export interface Inspection {
  status: ReleaseStatus;
  /** Its objects and its record. */
  sightings: Sighting[];
  /** What is missing or not ready. */
  ailments: string[];
  repaired: ObjectRef[];
  /** What was left as it is. */
  drift?: Drift;
  /** When a repair that was held back is due. */
  repairInMs?: number;
}

interface Found {
  ref: ObjectRef;
  live: KubeObject | undefined;
  /** Why it is missing. */
  reason?: string;
}

export function isManagedBy({ state }: Revision, manager: ObjectRef | undefined): boolean {
  const recorded: Manager | undefined = state.manager;
  return !!manager && recorded?.via === 'controller' && objectKey(recorded) === objectKey(manager);
}

export function listSome(items: readonly string[]): string {
  return items.slice(0, 5).join('; ') + (items.length > 5 ? `; and ${items.length - 5} more` : '');
}

/** Names fields and who set them, never their values. */
function describeDrift({ ref, action, fields = [] }: ObjectPlan): string[] {
  if (action === 'keep' || action === 'missing') return [];
  if (action === 'create') return [`${describeRef(ref)} was deleted`];
  const changes = fields.slice(0, 3).map(({ path, owner }) => (owner ? `${path} (set by ${owner})` : path));
  return [`${describeRef(ref)} differs in ${changes.join(', ')}`];
}

function ailmentOf({ ref, live, reason }: Found, node: RemovalNode): string[] {
  const name = describeRef(ref);
  if (!live) return runsOnce(ref) ? [] : [`${name} is missing${reason ? `: ${reason}` : ''}`];
  const { state, message } = judge(live, node.options);
  return state === 'ready' ? [] : [`${name}: ${message}`];
}

/** Judges a release by objects that are at hand. It makes no request. */
export function inspectLanding(
  { revision, objects: found, mask }: Pick<Landing, 'revision' | 'mask'> & { objects: readonly Found[] },
  node: RemovalNode,
): Inspection {
  const { name: chart, version } = revision.record.chart.metadata;
  const objects = found.map(({ ref }) => formatInventoryEntry(ref));
  const runner = node.options.runner?.kind;
  return {
    // A name that was cut out of the manifest would keep all of it in memory.
    status: structuredClone({ ...node.release, revision: revision.version, chart, version, runner, objects }),
    sightings: [
      { ref: recordRef(revision), metadata: { resourceVersion: revision.resourceVersion } },
      ...found.map(({ ref, live }) => ({ ref, metadata: live?.metadata })),
    ],
    ailments: found.flatMap((item) => ailmentOf(item, node)).map(mask),
    repaired: [],
  };
}

/** Compares a release with its stored manifest, and repairs it if it may. Undefined unless it is deployed, and ours. */
export async function inspectRelease(
  session: Session,
  node: RemovalNode,
  { fights, signal }: { fights: Fights; signal: AbortSignal },
): Promise<Inspection | undefined> {
  const { release } = node;
  const options = { ...node.options, signal };
  return contend(session, release, options, async (run) => {
    if (options.runner?.kind === 'flux')
      return (await import('./inspect-flux.ts')).inspectHandover(run, options.runner);
    const current = await prepareRepair(run, 'peek');
    if (!current || !isManagedBy(current.revision, options.manager)) return undefined;
    const { work, revision } = current;
    const drifted = [...work.steps.values()].filter(isChange).map(({ target }) => target);
    const pauseMs = Math.max(0, ...drifted.map(({ key }) => fights.pauseLeftMs(key, performance.now())));
    const isRepairing = drifted.length > 0 && pauseMs === 0 && options.whenCurrent !== 'leave';
    if (isRepairing) {
      await repair(run, work, revision);
      for (const { key } of drifted) fights.noteRepair(key, performance.now());
    }
    const written = new Map(work.liveObjects().map((object) => [objectKey({ ...object, ...object.metadata }), object]));
    const objects = [...work.steps.values()].map(({ target: { ref, key }, live, reason }) => ({
      ref,
      live: written.get(key) ?? live,
      reason,
    }));
    const inspection = {
      ...inspectLanding({ revision, objects, mask: (text) => run.secrets.mask(text) }, node),
      repaired: isRepairing ? drifted.map(({ ref }) => ref) : [],
    };
    if (isRepairing || drifted.length === 0) return inspection;
    const message = listSome((await planDrift(session, release, options)).objects.flatMap(describeDrift));
    if (pauseMs === 0) return { ...inspection, drift: { reason: 'DriftDetected', message } };
    const advice =
      'Something keeps undoing the repair, which is now slowed down. Stop it, or add the field to drift.exempt.';
    return { ...inspection, drift: { reason: 'Contested', message: `${message}\n${advice}` }, repairInMs: pauseMs };
  });
}
