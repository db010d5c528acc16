import { DavitError } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import { convergeGraph, failureOf, planGraph } from '../../graph/converge.ts';
import { hasStatus } from '../../kube/errors.ts';
import { awaitGone } from '../../release/objects/removal.ts';
import type { ReleasePlan } from '../../release/plan.ts';
import { type DesiredRelease, releaseKey } from '../../release/types.ts';
import { beginAttempt, commit, type Changes, withRevisions } from './attempt.ts';
import {
  checkBinding,
  ensureBindings,
  ensureNamespaces,
  isAbsent,
  readNamespace,
  terminatingOf,
} from './namespaces.ts';
import { appNode, asUserOf } from './nodes.ts';
import { checkProvisions, ensureProvisions } from './provisions.ts';
import type { Installation } from './record.ts';
import { type AppRun, errorOf } from './run.ts';
import { awaitRunning } from './running.ts';
import { resumeApp, stopApp } from './stop.ts';
import { undoing } from './undo.ts';
import { removeDropped } from './uninstall.ts';
import { resolveWish, type Wish } from './wish.ts';

async function planReleases(app: AppRun, wish: Wish, missing: readonly string[]): Promise<ReleasePlan[]> {
  const { installation } = wish;
  const desired = wish.desired();
  const plans: ReleasePlan[] = [];
  const [terminating] = await terminatingOf(
    app,
    installation.namespaces.filter(({ name }) => missing.includes(name)),
  );
  for (const release of installation.releases) {
    if (terminating && release.role === 'companion') {
      const warnings = [`its objects cannot be planned until the namespace ${terminating.metadata.name} is gone`];
      const { name, namespace } = release;
      plans.push({
        name,
        namespace,
        action: app.record.current ? 'upgrade' : 'install',
        revision: 0,
        objects: [],
        hooks: [],
        warnings,
      });
      continue;
    }
    const wanted = { desired: desired.get(releaseKey(release)) as DesiredRelease, isConfined: false };
    const node = appNode(app.request, app.record, release, wanted);
    const isWaiting = release.role === 'companion' && missing.length > 0;
    const options = {
      ...app.graphOptions,
      onProgress: undefined,
      awaitsDependencies: isWaiting || app.options.awaitsDependencies,
    };
    for (const outcome of await planGraph(app.session, [node], options)) {
      app.signal.throwIfAborted();
      if (outcome.status !== 'succeeded') throw errorOf(outcome);
      plans.push(outcome.result);
    }
  }
  return plans;
}

