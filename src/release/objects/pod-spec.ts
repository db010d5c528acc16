import { isObject, type JsonObject, mapsAt, valueAt } from '../../base/json.ts';
import { kindOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';

const template = ['spec', 'template', 'spec'];
const podSpecPaths = new Map([
  ['/Pod', ['spec']],
  ['/ReplicationController', template],
  ['apps/DaemonSet', template],
  ['apps/Deployment', template],
  ['apps/ReplicaSet', template],
  ['apps/StatefulSet', template],
  ['batch/Job', template],
  ['batch/CronJob', ['spec', 'jobTemplate', ...template]],
]);

export function podSpecOf(object: KubeObject): JsonObject | undefined {
  const path = podSpecPaths.get(kindOf(object));
  const spec = path && valueAt(object, ...path);
  return isObject(spec) ? spec : undefined;
}

export function containersOf(podSpec: JsonObject | undefined): JsonObject[] {
  return [...mapsAt(podSpec, 'initContainers'), ...mapsAt(podSpec, 'containers')];
}

/** Jobs and Pods do their work once, so creating one again repeats it. */
export function runsOnce(type: { apiVersion: string; kind: string }): boolean {
  return kindOf(type) === 'batch/Job' || kindOf(type) === '/Pod';
}
