import type { JsonObject } from '../../base/json.ts';
import { firstLine } from '../../base/text.ts';
import type {
  CapabilityReads,
  Chart,
  ChartFile,
  ChartLock,
  ChartMetadata,
  Hook,
  HookDeletePolicy,
  HookEvent,
  LookupQuery,
  Rendered,
} from '../../chart/types.ts';
import type { DesiredRelease, Manager, ReleaseRef } from '../types.ts';

export type ReleaseStatus =
  | 'deployed'
  | 'superseded'
  | 'failed'
  | 'uninstalling'
  | 'uninstalled'
  | 'pending-install'
  | 'pending-upgrade'
  | 'pending-rollback'
  | 'unknown';

export interface StoredFile {
  name: string;
  /** Base64. */
  data: string | null;
}

interface StoredChart {
  metadata: ChartMetadata;
  lock: ChartLock | null;
  templates: StoredFile[] | null;
  values: JsonObject | null;
  schema: string | null;
  files: StoredFile[] | null;
}

export interface StoredHook {
  name: string;
  kind: string;
  path: string;
  manifest: string;
  events?: HookEvent[];
  last_run: { started_at?: string; completed_at?: string; phase: '' | 'Unknown' | 'Running' | 'Succeeded' | 'Failed' };
  weight?: number;
  delete_policies?: HookDeletePolicy[];
  output_log_policies?: string[];
}

/** One revision, in Helm's JSON. */
export interface ReleaseRecord extends ReleaseRef {
  version: number;
  info: {
    first_deployed?: string;
    last_deployed?: string;
    deleted?: string;
    description?: string;
    status: ReleaseStatus;
    notes?: string;
  };
  chart: StoredChart;
  config?: JsonObject;
  manifest?: string;
  hooks?: StoredHook[];
  apply_method?: 'ssa' | 'csa';
}

/** What a revision was rendered from. While it matches, the stored manifest stands. */
export interface Digest {
  /** Covers the chart, the values and post-rendering. */
  inputs: string;
  capabilities: CapabilityReads;
  lookups: LookupQuery[];
  /** Covers what the cluster answered to `capabilities` and `lookups`. */
  answers: string;
}

/** What Davit knows of a revision beyond Helm's format. Helm drops it when it rewrites the record. */
export interface RevisionState {
  digest?: Digest;
  manager?: Manager;
  secretPaths?: string[][];
  /** The revision that a rollback copies. */
  restores?: number;
  progress?: Progress;
}

/** What a run notes for whoever resumes its operation. It is dropped when the operation ends. */
export interface Progress {
  /** The hooks that have succeeded, each as `event/position`. */
  hooks?: string[];
  /** The keys of objects that were there before the operation, which undoing it must leave. */
  adopted?: string[];
}

/** A revision as its Secret's metadata tells it. Its `namespace` is that of the Secret. */
export interface Revision extends ReleaseRef {
  version: number;
  status: ReleaseStatus;
  uid: string;
  resourceVersion: string;
  /** By the API server's clock, so it can be compared with the times of other objects. */
  createdAt: Date;
  /** When Helm or Davit last wrote it, by the writer's clock. */
  modifiedAt: Date;
  /** The user's own labels. */
  labels: Record<string, string>;
  state: RevisionState;
  /** Who holds the lock, if Davit left one here. */
  holder: string | undefined;
}

export interface LoadedRevision extends Revision {
  record: ReleaseRecord;
}

export function isUnderWay(status: ReleaseStatus): boolean {
  return status === 'uninstalling' || status.startsWith('pending-');
}

export function withInfo(record: ReleaseRecord, info: Partial<ReleaseRecord['info']>): ReleaseRecord {
  return { ...record, info: { ...record.info, ...info } };
}

/** The description of a revision that failed. It is cut to leave the record room, and `history` its width. */
export function describeFailure(operation: string, { message }: Error): string {
  return `${operation} failed: ${firstLine(message)}`.slice(0, 2000);
}

const storedFiles = new WeakMap<readonly ChartFile[], StoredFile[]>();

/** Gives the same array for the same files, so that a fleet of one chart encodes and compresses them once. */
function storeFiles(files: readonly ChartFile[]): StoredFile[] {
  const stored = storedFiles.get(files) ?? files.map(({ name, data }) => ({ name, data: data.toString('base64') }));
  storedFiles.set(files, stored);
  return stored;
}

export function storeChart(chart: Chart, { metadata, values }: Rendered['stored']): StoredChart {
  return {
    metadata,
    lock: chart.lock ?? null,
    templates: storeFiles(chart.templates),
    values,
    schema: chart.schema?.toString('base64') ?? null,
    files: storeFiles(chart.files),
  };
}

function storeHook(hook: Hook): StoredHook {
  return {
    name: hook.name,
    kind: hook.kind,
    path: hook.path,
    manifest: hook.manifest,
    events: hook.events,
    last_run: { phase: '' },
    ...(hook.weight !== 0 && { weight: hook.weight }),
    ...(hook.deletePolicies.length > 0 && { delete_policies: hook.deletePolicies }),
    ...(hook.outputLogPolicies.length > 0 && { output_log_policies: hook.outputLogPolicies }),
  };
}

/** The record of an install or an upgrade that is about to begin. */
export function pendingRecord(
  { name, namespace, chart, values }: DesiredRelease,
  rendered: Rendered,
  { revision = 1, isUpgrade, firstDeployed }: { revision?: number; isUpgrade?: boolean; firstDeployed?: string },
): ReleaseRecord {
  const now = new Date().toISOString();
  return {
    name,
    namespace,
    version: revision,
    info: {
      first_deployed: firstDeployed ?? now,
      last_deployed: now,
      description: isUpgrade ? 'Preparing upgrade' : 'Initial install underway',
      status: isUpgrade ? 'pending-upgrade' : 'pending-install',
      notes: rendered.notes || undefined,
    },
    chart: storeChart(chart, rendered.stored),
    config: Object.keys(values).length > 0 ? values : undefined,
    manifest: rendered.manifest,
    hooks: rendered.hooks.length > 0 ? rendered.hooks.map(storeHook) : undefined,
    apply_method: 'ssa',
  };
}
