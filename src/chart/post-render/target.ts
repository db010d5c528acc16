import { type JsonObject, valueAt } from '../../base/json.ts';
import { splitApiVersion } from '../../base/names.ts';
import { compileRegexp, RegexpSyntaxError } from '../../go/regexp.ts';
import { patchError, within } from './error.ts';
import { parseSelector } from './selector.ts';
import type { PatchTarget } from './types.ts';

/** A part that the object leaves out is empty. */
interface Identity {
  apiVersion: string;
  kind: string;
  name: string;
  namespace: string;
}

export function identityOf(object: JsonObject): Identity {
  const text = (...path: string[]): string => {
    const value = valueAt(object, ...path);
    return typeof value === 'string' ? value : '';
  };
  return {
    apiVersion: text('apiVersion'),
    kind: text('kind'),
    name: text('metadata', 'name'),
    namespace: text('metadata', 'namespace'),
  };
}

export function describeObject(object: JsonObject): string {
  const { kind, name } = identityOf(object);
  return `${kind}/${name}`;
}

/** An object on its way through the patches. Both its first and its present name find it, as in kustomize. */
export interface Subject {
  readonly original: JsonObject;
  /** Undefined once a patch has deleted it. */
  current: JsonObject | undefined;
}

export type LiveSubject = Subject & { current: JsonObject };

/** Tests whole texts against one of Go's regular expressions. */
export function fullMatcher(pattern: string): (text: string) => boolean {
  if (/^[\w/:-]*$/.test(pattern)) return (text) => text === pattern;
  try {
    const compiled = compileRegexp(`^(?:${pattern})$`);
    return (text) => compiled.test(text);
  } catch (error) {
    if (!(error instanceof RegexpSyntaxError)) throw error;
    throw patchError('is not a regular expression; write .* for any text');
  }
}

const identityFields = ['group', 'version', 'kind', 'name', 'namespace'] as const;

export function compileTarget(target: PatchTarget): (subject: LiveSubject) => boolean {
  const tests = identityFields.flatMap((field) => {
    const pattern = target[field];
    return pattern ? [{ field, matches: within(`target.${field}`, () => fullMatcher(pattern)) }] : [];
  });
  const labels = within('target.labelSelector', () => parseSelector(target.labelSelector ?? ''));
  const annotations = within('target.annotationSelector', () => parseSelector(target.annotationSelector ?? ''));
  const isNamed = (object: JsonObject): boolean => {
    const { apiVersion, kind, name, namespace } = identityOf(object);
    const parts = { ...splitApiVersion(apiVersion), kind, name, namespace: namespace || 'default' };
    return tests.every(({ field, matches }) => matches(parts[field]));
  };
  return ({ original, current }) =>
    (isNamed(current) || isNamed(original)) &&
    labels(valueAt(current, 'metadata', 'labels')) &&
    annotations(valueAt(current, 'metadata', 'annotations'));
}

/**
 * The objects that a patch without a target names: more than one where a hook has a twin in the manifest. Charts write
 * their namespace or not as they please, so a namespace that only one side gives is no obstacle.
 */
export function namedBy(patch: JsonObject, subjects: readonly LiveSubject[]): LiveSubject[] {
  const wanted = identityOf(patch);
  const namespaceOf = ({ current }: LiveSubject): string => identityOf(current).namespace;
  const namesakes = subjects.filter(({ original, current }) =>
    [identityOf(original), identityOf(current)].some(
      ({ apiVersion, kind, name }) =>
        kind === wanted.kind && name === wanted.name && (!wanted.apiVersion || apiVersion === wanted.apiVersion),
    ),
  );
  const exact = namesakes.filter((subject) => namespaceOf(subject) === wanted.namespace);
  if (exact.length > 0) return exact;
  const loose = namesakes.filter((subject) => !wanted.namespace || !namespaceOf(subject));
  if (new Set(loose.map(namespaceOf)).size > 1)
    throw patchError(`${describeObject(patch)} is in several namespaces; set metadata.namespace in the patch`);
  return loose;
}
