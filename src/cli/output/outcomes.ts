import { describeAction } from '../../graph/converge.ts';
import type { DeclaredResult } from '../../kinds/declared.ts';
import { describeRef } from '../../kube/refs.ts';
import { type ReleaseResult, releaseKey } from '../../release/types.ts';
import { alignColumns, printable } from './style.ts';

/** What was kept, for the user who expected it to go. */
export function formatKept(results: readonly ReleaseResult[]): string {
  const kept = results.flatMap(({ objects }) => objects.filter(({ change }) => change === 'kept'));
  if (kept.length === 0) return '';
  const lines = kept.map(({ ref, reason }) => `  ${describeRef(ref)}: ${reason}\n`).sort();
  const advice = kept.some(({ reason }) => reason?.includes('data'))
    ? 'Installing the release again adopts its data. --delete-data deletes it with the release; now, kubectl delete does.\n'
    : '';
  return printable(`Kept:\n${lines.join('')}${advice}`);
}

export function formatOutcomes({ releases: outcomes }: DeclaredResult<ReleaseResult>): string {
  const rows = outcomes.map((outcome) => {
    const { name, namespace } = outcome;
    if (outcome.status !== 'succeeded')
      return [name, namespace, '', '', outcome.status === 'failed' ? 'failed' : `skipped: ${outcome.reason}`];
    const { revision, chart } = outcome.result;
    return [
      name,
      namespace,
      revision ? String(revision) : '',
      chart ? `${chart.name}-${chart.version}` : '',
      describeAction(outcome.result),
    ];
  });
  const kept = formatKept(outcomes.flatMap((outcome) => (outcome.status === 'succeeded' ? outcome.result : [])));
  return (
    printable(alignColumns([['NAME', 'NAMESPACE', 'REVISION', 'CHART', 'RESULT'], ...rows])) + (kept && `\n${kept}`)
  );
}

/** Prints each failure and sets the exit code. */
export function reportFailures({ resources, releases }: DeclaredResult<unknown>): void {
  const failures = [
    ...releases.flatMap((outcome) =>
      outcome.status === 'failed' ? { name: releaseKey(outcome), ...outcome.error } : [],
    ),
    ...resources.flatMap(({ kind, error, ...ref }) => (error ? { name: `${kind} ${releaseKey(ref)}`, ...error } : [])),
  ];
  for (const { name, message, hint } of failures) {
    process.stderr.write(printable(`Error: ${name}: ${message}\n${hint ? `${hint}\n` : ''}`));
    process.exitCode = 1;
  }
}
