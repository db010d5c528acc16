import type { Environment } from '../../base/directories.ts';
import { DavitError } from '../../base/error.ts';
import type { Kube } from '../../kube/types.ts';
import { type ClusterFlags, withConnection } from '../flags/cluster.ts';

/** Releases that Helm keeps elsewhere would look absent, and be installed a second time. */
function checkDriver({ HELM_DRIVER: driver }: Environment): void {
  if (!driver || driver === 'secret' || driver === 'secrets') return;
  throw new DavitError('usage', `HELM_DRIVER=${driver} is not supported: Davit keeps releases in Secrets`, {
    hint: 'Unset HELM_DRIVER. To move a release that is stored elsewhere, install it with its name and values.',
  });
}

export async function withCluster<T>(
  flags: ClusterFlags,
  env: Environment,
  work: (kube: Kube) => Promise<T>,
): Promise<T> {
  checkDriver(env);
  return withConnection(flags, env, work);
}

/** If the work finds no release of that name, its error says which one may be meant. */
export async function suggestingRelease<T>(kube: Kube, name: string, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (!(error instanceof DavitError) || error.code !== 'release-not-found') throw error;
    throw await (await import('./missing-release.ts')).withSuggestion(error, kube, name);
  }
}

/** As `withCluster`, for a command about one release. */
export function withRelease<T>(
  name: string,
  flags: ClusterFlags,
  env: Environment,
  work: (kube: Kube) => Promise<T>,
): Promise<T> {
  return withCluster(flags, env, (kube) => suggestingRelease(kube, name, work(kube)));
}
