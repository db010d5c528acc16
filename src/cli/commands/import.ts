import { type Command, Option } from 'commander';
import { printResources } from '../../importers/print.ts';
import type { Invocation } from '../command.ts';
import { offlineNamespace } from '../flags/cluster.ts';
import { addExamples } from '../help.ts';
import { readResourceFiles } from '../resource-files.ts';

export function define(command: Command, { env }: Invocation): void {
  addExamples(command, 'import apps/web sources.yaml > releases.yaml');
  command
    .argument('<paths...>', 'files, folders of them, or - for standard input')
    .addOption(new Option('-o, --output <format>', 'how to print the result').choices(['yaml', 'json']).default('yaml'))
    .option('-n, --namespace <name>', 'the namespace that objects without one are in')
    .action(async (paths: string[], flags: { output: 'yaml' | 'json'; namespace?: string }) => {
      const resources = await readResourceFiles(paths, {
        namespace: () => offlineNamespace(flags, env),
        chosenNamespace: flags.namespace,
      });
      const written = resources.map((resource) => resource.written);
      process.stdout.write(printResources(written, flags.output));
    });
}
