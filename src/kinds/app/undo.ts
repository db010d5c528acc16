import { DavitError } from '../../base/error.ts';
import { describeAction, isLapse, reportingProgress, withOverrides } from '../../graph/converge.ts';
import { describeRef, kindOf, objectKey } from '../../kube/refs.ts';
import type { ObjectRef } from '../../kube/types.ts';
import { readIfServed } from '../../release/objects/removal.ts';
import { belongsTo } from '../../release/objects/targets.ts';
import { rollbackRelease } from '../../release/rollback.ts';
import { Run } from '../../release/run.ts';
import type { Session } from '../../release/session.ts';
import { type ReleaseResult, type RunOptions, releaseKey } from '../../release/types.ts';
import { uninstallRelease } from '../../release/uninstall.ts';
import { undoStep } from '../stack/undo.ts';
import { withRevisions } from './attempt.ts';
import { withLiveObjects } from './live.ts';
import { deleteNamespace, ensureNamespaces, isAbsent, leaveNamespace, readNamespace } from './namespaces.ts';
import { appNode, asUserOf } from './nodes.ts';
import { checkProvisions, contextOf, ensureProvisions, provisionerOf, removeProvision } from './provisions.ts';
import {
  type Attempt,
  joinParts,
  type PlacedNamespace,
  type PlacedProvision,
  type PlacedRelease,
  type ReleaseBaseline,
} from './record.ts';
import type { AppRun } from './run.ts';
import { awaitRunning } from './running.ts';

/** What an undo has to tell. */
interface Undone {
  action: Attempt['action'];
  removed: string[];
  /** On purpose, each with its reason. */
  kept: string[];
  /** What the next run tries again. */
  failed: string[];
}

/** Does one operation on a release, with its rights and with progress. */
export async function workOn(
  app: AppRun,
  release: PlacedRelease,
  work: (session: Session, options: RunOptions) => Promise<ReleaseResult>,
): Promise<ReleaseResult> {
  const node = appNode(app.request, app.record, release);
  const { signal, onProgress, overrides } = app.graphOptions;
  const options = { ...withOverrides(node.options, overrides), signal, onProgress };
  const task = (): Promise<ReleaseResult> => asUserOf(app, node, (session) => work(session, options));
  const result = await reportingProgress(node.release, onProgress, task, describeAction);
  app.settle([{ ...node.release, status: 'succeeded', result }]);
  return result;
}

/** An uninstall keeps what may hold data. Of that, this deletes what the attempt itself has made. */
async function deleteMade(
  app: AppRun,
  release: PlacedRelease,
  { creates }: ReleaseBaseline,
  kept: readonly ObjectRef[],
): Promise<Set<string>> {
  const { claims } = app.record.attempt as Attempt;
  const isNewClaim = (ref: ObjectRef): boolean =>
    kindOf(ref) === '/PersistentVolumeClaim' &&
    app.record.attempt?.touched.namespaces.some(({ name }) => name === ref.namespace) === true &&
    !claims.includes(`${ref.namespace}/${ref.name}`);
  const deleted = new Set<string>();
  await asUserOf(app, appNode(app.request, app.record, release), (session) =>
    Run.perform(session, release, { signal: app.signal }, async (run) => {
      // A definition may have objects of others by now, and a namespace has its own turn.
      const made = creates.filter(({ kind }) => kind !== 'CustomResourceDefinition' && kind !== 'Namespace');
      const found = await Promise.all(
        [...made, ...kept.filter(isNewClaim)].map(async (ref) => ({ ref, live: await readIfServed(run, ref) })),
      );
      for (const { ref, live } of found) {
        if (!live || !(belongsTo(live, release) || isNewClaim(ref))) continue;
        await run.kube.delete(ref, { ...run.call, uid: live.metadata.uid });
        deleted.add(objectKey(ref));
      }
    }),
  );
  return deleted;
}