/** Finds all that the wish would change, and all that would refuse it. It makes no write. */
export async function checkWish(app: AppRun, wish: Wish): Promise<Changes> {
  const { namespaces, provisions, isConfined } = wish.installation;
  const found = await mapLimited(namespaces, 8, async ({ name }) => {
    if (isAbsent(await readNamespace(app, name))) return [name];
    if (isConfined) await checkBinding(app, name);
    return [];
  });
  const missing = found.flat();
  for (const name of missing) {
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
    await app.session.kube.create(namespace, { signal: app.signal, dryRun: true }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }
  const [plans, checked] = await Promise.all([planReleases(app, wish, missing), checkProvisions(app, provisions)]);
  return { plans, provisions: checked, namespaces: missing };
}

export async function prepareNamespaces(app: AppRun, { namespaces, isConfined }: Installation): Promise<void> {
  await ensureNamespaces(app, namespaces);
  if (isConfined && app.isSupervised) await ensureBindings(app, namespaces);
}

async function deployReleases(app: AppRun, wish: Wish, isResuming: boolean): Promise<void> {
  const { releases, isConfined } = wish.installation;
  // Only now are the secrets known that a server has issued.
  const desired = wish.desired();
  for (const release of releases) {
    const wanted = { desired: desired.get(releaseKey(release)) as DesiredRelease, isConfined };
    const node = appNode(app.request, app.record, release, wanted);
    // The counts that a resume has just put back are not drift.
    if (isResuming) node.options.exemptFields = [...(node.options.exemptFields ?? []), { paths: ['/spec/replicas'] }];
    app.settle(await asUserOf(app, node, (session) => convergeGraph(session, [node], app.graphOptions)));
  }
}

/** Waits for an app that starts from nothing. Gives the reason if it cannot be scheduled, which is no cause to undo it. */
export async function awaitStart(app: AppRun, installation: Installation, since: Date): Promise<string | undefined> {
  try {
    await awaitRunning(app, installation, since);
    return undefined;
  } catch (error) {
    const { code, message } = failureOf(error);
    if (code !== 'unschedulable') throw error;
    return message;
  }
}

export function unschedulable({ ref }: AppRun, message: string | undefined): DavitError {
  return new DavitError('unschedulable', `${message}\nThe app is kept, and stopped.`, {
    hint: `Make room for it, then run: davit app resume ${ref.name} -n ${ref.namespace}`,
  });
}

export async function stopUnschedulable(app: AppRun, message: string, wish: string | undefined): Promise<never> {
  await stopApp(app, { reason: 'unschedulable', message, wish });
  throw unschedulable(app, message);
}

const turns = new Map<string, Promise<unknown>>();

/** New Apps of one namespace are checked one by one, each against the records of those before it. */
async function inTurn<T>({ session, ref, record }: AppRun, work: () => Promise<T>): Promise<T> {
  if (record.current) return work();
  const key = `${session.kube.server} ${ref.namespace}`;
  const turn = (turns.get(key) ?? Promise.resolve()).then(work, work);
  turns.set(key, turn);
  return turn.finally(() => turns.get(key) === turn && turns.delete(key));
}

/** Makes every check, and opens an attempt unless the wish stands already. */
async function checkAndBegin(app: AppRun): Promise<{ wish: Wish; changes: Changes }> {
  const { record } = app;
  const known = new Set(Object.keys(record.secrets));
  for (;;) {
    const { wish, changes, terminating } = await inTurn(app, async () => {
      const resolved = await resolveWish(app);
      const leaving = await terminatingOf(app, resolved.installation.namespaces);
      if (leaving.length > 0) return { wish: resolved, terminating: leaving };
      const found = await checkWish(app, resolved);
      const isNew = ({ action }: ReleasePlan): boolean => action === 'install' || action === 'upgrade';
      const isAttempt = !record.current || record.attempt || found.plans.some(isNew) || found.provisions.length > 0;
      const secrets = Object.keys(record.secrets).filter((key) => !known.has(key));
      if (isAttempt)
        await beginAttempt(app, record.current ? 'upgrade' : 'install', resolved.installation, { ...found, secrets });
      return { wish: resolved, changes: found, terminating: [] };
    });
    if (changes) return { wish, changes };
    // The server refuses even a dry run in such a namespace. Other Apps need not wait with this one.
    await app.perform((run) => awaitGone(run, terminating));
  }
}

/** Installs or upgrades the app. `resumedAt` is set if this run has just resumed it. */
export async function installApp(app: AppRun, wishDigest: string, resumedAt: Date | undefined): Promise<void> {
  const { record } = app;
  const { wish, changes } = await checkAndBegin(app);
  const { installation } = wish;
  const { attempt } = record;
  if (attempt) for (const warning of wish.warnings) app.warn(warning);
  const isStarting = resumedAt !== undefined || !record.current;
  const work = async (): Promise<string | undefined> => {
    const since = resumedAt ?? new Date();
    // What an uninstall has left stopped starts again only once the checks have passed.
    if (record.stop && !app.request.spec.stopped) await resumeApp(app);
    await prepareNamespaces(app, installation);
    await ensureProvisions(app, changes.provisions);
    await deployReleases(app, wish, resumedAt !== undefined);
    if (record.stop) return undefined;
    if (isStarting) return awaitStart(app, installation, since);
    // A controller goes on to look at the health of what stands.
    if (attempt || !app.isSupervised) await awaitRunning(app, installation, attempt && since);
    return undefined;
  };
  const stuck = await (attempt ? undoing(app, work) : work());
  await commit(app, withRevisions(app, installation));
  if (stuck) await stopUnschedulable(app, stuck, wishDigest);
  await removeDropped(app);
}
