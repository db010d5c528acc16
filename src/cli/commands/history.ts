import type { Command } from 'commander';
import type { Kube } from '../../kube/types.ts';
import { readHistory } from '../../release/inspect/revisions.ts';
import { isStockDescription, secretsOf } from '../../release/inspect/masking.ts';
import type { Invocation } from '../command.ts';
import { chartColumns } from '../helm/chart-columns.ts';
import { withRelease } from '../helm/connection.ts';
import { addGlobalFlags, addOutputFlag, type HelmFlags, parseWholeNumber } from '../helm/flags.ts';
import { formatTable, printResult } from '../helm/print.ts';
import { formatTime, layouts } from '../helm/times.ts';
import { addExamples } from '../help.ts';

interface HistoryFlags extends HelmFlags {
  max: number;
}

const columns = ['REVISION', 'UPDATED', 'STATUS', 'CHART', 'APP VERSION', 'DESCRIPTION'];

async function showHistory(kube: Kube, name: string, flags: HistoryFlags): Promise<void> {
  // A failure may quote the values of the revision before it, so one more is read than is shown.
  const entries = await readHistory(kube, { name, namespace: kube.namespace }, { limit: flags.max + 1 });
  const loaded = entries.flatMap((entry) => (entry.record ? entry : []));
  const needsMask = loaded.some(({ record }) => !isStockDescription(record.info.description));
  const secrets = needsMask ? await secretsOf(loaded, kube) : undefined;
  const rows = entries.slice(Math.max(0, entries.length - flags.max)).map((entry) => {
    const text = entry.record ? (entry.record.info.description ?? '') : entry.problem;
    return {
      revision: entry.version,
      updated: formatTime(entry.record?.info.last_deployed, layouts.json),
      status: entry.record?.info.status ?? entry.status,
      ...chartColumns(entry.record?.chart.metadata),
      description: secrets && !isStockDescription(text) ? secrets.mask(text) : text,
    };
  });
  await printResult(flags, rows, () =>
    formatTable([
      columns,
      ...rows.map(({ revision, updated, status, chart, app_version: appVersion, description }) => [
        String(revision),
        formatTime(updated, layouts.table) ?? '-',
        status,
        chart,
        appVersion,
        description,
      ]),
    ]),
  );
}

export function define(command: Command, { env }: Invocation): void {
  command
    .argument('<release>', 'the name of the release')
    .option('--max <count>', 'how many of the newest revisions to list', parseWholeNumber, 256);
  addExamples(addGlobalFlags(addOutputFlag(command)), 'history web -n shop --max 5');
  command.action((name: string, flags: HistoryFlags) =>
    withRelease(name, flags, env, (kube) => showHistory(kube, name, flags)),
  );
}
