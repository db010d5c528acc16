import type { Environment } from '../../base/directories.ts';
import { joinManifest } from '../../chart/manifest.ts';
import type { Kube } from '../../kube/types.ts';
import {
  isStockDescription,
  maskInfo,
  maskRecord,
  type ShownRevision,
  secretsOf,
} from '../../release/inspect/masking.ts';
import { computedValues } from '../../release/inspect/values.ts';
import type { ReleaseRecord, StoredHook } from '../../release/records/record.ts';
import type { Paint } from '../output/style.ts';
import type { HelmFlags } from './flags.ts';
import { booleanOf } from './pflag.ts';
import { formatYaml, painterOf, printResult, shown, statusColour } from './print.ts';
import { formatTime, layouts } from './times.ts';

/** The parts that a table has beside the heading and the tests. */
export interface Sections {
  chart?: boolean;
  resources?: string;
  values?: boolean;
  manifest?: boolean;
  notes?: boolean;
}

export function formatHooks({ hooks = [] }: ReleaseRecord): string {
  return joinManifest(hooks.map(({ path, manifest }) => ({ path, text: manifest })));
}

function formatTests({ hooks = [] }: ReleaseRecord): string {
  const tests = hooks.filter(({ events }) => events?.includes('test'));
  if (tests.length === 0) return 'TEST SUITE: None\n';
  const blocks = tests.map(({ name, last_run: run }) => {
    const started = formatTime(run.started_at, layouts.table);
    if (!started) return '';
    const completed = formatTime(run.completed_at, layouts.table) ?? '';
    return `TEST SUITE:     ${name}\nLast Started:   ${started}\nLast Completed: ${completed}\nPhase:          ${run.phase}\n`;
  });
  return blocks.join('');
}

async function formatValues(record: ReleaseRecord): Promise<string> {
  const [supplied, computed] = await Promise.all([record.config ?? null, computedValues(record)].map(formatYaml));
  return `USER-SUPPLIED VALUES:\n${supplied}\nCOMPUTED VALUES:\n${computed}\n`;
}

/** What `helm status` and its kin print. Nothing is masked here. */
export async function formatRelease(record: ReleaseRecord, sections: Sections, paint: Paint): Promise<string> {
  const { info } = record;
  const { name, version, appVersion = '' } = record.chart.metadata;
  const deployed = formatTime(info.last_deployed, layouts.table);
  const heading = `NAME: ${record.name}\n${deployed ? `LAST DEPLOYED: ${deployed}\n` : ''}NAMESPACE: ${record.namespace}\n`;
  const parts = [
    `REVISION: ${record.version}\n`,
    sections.chart && `CHART: ${name}\nVERSION: ${version}\nAPP_VERSION: ${appVersion}\n`,
    `DESCRIPTION: ${info.description ?? ''}\n`,
    sections.resources && `RESOURCES:\n${sections.resources}\n`,
    formatTests(record),
    sections.values && (await formatValues(record)),
    sections.manifest && `HOOKS:\n${formatHooks(record)}MANIFEST:\n${record.manifest ?? ''}\n`,
    sections.notes && info.notes && `NOTES:\n${info.notes.trim()}\n`,
  ];
  const status = paint(statusColour(info.status), shown(info.status));
  return `${shown(heading)}STATUS: ${status}\n${shown(parts.filter(Boolean).join(''))}`;
}

function hookJson(hook: StoredHook): object {
  const { started_at: started, completed_at: completed, phase } = hook.last_run;
  const times = { started_at: formatTime(started, layouts.json), completed_at: formatTime(completed, layouts.json) };
  return { ...hook, last_run: { ...times, phase } };
}

/** A record as Helm 4 prints it, whoever wrote it. */
export function releaseJson(record: ReleaseRecord): Record<string, unknown> & { info: object } {
  const { name, info, chart, config, manifest, hooks, version, namespace } = record;
  return {
    name,
    info: {
      first_deployed: formatTime(info.first_deployed, layouts.json),
      last_deployed: formatTime(info.last_deployed, layouts.json),
      deleted: formatTime(info.deleted, layouts.json),
      description: info.description || undefined,
      status: info.status,
      notes: info.notes || undefined,
    },
    chart,
    config,
    manifest: manifest || undefined,
    hooks: hooks?.map(hookJson),
    version,
    namespace,
    apply_method: record.apply_method,
  };
}

/** Says where to read the notes, if masking took something out of them. */
export function noteMaskedNotes(whole: ReleaseRecord, masked: ReleaseRecord): void {
  if (whole.info.notes === masked.info.notes) return;
  const command = `davit get notes ${whole.name} -n ${whole.namespace}`;
  process.stderr.write(shown(`Secret values in the notes are masked. "${command}" prints them whole.\n`));
}

interface ReleaseOutput {
  /** Absent for a dry run that had no cluster. */
  kube: Kube | undefined;
  flags: HelmFlags & { hideNotes?: boolean; hideSecret?: boolean };
  env: Environment;
  isDryRun?: boolean;
}

/** Prints the revision that a command has made or tested, with its secret values masked. */
export async function printRelease(revision: ShownRevision, output: ReleaseOutput): Promise<void> {
  const { kube, flags, env, isDryRun } = output;
  const isDebug = flags.debug ?? booleanOf(env.HELM_DEBUG ?? '');
  const sections = { values: isDebug, manifest: isDebug || isDryRun, notes: !flags.hideNotes };
  const { record } = revision;
  const isTable = flags.output === 'table';
  let masked = record;
  // Finding the secret values means parsing the manifest again, which a bare heading does not call for.
  if (!isTable || sections.manifest) masked = maskRecord(revision, await secretsOf([revision], kube), flags);
  else if ((sections.notes && record.info.notes) || !isStockDescription(record.info.description))
    masked = maskInfo(record, await secretsOf([revision], kube));
  await printResult(flags, releaseJson(masked), () => formatRelease(masked, sections, painterOf(flags, env)));
  if (!isDryRun && (sections.notes || !isTable)) noteMaskedNotes(record, masked);
}
