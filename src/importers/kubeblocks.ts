import { posix } from 'node:path';
import * as z from 'zod';
import { messageOf } from '../base/error.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { registrySource } from '../source/argument.ts';
import {
  type AddonMapping,
  type AddonSettings,
  isRegexp,
  quantity,
  type Selector,
  selectorFields,
  setList,
  skipRequirementsAnnotation,
  valuePath,
  versionRange,
} from '../spec/addon.ts';
import { apiVersion, objectName, text } from '../spec/fields.ts';
import { validate } from '../spec/validate.ts';
import {
  type Conversion,
  carriedMetadata,
  type ForeignObject,
  fieldsOf,
  foreignKind,
  type ImportContext,
  opaque,
  optionsOf,
  type Place,
} from './foreign-object.ts';
import { convertInstallOptions } from './kubeblocks-options.ts';

/** The API server drops a null, and KubeBlocks takes empty text for none. */
function orBlank<T extends z.ZodType>(type: T) {
  return z.preprocess((value) => (value === null || value === '' ? undefined : value), type.optional());
}

const selectors = z.array(fieldsOf(selectorFields())).default([]);
const amounts = z.record(z.string(), quantity);
const path = orBlank(valuePath);
const keyRefs = z.array(fieldsOf({ name: objectName, key: text }));

const itemFields = {
  replicas: orBlank(z.int32()),
  persistentVolumeEnabled: orBlank(z.boolean()),
  storageClass: orBlank(z.string()),
  tolerations: orBlank(z.string()),
  resources: optionsOf({ requests: amounts, limits: amounts }),
};
const item = fieldsOf({ name: text, ...itemFields });
const installFields = { enabled: orBlank(z.boolean()), ...itemFields, extras: z.array(item).optional() };

const mappingFields = {
  valueMap: optionsOf({ replicaCount: path, persistentVolumeEnabled: path, storageClass: path }),
  jsonMap: optionsOf({ tolerations: path }),
  resources: optionsOf({
    storage: path,
    cpu: optionsOf({ requests: path, limits: path }),
    memory: optionsOf({ requests: path, limits: path }),
  }),
};
const mappingItem = fieldsOf({ name: text, ...mappingFields });

const helm = fieldsOf({
  chartLocationURL: text,
  chartsImage: orBlank(text),
  chartsPathInImage: orBlank(text),
  installOptions: z.record(z.string(), z.string().nullable()).optional(),
  installValues: optionsOf({
    urls: z.array(text),
    configMapRefs: keyRefs,
    secretRefs: keyRefs,
    setValues: setList('--set'),
    setJSONValues: setList('--set-json'),
  }),
  valuesMapping: fieldsOf({ ...mappingFields, extras: z.array(mappingItem).optional() }).optional(),
});

const kubeBlocksAddon = foreignKind(
  'extensions.kubeblocks.io',
  ['v1alpha1'],
  fieldsOf({
    type: z.literal('Helm'),
    description: orBlank(z.string()),
    version: orBlank(z.string()),
    provider: orBlank(z.string()),
    helm,
    defaultInstallValues: z.array(fieldsOf({ ...installFields, selectors })).default([]),
    install: fieldsOf(installFields).optional(),
    installable: fieldsOf({ autoInstall: z.boolean().default(false), selectors }).optional(),
    cliPlugins: opaque,
  }),
);

type Foreign = z.output<typeof kubeBlocksAddon>;
type Item = Omit<z.output<typeof item>, 'name'>;
type Helm = z.output<typeof helm>;

const rangeAnnotation = 'addon.kubeblocks.io/kubeblocks-version';
/** What KubeBlocks steers by, and the marks of the Helm release that held the old object. */
const bookkeeping =
  /^(.*\.)?(extensions\.kubeblocks\.io|controller\.kubeblocks\.io|helm\.sh)\/|\/(managed-by|kubeblocks-version)$/;

/** Without its undefined fields, and undefined if no other is left. */
function present<T extends object>(fields: T): T | undefined {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined;
}

