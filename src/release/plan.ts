import { isObject, type Json, type JsonObject, valueAt } from '../base/json.ts';
import { mergeValues } from '../chart/values.ts';
import type { HookEvent } from '../chart/types.ts';
import { formatFloat } from '../go/float.ts';
import { refOf } from '../kube/refs.ts';
import type { KubeObject, ObjectRef } from '../kube/types.ts';
import { type Current, type DeployOptions, prepareDeploy, prepareRepair } from './deploy.ts';
import {
  asKube,
  contentOf,
  type FieldDifference,
  fieldDifferences,
  formatFieldPath,
  type PathStep,
} from './objects/compare.ts';
import { isForeign, ownersOf } from './objects/field-owners.ts';
import type { Removal } from './objects/removal.ts';
import type { Step } from './objects/step.ts';
import { mergeThreeWay } from './objects/three-way.ts';
import type { Work } from './objects/work.ts';
import type { ReleaseRecord } from './records/record.ts';
import { prepareRollback, type RollbackOptions } from './rollback.ts';
import type { PlannedHook } from './rollout/hooks.ts';
import { Rollout } from './rollout/rollout.ts';
import { contend } from './rollout/standing.ts';
import type { Run } from './run.ts';
import { maskText } from './mask-text.ts';
import { isSecretObject } from './secret-values.ts';
import type { Session } from './session.ts';
import type { DesiredRelease, ReleaseAction, ReleaseRef, RunOptions } from './types.ts';
import { prepareUninstall, type UninstallOptions } from './uninstall.ts';

export interface FieldChange {
  path: string;
  /** Absent where the field is. Secret values are masked. */
  before?: Json;
  after?: Json;
  /** Who set the live value, if not the release. */
  owner?: string;
}

export interface ObjectPlan {
  ref: ObjectRef;
  action: 'create' | 'change' | 'recreate' | 'delete' | 'keep' | 'missing';
  reason?: string;
  /** Why the server could not check it yet. */
  unchecked?: string;
  /** For `change` and `recreate`. */
  fields?: FieldChange[];
  /** For `create`, with secret values masked. */
  object?: JsonObject;
}

export interface ReleasePlan extends ReleaseRef {
  action: ReleaseAction;
  /** The revision that the release would be at. */
  revision: number;
  chart?: { name: string; version: string };
  /** Objects that need nothing are left out. */
  objects: ObjectPlan[];
  hooks: { event: HookEvent; ref: ObjectRef }[];
  warnings: string[];
}

function hidden(value: Json): Json {
  return isObject(value) ? Object.fromEntries(Object.keys(value).map((key) => [key, maskText])) : maskText;
}

function shownValue(
  run: Run,
  object: KubeObject,
  path: readonly PathStep[],
  value: Json | undefined,
): Json | undefined {
  if (value === undefined) return undefined;
  // kubectl keeps a copy of the whole object in an annotation.
  const isContent = isSecretObject(object) && /^(data|stringData)|last-applied/.test(formatFieldPath(path));
  return isContent ? hidden(value) : run.secrets.maskJson(value);
}

function shownObject(run: Run, object: KubeObject): JsonObject {
  const fields = Object.entries(contentOf(object));
  return Object.fromEntries(fields.map(([key, value]) => [key, shownValue(run, object, [key], value) ?? null]));
}

function fieldChanges(run: Run, { live, body, result, action }: Step): FieldChange[] {
  if (!live) return [];
  // A new object has none of what the server generated for the old one, and that is not the change to show.
  const after = result && action !== 'recreate' ? result : asKube(mergeThreeWay(live, [], body));
  const differences = fieldDifferences(live, after).filter((field) => after === result || field.after !== undefined);
  return shownChanges(run, live, differences);
}

function shownChanges(run: Run, live: KubeObject, differences: readonly FieldDifference[]): FieldChange[] {
  return differences.map(({ path, before, after }) => ({
    path: run.secrets.mask(formatFieldPath(path)),
    before: shownValue(run, live, path, before),
    after: shownValue(run, live, path, after),
    owner: before === undefined ? undefined : ownersOf(live, path).find(isForeign)?.manager,
  }));
}

function planOfStep(run: Run, step: Step): ObjectPlan[] {
  const { target, action, live, needs, reason } = step;
  if (action === 'none' || target.role === 'hook') return [];
  if (action === 'leave') return [{ ref: target.ref, action: live ? 'keep' : 'missing', reason }];
  const common = { ref: target.ref, ...(needs ? { unchecked: reason } : { reason }) };
  if (action === 'create') return [{ ...common, action, object: shownObject(run, target.object) }];
  return [{ ...common, action: action === 'recreate' ? action : 'change', fields: fieldChanges(run, step) }];
}

