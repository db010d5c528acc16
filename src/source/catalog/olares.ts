import { existsSync, readdirSync, statSync } from 'node:fs';
import { posix } from 'node:path';
import { DavitError, naming } from '../../base/error.ts';
import { checkFileSize } from '../../chart/allowance.ts';
import { filesFromArchive, withoutByteOrderMark } from '../../chart/archive.ts';
import type { Fields } from '../../chart/fields.ts';
import type { Chart } from '../../chart/types.ts';
import { confine } from '../confine.ts';
import type { Load } from '../remote.ts';
import type { ChartSource } from '../types.ts';
import { readUserFile } from '../user-files.ts';
import type { Definition } from './definition.ts';
import { anyAdmin, manifestFields, manifestFile, manifestIn } from './olares-document.ts';
import { flagOf, itemsOf } from './olares-fields.ts';
import { formFieldOf, readSettings } from './olares-settings.ts';
import { type CatalogHost, findEntry } from './open.ts';
import type { Catalog, CatalogEntry, CatalogSource } from './types.ts';
import { comparePackageVersions } from './versions.ts';

interface AppEntry extends CatalogEntry {
  /** Its folder or archive. */
  file: string;
  state: 'listed' | 'withdrawn' | 'removed';
}

function scopeOf(root: Fields): CatalogEntry['scope'] {
  const options = root.struct('options');
  const isOnce = flagOf(options, 'shared') || root.text('olaresManifest.type') === 'middleware';
  return isOnce ? 'Cluster' : 'Namespaced';
}

/** Gives the content of one of an app's top files, if it has it. */
function filesOf(locate: (path: string) => string, file: string): (name: string) => Buffer | undefined {
  const read = (path: string): Buffer => {
    checkFileSize(path, statSync(path).size);
    return readUserFile(path, "the catalogue's file");
  };
  if (!file.endsWith('.tgz'))
    return (name) => (existsSync(`${locate('.')}/${file}/${name}`) ? read(locate(`${file}/${name}`)) : undefined);
  const files = filesFromArchive(read(locate(file)));
  return (name) => files.find((one) => one.name === name)?.data;
}

/** One app that cannot be read does not spoil the list. It says why when it is asked for. */
function entryOf(locate: (path: string) => string, file: string): AppEntry[] {
  const name = file.replace(/(-\d.*)?\.tgz$/, '');
  const blank: AppEntry = { name, file, description: '', latestVersion: '0.0.0', scope: 'Namespaced', state: 'listed' };
  try {
    const read = filesOf(locate, file);
    if (read('.remove')) return [{ ...blank, state: 'removed' }];
    const content = read(manifestFile);
    if (!content) return [];
    const root = manifestFields(withoutByteOrderMark(content), anyAdmin);
    const metadata = root.struct('metadata');
    const [title, about] = [metadata.text('title'), metadata.text('description')];
    return [
      {
        ...blank,
        name: metadata.text('name') || name,
        description: [title, about].filter(Boolean).join(': '),
        latestVersion: metadata.text('version') || blank.latestVersion,
        scope: scopeOf(root),
        iconUrl: metadata.text('icon') || undefined,
        state: read('.suspend') ? 'withdrawn' : 'listed',
      },
    ];
  } catch (error) {
    if (!(error instanceof DavitError)) throw error;
    return [{ ...blank, description: '(its manifest cannot be read)' }];
  }
}

/** By name. Of two with one name, the higher version counts. */
function listApps(folder: string, label: string): AppEntry[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  const locate = (path: string): string => confine(folder, path, `the catalogue ${label}`);
  const all = readdirSync(folder).flatMap((file) => (file.startsWith('.') ? [] : entryOf(locate, file)));
  all.sort((a, b) =>
    a.name === b.name ? comparePackageVersions(a.latestVersion, b.latestVersion) : a.name < b.name ? -1 : 1,
  );
  return [...new Map(all.map((entry) => [entry.name, entry])).values()];
}

