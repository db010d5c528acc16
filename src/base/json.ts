/** Plain data. A `number` is Go's float64; a `bigint` is an int64, as `--set` gives and as manifests hold past 2^53. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Sets an own key, even `__proto__`, which plain assignment would turn into a prototype change. */
export function setKey<T>(target: Record<string, T>, key: string, value: T): void {
  if (key === '__proto__')
    Object.defineProperty(target, key, { value, writable: true, enumerable: true, configurable: true });
  else target[key] = value;
}

/** The value under a path of own keys, or undefined where the path leaves the data. */
export function valueAt(root: unknown, ...path: string[]): Json | undefined {
  let value = root;
  for (const key of path) {
    if (!isObject(value) || !Object.hasOwn(value, key)) return undefined;
    value = value[key];
  }
  return value as Json | undefined;
}

/** The list under a path; an empty one if something else is there. */
export function listAt(root: unknown, ...path: string[]): Json[] {
  const value = valueAt(root, ...path);
  return Array.isArray(value) ? value : [];
}

export function mapsAt(root: unknown, ...path: string[]): JsonObject[] {
  return listAt(root, ...path).filter(isObject);
}

/** The string under a path, unless it is empty. */
export function textAt(root: unknown, ...path: string[]): string | undefined {
  const value = valueAt(root, ...path);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** `JSON.stringify` that writes a bigint as its digits. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // Node 20 has no JSON.rawJSON, so the digits travel as a marked string and lose their quotes afterwards.
    const mark = crypto.randomUUID();
    const text = JSON.stringify(value, (_, item) => (typeof item === 'bigint' ? mark + item : item), indent);
    return text.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
  }
}

/** Undefined for anything but JSON. The parser's own message quotes the text, which here may hold a secret. */
export function tryParseJson(data: Uint8Array | string): Json | undefined {
  try {
    return JSON.parse(typeof data === 'string' ? data : new TextDecoder().decode(data));
  } catch {
    return undefined;
  }
}
