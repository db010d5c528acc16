import { randomBytes, randomInt } from 'node:crypto';
import { refOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { Follower, type KubeletContext } from './follow.ts';
import { lifeOf, type Stage, type Warning } from './life.ts';
import { nodeAddress, nodeName } from './node.ts';
import { claimsOf, hasFinished, type Pod, statusOfContainer, timestamp } from './pod.ts';
import { podStatus } from './pod-status.ts';
import { readScript, type Script, scriptAnnotations } from './script.ts';
import { Volumes } from './volumes.ts';

/** How far a pod has come in its script. */
interface Progress {
  /** The annotations that the script was read from. When they change, it starts over. */
  annotations: string;
  script: Script;
  stages: Iterator<Stage>;
  /** Still to be written. */
  next: Stage | undefined;
  dueAt: number;
  stoppingSince?: number;
  /** The Events sent so far, by message. A repeat raises the count of its Event. */
  events: Map<string, KubeObject & { count: number }>;
}

/** The API server first ends a pod's grace period and then removes the pod, and may be killed between the two. */
const deleteAgainMs = 1000;

function annotationsOf(pod: Pod): string {
  return JSON.stringify(scriptAnnotations(pod));
}

/** The scheduler's and the kubelet's work on pods, without any container. */
export class Pods {
  private readonly context: KubeletContext;
  private readonly progress = new Map<string | undefined, Progress>();
  private readonly pods: Follower<Pod>;
  private readonly volumes: Volumes;
  private addresses = randomInt(2 ** 16);

  constructor(context: KubeletContext) {
    this.context = context;
    this.pods = new Follower<Pod>(context, {
      wants: (pod) => this.needsWork(pod),
      handle: (pod) => {
        if (pod.metadata.deletionTimestamp) return this.stop(pod);
        return pod.spec.nodeName ? this.advance(pod) : this.schedule(pod);
      },
      onGone: (pod) => this.progress.delete(pod.metadata.uid),
    });
    this.volumes = new Volumes(context, ({ metadata: { namespace, name } }) =>
      this.pods.revisit(
        (pod) => !pod.spec.nodeName && pod.metadata.namespace === namespace && claimsOf(pod).includes(name),
      ),
    );
  }

  async start(): Promise<void> {
    await this.volumes.start();
    await this.pods.start({ apiVersion: 'v1', kind: 'Pod' });
  }

  private needsWork(pod: Pod): boolean {
    const { deletionTimestamp, deletionGracePeriodSeconds, finalizers } = pod.metadata;
    if (deletionTimestamp) return deletionGracePeriodSeconds !== 0 || !finalizers?.length;
    if (hasFinished(pod) || pod.spec.schedulingGates?.length) return false;
    return !pod.spec.nodeName || this.progressOf(pod).next !== undefined;
  }

  private progressOf(pod: Pod): Progress {
    const annotations = annotationsOf(pod);
    const known = this.progress.get(pod.metadata.uid);
    if (known?.annotations === annotations) return known;
    const script = readScript(pod);
    const stages = lifeOf(pod, script, statusOfContainer(pod, script.container.name)?.restartCount ?? 0);
    const progress = { annotations, script, stages, next: stages.next().value, dueAt: 0, events: new Map() };
    this.progress.set(pod.metadata.uid, progress);
    return progress;
  }

  private async schedule(pod: Pod): Promise<undefined> {
    const { name, namespace, uid } = pod.metadata;
    const obstacle = this.progressOf(pod).script.unschedulable ? '1 Insufficient cpu' : await this.volumes.prepare(pod);
    if (obstacle === undefined) {
      const target = { apiVersion: 'v1', kind: 'Node', name: nodeName };
      await this.context.kube.create({ apiVersion: 'v1', kind: 'Binding', metadata: { name, namespace, uid }, target });
      return;
    }
    const message = `0/1 nodes are available: ${obstacle}.`;
    if (pod.status.conditions?.some((condition) => condition.message === message)) return;
    await this.warn(pod, { reason: 'FailedScheduling', message }, 'default-scheduler');
    const condition = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message };
    await this.writeStatus(pod, { conditions: [{ ...condition, lastTransitionTime: timestamp() }] });
  }

  private async advance(pod: Pod): Promise<number | undefined> {
    const progress = this.progressOf(pod);
    const stage = progress.next;
    if (!stage) return undefined;
    if (Date.now() < progress.dueAt) return progress.dueAt - Date.now();
    // The Event goes first, so that whoever sees the status finds it.
    if (stage.warning) await this.warn(pod, stage.warning, 'kubelet');
    const podIP = pod.status.podIP ?? this.nextAddress();
    await this.writeStatus(pod, {
      ...podStatus(pod, progress.script, stage, timestamp()),
      hostIP: nodeAddress,
      podIP,
      podIPs: [{ ip: podIP }],
    });
    progress.next = progress.stages.next().value;
    progress.dueAt = Date.now() + (stage.lastsMs ?? 0);
    return stage.lastsMs;
  }

  private async stop(pod: Pod): Promise<number | undefined> {
    const progress = this.progressOf(pod);
    progress.stoppingSince ??= Date.now();
    const delayMs = pod.metadata.deletionGracePeriodSeconds === 0 ? deleteAgainMs : progress.script.stopDelayMs;
    const remaining = progress.stoppingSince + delayMs - Date.now();
    if (remaining > 0) return remaining;
    // A Job may hold its pod with a finalizer until the pod has reached a final phase.
    if (pod.metadata.finalizers?.length && !hasFinished(pod)) {
      const restarts = statusOfContainer(pod, progress.script.container.name)?.restartCount ?? 0;
      await this.writeStatus(
        pod,
        podStatus(pod, progress.script, { kind: 'finished', exitCode: 143, restarts }, timestamp()),
      );
    }
    await this.context.kube.delete(refOf(pod), { uid: pod.metadata.uid, gracePeriodSeconds: 0 });
    return undefined;
  }

  private nextAddress(): string {
    const index = this.addresses++;
    return `10.244.${Math.floor(index / 254) % 256}.${(index % 254) + 1}`;
  }

  /** The UID makes the write fail if a StatefulSet has replaced the pod under the same name. */
  private async writeStatus(pod: Pod, status: object): Promise<void> {
    const patch = { metadata: { uid: pod.metadata.uid }, status };
    await this.context.kube.patch(refOf(pod), 'merge', patch, { subresource: 'status', fieldManager: 'kubelet' });
  }

  private async warn(pod: Pod, { reason, message }: Warning, component: string): Promise<void> {
    const { name, namespace, uid } = pod.metadata;
    const { events } = this.progressOf(pod);
    const event = events.get(message) ?? {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name: `${name.slice(0, 230)}.${randomBytes(8).toString('hex')}`, namespace },
      involvedObject: { ...refOf(pod), uid },
      type: 'Warning',
      reason,
      message,
      source: { component },
      firstTimestamp: timestamp(),
      count: 0,
    };
    events.set(message, event);
    event.count++;
    // As with a real kubelet, a refused Event, in a terminating namespace say, holds nothing up.
    await this.context.kube
      .apply({ ...event, lastTimestamp: timestamp() }, { fieldManager: component })
      .catch(() => undefined);
  }
}
