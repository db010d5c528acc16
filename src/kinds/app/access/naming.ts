import { DavitError } from '../../../base/error.ts';
import { sha256 } from '../../../source/digest.ts';
import type { AppIdentity } from '../names.ts';

/** A DNS label that starts like the parts, whatever text they are, and differs whenever they or `distinct` do. */
export function nameFrom(parts: readonly string[], distinct: unknown = null): string {
  const words =
    parts
      .join('-')
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  const start = words.join('-').slice(0, 50).replace(/-$/, '') || 'x';
  return `${start}-${sha256(JSON.stringify([parts, distinct])).slice(0, 12)}`;
}

/** One of the Platform's addresses, for an App. */
export function addressFor(template: string, { owner, zone }: Pick<AppIdentity, 'owner' | 'zone'>): string {
  return template.replaceAll('{owner}', owner).replaceAll('{zone}', zone);
}

export function invalidManifest({ rawName }: AppIdentity, fault: string): DavitError {
  return new DavitError('invalid-manifest', `OlaresManifest.yaml of ${rawName}: ${fault}`);
}
