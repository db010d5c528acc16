import { createHmac, randomBytes } from 'node:crypto';
import { messageOf } from '../../../base/error.ts';
import { mapsAt, tryParseJson, valueAt } from '../../../base/json.ts';
import { mapLimited } from '../../../base/limit.ts';
import { suggest } from '../../../base/suggest.ts';
import { fieldText } from '../../../go/yaml/field-text.ts';
import type { AppSpec } from '../../../spec/app.ts';
import type { PlatformSpec } from '../../../spec/platform.ts';
import type { Setting } from '../../package/settings.ts';
import { objectAtHand, type References, readData, referenceNotFound } from '../../references.ts';
import type { AppManifest, AppSetting } from '../manifest/types.ts';
import type { AppSecrets } from '../provision.ts';
import type { ChartFacts, Refusal } from './facts.ts';
import { appSettingFault, choicesIn } from './setting-rules.ts';

type Variables = Pick<AppSpec, 'env' | 'envFrom'>;

interface SettingsInput {
  manifest: AppManifest;
  spec: Variables & Pick<AppSpec, 'owner'>;
  platform: PlatformSpec;
  references: References;
  secrets: AppSecrets;
  previous: ChartFacts | undefined;
}

interface AppSettings extends Pick<ChartFacts, 'fixedSettings'> {
  /** Every declared setting, empty if unset. */
  olaresEnv: Record<string, string>;
  secretNames: string[];
  refusals: Refusal[];
}

/** Undefined if it is unset or empty. Only what is asked for is read, so an app sees no other variable's Secret. */
export async function readVariable(
  name: string,
  { env, envFrom }: Variables,
  references: References,
): Promise<Setting | undefined> {
  if (Object.hasOwn(env, name)) return env[name] === '' ? undefined : { text: String(env[name]) };
  const source = envFrom.findLast((candidate) => candidate.name === name);
  if (!source) return undefined;
  const { secret, configMap = '', key = name } = source;
  const [kind, object] = secret ? (['Secret', secret] as const) : (['ConfigMap', configMap] as const);
  const what = `the key ${key} of ${kind} ${references.namespace}/${object}`;
  if (!references.read && (secret || !objectAtHand(references, kind, object))) {
    references.onUnreadable?.(`${what} is shown as a placeholder, since there is no cluster to read it from`);
    return { text: `PLACEHOLDER-${object}-${key}`, isPlaceholder: true };
  }
  const content = (await readData(references, kind, object, key))?.get(key);
  if (!content) throw referenceNotFound(what);
  // `echo` and editors end a file with a newline, which no setting means.
  const text = content.toString().replace(/\r?\n$/, '');
  return text === '' ? undefined : { text, isSecret: secret !== undefined };
}

async function readShared(name: string, { platform, spec, references }: SettingsInput): Promise<Setting | undefined> {
  const user = Object.hasOwn(platform.users, spec.owner) ? platform.users[spec.owner] : undefined;
  return (user && (await readVariable(name, user, references))) ?? readVariable(name, platform, references);
}

/** The remote list is fetched only for a value that the manifest itself does not offer. */
async function choiceFault(setting: AppSetting, text: string, references: References): Promise<string | undefined> {
  const local = setting.options.map(({ value }) => value);
  const { remoteOptions } = setting;
  if (!remoteOptions) return appSettingFault(setting, text, local);
  const isOffered = choicesIn(setting, text).every((choice) => local.includes(choice) || choice === setting.default);
  if (isOffered || !references.read) return appSettingFault(setting, text, []);
  try {
    const list = tryParseJson(await references.charts.document(remoteOptions, { signal: references.signal }));
    const remote = mapsAt({ list }, 'list').flatMap(({ value }) => fieldText(value) ?? []);
    if (remote.length === 0) throw new Error('it is not a JSON list of titles and values');
    return appSettingFault(setting, text, [...new Set([...local, ...remote])]);
  } catch (error) {
    references.signal?.throwIfAborted();
    return `cannot be checked against its list of options: ${messageOf(error)}`;
  }
}

