// The rules for names that Kubernetes and Helm set.

export const labelPattern = '[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?';
export const subdomainPattern = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*';
/** Leaves room for the suffixes that charts add. */
export const longestReleaseName = 53;

/** DNS labels in either case, with no dot at the end. */
export function isDomainName(text: string): boolean {
  const label = new RegExp(`^${labelPattern}$`, 'i');
  return text.length <= 253 && text.split('.').every((part) => label.test(part));
}

/** The core group is the empty string. */
export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}
