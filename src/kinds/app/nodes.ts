import type { ReleaseNode } from '../../graph/converge.ts';
import type { Session } from '../../release/session.ts';
import { type DesiredRelease, releaseKey } from '../../release/types.ts';
import { fluxReleaseName } from '../../spec/flux-release-name.ts';
import { completeRelease } from '../../spec/release.ts';
import { releaseNode } from '../release/node.ts';
import { braked, isStoppable } from './brakes.ts';
import { confinedUser } from './confine.ts';
import type { AppIdentity } from './names.ts';
import { type AppRecord, joinParts, liveIn, type PlacedRelease } from './record.ts';
import type { AppRequest } from './run.ts';

/**
 * The shared parts have a release of their own, since they may outlive the rest. Neither is named after the resource,
 * so that a reinstall under another name adopts their data.
 */
export function companionOf({ name, owner }: AppIdentity, namespace: string, shared: boolean): PlacedRelease {
  const full = fluxReleaseName(shared ? `${name}.shared` : `${name}-${owner}.app`);
  return { name: full, namespace, role: 'companion', shared, revision: 0 };
}

/** While a trusted version is in play, its objects are beyond the confined account. */
export function isConfined({ manager }: AppRequest, record: AppRecord): boolean {
  return manager.via === 'controller' && liveIn(record).every((installation) => installation.isConfined);
}

/**
 * One release of an App. None is waited for by itself: the app is, as a whole, after the hooks that a market chart
 * expects to run at once.
 */
export function appNode(
  request: AppRequest,
  record: AppRecord,
  placed: PlacedRelease,
  wish?: { desired: DesiredRelease; isConfined: boolean },
): ReleaseNode {
  const { spec, manager, references } = request;
  const { timeout, drift, historyLimit, takeOwnership, recreate, readiness } = spec;
  const fields = completeRelease({
    timeout,
    drift,
    historyLimit,
    takeOwnership,
    recreate,
    readiness,
    chart: { path: '.' },
    targetNamespace: placed.namespace,
    wait: false,
    rollbackOnFailure: false,
  });
  const id = releaseKey(placed);
  const node = releaseNode(fields, { id, dependsOn: [], name: placed.name, manager }, references);
  const neededRevisions = (): number[] => [
    record.attempt?.baselines[id]?.revision ?? 0,
    ...[record.current, record.previous].flatMap(
      (one) => one?.releases.find((release) => releaseKey(release) === id)?.revision ?? [],
    ),
  ];
  const decorate = record.stop && isStoppable(placed, record) ? braked : undefined;
  // Objects move between the two companions when a version makes a part shared.
  const known = joinParts(record.current, record.attempt?.touched, record.former).releases;
  const siblings = known.flatMap(({ role, name }) => (role === 'companion' && placed.role === role ? name : []));
  return {
    ...node,
    options: { ...node.options, waitForJobs: true, neededRevisions, decorate, siblings },
    user:
      placed.role === 'chart' && (wish?.isConfined ?? isConfined(request, record)) ? confinedUser(manager) : undefined,
    prefetch: async () => {},
    resolve: async () => wish?.desired as DesiredRelease,
  };
}

/** Whatever follows a chart's stored manifest goes through this, since the chart's pods may be able to rewrite it. */
export function asUserOf<T>(
  { session, request }: { session: Session; request: AppRequest },
  { user }: { user?: string },
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const { actAs } = request.references;
  return user !== undefined && actAs ? actAs(user, work) : work(session);
}
