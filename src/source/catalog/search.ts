import type { CatalogEntry } from './types.ts';

/** The entries whose name or description holds every word of the query. Matches in the name come first. */
export function searchEntries<Entry extends CatalogEntry>(entries: readonly Entry[], query: string): Entry[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = entries.flatMap((entry) => {
    const name = entry.name.toLowerCase();
    const elsewhere = words.filter((word) => !name.includes(word));
    const description = elsewhere.length > 0 ? entry.description.toLowerCase() : '';
    if (!elsewhere.every((word) => description.includes(word))) return [];
    return { entry, name, rank: name === words.join('-') ? -1 : elsewhere.length };
  });
  found.sort((a, b) => a.rank - b.rank || Number(a.name > b.name) - Number(a.name < b.name));
  return found.map(({ entry }) => entry);
}
