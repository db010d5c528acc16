import { isObject, type Json, type JsonObject, mapsAt, setKey, valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { parseManifest } from '../../chart/manifest.ts';
import type { LookupQuery, ManifestDocument } from '../../chart/types.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { Kube, KubeObject } from '../../kube/types.ts';
import { type LoadedRevision, type ReleaseRecord, type StoredFile, withInfo } from '../records/record.ts';
import { maskText } from '../mask-text.ts';
import { isSecretObject, SecretValues } from '../secret-values.ts';

/** A stored revision, or one that a dry run has made. */
export type ShownRevision = Pick<LoadedRevision, 'record' | 'state'>;

const stockDescription =
  /^((Install|Upgrade|Uninstallation) complete|Rollback to \d+|Initial install underway|Preparing upgrade|)$/;

/** Any other description is the user's, or quotes a failure, and so may hold a secret value. */
export function isStockDescription(description = ''): boolean {
  return stockDescription.test(description);
}

function withItems(object: JsonObject): JsonObject[] {
  return [object, ...mapsAt(object, 'items').flatMap(withItems)];
}

/** The objects of a stored manifest, with the items of each list. */
export function manifestObjects(manifest: string): JsonObject[] {
  return parseManifest(manifest).flatMap(({ object }) => (object ? withItems(object) : []));
}

const parsed = new WeakMap<object, { manifest: string; objects: readonly JsonObject[] }>();

/** Those of a record or a hook. Its text is parsed once, so they must not be changed. */
export function objectsIn(holder: { manifest?: string }): readonly JsonObject[] {
  const { manifest = '' } = holder;
  const known = parsed.get(holder);
  if (known?.manifest === manifest) return known.objects;
  const objects = manifestObjects(manifest);
  parsed.set(holder, { manifest, objects });
  return objects;
}

async function lookedUp(kube: Kube, { apiVersion, kind, namespace, name }: LookupQuery): Promise<KubeObject[]> {
  try {
    if (!name) return (await kube.list({ apiVersion, kind, namespace })).items;
    const secret = namespace ? await kube.get({ apiVersion, kind, namespace, name }) : undefined;
    return secret ? [secret] : [];
  } catch (error) {
    if (hasStatus(error, 403)) return [];
    throw error;
  }
}

/** The secret values of some revisions of one release. With `kube`, also those of the Secrets that its chart read. */
export async function secretsOf(
  revisions: readonly ShownRevision[],
  kube: Kube | undefined,
  secrets = new SecretValues(revisions.flatMap(({ record }) => [record.name, record.namespace])),
): Promise<SecretValues> {
  for (const { record, state } of revisions) {
    secrets.addValues(record.config, state.secretPaths);
    for (const object of [record, ...(record.hooks ?? [])].flatMap(objectsIn)) secrets.addObject(object);
  }
  const lookups = revisions.flatMap(({ state }) => state.digest?.lookups ?? []).filter(isSecretObject);
  const distinct = [...new Map(lookups.map((query) => [`${query.namespace}/${query.name}`, query])).values()];
  const found = kube ? await mapLimited(distinct, 8, (query) => lookedUp(kube, query)) : [];
  for (const secret of found.flat()) secrets.addObject(secret);
  return secrets;
}

function blanked(value: Json): Json {
  return isObject(value)
    ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, blanked(item)]))
    : maskText;
}

/** Hides a Secret's content by its place, which also catches the values too short to be searched for. */
export function blankSecrets(object: JsonObject): JsonObject {
  if (Array.isArray(object.items))
    return { ...object, items: object.items.map((item) => (isObject(item) ? blankSecrets(item) : item)) };
  if (!isSecretObject(object)) return object;
  const lastApplied = ['metadata', 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'];
  return [['data'], ['stringData'], lastApplied].reduce(blankAt, object);
}

function blankAt(values: JsonObject, [key, ...below]: readonly string[]): JsonObject {
  if (key === undefined) return blanked(values) as JsonObject;
  const value = valueAt(values, key) ?? null;
  if (value === null) return values;
  const copy = { ...values };
  setKey(copy, key, isObject(value) ? blankAt(value, below) : maskText);
  return copy;
}

function maskDocument({ text, object }: ManifestDocument, secrets: SecretValues, hidesSecrets = false): string {
  if (!object) return secrets.mask(text);
  if (hidesSecrets && isSecretObject(object)) return '# HIDDEN: The Secret output has been suppressed';
  const masked = writeYaml(secrets.maskJson(blankSecrets(object)));
  // The text may fold or escape a value past recognition, so a document that holds one is written anew.
  return masked === writeYaml(object) ? secrets.mask(text) : masked.trimEnd();
}

function maskManifest(manifest: string, secrets: SecretValues, hidesSecrets: boolean | undefined): string {
  const documents = parseManifest(manifest);
  const texts = documents.map((document) => maskDocument(document, secrets, hidesSecrets));
  if (documents.every(({ text }, index) => text === texts[index])) return manifest;
  // A hook has no heading, and a post-renderer may have dropped the others'.
  const heading = (path: string, index: number): string =>
    path ? `---\n# Source: ${path}\n` : index > 0 ? '---\n' : '';
  return documents.map(({ path }, index) => `${heading(path, index)}${texts[index]}\n`).join('');
}

function maskFile(file: StoredFile, secrets: SecretValues): StoredFile {
  const text = Buffer.from(file.data ?? '', 'base64').toString();
  const masked = secrets.mask(text);
  return masked === text ? file : { ...file, data: Buffer.from(masked).toString('base64') };
}

/** Masks the description and the notes only, for an output that shows no more. */
export function maskInfo(record: ReleaseRecord, secrets: SecretValues): ReleaseRecord {
  const { description = '', notes } = record.info;
  return withInfo(record, {
    description: isStockDescription(description) ? description : secrets.mask(description),
    notes: notes && secrets.mask(notes),
  });
}

/** The record with no secret value left in it. With `hideSecret`, a comment takes the place of each Secret. */
export function maskRecord(
  { record, state }: ShownRevision,
  secrets: SecretValues,
  { hideSecret }: { hideSecret?: boolean } = {},
): ReleaseRecord {
  const { chart, config, manifest, hooks } = record;
  const maskValues = (values: JsonObject): JsonObject =>
    secrets.maskJson((state.secretPaths ?? []).reduce(blankAt, values)) as JsonObject;
  const maskFiles = (files: StoredFile[] | null): StoredFile[] | null =>
    files?.length ? files.map((file) => maskFile(file, secrets)) : null;
  return {
    ...maskInfo(record, secrets),
    chart: {
      ...chart,
      values: chart.values && maskValues(chart.values),
      templates: maskFiles(chart.templates),
      files: maskFiles(chart.files),
    },
    config: config && maskValues(config),
    manifest: manifest && maskManifest(manifest, secrets, hideSecret),
    hooks: hooks?.map((hook) => ({ ...hook, manifest: maskManifest(hook.manifest, secrets, hideSecret) })),
  };
}
