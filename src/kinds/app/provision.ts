import type { JsonObject } from '../../base/json.ts';
import type { Kube } from '../../kube/types.ts';
import type { PlatformSpec } from '../../spec/platform.ts';
import type { References } from '../references.ts';

/**
 * Something that an App has outside Kubernetes: a database account, a registered client. It is plain data, kept in the
 * App's record, so that it can be undone or removed without the chart.
 */
export interface Provision<Spec = JsonObject> {
  /** Names its `Provisioner`. */
  type: string;
  /** Unique within the App, and the same from one version of the chart to the next. */
  id: string;
  /** For messages, such as `the PostgreSQL account notes_alice`. */
  title: string;
  spec: Spec;
}

/** The App's generated secrets. They are in its record before anything that uses them is made. */
export interface AppSecrets {
  get(key: string): string | undefined;
  /** The stored secret, or else a new one from `generate`. Without a cluster, a marked placeholder. */
  once(key: string, generate: () => string): string;
}

export interface ProvisionContext {
  platform: PlatformSpec;
  /** Reads the Platform's Secrets with the App's rights. Its `signal` is this context's. */
  references: References;
  /** With the App's rights. */
  kube: Kube;
  warn(text: string): void;
  secrets: AppSecrets;
  /** Stores secrets that a server issued, at once. Undefined forgets one. Only a write may call it. */
  keep(secrets: Record<string, string | undefined>): Promise<void>;
  signal: AbortSignal | undefined;
}

/** What `ensure` has to do. Each part is a phrase without secrets, such as `database notes_alice_main`. */
export interface ProvisionPlan {
  /** The parts that do not exist. They are recorded before `ensure` runs, and are what `undo` is given. */
  creates: string[];
  /** The parts that exist and differ. */
  changes: string[];
}

/** Every method may be killed at any point and called again. */
export interface Provisioner<Spec = JsonObject> {
  /** Writes nothing. Throws if `ensure` could not succeed. */
  check(provision: Provision<Spec>, context: ProvisionContext): Promise<ProvisionPlan>;
  /** Called only if the plan is not empty, before the chart's values are final. */
  ensure(provision: Provision<Spec>, context: ProvisionContext, plan: ProvisionPlan): Promise<void>;
  /** Deletes these parts, with their data, and nothing else. Some may never have been made. */
  undo(provision: Provision<Spec>, context: ProvisionContext, created: readonly string[]): Promise<void>;
  /** For an uninstall, or an upgrade that no longer has it. Gives the parts that it kept for their data. */
  remove(provision: Provision<Spec>, context: ProvisionContext, options: { deleteData: boolean }): Promise<string[]>;
}
