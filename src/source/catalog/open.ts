import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import { DavitError } from '../../base/error.ts';
import { mapsAt, valueAt } from '../../base/json.ts';
import { suggest } from '../../base/suggest.ts';
import { fieldText } from '../../go/yaml/field-text.ts';
import { confine } from '../confine.ts';
import { sha256 } from '../digest.ts';
import { maxBytes } from '../http.ts';
import type { Load, Remotes } from '../remote.ts';
import { cacheKey, fetchOnce, revalidate } from '../session.ts';
import type { ChartStore } from '../types.ts';
import { describeUrl, inFolder, parseUrl } from '../url.ts';
import { readUserFile } from '../user-files.ts';
import type { Definition } from './definition.ts';
import { type Listing, listingOf, readDocument } from './listing.ts';
import type { Catalog, CatalogEntry, CatalogFiles, CatalogSource } from './types.ts';
import { newestFirst } from './versions.ts';

/** What a chart store lends to its catalogues, so that they obey the same limits. */
export interface CatalogHost {
  store: ChartStore;
  remotes(): Promise<Remotes>;
  localPath: (path: string) => string;
}

/** As in `https://host/apps.git#main:folder`. */
const gitAddress = /^(git\+\w+|git|ssh|file):\/\/|^[\w.-]+@[\w.-]+:|\.git\/?(#|$)/;
const schemes = ['https', 'http'];

function folderFiles({ store, localPath }: CatalogHost, given: string, { signal }: Load): CatalogFiles {
  const locate = (path: string): string => confine(localPath(given), path, `the catalogue ${given}`);
  return {
    label: given,
    async read(path, { reduce } = {}) {
      const content = readUserFile(locate(path), "the catalogue's file");
      return reduce ? reduce(content) : content;
    },
    chart: (_name, _version, archive) =>
      store.load(URL.canParse(archive) ? { url: archive } : { path: locate(archive) }, { signal }),
  };
}

async function download(
  host: CatalogHost,
  { url, home, load }: { url: URL; home: URL; load: Load },
  { reduce, digest }: Parameters<CatalogFiles['read']>[1] = {},
): Promise<Buffer> {
  const remotes = await host.remotes();
  const { session, access } = remotes.enter(home, load);
  // A relative path may climb out of the allowed sources.
  remotes.enter(url, load);
  const pinned = (hash: string) => cacheKey(access, 'manifest', url.href, hash);
  const headers = { 'accept-encoding': 'gzip' };
  const limit = reduce ? maxBytes.index : maxBytes.archive;
  const fetch = (): Promise<Buffer> =>
    revalidate(session, { url, access, headers, maxBytes: limit, reduce, keptAs: 'catalogue', offline: true });
  if (!digest) return fetch();
  return fetchOnce(session.cache, pinned(digest), async () => {
    const content = await fetch();
    if (sha256(content) === digest) return content;
    throw new DavitError('digest-mismatch', `${describeUrl(url)} has changed since this version was installed`, {
      hint: 'Ask its publisher. `davit update` takes the new content.',
    });
  });
}

function remoteFiles(host: CatalogHost, address: string, load: Load): CatalogFiles {
  const home = parseUrl(address, schemes);
  return {
    label: describeUrl(home),
    read(path, options) {
      const url = inFolder(home, path, schemes);
      [url.username, url.password] = ['', ''];
      return download(host, { url, home, load }, options);
    },
    chart: (name, version) => host.store.load({ repository: address, name, version }, load),
  };
}

export function findEntry({ entries, label }: Pick<Catalog, 'entries' | 'label'>, name: string): CatalogEntry {
  const entry = entries.find((candidate) => candidate.name === name);
  if (entry) return entry;
  const likely = suggest(
    name,
    entries.map((candidate) => candidate.name),
  );
  throw new DavitError('package-not-found', `there is no package ${JSON.stringify(name)} in ${label}`, {
    hint: likely ? `Did you mean ${likely}?` : '`davit search` lists what it has.',
  });
}

/** A name or a version as one step of a path. */
function step(text: string): string {
  if (/^\w[\w.+-]*$/.test(text)) return text;
  throw new DavitError('invalid-package', `${JSON.stringify(text)} cannot be the name or version of a package`);
}

async function parse(content: unknown, version: string, where: string): Promise<Definition> {
  return (await import('./definition.ts')).parseDefinition(content, version, where);
}

type Methods = Omit<Catalog, 'label' | 'format' | 'entries'>;

function glasskubeMethods(host: CatalogHost, files: CatalogFiles, { entries }: Listing, load: Load): Methods {
  const read = async (path: string) => readDocument(await files.read(path), `${path} of ${files.label}`);
  // The catalogue's credentials are for its own files alone.
  const anonymous = { signal: load.signal };
  return {
    async versions(name) {
      const { latestVersion } = findEntry({ entries, label: files.label }, name);
      const document = await read(`${step(name)}/versions.yaml`);
      const all = mapsAt(document, 'versions').flatMap(({ version }) => fieldText(version) || []);
      return { latest: fieldText(valueAt(document, 'latestVersion')) || latestVersion, all: newestFirst(all) };
    },
    async definition(name, version) {
      const path = `${step(name)}/${step(version)}/package.yaml`;
      return { ...(await parse(await read(path), version, `${path} of ${files.label}`)), name };
    },
    chart: (_, { repository, name, version }) =>
      host.store.load({ repository: parseUrl(repository, [...schemes, 'oci']).href, name, version }, anonymous),
    async manifest({ name, version }, address, digest) {
      if (!URL.canParse(address)) return files.read(posix.join(step(name), step(version), address), { digest });
      const url = parseUrl(address, schemes);
      return download(host, { url, home: url, load: anonymous }, { digest });
    },
  };
}

function helmMethods(files: CatalogFiles, { entries, archives }: Listing): Methods {
  const entryOf = (name: string): CatalogEntry => findEntry({ entries, label: files.label }, name);
  const archivesOf = (name: string) => archives.find(([chart]) => chart === name)?.[1] ?? [];
  return {
    versions: async (name) => ({
      latest: entryOf(name).latestVersion,
      all: archivesOf(name).map(({ version }) => version),
    }),
    async definition(name, version) {
      const { description: shortDescription, iconUrl, scope } = entryOf(name);
      const helm = { repositoryUrl: files.label, chartName: name, chartVersion: version };
      return parse({ name, shortDescription, iconUrl, scope, helm }, version, `${name} of ${files.label}`);
    },
    chart: (_, { name, version }) =>
      files.chart(name, version, archivesOf(name).find((archive) => archive.version === version)?.url ?? ''),
    manifest: (_, address) => files.read(address),
  };
}

export async function openCatalog(host: CatalogHost, source: CatalogSource, load: Load): Promise<Catalog> {
  const mayHoldApps =
    'url' in source ? gitAddress.test(source.url) : !existsSync(join(host.localPath(source.path), 'index.yaml'));
  const apps = mayHoldApps && (await (await import('./olares.ts')).openApps(host, source, load));
  if (apps) return apps;
  const files = 'url' in source ? remoteFiles(host, source.url, load) : folderFiles(host, source.path, load);
  const reduce = async (index: Buffer): Promise<Buffer> =>
    Buffer.from(JSON.stringify(await listingOf(index, `index.yaml of ${files.label}`, load.signal)));
  const listing: Listing = JSON.parse((await files.read('index.yaml', { reduce })).toString());
  const { format, entries } = listing;
  const methods = format === 'helm' ? helmMethods(files, listing) : glasskubeMethods(host, files, listing, load);
  return { label: files.label, format, entries, ...methods };
}
