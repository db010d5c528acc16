// The rows of Davit's resources. One that a command applied is known only by what it left in Secrets.
import { mapsAt, textAt, valueAt } from '../../base/json.ts';
import { type AppRecord, recordSort } from '../../kinds/app/record.ts';
import { type PackageRecord, sharedNamespace } from '../../kinds/package/ledger.ts';
import { conditionsIn } from '../../kinds/requests.ts';
import { type Journal, lastGood } from '../../kinds/stack/journal.ts';
import { isAtWork, type StackStatus } from '../../kinds/stack/status.ts';
import { shellWord } from '../../sandbox/shell-word.ts';
import type { KubeObject } from '../../kube/types.ts';
import type { ReleaseRef } from '../../release/types.ts';
import type { ActionName, Place, Row } from '../api.ts';
import { appRow } from './app-rows.ts';
import { packageGraph, type Releases, stackGraph } from './graphs.ts';
import { hasLapsed, idOf, interruptedMessage, markedHeads, releaseId, targetOf } from './release-rows.ts';
import type { Kept, Sources } from './sources.ts';
import { isAbandoned, keptRow, type Verdict, verdictOfReleases } from './verdicts.ts';

function unreadableRow(kind: string, kept: Place & Pick<Row, 'updated'>, message: string | undefined): Row {
  return { ...keptRow(targetOf(kind, kept), kept), health: 'failed', status: 'Unreadable', message };
}

function stackRow(kept: Kept<Journal>, journal: Journal, releases: Releases): Row {
  const { phase, message, rollout, good, open } = journal;
  const graph = stackGraph(journal, releases);
  const ids = graph.flatMap(({ target }) => (target ? idOf(target) : []));
  let verdict: Verdict = { health: 'progressing', status: phase, message };
  if (isAtWork(phase) && isAbandoned(kept))
    verdict = {
      health: 'failed',
      status: 'Interrupted',
      message: 'Its run stopped with work left to do. Apply it again, or roll it back.',
    };
  else if (phase === 'Succeeded') verdict = { message, ...verdictOfReleases(lastGood(journal), releases, phase) };
  else if (phase === 'RolledBack' && good.at(-1)?.number === rollout)
    verdict = { message, ...verdictOfReleases(lastGood(journal), releases, phase) };
  else if (!isAtWork(phase)) verdict.health = 'failed';
  const canGoBack = open !== undefined || good.some(({ number }) => number < rollout);
  return {
    ...keptRow(targetOf('Stack', kept), kept),
    ...verdict,
    revision: rollout,
    goodRollouts: good.map(({ number }) => number),
    graph,
    releases: ids,
    actions: canGoBack ? ['rollback', 'uninstall'] : ['uninstall'],
  };
}

function packageRow(kept: Kept<PackageRecord>, record: PackageRecord, releases: Releases): Row {
  const { manager, place, version, pending, removing, entrypoints } = record;
  const target = targetOf('Package', manager ?? place);
  const ids = record.releases.map(releaseId);
  let verdict = verdictOfReleases(record.releases, releases, 'Installed');
  const isInterrupted = removing
    ? hasLapsed(kept.seenAt)
    : pending && ids.some((id) => releases.rows.get(id)?.message === interruptedMessage);
  if (isInterrupted) verdict = { health: 'failed', status: 'Interrupted', message: interruptedMessage };
  else if (removing) verdict = { health: 'progressing', status: 'Removing' };
  else if (pending) verdict = { health: 'progressing', status: version ? 'Updating' : 'Installing' };
  else if (!version && verdict.health !== 'failed')
    verdict = { health: 'failed', status: 'Incomplete', message: 'Its installation did not finish.' };
  const entrances = entrypoints.map(({ name, serviceName }) => ({
    name: name ?? serviceName,
    command: ['davit', 'open', target.name, name ?? serviceName, '-n', target.namespace].map(shellWord).join(' '),
  }));
  return {
    ...keptRow(target, kept),
    ...verdict,
    chart: { name: record.package, version: pending ?? version ?? '' },
    description: manager ? undefined : 'Installed because other packages need it.',
    releases: ids,
    entrances,
    actions: ['uninstall'],
  };
}

/** Whoever can write a Secret can write one that only looks like a record, and that must not take the overview down. */
function rowOrUnreadable<T, R>(kind: string, kept: Kept<T>, rowOf: (content: T) => R): R | Row {
  try {
    return kept.content === undefined ? unreadableRow(kind, kept, kept.problem) : rowOf(kept.content);
  } catch {
    return unreadableRow(kind, kept, 'Its record is damaged.');
  }
}

function packageRows(sources: Sources, releases: Releases): Row[] {
  const all = sources.documentsOf<PackageRecord>('package');
  const found = all.map((kept) => ({
    kept,
    row: rowOrUnreadable('Package', kept, (record) => packageRow(kept, record, releases)),
  }));
  const shared = new Map(
    found.flatMap(({ kept: { namespace, name, content: record }, row }) =>
      namespace === sharedNamespace && record && row.chart ? [[name, { record, row }] as const] : [],
    ),
  );
  const rows = found.map(({ kept, row }) =>
    rowOrUnreadable('Package', kept, (record) => ({
      ...row,
      graph: packageGraph(record, releases, (name) => shared.get(name)),
    })),
  );
  // The view of one namespace has, of the cluster's packages, only those that its own need.
  const needed = new Set(
    rows
      .filter((row) => releases.isInView(row))
      .flatMap(({ graph = [] }) => graph.flatMap(({ target }) => (target ? idOf(target) : []))),
  );
  return rows.filter((row) => releases.isInView(row) || needed.has(row.id));
}

