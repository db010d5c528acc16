import { remembered } from '../base/once.ts';

const loaded = new Map<string, unknown>();

/** A package that stays out of the bundles, since few charts need it and every start would pay for it. */
export function loadPackage(name: 'bcryptjs' | 're2js'): unknown {
  return remembered(loaded, name, () => process.getBuiltinModule('node:module').createRequire(import.meta.url)(name));
}
