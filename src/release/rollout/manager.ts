import { DavitError } from '../../base/error.ts';
import { valueAt } from '../../base/json.ts';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import { describeRef, objectKey } from '../../kube/refs.ts';
import { Run } from '../run.ts';
import { type Manager, releaseKey } from '../types.ts';
import type { Standing } from './standing.ts';

/** The manager to record. Throws if the release is someone else's to change. */
export function checkManager(run: Run, { head, isInstalled, inPlay }: Standing): Promise<Manager | undefined> {
  return checkClaim(run, isInstalled || inPlay.length > 0 ? head?.state.manager : undefined);
}

/** As `checkManager`, for a release that `theirs` has claimed. */
export async function checkClaim(run: Run, theirs: Manager | undefined): Promise<Manager | undefined> {
  const { manager: ours, takeOwnership } = run.options;
  if (!theirs) return ours;
  const isSame = ours !== undefined && objectKey(ours) === objectKey(theirs);
  const refuse = (hint: string): DavitError =>
    new DavitError('managed-elsewhere', `the release ${releaseKey(run.release)} is managed by ${describeRef(theirs)}`, {
      hint,
    });
  if (theirs.via === 'command') {
    if (!ours || isSame || takeOwnership) return ours ?? theirs;
    throw refuse('Give one of the two another release name, or move the release here with takeOwnership: true.');
  }
  if (isSame && ours.via === 'controller') return ours;
  const resource = await run.kube.get(theirs, run.call).catch((error: unknown) => {
    if (isKindNotServed(error)) return undefined;
    throw hasStatus(error, 403) ? refuse('Ask its owner to change or suspend that resource.') : error;
  });
  if (!resource) return ours;
  if (ours?.via === 'controller') throw refuse('Give one of the two another release name.');
  if (valueAt(resource, 'spec', 'suspend') === true) return theirs;
  throw refuse('A controller would undo this change. Change that resource instead, or suspend it first.');
}
