import { isObject, type Json, type JsonObject, textAt, valueAt } from '../../base/json.ts';
import { joinManifest, parseManifest } from '../../chart/manifest.ts';
import type { ManifestDocument, Rendered } from '../../chart/types.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import { describeRef } from '../../kube/refs.ts';
import { isEqual } from '../objects/compare.ts';
import { mountsClaim, secretsOf } from '../objects/kept-data.ts';
import { readIfServed } from '../objects/removal.ts';
import { type Target, targetsOf } from '../objects/targets.ts';
import type { ReleaseRecord } from '../records/record.ts';
import type { Run } from '../run.ts';
import { isSecretObject } from '../secret-values.ts';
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

/** A Secret of a render, with the keys that the chart generated anew although the live Secret has them. */
export interface Regenerated {
  target: Target;
  live: JsonObject;
  keys: string[];
  /** Whether a pod that mounts a claim reads it. */
  guardsData: boolean;
}

function secretsIn(run: Run, renders: ClusterRender, rendered: Rendered): { all: Target[]; secrets: Target[] } {
  const hooks = rendered.hooks.filter(
    ({ kind, events }) => kind === 'Secret' && events.some((event) => /install|upgrade/.test(event)),
  );
  const context = { run, discovery: renders.discovery, isStored: true };
  const all = targetsOf([...hooks.flatMap(({ manifest }) => parseManifest(manifest)), ...rendered.documents], {
    ...context,
    role: 'hook',
  });
  return { all, secrets: all.filter(({ object }) => isSecretObject(object) && object.metadata.name) };
}

export async function findRegenerated(
  run: Run,
  renders: ClusterRender,
  rendered: Rendered,
  pass: RenderPass,
): Promise<Regenerated[]> {
  const hasSecrets =
    rendered.hooks.some(({ kind }) => kind === 'Secret') ||
    rendered.documents.some(({ object }) => isSecretObject(object));
  if (!hasSecrets) return [];
  const { all, secrets } = secretsIn(run, renders, rendered);
  const lives = await Promise.all(secrets.map((target) => readIfServed(run, renders.discovery, target)));
  const changing = secrets.flatMap((target, index) => {
    const live = valueAt(lives[index], 'data');
    const keys = Object.keys(live ?? {}).filter(
      (key) => (valueAt(target.object, 'data', key) ?? valueAt(live, key)) !== valueAt(live, key),
    );
    return keys.length > 0 && isObject(live) ? [{ target, live, keys }] : [];
  });
  if (changing.length === 0) return [];
  const again = secretsIn(run, renders, (await renders.render(pass)).rendered).secrets;
  const guarding = new Set(all.filter(({ object }) => mountsClaim(object)).flatMap(({ object }) => secretsOf(object)));
  return changing.flatMap(({ target, live, keys }) => {
    const twin = again.find(({ key }) => key === target.key)?.object;
    const generated = keys.filter((key) => valueAt(twin, 'data', key) !== valueAt(target.object, 'data', key));
    return generated.length > 0 ? [{ target, live, keys: generated, guardsData: guarding.has(target.key) }] : [];
  });
}

export function describeRegenerated({ target, keys }: Regenerated): string {
  return `${keys.join(', ')} in ${describeRef(target.ref)}`;
}

/** The render with the live values in place of the generated ones, so that the record holds what is really there. */
export function keepLiveValues(rendered: Rendered, regenerated: readonly Regenerated[], namespace: string): Rendered {
  const rewrite = (document: ManifestDocument): ManifestDocument => {
    const { object } = document;
    const isIt = ({ target }: Regenerated): boolean =>
      target.ref.name === textAt(object, 'metadata', 'name') &&
      target.ref.namespace === (textAt(object, 'metadata', 'namespace') || namespace);
    const found = object && isSecretObject(object) ? regenerated.find(isIt) : undefined;
    if (!object || !found) return document;
    const { stringData: _plain, ...rest } = object;
    const kept = Object.fromEntries(found.keys.map((key) => [key, found.live[key] ?? '']));
    const secret = { ...rest, data: { ...(found.target.object.data as JsonObject), ...kept } };
    return { path: document.path, object: secret, text: writeYaml(secret) };
  };
  const documents = rendered.documents.map(rewrite);
  const hooks = rendered.hooks.map((hook) => {
    const [document] = hook.kind === 'Secret' ? parseManifest(hook.manifest) : [];
    const rewritten = document && rewrite(document);
    return rewritten && rewritten !== document ? { ...hook, manifest: rewritten.text } : hook;
  });
  return { ...rendered, documents, hooks, manifest: joinManifest(documents) };
}
