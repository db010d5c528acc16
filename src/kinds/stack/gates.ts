import { createHash } from 'node:crypto';
import { parseDuration } from '../../base/duration.ts';
import { DavitError, messageOf } from '../../base/error.ts';
import { stringifyJson } from '../../base/json.ts';
import { failureOf } from '../../graph/converge.ts';
import { runInOrder } from '../../graph/order.ts';
import { hasStatus } from '../../kube/errors.ts';
import { refOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { testRelease } from '../../release/chart-tests.ts';
import { secretsOf } from '../../release/inspect/masking.ts';
import { awaitGone } from '../../release/objects/delete.ts';
import { patiently } from '../../release/objects/patience.ts';
import { createObject } from '../../release/objects/write.ts';
import { awaitReady } from '../../release/readiness/wait.ts';
import { contend, readStanding } from '../../release/rollout/standing.ts';
import type { Run } from '../../release/run.ts';
import type { ReleaseRef, RunOptions } from '../../release/types.ts';
import type { Gate } from '../../spec/stack.ts';
import { headOf } from '../locked-secret.ts';
import { type GateObjects, type GateRequest, gateObjects } from './gate-job.ts';
import type { Member } from './members.ts';
import type { StackRun } from './run.ts';
import type { GateStatus, MemberPhase } from './status.ts';

const cleanUpMs = 5000;

function requestFor(run: StackRun, member: Member, gate: Gate, action: GateRequest['action']): GateRequest {
  const timeoutMs = run.options.overrides?.timeoutMs ?? parseDuration(gate.timeout ?? member.fields.timeout);
  return { stack: run.manager, member, gate, timeoutMs, action };
}

/** Gates run again when they change, and when any release of their member gets a new revision. */
export async function gatesDigest(run: StackRun, { fields }: Member, releases: readonly ReleaseRef[]): Promise<string> {
  // A release that is installed anew counts from one again, so its number would not tell.
  const records = await Promise.all(releases.map(async (release) => (await headOf(run.session, release))?.uid));
  return createHash('sha256')
    .update(stringifyJson([fields.gates, records]))
    .digest('base64url');
}

export function showGates(run: StackRun, { id, gates }: Member, phase: MemberPhase): GateStatus[] {
  const statuses = gates.map(({ gate }) => ({ name: gate.name, phase }));
  if (statuses.length > 0) run.gates.set(id, statuses);
  return statuses;
}

/** Finds a Job that the server takes for invalid. Whatever else it says may change once the member is there. */
export async function checkGates(run: StackRun, member: Member): Promise<void> {
  for (const { gate } of member.gates) {
    const job = gateObjects(requestFor(run, member, gate, 'install'))?.job;
    if (!job) continue;
    await run.session.kube.create(job, { signal: run.signal, dryRun: true }).catch((error: unknown) => {
      if (hasStatus(error, 400, 422))
        throw new DavitError('invalid-gate', `the gate ${gate.name} is not valid: ${error.serverMessage}`);
    });
  }
}

async function runJob(run: Run, { job, secret }: GateObjects): Promise<void> {
  const { kube } = run;
  const [{ head }, leftover] = await Promise.all([readStanding(run, 'peek'), kube.get(refOf(job), run.call)]);
  // The container may well print a password of the release that it tests.
  if (head) await secretsOf([head], kube, run.secrets);
  run.secrets.addObject(secret);
  if (leftover && (await kube.delete(refOf(leftover), { ...run.call, propagation: 'Foreground' })) === 'deleting')
    await awaitGone(run, [leftover]);
  const create = async (object: KubeObject): Promise<KubeObject> =>
    (await patiently(run, () => createObject(run, object))).object;
  try {
    if (secret) await create(secret);
    const started = await create(job);
    const ownerReferences = [
      { apiVersion: job.apiVersion, kind: job.kind, name: job.metadata.name, uid: started.metadata.uid },
    ];
    if (secret) await kube.patch(refOf(secret), 'merge', { metadata: { ownerReferences } }, run.call);
    await awaitReady(run, [started], 'hook');
  } finally {
    // Also when the run is stopped: a gate must not go on testing a member that is being undone.
    const signal = AbortSignal.timeout(cleanUpMs);
    for (const object of secret ? [job, secret] : [job])
      await kube.delete(refOf(object), { signal }).catch((problem: unknown) => run.warn(messageOf(problem)));
  }
}

async function runGate(
  run: StackRun,
  request: GateRequest,
  releases: readonly ReleaseRef[],
  signal: AbortSignal,
): Promise<void> {
  const {
    session,
    options: { onProgress },
  } = run;
  const { member, gate, timeoutMs } = request;
  const { release } = member.node;
  const options: RunOptions = { signal, timeoutMs, onProgress };
  onProgress?.({ release, phase: 'hook', message: `gate ${gate.name}` });
  const objects = gateObjects(request);
  if (objects) return contend(session, release, options, (one) => runJob(one, objects));
  let count = 0;
  for (const tested of releases) {
    const { failure, tests } = await testRelease(session, tested, {
      ...options,
      onProgress: (event) => onProgress?.({ ...event, release }),
    });
    if (failure) throw failure;
    count += tests.length;
  }
  if (count === 0)
    onProgress?.({
      release,
      phase: 'warning',
      message: `the gate ${gate.name} checks nothing, since the chart has no tests`,
    });
}

/** Runs a ready member's gates in their order. The first failure stops the others. */
export async function runGates(
  run: StackRun,
  member: Member,
  releases: readonly ReleaseRef[],
  brake: AbortSignal,
): Promise<void> {
  const statuses = new Map(showGates(run, member, 'Pending').map((status) => [status.name, status]));
  const failed = new AbortController();
  const signal = AbortSignal.any([run.signal, brake, failed.signal]);
  const runOne = async ({ gate }: { gate: Gate }): Promise<void> => {
    const show = (phase: MemberPhase): void => {
      (statuses.get(gate.name) as GateStatus).phase = phase;
      run.changed();
    };
    show('Progressing');
    try {
      await runGate(run, requestFor(run, member, gate, 'install'), releases, signal);
      show('Succeeded');
    } catch (error) {
      show(signal.aborted ? 'Stopped' : 'Failed');
      const { message, hint } = failureOf(error);
      failed.abort(new DavitError('gate-failed', `the gate ${gate.name} did not pass: ${message}`, { hint }));
    }
  };
  await runInOrder(member.gates, runOne, { concurrency: member.gates.length, signal });
  signal.throwIfAborted();
}

/** Tells a member's executors, in reverse, that it is being deleted. One that fails does not hold the deletion up. */
export async function dismissExecutors(run: StackRun, member: Member): Promise<void> {
  for (const { gate } of member.gates.filter(({ gate }) => gate.executor).reverse()) {
    await runGate(run, requestFor(run, member, gate, 'delete'), [], run.signal).catch((error: unknown) => {
      run.signal.throwIfAborted();
      const message = `the gate ${gate.name} failed to clean up: ${messageOf(error)}`;
      run.options.onProgress?.({ release: member.node.release, phase: 'warning', message });
    });
  }
}
