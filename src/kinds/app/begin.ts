// From a wish to an open attempt: every check that needs the cluster, and then the first write.
import { mapLimited } from '../../base/limit.ts';
import { planGraph } from '../../graph/converge.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { KubeObject } from '../../kube/types.ts';
import { awaitGone } from '../../release/objects/delete.ts';
import type { ReleasePlan } from '../../release/plan.ts';
import { type DesiredRelease, releaseKey } from '../../release/types.ts';
import { beginAttempt, type Changes } from './attempt.ts';
import { refuseTaken } from './checks/taken.ts';
import { checkBinding, isAbsent, readNamespace } from './namespaces.ts';
import { appNode } from './nodes.ts';
import { checkProvisions } from './provisions.ts';
import { type AppRun, errorOf } from './run.ts';
import { resolveWish, type Wish } from './wish.ts';

interface Absences {
  missing: string[];
  /** Those of them that are still being deleted. */
  terminating: KubeObject[];
}

/** A wish, and what it would change in the cluster. */
type Trial = Omit<Changes, 'provisions'> & { wish: Wish };

async function absentNamespaces(app: AppRun, names: readonly string[]): Promise<Absences> {
  const found = await mapLimited(names, 8, async (name) => ({ name, live: await readNamespace(app, name) }));
  const absent = found.filter(({ live }) => isAbsent(live));
  return {
    missing: absent.map(({ name }) => name),
    terminating: absent.flatMap(({ live }) => (typeof live === 'object' ? live : [])),
  };
}

const namespacesOf = ({ installation }: Wish): string[] => installation.namespaces.map(({ name }) => name);

async function planReleases(
  app: AppRun,
  wish: Wish,
  { missing, terminating: [terminating] }: Absences,
): Promise<ReleasePlan[]> {
  const desired = wish.desired();
  const plans: ReleasePlan[] = [];
  for (const release of wish.installation.releases) {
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

async function dryRun(app: AppRun, wish: Wish, absences: Absences): Promise<Trial> {
  const { missing } = absences;
  await mapLimited(namespacesOf(wish), 8, async (name) => {
    if (!missing.includes(name)) return wish.installation.isConfined && checkBinding(app, name);
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
    return app.session.kube.create(namespace, { signal: app.signal, dryRun: true }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  });
  return { wish, plans: await planReleases(app, wish, absences), namespaces: missing };
}

/** Finds all that the wish would change, and all that would refuse it. It makes no write. */
export async function checkWish(app: AppRun, wish: Wish): Promise<Changes> {
  const { plans, namespaces } = await dryRun(app, wish, await absentNamespaces(app, namespacesOf(wish)));
  return { plans, namespaces, provisions: await checkProvisions(app, wish.installation.provisions) };
}

async function tryOut(app: AppRun, triesLeft = 2): Promise<Trial> {
  const wish = await resolveWish(app);
  const absences = await absentNamespaces(app, namespacesOf(wish));
  if (absences.terminating.length > 0) {
    // The server refuses even a dry run in such a namespace.
    await app.perform((run) => awaitGone(run, absences.terminating));
    return tryOut(app, triesLeft);
  }
  try {
    return await dryRun(app, wish, absences);
  } catch (error) {
    // It may have met the work of an App that has begun since, such as another administrator's shared server.
    if (triesLeft === 0 || app.signal.aborted || (await wish.isUnchanged())) throw error;
    return tryOut(app, triesLeft - 1);
  }
}

/** False if the Apps that have begun since, or a namespace that has appeared, call for another trial. */
async function stillHolds(app: AppRun, { wish, namespaces }: Trial): Promise<boolean> {
  const [isSame, { missing }] = await Promise.all([wish.isUnchanged(), absentNamespaces(app, namespaces)]);
  return isSame && missing.length === namespaces.length;
}

async function begin(app: AppRun, { wish, ...found }: Trial, knownSecrets: ReadonlySet<string>) {
  const { record } = app;
  const { installation } = wish;
  const provisions = await checkProvisions(app, installation.provisions);
  const isNew = ({ action }: ReleasePlan): boolean => action === 'install' || action === 'upgrade';
  const secrets = Object.keys(record.secrets).filter((key) => !knownSecrets.has(key));
  if (!record.current || record.attempt || found.plans.some(isNew) || provisions.length > 0)
    await beginAttempt(app, record.current ? 'upgrade' : 'install', installation, { ...found, provisions, secrets });
  return { wish, provisions };
}

const turns = new Map<string, Promise<unknown>>();

function inTurn<T>({ session, ref }: AppRun, work: () => Promise<T>): Promise<T> {
  const key = `${session.kube.server} ${ref.namespace}`;
  const turn = (turns.get(key) ?? Promise.resolve()).then(work, work);
  turns.set(key, turn);
  return turn.finally(() => turns.get(key) === turn && turns.delete(key));
}

/**
 * Makes every check, and opens an attempt unless the wish stands already. New Apps of one namespace are rendered and
 * dry-run side by side, but begin one by one, each checked against the records of those before it.
 */
export async function checkAndBegin(app: AppRun): Promise<{ wish: Wish } & Pick<Changes, 'provisions'>> {
  const { record } = app;
  const { attempt, state } = record;
  const knownSecrets = new Set(Object.keys(record.secrets));
  const trial = await tryOut(app);
  if (record.current) return begin(app, trial, knownSecrets);
  const begun = await inTurn(app, async () =>
    begin(app, (await stillHolds(app, trial)) ? trial : await tryOut(app), knownSecrets),
  );
  try {
    // Another process may have made the same checks at the same time.
    if (!attempt) refuseTaken(await app.others(), begun.wish.installation);
  } catch (error) {
    Object.assign(record, { attempt: undefined, state });
    throw error;
  }
  return begun;
}
