// The switch of an Addon from a file. Its spec is not in the cluster, so all that can be turned on is the revision that ran.
import { DavitError } from '../../base/error.ts';
import { planRollback, planUninstall } from '../../release/plan.ts';
import type { ReleaseRecord } from '../../release/records/record.ts';
import { rollbackRelease } from '../../release/rollback.ts';
import { uninstallRelease } from '../../release/uninstall.ts';
import type { Place, Target } from '../api.ts';
import { dataEffect, describeResults, type Prepared, type Scope, titleOf } from './prepared.ts';
import { headOf, standingOf } from './release.ts';

/** A rollback brings it back, which would skip the hooks of an install and run its own. */
function canReturn(record: ReleaseRecord | undefined): boolean {
  return (
    record !== undefined && !record.hooks?.some(({ events }) => events?.some((one) => /install|rollback/.test(one)))
  );
}

export async function prepareAddonRemoval(scope: Scope, target: Target, { name, namespace }: Place): Promise<Prepared> {
  const { session, signal } = scope;
  const release = { name, namespace };
  const head = await headOf(scope, release);
  const keepHistory = head.status === 'deployed' && canReturn(head.record);
  const options = { keepHistory, onlyAfter: head.version, wait: true };
  const why = head.status === 'deployed' ? 'its chart has hooks for an install or a rollback' : `it is ${head.status}`;
  return {
    title: `Turn off ${titleOf(target)}`,
    target,
    effects: [
      keepHistory
        ? 'Its history is kept, so that it can be turned on again here.'
        : `It cannot be turned on again here, since ${why}. It leaves this list until \`davit addon enable -f\` installs it again.`,
      dataEffect(false),
      'Its file is not changed, so the next apply may turn it on. What depends on it is not known here.',
    ],
    releases: [await planUninstall(session, release, { ...options, signal })],
    standing: standingOf(head),
    run: async (own) => describeResults([await uninstallRelease(session, release, { ...options, ...own })]),
  };
}

export async function prepareAddonReturn(scope: Scope, target: Target, { name, namespace }: Place): Promise<Prepared> {
  const { session, signal } = scope;
  const release = { name, namespace };
  const head = await headOf(scope, release);
  if (head.status !== 'uninstalled') throw new DavitError('invalid-request', `${titleOf(target)} is not off`);
  if (!canReturn(head.record))
    throw new DavitError('invalid-request', `only its file can turn ${titleOf(target)} on`, {
      hint: 'Run `davit addon enable -f`, which also runs the hooks of its chart.',
    });
  const options = { revision: head.version, onlyAfter: head.version, manager: head.state.manager, wait: true };
  return {
    title: `Turn on ${titleOf(target)}`,
    target,
    effects: [
      `Revision ${head.version} is deployed again, with the values that it had.`,
      'Its file is not read, so its requirements and dependencies are not checked.',
    ],
    releases: [await planRollback(session, release, { ...options, signal })],
    standing: standingOf(head),
    run: async (own) => describeResults([await rollbackRelease(session, release, { ...options, ...own })]),
  };
}
