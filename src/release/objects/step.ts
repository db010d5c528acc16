import { type ApiError, hasStatus } from '../../kube/errors.ts';
import type { KubeObject } from '../../kube/types.ts';
import type { Run } from '../run.ts';
import { contentOf, hasAll, isEqual, mergePatch } from './compare.ts';
import { hasForeignContent, ownsZeroValues, withoutOwnApply } from './field-owners.ts';
import { reasonToRecreate } from './immutable.ts';
import { withoutRepeatedEnv } from './normalize.ts';
import { runsOnce } from './pod-spec.ts';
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
  /** What the dry run made of `live`. */
  result?: KubeObject;
  /** The dry run created the object, so it does not exist. */
  isAbsent?: boolean;
  /** The server takes this object only as Helm 3 sends it: it repeats a list key, or has a field that is unknown. */
  isClientSide?: boolean;
  /** Why it is recreated or left, or why it could not be checked yet. */
  reason?: string;
  /** What must land before it can be checked. */
  needs?: string[];
}

export function blankStep(target: Target): Step {
  return { target, live: undefined, body: target.object, action: 'create' };
}

interface StepContext {
  run: Run;
  /** The object in each revision that may have shaped it, oldest first. */
  previous: readonly KubeObject[];
  isAutoscaled: AutoscalerCheck;
}

/**
 * Server-side apply refuses repeated list keys, unknown fields, nulls that a custom resource's schema would drop, and
 * an object whose fields were last written in a version that its CRD no longer has.
 */
export function isBeyondServerSide(error: unknown): error is ApiError {
  if (hasStatus(error, 422)) return error.serverMessage.includes('Invalid value: "null"');
  const reasons = /failed to create typed (patch|live) object|convert CR to an invalid group\/version/;
  return hasStatus(error, 400, 500) && reasons.test(error.serverMessage);
}

export async function planCreation(run: Run, target: Target): Promise<Step> {
  const step = blankStep(target);
  const dryRun = { ...run.call, dryRun: true, metadataOnly: true };
  try {
    return { ...step, isAbsent: (await run.kube.apply(step.body, { ...dryRun, force: true })).created };
  } catch (error) {
    if (!isBeyondServerSide(error)) throw error;
    await run.kube.create(step.body, dryRun);
    return { ...step, isClientSide: true, isAbsent: true };
  }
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
  const folded = withoutRepeatedEnv(live);
  if (isAsBefore && !hasForeignContent(live) && hasAll(folded, body) && ownsZeroValues(live, body)) return step;

  const current = contentOf(folded);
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
    if (applied) return outcome('apply', applied);
    // Folding a repeated variable is our doing, and no reason to run a Job again.
    if (isAsBefore && folded !== live && runsOnce(live)) return { ...step, isClientSide: true };
    return { ...step, action: 'recreate', reason: await reasonToRecreate(run, target, live, error) };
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
