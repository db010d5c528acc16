import { DavitError } from '../../base/error.ts';
import type { JsonObject } from '../../base/json.ts';
import { mergeValues } from '../../chart/values.ts';
import { expandApp } from '../../kinds/app/expand.ts';
import {
  type AppWish,
  appResourceOf,
  appToAdd,
  followsCatalog,
  installedApps,
  recordedApp,
} from '../../kinds/app/from-catalog.ts';
import type { Workspace } from '../../kinds/package/by-name.ts';
import type { AppResource, AppSpec } from '../../spec/app.ts';
import { type CatalogFlags, catalogReferenceOf } from './flags.ts';
import { canAsk, type RunFlags, type Task } from './run.ts';
import { askSettings, type SettingFlags, withSettingFlags } from './setting-flags.ts';

function taskOf({ references }: Workspace, resource: AppResource): Task {
  const { apiVersion, kind, metadata } = resource;
  const place = { kind, name: metadata.name, namespace: references.namespace };
  return { ...place, expand: () => expandApp(resource, references, { ...place, apiVersion, via: 'command' }) };
}

const givenIn = ({ env, envFrom }: AppSpec) => ({
  settings: env,
  settingsFrom: envFrom.map((source) => ({ ...source, key: source.key ?? source.name })),
});

function changed({ metadata, spec }: AppResource, flags: SettingFlags, more: Partial<AppSpec> = {}): AppResource {
  if (flags.setFrom?.some((source) => source.package))
    throw new DavitError('usage', "an app's setting can come from a secret or a configMap, not from a package");
  const { settings: env, settingsFrom: envFrom } = withSettingFlags(givenIn(spec), flags);
  return appResourceOf(metadata.name, { ...spec, env, envFrom, ...more });
}

export async function taskToAdd(
  workspace: Workspace,
  wish: Omit<AppWish, 'catalog'>,
  values: readonly JsonObject[],
  flags: RunFlags & SettingFlags,
): Promise<Task> {
  const catalog = catalogReferenceOf(flags.catalog);
  const { resource, definition, isNew } = await appToAdd(workspace, { ...wish, catalog });
  const wanted = changed(resource, flags, { values: values.reduce(mergeValues, resource.spec.values) });
  const set = isNew && canAsk(flags) ? await askSettings(definition, givenIn(wanted.spec)) : [];
  return taskOf(workspace, changed(wanted, { set }));
}

/** The App of that name if there is one, or without a name all that follow a catalogue and no controller. */
export async function tasksToUpdate(
  workspace: Workspace,
  name: string | undefined,
  flags: CatalogFlags & SettingFlags & { version?: string },
): Promise<Task[]> {
  const records = (await installedApps(workspace)).filter(
    ({ manager, current }) => current && (name === undefined ? manager.via !== 'controller' : manager.name === name),
  );
  return records.flatMap((record) => {
    const resource = recordedApp(record);
    const catalog = catalogReferenceOf(flags.catalog) ?? resource.spec.catalog;
    if (flags.version !== undefined)
      throw new DavitError('usage', 'a catalogue has one version of an app, so --version has nothing to choose');
    if (followsCatalog({ ...resource.spec, catalog })) return taskOf(workspace, changed(resource, flags, { catalog }));
    if (name === undefined) return [];
    throw new DavitError('usage', `the App ${name} takes its chart from where its resource file says`, {
      hint: 'Apply that file again.',
    });
  });
}

export async function tasksToRemove(workspace: Workspace, name: string): Promise<Task[]> {
  const records = (await installedApps(workspace)).filter(({ manager }) => manager.name === name);
  return records.map((record) => taskOf(workspace, recordedApp(record)));
}
