import { formatDuration } from '../../../base/duration.ts';
import { DavitError } from '../../../base/error.ts';
import { mapsAt, textAt, valueAt } from '../../../base/json.ts';
import { describeRef, refOf } from '../../../kube/refs.ts';
import type { KubeObject, ObjectRef, Selection } from '../../../kube/types.ts';
import { selectOne } from '../../../release/cluster/shared-watches.ts';
import { evidenceOf, explainPods } from '../../../release/readiness/evidence.ts';
import { containerStatusesOf, troublesOfPod } from '../../../release/readiness/pods.ts';
import type { Run } from '../../../release/run.ts';
import type { ReleaseResult } from '../../../release/types.ts';
import { jobLabel, workerName } from './manifest.ts';
import { decodeReport, type JobReport } from './report.ts';

/** The end comes from a watch. This beat only measures how long no pod has been at work. */
const beatMs = 500;
/** The longest that Kubernetes pauses before it replaces a pod that has failed. */
const longestBackoffMs = 6 * 60_000;

export function podsOf({ namespace, name }: ObjectRef): Selection {
  return { apiVersion: 'v1', kind: 'Pod', namespace, labelSelector: `${jobLabel}=${name}` };
}

function endOf(job: KubeObject): unknown {
  return mapsAt(job, 'status', 'conditions').find(
    ({ type, status }) => status === 'True' && (type === 'Complete' || type === 'Failed'),
  );
}

/** Not while it has retries left. */
export function isFinished(job: KubeObject): boolean {
  return endOf(job) !== undefined;
}

export function isOver(pod: KubeObject): boolean {
  return /^(Succeeded|Failed)$/.test(textAt(pod, 'status', 'phase') ?? '');
}

function workerState(pod: KubeObject): unknown {
  return containerStatusesOf(pod).find(({ name }) => name === workerName)?.state;
}

function reportOf(pod: KubeObject | undefined): JobReport | undefined {
  return pod && decodeReport(textAt(workerState(pod), 'terminated', 'message'));
}

/** One Job and its pods. It remembers each pod, since a short TTL may take them before they are asked. */
class Follower {
  readonly #run: Run;
  readonly #name: string;
  readonly #pods = new Map<string, KubeObject>();
  readonly #troubledSince = new Map<string, number>();
  #job: KubeObject;
  /** When a pod was last new, or at work. */
  #activeAt = performance.now();
  #failures = 0;

  constructor(run: Run, job: KubeObject) {
    this.#run = run;
    this.#job = job;
    this.#name = describeRef(refOf(job));
  }

