import { type Json, textAt } from '../../base/json.ts';
import type { FieldPath } from '../../spec/json-schema.ts';

const variable = /\$\{[A-Za-z_]\w*(\}|:?[=-])/;

function findIn(value: Json): FieldPath | undefined {
  if (typeof value === 'string') return variable.test(value) ? [] : undefined;
  for (const [key, item] of Object.entries(typeof value === 'object' && value ? value : {})) {
    const path = findIn(item);
    if (path) return [Array.isArray(value) ? Number(key) : key, ...path];
  }
  return undefined;
}

/** The place of the first `${NAME}` in an object, which a Flux Kustomization may fill in on the way to the cluster. */
export function findVariable(object: Json): FieldPath | undefined {
  const isExempt = ['labels', 'annotations'].some(
    (map) => textAt(object, 'metadata', map, 'kustomize.toolkit.fluxcd.io/substitute') === 'disabled',
  );
  return isExempt ? undefined : findIn(object);
}
