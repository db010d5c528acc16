import { type Json, type JsonObject, mapsAt, valueAt } from '../../base/json.ts';
import { kindOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { type AppRecord, latestOf, type PlacedRelease } from './record.ts';

export const clusterKind = 'apps.kubeblocks.io/Cluster';

/** A field that stops a workload when it holds `stopped`. */
export interface Brake {
  path: string[];
  stopped: Json;
}

export function brakesOf(object: KubeObject): Brake[] {
  const positions = (list: string): string[][] => mapsAt(object, 'spec', list).map((_, at) => ['spec', list, `${at}`]);
  switch (kindOf(object)) {
    case 'apps/Deployment':
    case 'apps/StatefulSet':
    case 'apps/ReplicaSet':
      return [{ path: ['spec', 'replicas'], stopped: 0 }];
    case 'batch/CronJob':
      return [{ path: ['spec', 'suspend'], stopped: true }];
    case 'apps/DaemonSet':
      return [{ path: ['spec', 'template', 'spec', 'nodeSelector'], stopped: { 'davit.dev/stopped': 'true' } }];
    case clusterKind:
      return [
        ...positions('componentSpecs').map((path) => [...path, 'stop']),
        ...positions('shardings').map((path) => [...path, 'template', 'stop']),
      ].map((path) => ({ path, stopped: true }));
    default:
      return [];
  }
}

/** Unlike `valueAt`, it steps into lists. */
export function fieldAt(object: unknown, path: readonly string[]): Json | undefined {
  return path.reduce<Json | undefined>(
    (value, step) => (Array.isArray(value) ? value[Number(step)] : valueAt(value, step)),
    object as Json,
  );
}

/** The object as it goes to the cluster while its app is stopped, so that neither repair nor an upgrade starts it. */
export function braked(object: KubeObject): KubeObject {
  const brakes = brakesOf(object);
  const copy = brakes.length > 0 ? structuredClone(object) : object;
  for (const { path, stopped } of brakes) {
    const parent = fieldAt(copy, path.slice(0, -1));
    if (parent && typeof parent === 'object') (parent as JsonObject)[path.at(-1) as string] = stopped;
  }
  return copy;
}

/** A shared server goes on serving others while its administrator's own client is stopped. */
export function isStoppable({ shared }: PlacedRelease, record: AppRecord): boolean {
  return !shared || (latestOf(record)?.identity.releases.every((release) => release.shared) ?? false);
}
