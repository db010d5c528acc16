// `davit status` and `davit rollback` for a whole Stack, named as `stack/NAME`.
import { DavitError } from '../base/error.ts';
import { suggest } from '../base/suggest.ts';
import { planStackRollback, rollbackStack, type StackView, viewStack } from '../kinds/stack/by-name.ts';
import { isAtWork } from '../kinds/stack/status.ts';
import type { Kube } from '../kube/types.ts';
import { inSession, type Session } from '../release/session.ts';
import { type ReleaseRef, releaseKey } from '../release/types.ts';
import { objectName } from '../spec/fields.ts';
import type { Invocation } from './command.ts';
import type { HelmFlags } from './helm/flags.ts';
import { painterOf, printResult } from './helm/print.ts';
import { printPlans } from './helm/print-plan.ts';
import { isDryRun, type RunFlags } from './helm/run-flags.ts';
import { type Captioner, captionOf, describePhase, drawStack } from './output/graph-stack.ts';
import { formatOutcomes, reportFailures, resultOf } from './output/outcomes.ts';
import { startProgress } from './output/progress.ts';
import { type Paint, printable } from './output/style.ts';

async function withStack(
  kube: Kube,
  argument: string,
  work: (session: Session, stack: ReleaseRef) => Promise<void>,
): Promise<void> {
  const name = /^stacks?\/(.*)$/i.exec(argument)?.[1];
  if (!name || !objectName.safeParse(name).success) {
    const isMisspelt = name === undefined && suggest(argument.replace(/\/.*/s, ''), ['stack']);
    throw new DavitError('usage', `${argument} is neither the name of a release nor stack/NAME`, {
      hint: isMisspelt
        ? `Did you mean ${argument.replace(/^[^/]*/, 'stack')}?`
        : 'For another namespace, pass --namespace.',
    });
  }
  await inSession(kube, (session) => work(session, { name, namespace: kube.namespace }));
}

function formatView(view: StackView, paint: Paint): string {
  const heads = new Map(view.releases.map((release) => [releaseKey(release), release]));
  const caption: Captioner = (release, state) => {
    const head = heads.get(releaseKey(release));
    const { detail, ...rest } = captionOf(state);
    const now = head ? `revision ${head.revision} ${head.status}` : 'not installed';
    return { ...rest, detail: `${releaseKey(release)}, ${now}${detail ? `: ${detail}` : ''}` };
  };
  const isInterrupted = isAtWork(view.phase) && !view.isLocked;
  const fields = [
    `NAME: ${view.name}`,
    `NAMESPACE: ${view.namespace}`,
    `PHASE: ${describePhase(view.phase)}${isInterrupted ? ' (interrupted)' : ''}`,
    `ROLLOUT: ${view.rollout}`,
    `GOOD ROLLOUTS: ${view.goodRollouts.join(', ') || 'none'}`,
    ...(view.lastGoodGeneration === undefined ? [] : [`LAST GOOD GENERATION: ${view.lastGoodGeneration}`]),
    `MESSAGE: ${view.message}`,
  ];
  return `${[...fields.map(printable), '', ...drawStack(view.members, { paint, caption })].join('\n')}\n`;
}

export function showStack(
  kube: Kube,
  argument: string,
  flags: HelmFlags & { revision?: number },
  { env }: Invocation,
): Promise<void> {
  if (flags.revision) throw new DavitError('usage', '--revision goes with a release, not with a Stack');
  return withStack(kube, argument, async (session, stack) => {
    const view = await viewStack(session, stack);
    await printResult(flags, view, () => formatView(view, painterOf(flags, env)));
  });
}

function refuseReleaseFlags({ deleteData, hooks, wait, historyMax, cleanupOnFail }: RunFlags): void {
  const given = {
    '--delete-data': deleteData,
    '--no-hooks': hooks === false,
    '--wait=false': wait === 'hookOnly',
    '--history-max': historyMax !== undefined,
    '--cleanup-on-fail': cleanupOnFail,
  };
  const [flag] = Object.entries(given).find(([, isGiven]) => isGiven) ?? [];
  if (!flag) return;
  const hint = "A Stack goes back with each member's own settings, and keeps its data.";
  throw new DavitError('usage', `${flag} goes with a release, not with a Stack`, { hint });
}

export function rollBackStack(
  kube: Kube,
  { name, revision }: { name: string; revision: number | undefined },
  flags: RunFlags,
  { env, signal }: Invocation,
): Promise<void> {
  refuseReleaseFlags(flags);
  return withStack(kube, name, async (session, stack) => {
    const options = {
      signal,
      rollout: revision || undefined,
      overrides: { timeoutMs: flags.timeout, recreate: flags.recreate },
    };
    if (isDryRun(flags)) return printPlans(await planStackRollback(session, stack, options), flags, env);
    const resource = { kind: 'Stack', ...stack };
    const progress = startProgress(env);
    const report = await rollbackStack(session, stack, {
      ...options,
      onProgress: progress.show,
      onStatus: (status) => progress.showStatus(resource, status),
    }).finally(() => progress.end());
    const result = resultOf(resource, report);
    await printResult(flags, result, () => formatOutcomes(result));
    reportFailures(result);
  });
}
