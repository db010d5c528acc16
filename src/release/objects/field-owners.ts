import { isObject, type Json, valueAt } from '../../base/json.ts';
import type { KubeObject, ManagedFieldsEntry } from '../../kube/types.ts';
import { isEqual, type PathStep } from './compare.ts';

const fieldManager = 'helm';

export function isOwnApply({ manager, operation }: ManagedFieldsEntry): boolean {
  return manager === fieldManager && operation === 'Apply';
}

/** Left by Helm 3 or by a patch of ours. Helm 4's next server-side apply would conflict with it. */
export function isOwnUpdate({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return (manager === fieldManager || manager === 'before-first-apply') && operation === 'Update' && !subresource;
}

export function isForeign(entry: ManagedFieldsEntry): boolean {
  return !isOwnApply(entry) && !isOwnUpdate(entry);
}

/** Whether anyone else has written more than the object's status and metadata. */
export function hasForeignContent({ metadata }: KubeObject): boolean {
  const isContent = (key: string): boolean => key !== 'f:metadata' && key !== 'f:status';
  return (metadata.managedFields ?? []).some(
    (entry) => isForeign(entry) && Object.keys(entry.fieldsV1 ?? {}).some(isContent),
  );
}

function descend(fields: Json | undefined, step: PathStep): Json | undefined {
  if (typeof step === 'string') return valueAt(fields, `f:${step}`);
  const matches = (key: string): boolean => {
    if (!/^[kv]:/.test(key)) return false;
    const identity: Json = JSON.parse(key.slice(2));
    if (!isObject(identity)) return isEqual(identity, step.entry);
    return Object.entries(identity).every(([field, value]) => isEqual(valueAt(step.entry, field), value));
  };
  return Object.entries(fields ?? {}).find(([key]) => matches(key))?.[1];
}

/** The managers that own a field of a live object. */
export function ownersOf({ metadata }: KubeObject, path: readonly PathStep[]): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? []).filter((entry) => {
    let fields: Json | undefined = entry.fieldsV1;
    for (const step of path) {
      fields = descend(fields, step);
      if (!isObject(fields)) return false;
      // A leaf above the field is an atomic value, which is owned whole.
      if (Object.keys(fields).length === 0) return true;
    }
    return true;
  });
}