async function undoRelease(app: AppRun, attempt: Attempt, release: PlacedRelease, undone: Undone): Promise<void> {
  const key = releaseKey(release);
  const baseline = attempt.baselines[key];
  if (!baseline || isAbsent(await readNamespace(app, release.namespace))) return;
  const step = undoStep(baseline, (await app.session.records.history(release)).revisions, app.record.manager);
  const made = new Set(baseline.creates.map(objectKey));
  if (step === 'impossible') undone.kept.push(`the release ${key}: it had no good revision to go back to`);
  if (step === 'rollback' || step === 'reinstall')
    await workOn(app, release, (session, options) =>
      rollbackRelease(session, release, { ...options, revision: baseline.revision }),
    );
  if (baseline.wasInstalled) return;
  let result: ReleaseResult | undefined;
  if (step === 'uninstall') {
    const adopted = await withLiveObjects(app, release, { wanted: () => true }, async (found) =>
      found.map(({ target }) => target.key).filter((one) => !made.has(one)),
    );
    const settings = {
      ignoreNotFound: true,
      keepHistory: (baseline.newest ?? 0) > 0,
      spare: new Set(adopted),
      wait: true,
    };
    // The hooks of a deletion expect an app that has run.
    result = await workOn(app, release, (session, options) =>
      uninstallRelease(session, release, { ...options, ...settings, skipHooks: true }),
    );
    undone.removed.push(`the release ${key}`);
  }
  const kept = (result?.objects ?? []).filter(({ change }) => change === 'kept');
  const deleted = attempt.keepsData
    ? new Set()
    : await deleteMade(
        app,
        release,
        baseline,
        kept.map(({ ref }) => ref),
      );
  for (const change of kept) {
    if (deleted.has(objectKey(change.ref))) Object.assign(change, { change: 'deleted', reason: undefined });
    else if (made.has(objectKey(change.ref))) undone.kept.push(`${describeRef(change.ref)}: ${change.reason}`);
  }
}

async function undoProvision(app: AppRun, attempt: Attempt, provision: PlacedProvision, undone: Undone): Promise<void> {
  const { current, former, kept } = app.record;
  const created = attempt.created.provisions[provision.id];
  if (!created) return;
  const earlier = joinParts(current, former).provisions.find(({ id }) => id === provision.id);
  if (!attempt.keepsData && created.length > 0) {
    await provisionerOf(provision).undo(provision, contextOf(app), created);
    undone.removed.push(...created);
  }
  if (earlier) return ensureProvisions(app, await checkProvisions(app, [earlier]));
  const wasKept = kept.provisions.find(({ id }) => id === provision.id);
  if (!wasKept && !attempt.keepsData) return;
  const left = await removeProvision(app, attempt.keepsData ? provision : (wasKept ?? provision), false);
  undone.kept.push(...left.filter((part) => created.includes(part)).map((part) => `${part}: it may hold data`));
}

async function undoNamespace(app: AppRun, attempt: Attempt, { name }: PlacedNamespace, undone: Undone): Promise<void> {
  const { record } = app;
  const earlier = joinParts(record.current, record.former).namespaces.find((namespace) => namespace.name === name);
  if (earlier) return ensureNamespaces(app, [earlier]);
  if (!attempt.created.namespaces.includes(name)) return leaveNamespace(app, name);
  if (isAbsent(await readNamespace(app, name))) return;
  const reason = attempt.keepsData ? 'it may hold data' : await deleteNamespace(app, name);
  if (!reason) return void undone.removed.push(`the namespace ${name}`);
  await leaveNamespace(app, name);
  undone.kept.push(`the namespace ${name}: ${reason}`);
  if (!attempt.keepsData) return;
  record.kept.namespaces = [...new Set([...record.kept.namespaces, name])];
  record.madeNamespaces = [...new Set([...record.madeNamespaces, name])];
}

