import { DavitError } from '../../base/error.ts';
import { mapsAt, textAt, valueAt } from '../../base/json.ts';
import { type ApiError, hasStatus } from '../../kube/errors.ts';
import { describeRef, kindOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import type { Run } from '../run.ts';
import { contentOf, hasAll, isEqual, mergePatch } from './compare.ts';
import { hasForeignContent, withoutOwnApply } from './field-owners.ts';
import { holdsData } from './kept-data.ts';
import { withoutRepeatedEnv } from './normalize.ts';
import type { Target } from './targets.ts';
import { hasLeftovers, mergeThreeWay } from './three-way.ts';
import { type AutoscalerCheck, yieldToOthers } from './yielding.ts';

/** What to do about one object, as a dry run showed it. */
export interface Step {
  target: Target;
  live: KubeObject | undefined;
  /** The target without the fields that are left to others. */
  body: KubeObject;
  /** `body` holds a value of `live`, so it may only be written over that version. */
  copiesLive?: boolean;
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

/** Server-side apply refuses repeated list keys, unknown fields, and nulls that a custom resource's schema would drop. */
export function isBeyondServerSide(error: unknown): error is ApiError {
  if (hasStatus(error, 422)) return error.serverMessage.includes('Invalid value: "null"');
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
function refusedFields(error: ApiError, live: KubeObject, fresh: KubeObject): string[] {
  const named = [...new Set(error.causes.flatMap(({ field }) => field ?? []))];
  if (kindOf(live) !== 'apps/StatefulSet' || !named.includes('spec')) return named;
  const fields = ['selector', 'serviceName', 'podManagementPolicy', 'revisionHistoryLimit', 'volumeClaimTemplates'];
  const changed = fields.filter((field) => !isEqual(valueAt(live, 'spec', field), valueAt(fresh, 'spec', field)));
  return changed.length > 0 ? changed.map((field) => `spec.${field}`) : named;
}

function hintForImmutable(live: KubeObject, body: KubeObject, fields: string[]): string {
  const { name, namespace } = live.metadata;
  const allow = `--recreate ${live.kind}/${name} (in a resource, recreate: [${live.kind}/${name}])`;
  if (holdsData(live)) return `Keep the old value. To replace it and lose its data, pass --delete-data and ${allow}.`;
  const sizesOf = (set: KubeObject): unknown[] =>
    mapsAt(set, 'spec', 'volumeClaimTemplates').map((claim) =>
      valueAt(claim, 'spec', 'resources', 'requests', 'storage'),
    );
  if (!fields.includes('spec.volumeClaimTemplates') || isEqual(sizesOf(live), sizesOf(body)))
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
async function planRecreation(run: Run, step: Step, refusal: ApiError): Promise<Step> {
  const { target } = step;
  const live = step.live as KubeObject;
  // Under its own name the server would only say that it exists, and not what it would store.
  const twin = kindOf(live) === 'apps/StatefulSet' ? { name: `x${live.metadata.uid?.slice(0, 8)}` } : {};
  const result = await checkAsNew(run, { ...target.object, metadata: { ...target.object.metadata, ...twin } }).catch(
    (error: unknown) => {
      // A quota has no room for a second copy, which says nothing against this one.
      if (!hasStatus(error, 403)) throw error;
      if (!/immutable|Forbidden|cannot change|may not/.test(refusal.serverMessage)) throw refusal;
      return undefined;
    },
  );
  const fields = refusedFields(refusal, live, result ?? live);
  const reason = `${fields.join(', ') || 'a field'} cannot change`;
  const isAllowed =
    kindOf(live) === 'batch/Job' || run.options.recreate?.includes(`${live.kind}/${live.metadata.name}`);
  if (isAllowed && (run.options.deleteData || !holdsData(live))) return { ...step, action: 'recreate', reason };
  throw new DavitError('immutable-field', `${describeRef(target.ref)}: ${reason}`, {
    hint: hintForImmutable(live, step.body, fields),
  });
}

async function planUpdateOnce(target: Target, live: KubeObject, context: StepContext): Promise<Step> {
  const { run } = context;
  const wish = await yieldToOthers(
    run,
    { body: target.object, previous: context.previous },
    live,
    context.isAutoscaled,
  );
  const { body, previous, copiesLive } = wish;
  const step: Step = { target, live, body, copiesLive, action: 'none' };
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
    const { resourceVersion } = live.metadata;
    const metadata = { ...(patch.metadata as object), resourceVersion, managedFields: withoutOwnApply(live) };
    return { ...outcome('merge', merged), patch: { ...patch, metadata } };
  } catch (error) {
    if (!hasStatus(error, 422)) throw error;
    return applied ? outcome('apply', applied) : planRecreation(run, step, error);
  }
}

/** A dry run meets the newest version of the object, so if that is not `live`, it shows someone else's write as ours. */
export async function planUpdate(target: Target, live: KubeObject, context: StepContext): Promise<Step> {
  const { run } = context;
  for (let attempt = 1; attempt < 4; attempt++) {
    const versionOf = (object: KubeObject | undefined): string | undefined => object?.metadata.resourceVersion;
    const planned = planUpdateOnce(target, live, context);
    const step = await planned.catch(() => undefined);
    if (step && (step.action === 'none' || versionOf(step.result) === versionOf(live))) return step;
    const fresh = await run.kube.get(target.ref, run.call);
    if (!fresh) return planCreation(run, target);
    if (versionOf(fresh) === versionOf(live)) return planned;
    live = fresh;
  }
  return planUpdateOnce(target, live, context);
}
