import { DavitError } from '../../base/error.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { KubeObject } from '../../kube/types.ts';
import { awaitGone } from '../objects/delete.ts';
import type { Run } from '../run.ts';
import type { Session } from '../session.ts';

const type = { apiVersion: 'v1', kind: 'Namespace' };
const creations = new WeakMap<Session, Map<string, Promise<unknown>>>();

/** Whether the release's namespace has to be created. One that is being deleted is waited out first, except in a plan. */
export async function isNamespaceMissing(run: Run, mode: 'wait' | 'peek'): Promise<boolean> {
  let namespace: KubeObject | undefined;
  try {
    namespace = await run.session.read({ ...type, name: run.release.namespace });
  } catch (error) {
    // Whoever has rights in one namespace only works in one that exists.
    if (hasStatus(error, 403)) return false;
    throw error;
  }
  if (namespace?.metadata.deletionTimestamp && mode === 'wait') await awaitGone(run, [namespace]);
  return !namespace || namespace.metadata.deletionTimestamp !== undefined;
}

export function namespaceNotFound(name: string): DavitError {
  return new DavitError('namespace-not-found', `namespaces "${name}" not found`, {
    hint: 'Pass --create-namespace to create it.',
  });
}

/** Releases that start together in one new namespace share the one write. */
export async function createNamespace({ session, release }: Pick<Run, 'session' | 'release'>): Promise<void> {
  const name = release.namespace;
  const underWay = creations.get(session) ?? new Map<string, Promise<unknown>>();
  creations.set(session, underWay);
  const create = (): Promise<unknown> =>
    session.kube
      .create({ ...type, metadata: { name, labels: { name } } })
      .catch((error: unknown) => {
        if (!hasStatus(error, 409)) throw error;
      })
      .finally(() => underWay.delete(name));
  if (!underWay.has(name)) underWay.set(name, create());
  await underWay.get(name);
}
