import { type Json, valueAt } from '../base/json.ts';

/** Undefined for anything but JSON. The parser's own message quotes the text, which here may hold a secret. */
export function parseJson(data: Buffer | string): Json | undefined {
  try {
    return JSON.parse(typeof data === 'string' ? data : new TextDecoder().decode(data));
  } catch {
    return undefined;
  }
}

export function listAt(root: unknown, ...path: string[]): Json[] {
  const value = valueAt(root, ...path);
  return Array.isArray(value) ? value : [];
}
