// A release's live objects: their health, the causes of a failure, and drift.
import { DavitError } from '../../base/error.ts';
import { type Json, textAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import type { KubeObject } from '../../kube/types.ts';
import { type LiveObject, readLiveObjects } from '../../release/inspect/objects.ts';
import { runsOnce } from '../../release/objects/pod-spec.ts';
import { planDrift } from '../../release/plan.ts';
import { readEvidence, worstPod } from '../../release/readiness/evidence.ts';
import { containerStatusesOf, isPodReady, troublesOfPod } from '../../release/readiness/pods.ts';
import { judge } from '../../release/readiness/rules.ts';
import type { ReleaseRecord } from '../../release/records/record.ts';
import type { SecretValues } from '../../release/secret-values.ts';
import { inSession } from '../../release/session.ts';
import type { Cause, Drift, ObjectHealth, ReleaseObjects } from '../api.ts';
import type { Context } from '../context.ts';
import { problemOf } from '../problems.ts';
import { asSecret, passwordsInTheOpen } from './credentials.ts';
import { shownObjects } from './plans.ts';
import type { OpenRelease } from './reader.ts';
import { revisionIn } from './revisions.ts';
import { type Rules, rulesOf } from './rules.ts';

const mostCauses = 5;
const mostPods = 50;

function podOf(pod: KubeObject): NonNullable<ObjectHealth['pods']>[number] {
  const statuses = containerStatusesOf(pod);
  const waiting = statuses.map((status) => textAt(status, 'state', 'waiting', 'reason')).find(Boolean);
  return {
    name: pod.metadata.name,
    isReady: isPodReady(pod),
    status: pod.metadata.deletionTimestamp ? 'Terminating' : (waiting ?? textAt(pod, 'status', 'phase') ?? 'Unknown'),
    restarts: statuses.reduce((sum, { restartCount }) => sum + Number(restartCount ?? 0), 0),
  };
}

function podsBehind({ object, pods }: LiveObject): KubeObject[] {
  return typeof object !== 'string' && object.kind === 'Pod' ? [object] : pods;
}

function healthOf(live: LiveObject, { readiness }: Rules): ObjectHealth {
  const { ref, object, pods } = live;
  if (object === 'forbidden') return { ref, state: object, message: 'you may not read it' };
  if (object === 'missing')
    return runsOnce(ref)
      ? { ref, state: 'ready', message: 'it ran once, and is gone' }
      : { ref, state: object, message: 'it does not exist' };
  const verdict = judge(object, { readiness, waitForJobs: true });
  const [trouble] = verdict.state === 'ready' ? [] : podsBehind(live).flatMap((pod) => troublesOfPod(pod));
  const shown = pods.toSorted((a, b) => Number(isPodReady(a)) - Number(isPodReady(b))).slice(0, mostPods);
  return {
    ref,
    ...(trouble ? { state: 'failed', message: trouble.message } : verdict),
    pods: pods.length > 0 ? shown.map(podOf) : undefined,
  };
}

/** Unmasked. */
async function causeOf({ kube }: Context, live: LiveObject, message: string, secrets: SecretValues): Promise<Cause> {
  const { ref, object } = live;
  if (typeof object === 'string') return { ref, message, events: [], log: [] };
  const worst = worstPod(podsBehind(live));
  const evidence = await readEvidence({ kube, secrets }, worst?.pod ?? object, worst?.container);
  return {
    ref,
    message: worst?.reason || message,
    pod: worst?.pod.metadata.name,
    container: worst?.container,
    ...evidence,
  };
}

/** A hook that failed stays in the cluster, unless the chart asks for it to be deleted. */
function failedHooksOf(record: ReleaseRecord): ReleaseRecord {
  const failed = (record.hooks ?? []).filter(({ last_run }) => ['Failed', 'Running'].includes(last_run?.phase));
  return { ...record, manifest: failed.map(({ manifest }) => manifest).join('\n---\n') };
}

export async function releaseObjects(
  context: Context,
  release: OpenRelease,
  signal: AbortSignal,
): Promise<ReleaseObjects> {
  const { secrets } = release;
  const head = revisionIn(release);
  if (head.status === 'uninstalled') return { revision: head.version, objects: [], causes: [] };
  const [objects, hooks, rules] = await Promise.all([
    readLiveObjects(context.kube, head.record, { signal }),
    readLiveObjects(context.kube, failedHooksOf(head.record), { signal }),
    rulesOf(context, head, signal),
  ]);
  for (const { object } of objects) secrets.addObject(object);
  // A pod may have been given a password by hand, and then log it.
  secrets.addObject(asSecret(passwordsInTheOpen(objects.flatMap(podsBehind).map(({ spec }) => spec as Json))));
  const present = hooks.filter(({ object }) => typeof object !== 'string');
  const judged = [...present, ...objects].map((live) => ({ live, health: healthOf(live, rules) }));
  const unwell = ['failed', 'progressing', 'missing'].flatMap((state) =>
    judged.filter(({ health }) => health.state === state),
  );
  const causes = await mapLimited(unwell.slice(0, mostCauses), mostCauses, ({ live, health }) =>
    causeOf(context, live, health.message, secrets),
  );
  // Only now is every Secret of those pods known.
  const mask = (text: string): string => secrets.mask(text);
  return {
    revision: head.version,
    objects: judged.slice(present.length).map(({ health }) => ({ ...health, message: mask(health.message) })),
    causes: causes.map((cause) => ({
      ...cause,
      message: mask(cause.message),
      events: cause.events.map(mask),
      log: cause.log.map(mask),
    })),
  };
}

export async function releaseDrift(context: Context, release: OpenRelease, signal: AbortSignal): Promise<Drift> {
  const head = revisionIn(release);
  const { name, namespace, status, record, state } = head;
  if (status !== 'deployed')
    return { objects: [], skipped: `Revision ${head.version} is ${status}, so there is nothing to compare with.` };
  const { exemptFields } = await rulesOf(context, head, signal);
  const ref = {
    name,
    namespace: record.namespace,
    storageNamespace: namespace === record.namespace ? undefined : namespace,
  };
  try {
    // Looking is not managing, so it looks as the release's own manager would.
    const plan = await inSession(context.kube, (session) =>
      planDrift(session, ref, { signal, exemptFields, manager: state.manager }),
    );
    return {
      objects: shownObjects(
        plan.objects.filter(({ action }) => action !== 'keep'),
        release.secrets,
      ),
    };
  } catch (cause) {
    const { code, message } = problemOf(cause);
    if (code !== 'forbidden') throw cause;
    throw new DavitError(code, message, {
      hint: 'Drift is found by a dry run, which takes the right to patch the objects.',
    });
  }
}
