import type { Command } from 'commander';
import type { Environment } from '../../base/directories.ts';
import { DavitError, messageOf } from '../../base/error.ts';
import type { Kube } from '../../kube/types.ts';
import {
  fewestToList,
  findReleases,
  type ReleaseSummary,
  summariseReleases,
  summariseWhileFinding,
} from '../../release/inspect/list.ts';
import type { ReleaseStatus, Revision } from '../../release/records/record.ts';
import type { Invocation } from '../command.ts';
import { chartColumns } from '../helm/chart-columns.ts';
import { withCluster } from '../helm/connection.ts';
import { addGlobalFlags, addOutputFlag, type HelmFlags, parseWholeNumber } from '../helm/flags.ts';
import { formatTable, painterOf, printResult, shown, statusColour } from '../helm/print.ts';
import { formatTime, layouts } from '../helm/times.ts';
import { addExamples } from '../help.ts';
import { printWarning } from '../output/style.ts';
import { asShortRun } from '../short-run.ts';

const statusFlags = {
  deployed: ['deployed'],
  failed: ['failed'],
  pending: ['pending-install', 'pending-upgrade', 'pending-rollback'],
  uninstalling: ['uninstalling'],
  uninstalled: ['uninstalled'],
  superseded: ['superseded'],
} satisfies Record<string, ReleaseStatus[]>;

type StatusFlag = keyof typeof statusFlags;

interface ListFlags extends HelmFlags, Partial<Record<StatusFlag, boolean>> {
  all?: boolean;
  allNamespaces?: boolean;
  filter?: string;
  selector?: string;
  date?: boolean;
  reverse?: boolean;
  max: number;
  offset?: number;
  short?: boolean;
  headers: boolean;
  timeFormat?: string;
}

const columns = ['NAME', 'NAMESPACE', 'REVISION', 'UPDATED', 'STATUS', 'CHART', 'APP VERSION'];

function statusesOf(flags: ListFlags): ReleaseStatus[] | undefined {
  const statuses = Object.entries(statusFlags).flatMap(([flag, meaning]) => (flags[flag as StatusFlag] ? meaning : []));
  return flags.all || statuses.length === 0 ? undefined : statuses;
}

async function nameFilter(pattern: string | undefined): Promise<{ test(name: string): boolean } | undefined> {
  if (!pattern) return undefined;
  const { compileRegexp } = await import('../../go/regexp.ts');
  try {
    return compileRegexp(pattern);
  } catch (cause) {
    throw new DavitError('usage', `--filter ${pattern}: ${messageOf(cause)}`, { cause });
  }
}

const compareText = (a: string, b: string): number => Number(a > b) - Number(a < b);

function byName(a: Revision, b: Revision): number {
  return compareText(a.name, b.name) || compareText(a.namespace, b.namespace) || a.version - b.version;
}

function pageOf<T>(sorted: T[], { reverse, offset = 0, max }: ListFlags): T[] {
  return (reverse ? sorted.toReversed() : sorted).slice(offset, max > 0 ? offset + max : undefined);
}

/** Only the date is inside a record, so any other order reads just the records that it shows. */
async function selectReleases(kube: Kube, flags: ListFlags): Promise<{ page: ReleaseSummary[]; total: number }> {
  const filter = await nameFilter(flags.filter);
  const namespace = flags.allNamespaces ? undefined : kube.namespace;
  const query = { namespace, statuses: statusesOf(flags), labelSelector: flags.selector };
  const finding = findReleases(kube, query).then((found) =>
    found.filter(({ name }) => filter?.test(name) ?? true).sort(byName),
  );
  const toRead = finding.then((releases) => (flags.date ? releases : pageOf(releases, flags)));
  const wantsMost = !filter && !query.statuses && !flags.selector && (flags.max === 0 || flags.max >= fewestToList);
  let page: ReleaseSummary[];
  if (flags.short && !flags.date) page = await toRead;
  else if (wantsMost) page = await summariseWhileFinding(kube, toRead, query);
  else page = await summariseReleases(kube, await toRead);
  const timeOf = ({ lastDeployed = '' }: ReleaseSummary): number => Date.parse(lastDeployed) || 0;
  if (flags.date)
    page = pageOf(
      page.sort((a, b) => timeOf(a) - timeOf(b)),
      flags,
    );
  return { page, total: (await finding).length };
}

function printSummaries(releases: ReleaseSummary[], flags: ListFlags, env: Environment): Promise<void> {
  const rows = releases.map(({ name, namespace, version, lastDeployed, status, chart }) => ({
    name,
    namespace,
    revision: String(version),
    updated: formatTime(lastDeployed, flags.timeFormat || layouts.list) ?? '-',
    status,
    ...chartColumns(chart),
  }));
  const paint = painterOf(flags, env);
  return printResult(flags, rows, () =>
    formatTable([...(flags.headers ? [columns] : []), ...rows.map(Object.values)], (cell, column) =>
      columns[column] === 'STATUS' && !cell.startsWith('STATUS') ? paint(statusColour(cell.trim()), cell) : cell,
    ),
  );
}

async function list(kube: Kube, flags: ListFlags, env: Environment, isMaxGiven: boolean): Promise<void> {
  const { page, total } = await selectReleases(kube, flags);
  const names = page.map(({ name }) => name);
  if (flags.short) await printResult(flags, names, () => shown(names.map((name) => `${name}\n`).join('')));
  else await printSummaries(page, flags, env);
  for (const { problem } of page) if (problem) printWarning(problem);
  if (!isMaxGiven && total > (flags.offset ?? 0) + flags.max)
    printWarning(`${flags.max} of ${total} releases are listed; --max 0 lists all`);
}

export function define(command: Command, { env }: Invocation): void {
  command
    .option('-A, --all-namespaces', 'list the releases of every namespace')
    .option('-f, --filter <pattern>', 'only names that match this regular expression')
    .option('-l, --selector <labels>', "only releases whose record's labels match, as in team=a,tier!=db");
  for (const flag of Object.keys(statusFlags)) command.option(`--${flag}`, `only ${flag} releases`);
  command
    .option('-a, --all', 'releases of every status, as when no status is named')
    .option('-d, --date', 'sort by the time of deployment, not by name')
    .option('-r, --reverse', 'reverse the order')
    .option('-m, --max <count>', 'how many releases to list; 0 lists all', parseWholeNumber, 256)
    .option('--offset <count>', 'how many releases to skip', parseWholeNumber)
    .option('-q, --short', 'print names only')
    .option('--no-headers', "leave out the table's first row")
    .option('--time-format <layout>', 'a Go layout for times, such as "2006-01-02 15:04"');
  addExamples(addGlobalFlags(addOutputFlag(command)), 'list -A --failed --pending');
  command.action((flags: ListFlags) =>
    withCluster(flags, env, (kube) =>
      asShortRun(() => list(kube, flags, env, command.getOptionValueSource('max') === 'cli')),
    ),
  );
}
