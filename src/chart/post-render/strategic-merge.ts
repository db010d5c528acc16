import { isObject, type Json, type JsonObject, setKey, valueAt } from '../../base/json.ts';
import { entryKey, type ListRule, listRule } from '../list-keys.ts';
import { patchError } from './error.ts';
import { identityOf } from './target.ts';

type Path = readonly string[];
type RuleAt = (path: Path) => ListRule | undefined;
type Directive = 'merge' | 'replace' | 'delete';

/** kubectl writes these into the patches that it computes. kustomize passes them on as if they were fields. */
const unsupportedDirective = /^\$(retainKeys$|setElementOrder\/|deleteFromPrimitiveList\/)/;

const show = (path: Path): string => path.join('.') || 'the object';

function directiveOf(patch: JsonObject, path: Path): Directive {
  const directive = patch.$patch ?? 'merge';
  if (directive === 'merge' || directive === 'replace' || directive === 'delete') return directive;
  throw patchError(`$patch in ${show(path)} must be merge, replace or delete`);
}

/** An entry that holds `$patch` and nothing else speaks for its whole list. */
function isListDirective(entry: Json): entry is JsonObject {
  return isObject(entry) && Object.hasOwn(entry, '$patch') && Object.keys(entry).length === 1;
}

const shapeOf = (value: Json): string =>
  Array.isArray(value) ? 'a list' : isObject(value) ? 'a map' : 'a plain value';

/** Undefined removes the field. */
function mergeValue(original: Json | undefined, patch: Json, path: Path, ruleAt: RuleAt): Json | undefined {
  if (patch === null) return undefined;
  if (isObject(patch) && directiveOf(patch, path) === 'delete') return undefined;
  if (original !== undefined && original !== null && shapeOf(original) !== shapeOf(patch))
    throw patchError(`${show(path)} is ${shapeOf(original)} in the object, but ${shapeOf(patch)} in the patch`);
  if (isObject(patch)) return mergeMap(isObject(original) ? original : {}, patch, path, ruleAt);
  return Array.isArray(patch) ? mergeList(Array.isArray(original) ? original : [], patch, path, ruleAt) : patch;
}

function mergeMap(original: JsonObject, patch: JsonObject, path: Path, ruleAt: RuleAt): JsonObject {
  const merged = directiveOf(patch, path) === 'replace' ? {} : { ...original };
  for (const [key, change] of Object.entries(patch)) {
    if (key === '$patch') continue;
    if (unsupportedDirective.test(key))
      throw patchError(`${show([...path, key])} is not supported; use $patch or a JSON patch`);
    const value = mergeValue(valueAt(merged, key), change, [...path, key], ruleAt);
    if (value === undefined) delete merged[key];
    else setKey(merged, key, value);
  }
  return merged;
}

function mergeList(original: Json[], patch: Json[], path: Path, ruleAt: RuleAt): Json[] | undefined {
  const directive = directiveOf(patch.find(isListDirective) ?? {}, path);
  if (directive === 'delete') return undefined;
  const entries = patch.filter((entry) => !isListDirective(entry));
  const rule = ruleAt(path);
  if (!rule?.patchMerges) {
    if (entries.some((entry) => valueAt(entry, '$patch') !== undefined))
      throw patchError(`${show(path)} is replaced whole, so $patch cannot pick out an entry; use a JSON patch`);
    return entries;
  }

  const touched = new Map<string, Json | undefined>();
  const existing = directive === 'replace' ? [] : original;
  for (const entry of entries) {
    const key = keyOfMatch(existing, entry, rule, path);
    const current = touched.has(key) ? touched.get(key) : existing.findLast((other) => entryKey(rule, other) === key);
    touched.set(key, mergeValue(current, entry, path, ruleAt));
  }

  // kustomize's order, since another would restart pods when Davit takes over: the patch's entries go first, except
  // that in a list that makes use of a second key, those that were there keep their places.
  const [, secondKey] = rule.keys;
  const inPlace = secondKey && [...existing, ...entries].some((entry) => valueAt(entry, secondKey) !== undefined);
  const rest = existing.map((entry) => {
    const key = entryKey(rule, entry);
    if (!touched.has(key)) return entry;
    if (!inPlace) return undefined;
    const merged = touched.get(key);
    touched.set(key, undefined);
    return merged;
  });
  return [...touched.values(), ...rest].filter((entry) => entry !== undefined);
}

/** An entry may leave out a second key, such as a port's protocol, where the first key is enough to find its match. */
function keyOfMatch(existing: Json[], entry: Json, rule: ListRule, path: Path): string {
  const key = entryKey(rule, entry);
  const [first, ...others] = rule.keys;
  if (first === undefined) return key;
  const wanted = valueAt(entry, first) ?? undefined;
  if (wanted === undefined) throw patchError(`every entry of ${show(path)} in the patch needs its ${first}`);
  if (others.every((other) => valueAt(entry, other) !== undefined)) return key;
  const matches = existing.filter((other) => valueAt(other, first) === wanted).map((other) => entryKey(rule, other));
  return matches.includes(key) ? key : (matches[0] ?? key);
}

/**
 * The object with the patch merged in, or undefined if the patch deletes it. Neither argument is changed. The object
 * keeps its kind, name and namespace, so one patch can serve many targets.
 */
export function strategicMerge(object: JsonObject, patch: JsonObject): JsonObject | undefined {
  if (directiveOf(patch, []) === 'delete') return undefined;
  const { apiVersion, kind } = identityOf(object);
  const merged = mergeMap(object, patch, [], (path) => listRule(apiVersion, kind, path));
  const metadata = isObject(merged.metadata) ? { ...merged.metadata } : {};
  for (const key of ['name', 'namespace']) {
    const value = valueAt(object, 'metadata', key);
    if (value === undefined) delete metadata[key];
    else metadata[key] = value;
  }
  return { ...merged, apiVersion, kind, metadata };
}
