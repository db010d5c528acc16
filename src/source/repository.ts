import { posix } from 'node:path';
import { unescape as percentDecode } from 'node:querystring';
import { DavitError } from '../base/error.ts';
import { didYouMean } from '../base/suggest.ts';
import { type Access, accessTo, forOtherService } from './access.ts';
import { registrySource } from './argument.ts';
import { sha256, verifyDigest } from './digest.ts';
import { bodyOf, maxBytes } from './http.ts';
import { chartsOf, entriesOf, type IndexEntry, summarizeIndex } from './index-summary.ts';
import type { ChartPackage } from './provenance.ts';
import { pullFromRegistry } from './registry/registry.ts';
import { cacheKey, fetchOnce, rememberingPin, revalidate, type Session } from './session.ts';
import { describeUrl, inFolder, parseUrl } from './url.ts';
import { readUserFileIfPresent } from './user-files.ts';
import { isExactVersion, pickVersion } from './versions.ts';

interface RepositoryRequest {
  access: Access;
  name: string;
  version: string;
  withProvenance: boolean;
  /** Helm's own copy of the index, as its last `repo update` left it. */
  helmIndexFile?: string;
}

const accept = 'application/gzip, application/octet-stream, */*';

/** Whoever has the bytes may have their summary, so this key needs no credentials. */
function summaryOf({ cache, signal }: Session, index: Buffer, where: string): Promise<Buffer> {
  return fetchOnce(cache, ['index summary', sha256(index)], () => summarizeIndex(index, where, signal));
}

function liveIndex(session: Session, access: Access): Promise<Buffer> {
  const url = inFolder(access.url, 'index.yaml', ['https', 'http']);
  return session.indexes(cacheKey(access).join(), session.signal, (signal) => {
    const shared = { ...session, signal };
    return revalidate(shared, {
      url,
      access,
      headers: { 'accept-encoding': 'gzip' },
      maxBytes: maxBytes.index,
      reduce: (index) => summaryOf(shared, index, describeUrl(url)),
      offline: false,
    });
  });
}

function helmIndex(session: Session, file: string): Promise<Buffer> {
  return session.indexes(file, session.signal, async (signal) => {
    const index = readUserFileIfPresent(file, "Helm's copy of the index,");
    return index ? summaryOf({ ...session, signal }, index, file) : Buffer.alloc(0);
  });
}

function pickEntry(summary: Buffer, { access, name, version }: RepositoryRequest): IndexEntry {
  const entries = entriesOf(summary, name);
  const where = describeUrl(access.url);
  if (entries.length === 0)
    throw new DavitError('chart-not-found', `there is no chart ${JSON.stringify(name)} in ${where}`, {
      hint: didYouMean(name, chartsOf(summary).keys()),
    });
  const versions = entries.map((entry) => entry.version);
  return entries[versions.indexOf(pickVersion(versions, version, `${name} in ${where}`))] as IndexEntry;
}

/** With a digest, the cache answers without a request. */
export async function downloadArchive(
  session: Session,
  request: { access: Access; url: URL; digest?: string; withProvenance: boolean },
): Promise<ChartPackage> {
  const { access, url, digest } = request;
  const download = { url, access, headers: { accept }, maxBytes: maxBytes.archive };
  const archive = digest
    ? await fetchOnce(session.cache, cacheKey(access, 'archive', digest), async () => {
        const data = bodyOf(await session.http({ ...download, signal: session.signal }));
        verifyDigest(data, digest, describeUrl(url));
        return data;
      })
    : await revalidate(session, { ...download, offline: true });
  const fileName = percentDecode(posix.basename(url.pathname));
  if (!request.withProvenance) return { archive, fileName };
  const beside = new URL(url);
  beside.pathname += '.prov';
  const provenance = await revalidate(session, {
    url: beside,
    access,
    maxBytes: maxBytes.document,
    offline: true,
  }).catch((error: unknown) =>
    error instanceof DavitError && error.code === 'source-not-found' ? undefined : Promise.reject(error),
  );
  return { archive, fileName, provenance };
}

async function downloadEntry(session: Session, request: RepositoryRequest, entry: IndexEntry): Promise<ChartPackage> {
  const { access, withProvenance } = request;
  const url = inFolder(access.url, entry.url, ['https', 'http', 'oci']);
  if (url.protocol !== 'oci:') return downloadArchive(session, { access, url, digest: entry.digest, withProvenance });

  const { repository, name, version = entry.version } = registrySource(entry.url);
  const sameService = url.host === access.url.host && (!access.plainHttp || access.url.protocol === 'http:');
  const options = sameService ? access : forOtherService(access);
  const registry = accessTo(parseUrl(`${repository}/${name}`, ['oci']), options);
  const pulled = await pullFromRegistry(session, registry, version, withProvenance);
  // Publishers list either the archive's digest or the manifest's.
  if (entry.digest && !pulled.manifestDigest.endsWith(`:${entry.digest.replace('sha256:', '')}`))
    verifyDigest(pulled.archive, entry.digest, describeUrl(url));
  return pulled;
}

export async function pullFromRepository(session: Session, request: RepositoryRequest): Promise<ChartPackage> {
  const { access, name, version, helmIndexFile } = request;
  if (helmIndexFile) {
    try {
      return await downloadEntry(session, request, pickEntry(await helmIndex(session, helmIndexFile), request));
    } catch (error) {
      // Where Helm would ask for a `repo update`, the repository is asked instead.
      const outdated = ['chart-not-found', 'version-not-found', 'source-not-found', 'digest-mismatch', 'invalid-index'];
      if (!(error instanceof DavitError && outdated.includes(error.code))) throw error;
    }
  }
  const ask = async (): Promise<IndexEntry> => pickEntry(await liveIndex(session, access), request);
  const key = cacheKey(access, 'version', name, version);
  return downloadEntry(session, request, await rememberingPin(session.cache, key, ask, () => isExactVersion(version)));
}
