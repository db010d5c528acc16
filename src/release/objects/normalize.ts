import { isObject, type Json, type JsonObject, mapsAt, setKey, textAt } from '../../base/json.ts';
import { isBuiltIn } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { asJson, asKube, type FieldNames, isQuantityMap, isStringMap } from './compare.ts';
import { containersOf, podSpecOf } from './pod-spec.ts';

/** Applied blank, a protocol would name another port than the stored one, and a volume's name would unbind its claim. */
const filledByServer = ['protocol', 'volumeName'];

function withoutNullsAt(value: Json, path: FieldNames): Json {
  if (Array.isArray(value)) return value.map((item) => withoutNullsAt(item, path));
  if (!isObject(value)) return value;
  const map: JsonObject = {};
  for (const [key, item] of Object.entries(value)) {
    if (isStringMap(path)) setKey(map, key, item ?? '');
    else if (isQuantityMap(path)) setKey(map, key, item ?? '0');
    else if (item !== null && !(item === '' && filledByServer.includes(key)))
      setKey(map, key, typeof item === 'object' ? withoutNullsAt(item, [...path, key]) : item);
  }
  return map;
}

/**
 * A copy that says what the server would store for each null: nothing for a field, a zero value for an entry of a map.
 * Applied as it is, a null would take the field from whoever has set it. Only its schema says what a null means in a
 * custom resource, so there it stays.
 */
export function withoutNulls(object: KubeObject): KubeObject {
  if (isBuiltIn(object.apiVersion)) return asKube(withoutNullsAt(asJson(object), []));
  return asKube({ ...asJson(object), metadata: withoutNullsAt(asJson(object).metadata ?? {}, ['metadata']) });
}

/** `stringData` is write-only: its keys can be neither compared with the live Secret nor taken out of it. */
export function foldStringData(secret: KubeObject): void {
  const { stringData } = secret;
  if (!isObject(stringData) || Object.values(stringData).some((value) => typeof value !== 'string')) return;
  const data = isObject(secret.data) ? { ...secret.data } : {};
  for (const [key, text] of Object.entries(stringData))
    setKey(data, key, Buffer.from(text as string).toString('base64'));
  secret.data = data;
  delete secret.stringData;
}

/** The same object with the last of each repeated variable, which is the one a container sees. */
export function withoutRepeatedEnv(object: KubeObject, onRepeat?: (name: string) => void): KubeObject {
  const needed = (container: JsonObject): JsonObject[] => {
    const env = mapsAt(container, 'env');
    return env.filter(({ name }, index) => {
      const later = env.findIndex((entry, other) => other > index && entry.name === name);
      // An earlier copy matters while something expands it.
      const expands = (entry: JsonObject): boolean => !!textAt(entry, 'value')?.includes(`$(${name as string})`);
      return later < 0 || env.slice(index + 1, later + 1).some(expands);
    });
  };
  const repeats = (container: JsonObject): boolean => needed(container).length < mapsAt(container, 'env').length;
  if (!containersOf(podSpecOf(object)).some(repeats)) return object;
  const copy = structuredClone(object);
  for (const container of containersOf(podSpecOf(copy)).filter(repeats)) {
    const env = needed(container);
    for (const entry of mapsAt(container, 'env')) if (!env.includes(entry)) onRepeat?.(entry.name as string);
    container.env = env;
  }
  return copy;
}
