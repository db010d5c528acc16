import { isAbsolute, join } from 'node:path';
import { DavitError } from '../base/error.ts';
import { mapLimited } from '../base/limit.ts';
import { incompleteChart, missingDependencies } from '../chart/dependencies.ts';
import { chartFromFiles } from '../chart/load.ts';
import type { Chart, ChartDependency } from '../chart/types.ts';
import { satisfies } from '../go/semver.ts';

/** Where the dependencies of a chart in a folder, on disk or in a git repository, can be had. */
interface DependencySources {
  /** The chart in a folder, as it stands there. */
  open(folder: string): Promise<Chart>;
  download(dependency: ChartDependency): Promise<Chart>;
  /** The URL that `@name` or `alias:name` stands for; any other text as it is. */
  resolveAlias(repository: string): Promise<string>;
  ignoreLock: boolean;
}

const maxFolders = 200;

async function wantedDependencies(chart: Chart, sources: DependencySources): Promise<ChartDependency[]> {
  const declared: ChartDependency[] = [];
  for (const dependency of chart.metadata.dependencies ?? [])
    declared.push({ ...dependency, repository: await sources.resolveAlias(dependency.repository) });
  if (sources.ignoreLock) return declared;
  return (await import('./lock.ts')).lockedDependencies(chart, declared) ?? declared;
}

/** The chart as `helm dependency build` would leave it, made in memory. */
export function withDependencies(root: Chart, rootFolder: string, sources: DependencySources): Promise<Chart> {
  let foldersOpened = 0;

  async function fromFolder(dependency: ChartDependency, parents: string[]): Promise<Chart> {
    const path = dependency.repository.slice('file://'.length);
    const folder = join(isAbsolute(path) ? '/' : (parents.at(-1) as string), path, '.');
    if (parents.includes(folder) || ++foldersOpened > maxFolders)
      throw new DavitError('dependency-cycle', `file:// dependencies form a cycle, or number over ${maxFolders}`);
    const chart = await sources.open(folder);
    const { name, version } = chart.metadata;
    if (dependency.version && !satisfies(version, dependency.version))
      throw new DavitError(
        'version-not-found',
        `${dependency.repository} holds ${name} ${version}, not ${dependency.version}`,
        {
          hint: 'Change the version that is asked for, and run "helm dependency update" if the chart has a lock file.',
        },
      );
    return complete(chart, [...parents, folder]);
  }

  async function obtain(dependency: ChartDependency, parent: Chart, folders: string[]): Promise<Chart> {
    try {
      const chart = dependency.repository.startsWith('file://')
        ? await fromFolder(dependency, folders)
        : await sources.download(dependency);
      if (chart.metadata.name === dependency.name) return chart;
      throw new DavitError('dependency-missing', `its source holds a chart named ${chart.metadata.name}`);
    } catch (cause) {
      if (!(cause instanceof DavitError)) throw cause;
      const message = `dependency ${dependency.name} of ${parent.metadata.name}: ${cause.message}`;
      throw new DavitError(cause.code, message, { hint: cause.hint, cause });
    }
  }

  async function complete(chart: Chart, folders: string[]): Promise<Chart> {
    const absent = missingDependencies(chart);
    if (absent.length === 0) return chart;
    const sourceless = absent.filter(({ repository }) => !repository);
    if (sourceless.length > 0) throw incompleteChart(chart, sourceless, 'Put it in charts/, or give it a repository.');

    const missing = missingDependencies(chart, await wantedDependencies(chart, sources));
    const obtained = await mapLimited(missing, 6, (dependency) => obtain(dependency, chart, folders));
    // Several aliases of one version share one copy.
    const byFolder = new Map(obtained.map((one) => [`charts/${one.metadata.name}-${one.metadata.version}/`, one]));
    const added = [...byFolder].flatMap(([folder, one]) =>
      one.raw.map(({ name, data }) => ({ name: folder + name, data })),
    );
    const completed = chartFromFiles([...chart.raw, ...added]);
    const unlocked = missingDependencies(completed);
    if (unlocked.length > 0)
      throw incompleteChart(chart, unlocked, 'The lock file leaves it out: run "helm dependency update".');
    return completed;
  }

  return complete(root, [rootFolder]);
}
