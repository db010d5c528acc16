import { tryParseDuration } from '../../base/duration.ts';
import { messageOf } from '../../base/error.ts';
import { allContainers, type Container, type Pod } from './pod.ts';

/** What a pod's annotations ask of it. */
export interface Script {
  /** The container that misbehaves and logs. */
  container: Container;
  /** How many of its runs fail. */
  failures: number;
  exitCode: number;
  restartIntervalMs: number;
  startDelayMs: number;
  runTimeMs: number;
  stopDelayMs: number;
  pullError: boolean;
  neverReady: boolean;
  unschedulable: boolean;
  log: string;
  /** Set if an annotation is wrong. The container then does not start, and its status says why. */
  problem?: string;
}

const prefix = 'sandbox.davit.dev/';

function flag(text: string): boolean {
  if (text !== 'true' && text !== 'false') throw new Error('must be "true" or "false"');
  return text === 'true';
}

function count(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new Error('must be a whole number');
  return Number(text);
}

function duration(text: string): number {
  const milliseconds = tryParseDuration(text) ?? -1;
  if (milliseconds < 0 || milliseconds > 86_400_000)
    throw new Error('must be a duration such as 500ms or 3s, and at most 24h');
  return milliseconds;
}

export function scriptAnnotations(pod: Pod): [string, string][] {
  return Object.entries(pod.metadata.annotations ?? {}).filter(([name]) => name.startsWith(prefix));
}

export function readScript(pod: Pod): Script {
  const unread = new Map(scriptAnnotations(pod));
  const problems: string[] = [];
  function read<T>(name: string, parse: (text: string) => T): T | undefined {
    const text = unread.get(prefix + name);
    unread.delete(prefix + name);
    try {
      return text === undefined ? undefined : parse(text);
    } catch (error) {
      problems.push(`annotation ${prefix}${name} ${messageOf(error)}`);
      return undefined;
    }
  }
  function container(name: string): Container {
    const found = allContainers(pod).find((candidate) => candidate.name === name);
    if (!found) throw new Error('must name a container of the pod');
    return found;
  }

  const exitCode = read('exit-code', count);
  const alwaysFails = read('crash-loop', flag) || exitCode;
  const script: Script = {
    container: read('container', container) ?? (pod.spec.containers[0] as Container),
    failures: read('restarts', count) ?? (alwaysFails ? Number.POSITIVE_INFINITY : 0),
    exitCode: exitCode || 1,
    restartIntervalMs: read('restart-interval', duration) ?? 1000,
    startDelayMs: read('start-delay', duration) ?? 0,
    runTimeMs: read('run-time', duration) ?? 0,
    stopDelayMs: read('stop-delay', duration) ?? 0,
    pullError: read('pull-error', flag) ?? false,
    neverReady: read('never-ready', flag) ?? false,
    unschedulable: read('unschedulable', flag) ?? false,
    log: read('log', String) ?? '',
  };
  for (const name of unread.keys()) problems.push(`annotation ${name} is not one that the sandbox knows`);
  return problems.length > 0 ? { ...script, problem: problems.join('; ') } : script;
}