function markedRows({ heads, rows }: Releases): Row[] {
  return [...markedHeads(heads).values()].flatMap(({ target, head }) => {
    const release = rows.get(releaseId(head));
    if (!release) return [];
    const { health, status, message, chart, revision, id } = release;
    const row = {
      ...keptRow(target, release),
      health,
      status,
      message,
      chart,
      revision,
      releases: [id],
    };
    const enabled = health !== 'off';
    return target.kind === 'Release' ? row : { ...row, enabled, actions: [enabled ? 'disable' : 'enable'] };
  });
}

function verdictOfResource(object: KubeObject): Verdict {
  const conditions = conditionsIn(object);
  const [ready, reconciling] = ['Ready', 'Reconciling'].map((type) => conditions.find((one) => one.type === type));
  const { generation, deletionTimestamp } = object.metadata;
  if (valueAt(object, 'spec', 'suspend') === true && !deletionTimestamp)
    return { health: 'suspended', status: 'Suspended' };
  if (!ready || valueAt(object, 'status', 'observedGeneration') !== generation)
    return {
      health: 'unknown',
      status: deletionTimestamp ? 'Deleting' : 'Waiting',
      message: 'No controller has acted on its latest change.',
    };
  const told = { status: ready.reason, message: ready.message };
  if (ready.status !== 'False') return { health: ready.status === 'True' ? 'healthy' : 'off', ...told };
  if (ready.reason === 'Unhealthy') return { health: 'degraded', ...told };
  return { health: reconciling && reconciling.reason !== 'Retrying' ? 'progressing' : 'failed', ...told };
}

/** What its Secrets tell stays, since it is newer than a status. */
function controlledRow(object: KubeObject, kept: Row | undefined, releases: Releases): Row {
  const { name, namespace = '', deletionTimestamp, creationTimestamp } = object.metadata;
  const target = targetOf(object.kind, { name, namespace });
  const conditions = conditionsIn(object);
  const isSuspended = valueAt(object, 'spec', 'suspend') === true;
  const ids = kept?.releases ?? (mapsAt(object, 'status', 'releases') as unknown as ReleaseRef[]).map(releaseId);
  const only = ids.length === 1 ? releases.rows.get(ids[0] ?? '') : undefined;
  const actions: ActionName[] = isSuspended ? ['resume'] : ['reconcile', 'suspend'];
  if (!deletionTimestamp)
    actions.push(...(kept?.actions.filter((one) => ['stop', 'start', 'cancel'].includes(one)) ?? []));
  if (isSuspended && kept?.actions.includes('rollback')) actions.push('rollback');
  if (!isSuspended && !deletionTimestamp) actions.push('uninstall');
  const row: Row = {
    chart: only?.chart,
    revision: only?.revision,
    ...kept,
    id: idOf(target),
    ...target,
    message: undefined,
    ...verdictOfResource(object),
    via: 'controller',
    description: textAt(object, 'spec', 'description'),
    updated:
      conditions
        .flatMap(({ lastTransitionTime }) => lastTransitionTime ?? [])
        .sort()
        .at(-1) ?? creationTimestamp,
    conditions,
    releases: ids,
    actions,
  };
  if (object.kind === 'Stack' && mapsAt(object, 'status', 'members').length > 0)
    row.graph ??= stackGraph(object.status as StackStatus, releases);
  if (object.kind !== 'Addon') return row;
  const asked = valueAt(object, 'spec', 'enabled');
  const enabled =
    typeof asked === 'boolean' ? asked : !['Disabled', undefined].includes(textAt(object, 'status', 'phase'));
  const health = !enabled && row.health === 'healthy' ? 'off' : row.health;
  return { ...row, health, enabled, actions: isSuspended ? actions : [enabled ? 'disable' : 'enable', ...actions] };
}

export function resourceRows(sources: Sources, releases: Releases): Row[] {
  const kept = [
    ...markedRows(releases),
    ...[...sources.journals.items.values()].map((one) =>
      rowOrUnreadable('Stack', one, (journal) => stackRow(one, journal, releases)),
    ),
    ...packageRows(sources, releases),
    ...sources
      .documentsOf<AppRecord>(recordSort)
      .flatMap((one) => rowOrUnreadable('App', one, (record) => appRow(one, record, releases)) ?? []),
    ...['Catalog', 'Platform'].flatMap((kind) =>
      sources
        .documentsOf(kind.toLowerCase())
        .map((one) => rowOrUnreadable(kind, one, () => keptRow(targetOf(kind, one), one))),
    ),
  ];
  const rows = new Map(kept.map((row) => [row.id, row]));
  for (const { items } of sources.resources.values()) {
    for (const object of items.values()) {
      const id = `${object.kind}/${object.metadata.namespace}/${object.metadata.name}`;
      try {
        rows.set(id, controlledRow(object, rows.get(id), releases));
      } catch {
        rows.set(id, unreadableRow(object.kind, { namespace: '', ...object.metadata }, 'Its status is damaged.'));
      }
    }
  }
  return [...rows.values()];
}
