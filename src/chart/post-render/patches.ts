import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { suggest } from '../../base/suggest.ts';
import { readYamlDocuments } from '../../go/yaml/read.ts';
import { patchError, within } from './error.ts';
import { applyJsonPatch, parseJsonPatch } from './json-patch.ts';
import { strategicMerge } from './strategic-merge.ts';
import { compileTarget, describeObject, identityOf, type LiveSubject, namedBy, type Subject } from './target.ts';
import type { Patch } from './types.ts';

/** Changes the subjects that it applies to, and tells whether there were any. */
export type Step = (subjects: readonly Subject[]) => boolean;

export function liveOnes(subjects: readonly Subject[]): LiveSubject[] {
  return subjects.filter((subject): subject is LiveSubject => subject.current !== undefined);
}

function patchAll(chosen: LiveSubject[], change: (object: JsonObject) => JsonObject | undefined): boolean {
  for (const subject of chosen) {
    const { current } = subject;
    (subject as Subject).current = within(describeObject(current), () => change(current));
  }
  return chosen.length > 0;
}

function documentsOf(patch: Patch['patch']): Json[] {
  if (typeof patch !== 'string') return [patch];
  const documents = readYamlDocuments(patch, { file: 'patch', exactIntegers: true, uniqueKeys: true });
  return documents.filter((document) => document !== null);
}

function mergeIntoNamed(patch: JsonObject, subjects: readonly Subject[]): void {
  const live = liveOnes(subjects);
  if (patchAll(namedBy(patch, live), (object) => strategicMerge(object, patch))) return;
  const wanted = describeObject(patch);
  const nearest = suggest(
    wanted,
    live.map(({ current }) => describeObject(current)),
  );
  if (nearest === wanted) throw patchError(`the chart's ${wanted} has another apiVersion or namespace than the patch`);
  throw patchError(`the chart has no ${wanted}${nearest ? `; did you mean ${nearest}?` : ''}`);
}

/** Throws for whatever is wrong with a patch in itself, whichever objects it will meet. */
export function compilePatch({ patch, target }: Patch): Step {
  const documents = documentsOf(patch);
  const [first] = documents;
  if (first === undefined) throw patchError('the patch is empty');
  if (!documents.every((document) => typeof document === 'object'))
    throw patchError('the patch must hold a map or a list, and cannot name a file');

  if (target) {
    if (documents.length > 1) throw patchError('a patch with a target must be one document');
    const matches = compileTarget(target);
    const operations = Array.isArray(first) ? parseJsonPatch(first) : [];
    const change = (object: JsonObject): JsonObject | undefined =>
      isObject(first) ? strategicMerge(object, first) : applyJsonPatch(object, operations);
    return (subjects) => patchAll(liveOnes(subjects).filter(matches), change);
  }

  if (!documents.every(isObject)) throw patchError('a JSON patch needs a target');
  if (documents.map(identityOf).some(({ kind, name }) => !kind || !name))
    throw patchError('a patch without a target needs kind and metadata.name');
  return (subjects) => {
    for (const document of documents) mergeIntoNamed(document, subjects);
    return true;
  };
}
