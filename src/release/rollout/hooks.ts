import { DavitError, messageOf } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import { parseManifest } from '../../chart/manifest.ts';
import type { HookDeletePolicy, HookEvent } from '../../chart/types.ts';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import { completionOf } from '../../kube/readiness.ts';
import { describeRef, kindOf, refOf } from '../../kube/refs.ts';
import type { Discovery, KubeObject } from '../../kube/types.ts';
import { sha256 } from '../../source/digest.ts';
import { holdsData } from '../objects/kept-data.ts';
import { patiently } from '../objects/patience.ts';
import { runsOnce } from '../objects/pod-spec.ts';
import { awaitGone, deleteObject } from '../objects/delete.ts';
import { definitionKind, releaseOf, type Target, type TargetContext, targetsOf } from '../objects/targets.ts';
import { createObject } from '../objects/write.ts';
import { logsOf } from '../readiness/evidence.ts';
import { awaitReady } from '../readiness/wait.ts';
import type { Lock } from '../records/lock.ts';
import { isUnderWay, type ReleaseRecord, type StoredHook } from '../records/record.ts';
import type { StoredRevision } from '../records/store.ts';
import type { Run } from '../run.ts';

/** Marks a hook's object with the operation that made it, so that whoever resumes that operation does not rerun it. */
const attemptAnnotation = 'davit.dev/hook-run';

export interface PlannedHook {
  hook: StoredHook;
  event: HookEvent;
  targets: Target[];
}

type HookContext = Omit<TargetContext, 'role'> & { discovery: Discovery };

/** The hooks of an event in the order they run: by weight, then by name. */
function hooksFor(record: ReleaseRecord, event: HookEvent, context: HookContext): PlannedHook[] {
  const hooks = (record.hooks ?? []).filter(({ events }) => events?.includes(event));
  hooks.sort((a, b) => (a.weight ?? 0) - (b.weight ?? 0) || Number(a.name > b.name) - Number(a.name < b.name));
  return hooks.map((hook) => {
    const documents = parseManifest(hook.manifest).map((document) => ({ ...document, path: hook.path }));
    return { hook, event, targets: targetsOf(documents, { ...context, role: 'hook' }) };
  });
}

export function planHooks(record: ReleaseRecord, event: HookEvent, context: HookContext): PlannedHook[] {
  return context.run.options.skipHooks ? [] : hooksFor(record, event, context);
}

export function runsSomething(hooks: readonly PlannedHook[]): boolean {
  return hooks.some(({ targets }) => targets.some(({ ref }) => runsOnce(ref)));
}

function hasPolicy({ delete_policies: policies }: StoredHook, policy: HookDeletePolicy): boolean {
  return policies?.length ? policies.includes(policy) : policy === 'before-hook-creation';
}

async function removeHookObjects(run: Run, objects: readonly (KubeObject | undefined)[]): Promise<void> {
  const lingering: KubeObject[] = [];
  for (const object of objects) {
    if (!object || kindOf(object) === definitionKind || (holdsData(object) && !run.options.deleteData)) continue;
    if (await deleteObject(run, object)) lingering.push(object);
  }
  await awaitGone(run, lingering);
}

async function findObject(run: Run, { ref }: Target): Promise<KubeObject | undefined> {
  try {
    return await run.kube.get(ref, run.call);
  } catch (error) {
    if (isKindNotServed(error) || hasStatus(error, 405)) return undefined;
    throw error;
  }
}

/** A name that the server generated could not be found again, by a retry or by whoever resumes the operation. */
function named(target: Target, seed: string): Target {
  const { generateName = '', ...metadata } = target.object.metadata;
  if (metadata.name) return target;
  const name = generateName.slice(0, 55) + sha256(seed).slice(0, 8);
  return { ...target, ref: { ...target.ref, name }, object: { ...target.object, metadata: { ...metadata, name } } };
}

