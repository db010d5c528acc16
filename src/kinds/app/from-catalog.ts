// The Apps that `add`, `update` and `remove` work on, which have no resource file.
import { isAbsolute } from 'node:path';
import { DavitError } from '../../base/error.ts';
import type { Definition } from '../../source/catalog/definition.ts';
import type { AppResource, AppSpec } from '../../spec/app.ts';
import { apiVersion } from '../../spec/fields.ts';
import { parseResource } from '../../spec/resources.ts';
import type { Workspace } from '../package/by-name.ts';
import type { CatalogReference } from '../package/catalogs.ts';
import { chooseVersion } from '../package/choose-version.ts';
import { openAppCatalog } from './manifest/chart.ts';
import { type AppRecord, latestOf, listAppRecords, liveIn } from './record.ts';

export function appResourceOf(name: string, spec: Partial<AppSpec>): AppResource {
  return parseResource({ apiVersion, kind: 'App', metadata: { name }, spec }) as AppResource;
}

/** The App as it was last applied. One that has been stopped since stays so. */
export function recordedApp(record: AppRecord): AppResource {
  const stopped = record.stop?.reason === 'asked';
  return appResourceOf(record.manager.name, { ...latestOf(record)?.spec, stopped });
}

export async function installedApps({ session, references }: Workspace): Promise<AppRecord[]> {
  const records = await listAppRecords(session.kube, references.namespace, references.signal);
  return records.filter((record) => liveIn(record).length > 0);
}

/** A path in a resource file means nothing without that file. */
export function followsCatalog({ entry, catalog }: AppSpec): boolean {
  return entry !== undefined && (catalog?.path === undefined || isAbsolute(catalog.path));
}

export interface AppWish {
  entry: string;
  owner: string;
  /** Of the App. Default: the entry's, or `<entry>-<owner>` if another owner has that. */
  name?: string | undefined;
  instance?: string | undefined;
  catalog: CatalogReference | undefined;
  version?: string | undefined;
}

/** What is installed already keeps its settings. `definition` has the fields for a form. */
export async function appToAdd(
  { session, references }: Workspace,
  { entry, owner, instance, ...wish }: AppWish,
): Promise<{ resource: AppResource; definition: Definition; isNew: boolean }> {
  const records = await listAppRecords(session.kube, references.namespace, references.signal);
  const app = instance ?? entry;
  const own = records.find((record) => {
    const identity = latestOf(record)?.identity;
    return (
      identity?.name === app && identity.owner === owner && (wish.name ?? record.manager.name) === record.manager.name
    );
  });
  const isTaken = records.some(({ manager }) => manager.name === app);
  const name = wish.name ?? own?.manager.name ?? (isTaken ? `${app}-${owner}` : app);
  const earlier = own?.current && recordedApp(own).spec;
  const known = earlier && followsCatalog(earlier) ? earlier.catalog : undefined;
  const { catalog, reference } = await openAppCatalog(wish.catalog ?? known, references, session);
  if (!earlier && catalog.withdrawn?.includes(entry))
    throw new DavitError('package-not-found', `${entry} has been withdrawn from ${catalog.label}`, {
      hint: `To install it all the same, apply an App with \`entry: ${entry}\`.`,
    });
  const definition = await catalog.definition(
    entry,
    await chooseVersion(catalog, { name: entry, asked: wish.version }),
  );
  const spec = { ...earlier, chart: undefined, entry, catalog: reference, owner, instance };
  return { resource: appResourceOf(name, spec), definition, isNew: !earlier };
}
