import { textAt } from '../base/json.ts';
import { mapLimited } from '../base/limit.ts';
import { failureOf, type RemovalNode } from '../graph/converge.ts';
import { type Expansion, failureIn } from '../kinds/expansion.ts';
import { describeRef } from '../kube/refs.ts';
import type { Session } from '../release/session.ts';
import { releaseKey } from '../release/types.ts';
import { findBlocker } from './dependencies.ts';
import { chartFreshMs } from './inputs.ts';
import { type Inspection, inspectLanding, inspectRelease, listSome } from './inspect.ts';
import { findLostRecords } from './inventory.ts';
import type { Declaration } from './kinds.ts';
import { fail, operate, type Pass, referencesOf } from './pass.ts';
import { retryDelayMs } from './queue.ts';
import { type Drift, type Problem, showsReady } from './status.ts';

/** Resources that are applied together arrive one by one, and a dependency's new spec may be just behind. */
const batchMs = 500;

const outOfDate: Problem = { reason: 'Progressing', message: 'a deploy is about to begin', outlook: 'working' };

/** The releases that a resource has now, which for some kinds are not those of its spec. */
async function nodesOf({ session, signal }: Pass, expansion: Expansion): Promise<readonly RemovalNode[]> {
  return (await expansion.recordedNodes?.(session, signal)) ?? expansion.nodes;
}

async function isSwitchedOff(pass: Pass, declaration: Declaration): Promise<boolean> {
  const { context, subject, session, signal } = pass;
  if (!declaration.expand(referencesOf(pass)).isOff) return false;
  const [lostRecords] = await Promise.all([
    findLostRecords(session, subject.status.releases),
    context.freshenDiscovery(false),
  ]);
  return (await declaration.expand({ ...referencesOf(pass), lostRecords }).isOff?.(session, signal)) ?? false;
}

async function deploy(pass: Pass, declaration: Declaration): Promise<void> {
  const { context, registry, subject, object, session, signal } = pass;
  const { status } = subject;
  const isOff = await isSwitchedOff(pass, declaration);
  const blocker =
    !isOff && declaration.dependsOn.length > 0
      ? await findBlocker(context, registry, subject, session.kube)
      : undefined;
  signal.throwIfAborted();
  if (blocker) {
    if (!subject.isCurrent) subject.problem = blocker;
    return;
  }
  if (!isOff && !(await subject.setFinalizer(true))) subject.pass?.abort();
  const [lostRecords] = await Promise.all([
    findLostRecords(session, status.releases),
    context.freshenDiscovery(subject.failures > 0),
  ]);
  signal.throwIfAborted();
  for (const key of lostRecords) {
    const message = `the record of ${key} is gone, and is being rebuilt from its live objects, without hooks`;
    subject.record({ type: 'Warning', reason: 'RecordLost', message });
  }
  const expansion = declaration.expand({ ...referencesOf(pass), lostRecords, willInspect: true });
  subject.inputs.reset();
  const report = await operate(pass, expansion.apply, 'Progressing');
  signal.throwIfAborted();
  subject.inputs.settle();
  const failure = failureIn(report);
  if (failure) {
    status.deployedGeneration = undefined;
    return fail(pass, failure);
  }
  const results = report.releases.flatMap((outcome) => (outcome.status === 'succeeded' ? [outcome.result] : []));
  const wanted = new Set((isOff ? [] : await nodesOf(pass, expansion)).map(({ release }) => releaseKey(release)));
  // A change that came during that read has made a deploy due, which the lines below would put off for good.
  signal.throwIfAborted();
  subject.revisions = new Map(results.map((result) => [releaseKey(result), result.revision]));
  for (const key of status.releases.map(releaseKey)) {
    if (wanted.has(key) || subject.revisions.has(key)) continue;
    const message = `the release ${key} is no longer declared, and is left running. Suspend this resource to uninstall it by hand.`;
    subject.record({ type: 'Warning', reason: 'ReleaseLeft', message });
  }
  status.releases = status.releases.filter((release) => wanted.has(releaseKey(release)));
  status.deployedGeneration = object.metadata.generation;
  subject.problem = isOff
    ? { reason: 'Disabled', message: textAt(report.status, 'message') ?? '', outlook: 'idle' }
    : report.idle && { ...report.idle, outlook: 'idle' };
  subject.deployAt = performance.now() + (declaration.resyncMs ?? Number.POSITIVE_INFINITY);
  if (!isOff) return;
  subject.failures = 0;
  subject.trigger.follow([]);
  // It has nothing left to uninstall, and so no longer holds what it depends on.
  await subject.setFinalizer(false);
}

