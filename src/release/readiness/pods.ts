import { conditionOf, hasTrueCondition } from '../../kube/conditions.ts';
import { kindOf } from '../../kube/refs.ts';
import { type JsonObject, mapsAt, textAt, valueAt } from '../../base/json.ts';
import type { KubeObject } from '../../kube/types.ts';
import type { SharedWatches, View } from '../cluster/shared-watches.ts';
import { podSpecOf } from '../objects/pod-spec.ts';

const crashLoopRestarts = 5;
const pullFailures = new Set(['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull']);
const quotaRefusal = /(exceeded|failed) quota/;
const revisionAnnotation = 'deployment.kubernetes.io/revision';

/** Something that waiting is unlikely to mend. It fails the release once it has lasted for its grace. */
export interface Trouble {
  /** The same for as long as it is the same trouble. */
  id: string;
  graceMs: number;
  /** False while there is a chance that it has just passed. */
  isCertain: boolean;
  message: string;
  pod?: KubeObject;
  container?: string;
}

export function containerStatusesOf(pod: KubeObject): JsonObject[] {
  return [...mapsAt(pod, 'status', 'initContainerStatuses'), ...mapsAt(pod, 'status', 'containerStatuses')];
}

export function isPodReady(pod: KubeObject): boolean {
  return hasTrueCondition(pod, 'Ready');
}

/** As in `exit code 137 (OOMKilled)`, if the container has ever ended. */
export function lastExitOf(status: JsonObject): string | undefined {
  const ended = valueAt(status, 'state', 'terminated') ?? valueAt(status, 'lastState', 'terminated');
  return ended ? `exit code ${Number(valueAt(ended, 'exitCode'))} (${textAt(ended, 'reason') ?? 'Error'})` : undefined;
}

/** What the run has changed, which may mend pods that were in trouble before it began. */
export interface Remedy {
  /** When the run began, by the API server's clock. */
  since: Date;
  changesQuota: boolean;
}

/** `earlierRestarts` is given for a pod that a remedy may have reached. Only a new attempt can show that it has not. */
export function troublesOfPod(pod: KubeObject, earlierRestarts?: (id: string, now: number) => number): Trouble[] {
  return containerStatusesOf(pod).flatMap((status): Trouble | [] => {
    if (status.ready) return [];
    const container = status.name as string;
    const reason = textAt(status, 'state', 'waiting', 'reason') ?? '';
    const id = `${pod.metadata.uid}/${container}`;
    const subject = `container ${container} of pod ${pod.metadata.name}`;
    if (pullFailures.has(reason)) {
      const message = `${subject} cannot pull its image ${status.image as string} (${reason})`;
      const isCertain = !earlierRestarts || reason !== 'ImagePullBackOff';
      return { id, pod, container, graceMs: 15_000, isCertain, message };
    }
    const restarts = Number(status.restartCount ?? 0);
    const hasCrashedSince = restarts > (earlierRestarts?.(id, restarts) ?? 0);
    if (restarts < crashLoopRestarts || hasFinished(pod, status)) return [];
    const message = `${subject} is in CrashLoopBackOff: ${restarts} restarts, the last after ${lastExitOf(status) ?? 'a crash'}`;
    const isCertain = hasCrashedSince && !valueAt(status, 'state', 'running');
    return { id, pod, container, graceMs: 5000, isCertain, message };
  });
}

/** A container that ends well is restarted all the same, unless it is an init container or its pod runs once. */
function hasFinished(pod: KubeObject, status: JsonObject): boolean {
  const isInit = mapsAt(pod, 'status', 'initContainerStatuses').includes(status);
  const mayEnd = isInit || (textAt(pod, 'spec', 'restartPolicy') ?? 'Always') !== 'Always';
  return mayEnd && valueAt(status, 'state', 'terminated', 'exitCode') === 0;
}

/** The kubelet calls such a container ready for as long as it runs, however briefly. */
export function lacksProbe(workload: KubeObject): boolean {
  return mapsAt(podSpecOf(workload), 'containers').some(
    ({ readinessProbe, startupProbe }) => !readinessProbe && !startupProbe,
  );
}

/** The pods behind workloads. Its watches open on first use, so a release that is ready at once never pays for them. */
export class PodViews {
  readonly #watches: SharedWatches;
  readonly #signal: AbortSignal;
  readonly #remedy: Remedy | undefined;
  readonly #views = new Map<string, View>();
  readonly #firstRestarts = new Map<string, number>();

  constructor(watches: SharedWatches, signal: AbortSignal, remedy: Remedy | undefined) {
    this.#watches = watches;
    this.#signal = signal;
    this.#remedy = remedy;
  }

