import { DavitError } from '../../base/error.ts';
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { assign, parseAssignments } from '../../chart/set-values.ts';
import { mergeValues, readValues } from '../../chart/values.ts';
import type { ReleaseFields, ValuesSource } from '../../spec/release.ts';
import { type References, readData, referenceNotFound } from '../references.ts';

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
  if (file === undefined && references.onUnreadable) {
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
  const [assignment, ...others] = parseAssignments(`${targetPath}=x`, '--set-string');
  if (assignment?.value === 'x' && others.length === 0) return assignment.path;
  throw new DavitError(
    'invalid-resource',
    `the targetPath ${targetPath} is not a path such as db.password or hosts[0]`,
  );
}

/** `valuesFrom` in order, then `values`. `contents` holds what each entry of `valuesFrom` gave. */
export function combineValues(
  { valuesFrom, values }: Pick<ReleaseFields, 'valuesFrom' | 'values'>,
  contents: readonly (Buffer | undefined)[],
  namespace: string,
): ResolvedValues {
  let combined: JsonObject = {};
  const secretPaths: string[][] = [];
  valuesFrom.forEach((source, index) => {
    const content = contents[index];
    if (!content) return;
    if (source.targetPath === undefined) {
      const layer = readValues(content, source.file ?? describeSource(source, namespace));
      if (source.secret) secretPaths.push(...leafPaths(layer, []));
      combined = mergeValues(combined, layer);
      return;
    }
    const path = pathOf(source.targetPath);
    const firstIndex = path.findIndex((step) => typeof step === 'number');
    if (source.secret) secretPaths.push(path.slice(0, firstIndex < 0 ? undefined : firstIndex).map(String));
    combined = assign(combined, { path, value: content.toString() });
  });
  return {
    values: mergeValues(combined, values as JsonObject),
    secretPaths: secretPaths.filter((path) => path.length > 0),
  };
}
