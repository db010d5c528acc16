import type { Environment } from '../base/directories.ts';
import type { Kube } from '../kube/types.ts';

/** What every part of one dashboard shares. */
export interface Context {
  kube: Kube;
  env: Environment;
  /** Set if the user asked for one namespace. */
  onlyNamespace: string | undefined;
  /** Aborted when the dashboard stops. */
  signal: AbortSignal;
}
