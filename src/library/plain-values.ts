import { DavitError } from '../base/error.ts';
import { isObject, type Json, type JsonObject, setKey } from '../base/json.ts';

/** A copy of a program's data as JSON would carry it. What JSON would silently change or lose is refused instead. */
export function plainValues(root: unknown, name: string): JsonObject {
  const trail = new Set<unknown>();
  const refuse = (path: string, problem: string): DavitError => new DavitError('invalid-values', `${path} ${problem}`);
  const copy = (value: unknown, path: string): Json => {
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
    if (typeof value === 'number' && Number.isFinite(value)) return value;
    if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value) return value;
    if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
    if (!Array.isArray(value) && Object.prototype.toString.call(value) !== '[object Object]') {
      throw refuse(path, 'must be text, a finite number, a boolean, null, an array or a plain object');
    }
    if (trail.has(value)) throw refuse(path, 'holds itself');
    trail.add(value);
    let result: Json;
    if (Array.isArray(value)) result = Array.from(value, (item, index) => copy(item, `${path}[${index}]`));
    else {
      result = {};
      for (const [key, item] of Object.entries(value as object))
        if (item !== undefined) setKey(result, key, copy(item, `${path}.${key}`));
    }
    trail.delete(value);
    return result;
  };
  const values = copy(root, name);
  if (!isObject(values)) throw refuse(name, 'must be an object');
  return values;
}
