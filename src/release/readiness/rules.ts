import { mapsAt, valueAt } from '../../base/json.ts';
import { progressing, type Readiness, readinessOf } from '../../kube/readiness.ts';
import { groupOf, kindOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import type { ReadinessRule } from '../../spec/release.ts';
import type { RunOptions } from '../types.ts';

const ready: Readiness = { state: 'ready', message: 'ready' };

function byRule(object: KubeObject, { condition, field, equals }: ReadinessRule): Readiness {
  const isOld = (status: unknown): boolean => {
    const observed = valueAt(status, 'observedGeneration');
    return typeof observed === 'number' && observed < (object.metadata.generation ?? 0);
  };
  if (condition === undefined && field === undefined) return ready;
  if (isOld(object.status)) return progressing('its status is from before the last change');
  if (field !== undefined) {
    const value = valueAt(object, ...field.replace(/^\./, '').split('.'));
    // YAML reads an unquoted True as a boolean, where Kubernetes means the text.
    const text = typeof value === 'object' ? undefined : String(value);
    return (typeof equals === 'boolean' ? text?.toLowerCase() : text) === String(equals)
      ? ready
      : progressing(`${field} is not ${equals}`);
  }
  const found = mapsAt(object, 'status', 'conditions').find(({ type }) => type === condition);
  return found?.status === 'True' && !isOld(found) ? ready : progressing(`its condition ${condition} is not True`);
}

/** An object's readiness by the user's rule for it, or else by kstatus. */
export function judge(object: KubeObject, options: Pick<RunOptions, 'readiness' | 'waitForJobs'>): Readiness {
  const rules = (options.readiness ?? []).filter(
    ({ kind, group, name }) =>
      kind === object.kind &&
      (group ?? groupOf(object.apiVersion)) === groupOf(object.apiVersion) &&
      (name ?? object.metadata.name) === object.metadata.name,
  );
  const rule = rules.find(({ name }) => name !== undefined) ?? rules[0];
  if (rule) return byRule(object, rule);
  if (kindOf(object) === 'batch/Job' && !options.waitForJobs) return ready;
  const readiness = readinessOf(object);
  // kstatus gives up on a Pod at its first crash. Here it may restart as often as a workload's pod.
  const restarts = kindOf(object) === '/Pod' && valueAt(object, 'status', 'phase') === 'Running';
  return restarts && readiness.state === 'failed' ? progressing(readiness.message) : readiness;
}
