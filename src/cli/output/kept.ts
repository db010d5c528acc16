import { describeRef } from '../../kube/refs.ts';
import type { ReleaseResult } from '../../release/types.ts';
import { printable } from './style.ts';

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