function tolerationsOf(json: string, place: Place): JsonObject[] | undefined {
  try {
    const list: unknown = JSON.parse(json) ?? [];
    if (Array.isArray(list) && list.every(isObject)) return list;
  } catch {
    // The same advice fits.
  }
  return place.fault('must be text that holds a JSON list of tolerations');
}

function partOf({ replicas, persistentVolumeEnabled, storageClass, tolerations, resources }: Item, place: Place) {
  const { storage, cpu, memory, ...otherRequests } = resources?.requests ?? {};
  const { cpu: cpuLimit, memory: memoryLimit, ...otherLimits } = resources?.limits ?? {};
  for (const [side, others] of Object.entries({ requests: otherRequests, limits: otherLimits }))
    for (const name of Object.keys(others))
      place.at('resources', side, name).refuse('set the chart value under setValues');
  return {
    replicas: replicas !== undefined && replicas >= 0 ? replicas : undefined,
    persistence: persistentVolumeEnabled,
    storageClass,
    storage,
    tolerations: tolerations === undefined ? undefined : tolerationsOf(tolerations, place.at('tolerations')),
    requests: present({ cpu, memory }),
    limits: present({ cpu: cpuLimit, memory: memoryLimit }),
  };
}

function settingsOf(install: NonNullable<Foreign['spec']['install']>, place: Place): AddonSettings | undefined {
  const extras = install.extras?.map((extra, index) => ({
    name: extra.name,
    ...partOf(extra, place.at('extras', index)),
  }));
  return present({ ...partOf(install, place), extras: extras?.length ? extras : undefined });
}

function mappingOf({ valuesMapping }: Helm): AddonMapping | undefined {
  const pathsOf = ({ valueMap, jsonMap, resources }: Omit<z.output<typeof mappingItem>, 'name'>): AddonMapping => ({
    replicas: valueMap?.replicaCount,
    persistence: valueMap?.persistentVolumeEnabled,
    storageClass: valueMap?.storageClass,
    storage: resources?.storage,
    tolerations: jsonMap?.tolerations,
    requests: present({ cpu: resources?.cpu?.requests, memory: resources?.memory?.requests }),
    limits: present({ cpu: resources?.cpu?.limits, memory: resources?.memory?.limits }),
  });
  const extras = valuesMapping?.extras?.map((extra) => ({ name: extra.name, ...pathsOf(extra) }));
  return valuesMapping && present({ ...pathsOf(valuesMapping), extras });
}

function selectorsOf(given: readonly Selector[], place: Place): Selector[] {
  return given.map((selector, index) => {
    const values = selector.values.filter((value) => !selector.operator.endsWith('Regex') || isRegexp(value));
    if (values.length < selector.values.length)
      place.at('selectors', index, 'values').warn('has a broken pattern, which matches nothing and is left out');
    return { ...selector, values };
  });
}

/** KubeBlocks' defaults have no names, so each is called after the clusters that it is for. */
function profileName(given: readonly Selector[]): string {
  const words = given.map(
    ({ operator, values }) => `${operator.startsWith('DoesNot') ? 'not ' : ''}${values.join(' or ')}`,
  );
  return words.join(' and ') || 'default';
}

