import { isObject, type Json, type JsonObject, setKey, textAt, valueAt } from '../../base/json.ts';
import { joinManifest, parseManifest } from '../../chart/manifest.ts';
import type { ManifestDocument, Rendered } from '../../chart/types.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import { describeRef } from '../../kube/refs.ts';
import { asKube, isEqual } from '../objects/compare.ts';
import { mountsClaim, secretsReadBy } from '../objects/kept-data.ts';
import { foldStringData } from '../objects/normalize.ts';
import { readIfServed } from '../objects/removal.ts';
import { type Target, targetsOf } from '../objects/targets.ts';
import type { ReleaseRecord, StoredHook } from '../records/record.ts';
import type { Run } from '../run.ts';
import { isSecretObject } from '../secret-values.ts';
import type { ClusterRender, RenderPass } from './with-cluster.ts';

/** A shorter value might turn up elsewhere by chance. */
const shortestUnique = 8;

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
  const guarding = new Set(users.flatMap(({ object }) => secretsReadBy(object)));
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