  /** Only the pods of the workload's present template: an old pod that crashes is what an upgrade is there to mend. */
  currentPods(workload: KubeObject): KubeObject[] {
    if (kindOf(workload) === '/Pod') return [workload];
    const owners = this.#podOwners(workload);
    return owners
      .flatMap((owner) => this.#podsOf(owner))
      .filter((pod) => !pod.metadata.deletionTimestamp && isOfTemplate(pod, workload));
  }

  troublesOf(workload: KubeObject): Trouble[] {
    if (!podSpecOf(workload)) return [];
    // Opened now, so that it is ready as soon as there is a ReplicaSet to ask about.
    if (workload.kind !== 'Pod') this.#view('v1', 'Pod', workload);
    const firstRestarts = (id: string, now: number): number => {
      if (!this.#firstRestarts.has(id)) this.#firstRestarts.set(id, now);
      return this.#firstRestarts.get(id) as number;
    };
    const ofPods = this.currentPods(workload).flatMap((pod) =>
      troublesOfPod(pod, this.#predatesRemedy(pod) ? firstRestarts : undefined),
    );
    // A controller that a quota has refused may not try again for minutes, and its old report stands until then.
    const ofQuota = this.#remedy?.changesQuota ? undefined : this.#quotaTrouble(workload);
    return ofQuota ? [...ofPods, ofQuota] : ofPods;
  }

  /** Whether a container of the workload has crashed, so that being ready may not last. */
  hasCrashed(workload: KubeObject): boolean {
    const hasRestarted = (status: JsonObject): boolean =>
      Number(status.restartCount) > 0 || valueAt(status, 'state', 'terminated') !== undefined;
    return this.currentPods(workload).some((pod) => mapsAt(pod, 'status', 'containerStatuses').some(hasRestarted));
  }

  #predatesRemedy({ metadata }: KubeObject): boolean {
    return Date.parse(metadata.creationTimestamp ?? '') < (this.#remedy?.since.getTime() ?? 0);
  }

  /**
   * A StatefulSet never replaces a pod that is not ready, even when its template has been put right. Gives the pods
   * that hold it up in this way.
   */
  stuckPods(set: KubeObject): KubeObject[] {
    const strategy = valueAt(set, 'spec', 'updateStrategy');
    if (kindOf(set) !== 'apps/StatefulSet' || !isObserved(set)) return [];
    if (textAt(strategy, 'type') === 'OnDelete' || valueAt(strategy, 'rollingUpdate', 'partition')) return [];
    const isAbandoned = (pod: KubeObject): boolean =>
      pod.metadata.labels?.['controller-revision-hash'] !== textAt(set, 'status', 'currentRevision');
    return this.#podsOf(set).filter(
      (pod) =>
        !pod.metadata.deletionTimestamp &&
        !isOfTemplate(pod, set) &&
        !isPodReady(pod) &&
        (isAbandoned(pod) || troublesOfPod(pod).length > 0),
    );
  }

  #podOwners(workload: KubeObject): KubeObject[] {
    if (!podSpecOf(workload) || !isObserved(workload)) return [];
    if (kindOf(workload) !== 'apps/Deployment') return [workload];
    const revision = workload.metadata.annotations?.[revisionAnnotation];
    const sets = this.#view('apps/v1', 'ReplicaSet', workload).ownedBy(workload.metadata.uid ?? '');
    return sets.filter(({ metadata }) => metadata.annotations?.[revisionAnnotation] === revision);
  }

  #podsOf(owner: KubeObject): KubeObject[] {
    return this.#view('v1', 'Pod', owner).ownedBy(owner.metadata.uid ?? '');
  }

  #quotaTrouble(workload: KubeObject): Trouble | undefined {
    if (workload.kind === 'Pod') return undefined;
    for (const owner of this.#podOwners(workload)) {
      const pods = this.#podsOf(owner);
      // A pod that is still starting or stopping may free the quota, or be all that the workload waits for.
      if (pods.some((pod) => pod.metadata.deletionTimestamp || !isPodReady(pod))) continue;
      const condition = conditionOf(owner, 'ReplicaFailure');
      const events = () => [...this.#view('v1', 'Event', owner, 'reason=FailedCreate').all()];
      const newest = Math.max(0, ...pods.map(({ metadata }) => Date.parse(metadata.creationTimestamp ?? '')));
      const isAbout = (event: KubeObject): boolean =>
        textAt(event, 'involvedObject', 'uid') === owner.metadata.uid &&
        Date.parse(textAt(event, 'lastTimestamp') ?? '') >= newest;
      const reports: unknown[] = owner.kind === 'ReplicaSet' ? [condition] : events().filter(isAbout);
      const message = reports.map((report) => textAt(report, 'message')).find((text) => quotaRefusal.test(text ?? ''));
      const id = `${owner.metadata.uid}/${pods.length}/${Number(valueAt(workload, 'status', 'replicas'))}`;
      if (message)
        return { id, graceMs: 15_000, isCertain: true, message: `its pods are refused by a quota: ${message}` };
    }
    return undefined;
  }

  /** A view that cannot be read stays empty, which only costs the early failure. */
  #view(apiVersion: string, kind: string, { metadata }: KubeObject, fieldSelector?: string): View {
    const key = `${kind}/${metadata.namespace}`;
    const selection = { apiVersion, kind, namespace: metadata.namespace, fieldSelector };
    const view = this.#views.get(key) ?? this.#watches.listen(selection, () => {}, this.#signal);
    this.#views.set(key, view);
    return view;
  }
}

function isObserved(workload: KubeObject): boolean {
  return workload.kind === 'Job' || valueAt(workload, 'status', 'observedGeneration') === workload.metadata.generation;
}

function isOfTemplate({ metadata }: KubeObject, workload: KubeObject): boolean {
  if (workload.kind === 'StatefulSet')
    return metadata.labels?.['controller-revision-hash'] === textAt(workload, 'status', 'updateRevision');
  if (workload.kind !== 'DaemonSet') return true;
  return (
    metadata.labels?.['pod-template-generation'] ===
    workload.metadata.annotations?.['deprecated.daemonset.template.generation']
  );
}
