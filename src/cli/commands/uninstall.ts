import { type Command, Option } from 'commander';
import type { Kube } from '../../kube/types.ts';
import { planUninstall, type ReleasePlan } from '../../release/plan.ts';
import type { ReleaseResult } from '../../release/types.ts';
import { uninstallRelease } from '../../release/uninstall.ts';
import type { Invocation } from '../command.ts';
import { suggestingRelease, withCluster } from '../helm/connection.ts';
import { addGlobalFlags, addOutputFlag } from '../helm/flags.ts';
import { printResult } from '../helm/print.ts';
import { printPlans } from '../helm/print-plan.ts';
import { addRunFlags, isDryRun, operate, type RunFlags } from '../helm/run-flags.ts';
import { addExamples } from '../help.ts';
import { formatKept } from '../output/kept.ts';

const propagations = { background: 'Background', foreground: 'Foreground', orphan: 'Orphan' } as const;

interface UninstallFlags extends RunFlags {
  cascade: keyof typeof propagations;
  keepHistory?: boolean;
  ignoreNotFound?: boolean;
}

async function uninstall(kube: Kube, names: string[], flags: UninstallFlags, invocation: Invocation): Promise<void> {
  const { keepHistory, ignoreNotFound } = flags;
  const settings = { keepHistory, ignoreNotFound, propagation: propagations[flags.cascade] };
  const run = <T>(name: string, operation: (...call: Parameters<typeof uninstallRelease>) => Promise<T>): Promise<T> =>
    operate(kube, flags, invocation, (session, options) =>
      suggestingRelease(
        kube,
        name,
        operation(session, { name, namespace: kube.namespace }, { ...options, ...settings }),
      ),
    );
  if (isDryRun(flags)) {
    const plans: ReleasePlan[] = [];
    for (const name of names) plans.push(await run(name, planUninstall));
    return printPlans(plans, flags, invocation.env);
  }
  const results: ReleaseResult[] = [];
  try {
    for (const name of names) results.push(await run(name, uninstallRelease));
  } finally {
    // The releases before one that fails are gone all the same.
    await printResult(flags, results, () =>
      results.map((result) => `${formatKept([result])}release "${result.name}" uninstalled\n`).join(''),
    );
  }
}

export function define(command: Command, invocation: Invocation): void {
  const cascade = new Option('--cascade <mode>', 'what becomes of dependent objects, such as pods');
  addRunFlags(command, 'gone')
    .argument('<release...>', 'the releases, uninstalled in this order')
    .addOption(cascade.choices(Object.keys(propagations)).default('background'))
    .option('--keep-history', 'keep the records, so that the release can be rolled back')
    .option('--description <text>', "with --keep-history, the last revision's description")
    .option('--ignore-not-found', 'succeed if there is no such release');
  addExamples(
    addGlobalFlags(addOutputFlag(command)),
    'uninstall web -n shop --dry-run',
    'uninstall web -n shop --wait',
  );
  command.action((names: string[], flags: UninstallFlags) =>
    withCluster(flags, invocation.env, (kube) => uninstall(kube, names, flags, invocation)),
  );
}
