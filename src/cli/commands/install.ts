import type { Command } from 'commander';
import { DavitError } from '../../base/error.ts';
import type { Invocation } from '../command.ts';
import { addDeployFlags, type DeployFlags, runDeploy } from '../helm/deploy.ts';
import { acceptFlags } from '../helm/flags.ts';
import { chosenName, generatedName, type NameFlags } from '../helm/release-name.ts';
import { addExamples } from '../help.ts';

export function define(command: Command, invocation: Invocation): void {
  command
    .usage('[options] [name] <chart>')
    .argument('<name>', 'the name of the release; left out with --generate-name or --name-template')
    .argument('[chart]', 'a folder, an archive, a URL, oci://host/path/name or repo/name')
    .option('-g, --generate-name', 'name the release after the chart and the time')
    .option('--name-template <template>', 'a template that gives the name of the release');
  // The name of a release that failed to install, or was uninstalled, is always free.
  acceptFlags(addDeployFlags(command), ['--replace']);
  addExamples(command, 'install web ./charts/web -n shop --create-namespace -f prod.yaml --wait');
  command.action((first: string, second: string | undefined, flags: DeployFlags & NameFlags) => {
    const chart = second ?? first;
    const name = chosenName(second === undefined ? undefined : first, flags);
    if (name === undefined && !flags.generateName)
      throw new DavitError('usage', 'give a name and a chart, or a chart and --generate-name');
    return runDeploy({ intent: 'install', name: name ?? generatedName(chart), chart, flags }, invocation);
  });
}
