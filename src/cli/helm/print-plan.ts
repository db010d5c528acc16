import type { Environment } from '../../base/directories.ts';
import type { ReleasePlan } from '../../release/plan.ts';
import type { HelmFlags } from './flags.ts';
import { painterOf, printResult } from './print.ts';

/** The dry run of a rollback or an uninstall, for which Helm prints only that it succeeded. */
export function printPlans(plans: ReleasePlan | ReleasePlan[], flags: HelmFlags, env: Environment): Promise<void> {
  return printResult(flags, plans, async () => {
    const { formatPlan } = await import('../output/plan.ts');
    return [plans]
      .flat()
      .map((plan) => formatPlan(plan, painterOf(flags, env)))
      .join('');
  });
}
