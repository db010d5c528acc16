import type { Chart } from '../chart/types.ts';

export type ChartSource =
  /** A folder or an archive on disk. */
  | { path: string }
  /** An HTTP or `oci://` repository. `version` is a version, a range or, for OCI, a digest. */
  | { repository: string; name: string; version?: string }
  | { url: string }
  | { git: string; ref?: string; path?: string };

/** Certificates and keys are PEM text. */
export interface SourceCredentials {
  username?: string;
  password?: string;
  token?: string;
  ca?: string;
  cert?: string;
  key?: string;
}

export interface LoadOptions {
  credentials?: SourceCredentials;
  /** Speak HTTP to an OCI registry. */
  plainHttp?: boolean;
  insecureSkipTlsVerify?: boolean;
  /** Check the chart's provenance against these public keys. */
  keyring?: Buffer;
  signal?: AbortSignal;
}

/** Gives charts with their dependencies in place. Loads of one source that overlap share the work and the result. */
export interface ChartStore {
  load(source: ChartSource, options?: LoadOptions): Promise<Chart>;
}
