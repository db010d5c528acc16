import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Command, Option } from 'commander';
import { DavitError, messageOf } from '../../base/error.ts';
import { joinManifest } from '../../chart/manifest.ts';
import { nameFromTemplate } from '../../chart/name-template.ts';
import { offlineApiVersions } from '../../chart/objects/capabilities.ts';
import { type PrintOptions, printedHooks, printRendered } from '../../chart/print.ts';
import { withRemoteSchemas } from '../../chart/schema/remote.ts';
import { InvalidOutputError } from '../../chart/sort.ts';
import type { Chart, Rendered, RenderOptions } from '../../chart/types.ts';
import { toBytes } from '../../go/bytes.ts';
import { addChartFlags, type ChartFlags, loadChartArgument } from '../chart-flags.ts';
import { addClusterFlags, type ClusterFlags, offlineNamespace } from '../cluster-flags.ts';
import type { Invocation } from '../command.ts';
import { download } from '../read-input.ts';
import { renderOnce } from '../render-once.ts';
import { addValueFlags, collect, collectList, readValueFlags, type ValueFlags } from '../value-flags.ts';

interface TemplateFlags extends ValueFlags, ChartFlags, ClusterFlags, Omit<PrintOptions, 'noHooks'> {
  hooks: boolean;
  apiVersions?: string[];
  kubeVersion?: string;
  isUpgrade?: boolean;
  nameTemplate?: string;
  generateName?: boolean;
  outputDir?: string;
  releaseName?: boolean;
  skipSchemaValidation?: boolean;
  allowRemoteSchemas?: boolean;
  dryRun?: string | true;
  debug?: boolean;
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
  '--wait',
  '--wait-for-jobs',
  '--render-subchart-notes',
  '--hide-notes',
  '--burst-limit <count>',
  '--qps <rate>',
  '--color <when>',
  '--colour <when>',
  '--content-cache <folder>',
];

const NEEDS_CLUSTER = 'Use "davit install --dry-run=server" to render against a cluster.';
const NO_PLUGINS = 'Declare the patches in a Release resource, and use "davit render".';
const UNSUPPORTED = {
  '--validate': NEEDS_CLUSTER,
  '--enable-dns': 'A chart may not reach the network. Pass the address as a value.',
  '--post-renderer <name>': NO_PLUGINS,
  '--post-renderer-args <argument>': NO_PLUGINS,
};

function unsupported(flag: string, hint: string): DavitError {
  return new DavitError('usage', `davit template does not support ${flag}`, { hint });
}

function releaseNameOf(given: string | undefined, { nameTemplate, generateName }: TemplateFlags): string {
  if (given === undefined) return nameTemplate ? nameFromTemplate(nameTemplate) : 'release-name';
  if (!nameTemplate && !generateName) return given;
  throw new DavitError('usage', `give a name or ${generateName ? '--generate-name' : '--name-template'}, not both`);
}

async function render(
  chart: Chart,
  options: RenderOptions,
  flags: TemplateFlags,
  invocation: Invocation,
): Promise<Rendered> {
  try {
    if (!flags.allowRemoteSchemas) return renderOnce(chart, options);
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
  if (typeof flags.dryRun === 'string' && flags.dryRun !== 'client' && flags.dryRun !== 'true')
    throw unsupported(`--dry-run=${flags.dryRun}`, NEEDS_CLUSTER);
  if (flags.outputDir && flags.showOnly) throw new DavitError('usage', 'give --output-dir or --show-only, not both');
  const name = releaseNameOf(words.at(-2), flags);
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
  for (const warning of rendered.warnings) process.stderr.write(`Warning: ${warning}\n`);

  const printing = { ...flags, noHooks: !flags.hooks };
  const folder = flags.outputDir;
  if (folder) writeFiles(rendered, printing, folder, flags.releaseName ? join(folder, name) : folder);
  else process.stdout.write(toBytes(printRendered(rendered, printing)));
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
  addClusterFlags(addChartFlags(addValueFlags(command)));
  for (const flag of [...WITHOUT_EFFECT, '-g, --generate-name', '--dry-run [mode]'])
    command.addOption(new Option(flag).hideHelp());
  for (const [flag, hint] of Object.entries(UNSUPPORTED)) {
    const option = new Option(flag).hideHelp();
    command.addOption(option).on(`option:${option.name()}`, () => {
      throw unsupported(`--${option.name()}`, hint);
    });
  }
  command.action((first: string, second: string | undefined, flags: TemplateFlags) =>
    run(second === undefined ? [first] : [first, second], flags, invocation),
  );
}
