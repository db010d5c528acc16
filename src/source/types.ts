import type { Environment } from '../base/directories.ts';
import type { Chart } from '../chart/types.ts';
import type { Catalog, CatalogSource } from './catalog/types.ts';

export type ChartSource =
  /** A folder or an archive on disk. */
  | { path: string }
  /** An HTTP or `oci://` repository, or `@name` from Helm's list. `version` is a version, a range or, for OCI, a digest. */
  | { repository: string; name: string; version?: string }
  | { url: string }
  | { git: string; ref?: string; version?: string; path?: string };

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
  /** Also send the credentials to other hosts that the repository's index names. */
  passCredentials?: boolean;
  /** Fetch missing dependencies by their ranges, whatever the lock file says. */
  ignoreLock?: boolean;
  signal?: AbortSignal;
}

export interface Write {
  method: 'POST' | 'PUT' | 'DELETE';
  json?: unknown;
  /** Doing it twice is not the same as doing it once. */
  once?: boolean;
}

/** Its body may repeat the credentials, so it is for reading and never for a message. */
export interface CallReply {
  status: number;
  body: Buffer;
}

/** Gives charts with their dependencies in place. Loads of one source that overlap share the work and the result. */
export interface ChartStore {
  load(source: ChartSource, options?: LoadOptions): Promise<Chart>;
  /** Downloads a small file, such as one of values, under the same limits as any chart. */
  document(url: string, options?: Pick<LoadOptions, 'signal'>): Promise<Buffer>;
  /** One request to a JSON API that a resource names, under the same limits as any chart. Nothing is cached. */
  call(url: string, options: Pick<LoadOptions, 'credentials' | 'signal'> & { write?: Write }): Promise<CallReply>;
  /** Reads a catalogue's index. Its files and charts are fetched under the same limits as any chart. */
  catalog(source: CatalogSource, options?: Pick<LoadOptions, 'credentials' | 'signal'>): Promise<Catalog>;
}

/** Makes a store safe for sources that other people wrote: it uses none of its own user's logins, settings or keys. */
interface TenantLimits {
  /** The only folder that `path` sources may read; they are relative to it. Without it they are refused. */
  chartRoot?: string;
  /** URL prefixes that sources and dependencies must lie under. Default: any. */
  allowedSources?: readonly string[];
}

/** Where Helm keeps the user's settings. Each defaults as in Helm. */
export interface HelmPaths {
  repositoryConfig?: string;
  registryConfig?: string;
  repositoryCache?: string;
}

export interface ChartStoreOptions {
  env: Environment;
  helmPaths?: HelmPaths;
  tenants?: TenantLimits;
  /** How long a loaded chart or index is reused before its source is looked at again. Default: 5 seconds. */
  freshForMs?: number;
  /** Receives each warning of a registry, once. */
  onWarning?: (text: string) => void;
}
