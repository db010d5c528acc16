import { isObject, type Json, valueAt } from '../../base/json.ts';
import { isBuiltIn } from '../../kube/refs.ts';
import type { KubeObject, ManagedFieldsEntry } from '../../kube/types.ts';
import { contentOf, isEqual, type PathStep } from './compare.ts';

const fieldManager = 'helm';

export function isOwnApply({ manager, operation }: ManagedFieldsEntry): boolean {
  return manager === fieldManager && operation === 'Apply';
}

/**
 * Left by Helm 3, by a patch of ours, or by a program that has Helm built in and is known by writing the release's
 * mark. Helm 4's next server-side apply would conflict with it.
 */
export function isFormerOwner(entry: ManagedFieldsEntry): boolean {
  if (entry.subresource || isOwnApply(entry)) return false;
  if ([fieldManager, 'before-first-apply', 'helm-controller'].includes(entry.manager)) return true;
  const mark = valueAt(entry.fieldsV1, 'f:metadata', 'f:annotations', 'f:meta.helm.sh/release-name');
  return mark !== undefined && entry.operation === 'Update' && !entry.manager.startsWith('kubectl');
}

/** An object's owners, with our last apply made a former one, so that the next apply removes nothing. */
export function withoutOwnApply({ metadata }: KubeObject): ManagedFieldsEntry[] | undefined {
  return metadata.managedFields?.map((entry) =>
    isOwnApply(entry) ? { ...entry, manager: 'before-first-apply', operation: 'Update' } : entry,
  );
}

export function isForeign(entry: ManagedFieldsEntry): boolean {
  return !isOwnApply(entry) && !isFormerOwner(entry);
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

/**
 * Whether our last apply still owns each `false`, `0` and empty value of `body`. The server leaves many of these out
 * of the object, so only this tells that one was removed by hand.
 */
export function ownsZeroValues({ metadata }: KubeObject, body: KubeObject): boolean {
  const owns = (fields: Json | undefined, value: Json): boolean => {
    if (value === null || (isObject(fields) && Object.keys(fields).length === 0)) return true;
    if (typeof value !== 'object') return fields !== undefined || Boolean(value);
    if (Object.keys(value).length === 0) return fields !== undefined || isBuiltIn(body.apiVersion);
    if (Array.isArray(value)) return value.every((entry) => owns(descend(fields, { entry, label: '' }), entry));
    return Object.entries(value).every(([key, item]) => owns(descend(fields, key), item));
  };
  return owns(metadata.managedFields?.find(isOwnApply)?.fieldsV1, contentOf(body));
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