/** Takes back what the open attempt has done. It goes by the record alone, so it is right after a kill too. */
async function undoAttempt(app: AppRun, why: string): Promise<Undone> {
  const { record } = app;
  const attempt = record.attempt as Attempt;
  const { touched, action } = attempt;
  const undone: Undone = { action, removed: [], kept: [], failed: [] };
  attempt.undoing ??= why;
  record.state = 'undoing';
  record.message = attempt.undoing;
  await app.save();
  app.outcomes.clear();
  app.progress('rolling-back', `the ${action}`);
  const step = (what: string, work: Promise<void>): Promise<void> =>
    work.catch((error: unknown) => {
      app.signal.throwIfAborted();
      undone.failed.push(`${what}: ${app.failureOf(error).message}`);
    });
  for (const release of touched.releases.toReversed())
    await step(`the release ${releaseKey(release)}`, undoRelease(app, attempt, release, undone));
  // What a release still runs on is not taken from under it.
  if (undone.failed.length > 0) return undone;
  for (const provision of touched.provisions)
    await step(provision.title, undoProvision(app, attempt, provision, undone));
  for (const namespace of touched.namespaces)
    await step(`the namespace ${namespace.name}`, undoNamespace(app, attempt, namespace, undone));
  if (undone.failed.length > 0) return undone;
  if (!attempt.keepsData) for (const key of attempt.created.secrets) delete record.secrets[key];
  else if (!record.current) record.former ??= { ...attempt.target, releases: [], namespaces: [], provisions: [] };
  record.attempt = undefined;
  record.current &&= withRevisions(app, record.current);
  record.state = record.current ? (record.stop ? 'stopped' : 'running') : 'uninstalled';
  return undone;
}

function describeUndone({ action, removed, kept, failed }: Undone, version: string | undefined): string {
  const list = (heading: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? [[heading, ...lines].join('\n  ')] : [];
  const outcome =
    action === 'install' ? 'The install was undone.' : `The ${action} was taken back: version ${version} stands.`;
  return [
    failed.length > 0 ? `The ${action} could not be undone in full.` : outcome,
    ...list('Removed:', removed),
    ...list('Kept:', kept),
    ...list('Not undone, and tried again by the next run:', failed),
  ].join('\n');
}

/** Undoes the open attempt, and gives the words for it. */
export async function undoAndTell(app: AppRun, why: string): Promise<string> {
  const { record } = app;
  const hadFolders = hasFolders(record.attempt as Attempt);
  const undone = await undoAttempt(app, why);
  const ran = [...app.outcomes.values()].some(({ namespace }) => namespace !== app.ref.namespace);
  if (hadFolders && ran && undone.action === 'install')
    undone.kept.push("the app's folders on the node: they may be older than this install");
  const { current } = record;
  if (current && !record.stop && undone.failed.length === 0) {
    await awaitRunning(app, current, undefined).catch((error: unknown) => {
      app.signal.throwIfAborted();
      app.warn(`version ${current.manifest.version} is not running either: ${app.failureOf(error).message}`);
    });
  }
  const text = describeUndone(undone, current?.manifest.version);
  record.message = `${why}\n${text}`;
  return text;
}

function hasFolders({ target: { manifest } }: Attempt): boolean {
  return manifest.permission.appData || manifest.permission.appCache;
}

/** Runs an attempt's work, and undoes it if that fails or is cancelled. */
export async function undoing<T>(app: AppRun, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    // A controller stops a run for a newer wish, or for its successor, and either carries the attempt on.
    if (app.hasLostLock || isLapse(app.failureOf(error)) || (app.isSupervised && app.options.signal?.aborted))
      throw error;
    const cancelled = new DavitError('cancelled', `the ${app.record.attempt?.action} was cancelled`);
    const { code, message, hint } = app.failureOf(app.signal.aborted ? cancelled : error);
    app.carryOn();
    const told = await undoAndTell(app, message).catch(
      (problem: unknown) => `Undoing it failed too, and is left to the next run: ${app.failureOf(problem).message}`,
    );
    throw new DavitError(code, `${message}\n${told}`, { hint });
  }
}
