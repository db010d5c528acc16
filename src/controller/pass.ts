import { DavitError } from '../base/error.ts';
import { describeAction, type Failure, type ProgressEvent } from '../graph/converge.ts';
import type { Operation, Report } from '../kinds/expansion.ts';
import type { References } from '../kinds/references.ts';
import { describeRef } from '../kube/refs.ts';
import type { KubeObject } from '../kube/types.ts';
import type { Session } from '../release/session.ts';
import { type Landing, type ReleaseResult, releaseKey } from '../release/types.ts';
import type { ControllerContext } from './context.ts';
import { findHolders } from './dependencies.ts';
import { listSome } from './inspect.ts';
import { retryDelayMs, type Turn } from './queue.ts';
import type { Registry } from './registry.ts';
import { isReady, problemOf, showsReady } from './status.ts';
import type { Subject } from './subject.ts';
import { explainRefusal } from './tenants.ts';

/** One go at one resource. */
export interface Pass {
  context: ControllerContext;
  registry: Registry;
  subject: Subject;
  /** The resource as it was when the pass began. */
  object: KubeObject;
  /** With the resource's rights. */
  session: Session;
  signal: AbortSignal;
  turn: Turn;
  /** Whether it has got as far as changing a release. */
  hasWritten: boolean;
  /** The releases that it has rolled out, by key. */
  landings: Map<string, Landing>;
}

/** Most rollouts are over by then, and cost one write of their status. */
const reportEveryMs = 2000;
/** While others wait for their turn, a write of progress is taken from them, and slows every rollout into making more. */
const busyReportEveryMs = 10_000;
/** A shorter wait is part of the work, and starting others meanwhile would only crowd the cluster. */
const briefWaitMs = 750;
const firstRetryMs = 1000;
/** A rollout and its rollback disturb running pods, so they are not repeated as eagerly. */
const firstRolloutRetryMs = 10_000;
/** Nothing is watched that would tell of new rights, or of a namespace that has begun to go. */
const longestBlindRetryMs = 30_000;

/** Another resource's change mends these, and nothing says when. */
const awaitsOthers = new Set(['in-use', 'missing-dependency', 'app-conflict']);
const writingPhases = new Set(['hook', 'applying', 'rolling-back', 'deleting']);
const waitingPhases = new Set(['queued', 'hook', 'waiting']);
const eventReasons: Record<string, string> = {
  install: 'Installed',
  upgrade: 'Upgraded',
  rollback: 'RolledBack',
  repair: 'Repaired',
  uninstall: 'Uninstalled',
};

export function referencesOf({ context, subject, session, signal }: Pass): References {
  return {
    namespace: subject.ref.namespace ?? '',
    charts: context.charts,
    // The store confines a path to the chart root.
    locate: (path) => path,
    readFile: (path) => {
      throw new DavitError('invalid-resource', `the controller does not read files such as ${path}`, {
        hint: 'Put its content in a ConfigMap or a Secret.',
      });
    },
    cloudProvider: context.settings.cloudProvider,
    read: session.read,
    allowedSources: context.settings.allowedSources,
    jobImage: context.settings.jobImage,
    ownAccount: subject.user === undefined ? context.settings.ownAccount : undefined,
    actAs: (user, work) => context.tenants.as(user, work),
    signal,
    onData: (read) => signal.aborted || subject.inputs.addData(read),
    onChart: (read) => signal.aborted || subject.inputs.addChart(read),
  };
}

function recordResult({ context, subject }: Pass, result: ReleaseResult): void {
  for (const message of result.warnings) subject.record({ type: 'Warning', reason: 'ReleaseWarning', message });
  const { action, revision, chart, objects } = result;
  const reason = eventReasons[action];
  if (!reason) return;
  context.metrics.count('davit_release_actions_total', { action });
  const kept = objects.filter(({ change }) => change === 'kept').map(({ ref }) => describeRef(ref));
  const what = `${releaseKey(result)} was ${describeAction(result)}: revision ${revision}, ${chart?.name} ${chart?.version}`;
  subject.record({ type: 'Normal', reason, message: kept.length > 0 ? `${what}. Kept: ${listSome(kept)}` : what });
}

