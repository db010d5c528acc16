import { DavitError } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import { convergeGraph, type Outcome, planGraph } from '../../graph/converge.ts';
import type { ReleasePlan } from '../../release/plan.ts';
import { type ReleaseRef, type ReleaseResult, releaseKey } from '../../release/types.ts';
import { checkDemands } from './choose-version.ts';
import { isSamePlace, type PackageRecord, sharedPlace } from './ledger.ts';
import { oncePerRun } from './peers.ts';
import { strayTargets } from './releases.ts';
import { dropNeeds, planLeftovers, uninstallReleases } from './remove.ts';
import type { Need, Resolved } from './resolve.ts';
import { settle, type Task } from './task.ts';

function raced(name: string): DavitError {
  return new DavitError('package-raced', `another run has just changed ${name}`, {
    hint: 'Run the same command again.',
  });
}

/** The record of a package of which nothing is installed yet. */
function blank({ wanted }: Resolved): PackageRecord {
  return { ...wanted, version: undefined, pending: wanted.version, releases: [], needs: [] };
}

function without(releases: readonly ReleaseRef[], others: readonly ReleaseRef[]): ReleaseRef[] {
  const keys = new Set(others.map(releaseKey));
  return releases.filter((release) => !keys.has(releaseKey(release)));
}

/** What the last installation had and this one lacks. */
function leftoversOf(record: PackageRecord, wanted: PackageRecord): PackageRecord {
  const needs = record.needs.filter((name) => !wanted.needs.includes(name));
  return { ...record, releases: without(record.releases, wanted.releases), needs };
}

function withWarnings<T extends { warnings: string[] }>(outcomes: Outcome<T>[], { instance }: Resolved): Outcome<T>[] {
  const last = outcomes.at(-1);
  if (last?.status !== 'succeeded') return outcomes;
  const warnings = [...last.result.warnings, ...strayTargets(instance)];
  return outcomes.with(-1, { ...last, result: { ...last.result, warnings } });
}

/** Lists what the run is about to make, so that a removal finds it wherever the run stops. */
function begin({ ledger }: Task<ReleaseResult>, resolved: Resolved): Promise<PackageRecord> {
  const { wanted, previous } = resolved;
  const { manager, version } = wanted;
  return ledger.amend(wanted.place, async (found) => {
    const record = found ?? blank(resolved);
    const current = record.version ?? record.pending;
    if (manager) await ledger.checkManager(record, manager, resolved.instance.request.spec.takeOwnership);
    else if (record.manager || (current && current !== version && current !== previous?.version))
      throw raced(wanted.name);
    // Packages of this run may be about to relax their demands, which the choice of version has allowed for.
    const isNew = ({ by }: { by: PackageRecord['place'] }): boolean =>
      !previous?.neededBy.some((old) => isSamePlace(old.by, by));
    checkDemands(wanted.package, version, (await ledger.demandsOn(record)).filter(isNew));
    return {
      ...record,
      name: wanted.name,
      namespace: wanted.namespace,
      manager,
      pending: record.version === version ? undefined : version,
      releases: [...record.releases, ...without(wanted.releases, record.releases)],
      needs: [...new Set([...record.needs, ...wanted.needs])],
    };
  });
}

/** Enters the demand on the dependency's own record, which a removal must also write: only one of the two can win. */
async function claim({ ledger }: Task<ReleaseResult>, by: PackageRecord['place'], need: Need): Promise<void> {
  const { name, ranges, resolved } = need;
  await ledger.amend(sharedPlace(name), async (found) => {
    const record = found ?? (resolved && blank(resolved));
    if (!record) throw raced(name);
    const own = ranges.map((range) => ({ by, range }));
    const versions = resolved?.wanted.manager ? [] : [record.version, record.pending];
    for (const version of versions) if (version) checkDemands(name, version, own);
    const others = record.neededBy.filter((demand) => !isSamePlace(demand.by, by));
    const keyOf = (demand: (typeof own)[number]): string => releaseKey(demand.by);
    return {
      ...record,
      neededBy: [...others, ...own].sort((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b))),
    };
  });
}

async function deploy(task: Task<ReleaseResult>, resolved: Resolved): Promise<void> {
  const { session, ledger, options } = task;
  const { wanted, needs, nodes, instance } = resolved;
  const record = await begin(task, resolved);
  try {
    await mapLimited(needs, 8, async (need) => {
      await claim(task, wanted.place, need);
      if (need.resolved) await install(task, need.resolved);
    });
    settle(task, withWarnings(await convergeGraph(session, nodes, options), resolved));
  } catch (error) {
    // Else the version that failed would go on binding others.
    const withdraw = (found: PackageRecord | undefined) => found && { ...found, pending: undefined };
    await ledger.update(wanted.place, withdraw).catch(() => {});
    throw error;
  }
  // The new version runs from here on, even if what the old one left cannot be removed.
  const leftovers = leftoversOf(record, wanted);
  const finish = (left: Pick<PackageRecord, 'releases' | 'needs'>): Promise<unknown> =>
    ledger.update(wanted.place, (found) => {
      if (found?.manager && !wanted.manager) return found;
      const [releases, needs] = [
        [...left.releases, ...wanted.releases],
        [...left.needs, ...wanted.needs],
      ];
      return { ...wanted, releases, needs, neededBy: found?.neededBy ?? [], removing: found?.removing };
    });
  await finish(leftovers);
  if (leftovers.releases.length + leftovers.needs.length === 0) return;
  await uninstallReleases(task, leftovers, instance.request);
  await dropNeeds(task, leftovers);
  await finish({ releases: [], needs: [] });
}

/** Installs or upgrades a package, after what it needs. */
export function install(task: Task<ReleaseResult>, resolved: Resolved): Promise<void> {
  return oncePerRun(task.references, `install ${releaseKey(resolved.wanted.place)}`, () => deploy(task, resolved));
}

/** What `install` would do. Gives whether anything would change. */
export function planInstall(task: Task<ReleasePlan>, resolved: Resolved): Promise<boolean> {
  const { wanted, previous, needs, nodes, instance } = resolved;
  const plan = async (): Promise<boolean> => {
    const changes = await mapLimited(needs, 8, async (need) => need.resolved && planInstall(task, need.resolved));
    const awaitsDependencies = task.options.awaitsDependencies || changes.includes(true);
    const outcomes = await planGraph(task.session, nodes, { ...task.options, awaitsDependencies });
    settle(task, withWarnings(outcomes, resolved));
    if (previous) await planLeftovers(task, leftoversOf(previous, wanted), instance.request);
    return (
      awaitsDependencies ||
      outcomes.some((outcome) => outcome.status === 'succeeded' && outcome.result.action !== 'none')
    );
  };
  return oncePerRun(task.references, `plan ${releaseKey(wanted.place)}`, plan);
}
