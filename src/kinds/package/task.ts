import { DavitError } from '../../base/error.ts';
import { failureOf, type Outcome } from '../../graph/converge.ts';
import type { Session } from '../../release/session.ts';
import type { ExpansionOptions, Report } from '../expansion.ts';
import type { References } from '../references.ts';
import { Ledger } from './ledger.ts';

/** One operation on one package, which may come to touch several. */
export interface Task<T> {
  session: Session;
  ledger: Ledger;
  options: ExpansionOptions;
  references: References;
  outcomes: Outcome<T>[];
}

/** Notes what became of a package's releases, and ends the task unless all succeeded. */
export function settle<T>(task: Task<T>, outcomes: readonly Outcome<T>[]): void {
  task.outcomes.push(...outcomes);
  const failed = outcomes.find(({ status }) => status !== 'succeeded');
  if (!failed) return;
  task.options.signal?.throwIfAborted();
  throw new DavitError('release-failed', `the release ${failed.namespace}/${failed.name} failed`);
}

export async function runTask<T>(
  given: Pick<Task<T>, 'session' | 'options' | 'references'>,
  work: (task: Task<T>) => Promise<Report<T>['status']>,
): Promise<Report<T>> {
  const references = { ...given.references, peers: given.references.peers ?? [] };
  const task: Task<T> = { ...given, references, ledger: new Ledger(given.session, given.options.signal), outcomes: [] };
  try {
    return { status: await work(task), releases: task.outcomes };
  } catch (error) {
    const isTold = task.outcomes.some(({ status }) => status === 'failed');
    return { releases: task.outcomes, failure: isTold ? undefined : failureOf(error) };
  }
}
