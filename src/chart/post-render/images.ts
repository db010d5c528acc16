import { isObject, type Json, type JsonObject, valueAt } from '../../base/json.ts';
import { within } from './error.ts';
import { liveOnes, type Step } from './patches.ts';
import { fullMatcher } from './target.ts';
import type { ImageOverride } from './types.ts';

type Rewrite = (image: string) => string;

/** A colon before the last slash belongs to the registry's port. */
function splitImage(image: string): { name: string; tag: string | undefined; digest: string | undefined } {
  const [tagged = '', digest] = image.split('@');
  const colon = tagged.lastIndexOf(':');
  if (colon <= tagged.lastIndexOf('/')) return { name: tagged, tag: undefined, digest };
  return { name: tagged.slice(0, colon), tag: tagged.slice(colon + 1), digest };
}

function rewriteEntry(list: string, entry: Json, rewrite: Rewrite): Json {
  if (!isObject(entry)) return entry;
  const { image } = entry;
  if (list !== 'volumes') return typeof image === 'string' ? { ...entry, image: rewrite(image) } : entry;
  if (!isObject(image) || typeof image.reference !== 'string') return entry;
  return { ...entry, image: { ...image, reference: rewrite(image.reference) } };
}

const listsWithImages = new Set(['containers', 'initContainers', 'volumes']);

/** Looks at any depth, because custom resources keep their pod templates wherever they like. */
function rewriteImages(value: Json, rewrite: Rewrite): Json {
  if (Array.isArray(value)) return value.map((item) => rewriteImages(item, rewrite));
  if (!isObject(value)) return value;
  const fields = Object.entries(value).map(([key, field]) => {
    const inner = rewriteImages(field, rewrite);
    const holdsImages = Array.isArray(inner) && listsWithImages.has(key);
    return [key, holdsImages ? inner.map((entry) => rewriteEntry(key, entry, rewrite)) : inner];
  });
  return Object.fromEntries(fields);
}

export function compileImageOverride(override: ImageOverride): Step {
  const matches = within('name', () => fullMatcher(override.name));
  return (subjects) => {
    let found = false;
    const rewrite: Rewrite = (image) => {
      const old = splitImage(image);
      const tagged = image.split('@')[0] ?? '';
      if (![old.name, tagged, image].some(matches)) return image;
      found = true;
      // An old digest would win over a new tag, and an old tag would misname a new digest.
      const { tag, digest } =
        override.newTag || override.digest ? { tag: override.newTag, digest: override.digest } : old;
      return `${override.newName || old.name}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
    };
    for (const subject of liveOnes(subjects)) {
      // The examples and defaults in a CRD's schema are not containers.
      if (valueAt(subject.current, 'kind') !== 'CustomResourceDefinition')
        subject.current = rewriteImages(subject.current, rewrite) as JsonObject;
    }
    return found;
  };
}
