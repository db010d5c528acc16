import type { Command } from 'commander';
import { planDeclared, planDeclaredRemoval } from '../../kinds/declared.ts';
import type { Invocation } from '../command.ts';
import { addDeclaredFlags, type DeclaredFlags, runDeclared } from '../flags/declared.ts';
import { addRecreateFlag } from '../flags/rollout.ts';
import { addExamples } from '../help.ts';
import { drawPlans } from '../output/graph-plan.ts';
import { formatPlans } from '../output/plan.ts';
import { painterFor } from '../output/style.ts';

interface PlanFlags extends DeclaredFlags {
  exitCode?: boolean;
  delete?: boolean;
  full?: boolean;
}

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'plan -f releases.yaml --exit-code');
  command
    .option('--exit-code', 'exit with 2 if there are changes')
    .option('--delete', 'plan `davit delete` instead of `davit apply`')
    .option('--full', 'also print the content of each new object');
  addRecreateFlag(addDeclaredFlags(command)).action(async (flags: PlanFlags) => {
    const paint = painterFor(process.stdout, invocation.env);
    const { releases: outcomes } = await runDeclared(flags, invocation, {
      operation: flags.delete ? planDeclaredRemoval : planDeclared,
      format: (result) => drawPlans(result, paint) + formatPlans(result.releases, paint, flags.full ?? false),
      showsProgress: false,
    });
    const hasChanges = outcomes.some((outcome) => outcome.status === 'succeeded' && outcome.result.action !== 'none');
    if (flags.exitCode && hasChanges) process.exitCode ||= 2;
  });
}
