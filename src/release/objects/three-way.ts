import { isObject, type Json, type JsonObject, setKey, valueAt } from '../../base/json.ts';
import { isBuiltIn } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { asJson, contentOf, type FieldNames, isBlank, isEqual, isStringMap, keyedEntries } from './compare.ts';

/** These hold one of several alternatives, so a default or a hand edit beside the chart's choice is invalid. */
const alternatives = /^(strategy|updateStrategy|volumes|env|(liveness|readiness|startup)Probe|postStart|preStop)$/;
/** The server copies each of these to the other, so they only go away together. */
const accountFields = ['serviceAccount', 'serviceAccountName'];

/** The values that earlier revisions gave one field. */
type Earlier = readonly Json[];

/** In a built-in kind a blank field is one that the server fills in, so what it holds did not come from the chart. */
function earlierAt(type: KubeObject, earlier: Earlier, key: string, path: FieldNames): Json[] {
  const blanksCount = isStringMap(path) || !isBuiltIn(type.apiVersion);
  const isSet = (value: Json | undefined): value is Json => (blanksCount ? value !== undefined : !isBlank(value));
  return earlier.map((map) => valueAt(map, key)).filter(isSet);
}

function earlierEntries(type: KubeObject, path: FieldNames, earlier: Earlier): Map<string, Json[]> {
  const byKey = new Map<string, Json[]>();
  for (const entry of earlier.flat()) {
    for (const key of keyedEntries(type, path, [entry])?.keys() ?? [])
      byKey.set(key, [...(byKey.get(key) ?? []), entry]);
  }
  return byKey;
}

/**
 * What a live object should become: with everything that `wanted` sets, without what only earlier revisions set, and
 * otherwise as it is. Server-side apply misses this where a field has a second owner, or none.
 */
export function mergeThreeWay(live: KubeObject, previous: readonly KubeObject[], wanted: KubeObject): JsonObject {
  function mergeMap(have: JsonObject, earlier: Earlier, want: JsonObject, path: FieldNames): JsonObject {
    const merged: JsonObject = {};
    const setsAccount = accountFields.some(
      (key) => !isBlank(want[key]) || earlierAt(wanted, earlier, key, path).length > 0,
    );
    for (const key of new Set([...Object.keys(have), ...Object.keys(want)])) {
      // A null says nothing, unless the server stores it, as a custom resource's schema may allow.
      const wish = valueAt(want, key) ?? (want[key] === null && have[key] === null ? null : undefined);
      if (setsAccount && path.at(-1) === 'spec' && accountFields.includes(key) && isBlank(wish)) continue;
      const value = merge(valueAt(have, key), earlierAt(wanted, earlier, key, path), wish, [...path, key]);
      if (value !== undefined) setKey(merged, key, value);
    }
    return merged;
  }

  function mergeList(have: Json[], earlier: Earlier, want: Json[], path: FieldNames): Json[] {
    const [haveKeys, wantKeys] = [keyedEntries(wanted, path, have), keyedEntries(wanted, path, want)];
    if (!haveKeys || !wantKeys) return want;
    const before = earlierEntries(wanted, path, earlier);
    const merged = [...wantKeys].map(
      ([key, entry]) => merge(haveKeys.get(key), before.get(key) ?? [], entry, path) as Json,
    );
    // A port that was renumbered by hand has another key, yet it is the chart's and its name must stay unique.
    const names = new Set(path.at(-1) === 'ports' ? want.map((entry) => valueAt(entry, 'name')) : []);
    [...haveKeys].forEach(([key, entry], position) => {
      if (!wantKeys.has(key) && !before.has(key) && !names.has(valueAt(entry, 'name')))
        merged.splice(position, 0, entry);
    });
    return merged;
  }

  function merge(have: Json | undefined, earlier: Earlier, want: Json | undefined, path: FieldNames): Json | undefined {
    if (want === undefined) {
      if (earlier.length === 0) return have;
      // Others add to these, so only the chart's own entries go.
      if (isObject(have) && (isStringMap(path) || path.at(-1) === 'metadata')) return mergeMap(have, earlier, {}, path);
      const rest = Array.isArray(have) ? mergeList(have, earlier, [], path) : [];
      return rest.length > 0 ? rest : undefined;
    }
    if (Array.isArray(have) && Array.isArray(want)) return mergeList(have, earlier, want, path);
    if (!isObject(have) || !isObject(want) || alternatives.test(path.at(-1) ?? '')) return want;
    return mergeMap(have, earlier, want, path);
  }

  return mergeMap(contentOf(live), previous.map(asJson), asJson(wanted), []);
}

/**
 * Whether a server-side apply may have botched a removal: `object` still has something that only earlier revisions set,
 * which may be a default, or has lost a map that `wanted` only empties.
 */
export function hasLeftovers(object: KubeObject, previous: readonly KubeObject[], wanted: KubeObject): boolean {
  const remains = (have: Json | undefined, earlier: Earlier, want: Json | undefined, path: FieldNames): boolean => {
    if (earlier.length === 0) return false;
    if (have === undefined || have === null) return isObject(want) && !isStringMap(path);
    if (want === undefined || want === null) return true;
    if (isObject(have)) {
      const remainsAt = (key: string): boolean =>
        remains(have[key], earlierAt(wanted, earlier, key, path), valueAt(want, key), [...path, key]);
      return Object.keys({ ...have, ...(isObject(want) && want) }).some(remainsAt);
    }
    if (!Array.isArray(have)) return false;
    const [haveKeys, wantKeys] = [keyedEntries(wanted, path, have), keyedEntries(wanted, path, want)];
    // The server may merge a custom resource's list by keys that only its schema knows.
    if (!haveKeys || !wantKeys) return !isBuiltIn(wanted.apiVersion) && earlier.some((old) => !isEqual(old, want));
    const before = earlierEntries(wanted, path, earlier);
    return [...haveKeys].some(([key, entry]) => remains(entry, before.get(key) ?? [], wantKeys.get(key), path));
  };
  return remains(contentOf(object), previous.map(asJson), asJson(wanted), []);
}
