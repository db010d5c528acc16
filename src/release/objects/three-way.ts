import { isObject, type Json, type JsonObject, setKey, valueAt } from '../../base/json.ts';
import type { KubeObject } from '../../kube/types.ts';
import { asJson, contentOf, type FieldNames, isBlank, isStringMap, keyedEntries } from './compare.ts';

/** These hold one of several alternatives, so a default or a hand edit beside the chart's choice is invalid. */
const alternatives = /^(strategy|updateStrategy|volumes|env|(liveness|readiness|startup)Probe|postStart|preStop)$/;
/** The server copies each of these to the other, so they only go away together. */
const accountFields = ['serviceAccount', 'serviceAccountName'];

/** The values that earlier revisions gave one field. */
type Earlier = readonly Json[];

function earlierAt(earlier: Earlier, key: string, path: FieldNames): Json[] {
  const isSet = (value: Json | undefined): value is Json => (isStringMap(path) ? value !== undefined : !isBlank(value));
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
    const setsAccount = accountFields.some((key) => !isBlank(want[key]) || earlierAt(earlier, key, path).length > 0);
    for (const key of new Set([...Object.keys(have), ...Object.keys(want)])) {
      const wish = valueAt(want, key) ?? undefined;
      if (setsAccount && path.at(-1) === 'spec' && accountFields.includes(key) && isBlank(wish)) continue;
      const value = merge(valueAt(have, key), earlierAt(earlier, key, path), wish, [...path, key]);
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

/** Whether an object still has something that earlier revisions set and `wanted` does not. It may be a default. */
export function hasLeftovers(object: KubeObject, previous: readonly KubeObject[], wanted: KubeObject): boolean {
  const remains = (have: Json | undefined, earlier: Earlier, want: Json | undefined, path: FieldNames): boolean => {
    if (have === undefined || have === null || earlier.length === 0) return false;
    if (want === undefined || want === null) return true;
    if (isObject(have)) {
      const remainsAt = (key: string): boolean =>
        remains(have[key], earlierAt(earlier, key, path), valueAt(want, key), [...path, key]);
      return Object.keys(have).some(remainsAt);
    }
    if (!Array.isArray(have)) return false;
    const [haveKeys, wantKeys] = [keyedEntries(wanted, path, have), keyedEntries(wanted, path, want)];
    if (!haveKeys || !wantKeys) return false;
    const before = earlierEntries(wanted, path, earlier);
    return [...haveKeys].some(([key, entry]) => remains(entry, before.get(key) ?? [], wantKeys.get(key), path));
  };
  return remains(contentOf(object), previous.map(asJson), asJson(wanted), []);
}
