import { mapLimited } from '../../base/limit.ts';
import { objectKey } from '../../kube/refs.ts';
import type { ReleasePlan } from '../../release/plan.ts';
import { releaseKey } from '../../release/types.ts';
import { Stored } from '../stored.ts';
import type { Checked } from './provisions.ts';
import {
  type AppRecord,
  type Attempt,
  type Installation,
  isEmpty,
  joinParts,
  liveIn,
  partsWithout,
  type ReleaseBaseline,
  recordSort,
} from './record.ts';
import type { AppRun } from './run.ts';
import { ailmentsOf } from './running.ts';

export interface Changes {
  plans: ReleasePlan[];
  provisions: Checked[];
  /** Those that are missing. */
  namespaces: string[];
}

const states = { install: 'installing', upgrade: 'upgrading', rollback: 'rolling-back' } as const;
const union = (...lists: (readonly string[] | undefined)[]): string[] => [
  ...new Set(lists.flatMap((list) => list ?? [])),
];

async function baselineOf({ session }: AppRun, plan: ReleasePlan): Promise<ReleaseBaseline> {
  const { revisions } = await session.records.history(plan);
  const head = revisions.at(-1);
  const revision = revisions.findLast(({ status }) => status === 'deployed')?.version ?? 0;
  return { revision, newest: head?.version ?? 0, wasInstalled: !!head && head.status !== 'uninstalled', creates: [] };
}

async function claimsIn({ session, signal }: AppRun, namespace: string): Promise<string[]> {
  const selection = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, metadataOnly: true };
  return (await session.kube.list(selection, { signal })).items.map(({ metadata }) => `${namespace}/${metadata.name}`);
}

/** An install that a dead run left may have been in use since, and what its owner put into it is not the attempt's. */
export async function noteUse(app: AppRun): Promise<void> {
  const { attempt } = app.record;
  if (!attempt || attempt.keepsData || attempt.undoing) return;
  const isOld = Date.now() - Date.parse(attempt.startedAt) > app.timeoutMs;
  // If that cannot be told, the data stays.
  if (isOld || (await ailmentsOf(app, attempt.target).catch(() => [])).length === 0) attempt.keepsData = true;
}

/** Records what the run is about to make. An attempt that an earlier run left open is carried on. */
export async function beginAttempt(
  app: AppRun,
  action: Attempt['action'],
  target: Installation,
  changes: Changes & { secrets: string[] },
): Promise<void> {
  const { record } = app;
  const earlier = record.attempt;
  const baselines = { ...earlier?.baselines };
  const fresh = partsWithout(target, earlier?.touched).namespaces.filter(
    ({ name }) => !changes.namespaces.includes(name),
  );
  const [claims] = await Promise.all([
    mapLimited(fresh, 8, ({ name }) => claimsIn(app, name)),
    mapLimited(changes.plans, 8, async (plan) => {
      const baseline = baselines[releaseKey(plan)] ?? (await baselineOf(app, plan));
      const creates = [
        ...baseline.creates,
        ...plan.objects.flatMap(({ action, ref }) => (action === 'create' ? ref : [])),
      ];
      baselines[releaseKey(plan)] = {
        ...baseline,
        creates: [...new Map(creates.map((ref) => [objectKey(ref), ref])).values()],
      };
    }),
  ]);
  const provisions = { ...earlier?.created.provisions };
  for (const { provision, plan } of changes.provisions)
    provisions[provision.id] = union(provisions[provision.id], plan.creates);
  const ranBefore = target.releases.some(
    (release) => release.role === 'chart' && baselines[releaseKey(release)]?.wasInstalled,
  );
  record.attempt = {
    action,
    startedAt: earlier?.startedAt ?? new Date().toISOString(),
    target,
    touched: joinParts(target, earlier?.touched),
    baselines,
    created: {
      namespaces: union(earlier?.created.namespaces, changes.namespaces),
      provisions,
      secrets: union(earlier?.created.secrets, changes.secrets),
    },
    claims: union(earlier?.claims, claims.flat()),
    keepsData: earlier?.keepsData || ranBefore || action !== 'install' || undefined,
  };
  record.state = states[action];
  await app.save();
  app.allowCancel();
}

/** With the revisions that the run has left its releases at. */
export function withRevisions({ outcomes }: AppRun, installation: Installation): Installation {
  const releases = installation.releases.map((release) => {
    const outcome = outcomes.get(releaseKey(release));
    return outcome?.status === 'succeeded' ? { ...release, revision: outcome.result.revision } : release;
  });
  return { ...installation, releases };
}

/** The record that the same owner's app has left under another App's name, whose passwords open its data. */
export function ancestorOf(
  others: readonly AppRecord[],
  { name, owner }: { name: string; owner: string },
): AppRecord | undefined {
  return others.find(
    (other) =>
      liveIn(other).length === 0 && other.former?.identity.name === name && other.former.identity.owner === owner,
  );
}

const chartRevisions = (installation: Installation | undefined): string =>
  JSON.stringify(installation?.releases.flatMap(({ role, revision }) => (role === 'chart' ? revision : [])));

/** Makes the installation the one that stands. What earlier ones had beyond it is left to be removed. */
export async function commit(app: AppRun, landed: Installation, hasAncestor = false): Promise<void> {
  const { record } = app;
  const { attempt, current, former } = record;
  const ancestor = hasAncestor ? ancestorOf(await app.others(), landed.identity) : undefined;
  const dropped = partsWithout(joinParts(current, former, attempt?.touched, record.dropped), landed);
  const isOwn = (name: string | undefined): boolean => landed.namespaces.some((namespace) => namespace.name === name);
  const kept = [record.kept, ...(ancestor ? [ancestor.kept] : [])];
  Object.assign(record, {
    state: record.stop ? 'stopped' : 'running',
    message: undefined,
    current: landed,
    previous: attempt && chartRevisions(current) !== chartRevisions(landed) ? current : record.previous,
    attempt: undefined,
    former: undefined,
    dropped: isEmpty(dropped) ? undefined : dropped,
    kept: {
      namespaces: union(...kept.map(({ namespaces }) => namespaces)).filter((name) => !isOwn(name)),
      provisions: kept
        .flatMap(({ provisions }) => provisions)
        .filter(({ id }) => !landed.provisions.some((own) => own.id === id)),
      objects: kept.flatMap(({ objects }) => objects).filter(({ namespace }) => !isOwn(namespace)),
    },
    madeNamespaces: union(record.madeNamespaces, attempt?.created.namespaces, ancestor?.madeNamespaces),
  } satisfies Partial<AppRecord>);
  if (!ancestor) return;
  await app.save();
  await new Stored<AppRecord>(app.session.kube, recordSort, app.signal).update(ancestor.manager, (found) =>
    found && liveIn(found).length > 0 ? found : undefined,
  );
}
