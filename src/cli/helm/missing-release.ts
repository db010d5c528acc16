import { DavitError } from '../../base/error.ts';
import { suggest } from '../../base/suggest.ts';
import type { Kube } from '../../kube/types.ts';
import { findReleases } from '../../release/inspect/list.ts';

/** Undefined if nothing is near, or if the release is there and lacks something else. */
async function likelyMeaning(kube: Kube, name: string): Promise<string | undefined> {
  const signal = AbortSignal.timeout(3000);
  const here = (await findReleases(kube, { namespace: kube.namespace, signal })).map((release) => release.name);
  if (here.includes(name)) return undefined;
  const selection = { apiVersion: 'v1', kind: 'Secret', labelSelector: `owner=helm,name=${name}`, metadataOnly: true };
  // Most users may not look into other namespaces.
  const { items } = await kube.list(selection, { signal }).catch(() => ({ items: [] }));
  const homes = [...new Set(items.map(({ metadata }) => `-n ${metadata.namespace}`))].slice(0, 3);
  const near = suggest(name, here);
  const meanings = [...(near ? [near] : []), ...homes.map((flag) => `${name} ${flag}`)];
  return meanings.length > 0 ? `Did you mean ${meanings.join(', or ')}?` : undefined;
}

/** The same error, with the release that the user most likely meant. */
export async function withSuggestion(error: DavitError, kube: Kube, name: string): Promise<DavitError> {
  const meaning = await likelyMeaning(kube, name).catch(() => undefined);
  if (!meaning) return error;
  return new DavitError(error.code, error.message, { hint: [meaning, error.hint].filter(Boolean).join('\n') });
}
