import { isObject, type Json, type JsonObject, setKey, valueAt } from '../../base/json.ts';
import type { KubeObject } from '../../kube/types.ts';
import type { RunOptions } from '../types.ts';
import { asJson, asKube, type FieldNames, isEqual, keyedEntries } from './compare.ts';

/** The steps of each JSON pointer that exempts a field of this object. */
export function exemptPaths(rules: RunOptions['exemptFields'], object: KubeObject): string[][] {
  const unescaped = (step: string): string => step.replaceAll('~1', '/').replaceAll('~0', '~');
  return (rules ?? [])
    .filter(
      ({ kind = object.kind, name = object.metadata.name }) => kind === object.kind && name === object.metadata.name,
    )
    .flatMap(({ paths }) => paths.map((pointer) => pointer.split('/').slice(1).map(unescaped)));
}

/**
 * `object` with the value that `source` has at a path, or without the field if `source` has none. A position counts in
 * `object`, since others may have put entries of their own before it in `source`.
 */
export function withFieldOf(object: KubeObject, source: KubeObject, path: readonly string[]): KubeObject {
  const copy = (own: Json | undefined, other: Json | undefined, depth: number, names: FieldNames): Json | undefined => {
    const step = path[depth];
    if (step === undefined) return other;
    if (Array.isArray(own)) {
      const index = Number(step);
      if (!/^\d+$/.test(step) || index >= own.length) return own;
      const [ownKeys, otherKeys] = [keyedEntries(object, names, own), keyedEntries(object, names, other)];
      const byPosition = Array.isArray(other) ? other[index] : undefined;
      const twin = ownKeys && otherKeys ? otherKeys.get([...ownKeys.keys()][index] as string) : byPosition;
      // An entry that is gone comes back whole, unless it is the very thing that is exempt.
      if (twin === undefined) return depth === path.length - 1 ? own.toSpliced(index, 1) : own;
      return own.with(index, copy(own[index], twin, depth + 1, names) as Json);
    }
    if (!isObject(own)) return own;
    const value = copy(valueAt(own, step), valueAt(other, step), depth + 1, [...names, step]);
    if (isEqual(value, valueAt(own, step))) return own;
    const { [step]: _old, ...rest }: JsonObject = own;
    if (value !== undefined) setKey(rest, step, value);
    return rest;
  };
  return path.length > 0 ? asKube(copy(asJson(object), asJson(source), 0, [])) : object;
}
