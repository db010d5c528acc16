import type { Command } from 'commander';
import { DavitError } from '../../base/error.ts';
import { stringifyJson, textAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { firstLine } from '../../base/text.ts';
import { observe, phaseOf, whyOff } from '../../kinds/addon/state.ts';
import { applyDeclared, type Declared, expandDeclared } from '../../kinds/declared.ts';
import { managerOf } from '../../kinds/expand.ts';
import { awaitVerdict, findResource, sendRequest } from '../../kinds/requests.ts';
import { conditionOf } from '../../kube/conditions.ts';
import { refOf } from '../../kube/refs.ts';
import type { Kube, KubeObject } from '../../kube/types.ts';
import { Session } from '../../release/session.ts';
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
import { formatOutcomes } from '../output/outcomes.ts';
import { alignColumns, printable } from '../output/style.ts';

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

function print(rows: readonly Row[], { output }: Flags): void {
  const cells = rows.map(({ name, namespace, phase = '', profile = '', message = '' }) => [
    name,
    namespace,
    phase,
    profile,
    firstLine(message),
  ]);
  const table = alignColumns([['NAME', 'NAMESPACE', 'PHASE', 'PROFILE', 'MESSAGE'], ...cells]);
  process.stdout.write(output === 'json' ? `${stringifyJson(rows, 2)}\n` : printable(table));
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
      return print((await kube.list(selection, { signal })).items.map(rowOf), flags);
    }
    const session = new Session(kube);
    const context = { ...sourcesOf({ ...flags, filename }, invocation), namespace: kube.namespace };
    const rows = await mapLimited(
      expandDeclared(files, context),
      64,
      async ({ resource, references }): Promise<Row[]> => {
        if (resource.kind !== 'Addon') return [];
        const manager = managerOf(resource, references, 'command');
        const state = await observe(session, { resource, references, manager }, signal);
        const { name, namespace } = manager;
        const pending = state.isOn ? 'apply would enable it' : 'apply would disable it';
        const settled = state.isOn ? undefined : whyOff(resource.spec, state.unmet);
        const message = (state.isOn && state.unmet) || (state.isOn === !state.recorded ? pending : settled);
        return [
          {
            name,
            namespace,
            description: resource.spec.description,
            phase: phaseOf(state),
            profile: state.profile,
            message,
          },
        ];
      },
    ).finally(() => session.close());
    print(rows.flat(), flags);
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
  if (!flags.wait) return print(sent.map(rowOf), flags);
  const rows = await mapLimited(sent, 16, async (addon) => {
    await awaitVerdict(kube, addon, flags.timeout ?? 300_000, signal);
    return rowOf((await kube.get(refOf(addon), { signal })) ?? addon);
  });
  print(rows, flags);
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
      process.stderr.write(
        `Warning: the next apply undoes this, unless you set enabled: ${enabled} for ${resource.metadata.name}\n`,
      );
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
  const examples = ['list -A', 'enable metrics -n platform --wait', 'disable metrics -f addons.yaml'].map(
    (words) => `  davit addon ${words}`,
  );
  command.addHelpText('after', `\nExamples:\n${examples.join('\n')}`);
  addClusterFlags(addFileFlags(command.command('list')))
    .description('List the add-ons in the cluster, or those of files, with their phases')
    .option('-A, --all-namespaces', 'list those of every namespace')
    .action((flags: Flags) => list(flags, invocation));
  for (const enabled of [true, false]) {
    addDeclaredFlags(command.command(enabled ? 'enable' : 'disable'))
      .description(`${enabled ? 'Install' : 'Uninstall'} add-ons: through the controller, or with -f at once`)
      .argument('<addon...>', 'the name of an Addon')
      .option('--wait', 'wait until the controller has acted, and fail if that fails')
      .action((names: string[], flags: Flags) => flip(names, enabled, flags, invocation));
  }
  command.commands.forEach((action, index) => {
    action.options.find(({ long }) => long === '--filename')?.makeOptionMandatory(false);
    action
      .hook('preAction', () => refuseFileFlags(action.opts()))
      .addHelpText('after', `\nExample:\n${examples[index]}`);
  });
}