function namedTargets({ event, targets }: PlannedHook, position: number, attempt: string): Target[] {
  return targets.map((target, index) => named(target, `${attempt}/${event}/${position}/${index}`));
}

const isOfAttempt = (object: KubeObject | undefined, attempt: string): boolean =>
  object?.metadata.annotations?.[attemptAnnotation] === attempt;

async function startObject(run: Run, hook: StoredHook, target: Target, attempt: string): Promise<KubeObject> {
  const old = await findObject(run, target);
  if (old && isOfAttempt(old, attempt) && !old.metadata.deletionTimestamp) return old;
  // A Job or Pod left by an earlier run would pass for this run's result, whatever the chart's policy.
  if (hasPolicy(hook, 'before-hook-creation') || runsOnce(target.ref)) await removeHookObjects(run, [old]);
  const { metadata } = target.object;
  const body = {
    ...target.object,
    metadata: { ...metadata, annotations: { ...metadata.annotations, [attemptAnnotation]: attempt } },
  };
  return (await patiently(run, () => createObject(run, body))).object;
}

interface HookRun {
  /** Names this operation. The same name means the same operation, resumed. */
  attempt: string;
  /** The hooks that have succeeded in this operation. `runHooks` skips those, and adds to them. */
  finished?: string[];
  /** Stores `finished`, and the hooks' results, which are written into the hooks themselves. */
  save: () => Promise<void>;
  /** Sees each Job or Pod once it has ended, before its delete policy applies. */
  onEnded?: (object: KubeObject) => Promise<void>;
}

/** Keeps the hooks' progress on the locked record. */
export function resumableHookRun(lock: Lock, record: ReleaseRecord, attempt: string): HookRun {
  const finished = [...(lock.revision.state.progress?.hooks ?? [])];
  return { attempt, finished, save: () => lock.save(record, { hooks: finished }) };
}

async function reportLogs(run: Run, objects: readonly KubeObject[]): Promise<void> {
  for (const object of objects.filter(runsOnce)) {
    for (const { pod, container, text } of await logsOf(run, object)) {
      run.progress('log', `log of ${pod}, container ${container}:\n${text.trimEnd()}`);
    }
  }
}

/** Runs one event's hooks in turn, and deletes them as their policies say. */
export async function runHooks(
  run: Run,
  hooks: readonly PlannedHook[],
  { attempt, finished = [], save, onEnded }: HookRun,
): Promise<void> {
  const succeeded: { hook: StoredHook; objects: (KubeObject | undefined)[] }[] = [];
  const cleanUp = async (): Promise<void> => {
    const expendable = succeeded.filter(({ hook }) => hasPolicy(hook, 'hook-succeeded')).reverse();
    await removeHookObjects(
      run,
      expendable.flatMap(({ objects }) => objects),
    );
  };
  const idOf = (planned: PlannedHook): string => `${planned.event}/${hooks.indexOf(planned)}`;
  const hasWorkLeft = runsSomething(hooks.filter((planned) => !finished.includes(idOf(planned))));
  for (const planned of hooks) {
    const { hook, event } = planned;
    const id = idOf(planned);
    const mark = `${attempt}/${event}`;
    const targets = namedTargets(planned, hooks.indexOf(planned), attempt);
    const isWork = runsSomething([planned]);
    // A Job that has yet to run may need the other hooks' objects, which a clean-up may have taken.
    if (finished.includes(id) && (isWork || !hasWorkLeft)) {
      const found = await Promise.all(targets.map((target) => findObject(run, target)));
      succeeded.push({ hook, objects: found.filter((object) => isOfAttempt(object, mark)) });
      continue;
    }
    const name = `${event} hook ${targets[0] ? describeRef(targets[0].ref) : hook.path}`;
    run.progress('hook', name);
    const objects: KubeObject[] = [];
    const startedAt = new Date().toISOString();
    const end = async (phase: 'Succeeded' | 'Failed'): Promise<void> => {
      hook.last_run = { started_at: startedAt, completed_at: new Date().toISOString(), phase };
      if (run.signal.aborted) return;
      if (hook.output_log_policies?.includes(`hook-${phase.toLowerCase()}`)) await reportLogs(run, objects);
      for (const object of objects.filter(runsOnce)) await onEnded?.(object);
    };
    try {
      for (const target of targets) objects.push(await startObject(run, hook, target, mark));
      await awaitReady(run, objects, 'hook');
      await awaitReady(
        run,
        objects.filter((object) => kindOf(object) === definitionKind),
        'definitions',
      );
    } catch (error) {
      await end('Failed');
      run.signal.throwIfAborted();
      const tidy = removeHookObjects(run, hasPolicy(hook, 'hook-failed') ? objects : []).then(cleanUp);
      await tidy.catch((problem: unknown) => run.warn(messageOf(problem)));
      const where = messageOf(error).includes(objects[0] ? describeRef(refOf(objects[0])) : name)
        ? `${event} hook`
        : name;
      const hint = error instanceof DavitError ? error.hint : undefined;
      throw new DavitError('hook-failed', `the ${where} failed: ${messageOf(error)}`, { hint });
    }
    await end('Succeeded');
    succeeded.push({ hook, objects });
    if (!finished.includes(id)) finished.push(id);
    // Its object may be deleted, or delete itself, so only the record can tell the next run that it has run.
    if (isWork) await save();
  }
  await cleanUp();
}

