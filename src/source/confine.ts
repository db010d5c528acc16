import { existsSync, realpathSync } from 'node:fs';
import { relative, resolve, sep } from 'node:path';
import { DavitError } from '../base/error.ts';

export function isInside(root: string, path: string): boolean {
  return relative(root, path).split(sep)[0] !== '..';
}

/** Resolves `path` against `root`, and refuses it if it, or a link on the way, leads outside. */
export function confine(root: string, path: string, rootName: string): string {
  const full = resolve(root, path);
  // The spelling is judged first, so the answer does not tell what exists outside.
  if (isInside(root, full) && (!existsSync(full) || isInside(realpathSync(root), realpathSync(full)))) return full;
  throw new DavitError('source-not-allowed', `${path} leads outside ${rootName}`);
}
