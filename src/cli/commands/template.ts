import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Command } from 'commander';
import { DavitError, messageOf } from '../../base/error.ts';
import { joinManifest } from '../../chart/manifest.ts';
import { offlineApiVersions } from '../../chart/objects/capabilities.ts';
import { type PrintOptions, printedHooks, printRendered } from '../../chart/print.ts';
import { withRemoteSchemas } from '../../chart/schema/remote.ts';
import { InvalidOutputError } from '../../chart/sort.ts';
import type { Chart, Rendered, RenderOptions } from '../../chart/types.ts';
import { toBytes } from '../../go/bytes.ts';
import type { Invocation } from '../command.ts';
import { addChartFlags, type ChartFlags, loadChartArgument } from '../flags/chart.ts';
import { offlineNamespace } from '../flags/cluster.ts';
import { collect, collectList } from '../flags/collect.ts';
import { addValueFlags, readValueFlags, type ValueFlags } from '../flags/value.ts';
import { acceptFlags, addGlobalFlags, type HelmFlags, refuseFlags, unsupported } from '../helm/flags.ts';
import { chosenName, type NameFlags } from '../helm/release-name.ts';
import { unsupportedInRender } from '../helm/render-flags.ts';
import { addExamples } from '../help.ts';
import { addFormatFlag, type FormatFlags, printJson } from '../output/format.ts';
import { renderedJson } from '../output/rendered.ts';
import { writeOnlyOutput } from '../output/streams.ts';
import { formatWarning } from '../output/style.ts';
import { download } from '../read-input.ts';
import { renderOnce } from '../render-once.ts';

interface TemplateFlags
  extends ValueFlags,
    ChartFlags,
    Omit<HelmFlags, 'output'>,
    FormatFlags,
    NameFlags,
    Omit<PrintOptions, 'noHooks'> {
  hooks: boolean;
  apiVersions?: string[];
  kubeVersion?: string;
  isUpgrade?: boolean;
  outputDir?: string;
  releaseName?: boolean;
  skipSchemaValidation?: boolean;
  allowRemoteSchemas?: boolean;
  dryRun?: string;
}

/** Helm takes these from `install`, where they matter. They do not change what `template` prints. */
const WITHOUT_EFFECT = [
  '--create-namespace',
  '--description <text>',
  '--disable-openapi-validation',
  '--force',
  '--force-conflicts',
  '--force-replace',
  '-l, --labels <pairs>',
  '--replace',
  '--rollback-on-failure',
  '--atomic',
  '--server-side',
  '--skip-crds',
  '--take-ownership',
  '--timeout <duration>',
  '--wait [strategy]',
  '--wait-for-jobs',
  '--render-subchart-notes',
  '--hide-notes',
];

const NEEDS_CLUSTER = 'Use "davit install --dry-run=server" to render against a cluster.';

async function render(
  chart: Chart,
  options: RenderOptions,
  flags: TemplateFlags,
  invocation: Invocation,
): Promise<Rendered> {
  try {
    if (!flags.allowRemoteSchemas) return await renderOnce(chart, options);
    return await withRemoteSchemas(
      (remoteSchemas) => renderOnce(chart, { ...options, remoteSchemas }),
      (url) => download(url, invocation),
    );
  } catch (error) {
    if (flags.debug && error instanceof InvalidOutputError) process.stdout.write(toBytes(error.output));
    throw error;
  }
}

/** One file for each template. Helm puts the CRDs outside the release's folder. */
function writeFiles(rendered: Rendered, options: PrintOptions, folder: string, releaseFolder: string): void {
  const crds = (options.includeCrds ? rendered.crds : []).map((document) => ({ folder, document }));
  const others = [...rendered.documents, ...printedHooks(rendered, options)];
  const started = new Set<string>();
  for (const item of [...crds, ...others.map((document) => ({ folder: releaseFolder, document }))]) {
    const file = `${item.folder}/${item.document.path}`;
    try {
      mkdirSync(dirname(file), { recursive: true });
      (started.has(file) ? appendFileSync : writeFileSync)(file, toBytes(joinManifest([item.document])));
    } catch (cause) {
      throw new DavitError('unwritable-file', `cannot write ${file}: ${messageOf(cause)}`, { cause });
    }
    started.add(file);
    process.stdout.write(`wrote ${file}\n`);
  }
  process.stdout.write('\n');
}

