import { createHash } from 'node:crypto';
import { longestReleaseName } from '../base/names.ts';

/** A name that is too long for a release, shortened as by Flux, which also runs Glasskube's releases. */
export function fluxReleaseName(name: string): string {
  if (name.length <= longestReleaseName) return name;
  return `${name.slice(0, 40)}-${createHash('sha256').update(name).digest('hex').slice(0, 12)}`;
}
