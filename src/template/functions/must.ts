import type { FunctionTable } from '../../go/function.ts';

/** Adds `mustFirst` for `first`, and so on. Go's two forms differ only in how they fail, which a template cannot see. */
export function withMustForms(functions: FunctionTable): FunctionTable {
  const all = { ...functions };
  for (const [name, definition] of Object.entries(functions)) {
    all[`must${name.charAt(0).toUpperCase()}${name.slice(1)}`] = definition;
  }
  return all;
}