function chartOf(
  { chartLocationURL: url, chartsImage, chartsPathInImage = '/charts' }: Helm,
  version: string | undefined,
  place: Place,
) {
  if (/^https?:\/\//.test(url)) return { url };
  if (url.startsWith('file://')) {
    if (!chartsImage) return place.at('chartsImage').fault('is required with a file:// chart');
    return { image: chartsImage, path: posix.join('/', chartsPathInImage, posix.basename(url)) };
  }
  if (!url.startsWith('oci://')) return place.at('chartLocationURL').fault('must be an http, https, oci or file URL');
  try {
    return registrySource(url, version);
  } catch (error) {
    return place.at('chartLocationURL').fault(`cannot be used: ${messageOf(error)}`);
  }
}

function metadataOf({ metadata, spec }: Foreign, { chosenNamespace }: ImportContext) {
  const { annotations = {} } = metadata;
  const carried = (map: Record<string, string | undefined>): Record<string, string> =>
    Object.fromEntries(
      Object.entries(map).flatMap(([key, value]) =>
        value === undefined || bookkeeping.test(key) ? [] : [[key, value]],
      ),
    );
  const asLabel = (value = ''): string | undefined =>
    /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i.test(value) ? value : undefined;
  const skips = annotations['extensions.kubeblocks.io/skip-installable-check'] === 'true';
  return carriedMetadata({
    name: metadata.name,
    // The object has no namespace. Its release, ConfigMaps and Secrets are in that of KubeBlocks.
    namespace: chosenNamespace ?? annotations['meta.helm.sh/release-namespace'] ?? 'kb-system',
    labels: carried({
      'addon.kubeblocks.io/version': asLabel(spec.version),
      'addon.kubeblocks.io/provider': asLabel(spec.provider),
      ...metadata.labels,
    }),
    annotations: carried({ ...annotations, [skipRequirementsAnnotation]: skips ? 'true' : undefined }),
  });
}

function convert(from: ForeignObject, addon: Foreign, context: ImportContext): Conversion[] {
  const { helm, install, installable, defaultInstallValues, description, cliPlugins } = addon.spec;
  const { annotations = {}, name } = addon.metadata;
  const place = from.at('spec');
  const {
    version,
    chart: chartOptions,
    fields,
  } = convertInstallOptions(helm.installOptions ?? {}, place.at('helm', 'installOptions'));
  const chart = chartOf(helm, version, place.at('helm'));
  const range = annotations[rangeAnnotation]?.trim() || undefined;
  const rangeFault = range && validate(versionRange, range).faults?.[0];
  if (rangeFault) from.at('metadata', 'annotations', rangeAnnotation).fault(rangeFault.message);
  if (Array.isArray(cliPlugins) && cliPlugins.length > 0)
    place.at('cliPlugins').warn("is for KubeBlocks' own command line, and is left out");
  const settings = install && settingsOf(install, place.at('install'));
  const profiles = defaultInstallValues.map((entry, index) => ({
    name: profileName(entry.selectors),
    selectors: selectorsOf(entry.selectors, place.at('defaultInstallValues', index)),
    settings: settingsOf(entry, place.at('defaultInstallValues', index)),
  }));
  const isMarkedEmpty = annotations['addons.extensions.kubeblocks.io/default-is-empty'] === 'true';
  if (isMarkedEmpty && install?.enabled && !settings && profiles.some((profile) => profile.settings))
    place
      .at('defaultInstallValues')
      .warn('is used, though the annotation default-is-empty kept KubeBlocks from using it');
  if (!chart || rangeFault) return [];
  const { urls, configMapRefs = [], secretRefs = [], setJSONValues, setValues } = helm.installValues ?? {};
  const spec = {
    description,
    enabled: install && (install.enabled ?? false),
    autoInstall: installable?.autoInstall,
    requirements: selectorsOf(installable?.selectors ?? [], place.at('installable')),
    releaseName: `kb-addon-${name}`,
    chart: { ...chart, ...chartOptions },
    runner: 'image' in chart ? ('job' as const) : undefined,
    ...fields,
    valuesUrls: urls,
    valuesFrom: [
      ...configMapRefs.map(({ name, key }) => ({ configMap: name, key })),
      ...secretRefs.map(({ name, key }) => ({ secret: name, key })),
    ],
    setJson: setJSONValues,
    set: setValues,
    settings,
    profiles,
    mapping: mappingOf(helm),
    kubeBlocks: { version: range },
  };
  return [{ from, resource: { apiVersion, kind: 'Addon', metadata: metadataOf(addon, context), spec } }];
}

export function importKubeBlocks(objects: readonly ForeignObject[], context: ImportContext): Conversion[] {
  return objects.flatMap((from) => {
    const addon = from.kind === 'Addon' ? from.read(kubeBlocksAddon) : undefined;
    return addon ? convert(from, addon, context) : [];
  });
}
