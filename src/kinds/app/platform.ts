import { DavitError } from '../../base/error.ts';
import type { Session } from '../../release/session.ts';
import type { PlatformResource, PlatformSpec } from '../../spec/platform.ts';
import type { Expansion } from '../expansion.ts';
import { decodeStored, Stored, storedRef } from '../stored.ts';
import type { References } from '../references.ts';

const sort = 'platform';

/** The Platform of the same run, or else the one that was last applied, by a command or by a controller. */
export async function findPlatform(name: string, references: References): Promise<PlatformSpec | undefined> {
  const { namespace, read, onData, peers = [] } = references;
  for (const { resource, references: theirs } of peers) {
    const isIt = resource.kind === 'Platform' && resource.metadata.name === name && theirs.namespace === namespace;
    if (isIt && !(resource.spec.suspend && read)) return resource.spec;
  }
  const ref = storedRef(sort, { namespace, name });
  const object = await read?.(ref);
  onData?.({ ref, key: undefined, object });
  return object && decodeStored<PlatformSpec>(object);
}

export async function requirePlatform(name: string, references: References): Promise<PlatformSpec> {
  const platform = await findPlatform(name, references);
  if (platform) return platform;
  throw new DavitError('reference-not-found', `there is no Platform ${references.namespace}/${name}`, {
    hint: references.read
      ? 'Apply it first, or in the same run.'
      : 'Without a cluster it has to be among the files: name its file with another -f.',
  });
}

/** A Platform deploys nothing. It is kept in a Secret, so that Apps find it with no file and no CRD. */
export function expandPlatform({ metadata, spec }: PlatformResource, { namespace }: References): Expansion {
  const nothing = async () => ({ releases: [] });
  const storing =
    (content: PlatformSpec | undefined) =>
    async ({ kube }: Session, { signal }: { signal?: AbortSignal }) => {
      const place = { namespace, name: metadata.name };
      if (!spec.suspend) await new Stored<PlatformSpec>(kube, sort, signal).update(place, () => content);
      return nothing();
    };
  return { nodes: [], apply: storing(spec), remove: storing(undefined), plan: nothing, planRemoval: nothing };
}

/** What a removal needs of a Platform. Variables may be secret, and change for other Apps' sake. */
export function serversOf(platform: PlatformSpec): PlatformSpec {
  return { ...platform, env: {}, envFrom: [], users: {}, trustedApps: [] };
}
