import { realpath } from 'node:fs/promises';
import { relative, resolve, sep } from 'node:path';
import { DavitError } from '../base/error.ts';

function isInside(root: string, path: string): boolean {
  return relative(root, path).split(sep)[0] !== '..';
}

/** Resolves `path` against `root`, and refuses it if it, or a link on the way, leads outside. */
export async function confine(root: string, path: string, rootName: string): Promise<string> {
  const full = resolve(root, path);
  const real = isInside(root, full) ? await realpath(full).catch(() => full) : undefined;
  if (real && (real === full || isInside(await realpath(root), real))) return full;
  throw new DavitError('source-not-allowed', `${path} leads outside ${rootName}`);
}