function definitionOf(
  chart: Chart,
  { name, latestVersion: version, scope, state }: AppEntry,
  label: string,
): Definition {
  const root = manifestFields(manifestIn(chart), anyAdmin);
  const [metadata, spec] = [root.struct('metadata'), root.struct('spec')];
  const links = { Website: 'website', Documentation: 'doc', Source: 'sourceCode' };
  const dependencies = itemsOf(root.struct('options'), 'dependencies', (one) =>
    one.text('type') === 'application' && flagOf(one, 'mandatory')
      ? [{ name: one.text('name'), version: one.text('version') || undefined }]
      : [],
  );
  const notice = state === 'withdrawn' ? ' (withdrawn from this catalogue)' : '';
  return {
    name,
    version,
    scope,
    shortDescription: metadata.text('description') + notice,
    longDescription: spec.text('fullDescription'),
    iconUrl: metadata.text('icon'),
    references: Object.entries(links).flatMap(([title, key]) =>
      spec.text(key) ? { label: title, url: spec.text(key) } : [],
    ),
    charts: [{ repository: label, name, version, values: {}, isListed: false }],
    valueDefinitions: Object.fromEntries(readSettings(root).map((setting) => [setting.name, formFieldOf(setting)])),
    dependencies: dependencies.flat(),
    manifests: [],
    transformations: [],
    transitiveResources: [],
    components: [],
    entrypoints: [],
  };
}

interface Shelf {
  label: string;
  apps: AppEntry[];
  sourceOf(file: string): ChartSource;
}

async function gitShelf(host: CatalogHost, address: string, load: Load): Promise<Shelf> {
  const [, git = '', ref, folder = '.'] = /^(?:git\+)?([^#]*)(?:#([^:]+)?(?::(.+))?)?$/.exec(address) ?? [];
  const describe = (root: string): Buffer =>
    Buffer.from(JSON.stringify(listApps(confine(root, folder, 'the git repository'), 'in git')));
  const { label, content } = await (await host.remotes()).fromGitTree(
    { git, ref, path: folder },
    load,
    'apps-1',
    describe,
  );
  const apps: AppEntry[] = JSON.parse(content.toString());
  if (apps.length === 0)
    throw new DavitError('invalid-index', `${label} holds no Olares apps: no folder in it has an ${manifestFile}`, {
      hint: 'If they are further down, name that folder, as in apps.git#main:charts.',
    });
  return { label, apps, sourceOf: (file) => ({ git, ref, path: posix.join(folder, file) }) };
}

function folderShelf({ localPath }: CatalogHost, path: string): Shelf {
  const folder = localPath(path);
  const sourceOf = (file: string) => ({ path: confine(folder, file, `the catalogue ${path}`) });
  return { label: path, apps: listApps(folder, path), sourceOf };
}

/** A folder or a git repository with one app in each folder or archive. Undefined for a folder that has none. */
export async function openApps(host: CatalogHost, source: CatalogSource, load: Load): Promise<Catalog | undefined> {
  const shelf = 'url' in source ? await gitShelf(host, source.url, load) : folderShelf(host, source.path);
  const { label, apps } = shelf;
  if (apps.length === 0) return undefined;
  const entries = apps.flatMap(({ name, description, latestVersion, scope, iconUrl, state }) =>
    state === 'listed' ? { name, description, latestVersion, scope, iconUrl } : [],
  );
  const appOf = (name: string): AppEntry => {
    const app = apps.find((one) => one.name === name) ?? (findEntry({ entries, label }, name) as AppEntry);
    if (app.state !== 'removed') return app;
    throw new DavitError('package-not-found', `${name} has been removed from ${label}`, {
      hint: 'An installed copy goes on running. To go on applying it, give its App a chart, such as an older commit.',
    });
  };
  const origin = (name: string) => ({
    source: shelf.sourceOf(appOf(name).file),
    options: { credentials: load.credentials },
  });
  const chartOf = (name: string): Promise<Chart> => host.store.load(origin(name).source, load);
  return {
    label,
    format: 'olares',
    entries,
    withdrawn: apps.flatMap(({ name, state }) => (state === 'withdrawn' ? name : [])),
    origin,
    versions: async (name) => ({ latest: appOf(name).latestVersion, all: [appOf(name).latestVersion] }),
    async definition(name) {
      const chart = await chartOf(name);
      return naming(name, () => definitionOf(chart, appOf(name), label));
    },
    chart: async ({ name }) => chartOf(name),
    manifest: async ({ name }) => Promise.reject(new DavitError('invalid-package', `${name} has no plain manifests`)),
  };
}
