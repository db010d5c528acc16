import type { Environment } from '../base/directories.ts';
import type { Kube } from '../kube/types.ts';
import { Session } from '../release/session.ts';

/** What every part of one dashboard shares. */
export interface Context {
  kube: Kube;
  env: Environment;
  /** Set if the user asked for one namespace. */
  onlyNamespace: string | undefined;
  /** Aborted when the dashboard stops. */
  signal: AbortSignal;
}

export async function inSession<T>(
  { kube }: Pick<Context, 'kube'>,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const session = new Session(kube);
  try {
    return await work(session);
  } finally {
    session.close();
  }
}
