import { describeAction } from '../../graph/converge.ts';
import { type DeclaredResult, failuresOf, type ResourceRef } from '../../kinds/declared.ts';
import { failureIn, type Report } from '../../kinds/expansion.ts';
import { type ReleaseResult, releaseKey } from '../../release/types.ts';
import { formatKept } from './kept.ts';
import { alignColumns, printable } from './style.ts';

/** What a command on one resource prints, in the shape that `apply` prints. */
export function resultOf<T>({ kind, name, namespace }: ResourceRef, report: Report<T>): DeclaredResult<T> {
  const status = failureIn(report) ? 'failed' : 'succeeded';
  return {
    resources: [{ kind, name, namespace, status, error: report.failure, details: report.status }],
    releases: report.releases,
  };
}

export function formatOutcomes({ releases: outcomes, resources }: DeclaredResult<ReleaseResult>): string {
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
  const summaries = resources.map(({ kind, status, details, ...ref }) =>
    status === 'succeeded' && typeof details?.message === 'string'
      ? `${kind} ${releaseKey(ref)}: ${details.message}\n`
      : '',
  );
  const isTold = rows.length === 0 && resources.some(({ kind }) => kind === 'App');
  const table = isTold ? '' : alignColumns([['NAME', 'NAMESPACE', 'REVISION', 'CHART', 'RESULT'], ...rows]);
  return printable([table, summaries.join(''), kept].filter(Boolean).join('\n'));
}

/** Prints each failure and sets the exit code. */
export function reportFailures(result: DeclaredResult<unknown>): void {
  for (const { name, message, hint } of failuresOf(result)) {
    process.stderr.write(printable(`Error: ${name}: ${message}\n${hint ? `${hint}\n` : ''}`));
    process.exitCode = 1;
  }
}
