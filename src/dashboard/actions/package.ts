import { DavitError } from '../../base/error.ts';
import { stringifyJson, textAt } from '../../base/json.ts';
import { readValues } from '../../chart/values.ts';
import type { CatalogReference } from '../../kinds/package/catalogs.ts';
import { chooseVersion } from '../../kinds/package/choose-version.ts';
import { expandPackage } from '../../kinds/package/expand.ts';
import { installedPackage, recordedRequest, requestToAdd, type Workspace } from '../../kinds/package/by-name.ts';
import { Ledger } from '../../kinds/package/ledger.ts';
import { isSecretField, settingFault } from '../../kinds/package/settings.ts';
import { SecretValues } from '../../release/secret-values.ts';
import type { SettingDefinition } from '../../source/catalog/definition.ts';
import type { ChartStore } from '../../source/types.ts';
import type { Install, Target } from '../api.ts';
import type { Shelf } from '../catalogs.ts';
import { targetOf } from '../overview/release-rows.ts';
import { FormError } from '../problems.ts';
import { addSettings } from '../release/reader.ts';
import { dataEffect, describeResults, type Prepared, resultsIn, type Scope, titleOf } from './prepared.ts';

export function workspaceOf({ session, shelves, signal }: Scope, namespace: string, charts?: ChartStore): Workspace {
  return {
    session,
    ledger: new Ledger(session, signal),
    references: shelves.referencesFor(namespace, session, charts),
  };
}

/** A Catalog's name and its Secrets count only in its own namespace. */
export function referenceFrom(namespace: string, { name, reference, location, ...shelf }: Shelf): CatalogReference {
  if (name === undefined || namespace === shelf.namespace) return reference;
  if (location && !location.secretRef && !location.auth)
    return location.url ? { url: location.url } : { path: location.path };
  throw new DavitError('reference-not-found', `the Catalog ${shelf.namespace}/${name} serves only its own namespace`, {
    hint: `Install into ${shelf.namespace}, or apply the Catalog in ${namespace} too.`,
  });
}

/** As paths in the settings. */
export function secretFieldsIn(fields: Record<string, SettingDefinition>): string[][] {
  return Object.entries(fields).flatMap((field) => (isSecretField(...field) ? [[field[0]]] : []));
}

/** The plan would refuse the same, but not field by field. */
export function checkForm(
  fields: Record<string, SettingDefinition>,
  entered: Install['settings'],
  given: readonly string[],
): void {
  const faults = Object.entries(fields).flatMap(([name, field]) => {
    const isLacking = field.constraints.required && field.defaultValue === undefined && !given.includes(name);
    const text = textAt(entered, name);
    const fault = text === undefined ? isLacking && 'is required' : settingFault(field, text);
    return fault ? [[name, fault]] : [];
  });
  if (faults.length > 0) throw new FormError(Object.fromEntries(faults));
}

export async function prepareInstall(scope: Scope, install: Install, shelf: Shelf): Promise<Prepared> {
  const { session, shelves, signal } = scope;
  const { entry, name = entry, namespace = scope.kube.namespace } = install;
  const values = readValues(Buffer.from(install.values ?? ''), 'the values');
  const workspace = workspaceOf(scope, namespace, shelves.storeOf(shelf));
  const { request, record } = await requestToAdd(workspace, { entry, name, values: [values] }, (earlier, home) => ({
    catalog: referenceFrom(home, shelf),
    version: install.version ?? earlier.version,
    settings: { ...earlier.settings, ...install.settings },
    settingsFrom: earlier.settingsFrom.filter((source) => !Object.hasOwn(install.settings, source.name)),
  }));
  const { spec } = request;
  const secrets = new SecretValues([name, namespace]);
  addSettings(secrets, spec.settings);
  scope.masks.push(secrets);

  const catalog = await shelves.open(shelf);
  const version = await chooseVersion(catalog, { name: entry, asked: spec.version ?? record?.version });
  const { valueDefinitions } = await catalog.definition(entry, version);
  secrets.addValues(spec.settings, secretFieldsIn(valueDefinitions));
  checkForm(valueDefinitions, install.settings, [
    ...Object.keys(spec.settings),
    ...spec.settingsFrom.map((source) => source.name),
  ]);

  const plan = await expandPackage(request).plan(session, { signal });
  const target = targetOf('Package', { name: request.name, namespace: request.references.namespace });
  return {
    title: record?.version
      ? `Change ${titleOf(target)}`
      : `Install ${entry} ${version} as ${target.namespace}/${target.name}`,
    target,
    effects: record?.version
      ? [`Version ${record.version} is installed. Settings that are left out stay as they are.`]
      : [],
    releases: resultsIn(plan),
    standing: stringifyJson([plan.status ?? null, record ?? null]),
    run: async (own) => describeResults(resultsIn(await expandPackage(request).apply(session, own))),
  };
}

export async function prepareRemoval(scope: Scope, target: Target, deleteData: boolean | undefined): Promise<Prepared> {
  const { session, signal } = scope;
  const workspace = workspaceOf(scope, target.namespace);
  const record = await installedPackage(workspace, target.name);
  const request = recordedRequest(workspace, record);
  const overrides = { deleteData };
  return {
    title: `Uninstall ${titleOf(target)}`,
    target,
    effects: [
      'The dependencies that nothing else needs go with it.',
      dataEffect(deleteData || request.spec.deleteData),
    ],
    releases: resultsIn(await expandPackage(request).planRemoval(session, { overrides, signal })),
    standing: stringifyJson(record),
    run: async (own) => describeResults(resultsIn(await expandPackage(request).remove(session, { overrides, ...own }))),
  };
}
