import { formatDuration } from '../../base/duration.ts';
import type { Pod } from './pod.ts';
import type { Script } from './script.ts';

export interface Warning {
  reason: string;
  message: string;
}

/** One stretch in the life of a pod's scripted container. */
export type Stage = {
  restarts: number;
  /** Without it, this stage is the last. */
  lastsMs?: number;
  warning?: Warning;
} & (
  | { kind: 'waiting'; reason: string; message?: string }
  | { kind: 'running'; ready: boolean }
  | { kind: 'crashed' }
  | { kind: 'finished'; exitCode: number }
);

const steadyRestarts = 10;
const longestBackOffMs = 300_000;

function* failToPull({ container, restartIntervalMs }: Script, restarts: number): Generator<Stage> {
  const failed = `Failed to pull image "${container.image}": not found`;
  const backOff = `Back-off pulling image "${container.image}"`;
  yield {
    kind: 'waiting',
    reason: 'ErrImagePull',
    message: failed,
    restarts,
    lastsMs: restartIntervalMs,
    warning: { reason: 'Failed', message: failed },
  };
  yield { kind: 'waiting', reason: 'ImagePullBackOff', message: backOff, restarts };
}

/** A real kubelet shows a crashed container as terminated for a while, and only then as backing off. */
function* crash(pod: Pod, script: Script, restarts: number, earlierCrashes: number): Generator<Stage> {
  // The pace holds for as long as a test looks, and then slows, so that a forgotten pod costs next to nothing.
  const slowing = 2 ** Math.max(0, earlierCrashes - steadyRestarts);
  const intervalMs = Math.min(Math.max(script.restartIntervalMs, 1) * slowing, longestBackOffMs);
  const where = `${script.container.name} in pod ${pod.metadata.name}_${pod.metadata.namespace}(${pod.metadata.uid})`;
  yield { kind: 'crashed', restarts, lastsMs: intervalMs / 2 };
  yield {
    kind: 'waiting',
    reason: 'CrashLoopBackOff',
    message: `back-off ${formatDuration(intervalMs)} restarting failed container ${where}`,
    restarts,
    lastsMs: intervalMs / 2,
    warning: { reason: 'BackOff', message: `Back-off restarting failed container ${where}` },
  };
}

/** The stages that a script leads a pod through, for a container that has restarted so many times already. */
export function* lifeOf(pod: Pod, script: Script, earlierRestarts: number): Generator<Stage> {
  let restarts = earlierRestarts;
  const { restartPolicy } = pod.spec;
  if (script.problem) {
    const warning = { reason: 'Failed', message: `Error: ${script.problem}` };
    return yield { kind: 'waiting', reason: 'CreateContainerConfigError', message: script.problem, restarts, warning };
  }
  if (script.startDelayMs > 0) {
    yield { kind: 'waiting', reason: 'ContainerCreating', restarts, lastsMs: script.startDelayMs };
  }
  if (script.pullError) return yield* failToPull(script, restarts);

  const run = (): Stage[] =>
    script.runTimeMs > 0 ? [{ kind: 'running', ready: !script.neverReady, restarts, lastsMs: script.runTimeMs }] : [];
  for (let crashes = 0; crashes < script.failures; crashes++) {
    yield* run();
    if (restartPolicy === 'Never') return yield { kind: 'finished', exitCode: script.exitCode, restarts };
    yield* crash(pod, script, restarts++, crashes);
  }
  if (script.neverReady) {
    const warning = { reason: 'Unhealthy', message: 'Readiness probe failed: connection refused' };
    return yield { kind: 'running', ready: false, restarts, warning };
  }
  if (restartPolicy === 'Always') return yield { kind: 'running', ready: true, restarts };
  yield* run();
  yield { kind: 'finished', exitCode: 0, restarts };
}
