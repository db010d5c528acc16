import type { JsonObject } from '../base/json.ts';

export interface ChartFile {
  /** Slash-separated, relative to the chart's root. */
  name: string;
  data: Buffer;
}

export interface ChartDependency {
  name: string;
  version?: string;
  repository: string;
  condition?: string;
  tags?: string[];
  enabled?: boolean;
  'import-values'?: (string | { child: string; parent: string })[];
  alias?: string;
}

/** `Chart.yaml`, with the keys that Helm stores in a release record. Empty fields are absent. */
export interface ChartMetadata {
  apiVersion: string;
  name: string;
  version: string;
  home?: string;
  sources?: string[];
  description?: string;
  keywords?: string[];
  maintainers?: { name?: string; email?: string; url?: string }[];
  icon?: string;
  condition?: string;
  tags?: string;
  appVersion?: string;
  deprecated?: boolean;
  annotations?: Record<string, string>;
  kubeVersion?: string;
  /** The exception: an empty list is kept, because Helm treats it differently from none. */
  dependencies?: ChartDependency[];
  type?: string;
}

export interface ChartLock {
  generated?: string;
  digest?: string;
  dependencies: ChartDependency[];
}

/** A loaded chart. Nothing changes it, so any number of renders can share one. */
export interface Chart {
  readonly metadata: ChartMetadata;
  readonly lock: ChartLock | undefined;
  /** The defaults of `values.yaml`. */
  readonly values: JsonObject;
  readonly schema: Buffer | undefined;
  readonly templates: readonly ChartFile[];
  /** What templates see as `.Files`. */
  readonly files: readonly ChartFile[];
  readonly subcharts: readonly Chart[];
  /** Every file the chart was made from, `charts/` included: `chartFromFiles(chart.raw)` makes it again. */
  readonly raw: readonly ChartFile[];
  /** SHA-256 over the names and contents of `raw`, so it ignores order, times and compression. */
  readonly digest: string;
}

/** The arguments of one `lookup` call. An empty name asks for a list. */
export interface LookupQuery {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
}

export interface RenderOptions {
  /** Default: `release-name`. */
  name?: string;
  /** Default: `default`. */
  namespace?: string;
  /** The user's values, laid over the chart's defaults. They are not changed. */
  values?: JsonObject;
  revision?: number;
  isUpgrade?: boolean;
  /** Default: the version that Helm assumes without a cluster. */
  kubeVersion?: string;
  /** Group versions, and `group/version/Kind` entries. Default: Helm's offline list. */
  apiVersions?: readonly string[];
  /** Answers `lookup`; undefined means not found. Without it every lookup is empty. */
  lookup?: (query: LookupQuery) => JsonObject | undefined;
  /** What the template function `now` returns. Default: the clock. */
  now?: Date;
  skipSchemaValidation?: boolean;
  /** The documents that a values schema refers to by URL. A URL that is not here fails the render. */
  remoteSchemas?: ReadonlyMap<string, Buffer>;
  /** Also keep the notes of subcharts. */
  subchartNotes?: boolean;
}

/** One YAML document of a render. */
export interface ManifestDocument {
  /** The template that made it, as in its `# Source:` line. */
  path: string;
  text: string;
  /** The text as Kubernetes reads it; undefined for a document of comments alone. */
  object: JsonObject | undefined;
}

export type HookEvent = `${'pre' | 'post'}-${'install' | 'upgrade' | 'rollback' | 'delete'}` | 'test';
export type HookDeletePolicy = 'before-hook-creation' | 'hook-succeeded' | 'hook-failed';

export interface Hook {
  name: string;
  kind: string;
  path: string;
  manifest: string;
  events: HookEvent[];
  weight: number;
  /** As the chart wrote them: empty means `before-hook-creation`. */
  deletePolicies: HookDeletePolicy[];
  outputLogPolicies: string[];
}

/** What a render asked about the cluster. While the answers stay the same, so does the render. */
export interface CapabilityReads {
  kubeVersion: boolean;
  /** The arguments of `APIVersions.Has`, or `all` if a template saw the whole list. */
  apiVersions: string[] | 'all';
}

export interface Rendered {
  /** The documents without hooks and `crds/`, exactly as Helm stores them in a release record. */
  manifest: string;
  /** The documents of `manifest`, in install order. */
  documents: ManifestDocument[];
  hooks: Hook[];
  notes: string;
  /** The files under `crds/` of every enabled chart, unsplit. */
  crds: { path: string; text: string }[];
  /** The root chart's metadata and defaults once dependencies are processed, as Helm stores them in a record. */
  stored: { metadata: ChartMetadata; values: JsonObject };
  capabilityReads: CapabilityReads;
  warnings: string[];
}
