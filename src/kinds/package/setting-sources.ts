import { DavitError } from '../../base/error.ts';
import { valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import type { PackageSpec, SettingSource } from '../../spec/package.ts';
import { type References, readData, referenceNotFound } from '../references.ts';
import type { PackageRequest } from './instance.ts';
import { type Ledger, type PackageRecord, sharedNamespace } from './ledger.ts';
import { peerRequests } from './peers.ts';
import type { Setting, Settings } from './settings.ts';
import { storedRef } from '../stored.ts';

interface Reader {
  references: References;
  ledger: Ledger | undefined;
  /** The record that a package of this run will have. */
  recordFor(request: PackageRequest): Promise<PackageRecord>;
  /** The same for a dependency that is about to be installed. */
  dependency(name: string): PackageRecord | undefined;
}

/** What this run makes of a package counts over its record, and one of this namespace over a cluster-wide one. */
async function findPackage(name: string, reader: Reader): Promise<PackageRecord | undefined> {
  const { references, ledger } = reader;
  const { namespace, read, onData } = references;
  const record = await ledger?.named({ namespace, name });
  if (record && onData) {
    const ref = storedRef('package', record.place);
    onData({ ref, key: undefined, object: await read?.(ref) });
  }
  const peers = peerRequests(references);
  const own = peers.find((peer) => peer.name === name && peer.references.namespace === namespace);
  if (own) return reader.recordFor(own);
  if (record?.manager?.namespace === namespace) return record;
  const other = peers.find((peer) => (peer.spec.package ?? peer.name) === name);
  const declared = other && (await reader.recordFor(other));
  return declared?.place.namespace === sharedNamespace ? declared : (record ?? reader.dependency(name));
}

async function fromPackage(name: string, key: string, reader: Reader, trail: string[]): Promise<Setting | undefined> {
  const step = `${name}.${key}`;
  if (trail.includes(step))
    throw new DavitError('invalid-settings', `settings refer to each other: ${[...trail, step].join(' -> ')}`);
  const holder = await findPackage(name, reader);
  const inline = valueAt(holder?.spec.settings, key) as string | number | boolean | undefined;
  const source = holder?.spec.settingsFrom.findLast((candidate) => candidate.name === key);
  if (inline !== undefined) return { text: String(inline) };
  if (!source) {
    const text = valueAt(holder?.defaults, key);
    return typeof text === 'string' ? { text } : undefined;
  }
  if (source.package === undefined && holder?.namespace !== reader.references.namespace)
    throw new DavitError(
      'invalid-settings',
      `the setting ${key} of ${name} is kept in the namespace ${holder?.namespace}`,
      {
        hint: "A package reads only the Secrets and ConfigMaps of its resource's namespace.",
      },
    );
  return readSetting(source, reader, [...trail, step]);
}

async function readSetting(source: SettingSource, reader: Reader, trail: string[]): Promise<Setting> {
  const { references } = reader;
  const { secret, configMap, key } = source;
  const kind = secret ? 'Secret' : 'ConfigMap';
  const name = source.package ?? secret ?? configMap ?? '';
  const what = source.package
    ? `the setting ${key} of package ${name}`
    : `the key ${key} of ${kind} ${references.namespace}/${name}`;
  let setting: Setting | undefined;
  if (source.package) setting = await fromPackage(name, key, reader, trail);
  else {
    const data = await readData(references, kind, name, key).catch((error: unknown) => {
      if (references.read) throw error;
      return undefined;
    });
    const text = data?.get(key)?.toString();
    if (text !== undefined) setting = { text, isSecret: secret !== undefined };
  }
  if (setting) return setting;
  if (references.read) throw referenceNotFound(what);
  references.onUnreadable?.(`${what} is shown as a placeholder, since there is no cluster to read it from`);
  return { text: `PLACEHOLDER-${name}-${key}`, isPlaceholder: true };
}

/** What a spec sets, with its references followed. */
export async function givenSettings({ settings, settingsFrom }: PackageSpec, reader: Reader): Promise<Settings> {
  const sources = settingsFrom.filter(({ name }) => !Object.hasOwn(settings, name));
  const read = await mapLimited(
    sources,
    8,
    async (source) => [source.name, await readSetting(source, reader, [])] as const,
  );
  return new Map([
    ...read,
    ...Object.entries(settings).map(([name, value]) => [name, { text: String(value) }] as const),
  ]);
}