/** For an object outside the release's manifest, such as one that a runner writes. */
export function planOfWrite(run: Run, live: KubeObject | undefined, after: KubeObject): ObjectPlan {
  const ref = refOf(after);
  if (!live) return { ref, action: 'create', object: shownObject(run, after) };
  return { ref, action: 'change', fields: shownChanges(run, live, fieldDifferences(live, after)) };
}

function planOfRemoval({ target, keep }: Removal): ObjectPlan {
  return { ref: target.ref, action: keep ? 'keep' : 'delete', reason: keep };
}

function objectPlans(run: Run, work: Work): ObjectPlan[] {
  return [...[...work.steps.values()].flatMap((step) => planOfStep(run, step)), ...work.removals.map(planOfRemoval)];
}

function planOf(
  run: Run,
  action: ReleaseAction,
  record: ReleaseRecord | undefined,
  objects: ObjectPlan[],
  hooks: { before: PlannedHook[]; after: PlannedHook[] } = { before: [], after: [] },
): ReleasePlan {
  const metadata = record?.chart.metadata;
  return {
    ...run.release,
    action,
    revision: record?.version ?? 0,
    chart: metadata && { name: metadata.name, version: metadata.version },
    objects,
    hooks: [...hooks.before, ...hooks.after].flatMap(({ event, targets }) =>
      targets.map(({ ref }) => ({ event, ref })),
    ),
    warnings: run.warnings,
  };
}

/** Helm reads numbers in values files as float64, so 1000000 prints as 1e+06. That is rarely what was meant. */
function warnOfExponents(run: Run, { manifest = '', chart, config = {} }: ReleaseRecord): void {
  const printed = new Set(manifest.match(/-?\b\d(\.\d+)?e\+\d\d\b/g));
  const visit = (value: Json | undefined, path: string): void => {
    if (typeof value === 'number' && printed.has(formatFloat(value))) {
      run.warn(`the value ${path} prints as ${formatFloat(value)}, as it does in Helm; quote it to get its digits`);
    } else if (Array.isArray(value)) value.forEach((item, index) => visit(item, `${path}[${index}]`));
    else if (isObject(value))
      for (const key of Object.keys(value)) visit(valueAt(value, key), path ? `${path}.${key}` : key);
  };
  if (printed.size > 0) visit(mergeValues(chart.values ?? {}, config), '');
}

function planOfRollout(run: Run, { request, work, hooks }: Rollout): ReleasePlan {
  const { action, record, isNamespaceMissing } = request;
  warnOfExponents(run, record);
  const objects = objectPlans(run, work);
  const ref = { apiVersion: 'v1', kind: 'Namespace', name: record.namespace };
  const isListed = objects.some((object) => object.ref.kind === ref.kind && object.ref.name === ref.name);
  if (isNamespaceMissing && !isListed) objects.unshift({ ref, action: 'create' });
  return planOf(run, action, record, objects, hooks);
}

export function planDeploy(
  session: Session,
  desired: DesiredRelease,
  options: DeployOptions = {},
): Promise<ReleasePlan> {
  return contend(session, desired, options, async (run) => {
    const prepared = await prepareDeploy(run, desired, options, 'peek');
    return prepared instanceof Rollout ? planOfRollout(run, prepared) : planOfCurrent(run, prepared);
  });
}

/** How the live objects differ from the newest revision. */
export function planDrift(session: Session, release: ReleaseRef, options: RunOptions = {}): Promise<ReleasePlan> {
  return contend(session, release, options, async (run) => planOfCurrent(run, await prepareRepair(run, 'peek')));
}

function planOfCurrent(run: Run, current: Current | undefined): ReleasePlan {
  const objects = current ? objectPlans(run, current.work) : [];
  const hasDrifted = objects.some(({ action }) => action !== 'keep' && action !== 'missing');
  return planOf(run, hasDrifted ? 'repair' : 'none', current?.revision.record, objects);
}

export function planRollback(
  session: Session,
  release: ReleaseRef,
  options: RollbackOptions = {},
): Promise<ReleasePlan> {
  return contend(session, release, options, async (run) =>
    planOfRollout(run, await prepareRollback(run, options, 'peek')),
  );
}

export function planUninstall(
  session: Session,
  release: ReleaseRef,
  options: UninstallOptions = {},
): Promise<ReleasePlan> {
  return contend(session, release, options, async (run) => {
    const uninstall = await prepareUninstall(run, options, 'peek');
    if (!uninstall.head) return planOf(run, 'none', undefined, []);
    return planOf(run, 'uninstall', uninstall.record, uninstall.removals.map(planOfRemoval), uninstall.hooks);
  });
}
