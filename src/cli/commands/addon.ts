import type { Command } from 'commander';
import { DavitError } from '../../base/error.ts';
import { textAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { firstLine } from '../../base/text.ts';
import type { Addon } from '../../kinds/addon/node.ts';
import { observe, phaseOf, whyOff } from '../../kinds/addon/state.ts';
import { applyDeclared, type Declared, expandDeclared } from '../../kinds/declared.ts';
import { managerOf } from '../../kinds/expand.ts';
import { awaitVerdict, findResource, sendRequest } from '../../kinds/requests.ts';
import { conditionOf } from '../../kube/conditions.ts';
import { refOf } from '../../kube/refs.ts';
import type { Kube, KubeObject } from '../../kube/types.ts';
import { inSession, type Session } from '../../release/session.ts';
import { apiVersion } from '../../spec/fields.ts';
import type { Invocation } from '../command.ts';
import { addClusterFlags, withConnection } from '../flags/cluster.ts';
import {
  addDeclaredFlags,
  addFileFlags,
  type DeclaredFlags,
  readFlaggedFiles,
  runDeclared,
  sourcesOf,
} from '../flags/declared.ts';
import { addExamples } from '../help.ts';
import { print } from '../output/format.ts';
import { formatOutcomes } from '../output/outcomes.ts';
import { alignColumns, printWarning } from '../output/style.ts';

interface Flags extends Omit<DeclaredFlags, 'filename'> {
  filename?: string[];
  allNamespaces?: boolean;
  wait?: boolean;
}

interface Row {
  name: string;
  namespace: string;
  /** Absent until a controller has seen the resource as it is now. */
  phase?: string;
  profile?: string;
  message?: string;
  description?: string;
}

function rowOf(object: KubeObject): Row {
  const { name, namespace = '', generation } = object.metadata;
  const ready = conditionOf(object, 'Ready');
  const row = { name, namespace, description: textAt(object, 'spec', 'description') };
  if (!ready || ready.observedGeneration !== generation) return { ...row, message: 'waiting for the controller' };
  const [phase, profile] = ['phase', 'profile'].map((field) => textAt(object, 'status', field));
  return { ...row, phase, profile, message: textAt(ready, 'message') };
}

async function declaredRow(session: Session, addon: Addon, signal: AbortSignal): Promise<Row> {
  const { spec } = addon.resource;
  const { name, namespace } = addon.manager;
  const state = await observe(session, addon, signal);
  const pending = state.isOn ? 'apply would enable it' : 'apply would disable it';
  const settled = state.isOn ? undefined : whyOff(spec, state.unmet);
  const message = (state.isOn && state.unmet) || (state.isOn === !state.recorded ? pending : settled);
  return { name, namespace, description: spec.description, phase: phaseOf(state), profile: state.profile, message };
}

function printRows(rows: readonly Row[], flags: Flags): void {
  const cells = rows.map(({ name, namespace, phase = '', profile = '', message = '' }) => [
    name,
    namespace,
    phase,
    profile,
    firstLine(message),
  ]);
  print(flags, rows, () => alignColumns([['NAME', 'NAMESPACE', 'PHASE', 'PROFILE', 'MESSAGE'], ...cells]));
}

async function withAddons(
  flags: Flags,
  { env, signal }: Invocation,
  task: (kube: Kube) => Promise<void>,
): Promise<void> {
  await withConnection(flags, env, async (kube) => {
    if (!flags.filename && !(await kube.discover({ signal })).find(apiVersion, 'Addon')) {
      throw new DavitError('resource-not-found', 'this cluster has no Addon resources', {
        hint: 'Name a file of them with -f, or install the controller with `davit bootstrap`.',
      });
    }
    await task(kube);
  });
}

/** These would do nothing, since the controller goes by the resource and its own flags. */
function refuseFileFlags(flags: Flags): void {
  const names = ['deleteData', 'takeOwnership', 'concurrency', 'cloudProvider', 'allowRemoteSchemas'] as const;
  const given = flags.filename ? undefined : names.find((name) => flags[name]);
  if (given) throw new DavitError('usage', `--${given.replace(/[A-Z]/g, '-$&').toLowerCase()} goes with -f`);
}

async function list(flags: Flags, invocation: Invocation): Promise<void> {
  const { filename } = flags;
  const { signal, env } = invocation;
  const files = filename && (await readFlaggedFiles(filename, flags, env));
  await withAddons(flags, invocation, async (kube) => {
    if (!files) {
      const selection = { apiVersion, kind: 'Addon', namespace: flags.allNamespaces ? undefined : kube.namespace };
      return printRows((await kube.list(selection, { signal })).items.map(rowOf), flags);
    }
    const context = { ...sourcesOf({ ...flags, filename }, invocation), namespace: kube.namespace };
    const addons = expandDeclared(files, context).flatMap(({ resource, references }) =>
      resource.kind === 'Addon' ? { resource, references, manager: managerOf(resource, references, 'command') } : [],
    );
    const rows = await inSession(kube, (session) =>
      mapLimited(addons, 64, (addon) => declaredRow(session, addon, signal)),
    );
    printRows(rows, flags);
  });
}

async function switchInCluster(
  kube: Kube,
  names: string[],
  enabled: boolean,
  flags: Flags,
  signal: AbortSignal,
): Promise<void> {
  const found = await mapLimited(names, 16, (name) => findResource(kube, `addon/${name}`, signal));
  const sent = await mapLimited(found, 16, (addon) => sendRequest(kube, addon, enabled ? 'enable' : 'disable', signal));
  if (!flags.wait) return printRows(sent.map(rowOf), flags);
  const rows = await mapLimited(sent, 16, async (addon) => {
    await awaitVerdict(kube, addon, flags.timeout ?? 300_000, signal);
    return rowOf((await kube.get(refOf(addon), { signal })) ?? addon);
  });
  printRows(rows, flags);
  const wanted = enabled ? 'Enabled' : 'Disabled';
  const failures = rows
    .filter(({ phase }) => phase !== wanted)
    .map(({ namespace, name, message }) => `Addon ${namespace}/${name} is not ${wanted.toLowerCase()}: ${message}`);
  if (failures.length > 0) throw new DavitError('not-ready', failures.join('\n'));
}

/** The files' resources with the named add-ons switched. The files themselves stay as they are. */
function switched(declared: readonly Declared[], names: string[], enabled: boolean): Declared[] {
  const known = declared.flatMap(({ resource }) => (resource.kind === 'Addon' ? resource.metadata.name : []));
  for (const name of names) {
    const count = known.filter((other) => other === name).length;
    if (count === 1) continue;
    const hint =
      count > 0 ? 'Name only the file that holds the one you mean.' : `They declare: ${known.join(', ') || 'none'}.`;
    throw new DavitError(
      'resource-not-found',
      `the files declare ${count > 0 ? 'more than one' : 'no'} Addon named ${name}`,
      { hint },
    );
  }
  return declared.map((entry) => {
    const { resource } = entry;
    if (resource.kind !== 'Addon' || !names.includes(resource.metadata.name)) return entry;
    if ((resource.spec.enabled ?? (resource.spec.autoInstall || enabled)) !== enabled)
      printWarning(`the next apply undoes this, unless you set enabled: ${enabled} for ${resource.metadata.name}`);
    return { ...entry, resource: { ...resource, spec: { ...resource.spec, enabled } } };
  });
}

async function flip(names: string[], enabled: boolean, flags: Flags, invocation: Invocation): Promise<void> {
  const { filename } = flags;
  if (!filename)
    return withAddons(flags, invocation, (kube) => switchInCluster(kube, names, enabled, flags, invocation.signal));
  await runDeclared({ ...flags, filename }, invocation, {
    operation: (kube, declared, options) =>
      applyDeclared(kube, switched(declared, names, enabled), {
        ...options,
        only: ({ resource }) => resource.kind === 'Addon' && names.includes(resource.metadata.name),
      }),
    format: formatOutcomes,
    showsProgress: true,
  });
}

export function define(command: Command, invocation: Invocation): void {
  const examples = {
    list: 'addon list -A',
    enable: 'addon enable metrics -n platform --wait',
    disable: 'addon disable metrics -f addons.yaml',
  };
  addExamples(command, ...Object.values(examples));
  const subcommand = (name: keyof typeof examples, addFlags: (added: Command) => Command): Command => {
    const added = addFlags(addExamples(command.command(name), examples[name]));
    added.options.find(({ long }) => long === '--filename')?.makeOptionMandatory(false);
    return added.hook('preAction', () => refuseFileFlags(added.opts()));
  };
  subcommand('list', (added) => addClusterFlags(addFileFlags(added)))
    .description('List the add-ons in the cluster, or those of files, with their phases')
    .option('-A, --all-namespaces', 'list those of every namespace')
    .action((flags: Flags) => list(flags, invocation));
  for (const enabled of [true, false]) {
    subcommand(enabled ? 'enable' : 'disable', addDeclaredFlags)
      .description(`${enabled ? 'Install' : 'Uninstall'} add-ons: through the controller, or with -f at once`)
      .argument('<addon...>', 'the name of an Addon')
      .option('--wait', 'wait until the controller has acted, and fail if that fails')
      .action((names: string[], flags: Flags) => flip(names, enabled, flags, invocation));
  }
}