interface Resolved {
  setting: AppSetting;
  value: Setting;
  fault?: string | undefined;
  /** What stands for the user's own value, if that may not change. */
  seal?: string | undefined;
}

const unsealed = { seal: undefined, hasChanged: false };

/** The seal of a setting left to its default is empty. Spelling out that default is no change. */
function sealOf(setting: AppSetting, given: Setting | undefined, { secrets, previous }: SettingsInput) {
  const hash = (text: string): string =>
    createHmac(
      'sha256',
      secrets.once('settings-key', () => randomBytes(24).toString('base64url')),
    )
      .update(`${setting.name}=${text}`)
      .digest('base64url');
  const seal = given ? hash(given.text) : '';
  const earlier = valueAt(previous?.fixedSettings, setting.name) ?? seal;
  return {
    seal,
    hasChanged: earlier !== seal && (earlier || hash(setting.default)) !== (seal || hash(setting.default)),
  };
}

async function resolve(setting: AppSetting, input: SettingsInput): Promise<Resolved> {
  const { spec, references } = input;
  const { name, valueFrom, editable, required } = setting;
  const given = await readVariable(name, spec, references);
  const fallback = setting.default === '' ? undefined : { text: setting.default };
  const value = given ?? (valueFrom ? await readShared(valueFrom, input) : fallback);
  if (!value && required && !references.read) {
    references.onUnreadable?.(`the required setting ${name} is unset, and is shown as a placeholder`);
    return { setting, value: { text: `PLACEHOLDER-${name}`, isPlaceholder: true } };
  }
  const { seal, hasChanged } = editable || valueFrom ? unsealed : sealOf(setting, given, input);
  const resolved = { setting, value: value ?? { text: '' }, seal };
  if (hasChanged) return { ...resolved, fault: 'cannot be changed once the app is installed' };
  if (!value) {
    const source = valueFrom ? `: set it, or give the Platform the variable ${valueFrom}` : '';
    return { ...resolved, fault: required ? `is required${source}` : undefined };
  }
  // A default is the author's own business, and some break their own rules.
  if (!given || given.isPlaceholder || valueFrom) return resolved;
  // A value that cannot change must not be refused later, as when a remote list drops it or cannot be reached.
  if (seal !== undefined && seal === valueAt(input.previous?.fixedSettings, name)) return resolved;
  return { ...resolved, fault: await choiceFault(setting, given.text, references) };
}

function unknownNames({ manifest, spec }: SettingsInput): string[] {
  const declared = manifest.settings.map(({ name }) => name);
  const given = new Set([...Object.keys(spec.env), ...spec.envFrom.map(({ name }) => name)]);
  return [...given].flatMap((name) => {
    if (declared.includes(name)) return [];
    const likely = suggest(name, declared);
    return `has no setting ${name}${likely ? ` (did you mean ${likely}?)` : ''}`;
  });
}

export async function resolveSettings(input: SettingsInput): Promise<AppSettings> {
  const all = await mapLimited(input.manifest.settings, 8, (setting) => resolve(setting, input));
  const faults = all.flatMap(({ setting, fault }) => (fault ? `has a setting ${setting.name} that ${fault}` : []));
  const hint = "Settings go in the App's env or envFrom.";
  return {
    olaresEnv: Object.fromEntries(all.map(({ setting, value }) => [setting.name, value.text])),
    secretNames: all.flatMap(({ setting, value }) =>
      value.isSecret || setting.type === 'password' ? setting.name : [],
    ),
    fixedSettings: Object.fromEntries(
      all.flatMap(({ setting, seal }) => (seal === undefined ? [] : [[setting.name, seal]])),
    ),
    refusals: [...unknownNames(input), ...faults].map((message) => ({ code: 'invalid-settings', message, hint })),
  };
}
