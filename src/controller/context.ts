import type { Kube } from '../kube/types.ts';
import type { ChartStore } from '../source/types.ts';
import type { Events } from './events.ts';
import type { Log } from './log.ts';
import type { Metrics } from './metrics.ts';
import type { KeyQueue } from './queue.ts';
import type { Tenants } from './tenants.ts';
import type { Triggers } from './triggers.ts';

export interface ReconcileSettings {
  /** Reconcile the resources of this namespace only. */
  namespace?: string;
  /** Reconcile the resources whose shard label has this value. Default: those without the label. */
  shard?: string;
  cloudProvider?: string;
  concurrency: number;
  /** The cap of the backoff. */
  longestRetryMs: number;
  /** The image and the service account of the controller's own pod. */
  jobImage?: string;
  ownAccount?: string;
  allowedSources?: readonly string[];
}

/** What every pass over a resource works with. */
export interface ControllerContext {
  /** The controller's own identity: for resources, their status and Events, never for a tenant's release. */
  kube: Kube;
  tenants: Tenants;
  charts: ChartStore;
  queue: KeyQueue;
  triggers: Triggers;
  events: Events;
  metrics: Metrics;
  log: Log;
  settings: ReconcileSettings;
  /** Looks for new kinds, unless that was done a moment ago. */
  freshenDiscovery(isRetry: boolean): Promise<void>;
}
