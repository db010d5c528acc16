import type { Command } from 'commander';
import type { Invocation } from '../command.ts';
import { addDeployFlags, type DeployFlags, runDeploy } from '../helm/deploy.ts';
import { addHistoryFlags } from '../helm/run-flags.ts';
import { addExamples } from '../help.ts';

export function define(command: Command, invocation: Invocation): void {
  command
    .description("Upgrade a release. If no values are given, the last revision's are used again.")
    .argument('<release>', 'the name of the release')
    .argument('<chart>', 'a folder, an archive, a URL, oci://host/path/name or repo/name')
    .option('-i, --install', 'install the release if it does not exist')
    .option('--reset-values', "use the chart's defaults and the given values only")
    .option('--reuse-values', "lay the given values over the last revision's, its chart's defaults included")
    .option('--reset-then-reuse-values', "lay the given values over the last revision's, with the new defaults");
  addDeployFlags(addHistoryFlags(command));
  addExamples(command, 'upgrade --install web ./charts/web -n shop -f prod.yaml --rollback-on-failure');
  command.action((name: string, chart: string, flags: DeployFlags & { install?: boolean }) =>
    runDeploy({ intent: flags.install ? 'upgrade-or-install' : 'upgrade', name, chart, flags }, invocation),
  );
}