/** Repairs what has drifted, and follows every object from the state that it is now in. */
async function look(pass: Pass, declaration: Declaration): Promise<{ problem?: Problem; drift?: Drift }> {
  const { context, subject, session, signal } = pass;
  const { status, fights } = subject;
  const nodes = (await nodesOf(pass, declaration.expand(referencesOf(pass)))).filter(({ isSuspended }) => !isSuspended);
  const found = await mapLimited(nodes, 8, async (node) => {
    const landing = pass.landings.get(releaseKey(node.release));
    const known = landing && inspectLanding(landing, node);
    if (known?.sightings.every((sighting) => context.triggers.isLatest(sighting))) return known;
    const inspect = (own: Session): Promise<Inspection | undefined> => inspectRelease(own, node, { fights, signal });
    return node.user === undefined ? inspect(session) : context.tenants.as(node.user, inspect);
  });
  signal.throwIfAborted();
  const inspections = found.filter((inspection): inspection is Inspection => inspection !== undefined);
  const followed = inspections.filter(({ ailments }) => !declaration.ignoresChanges || ailments.length > 0);
  subject.trigger.follow(followed.flatMap(({ sightings }) => sightings));
  const releases = [...status.releases, ...inspections.map((inspection) => inspection.status)];
  status.releases = [...new Map(releases.map((release) => [releaseKey(release), release])).values()];

  for (const { repaired, repairInMs } of inspections) {
    if (repairInMs) context.queue.addAfter(subject.key, repairInMs);
    if (repaired.length === 0) continue;
    context.metrics.count('davit_release_actions_total', { action: 'repair' });
    subject.record({ type: 'Normal', reason: 'Repaired', message: `restored ${listSome(repaired.map(describeRef))}` });
  }
  const drifts = inspections.flatMap(({ drift }) => drift ?? []);
  const drift = drifts[0] && { reason: drifts[0].reason, message: drifts.map(({ message }) => message).join('\n') };
  if (drift && !status.conditions.some(({ type, message }) => type === 'Drifted' && message === drift.message))
    subject.record({ type: 'Warning', ...drift });

  const isAsDeployed = nodes.every(({ release }, index) => {
    const revision = found[index]?.status.revision;
    return revision !== undefined && revision === (subject.revisions?.get(releaseKey(release)) ?? revision);
  });
  if (subject.isCurrent && !isAsDeployed) {
    // Someone has deleted a record, or made a revision with Helm.
    status.deployedGeneration = undefined;
    subject.deployAt = performance.now() + retryDelayMs(++subject.failures, batchMs, context.settings.longestRetryMs);
  }
  const ailments = inspections.flatMap((inspection) => inspection.ailments);
  if (!pass.hasWritten && inspections.every(({ repaired }) => repaired.length === 0))
    subject.quietAt = performance.now();
  if (ailments.length === 0) return { drift };
  return { drift, problem: { reason: 'Unhealthy', message: listSome(ailments), outlook: 'working' } };
}

/** Deploys a resource if that is due, then looks at its releases and reports what it finds. */
export async function converge(pass: Pass, declaration: Declaration): Promise<void> {
  const { context, subject, object, signal } = pass;
  const failWith = (error: unknown): undefined => {
    signal.throwIfAborted();
    fail(pass, failureOf(error));
  };
  const settlingMs = declaration.dependsOn.length > 0 ? subject.changedAt + batchMs - performance.now() : 0;
  if (settlingMs > 0) return context.queue.addAfter(subject.key, settlingMs);
  subject.trigger.pause();
  const { request } = subject;
  // What is held by a dependant is queued when that one changes.
  if (subject.deployAt <= performance.now() || subject.problem?.reason === 'InUse') {
    await deploy(pass, declaration).catch(failWith);
    subject.status.lastHandledReconcileAt = request;
  }
  const hasFinalizer = subject.object.metadata.finalizers?.includes(subject.kind.finalizers[0]);
  const mayExist = subject.problem?.reason !== 'Disabled' && (hasFinalizer || subject.isCurrent || pass.hasWritten);
  const onError = (error: unknown): undefined => {
    if (!subject.problem || subject.failures === 0) return failWith(error);
    // The reason why the deploy failed says more, and has its own time to be tried again.
    context.queue.addAfter(subject.key, context.settings.longestRetryMs);
    return undefined;
  };
  const seen = mayExist ? await look(pass, declaration).catch(onError) : undefined;
  signal.throwIfAborted();
  const problem = subject.problem ?? (subject.isCurrent ? seen?.problem : outOfDate);
  if (problem?.reason === 'Unhealthy' && showsReady(subject.status)) subject.record({ type: 'Warning', ...problem });
  await subject.report(object, problem, seen?.drift);
  if (subject.isCurrent && !subject.problem) subject.failures = 0;
  // A request that came during the deploy may be about something that it had read already.
  if (subject.request !== request) subject.hurry(chartFreshMs);
}