/** Runs an expansion's operation, with its progress in the resource's status and its results in Events. */
export async function operate(
  pass: Pass,
  operation: Operation<ReleaseResult>,
  reason: string,
): Promise<Report<ReleaseResult>> {
  const { subject, object, session, signal, turn } = pass;
  let message = 'fetching and checking';
  let aside: NodeJS.Timeout | undefined;
  // What is ready stays so while a restart or a request only confirms it.
  const isConfirming = (): boolean =>
    !pass.hasWritten && (subject.isCurrent || subject.problem?.outlook === 'retrying');
  const publish = (): void => {
    if (signal.aborted || isConfirming()) return;
    const lastFailure =
      subject.problem?.outlook === 'retrying' ? `\nThe last attempt failed: ${subject.problem.message}` : '';
    // The pass ends with a write of its own, which reports a failure.
    subject.report(object, { reason, message: message + lastFailure, outlook: 'working' }).catch(() => {});
  };
  const onProgress = (event: ProgressEvent): void => {
    if (!writingPhases.has(event.phase) && !waitingPhases.has(event.phase)) return;
    message = `${event.release.name} (${event.phase}): ${event.message}`;
    if (waitingPhases.has(event.phase)) aside ??= setTimeout(() => turn.stepAside(), briefWaitMs);
    if (!signal.aborted && event.phase !== 'queued') {
      pass.hasWritten ||= writingPhases.has(event.phase);
      subject.status.deployedGeneration = undefined;
    }
    if (showsReady(subject.status)) publish();
  };
  let reportedAt = performance.now();
  const beat = setInterval(() => {
    if (pass.context.queue.counts.queued > 0 && performance.now() - reportedAt < busyReportEveryMs) return;
    reportedAt = performance.now();
    publish();
  }, reportEveryMs);
  try {
    if (isReady(subject.status, object.metadata.generation)) publish();
    const report = await operation(session, {
      signal,
      onProgress,
      onLanded: (landing) => pass.landings.set(releaseKey(landing.release), landing),
      findDependants: async () => (await findHolders(pass.context, pass.registry, subject)).map(describeRef),
      onEvent: (event) => subject.record(event),
      onStatus: (details) => {
        subject.status.details = details;
      },
    });
    if (report.status) subject.status.details = report.status;
    for (const outcome of report.releases) if (outcome.status === 'succeeded') recordResult(pass, outcome.result);
    return report;
  } finally {
    clearInterval(beat);
    clearTimeout(aside);
  }
}

/** Notes a failure, and when to try again. */
export function fail(
  { context, subject, object, hasWritten }: Pick<Pass, 'context' | 'subject' | 'object' | 'hasWritten'>,
  failure: Failure,
): void {
  const explained = explainRefusal(failure, subject.user);
  const problem = problemOf(explained);
  const isDeleting = object.metadata.deletionTimestamp !== undefined;
  const isBlind = isDeleting || awaitsOthers.has(explained.code) || (explained.code === 'forbidden' && !hasWritten);
  const longestMs = Math.min(context.settings.longestRetryMs, isBlind ? longestBlindRetryMs : Number.POSITIVE_INFINITY);
  const delayMs = retryDelayMs(
    ++subject.failures,
    hasWritten && !isDeleting ? firstRolloutRetryMs : firstRetryMs,
    longestMs,
  );
  subject.problem = problem;
  subject.deployAt =
    problem.outlook === 'stalled' && !isDeleting ? Number.POSITIVE_INFINITY : performance.now() + delayMs;
  context.metrics.count('davit_failures_total', { kind: subject.ref.kind, reason: problem.reason });
  subject.record({ type: 'Warning', reason: problem.reason, message: problem.message });
}
