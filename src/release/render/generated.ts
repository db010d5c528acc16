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

/** A render's objects by their place in the chart, since even a name may be generated. */
type Objects = Map<string, JsonObject>;

function objectsOf(
  documents: readonly ManifestDocument[],
  hooks: readonly { path: string; manifest: string }[],
): Objects {
  const ofHooks = hooks.flatMap(({ path, manifest }) =>
    parseManifest(manifest).map(({ object }) => ({ path: `hook ${path}`, object })),
  );
  const objects: Objects = new Map();
  const counts = new Map<string, number>();
  for (const { path, object } of [...documents, ...ofHooks]) {
    if (!object) continue;
    const place = `${path} ${textAt(object, 'kind')}`;
    counts.set(place, (counts.get(place) ?? 0) + 1);
    objects.set(`${place} ${counts.get(place)}`, object);
  }
  return objects;
}

const renderedObjects = ({ documents, hooks }: Rendered): Objects => objectsOf(documents, hooks);

/** Whether two values agree wherever two renders of the same inputs, `first` and `second`, do. */
function agrees(
  stored: Json | undefined,
  wanted: Json | undefined,
  first: Json | undefined,
  second: Json | undefined,
): boolean {
  if (isEqual(stored ?? null, wanted ?? null)) return true;
  const at = (value: Json | undefined, key: string): Json | undefined =>
    Array.isArray(value) ? value[Number(key)] : valueAt(value, key);
  const areLists = Array.isArray(stored) && Array.isArray(wanted) && stored.length === wanted.length;
  if (!areLists && !(isObject(stored) && isObject(wanted))) return !isEqual(first, second);
  const keys = new Set([...Object.keys(stored), ...Object.keys(wanted)]);
  return [...keys].every((key) => agrees(at(stored, key), at(wanted, key), at(first, key), at(second, key)));
}

/**
 * Whether a stored revision is what its chart renders now, passwords, certificates and times aside. Those are found by
 * rendering twice as a first install would, since a chart that looks up its own Secret generates nothing after that.
 */
export async function rendersAsStored(
  renders: ClusterRender,
  record: ReleaseRecord,
  current: Render,
): Promise<boolean> {
  const stored = objectsOf(parseManifest(record.manifest ?? ''), record.hooks ?? []);
  const matches = (wanted: Objects, first?: Objects, second?: Objects): boolean =>
    wanted.size === stored.size &&
    [...wanted].every(
      ([place, object]) =>
        stored.has(place) && agrees(stored.get(place), object, first?.get(place), second?.get(place)),
    );
  const wanted = renderedObjects(current.rendered);
  if (matches(wanted)) return true;
  const hides = ownLookups(current.rendered, record);
  const attempt = async (pass: RenderPass): Promise<Objects | undefined> => {
    // A chart may insist on its own Secret, and then there is nothing to learn from it.
    const result = await renders.render({ ...pass, hides }).catch(() => undefined);
    return result && renderedObjects(result.rendered);
  };
  const first = await attempt({ revision: 1, isUpgrade: false });
  const second = await attempt({ revision: 2, isUpgrade: false, now: new Date(Date.now() + otherTimeMs) });
  return !!first && !!second && (matches(wanted, first, second) || matches(first, first, second));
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
