import { DavitError } from '../base/error.ts';

const MAX_LENGTH = 53;

/** Helm's rule: a lower-case DNS name, short enough to leave room for the suffixes that charts add. */
export function checkReleaseName(name: string): void {
  if (name.length <= MAX_LENGTH && name.split('.').every((label) => /^[a-z\d]([-a-z\d]*[a-z\d])?$/.test(label))) return;
  throw new DavitError('invalid-release-name', `${JSON.stringify(name)} is not a valid release name`, {
    hint: `Use at most ${MAX_LENGTH} lower-case letters, digits, "-" and ".", with a letter or digit at each end.`,
  });
}
