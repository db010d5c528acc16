import { DavitError } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import { type GraphOptions, planGraphRemoval, type ReleaseNode, removeGraph } from '../../graph/converge.ts';
import { objectKey } from '../../kube/refs.ts';
import type { ReleasePlan } from '../../release/plan.ts';
import { Lease, newHolder } from '../../release/records/lease.ts';
import { type ReleaseResult, releaseKey } from '../../release/types.ts';
import type { PackageRequest } from './instance.ts';
import { type Demand, describeDemands, describePlace, isSamePlace, type PackageRecord, sharedPlace } from './ledger.ts';
import { oncePerRun, peerRequests } from './peers.ts';
import { chained, requestNode } from './releases.ts';
import type { Place } from '../stored.ts';
import { settle, type Task } from './task.ts';

/** A record lists a release before it is installed, so one that was refused as another's may be among them. */
export async function ownNodes(
  { session }: Pick<Task<unknown>, 'session'>,
  { releases }: PackageRecord,
  request: PackageRequest,
): Promise<ReleaseNode[]> {
  const nodes = await mapLimited(releases, 8, async (release) => {
    const theirs = (await session.records.history(release)).revisions.at(-1)?.state.manager;
    const isOurs = !theirs || (request.manager && objectKey(theirs) === objectKey(request.manager));
    return isOurs ? requestNode(request, release) : [];
  });
  return chained(nodes.flat());
}

/** A dependency's data, such as its CRDs, may be anyone's, so the wish to delete data does not reach it. */
function keepingData({ options }: Task<unknown>): GraphOptions {
  return { ...options, overrides: { ...options.overrides, deleteData: false } };
}

function dependencyRequest({ name, spec }: PackageRecord, { references }: Task<unknown>): PackageRequest {
  return { name, spec, references, manager: undefined };
}

function inUse({ package: name }: PackageRecord, demands: readonly Demand[]): DavitError {
  return new DavitError('package-in-use', `${name} is still needed: ${describeDemands(demands)}`, {
    hint: 'Remove what needs it first.',
  });
}

export async function uninstallReleases(
  task: Task<ReleaseResult>,
  record: PackageRecord,
  request: PackageRequest,
  options: GraphOptions = task.options,
): Promise<void> {
  settle(task, await removeGraph(task.session, await ownNodes(task, record, request), options));
}

/** `record` is marked as being removed. Renewing the mark keeps new dependants waiting until it is gone. */
async function dismantle(
  task: Task<ReleaseResult>,
  record: PackageRecord,
  request: PackageRequest,
  options: GraphOptions,
) {
  const { ledger } = task;
  const { place } = record;
  const mark = (removing: string | undefined) =>
    ledger.update(place, (found) => (found?.removing ? { ...found, removing } : found));
  const lease: Lease = new Lease(`the package ${describePlace(place)}`, performance.now(), async () => {
    const sentAt = performance.now();
    if ((await mark(newHolder()))?.removing) lease.renewed(sentAt);
    else lease.lose('another run has taken it over');
  });
  try {
    const signal = AbortSignal.any([lease.signal, ...(options.signal ? [options.signal] : [])]);
    await uninstallReleases(task, record, request, { ...options, signal });
    await dropNeeds(task, record);
    await ledger.update(place, (found) => (found?.removing ? undefined : found));
  } catch (error) {
    await mark(undefined).catch(() => {});
    throw error;
  } finally {
    lease.lose('it is over');
  }
}

/** Withdraws a package's demands. Whoever withdraws the last one on a dependency removes it, so dependants go first. */
export async function dropNeeds(task: Task<ReleaseResult>, { place, needs }: PackageRecord): Promise<void> {
  await mapLimited(needs.toReversed(), 16, async (name) => {
    let isOurs = false;
    const record = await task.ledger.update(sharedPlace(name), async (found) => {
      const others = found?.neededBy.filter(({ by }) => !isSamePlace(by, place));
      const neededBy = await task.ledger.demandsOn({ neededBy: others ?? [] });
      isOurs = !found?.manager && neededBy.length === 0;
      return found && { ...found, neededBy, removing: isOurs ? newHolder() : found.removing };
    });
    if (record && isOurs) await dismantle(task, record, dependencyRequest(record, task), keepingData(task));
  });
}

