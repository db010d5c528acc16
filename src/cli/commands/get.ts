import type { Command } from 'commander';
import type { Environment } from '../../base/directories.ts';
import type { Kube } from '../../kube/types.ts';
import { readRevision } from '../../release/inspect/revisions.ts';
import { computedValues } from '../../release/inspect/values.ts';
import type { LoadedRevision } from '../../release/records/record.ts';
import { recordRef } from '../../release/records/secret.ts';
import type { Invocation } from '../command.ts';
import { withRelease } from '../helm/connection.ts';
import { addGlobalFlags, addOutputFlag, addRevisionFlag, type HelmFlags } from '../helm/flags.ts';
import { formatYaml, painterOf, printResult, shown } from '../helm/print.ts';
import { formatHooks, formatRelease, releaseJson } from '../helm/release-output.ts';
import { formatTime, layouts } from '../helm/times.ts';
import { addExamples } from '../help.ts';

interface GetFlags extends HelmFlags {
  revision?: number;
  all?: boolean;
  template?: string;
}

type Printer = (revision: LoadedRevision, flags: GetFlags, kube: Kube, env: Environment) => unknown;

const applyMethods = { ssa: 'server-side apply', csa: 'client-side apply' };

/** In a pipe a manifest must stay exact, since the next program may apply it. */
function asDocuments(text: string): string {
  return process.stdout.isTTY ? shown(text) : text;
}

/** Helm shows its own labels beside the user's. */
async function allLabels(kube: Kube, revision: LoadedRevision): Promise<Record<string, string>> {
  return (await kube.get(recordRef(revision), { metadataOnly: true }))?.metadata.labels ?? revision.labels;
}

function formatPairs(pairs: Record<string, string> = {}): string {
  return Object.keys(pairs)
    .sort()
    .map((key) => `${key}=${pairs[key]}`)
    .join(',');
}

const printValues: Printer = ({ record }, flags) => {
  const values = flags.all ? computedValues(record) : (record.config ?? null);
  const heading = flags.all ? 'COMPUTED VALUES' : 'USER-SUPPLIED VALUES';
  return printResult(flags, values, async () => `${heading}:\n${await formatYaml(values)}`);
};

const printMetadata: Printer = async (revision, flags, kube) => {
  const { name, namespace, version, info, chart, apply_method: applyMethod } = revision.record;
  const { annotations, dependencies = [], appVersion = '' } = chart.metadata;
  const metadata = {
    name,
    chart: chart.metadata.name,
    version: chart.metadata.version,
    appVersion,
    annotations,
    labels: await allLabels(kube, revision),
    dependencies: dependencies.length > 0 ? dependencies : undefined,
    namespace,
    revision: version,
    status: info.status,
    deployedAt: formatTime(info.last_deployed, layouts.seconds) ?? '',
    applyMethod,
  };
  const lines = Object.entries({
    NAME: name,
    CHART: metadata.chart,
    VERSION: metadata.version,
    APP_VERSION: appVersion,
    ANNOTATIONS: formatPairs(annotations),
    LABELS: formatPairs(metadata.labels),
    DEPENDENCIES: dependencies
      .map((dependency) => dependency.name)
      .sort()
      .join(','),
    NAMESPACE: namespace,
    REVISION: version,
    STATUS: info.status,
    DEPLOYED_AT: metadata.deployedAt,
    APPLY_METHOD: applyMethod ? applyMethods[applyMethod] : 'client-side apply (defaulted)',
  });
  await printResult(flags, metadata, () => shown(lines.map(([label, value]) => `${label}: ${value}\n`).join('')));
};

const printAll: Printer = async (revision, flags, _kube, env) => {
  const { record } = revision;
  if (flags.template) {
    const { formatWithTemplate } = await import('../helm/release-template.ts');
    process.stdout.write(shown(formatWithTemplate(flags.template, record, revision.labels)));
    return;
  }
  const sections = { chart: true, values: true, manifest: true, notes: true };
  await printResult(flags, releaseJson(record), () => formatRelease(record, sections, painterOf(flags, env)));
};

export function define(command: Command, { env }: Invocation): void {
  const subcommand = (part: string, description: string, print: Printer): Command => {
    const added = command.command(part).description(description).argument('<release>', 'the name of the release');
    addExamples(addGlobalFlags(addOutputFlag(addRevisionFlag(added))), `get ${part} web -n shop --revision 2`);
    return added.action((name: string, flags: GetFlags) =>
      withRelease(name, flags, env, async (kube) => {
        const revision = await readRevision(kube, { name, namespace: kube.namespace }, { revision: flags.revision });
        await print(revision, flags, kube, env);
      }),
    );
  };
  command.description('Print a part of a release. Secret values are not masked.');
  addExamples(command, 'get values web -n shop -o yaml > values.yaml');
  subcommand('values', 'Print the values that were given', printValues).option(
    '-a, --all',
    "also print the chart's defaults",
  );
  subcommand('manifest', 'Print the objects', ({ record: { manifest = '' } }, flags) =>
    printResult(flags, { manifest }, () => asDocuments(`${manifest}\n`)),
  );
  subcommand('hooks', 'Print the hooks and tests', ({ record }, flags) =>
    printResult(flags, { hooks: releaseJson(record).hooks ?? [] }, () => asDocuments(formatHooks(record))),
  );
  subcommand('notes', 'Print the notes', ({ record: { info } }, flags) =>
    printResult(flags, { notes: info.notes ?? '' }, () => (info.notes ? shown(`NOTES:\n${info.notes}\n`) : '')),
  );
  subcommand('metadata', 'Print the chart, labels and state', printMetadata);
  subcommand('all', 'Print the state, values, hooks, manifest and notes', printAll).option(
    '--template <template>',
    'a Go template to print in their place, such as {{.Release.Version}}',
  );
}
