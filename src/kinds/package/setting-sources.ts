import { DavitError } from '../../base/error.ts';
import { valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import type { PackageSpec, SettingSource } from '../../spec/package.ts';
import { type References, readData, referenceNotFound } from '../references.ts';
import type { Ledger, PackageRecord } from './ledger.ts';
import type { Setting, Settings } from './settings.ts';
import { storedRef } from './stored.ts';

interface Reader {
  references: References;
  ledger: Ledger | undefined;
}

type Holder = Pick<PackageRecord, 'namespace' | 'spec' | 'defaults'>;

/** The spec of this run counts over the recorded one. */
async function findPackage(name: string, { references, ledger }: Reader): Promise<Holder | undefined> {
  const { namespace, peers = [], read, onData } = references;
  const record = await ledger?.named({ namespace, name });
  if (record && onData) {
    const ref = storedRef('package', record.place);
    onData({ ref, key: undefined, object: await read?.(ref) });
  }
  for (const { resource, references: theirs } of peers)
    if (resource.kind === 'Package' && resource.metadata.name === name && theirs.namespace === namespace)
      return { namespace, spec: resource.spec, defaults: record?.defaults ?? {} };
  return record;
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
