import type { JsonObject } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { prefetchAll, type ReleaseNode } from '../../graph/converge.ts';
import { releaseKey } from '../../release/types.ts';
import type { Expansion, Operation } from '../expansion.ts';
import { install, planInstall } from './install.ts';
import type { PackageRequest } from './instance.ts';
import { Ledger, type PackageRecord, sharedPlace } from './ledger.ts';
import { oncePerRun, peerRequests } from './peers.ts';
import { strayTargets } from './releases.ts';
import { ownNodes, planRemove, remove } from './remove.ts';
import { demandsOf, inOrder, type Resolved, resolvePackage, withComponents } from './resolve.ts';
import { runTask, type Task } from './task.ts';

function statusOf({ wanted }: Resolved): JsonObject {
  return { package: wanted.package, version: wanted.version, dependencies: wanted.needs };
}

/** Finds what is wrong with settings and templates before the first write. */
async function checked(request: PackageRequest, { ledger, options }: Task<unknown>): Promise<Resolved> {
  const resolved = await resolvePackage(request, ledger);
  if (options.awaitsDependencies) return resolved;
  await mapLimited(inOrder(resolved), 4, async ({ instance, nodes }) => {
    const instances = withComponents(instance);
    await Promise.all([...instances.map((one) => one.settings()), prefetchAll(nodes)]);
    // What a transformation reads may not exist yet.
    const isSelfContained = instances.every(({ definition }) =>
      definition.transformations.every(({ source }) => !source.resource),
    );
    if (isSelfContained && instance.request.spec.valuesFrom.length === 0)
      await mapLimited(nodes, 4, (node) => node.resolve());
  });
  return resolved;
}

function recordOf({ name, references, manager }: PackageRequest, ledger: Ledger): Promise<PackageRecord | undefined> {
  return manager ? ledger.ofResource({ namespace: references.namespace, name }) : ledger.read(sharedPlace(name));
}

/** A package's releases are known only once its catalogue or its record has been read, so `nodes` is empty. */
export function expandPackage(request: PackageRequest): Expansion {
  const { references, spec } = request;
  const operation =
    <T>(work: (task: Task<T>) => Promise<JsonObject | undefined>): Operation<T> =>
    async (session, options) =>
      spec.suspend ? { releases: [] } : runTask({ session, options, references }, work);
  const deploying = <T>(act: (task: Task<T>, resolved: Resolved) => Promise<unknown>): Operation<T> =>
    operation(async (task) => {
      const takeOwnership = spec.takeOwnership || task.options.overrides?.takeOwnership === true;
      const resolved = await checked({ ...request, spec: { ...spec, takeOwnership } }, task);
      // A flag is for one run, and is not remembered.
      resolved.wanted.spec.takeOwnership = spec.takeOwnership;
      await act(task, resolved);
      return statusOf(resolved);
    });
  const removing = <T>(
    act: (task: Task<T>, record: PackageRecord, request: PackageRequest) => Promise<void>,
  ): Operation<T> =>
    operation(async (task) => {
      const record = await recordOf(request, task.ledger);
      if (record) await act(task, record, request);
      return undefined;
    });
  return {
    nodes: [],
    apply: deploying(install),
    plan: deploying(planInstall),
    remove: removing(remove),
    planRemoval: removing(planRemove),
    async offlineNodes(): Promise<ReleaseNode[]> {
      const all = inOrder(await resolvePackage(request, undefined));
      for (const warning of all.flatMap(({ instance }) => strayTargets(instance))) references.onUnreadable?.(warning);
      // Several packages of one run may need the same one.
      const isFirst = async ({ wanted }: Resolved): Promise<boolean> =>
        (await oncePerRun(references, `render ${releaseKey(wanted.place)}`, async () => request)) === request;
      const firsts = await Promise.all(all.map(isFirst));
      return all.flatMap(({ nodes }, index) => (firsts[index] ? nodes : []));
    },
    async impliedDependencies(session, signal) {
      // Any other dependency is installed by whichever package gets to it first.
      const waiting = peerRequests(references).filter(
        (peer) => peer.references !== references && peer.spec.dependsOn.length > 0,
      );
      if (spec.suspend || waiting.length === 0) return [];
      const demands = await demandsOf(request, new Ledger(session, signal));
      return waiting.flatMap((peer) => (demands.has(peer.spec.package ?? peer.name) ? peer.references : []));
    },
    async recordedNodes(session, signal) {
      const record = await recordOf(request, new Ledger(session, signal));
      return record && !spec.suspend ? ownNodes({ session }, record, request) : [];
    },
  };
}
