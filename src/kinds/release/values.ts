import { DavitError } from '../../base/error.ts';
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { assign, parseAssignments, parsePath } from '../../chart/set-values.ts';
import { mergeValues, readValues } from '../../chart/values.ts';
import type { ReleaseFields, ValuesSource } from '../../spec/release.ts';
import { objectAtHand, type References, readData, referenceNotFound } from '../references.ts';

export interface ResolvedValues {
  values: JsonObject;
  secretPaths: string[][];
}

export function describeSource({ file, configMap, secret, key }: ValuesSource, namespace: string): string {
  if (file !== undefined) return `the file ${file}`;
  return `the key ${key} of ${secret ? 'Secret' : 'ConfigMap'} ${namespace}/${secret ?? configMap}`;
}

export async function readSource(source: ValuesSource, references: References): Promise<Buffer | undefined> {
  const { file, configMap, secret, key, optional } = source;
  // A Secret stays a placeholder even if it lies at hand, since what is rendered without a cluster gets printed.
  const isAtHand = file !== undefined || (configMap !== undefined && objectAtHand(references, 'ConfigMap', configMap));
  if (!isAtHand && references.onUnreadable) {
    const what = describeSource(source, references.namespace);
    references.onUnreadable(
      `${what} ${source.targetPath ? 'is shown as a placeholder' : 'is left out'}, since there is no cluster to read it from`,
    );
    return source.targetPath ? Buffer.from(`PLACEHOLDER-${secret ?? configMap}-${key}`) : undefined;
  }
  const content =
    file === undefined
      ? (await readData(references, secret ? 'Secret' : 'ConfigMap', secret ?? configMap ?? '', key))?.get(key)
      : references.readFile(file);
  if (content || optional) return content;
  throw referenceNotFound(describeSource(source, references.namespace));
}

function leafPaths(value: Json, path: string[]): string[][] {
  return isObject(value) ? Object.entries(value).flatMap(([key, item]) => leafPaths(item, [...path, key])) : [path];
}

function pathOf(targetPath: string): (string | number)[] {
  const path = parsePath(targetPath);
  if (path) return path;
  throw new DavitError(
    'invalid-resource',
    `the targetPath ${targetPath} is not a path such as db.password or hosts[0]`,
  );
}

/** The value that `--set` would make of `text`. Quotes around it keep it from being a number, a boolean or null. */
function typedValue(text: string, what: string): Json {
  const isQuoted = /^(["']).*\1$/s.test(text);
  const bare = isQuoted ? text.replace(/^["']+|["']+$/g, '') : text;
  try {
    const [assignment, ...others] = parseAssignments(`value=${bare}`, isQuoted ? '--set-string' : '--set');
    if (assignment && others.length === 0) return assignment.value;
  } catch {
    // Its message may quote a part of the text.
  }
  throw new DavitError('invalid-values', `${what} is not one value in the syntax of --set`, {
    hint: 'Write "\\," for a comma and "\\{" for a brace, or take it as it is: remove `typed`, or in a Flux file set `literal: true`.',
  });
}

/** `valuesFrom` in order, then `values`, then the entries that override it. `contents` holds what each entry gave. */
export function combineValues(
  { valuesFrom, values }: Pick<ReleaseFields, 'valuesFrom' | 'values'>,
  contents: readonly (Buffer | undefined)[],
  namespace: string,
): ResolvedValues {
  const secretPaths: string[][] = [];
  const lay = (combined: JsonObject, source: ValuesSource): JsonObject => {
    const content = contents[valuesFrom.indexOf(source)];
    if (!content) return combined;
    const what = describeSource(source, namespace);
    if (source.targetPath === undefined) {
      const layer = readValues(content, source.file ?? what);
      if (source.secret) secretPaths.push(...leafPaths(layer, []));
      return mergeValues(combined, layer);
    }
    const path = pathOf(source.targetPath);
    const firstIndex = path.findIndex((step) => typeof step === 'number');
    if (source.secret) secretPaths.push(path.slice(0, firstIndex < 0 ? undefined : firstIndex).map(String));
    return assign(combined, { path, value: source.typed ? typedValue(content.toString(), what) : content.toString() });
  };
  const under = valuesFrom.filter(({ overridesValues }) => !overridesValues).reduce(lay, {});
  const over = valuesFrom.filter(({ overridesValues }) => overridesValues);
  return {
    values: over.reduce(lay, mergeValues(under, values as JsonObject)),
    secretPaths: secretPaths.filter((path) => path.length > 0),
  };
}
