import type { Command } from 'commander';
import { planDeclared, planDeclaredRemoval } from '../../kinds/declared.ts';
import type { Invocation } from '../command.ts';
import { addDeclaredFlags, addRecreateFlag, type DeclaredFlags, runDeclared } from '../declared-flags.ts';
import { formatPlans } from '../output/plan.ts';
import { painterFor } from '../output/style.ts';

interface PlanFlags extends DeclaredFlags {
  exitCode?: boolean;
  delete?: boolean;
  full?: boolean;
}

export function define(command: Command, invocation: Invocation): void {
  command
    .option('--exit-code', 'exit with 2 if there are changes')
    .option('--delete', 'plan `davit delete` instead of `davit apply`')
    .option('--full', 'also print the content of each new object');
  addRecreateFlag(addDeclaredFlags(command))
    .addHelpText('after', '\nExample:\n  davit plan -f releases.yaml --exit-code')
    .action(async (flags: PlanFlags) => {
      const { releases: outcomes } = await runDeclared(flags, invocation, {
        operation: flags.delete ? planDeclaredRemoval : planDeclared,
        format: ({ releases }) =>
          formatPlans(releases, painterFor(process.stdout, invocation.env), flags.full ?? false),
        showsProgress: false,
      });
      const hasChanges = outcomes.some((outcome) => outcome.status === 'succeeded' && outcome.result.action !== 'none');
      if (flags.exitCode && hasChanges) process.exitCode ||= 2;
    });
}
