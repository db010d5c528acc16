import { DavitError } from '../../../base/error.ts';
import { valueAt } from '../../../base/json.ts';
import { hasStatus } from '../../../kube/errors.ts';
import { refOf } from '../../../kube/refs.ts';
import type { KubeObject, ObjectRef } from '../../../kube/types.ts';
import { awaitGone } from '../../../release/objects/delete.ts';
import { checkManager } from '../../../release/rollout/manager.ts';
import { readStanding } from '../../../release/rollout/standing.ts';
import type { Run } from '../../../release/run.ts';
import type { ReleaseResult } from '../../../release/types.ts';
import { ensureNamespace } from '../placement.ts';
import type { JobRunner } from '../types.ts';
import { followJob, isFinished, isOver, podsOf } from './follow.ts';
import { hasSameSettings, jobManifest, jobRef, orderSecrets } from './manifest.ts';
import { encodeOrder, type Order } from './order.ts';

/** Each further round means that another run has started a Job for another spec just then. */
const rounds = 5;

/** Resolves once the objects are gone, with everything that they own. */
async function remove(run: Run, objects: readonly KubeObject[]): Promise<void> {
  for (const object of objects)
    await run.kube.delete(refOf(object), { ...run.call, uid: object.metadata.uid, propagation: 'Foreground' });
  await awaitGone(run, objects);
}

/** Gives a Job this order, unless it has another. Tells whether it now has this one. */
async function deliver(run: Run, job: KubeObject, parts: readonly Buffer[]): Promise<boolean> {
  for (const secret of orderSecrets(job, parts)) {
    const create = (): Promise<KubeObject | undefined> =>
      run.kube.create(secret, run.call).catch((error: unknown) => {
        if (!hasStatus(error, 409)) throw error;
        return run.kube.get(refOf(secret), run.call);
      });
    const live = (await run.kube.get(refOf(secret), run.call)) ?? (await create());
    if (valueAt(live, 'data', 'digest') !== valueAt(secret, 'data', 'digest')) return false;
  }
  return true;
}

/** Gives the Job if it is at work on this very order, or has finished. Whatever else still runs is ended. */
async function settleEarlier(
  run: Run,
  ref: ObjectRef,
  isWanted: (job: KubeObject) => Promise<boolean>,
): Promise<KubeObject | undefined> {
  // Pods first: those of a Job that another run starts in between must not be taken for strays.
  const { items: pods } = await run.kube.list(podsOf(ref), run.call);
  const job = await run.kube.get(ref, run.call);
  const isStaying = job && !job.metadata.deletionTimestamp;
  if (isStaying && isFinished(job)) return job;
  const doomed = [...(job ? [job] : []), ...pods.filter((pod) => !isOver(pod))];
  if (doomed.length === 0) return undefined;
  await checkManager(run, await readStanding(run, 'peek'));
  if (isStaying && (await isWanted(job))) return job;
  if (isStaying) run.progress('waiting', `the Job ${ref.name}, which has an earlier spec, to stop`);
  await remove(run, doomed);
  return undefined;
}

/** Ends the release's Job, if one is unfinished. */
export async function stopJob(run: Run, runner: JobRunner): Promise<void> {
  await settleEarlier(run, jobRef(run.release, runner), async () => false);
}

/** Without it the Job would wait for a pod that is never admitted. */
async function checkAccount(run: Run, { namespace, serviceAccountName: name }: JobRunner): Promise<void> {
  if (!name || name === 'default') return;
  const account = await run.kube
    .get({ apiVersion: 'v1', kind: 'ServiceAccount', namespace, name }, run.call)
    .catch((error: unknown) => hasStatus(error, 403) || Promise.reject(error));
  if (!account) throw new DavitError('reference-not-found', `the ServiceAccount ${namespace}/${name} does not exist`);
}

async function resultOf(run: Run, job: KubeObject): Promise<ReleaseResult> {
  const result = await followJob(run, job).catch(async (error: unknown) => {
    // A Job that is given up must not start later. One whose caller has gone is left for the next run to pick up.
    const isAbandoned = error instanceof DavitError && error.code === 'job-not-started';
    if (isAbandoned) await remove(run, [job]);
    throw error;
  });
  for (const warning of result.warnings) run.warn(warning);
  return { ...result, warnings: run.warnings };
}

/**
 * Has a Job carry out an order, and gives its result. `check` makes no write of the release's: it refuses what cannot
 * work, and gives a result where no Job is needed.
 */
export async function runInJob(
  run: Run,
  runner: JobRunner,
  order: Order,
  check: () => Promise<ReleaseResult | undefined>,
): Promise<ReleaseResult> {
  const ref = jobRef(run.release, runner);
  let encoded: Buffer[] | undefined;
  const parts = (): Buffer[] => (encoded ??= encodeOrder(order));
  const manifest = (): KubeObject => jobManifest(run.release, runner, parts().length);
  const isWanted = async (job: KubeObject): Promise<boolean> =>
    hasSameSettings(job, manifest()) && deliver(run, job, parts());
  for (let round = 0; round < rounds; round++) {
    const earlier = await settleEarlier(run, ref, isWanted);
    if (earlier && !isFinished(earlier)) return resultOf(run, earlier);
    const result = await check();
    if (result) return result;
    const wanted = manifest();
    await checkAccount(run, runner);
    await ensureNamespace(run, runner.namespace);
    if (earlier) await remove(run, [earlier]);
    const job = await run.kube.create(wanted, { ...run.call, fieldValidation: 'Strict' }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
    if (job && (await deliver(run, job, parts()))) return resultOf(run, job);
  }
  throw new DavitError('superseded', `other runs keep replacing the Job ${ref.namespace}/${ref.name}`);
}
