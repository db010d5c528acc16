import { isObject, type Json, type JsonObject, setKey, textAt, valueAt } from '../../base/json.ts';
import { joinManifest, parseManifest } from '../../chart/manifest.ts';
import type { ManifestDocument, Rendered } from '../../chart/types.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import { describeRef } from '../../kube/refs.ts';
import { asKube, isEqual } from '../objects/compare.ts';
import { mountsClaim, secretsOf } from '../objects/kept-data.ts';
import { foldStringData } from '../objects/normalize.ts';
import { readIfServed } from '../objects/removal.ts';
import { type Target, targetsOf } from '../objects/targets.ts';
import type { ReleaseRecord, StoredHook } from '../records/record.ts';
import type { Run } from '../run.ts';
import { isSecretObject } from '../secret-values.ts';
import { ownLookups } from './digest.ts';
import type { ClusterRender, Render, RenderPass } from './with-cluster.ts';

/** A shorter value might turn up elsewhere by chance. */
const shortestUnique = 8;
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

/** A Secret of a render, with the keys that the chart generated anew although the live Secret has them. */
export interface Regenerated {
  target: Target;
  live: JsonObject;
  keys: string[];
  /** Whether a pod that mounts a claim reads it. */
  guardsData: boolean;
}

/** The documents of a manifest, and of the hooks that may be Secrets. */
function documentsOf(
  documents: readonly ManifestDocument[],
  hooks: readonly StoredHook[] | Rendered['hooks'],
): ManifestDocument[] {
  const isLasting = ({ kind, events }: (typeof hooks)[number]): boolean =>
    kind === 'Secret' && !!events?.some((event) => /install|upgrade/.test(event));
  return [...hooks.flatMap((hook) => (isLasting(hook) ? parseManifest(hook.manifest) : [])), ...documents];
}

/**
 * The live Secrets whose values a render would replace by newly generated ones. Given `deployed`, it looks only at
 * those that guard data and come back after that revision had done without them.
 */
export async function findRegenerated(
  run: Run,
  renders: ClusterRender,
  rendered: Rendered,
  pass: RenderPass,
  deployed?: ReleaseRecord,
): Promise<Regenerated[]> {
  const documents = documentsOf(rendered.documents, rendered.hooks);
  if (!documents.some(({ object }) => isSecretObject(object))) return [];
  const context = { run, discovery: renders.discovery, isStored: true, role: 'hook' } as const;
  const secretsIn = (list: ManifestDocument[]): Target[] =>
    targetsOf(list, context).filter(({ object }) => isSecretObject(object) && object.metadata.name);
  const users = targetsOf(documents, context).filter(({ object }) => mountsClaim(object));
  const guarding = new Set(users.flatMap(({ object }) => secretsOf(object)));
  let secrets = secretsIn(documents).filter(({ key }) => !deployed || guarding.has(key));
  if (deployed && secrets.length > 0) {
    const before = secretsIn(documentsOf(parseManifest(deployed.manifest ?? ''), deployed.hooks ?? []));
    secrets = secrets.filter(({ key }) => !before.some((old) => old.key === key));
  }
  const lives = await Promise.all(secrets.map(({ ref }) => readIfServed(run, ref)));
  const changing = secrets.flatMap((target, index) => {
    const live = valueAt(lives[index], 'data');
    const keys = Object.keys(live ?? {}).filter(
      (key) => (valueAt(target.object, 'data', key) ?? valueAt(live, key)) !== valueAt(live, key),
    );
    return keys.length > 0 && isObject(live) ? [{ target, live, keys }] : [];
  });
  if (changing.length === 0) return [];
  const second = (await renders.render(pass)).rendered;
  const again = secretsIn(documentsOf(second.documents, second.hooks));
  return changing.flatMap(({ target, live, keys }) => {
    const twin = again.find(({ key }) => key === target.key)?.object;
    const generated = keys.filter((key) => valueAt(twin, 'data', key) !== valueAt(target.object, 'data', key));
    return generated.length > 0 ? [{ target, live, keys: generated, guardsData: guarding.has(target.key) }] : [];
  });
}

export function describeRegenerated({ target, keys }: Regenerated): string {
  return `${keys.join(', ')} in ${describeRef(target.ref)}`;
}

/** Puts each live value wherever a text has the generated one, plainly or in base64, as in a connection string. */
function replacerOf(regenerated: readonly Regenerated[]): (value: Json) => Json {
  const plain = (encoded: string): string => Buffer.from(encoded, 'base64').toString('latin1');
  const pairs = regenerated
    .flatMap(({ target, live, keys }) =>
      keys.map((key) => [textAt(target.object, 'data', key) ?? '', textAt(live, key) ?? ''] as const),
    )
    .filter(([fresh]) => plain(fresh).length >= shortestUnique);
  const inPlain = (text: string): string =>
    pairs.reduce(
      (result, [fresh, old]) => result.replaceAll(fresh, () => old).replaceAll(plain(fresh), () => plain(old)),
      text,
    );
  const replace = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(replace);
    if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replace(item)]));
    if (typeof value !== 'string') return value;
    const decoded = /^[\w+/]+=*$/.test(value) ? plain(value) : '';
    return inPlain(decoded) === decoded ? inPlain(value) : Buffer.from(inPlain(decoded), 'latin1').toString('base64');
  };
  return replace;
}

/** The render with the live values in place of the generated ones, so that the record holds what is really there. */
export function keepLiveValues(rendered: Rendered, regenerated: readonly Regenerated[], namespace: string): Rendered {
  const replace = replacerOf(regenerated);
  const rewrite = (document: ManifestDocument): ManifestDocument => {
    if (!document.object) return document;
    const object = replace(document.object) as JsonObject;
    const isIt = ({ target }: Regenerated): boolean =>
      target.ref.name === textAt(object, 'metadata', 'name') &&
      target.ref.namespace === (textAt(object, 'metadata', 'namespace') || namespace);
    const found = isSecretObject(object) ? regenerated.find(isIt) : undefined;
    if (found) {
      foldStringData(asKube(object));
      for (const key of found.keys) setKey(object.data as JsonObject, key, found.live[key] ?? '');
    }
    return isEqual(object, document.object) ? document : { path: document.path, object, text: writeYaml(object) };
  };
  const documents = rendered.documents.map(rewrite);
  const hooks = rendered.hooks.map((hook) => {
    const [document] = parseManifest(hook.manifest);
    const rewritten = document && rewrite(document);
    return rewritten && rewritten !== document ? { ...hook, manifest: rewritten.text } : hook;
  });
  return { ...rendered, documents, hooks, manifest: joinManifest(documents), notes: replace(rendered.notes) as string };
}
