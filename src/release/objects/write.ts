import { valueAt } from '../../base/json.ts';
import { hasStatus } from '../../kube/errors.ts';
import { describeRef, kindOf, refOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import type { Run } from '../run.ts';
import { isEqual } from './compare.ts';
import { isOwnApply, isFormerOwner } from './field-owners.ts';
import { withoutRepeatedEnv } from './normalize.ts';
import { patiently } from './patience.ts';
import { awaitGone, deleteObject } from './delete.ts';
import { isBeyondServerSide, type Step } from './step.ts';
import { writeOptions } from './write-options.ts';

/** Creates an object, as Helm 3 would if server-side apply cannot take it. Tells which way it went. */
export async function createObject(run: Run, body: KubeObject): Promise<{ object: KubeObject; isClientSide: boolean }> {
  if (body.metadata.name) {
    try {
      return { ...(await run.kube.apply(body, { ...writeOptions(run, body), force: true })), isClientSide: false };
    } catch (error) {
      if (!isBeyondServerSide(error)) throw error;
      if (error.serverMessage.includes('duplicate entries'))
        run.warn(`${describeRef(refOf(body))} lists an entry twice`);
    }
  }
  try {
    return { object: await run.kube.create(body, writeOptions(run, body)), isClientSide: true };
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    return { object: await run.kube.patch(refOf(body), 'merge', body, writeOptions(run, body)), isClientSide: true };
  }
}

/** Leaves one owner named `helm`, as after a server-side install. It changes no field, so no pod restarts. */
async function dropFormerOwners(run: Run, object: KubeObject): Promise<KubeObject> {
  const entries = object.metadata.managedFields ?? [];
  if (!entries.some(isFormerOwner) || !entries.some(isOwnApply)) return object;
  const metadata = {
    resourceVersion: object.metadata.resourceVersion,
    managedFields: entries.filter((entry) => !isFormerOwner(entry)),
  };
  try {
    return await run.kube.patch(refOf(object), 'merge', { metadata }, run.call);
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    const fresh = await run.kube.get(refOf(object), run.call);
    return fresh ? dropFormerOwners(run, fresh) : object;
  }
}

/** Whether Helm 4 would conflict with an earlier write of Helm's or ours, were it to change this object. */
export function needsOwnerMigration({ live, target }: Step): boolean {
  const entries = live?.metadata.managedFields ?? [];
  return target.role === 'object' && entries.some(isFormerOwner);
}

/**
 * Carries out a step and gives the live object. With `isPinned` an update lands only on the version that was checked,
 * and fails with a conflict otherwise.
 */
export async function writeStep(run: Run, step: Step, isPinned: boolean): Promise<KubeObject> {
  const { live, body, action } = step;
  if (action === 'create' || action === 'recreate' || !live) {
    if (live) {
      // Pods that the new set selects too are handed over instead of restarted.
      const keepsPods =
        kindOf(live) === 'apps/StatefulSet' &&
        isEqual(valueAt(live, 'spec', 'selector'), valueAt(body, 'spec', 'selector'));
      const lingers =
        live.metadata.deletionTimestamp || (await deleteObject(run, live, keepsPods ? 'Orphan' : 'Background'));
      if (lingers) await awaitGone(run, [live]);
    }
    const created = await patiently(run, () => createObject(run, body));
    step.isClientSide = created.isClientSide;
    return created.object;
  }
  let object = live;
  if (action === 'merge') {
    object = await patiently(run, () => run.kube.patch(step.target.ref, 'merge', step.patch, writeOptions(run, body)));
  }
  // Applying would fold a variable that the live pods have twice, and so restart them for nothing.
  step.isClientSide ||= action === 'none' && withoutRepeatedEnv(live) !== live;
  if (step.isClientSide) return object;
  const resourceVersion = isPinned && action === 'apply' ? live.metadata.resourceVersion : undefined;
  const pinned = resourceVersion ? { ...body, metadata: { ...body.metadata, resourceVersion } } : body;
  try {
    object = (await patiently(run, () => run.kube.apply(pinned, { ...writeOptions(run, body), force: true }))).object;
  } catch (error) {
    // Unless it is the step itself, the apply only settles who owns the fields.
    if (action === 'apply' || !(isBeyondServerSide(error) || hasStatus(error, 422))) throw error;
    step.isClientSide = true;
    return object;
  }
  return dropFormerOwners(run, object);
}
