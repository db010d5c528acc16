import type { Command } from 'commander';
import { Catalogs } from '../../kinds/package/catalogs.ts';
import { chooseVersion } from '../../kinds/package/choose-version.ts';
import { apiVersion } from '../../spec/fields.ts';
import { type PackageResource, packageSpec } from '../../spec/package.ts';
import { parseResource } from '../../spec/resources.ts';
import { catalogReferenceOf } from '../catalog/flags.ts';
import { addRunFlags, canAsk, type RunFlags, runRequests } from '../catalog/run.ts';
import { addSettingFlags, askSettings, type SettingFlags, withSettingFlags } from '../catalog/setting-flags.ts';
import { inWorkspace, type Workspace } from '../catalog/workspace.ts';
import type { Invocation } from '../command.ts';
import { collect } from '../value-flags.ts';
import { readValues, mergeValues } from '../../chart/values.ts';
import { readUserFile } from '../../source/user-files.ts';
import type { PackageRequest } from '../../kinds/package/instance.ts';

interface AddFlags extends RunFlags, SettingFlags {
  name?: string;
  version?: string;
  targetNamespace?: string;
  values?: string[];
}

/** What is installed already keeps whatever the flags leave unsaid. */
async function requestFor(workspace: Workspace, entry: string, flags: AddFlags): Promise<PackageRequest> {
  const name = flags.name ?? entry;
  const found = await workspace.ledger.named({ namespace: workspace.references.namespace, name });
  const record = found?.package === entry ? found : undefined;
  const references = { ...workspace.references, namespace: record?.namespace ?? workspace.references.namespace };
  const earlier = packageSpec.parse(record?.spec ?? {});
  const spec = {
    ...earlier,
    ...withSettingFlags(earlier, flags),
    package: entry,
    catalog: catalogReferenceOf(flags.catalog) ?? earlier.catalog,
    version: flags.version ?? earlier.version,
    targetNamespace: flags.targetNamespace ?? earlier.targetNamespace,
    values: (flags.values ?? [])
      .map((file) => readValues(readUserFile(file, 'the values file'), file))
      .reduce(mergeValues, earlier.values),
  };
  const manager = {
    apiVersion,
    kind: 'Package',
    namespace: references.namespace,
    name: record?.name ?? name,
    via: 'command' as const,
  };
  const resource = parseResource({ apiVersion, kind: 'Package', metadata: { name }, spec }) as PackageResource;
  if (canAsk(flags) && !record?.version) {
    const { catalog } = await new Catalogs(references, workspace.session).open(spec.catalog);
    const definition = await catalog.definition(
      entry,
      await chooseVersion(catalog, { name: entry, asked: spec.version }),
    );
    Object.assign(resource.spec, withSettingFlags(spec, { set: await askSettings(definition, spec) }));
  }
  return { name: manager.name, spec: resource.spec, references, manager };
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
