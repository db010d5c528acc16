import { DavitError } from '../../base/error.ts';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import type { KubeObject } from '../../kube/types.ts';
import { apiVersion } from '../../spec/fields.ts';
import type { Action, Target } from '../api.ts';
import { idOf, markedHeads } from '../overview/release-rows.ts';
import type { Sources } from '../overview/sources.ts';
import { prepareAddonRemoval, prepareAddonReturn } from './addon.ts';
import { prepareAppInstall, prepareAppRollback, prepareAppUninstall } from './app.ts';
import { prepareAppSwitch } from './app-state.ts';
import { prepareInstall, prepareRemoval } from './package.ts';
import { type Prepared, type Scope, titleOf } from './prepared.ts';
import { prepareRollback, prepareStackRollback, prepareStackUninstall, prepareUninstall } from './release.ts';
import { prepareDeletion, prepareRequest } from './resource.ts';

/** Undefined if no controller keeps it, as far as the user may know. The core refuses a release that one does keep. */
async function resourceOf({ kube, signal }: Scope, target: Target): Promise<KubeObject | undefined> {
  if (target.kind === 'HelmRelease') return undefined;
  return kube.get({ apiVersion, ...target }, { signal }).catch((error: unknown) => {
    if (isKindNotServed(error) || hasStatus(error, 403)) return undefined;
    throw error;
  });
}

/** Works out what an action would do, by the means that suit its target. It makes no write. */
export async function prepare(scope: Scope, sources: Sources, asked: Action): Promise<Prepared> {
  if (asked.action === 'install') {
    const shelf = scope.shelves.find(asked.catalog);
    const { format } = await scope.shelves.open(shelf);
    return (format === 'olares' ? prepareAppInstall : prepareInstall)(scope, asked, shelf);
  }
  const { action, target } = asked;
  const { kind } = target;
  const object = await resourceOf(scope, target);
  if (action === 'rollback') {
    if (kind === 'HelmRelease') return prepareRollback(scope, target, asked.revision);
    if (kind === 'Stack') return prepareStackRollback(scope, target, asked.revision);
    if (kind === 'App') return prepareAppRollback(scope, target);
  } else if (action === 'uninstall') {
    if (object) return prepareDeletion(scope, target, object, asked.deleteData);
    if (kind === 'HelmRelease') return prepareUninstall(scope, target, asked.deleteData);
    if (kind === 'Stack') return prepareStackUninstall(scope, target, asked.deleteData);
    if (kind === 'App') return prepareAppUninstall(scope, target, asked.deleteData);
    if (kind === 'Package') return prepareRemoval(scope, target, asked.deleteData);
  } else if (action === 'stop' || action === 'start' || action === 'cancel') {
    if (kind === 'App') return prepareAppSwitch(scope, target, object, action);
  } else if (kind === 'Addon' || (action !== 'enable' && action !== 'disable')) {
    if (object) return prepareRequest(scope, target, object, action);
    const marked = kind === 'Addon' ? markedHeads(sources.heads()).get(idOf(target)) : undefined;
    if (marked && action === 'enable') return prepareAddonReturn(scope, target, marked.head);
    if (marked && action === 'disable') return prepareAddonRemoval(scope, target, marked.head);
    throw new DavitError(
      'resource-not-found',
      `no controller keeps ${titleOf(target)}, or you may not read that resource`,
      {
        hint: 'What was applied from a file is changed by applying that file.',
      },
    );
  }
  throw new DavitError('invalid-request', `there is no ${action} for ${titleOf(target)}`);
}
