import { DavitError } from '../base/error.ts';
import { longestReleaseName, subdomainPattern } from '../base/names.ts';

/** Helm's rule: a lower-case DNS name of limited length. */
export function checkReleaseName(name: string): void {
  if (name.length <= longestReleaseName && new RegExp(`^${subdomainPattern}$`).test(name)) return;
  throw new DavitError('invalid-release-name', `${JSON.stringify(name)} is not a valid release name`, {
    hint: `Use at most ${longestReleaseName} lower-case letters, digits, "-" and ".", with a letter or digit at each end.`,
  });
}
