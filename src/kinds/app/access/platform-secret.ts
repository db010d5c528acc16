import { DavitError } from '../../../base/error.ts';
import type { SourceCredentials } from '../../../source/types.ts';
import { type References, readData, referenceNotFound } from '../../references.ts';

/** A server's private authority, and its token from the first of `tokenKeys` that the Secret has. */
export async function serverCredentials(
  references: References,
  secretRef: { name: string } | undefined,
  tokenKeys: readonly string[],
): Promise<SourceCredentials> {
  if (!secretRef) return {};
  const secret = `the Secret ${references.namespace}/${secretRef.name}`;
  const data = await readData(references, 'Secret', secretRef.name);
  if (!data) throw referenceNotFound(secret);
  const token = tokenKeys.map((key) => data.get(key)?.toString().trim()).find(Boolean);
  const ca = data.get('ca.crt')?.toString();
  if (token || ca) return { token, ca };
  throw new DavitError('invalid-credentials', `${secret} has none of the keys ${[...tokenKeys, 'ca.crt'].join(', ')}`);
}