async function run(words: string[], flags: TemplateFlags, invocation: Invocation): Promise<void> {
  if (flags.outputDir && flags.showOnly) throw new DavitError('usage', 'give --output-dir or --show-only, not both');
  if (flags.output === 'json' && (flags.outputDir ?? flags.showOnly ?? (flags.skipTests || !flags.hooks)))
    throw new DavitError('usage', '-o json prints the whole render, so it takes no flag that picks a part or a folder');
  const name = chosenName(words.at(-2), flags) ?? 'release-name';
  const values = await readValueFlags(flags, invocation);
  const chart = await loadChartArgument(words.at(-1) ?? '', flags, invocation);
  const options: RenderOptions = {
    name,
    namespace: offlineNamespace(flags, invocation.env),
    values,
    isUpgrade: flags.isUpgrade,
    kubeVersion: flags.kubeVersion,
    apiVersions: [...offlineApiVersions(), ...(flags.apiVersions ?? [])],
    skipSchemaValidation: flags.skipSchemaValidation,
  };
  const rendered = await render(chart, options, flags, invocation);
  writeOnlyOutput('stderr', Buffer.from(rendered.warnings.map(formatWarning).join('')));

  const printing = { ...flags, noHooks: !flags.hooks };
  const folder = flags.outputDir;
  if (flags.output === 'json') printJson(renderedJson({ name, namespace: options.namespace ?? 'default', rendered }));
  else if (folder) writeFiles(rendered, printing, folder, flags.releaseName ? join(folder, name) : folder);
  else writeOnlyOutput('stdout', toBytes(printRendered(rendered, printing)));
}

export function define(command: Command, invocation: Invocation): void {
  command
    .usage('[options] [name] <chart>')
    .argument('<name>', 'the name of the release; may be left out (default: release-name)')
    .argument('[chart]', 'a folder, an archive, a URL, oci://host/path/name or repo/name')
    .option('-s, --show-only <pattern>', 'print only these templates, as in templates/service.yaml', collect)
    .option('--output-dir <folder>', 'write one file for each template, in place of printing')
    .option('--release-name', 'with --output-dir, write into a folder named after the release')
    .option('--include-crds', 'also print the files under crds/')
    .option('--no-hooks', 'leave out hooks and tests')
    .option('--skip-tests', 'leave out tests')
    .option('--kube-version <version>', 'the Kubernetes version that templates see')
    .option('-a, --api-versions <list>', 'further entries for .Capabilities.APIVersions', collectList)
    .option('--is-upgrade', 'render as an upgrade, not an install')
    .option('--name-template <template>', 'a template that gives the name of the release')
    .option('--skip-schema-validation', 'do not check the values against values.schema.json')
    .option('--allow-remote-schemas', 'fetch the URLs that values.schema.json refers to')
    .option('--debug', 'print the output even if it is not valid YAML');
  addGlobalFlags(addChartFlags(addValueFlags(addFormatFlag(command))));
  acceptFlags(command, [...WITHOUT_EFFECT, '-g, --generate-name', '--dry-run [mode]']);
  refuseFlags(command, { ...unsupportedInRender, '--validate': NEEDS_CLUSTER });
  addExamples(
    command,
    'template web ./charts/web -n shop -f prod.yaml',
    'template ./charts/web -s templates/service.yaml',
  );
  command.action((first: string, second: string | undefined, flags: TemplateFlags) => {
    const { dryRun = 'client' } = flags;
    if (dryRun !== 'client' && dryRun !== 'true') throw unsupported(command, `--dry-run=${dryRun}`, NEEDS_CLUSTER);
    return run(second === undefined ? [first] : [first, second], flags, invocation);
  });
}
