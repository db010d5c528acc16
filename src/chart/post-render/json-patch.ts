import { isDeepStrictEqual } from 'node:util';
import { isObject, type Json, type JsonObject, setKey, valueAt } from '../../base/json.ts';
import { patchError, within } from './error.ts';

type Pointer = string[];

export type Operation =
  | { op: 'add' | 'replace' | 'test'; path: Pointer; value: Json }
  | { op: 'remove'; path: Pointer }
  | { op: 'copy' | 'move'; path: Pointer; from: Pointer };

function parsePointer(entry: JsonObject, field: string): Pointer {
  const text = entry[field];
  if (typeof text !== 'string' || !text.startsWith('/'))
    throw patchError(`${field} must be a JSON pointer, such as /spec/replicas`);
  return text
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

function parseOperation(entry: Json): Operation {
  if (!isObject(entry)) throw patchError('must be a map with op and path');
  const { op, value } = entry;
  switch (op) {
    case 'add':
    case 'replace':
    case 'test':
      if (value === undefined) throw patchError(`${op} needs a value`);
      return { op, path: parsePointer(entry, 'path'), value };
    case 'remove':
      return { op, path: parsePointer(entry, 'path') };
    case 'copy':
    case 'move':
      return { op, path: parsePointer(entry, 'path'), from: parsePointer(entry, 'from') };
    default:
      throw patchError('op must be add, remove, replace, move, copy or test');
  }
}

export function parseJsonPatch(entries: Json[]): Operation[] {
  return entries.map((entry, index) => within(`operation ${index + 1}`, () => parseOperation(entry)));
}

const show = (path: Pointer): string =>
  path.map((step) => `/${step.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
const missing = (path: Pointer): Error => patchError(`${show(path)} does not exist`);

/** The index among `places` that a step names. kustomize counts negative ones from the end. */
function indexOf(step: string, places: number): number | undefined {
  if (!/^-?\d+$/.test(step)) return undefined;
  const index = Number(step) < 0 ? places + Number(step) : Number(step);
  return index >= 0 && index < places ? index : undefined;
}

function childOf(parent: Json | undefined, step: string): Json | undefined {
  return Array.isArray(parent) ? parent[indexOf(step, parent.length) ?? -1] : valueAt(parent, step);
}

function read(root: JsonObject, path: Pointer): Json {
  let value: Json = root;
  for (const [depth, step] of path.entries()) {
    const child = childOf(value, step);
    if (child === undefined) throw missing(path.slice(0, depth + 1));
    value = child;
  }
  return value;
}

type Edit = { kind: 'insert' | 'overwrite'; value: Json } | { kind: 'remove' };

/** A copy of `parent` with the edit made at `path`, of which `depth` steps lead to `parent`. */
function edited(parent: Json, path: Pointer, depth: number, edit: Edit): Json {
  const step = path[depth] ?? '';
  const here = path.slice(0, depth + 1);
  let change = edit;
  if (depth < path.length - 1) {
    // Patches written for kustomize count on the annotations being there, since it adds some of its own.
    const implied = edit.kind !== 'remove' && /^\/metadata\/(annotations|labels)$/.test(show(here)) ? {} : undefined;
    const child = childOf(parent, step) ?? implied;
    if (child === undefined) throw missing(here);
    change = { kind: 'overwrite', value: edited(child, path, depth + 1, edit) };
  }
  if (Array.isArray(parent)) {
    const inserts = change.kind === 'insert';
    const index = inserts && step === '-' ? parent.length : indexOf(step, parent.length + (inserts ? 1 : 0));
    if (index === undefined) throw missing(here);
    return change.kind === 'remove'
      ? parent.toSpliced(index, 1)
      : parent.toSpliced(index, inserts ? 0 : 1, change.value);
  }
  if (!isObject(parent)) throw patchError(`${show(path.slice(0, depth))} is neither a map nor a list`);
  const copy = { ...parent };
  if (change.kind !== 'remove') setKey(copy, step, change.value);
  else if (Object.hasOwn(copy, step)) delete copy[step];
  else throw missing(here);
  return copy;
}

function applyOperation(object: JsonObject, operation: Operation): JsonObject {
  const { path } = operation;
  const change = (root: JsonObject, at: Pointer, edit: Edit): JsonObject => edited(root, at, 0, edit) as JsonObject;
  switch (operation.op) {
    case 'add':
      return change(object, path, { kind: 'insert', value: operation.value });
    case 'replace':
      // RFC 6902 wants the key to exist. kustomize does not, and patches in use rely on that.
      return change(object, path, { kind: 'overwrite', value: operation.value });
    case 'remove':
      return change(object, path, { kind: 'remove' });
    case 'copy':
      return change(object, path, { kind: 'insert', value: read(object, operation.from) });
    case 'move': {
      const value = read(object, operation.from);
      return change(change(object, operation.from, { kind: 'remove' }), path, { kind: 'insert', value });
    }
    case 'test':
      if (isDeepStrictEqual(path.reduce<Json | undefined>(childOf, object) ?? null, operation.value)) return object;
      throw patchError(`${show(path)} holds another value`);
  }
}

/** The object after the operations of an RFC 6902 patch. It is not changed itself. */
export function applyJsonPatch(object: JsonObject, operations: readonly Operation[]): JsonObject {
  return operations.reduce(
    (current, operation, index) =>
      within(`operation ${index + 1} (${operation.op})`, () => applyOperation(current, operation)),
    object,
  );
}
