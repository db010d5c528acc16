import { isObject, type Json, type JsonObject, setKey, valueAt } from '../../base/json.ts';
import { entryKey, listRule } from '../../chart/list-keys.ts';
import { isBuiltIn } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';

/** Field names. List positions are left out, as in the table of list keys. */
export type FieldNames = readonly string[];

export const asJson = (object: KubeObject): JsonObject => object as unknown as JsonObject;
export const asKube = (object: Json | undefined): KubeObject => object as unknown as KubeObject;

/** Says nothing: the server stores it as absent, or a controller is meant to fill it in. */
export function isBlank(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return value === undefined || value === null || value === '';
}

export function isEqual(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => isEqual(item, b[i]));
  if (isObject(a)) {
    if (!isObject(b)) return false;
    const keys = Object.keys(a);
    return (
      keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && isEqual(a[key], b[key]))
    );
  }
  // A stored record holds its numbers as floats, as Helm reads them, so a large integer can only be compared as one.
  return (typeof a === 'bigint' ? Number(a) : a) === (typeof b === 'bigint' ? Number(b) : b);
}

/** The entries of a list by their keys, or undefined if the list has no keys or repeats one. */
export function keyedEntries(
  type: KubeObject,
  path: FieldNames,
  list: Json | undefined,
): Map<string, Json> | undefined {
  const rule = listRule(type.apiVersion, type.kind, path);
  if (!rule) return undefined;
  const entries = Array.isArray(list) ? list : [];
  const keyed = new Map(entries.map((entry) => [entryKey(rule, entry), entry]));
  return keyed.size === entries.length ? keyed : undefined;
}

/** The server rewrites a quantity, as `0.5` to `500m`. This is NaN, and so equals nothing, for an unusual form. */
function amountOf(quantity: Json): number {
  const text = typeof quantity === 'object' ? '' : String(quantity);
  const [, digits = 'NaN', unit = '', binary] = /^([\d.]+)(?:([mkKMGT])(i)?)?$/.exec(text) ?? [];
  if (unit === 'm') return Number(digits) / 1000;
  return Number(digits) * (binary ? 1024 : 1000) ** (unit ? 'KMGT'.indexOf(unit.toUpperCase()) + 1 : 0);
}

/** Whether `actual` has everything that `wanted` sets. Defaults, and what others added, do not count against it. */
export function hasAll(actual: KubeObject, wanted: KubeObject): boolean {
  const holds = (have: Json | undefined, want: Json, path: FieldNames): boolean => {
    if (want === null) return true;
    if (isObject(want)) {
      if (have !== undefined && have !== null && !isObject(have)) return false;
      return Object.entries(want).every(([key, item]) => holds(valueAt(have, key), item, [...path, key]));
    }
    // The server leaves out zero values. In a map of strings an empty one is stored, so there it has to be present.
    if (have === undefined || have === null) return isStringMap(path.slice(0, -1)) ? false : isBlank(want) || !want;
    if (isQuantityMap(path.slice(0, -1)) && isBuiltIn(wanted.apiVersion) && amountOf(have) === amountOf(want))
      return true;
    if (!Array.isArray(want) || !Array.isArray(have)) return isEqual(have, want);
    if (want.length === have.length && want.every((item, index) => holds(have[index], item, path))) return true;
    const [wantKeys, haveKeys] = [keyedEntries(wanted, path, want), keyedEntries(wanted, path, have)];
    if (!wantKeys || !haveKeys) return false;
    const shared = [...haveKeys].filter(([key]) => wantKeys.has(key));
    return shared.length === want.length && shared.every(([, item], index) => holds(item, want[index] as Json, path));
  };
  return holds(asJson(actual), asJson(wanted), []);
}

const stringMaps = new Set(['labels', 'annotations', 'matchLabels', 'nodeSelector', 'parameters', 'volumeAttributes']);

export function isStringMap(path: FieldNames): boolean {
  const last = path.at(-1) ?? '';
  return (
    stringMaps.has(last) || (path.length === 1 && (last === 'data' || last === 'stringData' || last === 'binaryData'))
  );
}

export function isQuantityMap(path: FieldNames): boolean {
  const [parent, last] = [path.at(-2), path.at(-1)];
  return parent === 'resources' ? last === 'limits' || last === 'requests' : parent === 'spec' && last === 'hard';
}

/** An object without the fields that the server keeps for itself. */
export function contentOf(object: KubeObject): JsonObject {
  const { status: _status, metadata, ...content } = object;
  const { name, namespace, labels, finalizers, ownerReferences } = metadata;
  const { 'deprecated.daemonset.template.generation': _generation, ...annotations } = metadata.annotations ?? {};
  const kept = {
    name,
    namespace,
    labels,
    annotations: metadata.annotations && annotations,
    finalizers,
    ownerReferences,
  };
  const defined = Object.fromEntries(Object.entries(kept).filter(([, value]) => value !== undefined));
  const { apiVersion, kind, ...rest } = content;
  return { apiVersion, kind, metadata: defined, ...rest } as JsonObject;
}

/** A field name, or for an entry of a list the entry itself and what to call it. */
export type PathStep = string | { entry: Json; label: string };

export interface FieldDifference {
  path: PathStep[];
  before: Json | undefined;
  after: Json | undefined;
}

export function fieldDifferences(before: KubeObject, after: KubeObject): FieldDifference[] {
  const found: FieldDifference[] = [];
  const visit = (old: Json | undefined, now: Json | undefined, path: PathStep[]): void => {
    if (isEqual(old, now)) return;
    const names = path.filter((step) => typeof step === 'string');
    if ((isObject(old) && isObject(now)) || (isStringMap(names) && isObject(old ?? now))) {
      for (const key of new Set([...Object.keys(old ?? {}), ...Object.keys(now ?? {})])) {
        visit(valueAt(old, key), valueAt(now, key), [...path, key]);
      }
      return;
    }
    const count = found.length;
    if (Array.isArray(old) && Array.isArray(now)) {
      const [oldKeys, newKeys] = [keyedEntries(after, names, old), keyedEntries(after, names, now)];
      if (oldKeys && newKeys) {
        for (const [key, entry] of new Map([...newKeys, ...oldKeys])) {
          const label = String([JSON.parse(key)].flat()[0]);
          visit(oldKeys.get(key), newKeys.get(key), [...path, { entry, label }]);
        }
      } else if (old.length === now.length && old.every(isObject)) {
        old.forEach((entry, index) => visit(entry, now[index], [...path, { entry, label: String(index) }]));
      }
    }
    if (found.length === count) found.push({ path, before: old, after: now });
  };
  visit(contentOf(before), contentOf(after), []);
  return found;
}

export function formatFieldPath(path: readonly PathStep[]): string {
  const steps = path.map((step) => {
    if (typeof step !== 'string') return `[${step.label}]`;
    return /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  });
  return steps.join('').replace(/^\./, '');
}

/** The JSON merge patch that turns one map into another. */
export function mergePatch(from: JsonObject, to: JsonObject): JsonObject {
  const patch: JsonObject = {};
  for (const key of Object.keys(from)) if (!Object.hasOwn(to, key)) setKey(patch, key, null);
  for (const [key, value] of Object.entries(to)) {
    const old = valueAt(from, key);
    if (!isEqual(old, value)) setKey(patch, key, isObject(old) && isObject(value) ? mergePatch(old, value) : value);
  }
  return patch;
}
