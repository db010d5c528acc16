import { DavitError } from '../../base/error.ts';
import { type Json, mapsAt, textAt, tryParseJson, valueAt } from '../../base/json.ts';
import { fieldText } from '../../go/yaml/field-text.ts';
import { readYaml } from '../../go/yaml/read.ts';
import { chartsOf, entryOf, type IndexEntry, summarizeIndex } from '../index-summary.ts';
import type { Catalog, CatalogEntry } from './types.ts';
import { comparePackageVersions, isPrerelease } from './versions.ts';

/** What is kept of an `index.yaml`. */
export interface Listing {
  format: Catalog['format'];
  entries: CatalogEntry[];
  /** Of a Helm repository: each chart's versions, and where each is. */
  archives: [name: string, archives: { version: string; url: string }[]][];
}

type Described = IndexEntry & Pick<CatalogEntry, 'description' | 'iconUrl'>;

export function readDocument(content: Buffer, file: string): Json {
  return tryParseJson(content) ?? readYaml(content, { file });
}

function describedEntryOf(item: Json): Described[] {
  if (textAt(item, 'type') === 'library') return [];
  const more = { description: textAt(item, 'description') ?? '', iconUrl: textAt(item, 'icon') };
  return entryOf(item).map((entry) => ({ ...entry, digest: undefined, ...more }));
}

async function helmListing(index: Buffer, where: string, signal: AbortSignal): Promise<Listing> {
  const listing: Listing = { format: 'helm', entries: [], archives: [] };
  for (const [name, all] of chartsOf<Described>(await summarizeIndex(index, where, signal, describedEntryOf))) {
    all.sort((a, b) => comparePackageVersions(b.version, a.version));
    const latest = all.find(({ version }) => !isPrerelease(version)) ?? all[0];
    if (!latest) continue;
    const { description, iconUrl, version: latestVersion } = latest;
    listing.entries.push({ name, description, latestVersion, scope: 'Namespaced', iconUrl });
    listing.archives.push([name, all.map(({ version, url }) => ({ version, url }))]);
  }
  return listing;
}

export async function listingOf(index: Buffer, where: string, signal: AbortSignal): Promise<Listing> {
  // A Helm index may be too large to parse in one piece.
  if (index.includes('\nentries:')) return helmListing(index, where, signal);
  const document = readDocument(index, where);
  if (valueAt(document, 'entries') !== undefined) return helmListing(index, where, signal);
  if (valueAt(document, 'packages') === undefined)
    throw new DavitError('invalid-index', `${where} is not a catalogue's index: it has no packages and no entries`, {
      hint: 'Name the folder that holds the index.yaml of a Glasskube repository or a Helm repository.',
    });
  const entries = mapsAt(document, 'packages').map(
    (item): CatalogEntry => ({
      name: fieldText(item.name) ?? '',
      description: textAt(item, 'shortDescription') ?? '',
      latestVersion: fieldText(item.latestVersion) ?? '',
      scope: item.scope === 'Namespaced' ? 'Namespaced' : 'Cluster',
      iconUrl: textAt(item, 'iconUrl'),
    }),
  );
  return { format: 'glasskube', entries: entries.filter(({ name }) => name !== ''), archives: [] };
}
