// Actions on an App by its record, as `davit app` and `davit add` take them.
import { DavitError } from '../../base/error.ts';
import { stringifyJson } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { mergeValues, readValues } from '../../chart/values.ts';
import { appNotFound, commandApp } from '../../kinds/app/by-name.ts';
import { expandApp } from '../../kinds/app/expand.ts';
import { appResourceOf, appToAdd, recordedApp } from '../../kinds/app/from-catalog.ts';
import { type AppRecord, readAppRecord } from '../../kinds/app/record.ts';
import { managerOf } from '../../kinds/expand.ts';
import { standsAt } from '../../kinds/stack/journal.ts';
import { planRollback } from '../../release/plan.ts';
import { SecretValues } from '../../release/secret-values.ts';
import type { Install, Target } from '../api.ts';
import type { Shelf } from '../catalogs.ts';
import { targetOf } from '../overview/release-rows.ts';
import { FormError } from '../problems.ts';
import { checkForm, referenceFrom, secretFieldsIn, workspaceOf } from './package.ts';
import { describeResults, type Prepared, resultsIn, type Scope, titleOf } from './prepared.ts';

export async function recordOf({ kube, signal }: Scope, target: Target): Promise<AppRecord> {
  const record = await readAppRecord(kube, target, signal);
  if (!record) throw await appNotFound(kube, target, signal);
  return record;
}

export function refuseUnfinished(target: Target, { attempt }: AppRecord): void {
  if (attempt)
    throw new DavitError('busy', `${titleOf(target)} has an unfinished ${attempt.action}`, {
      hint: 'Wait for it, or cancel it.',
    });
}

function standingOf(record: AppRecord | undefined): string {
  return stringifyJson([record?.state, record?.current?.releases, record?.attempt?.startedAt]);
}

export function appDataEffect(deleteData: boolean | undefined): string {
  return deleteData
    ? 'Its claims, namespaces, folders and databases are deleted too. That cannot be undone.'
    : 'Its claims, namespaces, folders and databases are kept, and a reinstall opens them.';
}

export async function prepareAppInstall(scope: Scope, install: Install, shelf: Shelf): Promise<Prepared> {
  const { session, shelves, signal } = scope;
  const { entry, owner, name, version, settings, namespace = scope.kube.namespace } = install;
  if (!owner) throw new FormError({ owner: 'is required' });
  const values = readValues(Buffer.from(install.values ?? ''), 'the values');
  const workspace = workspaceOf(scope, namespace, shelves.storeOf(shelf));
  const { references } = workspace;
  const {
    resource: known,
    definition,
    isNew,
  } = await appToAdd(workspace, { entry, owner, name, version, catalog: referenceFrom(namespace, shelf) });
  const env = { ...known.spec.env, ...settings };
  const envFrom = known.spec.envFrom.filter((source) => !Object.hasOwn(settings, source.name));
  const secrets = new SecretValues([entry, owner, namespace]);
  secrets.addValues(env, secretFieldsIn(definition.valueDefinitions));
  scope.masks.push(secrets);
  checkForm(definition.valueDefinitions, settings, [...Object.keys(env), ...envFrom.map((source) => source.name)]);
  const resource = appResourceOf(known.metadata.name, {
    ...known.spec,
    env,
    envFrom,
    values: mergeValues(known.spec.values, values),
  });
  const manager = managerOf(resource, references, 'command');
  const target = targetOf('App', manager);
  const standing = standingOf(await readAppRecord(session.kube, manager, signal));
  return {
    title: isNew ? `Install ${entry} ${definition.version} for ${owner}` : `Change ${titleOf(target)}`,
    target,
    effects: isNew ? [] : ['It is installed already. Settings that are left out stay as they are.'],
    releases: resultsIn(await expandApp(resource, references, manager).plan(session, { signal })),
    standing: [standing, definition.version],
    run: async (own) => describeResults(resultsIn(await expandApp(resource, references, manager).apply(session, own))),
  };
}

export async function prepareAppRollback(scope: Scope, target: Target): Promise<Prepared> {
  const { session, shelves, signal } = scope;
  const record = await recordOf(scope, target);
  refuseUnfinished(target, record);
  const { previous, current } = record;
  if (!previous || !current)
    throw new DavitError('revision-not-found', `${titleOf(target)} has no earlier version to go back to`);
  const manager = { ...record.manager, via: 'command' } as const;
  const plans = await mapLimited(previous.releases, 8, async ({ name, namespace, revision }) =>
    standsAt((await session.records.history({ name, namespace })).revisions, revision)
      ? []
      : planRollback(session, { name, namespace }, { revision, manager, signal }),
  );
  const options = {
    references: shelves.referencesFor(target.namespace, session),
    removal: { deleteData: false, deleteShared: false },
  };
  return {
    title: `Roll back ${titleOf(target)} to version ${previous.manifest.version}`,
    target,
    effects: [
      'It returns to its version and settings before the last change. Parts that only the newer version has are removed, and their data is kept.',
    ],
    releases: plans.flat(),
    standing: standingOf(record),
    run: async (own) =>
      describeResults(resultsIn(await commandApp(session, record, 'rollback', { ...options, ...own }))),
  };
}

export async function prepareAppUninstall(
  scope: Scope,
  target: Target,
  deleteData: boolean | undefined,
): Promise<Prepared> {
  const { session, shelves, signal } = scope;
  const record = await recordOf(scope, target);
  const references = shelves.referencesFor(target.namespace, session);
  // As with `davit app uninstall`, only what is asked now deletes data.
  const resource = appResourceOf(target.name, {
    ...recordedApp(record).spec,
    deleteData: deleteData === true,
    deleteShared: false,
  });
  const expansion = expandApp(resource, references, { ...record.manager, via: 'command' });
  return {
    title: `Uninstall ${titleOf(target)}`,
    target,
    effects: [appDataEffect(deleteData)],
    releases: resultsIn(await expansion.planRemoval(session, { signal })),
    standing: standingOf(record),
    run: async (own) => describeResults(resultsIn(await expansion.remove(session, own))),
  };
}
