import { DavitError } from '../../base/error.ts';
import { mapsAt, textAt, valueAt } from '../../base/json.ts';
import { type ApiError, hasStatus } from '../../kube/errors.ts';
import { describeRef, kindOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import type { Run } from '../run.ts';
import { asKube, contentOf, hasAll, isEqual, mergePatch } from './compare.ts';
import { hasForeignContent } from './field-owners.ts';
import { holdsData } from './kept-data.ts';
import { type Target, withoutRepeatedEnv } from './targets.ts';
import { hasLeftovers, mergeThreeWay } from './three-way.ts';
import { type AutoscalerCheck, type Wish, yieldToControllers } from './yielding.ts';

/** What to do about one object, as a dry run showed it. */
export interface Step {
  target: Target;
  live: KubeObject | undefined;
  /** The target without the fields that are left to others. */
  body: KubeObject;
  /** `apply` is server-side. `merge` patches the object first, for what server-side apply would get wrong. */
  action: 'none' | 'create' | 'apply' | 'merge' | 'recreate' | 'leave';
  /** For `merge`. It holds the live object's version, so it fails rather than overwrite a newer one. */
  patch?: object;
  /** What the dry run gave. */
  result?: KubeObject;
  /** The server takes this object only as Helm 3 sends it: it repeats a list key, or has a field that is unknown. */
  isClientSide?: boolean;
  /** Why it is recreated or left, or why it could not be checked yet. */
  reason?: string;
  /** What must land before it can be checked. */
  needs?: string[];
}

export interface StepContext {
  run: Run;
  /** The object in each revision that may have shaped it, oldest first. */
  previous: readonly KubeObject[];
  isAutoscaled: AutoscalerCheck;
}

export function isBeyondServerSide(error: unknown): error is ApiError {
  return hasStatus(error, 400, 500) && /failed to create typed (patch|live) object/.test(error.serverMessage);
}

/** Validation comes before the name is looked up, so an object that is refused only for existing is valid. */
export async function checkAsNew(run: Run, body: KubeObject): Promise<KubeObject | undefined> {
  try {
    return await run.kube.create(body, { ...run.call, dryRun: true });
  } catch (error) {
    const isTaken =
      hasStatus(error, 422) && error.causes.every(({ message }) => message?.includes('already allocated'));
    if (hasStatus(error, 409) || isTaken) return undefined;
    throw error;
  }
}

export async function planCreation(run: Run, target: Target): Promise<Step> {
  const step: Step = { target, live: undefined, body: target.object, action: 'create' };
  try {
    return { ...step, result: (await run.kube.apply(step.body, { ...run.call, dryRun: true, force: true })).object };
  } catch (error) {
    if (!isBeyondServerSide(error)) throw error;
    return { ...step, isClientSide: true, result: await run.kube.create(step.body, { ...run.call, dryRun: true }) };
  }
}

/** The server names no field for a StatefulSet, only the few that may change. */
function refusedFields(error: ApiError, live: KubeObject, { body, previous }: Wish): string[] {
  const named = error.causes.flatMap(({ field }) => field ?? []);
  if (kindOf(live) !== 'apps/StatefulSet' || !named.includes('spec')) return [...new Set(named)];
  const differs = (field: string): boolean => {
    const wanted = valueAt(body, 'spec', field);
    if (wanted === undefined) return previous.some((object) => valueAt(object, 'spec', field) !== undefined);
    return !hasAll(live, asKube({ apiVersion: live.apiVersion, kind: live.kind, spec: { [field]: wanted } }));
  };
  const fields = ['selector', 'serviceName', 'podManagementPolicy', 'volumeClaimTemplates'].filter(differs);
  return fields.length > 0 ? fields.map((field) => `spec.${field}`) : named;
}

function hintForImmutable(live: KubeObject, body: KubeObject, fields: string[]): string {
  const { name, namespace } = live.metadata;
  const allow = `--recreate ${live.kind}/${name} (in a resource, recreate: [${live.kind}/${name}])`;
  if (holdsData(live)) return `Keep the old value. To replace it and lose its data, pass --delete-data and ${allow}.`;
  if (!fields.includes('spec.volumeClaimTemplates'))
    return `Keep the old value, or let it be deleted and made again with ${allow}.`;
  const commands = mapsAt(body, 'spec', 'volumeClaimTemplates').map((claim) => {
    const storage = valueAt(claim, 'spec', 'resources', 'requests', 'storage');
    const patch = JSON.stringify({ spec: { resources: { requests: { storage } } } });
    return `  kubectl -n ${namespace} patch pvc ${textAt(claim, 'metadata', 'name')}-${name}-0 -p '${patch}'`;
  });
  return [
    'To grow the volumes, first grow each claim by hand, for every replica:',
    ...commands,
    `Then run again with ${allow}. The pods and the claims stay.`,
  ].join('\n');
}

/** A change that is invalid as an update but valid as a new object touches a field that cannot change. */
async function planRecreation(run: Run, step: Step, wish: Wish, refusal: ApiError): Promise<Step> {
  const { target } = step;
  const live = step.live as KubeObject;
  const result = await checkAsNew(run, target.object).catch((error: unknown) => {
    // A quota has no room for a second copy, which says nothing against this one.
    if (!hasStatus(error, 403)) throw error;
    if (!/immutable|Forbidden|cannot change|may not/.test(refusal.serverMessage)) throw refusal;
    return undefined;
  });
  const fields = refusedFields(refusal, live, wish);
  const reason = `${fields.join(', ') || 'a field'} cannot change`;
  const isAllowed =
    kindOf(live) === 'batch/Job' || run.options.recreate?.includes(`${live.kind}/${live.metadata.name}`);
  if (isAllowed && (run.options.deleteData || !holdsData(live))) return { ...step, action: 'recreate', result, reason };
  throw new DavitError('immutable-field', `${describeRef(target.ref)}: ${reason}`, {
    hint: hintForImmutable(live, step.body, fields),
  });
}

async function planUpdateOnce(target: Target, live: KubeObject, context: StepContext): Promise<Step> {
  const { run } = context;
  const wish = await yieldToControllers(
    { body: target.object, previous: context.previous },
    live,
    context.isAutoscaled,
  );
  const { body, previous } = wish;
  const step: Step = { target, live, body, action: 'none' };
  const isAsBefore = previous.length > 0 && context.previous.every((object) => isEqual(object, target.object));
  if (isAsBefore && !hasForeignContent(live) && hasAll(live, body)) return step;

  const current = contentOf(withoutRepeatedEnv(live));
  const outcome = (action: Step['action'], result: KubeObject): Step => ({
    ...step,
    result,
    action: isEqual(contentOf(result), current) ? 'none' : action,
  });
  const dryRun = { ...run.call, dryRun: true };
  let applied: KubeObject | undefined;
  try {
    applied = (await run.kube.apply(body, { ...dryRun, force: true })).object;
    if (hasAll(applied, body) && !hasLeftovers(applied, previous, body)) return outcome('apply', applied);
  } catch (error) {
    if (isBeyondServerSide(error)) step.isClientSide = true;
    else if (!hasStatus(error, 422)) throw error;
  }

  const patch = mergePatch(contentOf(live), mergeThreeWay(live, previous, body));
  try {
    const merged = await run.kube.patch(target.ref, 'merge', patch, dryRun);
    if (applied && isEqual(contentOf(applied), contentOf(merged))) return outcome('apply', applied);
    const metadata = { ...(patch.metadata as object), resourceVersion: live.metadata.resourceVersion };
    return { ...outcome('merge', merged), patch: { ...patch, metadata } };
  } catch (error) {
    if (!hasStatus(error, 422)) throw error;
    return applied ? outcome('apply', applied) : planRecreation(run, step, wish, error);
  }
}

export async function planUpdate(target: Target, live: KubeObject, context: StepContext): Promise<Step> {
  for (let attempt = 1; ; attempt++) {
    const step = await planUpdateOnce(target, live, context);
    // A dry run against a newer version of the object would show someone else's write as our change.
    const isStale = step.action !== 'none' && step.result?.metadata.resourceVersion !== live.metadata.resourceVersion;
    if (!isStale || step.action === 'recreate' || attempt === 4) return step;
    const fresh = await context.run.kube.get(target.ref, context.run.call);
    if (!fresh) return planCreation(context.run, target);
    live = fresh;
  }
}
