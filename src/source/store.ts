import { existsSync, statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { DavitError, naming } from '../base/error.ts';
import { filesFromArchive } from '../chart/archive.ts';
import { incompleteChart, missingDependencies } from '../chart/dependencies.ts';
import { chartFromFiles } from '../chart/load.ts';
import type { Chart } from '../chart/types.ts';
import { forOtherService } from './access.ts';
import { confine } from './confine.ts';
import { withDependencies } from './dependencies.ts';
import { loadLocalChart } from './local.ts';
import type { Load, Pulled, Remotes } from './remote.ts';
import { createSharedWork } from './shared-work.ts';
import type { ChartSource, ChartStore, ChartStoreOptions, LoadOptions } from './types.ts';
import { isSameService, parseUrl } from './url.ts';
import { readUserFile, readUserFileIfPresent } from './user-files.ts';

/** The files of the charts that stay in memory add up to at most this. */
const maxKeptBytes = 48 * 2 ** 20;

function sizeOf(chart: Chart): number {
  const own = chart.raw.reduce((sum, { data }) => sum + data.length + 256, 0);
  // `raw` holds an archived subchart only in its compressed form.
  return chart.subcharts.reduce((sum, subchart) => sum + sizeOf(subchart), own);
}

/** As in Helm, an archive must bring its dependencies: a downloaded chart does not get to name hosts and folders. */
function requireComplete(chart: Chart): Chart {
  const missing = missingDependencies(chart);
  if (missing.length === 0) return chart;
  throw incompleteChart(
    chart,
    missing,
    'The archive was packaged without it. Run "helm dependency build", then package it again.',
  );
}

async function unpack(pulled: Pulled, keyring: Buffer | undefined): Promise<Chart> {
  if (keyring) await (await import('./provenance.ts')).verifyProvenance(pulled, keyring, pulled.label);
  return requireComplete(naming(pulled.label, () => chartFromFiles(filesFromArchive(pulled.archive))));
}

/** A chart names its own dependencies, so it must not be able to send the credentials wherever it likes. */
function optionsForDependency(repository: string, load: Load, parent: string | undefined): LoadOptions {
  const sameService =
    parent && URL.canParse(parent) && URL.canParse(repository) && isSameService(new URL(parent), new URL(repository));
  return sameService ? load : forOtherService(load);
}

/** A complete local chart loads no network or hashing code, and its digest is not worked out: that is start-up time. */
export function createChartStore(options: ChartStoreOptions): ChartStore {
  const { tenants, freshForMs = 5000 } = options;
  const root = tenants?.chartRoot && resolve(tenants.chartRoot);
  const charts = createSharedWork<Chart>({ freshForMs, maxSize: maxKeptBytes, sizeOf });
  const documents = createSharedWork<Buffer>({
    freshForMs,
    maxSize: 8 * 2 ** 20,
    sizeOf: ({ length }) => length + 1024,
  });
  let loadedRemotes: Promise<Remotes> | undefined;
  const remotes = (): Promise<Remotes> =>
    (loadedRemotes ??= import('./remote.ts').then(({ createRemotes }) => createRemotes(options, freshForMs)));

  function localPath(path: string): string {
    if (root) return confine(root, path, 'the chart root');
    if (!tenants) return path;
    throw new DavitError('source-not-allowed', "charts cannot be read from the controller's disk", {
      hint: 'Use a repository, a URL or git, or start the controller with --chart-root.',
    });
  }

  async function openLocal(path: string): Promise<Chart> {
    return loadLocalChart(localPath(path), { root });
  }

  async function complete(
    folder: string,
    open: (folder: string) => Promise<Chart>,
    load: Load,
    origin?: string,
  ): Promise<Chart> {
    return withDependencies(await open(folder), folder, {
      open,
      ignoreLock: Boolean(load.ignoreLock),
      resolveAlias: async (repository) =>
        /^$|:\/\//.test(repository) ? repository : (await remotes()).resolveAlias(repository),
      download: ({ repository, name, version }) =>
        store.load({ repository, name, version }, optionsForDependency(repository, load, origin)),
    });
  }

  async function loadPath(given: string, load: Load): Promise<Chart> {
    const path = localPath(given);
    const isArchive = existsSync(path) ? statSync(path).isFile() : undefined;
    if (!load.keyring) return isArchive ? requireComplete(await openLocal(path)) : complete(path, openLocal, load);
    if (isArchive === false)
      throw new DavitError('provenance-failed', `cannot verify ${given}: only archives are signed`);
    const archive = readUserFile(path, 'the chart');
    const provenance = readUserFileIfPresent(localPath(`${path}.prov`), 'the provenance file');
    return unpack({ archive, provenance, fileName: basename(path), label: given }, load.keyring);
  }

  async function loadAnew(source: ChartSource, load: Load): Promise<Chart> {
    if ('git' in source)
      return (await remotes()).inGit(source, load, (folder, open) => complete(folder, open, load, source.git));
    if ('repository' in source) return unpack(await (await remotes()).fromRepository(source, load), load.keyring);
    if ('url' in source) return unpack(await (await remotes()).fromUrl(source, load), load.keyring);
    return loadPath(source.path, load);
  }

  const store: ChartStore = {
    document: (url, { signal } = {}) =>
      documents(url, signal, async (shared) => (await remotes()).document(url, { signal: shared })),
    async call(address, { credentials, write, signal = new AbortController().signal }) {
      const { session, access } = (await remotes()).enter(parseUrl(address, ['https', 'http']), {
        credentials,
        signal,
      });
      const headers = { accept: 'application/json' };
      return session.http({ url: access.url, access, write, headers, maxBytes: 2 ** 20, signal });
    },
    async catalog(source, { credentials, signal = new AbortController().signal } = {}) {
      const { openCatalog } = await import('./catalog/open.ts');
      return openCatalog({ store, remotes, localPath }, source, { credentials, signal });
    },
    load(given, { signal, keyring, ...rest } = {}) {
      const source = Object.fromEntries(
        Object.entries(given).filter(([, value]) => value !== undefined),
      ) as ChartSource;
      const folder = 'path' in source && !root ? process.cwd() : '';
      const key = JSON.stringify([source, folder, rest, keyring?.toString('base64')]);
      return charts(key, signal, async (shared, previous) => {
        const chart = await loadAnew(source, { ...rest, keyring, signal: shared });
        // The same object again keeps what renders have cached for it.
        return previous && previous.digest === chart.digest ? previous : chart;
      });
    },
  };
  return store;
}