  /** Resolves when the Job has finished, or with the reason why it is not going to. */
  watch(signal: AbortSignal): Promise<string | undefined> {
    const { session, kube } = this.#run;
    const ref = refOf(this.#job);
    return new Promise((resolve, reject) => {
      const judge = (job: KubeObject | undefined): void => {
        const isOurs = job !== undefined && this.#is(job);
        if (isOurs) this.#job = job;
        if (isFinished(this.#job)) resolve(undefined);
        else if (!isOurs || job.metadata.deletionTimestamp) reject(this.#deleted());
      };
      const look = (changed?: KubeObject): void => {
        const error = jobs.error ?? pods.error;
        if (error !== undefined) return reject(error);
        if (changed?.kind === 'Pod') return this.#remember([changed]);
        this.#remember(pods.all());
        if (changed && this.#is(changed)) judge(changed);
        const seen = jobs.get(ref.name);
        // A watch that another run shares may not have caught up with the Job's creation.
        if (seen && this.#is(seen)) judge(seen);
        else if (jobs.isSynced) kube.get(ref, { signal }).then(judge, reject);
      };
      const jobs = session.watches.listen(selectOne(ref), look, signal);
      const pods = session.watches.listen(podsOf(ref), look, signal);
      const beat = setInterval(() => {
        const obstacle = this.#obstacle([...pods.all()].filter((pod) => this.#owns(pod)));
        if (obstacle) resolve(obstacle);
      }, beatMs);
      const stop = (): void => {
        clearInterval(beat);
        reject(signal.reason);
      };
      // Node never collects a signal of `AbortSignal.any` that still has a listener.
      signal.addEventListener('abort', stop, { once: true });
      look();
    });
  }

  async conclude(obstacle: string | undefined): Promise<ReleaseResult> {
    const run = this.#run;
    this.#remember((await run.kube.list(podsOf(refOf(this.#job)), run.call)).items);
    const createdAt = ({ metadata }: KubeObject): string => metadata.creationTimestamp ?? '';
    const pods = [...this.#pods.values()].sort((a, b) => createdAt(a).localeCompare(createdAt(b)));
    const reports = pods.map(reportOf);
    const success = reports.find((report) => report && 'result' in report);
    if (!obstacle && success && 'result' in success) return success.result;
    const last = reports.at(-1);
    if (!obstacle && last && 'failure' in last) {
      const { code, message, hint } = last.failure;
      const tries = pods.length > 1 ? `, the last of ${pods.length} tries` : '';
      throw new DavitError(code, `${message}\nThat was in the ${this.#name}${tries}.`, { hint });
    }
    const end = endOf(this.#job);
    if (textAt(end, 'type') === 'Complete') {
      throw new DavitError('job-image', `the ${this.#name} ended without a report from Davit`, {
        hint: "Check that job.image is Davit's image. The sandbox runs no containers, so a Job does nothing there.",
      });
    }
    const ofPods = await explainPods(run, pods);
    const evidence = ofPods.length > 0 ? ofPods : await evidenceOf(run, this.#job);
    const what = obstacle ?? `failed: ${textAt(end, 'message') ?? textAt(end, 'reason')}`;
    const message = [`the ${this.#name} ${what}`, ...evidence].join('\n');
    throw new DavitError(obstacle ? 'job-not-started' : 'job-failed', message);
  }

  #deleted(): DavitError {
    return new DavitError('superseded', `the ${this.#name} was deleted before it finished, by a newer run or by hand`);
  }

  #is({ metadata }: KubeObject): boolean {
    return metadata.uid === this.#job.metadata.uid;
  }

  #owns({ metadata }: KubeObject): boolean {
    return metadata.ownerReferences?.some(({ uid }) => uid === this.#job.metadata.uid) ?? false;
  }

  #remember(pods: Iterable<KubeObject>): void {
    for (const pod of pods) {
      if (!this.#owns(pod)) continue;
      if (!this.#pods.has(pod.metadata.name)) this.#activeAt = performance.now();
      this.#pods.set(pod.metadata.name, pod);
    }
  }

  /** A pod that is at work has the release's own timeouts, so only the time without one is bounded here. */
  #obstacle(pods: readonly KubeObject[]): string | undefined {
    const run = this.#run;
    const now = performance.now();
    if (pods.some((pod) => valueAt(workerState(pod), 'running'))) this.#activeAt = now;
    const failed = pods.filter((pod) => textAt(pod, 'status', 'phase') === 'Failed');
    if (failed.length > this.#failures) {
      this.#failures = failed.length;
      run.progress(
        'waiting',
        `the ${this.#name}, after ${failed.length} failed ${failed.length > 1 ? 'tries' : 'try'}`,
      );
    }
    const live = pods.filter((pod) => !isOver(pod));
    for (const { id, graceMs, message } of live.flatMap((pod) => troublesOfPod(pod))) {
      if (!this.#troubledSince.has(id)) this.#troubledSince.set(id, now);
      if (now - (this.#troubledSince.get(id) as number) >= graceMs) return `cannot start: ${message}`;
    }
    const isBackingOff = pods.length > 0 && live.length === 0;
    return now - this.#activeAt > run.timeoutMs + (isBackingOff ? longestBackoffMs : 0)
      ? `has had no pod at work for ${formatDuration(run.timeoutMs)}`
      : undefined;
  }
}

/** Waits for a Job's end, and gives its result or throws its cause. */
export async function followJob(run: Run, job: KubeObject): Promise<ReleaseResult> {
  // Announced as a hook is, so that a Stack that stops lets it end too.
  run.progress('hook', describeRef(refOf(job)));
  run.signal.throwIfAborted();
  const follower = new Follower(run, job);
  const done = new AbortController();
  const obstacle = await follower.watch(AbortSignal.any([run.signal, done.signal])).finally(() => done.abort());
  return follower.conclude(obstacle);
}
