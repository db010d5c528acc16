import { type JsonObject, mapsAt } from '../base/json.ts';
import type { KubeObject } from './types.ts';

/** Whatever generation it speaks of. */
export function conditionOf(object: KubeObject, type: string): JsonObject | undefined {
  return mapsAt(object, 'status', 'conditions').find((condition) => condition.type === type);
}

export function hasTrueCondition(object: KubeObject, type: string): boolean {
  return mapsAt(object, 'status', 'conditions').some((found) => found.type === type && found.status === 'True');
}
