import type { Command } from 'commander';
import { DavitError } from '../../base/error.ts';
import { readValues } from '../../chart/values.ts';
import { requestToAdd, type Workspace } from '../../kinds/package/by-name.ts';
import { Catalogs } from '../../kinds/package/catalogs.ts';
import { chooseVersion } from '../../kinds/package/choose-version.ts';
import { readUserFile } from '../../source/user-files.ts';
import { catalogReferenceOf } from '../catalog/flags.ts';
import { addRunFlags, canAsk, packageTask, type RunFlags, runRequests, type Task } from '../catalog/run.ts';
import { addSettingFlags, askSettings, type SettingFlags, withSettingFlags } from '../catalog/setting-flags.ts';
import { inWorkspace } from '../catalog/workspace.ts';
import type { Invocation } from '../command.ts';
import { collect } from '../flags/collect.ts';
import { addExamples } from '../help.ts';

interface AddFlags extends RunFlags, SettingFlags {
  name?: string;
  owner?: string;
  instance?: string;
  version?: string;
  targetNamespace?: string;
  values?: string[];
}

async function requestFor(workspace: Workspace, entry: string, flags: AddFlags): Promise<Task> {
  const values = (flags.values ?? []).map((file) => readValues(readUserFile(file, 'the values file'), file));
  const { owner, name, instance, version } = flags;
  if (owner === undefined && instance !== undefined) throw new DavitError('usage', '--instance goes with --owner');
  if (owner !== undefined) {
    if (flags.targetNamespace) throw new DavitError('usage', "an app's namespace follows from its name and its owner");
    return (await import('../catalog/apps.ts')).taskToAdd(
      workspace,
      { entry, owner, name, instance, version },
      values,
      flags,
    );
  }
  const { request, record } = await requestToAdd(
    workspace,
    { entry, name: flags.name ?? entry, values },
    (earlier) => ({
      ...withSettingFlags(earlier, flags),
      catalog: catalogReferenceOf(flags.catalog) ?? earlier.catalog,
      version: flags.version ?? earlier.version,
      targetNamespace: flags.targetNamespace ?? earlier.targetNamespace,
    }),
  );
  const { spec, references } = request;
  if (canAsk(flags) && !record?.version) {
    const { catalog } = await new Catalogs(references, workspace.session).open(spec.catalog);
    if (catalog.format === 'olares') return packageTask(request);
    const definition = await catalog.definition(
      entry,
      await chooseVersion(catalog, { name: entry, asked: spec.version }),
    );
    Object.assign(spec, withSettingFlags(spec, { set: await askSettings(definition, spec) }));
  }
  return packageTask(request);
}

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'add guestbook --catalog examples/catalog --set greeting=Ahoy');
  command
    .argument('<package>')
    .option('--name <name>', "the name of this instance (default: the package's)")
    .option('--owner <user>', 'for an Olares app: whose it is')
    .option('--instance <name>', "for a further instance of an Olares app: the app's own name")
    .option('--version <version>', "a version, or a range that updates stay in (default: the catalogue's latest)")
    .option('--target-namespace <name>', 'where to install it, in place of its own choice')
    .option('-f, --values <file>', "Helm values for the package's charts; may be repeated", collect)
    .option('--take-ownership', 'adopt objects and releases that belong to something else');
  addRunFlags(addSettingFlags(command)).action((entry: string, flags: AddFlags) =>
    inWorkspace(flags, invocation, async (workspace) =>
      runRequests('apply', [await requestFor(workspace, entry, flags)], { workspace, flags, invocation }),
    ),
  );
}
