import type { Command } from 'commander';
import { requestToAdd, type Workspace } from '../../kinds/package/by-name.ts';
import { Catalogs } from '../../kinds/package/catalogs.ts';
import { chooseVersion } from '../../kinds/package/choose-version.ts';
import { catalogReferenceOf } from '../catalog/flags.ts';
import { addRunFlags, canAsk, type RunFlags, runRequests } from '../catalog/run.ts';
import { addSettingFlags, askSettings, type SettingFlags, withSettingFlags } from '../catalog/setting-flags.ts';
import { inWorkspace } from '../catalog/workspace.ts';
import type { Invocation } from '../command.ts';
import { collect } from '../value-flags.ts';
import { readValues } from '../../chart/values.ts';
import { readUserFile } from '../../source/user-files.ts';
import type { PackageRequest } from '../../kinds/package/instance.ts';

interface AddFlags extends RunFlags, SettingFlags {
  name?: string;
  version?: string;
  targetNamespace?: string;
  values?: string[];
}

async function requestFor(workspace: Workspace, entry: string, flags: AddFlags): Promise<PackageRequest> {
  const values = (flags.values ?? []).map((file) => readValues(readUserFile(file, 'the values file'), file));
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
    const definition = await catalog.definition(
      entry,
      await chooseVersion(catalog, { name: entry, asked: spec.version }),
    );
    Object.assign(spec, withSettingFlags(spec, { set: await askSettings(definition, spec) }));
  }
  return request;
}

export function define(command: Command, invocation: Invocation): void {
  command
    .argument('<package>')
    .option('--name <name>', "the name of this instance (default: the package's)")
    .option('--version <version>', "a version, or a range that updates stay in (default: the catalogue's latest)")
    .option('--target-namespace <name>', 'where to install it, in place of its own choice')
    .option('-f, --values <file>', "Helm values for the package's charts; may be repeated", collect)
    .option('--take-ownership', 'adopt objects and releases that belong to something else');
  addRunFlags(addSettingFlags(command))
    .addHelpText('after', '\nExample:\n  davit add guestbook --catalog examples/catalog --set greeting=Ahoy')
    .action((entry: string, flags: AddFlags) =>
      inWorkspace(flags, invocation, async (workspace) =>
        runRequests('apply', [await requestFor(workspace, entry, flags)], { workspace, flags, invocation }),
      ),
    );
}
