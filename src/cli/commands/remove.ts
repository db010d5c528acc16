import type { Command } from 'commander';
import { installedPackage, recordedRequest } from '../../kinds/package/by-name.ts';
import { addRunFlags, packageTask, type RunFlags, runRequests } from '../catalog/run.ts';
import { inWorkspace } from '../catalog/workspace.ts';
import type { Invocation } from '../command.ts';
import { addExamples } from '../help.ts';

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'remove guestbook');
  command
    .argument('<installed>', 'an installed package or app')
    .option('--delete-data', 'also delete its own claims, volumes, namespaces and CRDs, which are otherwise kept');
  addRunFlags(command).action((name: string, flags: RunFlags) =>
    inWorkspace(flags, invocation, async (workspace) => {
      const isPackage = await workspace.ledger.named({ namespace: workspace.references.namespace, name });
      const tasks = isPackage ? [] : await (await import('../catalog/apps.ts')).tasksToRemove(workspace, name);
      if (tasks.length === 0)
        tasks.push(packageTask(recordedRequest(workspace, await installedPackage(workspace, name))));
      await runRequests('remove', tasks, { workspace, flags, invocation });
    }),
  );
}
