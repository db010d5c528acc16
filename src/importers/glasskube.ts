import * as z from 'zod';
import { mapsAt, textAt } from '../base/json.ts';
import type { CatalogLocation } from '../spec/catalog.ts';
import { apiVersion, exactlyOne, listWords, namespaceName, objectName, rule, text } from '../spec/fields.ts';
import {
  type Conversion,
  carriedMetadata,
  type ForeignObject,
  fieldsOf,
  foreignKind,
  optionsOf,
} from './foreign-object.ts';

const group = 'packages.glasskube.dev';
/** Where a repository's Secrets are. */
const systemNamespace = 'glasskube-system';

const secretKey = fieldsOf({ name: objectName, key: text });
const repositoryKind = foreignKind(
  group,
  ['v1alpha1'],
  fieldsOf({
    url: text,
    auth: optionsOf({
      basic: optionsOf({ username: text, usernameSecretRef: secretKey, password: text, passwordSecretRef: secretKey }),
      bearer: optionsOf({ token: text, tokenSecretRef: secretKey }),
    }),
  }),
);

const dataKey = fieldsOf({ namespace: namespaceName, name: objectName, key: text }).optional();
const valueFrom = fieldsOf({
  configMapRef: dataKey,
  secretRef: dataKey,
  packageRef: fieldsOf({ name: objectName, value: text }).optional(),
}).check(rule((fields, complain) => void exactlyOne(fields, ['configMapRef', 'secretRef', 'packageRef'], complain)));
const value = fieldsOf({ value: z.string().optional(), valueFrom: valueFrom.optional() }).check(
  rule((fields, complain) => void exactlyOne(fields, ['value', 'valueFrom'], complain)),
);
const packageKind = foreignKind(
  group,
  ['v1alpha1'],
  fieldsOf({
    packageInfo: fieldsOf({ name: objectName, version: text, repositoryName: z.string().optional() }),
    values: z.record(z.string(), value).default({}),
    suspend: z.boolean().optional(),
  }),
);

interface Repository {
  from: ForeignObject;
  metadata: ReturnType<typeof carriedMetadata>;
  location: CatalogLocation;
  isDefault: boolean;
}

const isMarked = (from: ForeignObject, mark: string): boolean =>
  textAt(from.document.content, 'metadata', 'annotations', `${group}/${mark}`) === 'true';

function readRepository(from: ForeignObject): Repository[] {
  const repository = from.read(repositoryKind);
  if (!repository) return [];
  const { url, auth: { basic, bearer } = {} } = repository.spec;
  const credential = (value: string | undefined, ref: z.output<typeof secretKey> | undefined) =>
    value === undefined ? ref && { secret: ref.name, key: ref.key } : { value };
  const auth = (basic ?? bearer) && {
    username: credential(basic?.username, basic?.usernameSecretRef),
    password: credential(basic?.password, basic?.passwordSecretRef),
    token: credential(bearer?.token, bearer?.tokenSecretRef),
  };
  const metadata = carriedMetadata({ ...repository.metadata, namespace: systemNamespace });
  return [{ from, metadata, location: { url, auth }, isDefault: isMarked(from, 'default-repository') }];
}

/** A Catalog serves only its own namespace, so a package elsewhere gets the address itself. */
function catalogOf(
  from: ForeignObject,
  name: string | undefined,
  namespace: string | undefined,
  all: readonly Repository[],
) {
  const repository = all.find((one) => (name ? one.from.name === name : one.isDefault));
  if (!repository) return name ? { name } : undefined;
  if (namespace === systemNamespace) return { name: repository.from.name };
  const secrets = new Set(Object.values(repository.location.auth ?? {}).flatMap((one) => one?.secret ?? []));
  if (secrets.size > 0)
    from
      .at('spec', 'packageInfo')
      .warn(`needs a copy of the Secret ${listWords([...secrets], 'and')} in the package's own namespace`);
  return repository.location;
}

function convertPackage(from: ForeignObject, repositories: readonly Repository[]): Conversion[] {
  const owners = mapsAt(from.document.content, 'metadata', 'ownerReferences');
  if (from.kind === 'Package' && owners.some((owner) => textAt(owner, 'apiVersion')?.startsWith(`${group}/`))) {
    from.at('metadata', 'ownerReferences').warn('makes it a component, which its parent installs, so it is left out');
    return [];
  }
  const given = from.read(packageKind);
  if (!given) return [];
  const { packageInfo, values, suspend } = given.spec;
  const entries = Object.entries(values);
  const dataOf = ({ valueFrom }: z.output<typeof value>) => valueFrom?.secretRef ?? valueFrom?.configMapRef;
  const ofData = entries.map(([, entry]) => dataOf(entry)?.namespace).find(Boolean);
  const namespace = from.kind === 'Package' ? (from.namespace ?? ofData) : (ofData ?? systemNamespace);
  const settingsFrom = entries.flatMap(([name, entry]) => {
    const { secretRef, configMapRef, packageRef } = entry.valueFrom ?? {};
    const data = dataOf(entry);
    if (data && data.namespace !== namespace)
      from
        .at('spec', 'values', name, 'valueFrom')
        .refuse(`a package reads only from its own namespace, so copy the object to ${namespace}`);
    const key = data?.key ?? packageRef?.value;
    return key === undefined
      ? []
      : { name, secret: secretRef?.name, configMap: configMapRef?.name, package: packageRef?.name, key };
  });
  const autoUpdate = isMarked(from, 'auto-update');
  const spec = {
    catalog: catalogOf(from, packageInfo.repositoryName, namespace, repositories),
    package: packageInfo.name === from.name ? undefined : packageInfo.name,
    version: autoUpdate ? `>=${packageInfo.version.replace(/\+.*/, '')}` : packageInfo.version,
    autoUpdate,
    settings: Object.fromEntries(
      entries.flatMap(([name, entry]) => (entry.value === undefined ? [] : [[name, entry.value]])),
    ),
    settingsFrom,
    adoptManifests: true,
    suspend,
  };
  return [
    {
      from,
      resource: { apiVersion, kind: 'Package', metadata: carriedMetadata({ ...given.metadata, namespace }), spec },
    },
  ];
}

export function importGlasskube(objects: readonly ForeignObject[]): Conversion[] {
  const repositories = objects.filter(({ kind }) => kind === 'PackageRepository').flatMap(readRepository);
  const catalogs = repositories.map(
    ({ from, metadata, location, isDefault }): Conversion => ({
      from,
      resource: { apiVersion, kind: 'Catalog', metadata, spec: { ...location, default: isDefault } },
    }),
  );
  const packages = objects.filter(({ kind }) => kind === 'Package' || kind === 'ClusterPackage');
  return [...catalogs, ...packages.flatMap((from) => convertPackage(from, repositories))];
}