/** The packages of this run that need this one, however indirectly, go first. */
async function declaredDependants(
  task: Task<unknown>,
  record: PackageRecord,
): Promise<[PackageRecord, PackageRequest][]> {
  const peers = peerRequests(task.references);
  const found: [PackageRecord, PackageRequest][] = [];
  for (const { by } of peers.length > 1 ? await task.ledger.demandsOn(record) : []) {
    const dependant = await task.ledger.read(by);
    const theirs = dependant?.manager;
    const peer = theirs && peers.find(({ manager }) => manager && isSamePlace(manager, theirs));
    if (dependant && peer) found.push([dependant, peer]);
    else if (dependant && !theirs) found.push(...(await declaredDependants(task, dependant)));
  }
  return found;
}

/** Uninstalls a package that nothing needs, then the dependencies that nothing needs any more. */
export function remove(task: Task<ReleaseResult>, record: PackageRecord, request: PackageRequest): Promise<void> {
  const { ledger } = task;
  const work = async (): Promise<void> => {
    for (const dependant of await declaredDependants(task, record)) await remove(task, ...dependant);
    const marked = await ledger.update(record.place, async (found) => {
      if (!found) return found;
      if (request.manager) await ledger.checkManager(found, request.manager);
      const demands = await ledger.demandsOn(found);
      if (demands.length > 0) throw inUse(found, demands);
      return { ...found, removing: newHolder() };
    });
    if (marked) await dismantle(task, marked, request, task.options);
  };
  return oncePerRun(task.references, `remove ${releaseKey(record.place)}`, work);
}

/** The keys of the packages whose removal this run has planned so far. */
function plannedGone({ references }: Task<unknown>): Promise<Set<string>> {
  return oncePerRun(references, 'gone', async () => new Set<string>());
}

async function lastingDemands(task: Task<unknown>, record: PackageRecord, leaving?: Place): Promise<Demand[]> {
  const [demands, gone] = await Promise.all([task.ledger.demandsOn(record), plannedGone(task)]);
  return demands.filter(({ by }) => !gone.has(releaseKey(by)) && !(leaving && isSamePlace(leaving, by)));
}

/** The dependencies that `dropNeeds` would remove, each after those that need it. */
async function unneededAfter(task: Task<unknown>, { place, needs }: PackageRecord): Promise<PackageRecord[]> {
  const gone = await plannedGone(task);
  const unneeded: PackageRecord[] = [];
  for (const needed of await mapLimited(needs.toReversed(), 32, (name) => task.ledger.read(sharedPlace(name)))) {
    if (!needed || needed.manager || (await lastingDemands(task, needed, place)).length > 0) continue;
    if (gone.has(releaseKey(needed.place))) continue;
    gone.add(releaseKey(needed.place));
    unneeded.push(needed, ...(await unneededAfter(task, needed)));
  }
  return unneeded;
}

/** What `uninstallReleases` and `dropNeeds` would do. */
export async function planLeftovers(
  task: Task<ReleasePlan>,
  record: PackageRecord,
  request: PackageRequest,
): Promise<void> {
  const { session, ledger, options } = task;
  settle(task, await planGraphRemoval(session, await ownNodes(task, record, request), options));
  const unneeded = await unneededAfter({ ...task, ledger: ledger.snapshot() }, record);
  const plans = await mapLimited(unneeded, 32, async (needed) =>
    planGraphRemoval(session, await ownNodes(task, needed, dependencyRequest(needed, task)), keepingData(task)),
  );
  for (const outcomes of plans) settle(task, outcomes);
}

/** What `remove` would do. */
export async function planRemove(
  task: Task<ReleasePlan>,
  record: PackageRecord,
  request: PackageRequest,
): Promise<void> {
  for (const dependant of await declaredDependants(task, record)) await planRemove(task, ...dependant);
  if (request.manager) await task.ledger.checkManager(record, request.manager);
  const demands = await lastingDemands(task, record);
  if (demands.length > 0) throw inUse(record, demands);
  await oncePerRun(task.references, `plan removal ${releaseKey(record.place)}`, async () => {
    (await plannedGone(task)).add(releaseKey(record.place));
    await planLeftovers(task, record, request);
  });
}
