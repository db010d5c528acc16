import type { Stage } from './life.ts';
import {
  allContainers,
  type Condition,
  type Container,
  type ContainerState,
  type ContainerStatus,
  type Pod,
  type PodStatus,
  statusOfContainer,
} from './pod.ts';
import type { Script } from './script.ts';

function terminated(exitCode: number, now: string): ContainerState {
  return { terminated: { exitCode, reason: exitCode === 0 ? 'Completed' : 'Error', startedAt: now, finishedAt: now } };
}

function stateIn(stage: Stage, script: Script, now: string): ContainerState {
  switch (stage.kind) {
    case 'waiting':
      return { waiting: { reason: stage.reason, message: stage.message } };
    case 'running':
      return { running: { startedAt: now } };
    case 'crashed':
      return terminated(script.exitCode, now);
    case 'finished':
      return terminated(stage.exitCode, now);
  }
}

function containerStatuses(pod: Pod, script: Script, stage: Stage, now: string): ContainerStatus[] {
  const containers = allContainers(pod);
  const initCount = pod.spec.initContainers?.length ?? 0;
  const scripted = containers.findIndex(({ name }) => name === script.container.name);
  const healthy = stage.kind === 'running' ? stage.ready : stage.kind === 'finished' && stage.exitCode === 0;
  const creating = stage.kind === 'waiting' && stage.reason === 'ContainerCreating';

  function stateOf(container: Container, index: number): ContainerState {
    const runsToEnd = index < initCount && container.restartPolicy !== 'Always';
    if (index === scripted && !(healthy && runsToEnd)) return stateIn(stage, script, now);
    if (creating) return { waiting: { reason: 'ContainerCreating' } };
    if (scripted < initCount && index > scripted && !healthy) return { waiting: { reason: 'PodInitializing' } };
    return runsToEnd || stage.kind === 'finished' ? terminated(0, now) : { running: { startedAt: now } };
  }

  return containers.map((container, index) => {
    const { name, image } = container;
    const before = statusOfContainer(pod, name);
    const state = stateOf(container, index);
    const isScripted = index === scripted;
    const backingOff = state.waiting?.reason === 'CrashLoopBackOff';
    const initialised = index < initCount && state.terminated?.exitCode === 0;
    const unchanged = !isScripted && before && Object.keys(state)[0] === Object.keys(before.state)[0];
    return {
      name,
      image,
      imageID: '',
      ready: initialised || (state.running !== undefined && (healthy || !isScripted)),
      started: state.running !== undefined,
      restartCount: isScripted ? stage.restarts : (before?.restartCount ?? 0),
      state: unchanged && !state.waiting ? before.state : state,
      lastState: isScripted && (backingOff || stage.restarts > 0) ? terminated(script.exitCode, now) : undefined,
    };
  });
}

function phaseOf(stage: Stage, containers: ContainerStatus[]): string {
  if (stage.kind === 'finished') return stage.exitCode === 0 ? 'Succeeded' : 'Failed';
  return containers.some(({ state, lastState }) => state.waiting && !lastState) ? 'Pending' : 'Running';
}

/** The status that a kubelet would report for a pod whose scripted container is at this stage. */
export function podStatus(pod: Pod, script: Script, stage: Stage, now: string): PodStatus {
  const all = containerStatuses(pod, script, stage, now);
  const initCount = pod.spec.initContainers?.length ?? 0;
  const [init, main] = [all.slice(0, initCount), all.slice(initCount)];
  const phase = phaseOf(stage, main);

  function condition(type: string, reason: string, unmet: ContainerStatus[]): Condition {
    const status = unmet.length === 0 ? 'True' : 'False';
    const before = pod.status.conditions?.find((other) => other.type === type && other.status === status);
    const base = { type, status, lastTransitionTime: before?.lastTransitionTime ?? now };
    if (unmet.length === 0) return base;
    if (stage.kind === 'finished') return { ...base, reason: phase === 'Succeeded' ? 'PodCompleted' : 'PodFailed' };
    return { ...base, reason, message: `containers with unready status: [${unmet.map(({ name }) => name).join(' ')}]` };
  }
  const unready = (containers: ContainerStatus[]): ContainerStatus[] => containers.filter(({ ready }) => !ready);
  const own = [
    condition('PodScheduled', '', []),
    condition('Initialized', 'ContainersNotInitialized', unready(init)),
    condition('ContainersReady', 'ContainersNotReady', unready(main)),
    condition('Ready', 'ContainersNotReady', unready(main)),
  ];
  const others = (pod.status.conditions ?? []).filter(({ type }) => !own.some((mine) => mine.type === type));
  return {
    phase,
    conditions: [...own, ...others],
    startTime: pod.status.startTime ?? now,
    initContainerStatuses: init,
    containerStatuses: main,
  };
}
