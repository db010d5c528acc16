import type { Command } from 'commander';
import type { Kube } from '../../kube/types.ts';
import { planRollback } from '../../release/plan.ts';
import { rollbackRelease } from '../../release/rollback.ts';
import type { Invocation } from '../command.ts';
import { withRelease } from '../helm/connection.ts';
import { addGlobalFlags, addOutputFlag, parseWholeNumber, refuseFlags } from '../helm/flags.ts';
import { printResult } from '../helm/print.ts';
import { printPlans } from '../helm/print-plan.ts';
import { addHistoryFlags, addRolloutFlags, isDryRun, operate, type RunFlags } from '../helm/run-flags.ts';
import { addExamples } from '../help.ts';
import { formatKept } from '../output/kept.ts';

async function rollBackRelease(
  kube: Kube,
  { name, revision }: { name: string; revision: number | undefined },
  flags: RunFlags,
  invocation: Invocation,
): Promise<void> {
  const release = { name, namespace: kube.namespace };
  const run = <T>(operation: (...call: Parameters<typeof rollbackRelease>) => Promise<T>): Promise<T> =>
    operate(kube, flags, invocation, (session, options) => operation(session, release, { ...options, revision }));
  if (isDryRun(flags)) return printPlans(await run(planRollback), flags, invocation.env);
  const result = await run(rollbackRelease);
  await printResult(flags, result, () => 'Rollback was a success! Happy Helming!\n');
  process.stderr.write(formatKept([result]));
}

export function define(command: Command, invocation: Invocation): void {
  command
    .argument('<release>', 'the name of the release, or stack/NAME')
    .argument(
      '[revision]',
      "the revision, or a Stack's rollout, to return to (default: the one before)",
      parseWholeNumber,
    );
  addGlobalFlags(addOutputFlag(addHistoryFlags(addRolloutFlags(command))));
  refuseFlags(command, { '--recreate-pods': 'Run "kubectl rollout restart" after the rollback.' });
  addExamples(
    command,
    'rollback web 3 -n shop --dry-run',
    'rollback web 3 -n shop --wait',
    'rollback stack/shop -n shop',
  );
  command.action((name: string, revision: number | undefined, flags: RunFlags) =>
    withRelease(name, flags, invocation.env, async (kube) => {
      const rollBack = name.includes('/') ? (await import('../stack-commands.ts')).rollBackStack : rollBackRelease;
      return rollBack(kube, { name, revision }, flags, invocation);
    }),
  );
}
