import { posix } from 'node:path';
import { DavitError } from '../../base/error.ts';
import { isObject, type Json, type JsonObject, listAt, textAt, tryParseJson } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { parseConstraint, parseStrictVersion, parseVersion, tryParse } from '../../go/semver.ts';
import type { Access } from '../access.ts';
import { isDigest, sha256, verifyDigest } from '../digest.ts';
import { bodyOf, type HttpReply, maxBytes } from '../http.ts';
import type { ChartPackage } from '../provenance.ts';
import { cacheKey, fetchOnce, rememberingPin, type Session } from '../session.ts';
import { describeUrl, parseUrl } from '../url.ts';
import { pickVersion } from '../versions.ts';
import { connectToRegistry, type RegistryClient } from './client.ts';

/** The digests in one manifest. */
interface Artifact {
  manifest: string;
  chart: string;
  provenance?: string;
  version?: string;
}

const manifestTypes = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join(', ');
const chartTypes = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];
const provenanceTypes = ['application/vnd.cncf.helm.chart.provenance.v1.prov'];
const repositoryPath = /^(\/[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*)+$/;
const tagPattern = /^\w[\w.+-]{0,127}$/;
const maxTagPages = 1000;
const maxTags = 200_000;
const maxIndexEntries = 32;

/** The target of the link whose relations include `next`, by RFC 8288. */
export function nextLink(header: string): string | undefined {
  for (const [, target, parameters = ''] of header.matchAll(/<([^<>]*)>((?:[^",<]|"(?:[^"\\]|\\.)*")*)/g)) {
    const fields = Array.from(parameters.matchAll(/;\s*([\w*-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s;]*))/g));
    const [, , quoted, bare] = fields.find(([, name]) => name?.toLowerCase() === 'rel') ?? [];
    if ((quoted ?? bare)?.toLowerCase().split(/\s+/).includes('next')) return target;
  }
  return undefined;
}

/** The JSON object in a reply. A login page or an empty reply must not pass for a repository without charts. */
function documentIn(reply: HttpReply): JsonObject {
  const document = tryParseJson(bodyOf(reply));
  if (isObject(document)) return document;
  throw new DavitError('source-failed', `${describeUrl(reply.url)} did not answer as an OCI registry does`, {
    hint: 'Check the address, and whether a login page or a proxy stands in front of it.',
  });
}

/** The chart versions among the tags. A tag cannot hold a `+`, so Helm writes `_` for it. */
async function listVersions(client: RegistryClient, chart: string): Promise<string[]> {
  const versions: string[] = [];
  let url = new URL('tags/list', client.base);
  for (let page = 0; page < maxTagPages && versions.length < maxTags; page++) {
    const reply = await client.get(url, maxBytes.document);
    for (const tag of listAt(documentIn(reply), 'tags')) {
      const version = typeof tag === 'string' && tryParse(parseStrictVersion, tag.replaceAll('_', '+'));
      if (version) versions.push(version.original);
    }
    const next = nextLink(String(reply.headers.link));
    if (!next) return versions;
    url = parseUrl(next, ['https', 'http'], reply.url);
  }
  throw new DavitError('download-too-large', `the tags of ${chart} do not end`, { hint: 'Give an exact version.' });
}

function layerDigest(manifest: Json | undefined, types: string[]): string | undefined {
  const layer = listAt(manifest, 'layers').find((one) => types.includes(textAt(one, 'mediaType') ?? ''));
  const digest = textAt(layer, 'digest');
  return digest && isDigest(digest) ? digest : undefined;
}

async function fetchManifest(
  client: RegistryClient,
  chart: string,
  reference: string,
): Promise<{ manifest: JsonObject; body: Buffer }> {
  const url = new URL(`manifests/${reference.replaceAll('+', '_')}`, client.base);
  const reply = await client.get(url, maxBytes.document, manifestTypes);
  if (reply.status === 404) {
    const hint = "Check the chart's name and its version. Some registries also hide what the login may not see.";
    throw new DavitError('version-not-found', `${chart} has no version ${reference}`, { hint });
  }
  const body = bodyOf(reply);
  const expected = isDigest(reference) ? reference : String(reply.headers['docker-content-digest']);
  if (isDigest(expected)) verifyDigest(body, expected, `the manifest of ${chart}`);
  const manifest = documentIn(reply);
  // One document that can be read as two types would let a digest stand for two charts.
  const stated = textAt(manifest, 'mediaType')?.toLowerCase();
  const served = reply.headers['content-type']?.replace(/\s*;.*/, '').toLowerCase();
  if (stated && served && stated !== served)
    throw new DavitError('source-failed', `the manifest of ${chart} is served as another type than it says it is`);
  return { manifest, body };
}

/** An index may hold the chart beside images and signatures. Anything else stands for itself. */
async function chartManifestIn(client: RegistryClient, chart: string, top: JsonObject): Promise<Json | undefined> {
  const digests = new Set(listAt(top, 'manifests').map((entry) => textAt(entry, 'digest') ?? ''));
  if (digests.size === 0) return top;
  if (digests.size > maxIndexEntries)
    throw new DavitError('download-too-large', `the index of ${chart} has more than ${maxIndexEntries} entries`);
  const entries = await mapLimited([...digests].filter(isDigest), 4, (digest) => fetchManifest(client, chart, digest));
  const charts = entries.map(({ manifest }) => manifest).filter((manifest) => layerDigest(manifest, chartTypes));
  if (new Set(charts.map((manifest) => layerDigest(manifest, chartTypes))).size <= 1) return charts[0];
  throw new DavitError('not-a-chart', `${chart} is an index of several charts`, {
    hint: "Give the digest of one chart's manifest as the version.",
  });
}

async function fetchArtifact(client: RegistryClient, chart: string, reference: string): Promise<Artifact> {
  const { manifest: top, body } = await fetchManifest(client, chart, reference);
  const manifest = await chartManifestIn(client, chart, top);
  const chartLayer = layerDigest(manifest, chartTypes);
  if (!chartLayer)
    throw new DavitError('not-a-chart', `${chart} at ${reference} is not a Helm chart: it has no chart layer`);
  return {
    manifest: `sha256:${sha256(body)}`,
    chart: chartLayer,
    provenance: layerDigest(manifest, provenanceTypes),
    version: isDigest(reference) ? undefined : reference.replaceAll('_', '+'),
  };
}

/** As in Helm, whatever parses as a version is a tag, even `1.2`. So is a word that is no range, such as `latest`. */
function isTag(wanted: string): boolean {
  return (
    tagPattern.test(wanted) && (tryParse(parseVersion, wanted) !== undefined || !tryParse(parseConstraint, wanted))
  );
}

async function resolveArtifact(
  session: Session,
  access: Access,
  client: RegistryClient,
  wanted: string,
): Promise<Artifact> {
  const chart = describeUrl(access.url);
  const [, tag = '', digest] = /^(?:([^@]*)@)?(sha\d+:.*)$/.exec(wanted) ?? [];
  if (digest === undefined) {
    const reference = isTag(wanted) ? wanted : pickVersion(await listVersions(client, chart), wanted, chart);
    const ask = (): Promise<Artifact> => fetchArtifact(client, chart, reference);
    return rememberingPin(session.cache, cacheKey(access, 'tag', reference), ask, () => true);
  }
  if (!isDigest(digest) || (tag && !tagPattern.test(tag)))
    throw new DavitError(
      'invalid-source',
      `${chart}: ${JSON.stringify(wanted)} is not a digest, or a tag and a digest`,
    );
  const data = await fetchOnce(session.cache, cacheKey(access, 'manifest', wanted), async () => {
    const artifact = await fetchArtifact(client, chart, digest);
    // A tag beside a digest may be gone, but must not say something else.
    const tagged = tag && (await fetchArtifact(client, chart, tag).catch(() => undefined));
    if (tagged && tagged.manifest !== artifact.manifest)
      throw new DavitError('digest-mismatch', `${chart}:${tag} has the digest ${tagged.manifest}, not ${digest}`);
    return Buffer.from(JSON.stringify(artifact));
  });
  return JSON.parse(data.toString());
}

/** `access.url` is `oci://host/path/name`. `wanted` is a tag, a range, a digest, `tag@digest`, or empty. */
export async function pullFromRegistry(
  session: Session,
  access: Access,
  wanted: string,
  withProvenance: boolean,
): Promise<ChartPackage & { manifestDigest: string }> {
  const chart = describeUrl(access.url);
  if (access.url.pathname.length > 256 || !repositoryPath.test(access.url.pathname))
    throw new DavitError('invalid-source', `${chart} is not a repository name that a registry accepts`, {
      hint: 'It may hold lower-case letters, digits, and . _ - / between them. The version goes in a field of its own.',
    });
  const client = connectToRegistry(session, access);
  const artifact = await resolveArtifact(session, access, client, wanted);
  const blob = (digest: string, limit: number): Promise<Buffer> =>
    fetchOnce(session.cache, cacheKey(access, 'blob', digest), async () => {
      const data = bodyOf(await client.get(new URL(`blobs/${digest}`, client.base), limit));
      verifyDigest(data, digest, `a layer of ${chart}`);
      return data;
    });
  return {
    archive: await blob(artifact.chart, maxBytes.archive),
    fileName: artifact.version && `${posix.basename(access.url.pathname)}-${artifact.version}.tgz`,
    provenance: withProvenance && artifact.provenance ? await blob(artifact.provenance, maxBytes.document) : undefined,
    manifestDigest: artifact.manifest,
  };
}
