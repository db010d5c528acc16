import { isObject, type Json, type JsonObject, textAt, valueAt } from '../../base/json.ts';
import { parseManifest } from '../../chart/manifest.ts';
import type { ManifestDocument } from '../../chart/types.ts';
import { isEqual } from '../objects/compare.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { ownLookups } from './digest.ts';
import type { ClusterRender, Render, RenderPass } from './with-cluster.ts';

/** Moves every part of a date: a year, a month, a day, an hour, a minute and a second. */
const otherTimeMs = (((398 * 24 + 1) * 60 + 1) * 60 + 1) * 1000;

/** A render's objects by their place among those of their kind, since even a name may be generated. */
type Objects = Map<string, JsonObject>;

/** Flux adds labels of its own after rendering. They are no reason for a new revision. */
function withoutFluxLabels(object: JsonObject): JsonObject {
  const { labels, ...metadata } = isObject(object.metadata) ? object.metadata : {};
  const own = Object.entries(labels ?? {}).filter(([key]) => !key.startsWith('helm.toolkit.fluxcd.io/'));
  return { ...object, metadata: { ...metadata, labels: Object.fromEntries(own) } };
}

function objectsOf(documents: readonly ManifestDocument[], hooks: readonly { manifest: string }[]): Objects {
  const objects: Objects = new Map();
  const counts = new Map<string, number>();
  const add = (role: string, { object }: ManifestDocument): void => {
    if (!object) return;
    const group = `${role} ${textAt(object, 'kind')}`;
    counts.set(group, (counts.get(group) ?? 0) + 1);
    objects.set(`${group} ${counts.get(group)}`, withoutFluxLabels(object));
  };
  for (const document of documents) add('object', document);
  for (const { manifest } of hooks) for (const document of parseManifest(manifest)) add('hook', document);
  return objects;
}

const renderedObjects = ({ rendered }: Render): Objects => objectsOf(rendered.documents, rendered.hooks);

/** Whether two values agree wherever two renders of the same inputs, `first` and `second`, do. */
function agrees(
  stored: Json | undefined,
  wanted: Json | undefined,
  first: Json | undefined,
  second: Json | undefined,
): boolean {
  if (isEqual(stored ?? null, wanted ?? null)) return true;
  // Helm 3 and 4 differ in the blank space that they leave at the end of a document's last block of text.
  if (typeof stored === 'string' && typeof wanted === 'string' && stored.trimEnd() === wanted.trimEnd()) return true;
  const at = (value: Json | undefined, key: string): Json | undefined =>
    Array.isArray(value) ? value[Number(key)] : valueAt(value, key);
  const areLists = Array.isArray(stored) && Array.isArray(wanted) && stored.length === wanted.length;
  if (!areLists && !(isObject(stored) && isObject(wanted))) return !isEqual(first, second);
  const keys = new Set([...Object.keys(stored), ...Object.keys(wanted)]);
  return [...keys].every((key) => agrees(at(stored, key), at(wanted, key), at(first, key), at(second, key)));
}

/**
 * Renders a stored revision again, and gives that render if the two agree, passwords, certificates and times aside.
 * Those are found by rendering twice as a first install would, since a chart that looks up its own Secret generates
 * nothing after that.
 */
export async function renderAsStored(renders: ClusterRender, record: ReleaseRecord): Promise<Render | undefined> {
  // A chart may refuse an upgrade that does not name its passwords, or insist on its own Secret.
  const attempt = (pass: RenderPass): Promise<Render | undefined> => renders.render(pass).catch(() => undefined);
  const revision = record.version;
  const asUpgrade = revision > 1 ? await attempt({ revision, isUpgrade: true }) : undefined;
  const current = asUpgrade ?? (await attempt({ revision, isUpgrade: false }));
  if (!current) return undefined;
  const stored = objectsOf(parseManifest(record.manifest ?? ''), record.hooks ?? []);
  const matches = (wanted: Objects, first?: Objects, second?: Objects): boolean =>
    wanted.size === stored.size &&
    [...wanted].every(
      ([place, object]) =>
        stored.has(place) && agrees(stored.get(place), object, first?.get(place), second?.get(place)),
    );
  const wanted = renderedObjects(current);
  if (matches(wanted)) return current;
  const hides = ownLookups(current.rendered, record);
  const early = await attempt({ revision: 1, isUpgrade: false, hides });
  const late = await attempt({ revision: 2, isUpgrade: false, hides, now: new Date(Date.now() + otherTimeMs) });
  if (!early || !late) return undefined;
  const [first, second] = [renderedObjects(early), renderedObjects(late)];
  return matches(wanted, first, second) || matches(first, first, second) ? current : undefined;
}
