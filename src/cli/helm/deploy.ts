import { type Command, InvalidArgumentError } from 'commander';
import { DavitError } from '../../base/error.ts';
import type { Kube } from '../../kube/types.ts';
import { type DeployOptions, deployRelease } from '../../release/deploy.ts';
import { readRevision } from '../../release/inspect/revisions.ts';
import { previewOffline, previewOnClient, previewOnServer } from '../../release/inspect/preview.ts';
import type { ShownRevision } from '../../release/inspect/masking.ts';
import type { Session } from '../../release/session.ts';
import type { DesiredRelease } from '../../release/types.ts';
import type { Invocation } from '../command.ts';
import { addChartFlags, type ChartFlags, loadChartArgument } from '../flags/chart.ts';
import { offlineNamespace } from '../flags/cluster.ts';
import { collectList } from '../flags/collect.ts';
import { addValueFlags, readValueFlags, type ValueFlags } from '../flags/value.ts';
import { formatKept } from '../output/kept.ts';
import { printWarning } from '../output/style.ts';
import { download } from '../read-input.ts';
import { withRelease } from './connection.ts';
import { acceptFlags, addGlobalFlags, addOutputFlag, refuseFlags } from './flags.ts';
import { printRelease } from './release-output.ts';
import { unsupportedInRender } from './render-flags.ts';
import { inheritValues, type ReuseFlags } from './reuse-values.ts';
import { addRolloutFlags, isDryRun, operate, type RunFlags } from './run-flags.ts';

export interface DeployFlags
  extends RunFlags,
    ValueFlags,
    ChartFlags,
    ReuseFlags,
    Pick<DesiredRelease, 'createNamespace' | 'skipCrds' | 'skipSchemaValidation' | 'labels'> {
  atomic?: boolean;
  rollbackOnFailure?: boolean;
  renderSubchartNotes?: boolean;
  allowRemoteSchemas?: boolean;
  hideNotes?: boolean;
  hideSecret?: boolean;
}

interface DeployRequest {
  intent: 'install' | 'upgrade' | 'upgrade-or-install';
  name: string;
  chart: string;
  flags: DeployFlags;
}

interface Deployed {
  isUpgrade: boolean;
  revision: ShownRevision;
  kept: string;
}

function collectLabels(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const pairs = collectList(text).map((pair) => {
    const [, key, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (key === undefined) throw new InvalidArgumentError('Write each label as key=value.');
    return [key, value];
  });
  return { ...earlier, ...Object.fromEntries(pairs) };
}

/** The flags that `install` and `upgrade` share. */
export function addDeployFlags(command: Command): Command {
  addOutputFlag(addRolloutFlags(command))
    .option('--rollback-on-failure', 'wait, and undo the change if it fails')
    .option('--atomic', 'the same as --rollback-on-failure')
    .option('--create-namespace', 'create the namespace if it is missing')
    .option('--take-ownership', 'adopt objects that belong to something else')
    .option('--description <text>', "the revision's description")
    .option('-l, --labels <pairs>', "labels of the release's record, as in a=1,b=2; null removes one", collectLabels)
    .option('--skip-crds', 'leave out the files under crds/')
    .option('--skip-schema-validation', 'do not check the values against values.schema.json')
    .option('--allow-remote-schemas', 'fetch the URLs that values.schema.json refers to')
    .option('--render-subchart-notes', "also print the subcharts' notes")
    .option('--hide-notes', 'do not print the notes')
    .option('--hide-secret', 'with --dry-run, leave Secrets out in place of masking them');
  refuseFlags(acceptFlags(command, ['--disable-openapi-validation']), unsupportedInRender);
  return addGlobalFlags(addChartFlags(addValueFlags(command)));
}

async function readDesired(
  { name, chart, flags }: DeployRequest,
  namespace: string,
  invocation: Invocation,
): Promise<DesiredRelease> {
  const { createNamespace, skipCrds, skipSchemaValidation, labels } = flags;
  return {
    name,
    namespace,
    values: await readValueFlags(flags, invocation),
    chart: await loadChartArgument(chart, flags, invocation),
    subchartNotes: flags.renderSubchartNotes,
    downloadSchema: flags.allowRemoteSchemas ? (url) => download(url, invocation) : undefined,
    createNamespace,
    skipCrds,
    skipSchemaValidation,
    labels,
  };
}

async function carryOut(
  session: Session,
  desired: DesiredRelease,
  options: DeployOptions,
  flags: DeployFlags,
): Promise<Deployed> {
  if (isDryRun(flags)) {
    const revision = await (flags.dryRun === 'server' ? previewOnServer : previewOnClient)(session, desired, options);
    return { isUpgrade: revision.record.info.status === 'pending-upgrade', revision, kept: '' };
  }
  const result = await deployRelease(session, desired, options);
  const revision = await readRevision(session.kube, desired, { revision: result.revision });
  return { isUpgrade: result.action === 'upgrade', revision, kept: formatKept([result]) };
}

/** Scripts look for Helm's words at the start of a failure. */
function asHelmFailure(error: unknown, { intent }: DeployRequest): unknown {
  if (!(error instanceof DavitError)) return error;
  const words = intent === 'install' ? 'INSTALLATION FAILED' : 'UPGRADE FAILED';
  return new DavitError(error.code, `${words}: ${error.message}`, { hint: error.hint });
}

async function deployTo(kube: Kube, request: DeployRequest, invocation: Invocation): Promise<void> {
  const { intent, name, flags } = request;
  const desired = await readDesired(request, kube.namespace, invocation);
  const undoes = flags.atomic || flags.rollbackOnFailure;
  const settings = {
    intent,
    rollbackOnFailure: undoes,
    uninstallOnFailure: undoes,
    inherit: (previous) => inheritValues(desired, previous, flags),
    ...(undoes && { wait: true }),
  } satisfies DeployOptions;
  const { isUpgrade, revision, kept } = await operate(kube, flags, invocation, (session, options) =>
    carryOut(session, desired, { ...options, ...settings }, flags),
  ).catch((error: unknown) => Promise.reject(asHelmFailure(error, request)));
  if (intent !== 'install' && flags.output === 'table') {
    const news = isUpgrade ? 'has been upgraded. Happy Helming!' : 'does not exist. Installing it now.';
    process.stdout.write(`Release "${name}" ${news}\n`);
  }
  await printRelease(revision, { kube, flags, env: invocation.env, isDryRun: isDryRun(flags) });
  process.stderr.write(kept);
}

export async function runDeploy(request: DeployRequest, invocation: Invocation): Promise<void> {
  const { intent, flags } = request;
  const { env } = invocation;
  if (flags.hideSecret && !isDryRun(flags)) throw new DavitError('usage', '--hide-secret needs --dry-run');
  if (intent !== 'install' || flags.dryRun !== 'client')
    return withRelease(request.name, flags, env, (kube) => deployTo(kube, request, invocation));
  const desired = await readDesired(request, offlineNamespace(flags, env) || 'default', invocation);
  await printRelease(await previewOffline(desired, printWarning), { kube: undefined, flags, env, isDryRun: true });
}
