import { valueAt } from '../../base/json.ts';
import { Ledger } from '../../kinds/package/ledger.ts';
import { byKey, knownEntries } from '../../kinds/stack/journal.ts';
import { readJournal } from '../../kinds/stack/journal-store.ts';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import type { Revision } from '../../release/records/record.ts';
import { inSession } from '../../release/session.ts';
import { type RunOptions, releaseKey } from '../../release/types.ts';
import { releaseFields } from '../../spec/release.ts';
import type { Context } from '../context.ts';

export type Rules = Pick<RunOptions, 'readiness' | 'exemptFields'>;

function rulesIn(spec: unknown): Rules {
  return {
    readiness: releaseFields.readiness.safeParse(valueAt(spec, 'readiness')).data,
    exemptFields: releaseFields.drift.safeParse(valueAt(spec, 'drift')).data?.exempt,
  };
}

/** What its manager says about readiness and drift. A Release or an Addon from a file leaves none of that in the cluster. */
export function rulesOf(context: Context, head: Revision, signal: AbortSignal): Promise<Rules> {
  const { manager } = head.state;
  return inSession(context.kube, async (session): Promise<Rules> => {
    if (manager?.kind === 'Stack') {
      const { journal } = await readJournal(session, manager, signal);
      return byKey(knownEntries(journal)).get(releaseKey(head))?.settings ?? {};
    }
    if (manager?.kind === 'Package') return rulesIn((await new Ledger(session, signal).named(manager))?.spec);
    return manager?.via === 'controller' ? rulesIn((await session.kube.get(manager, { signal }))?.spec) : {};
  }).catch((error: unknown) => {
    if (hasStatus(error, 403) || isKindNotServed(error)) return {};
    throw error;
  });
}