/** An uninstall makes no revision, and may be tried on the same one again. */
export function uninstallAttempt({ uid }: StoredRevision, record: ReleaseRecord): string {
  return `${uid}/${record.info.deleted}`;
}

/** The objects that a revision's hooks made, and that their policies would have deleted. */
async function findAbandoned(run: Run, revision: StoredRevision): Promise<KubeObject[]> {
  const { record } = revision;
  const context = { run, discovery: await run.kube.discover(run.call), isStored: true };
  const isDeletable = (hook: StoredHook): boolean =>
    hasPolicy(hook, 'hook-succeeded') || hasPolicy(hook, 'hook-failed');
  const events = new Set(record.hooks?.filter(isDeletable).flatMap((hook) => hook.events ?? []));
  const candidates = [...events].flatMap((event) => {
    const attempt = event.endsWith('-delete') ? uninstallAttempt(revision, record) : revision.uid;
    return hooksFor(record, event, context).flatMap((planned, position) =>
      namedTargets(planned, position, attempt).map((target) => ({ ...planned, target, mark: `${attempt}/${event}` })),
    );
  });
  const found = await mapLimited(candidates, 8, async ({ hook, target, mark }) => {
    const live = isDeletable(hook) ? await findObject(run, target) : undefined;
    // A later chart may have made it one of the release's own objects.
    if (!live || !isOfAttempt(live, mark) || releaseOf(live)) return [];
    return hasPolicy(hook, completionOf(live).state === 'ready' ? 'hook-succeeded' : 'hook-failed') ? [live] : [];
  });
  return found.flat();
}

/**
 * Applies the delete policies that an interrupted operation never got to. A Job or Pod that is still running counts as
 * failed, as it would after a timeout, so this comes as late as it can.
 */
export async function removeAbandonedHooks(run: Run, revisions: readonly StoredRevision[]): Promise<void> {
  for (const revision of revisions.filter(({ status }) => status === 'failed' || isUnderWay(status))) {
    try {
      await removeHookObjects(run, await findAbandoned(run, revision));
    } catch (error) {
      run.signal.throwIfAborted();
      run.warn(`the hooks of revision ${revision.version} were not cleaned up: ${messageOf(error)}`);
    }
  }
}

/** A revision's hooks as a new operation starts them. */
export function freshHooks({ hooks }: ReleaseRecord): StoredHook[] | undefined {
  return hooks?.map((hook) => ({ ...hook, last_run: { phase: '' } }));
}
