import { join, normalize } from 'node:path';
import { cacheDirectory } from '../base/directories.ts';
import { DavitError } from '../base/error.ts';
import type { Chart } from '../chart/types.ts';
import { type Access, accessTo } from './access.ts';
import { registrySource } from './argument.ts';
import { openCache } from './cache.ts';
import { createConnections } from './connections.ts';
import { createCheckouts } from './git/checkout.ts';
import { newestTag, openGitFolder, parseGitRemote, resolveCommit } from './git/git.ts';
import {
  findByAlias,
  findByUrl,
  readSavedRepositories,
  resolveHelmPaths,
  type SavedRepository,
} from './helm-settings.ts';
import { createHttpClient, maxBytes } from './http.ts';
import { checkAllowed } from './policy.ts';
import type { ChartPackage } from './provenance.ts';
import { findRegistryLogin } from './registry/logins.ts';
import { pullFromRegistry } from './registry/registry.ts';
import { downloadArchive, pullFromRepository } from './repository.ts';
import { cacheKey, fetchOnce, revalidate, type Session } from './session.ts';
import { createSharedWork } from './shared-work.ts';
import type { ChartSource, ChartStoreOptions, LoadOptions } from './types.ts';
import { describeUrl, parseUrl } from './url.ts';

type SourceWith<Field extends string> = Extract<ChartSource, Record<Field, string>>;
export type Load = LoadOptions & { signal: AbortSignal };

/** A package, and the words for it in messages. */
export type Pulled = ChartPackage & { label: string };

/** The part of a store that uses the network. */
export interface Remotes {
  fromRepository(source: SourceWith<'repository'>, load: Load): Promise<Pulled>;
  fromUrl(source: SourceWith<'url'>, load: Load): Promise<Pulled>;
  /** `use` gets the chart's folder, and a way to open that folder and others of the same commit. */
  inGit(
    source: SourceWith<'git'>,
    load: Load,
    use: (folder: string, open: (folder: string) => Promise<Chart>) => Promise<Chart>,
  ): Promise<Chart>;
  /** What `describe` makes of the files of a commit. It is cached as `purpose`, so a known commit needs no checkout. */
  fromGitTree(
    source: SourceWith<'git'>,
    load: Load,
    purpose: string,
    describe: (root: string) => Buffer,
  ): Promise<{ label: string; content: Buffer }>;
  document(url: string, load: Load): Promise<Buffer>;
  resolveAlias(repository: string): string;
  /** For plain downloads. Refuses a URL that is not allowed. */
  enter(url: URL, load: Load): { session: Session; access: Access };
}

const maxWarningsKept = 256;

export function createRemotes({ env, helmPaths, tenants, onWarning }: ChartStoreOptions, freshForMs: number): Remotes {
  const forTenants = tenants !== undefined;
  const paths = resolveHelmPaths(env, helmPaths);
  const checkouts = createCheckouts();
  const warned = new Set<string>();
  const shared = {
    env,
    forTenants,
    warn(text: string): void {
      if (warned.size >= maxWarningsKept) warned.clear();
      if (!warned.has(text)) onWarning?.(text);
      warned.add(text);
    },
    http: createHttpClient(createConnections(env, forTenants)),
    // What the user's own logins fetched is kept apart from what tenants may be served.
    cache: openCache(join(cacheDirectory(env), forTenants ? 'tenant-sources' : 'sources')),
    indexes: createSharedWork<Buffer>({ freshForMs, maxSize: 16 * 2 ** 20, sizeOf: ({ length }) => length + 1024 }),
  };
  const sessionFor = ({ signal }: Load): Session => ({
    ...shared,
    signal,
    findLogin: async (host) => (forTenants ? {} : findRegistryLogin(host, { ...paths, env, signal })),
  });
  const savedRepositories = (): SavedRepository[] => (forTenants ? [] : readSavedRepositories(paths.repositoryConfig));

  function admit(url: URL, load: Load, named?: SavedRepository): Access {
    checkAllowed(url, tenants?.allowedSources);
    const saved = named ?? (url.protocol === 'oci:' ? undefined : findByUrl(savedRepositories(), url));
    return accessTo(url, load, saved?.readOptions());
  }

  function findNamed(repository: string): SavedRepository | undefined {
    return repository.includes('://') ? undefined : findByAlias(savedRepositories(), repository);
  }

  async function fromRepository(
    { repository, name, version = '' }: SourceWith<'repository'>,
    load: Load,
  ): Promise<Pulled> {
    const withProvenance = load.keyring !== undefined;
    const named = findNamed(repository);
    const url = parseUrl(named?.url ?? repository, ['https', 'http', 'oci']);
    if (url.protocol === 'oci:') {
      url.pathname = `${url.pathname.replace(/\/$/, '')}/${name}`;
      const pulled = await pullFromRegistry(sessionFor(load), admit(url, load, named), version, withProvenance);
      return { ...pulled, label: describeUrl(url) };
    }
    const access = admit(url, load, named);
    const helmIndexFile = named && join(paths.repositoryCache, `${named.name}-index.yaml`);
    const pulled = await pullFromRepository(sessionFor(load), { access, name, version, withProvenance, helmIndexFile });
    return { ...pulled, label: `${name} from ${describeUrl(url)}` };
  }

  async function enterGit(source: SourceWith<'git'>, load: Load) {
    const session = sessionFor(load);
    const remote = parseGitRemote(source.git, load, forTenants);
    checkAllowed(remote.access.url, tenants?.allowedSources);
    const ref = source.version === undefined ? source.ref : await newestTag(session, remote, source.version);
    const commit = await resolveCommit(session, remote, ref);
    return { session, remote, commit, lease: checkouts(session, remote, commit) };
  }

  return {
    fromRepository,
    async fromUrl(source, load) {
      if (source.url.startsWith('oci://')) return fromRepository(registrySource(source.url), load);
      const access = admit(parseUrl(source.url, ['https', 'http', 'oci']), load);
      const request = { access, url: access.url, withProvenance: load.keyring !== undefined };
      return { ...(await downloadArchive(sessionFor(load), request)), label: describeUrl(access.url) };
    },
    async inGit(source, load, use) {
      if (load.keyring)
        throw new DavitError('provenance-failed', 'a chart from git cannot be verified: only archives are signed');
      const { session, remote, commit, lease } = await enterGit(source, load);
      const open = (folder: string): Promise<Chart> => openGitFolder(session, { remote, commit, lease }, folder);
      return use(normalize(`./${source.path ?? ''}`), open).finally(() => lease.release());
    },
    async fromGitTree(source, load, purpose, describe) {
      const { session, remote, commit, lease } = await enterGit(source, load);
      const key = cacheKey(remote.access, remote.address, purpose, commit, source.path ?? '');
      const making = fetchOnce(session.cache, key, async () => describe(await lease.folder()));
      return { label: describeUrl(remote.access.url), content: await making.finally(() => lease.release()) };
    },
    async document(text, load) {
      const access = admit(parseUrl(text, ['https', 'http']), load);
      return revalidate(sessionFor(load), { url: access.url, access, maxBytes: maxBytes.document, offline: false });
    },
    enter: (url, load) => ({ session: sessionFor(load), access: admit(url, load) }),
    resolveAlias: (repository) => findNamed(repository)?.url ?? repository,
  };
}
