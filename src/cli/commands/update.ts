import type { Command } from 'commander';
import { DavitError } from '../../base/error.ts';
import type { PackageRequest } from '../../kinds/package/instance.ts';
import type { PackageRecord } from '../../kinds/package/ledger.ts';
import { isExactVersion } from '../../source/versions.ts';
import { catalogReferenceOf } from '../catalog/flags.ts';
import { installedPackage, recordedRequest, type Workspace } from '../../kinds/package/by-name.ts';
import { addRunFlags, packageTask, type RunFlags, runRequests } from '../catalog/run.ts';
import { addSettingFlags, type SettingFlags, withSettingFlags } from '../catalog/setting-flags.ts';
import { inWorkspace } from '../catalog/workspace.ts';
import type { Invocation } from '../command.ts';
import { addExamples } from '../help.ts';

interface UpdateFlags extends RunFlags, SettingFlags {
  version?: string;
}

function updateOf(workspace: Workspace, record: PackageRecord, flags: UpdateFlags): PackageRequest {
  const request = recordedRequest(workspace, record);
  const { spec } = request;
  // A range goes on binding. One version would leave nothing to update to.
  const version = flags.version ?? (isExactVersion(spec.version ?? '') ? undefined : spec.version);
  const catalog = catalogReferenceOf(flags.catalog) ?? spec.catalog;
  return { ...request, spec: { ...spec, ...withSettingFlags(spec, flags), version, catalog }, isUpdate: true };
}

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'update guestbook --dry-run');
  command
    .argument(
      '[installed]',
      "an installed package (default: the namespace's and the cluster-wide ones, but for a controller's)",
    )
    .option('--version <version>', 'a version, or a range that updates stay in');
  addRunFlags(addSettingFlags(command)).action((name: string | undefined, flags: UpdateFlags) =>
    inWorkspace(flags, invocation, async (workspace) => {
      if (name === undefined && (flags.version ?? flags.set ?? flags.setFrom ?? flags.unset ?? flags.catalog))
        throw new DavitError('usage', 'a version, a catalogue or a setting needs the name of one package');
      const isPackage =
        name !== undefined && (await workspace.ledger.named({ namespace: workspace.references.namespace, name }));
      const apps = isPackage ? [] : await (await import('../catalog/apps.ts')).tasksToUpdate(workspace, name, flags);
      const all = name === undefined ? await workspace.ledger.visibleFrom(workspace.references.namespace) : [];
      const records =
        name === undefined || apps.length > 0
          ? all.filter(({ manager }) => manager?.via !== 'controller')
          : [await installedPackage(workspace, name)];
      if (records.length + apps.length === 0) process.stderr.write('No package is installed.\n');
      // A dependant's new version may ask for a newer dependency.
      records.sort((a, b) => Number(b.neededBy.length > 0) - Number(a.neededBy.length > 0));
      await runRequests(
        'apply',
        [...records.map((record) => packageTask(updateOf(workspace, record, flags))), ...apps],
        { workspace, flags, invocation },
      );
    }),
  );
}
