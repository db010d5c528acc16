// The contract between `davit ui` and its page. Types only, with no import that needs Node.
//
// The printed address is `http://127.0.0.1:PORT/#token=TOKEN`. A fragment reaches no server and no Referer, and a cookie
// would reach every port of the host. So the page moves the token to its origin's storage, takes it out of the address, and
// sends `Authorization: Bearer TOKEN` with each request under `/api/`. The page's own files need no token.
//
// The page may load scripts, styles and images (also `data:`) from its own origin only, and nothing inline.
// Every string below may come from a chart or a catalogue, and is plain text. Secret values are masked already.
import type { Json } from '../base/json.ts';

/** A GET takes `input` as its query, and a POST as a JSON body. Any status but 200 comes with an `ErrorReply`. */
export interface Routes {
  /** It never ends: one `LiveEvent` as JSON on each line. Browsers allow six connections, so a hidden tab lets go. */
  'GET /api/live': { input: Nothing; reply: LiveEvent };
  'GET /api/release': { input: Place; reply: ReleaseDetail };
  /** Live state, which no event announces: ask again every few seconds while it is in view. */
  'GET /api/release/objects': { input: Place; reply: ReleaseObjects };
  'GET /api/release/drift': { input: Place; reply: Drift };
  'GET /api/release/revision': { input: Place & { revision: number }; reply: RevisionDetail };
  'GET /api/release/diff': { input: Place & { from: number; to: number }; reply: RevisionDiff };
  'GET /api/catalogs': { input: Nothing; reply: { catalogs: CatalogListing[] } };
  /** Without `version`, the catalogue's latest. */
  'GET /api/catalogs/entry': { input: { catalog: string; name: string; version?: string }; reply: EntryDetail };
  /** Writes nothing. An action that would be refused is refused here, as an error. */
  'POST /api/plans': { input: Action; reply: Plan };
  /** Starts a plan, once. Fails with `plan-outdated` if it would now do something else: plan again. */
  'POST /api/operations': { input: { plan: string }; reply: Operation };
}

type Nothing = Record<string, never>;

export interface Problem {
  /** Such as `unauthorized` (401), `invalid-request` (400), `forbidden` (403), `release-not-found` (404), `plan-outdated` (409). */
  code: string;
  /** May have several lines, whose indentation matters. */
  message: string;
  hint?: string;
  /** For `invalid-settings`: what is wrong with each setting, by name, as in "must be at least 1". */
  fields?: Record<string, string>;
}

export interface ErrorReply {
  error: Problem;
}

export interface Place {
  namespace: string;
  name: string;
}

/** `HelmRelease` is a release in Helm's records, whoever made it. The others are Davit's resources. */
export type Kind = 'HelmRelease' | 'Release' | 'Stack' | 'Package' | 'Addon' | 'Catalog' | 'App' | 'Platform';

export interface Target extends Place {
  kind: Kind;
}

// The overview

/** In the order of the overview. `degraded` is deployed, with a workload that is not ready or is gone. */
export type Health = 'failed' | 'degraded' | 'progressing' | 'unknown' | 'suspended' | 'healthy' | 'off';

export type LiveEvent =
  /** The first event of each connection. It replaces all that the page knows. */
  | { type: 'snapshot'; cluster: Cluster; rows: Row[]; operations: Operation[] }
  /** New or changed rows, each whole, and the ids of those that are gone. */
  | { type: 'rows'; rows: Row[]; removed: string[] }
  | { type: 'cluster'; cluster: Cluster }
  | { type: 'operation'; operation: Operation }
  /** Every 15 seconds. */
  | { type: 'ping' };

export interface Cluster {
  davitVersion: string;
  context?: string;
  server: string;
  user?: string;
  kubeVersion?: string;
  /** Where an install goes unless the user says otherwise. */
  defaultNamespace: string;
  /** Set if only this namespace is shown: by `--namespace`, or for want of rights. */
  onlyNamespace?: string;
  /** `connecting`: the rows are not all there yet. `lost`: they may be stale, and the server keeps trying. */
  state: 'connecting' | 'live' | 'lost';
  problem?: Problem;
  /** What cannot be shown, and why. */
  notices: string[];
}

export interface Row extends Target {
  /** `kind/namespace/name`. */
  id: string;
  health: Health;
  /** A word or two: Helm's status, a phase or a condition's reason. */
  status: string;
  message?: string;
  /** ISO 8601. */
  updated?: string;
  /** For a HelmRelease it may come in a later event than the row. */
  chart?: { name: string; version: string; appVersion?: string };
  /** A release's revision, or a Stack's rollout. It and `status` tell when to fetch a release's page again. */
  revision?: number;
  /** The resource that a HelmRelease belongs to. */
  manager?: Target;
  /** For a resource: whether a controller keeps it, or it was applied from a file or a command. */
  via?: 'controller' | 'command';
  /** What is worth offering. The plan has the last word. */
  actions: ActionName[];
  /** The rest is for resources only. */
  description?: string;
  conditions?: Condition[];
  /** The ids of its HelmRelease rows. */
  releases?: string[];
  /** For a Stack, a Package or an App. It changes as a rollout or an undo runs, whoever runs it. */
  graph?: GraphNode[];
  /** A Stack's rollouts that `rollback` can return to, oldest first. */
  goodRollouts?: number[];
  /** An Addon's switch. It can be moved if `actions` has `enable` or `disable`. */
  enabled?: boolean;
  /** An App's. */
  owner?: string;
  entrances?: Entrance[];
}

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  lastTransitionTime?: string;
}

export interface Entrance {
  name: string;
  title?: string;
  /** Always `http:` or `https:`. */
  url?: string;
  /** Such as `public` or `private`. */
  level?: string;
  /** Where there is no URL, the command that opens it. */
  command?: string;
}

export type NodeState =
  | 'pending'
  | 'progressing'
  | 'ready'
  | 'degraded'
  | 'failed'
  | 'undoing'
  | 'undone'
  | 'stopped'
  | 'suspended'
  | 'removed'
  /** It is in a namespace that is not shown. */
  | 'unknown';

/** The nodes of a graph have no cycle, and each id in `dependsOn` is one of theirs. */
export interface GraphNode {
  id: string;
  label: string;
  type: 'release' | 'subchart' | 'gate' | 'package';
  dependsOn: string[];
  state: NodeState;
  /** A few words, such as `revision 3`. */
  detail?: string;
  message?: string;
  /** The page that it leads to, if that exists. */
  target?: Target;
}

// One release

export interface ObjectName {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
}

export interface RevisionSummary {
  revision: number;
  status: string;
  updated?: string;
  /** Absent if the record cannot be read, and `description` then says why. */
  chart?: { name: string; version: string; appVersion?: string };
  /** For a failed revision, the cause as it was recorded. */
  description: string;
}

export interface ReleaseDetail extends Place {
  /** Newest first, and never empty. */
  history: RevisionSummary[];
  manager?: Target & { via: 'controller' | 'command' };
}

export interface RevisionDetail extends RevisionSummary {
  /** YAML: what the user gave, and that over the chart's defaults. Empty if there is none. */
  values: string;
  computedValues: string;
  notes: string;
  manifest: string;
  hooks: { name: string; kind: string; events: string[]; phase?: string; manifest: string }[];
}

export interface ObjectHealth {
  ref: ObjectName;
  state: 'ready' | 'progressing' | 'failed' | 'missing' | 'forbidden';
  message: string;
  pods?: { name: string; isReady: boolean; status: string; restarts: number }[];
}

/** Why one object or hook is unwell. */
export interface Cause {
  ref: ObjectName;
  message: string;
  pod?: string;
  container?: string;
  events: string[];
  log: string[];
}

export interface ReleaseObjects {
  revision: number;
  objects: ObjectHealth[];
  /** For the first few that are unwell. */
  causes: Cause[];
}

export interface ObjectPlan {
  ref: ObjectName;
  action: 'create' | 'change' | 'recreate' | 'delete' | 'keep' | 'missing';
  reason?: string;
  /** Why the API server could not check it yet. */
  unchecked?: string;
  /** `before` is the live value, and `owner` who set it, if not the release. */
  fields?: { path: string; before?: Json; after?: Json; owner?: string }[];
  /** For `create`, as YAML. */
  manifest?: string;
}

export interface Drift {
  /** What a repair would do: `create` is an object that was deleted. */
  objects: ObjectPlan[];
  /** Why nothing was compared, as when the newest revision is not deployed. */
  skipped?: string;
}

export interface DiffSection {
  /** `Values`, `Notes`, or an object, as in `Deployment shop/web`. */
  title: string;
  change: 'added' | 'removed' | 'changed';
  /** Each line starts with `+`, `-` or a space. Empty if only secret values differ. */
  hunks: { oldStart: number; newStart: number; lines: string[] }[];
}

export interface RevisionDiff {
  from: RevisionSummary;
  to: RevisionSummary;
  /** Only those that differ. */
  sections: DiffSection[];
}

// Catalogues

export interface CatalogListing {
  /** Opaque. The page can name only these, never a path or an address. */
  id: string;
  name: string;
  location: string;
  entries: { name: string; description: string; latestVersion: string; scope: 'Cluster' | 'Namespaced' }[];
  /** Why it could not be read. */
  problem?: Problem;
}

export interface SettingField {
  name: string;
  type: 'text' | 'number' | 'boolean' | 'options';
  label: string;
  description: string;
  /** Settings are text, as in `true` or `3`. */
  default?: string;
  options: string[];
  required: boolean;
  /** Not to be shown as it is typed. */
  isSecret: boolean;
  isMultiline: boolean;
  min?: number;
  max?: number;
  minLength?: number;
  maxLength?: number;
  /** In Go's syntax, so it is the plan that checks it. */
  pattern?: string;
}

export interface EntryDetail {
  name: string;
  version: string;
  /** Newest first. */
  versions: string[];
  description: string;
  longDescription: string;
  scope: 'Cluster' | 'Namespaced';
  /** Only `http:` and `https:`. */
  links: { label: string; url: string }[];
  dependencies: { name: string; version?: string }[];
  settings: SettingField[];
  /** An entry of a catalogue of apps is installed for one user, whom `Install.owner` names. */
  needsOwner?: boolean;
}

// Actions

export interface Install {
  action: 'install';
  catalog: string;
  entry: string;
  version?: string;
  /** Defaults: the entry's name, and `Cluster.defaultNamespace`. */
  name?: string;
  namespace?: string;
  owner?: string;
  /** One that is left out takes its default, or stays as it is installed. */
  settings: Record<string, string>;
  /** Helm values, as YAML. */
  values?: string;
}

/** `start` is `davit app resume`. Here, `resume` ends a suspension. */
export type AppSwitch = 'stop' | 'start' | 'cancel';

export type Action =
  /** `revision` is a Stack's rollout. Default: the one before. */
  | { action: 'rollback'; target: Target; revision?: number }
  | { action: 'uninstall'; target: Target; deleteData?: boolean }
  | { action: 'suspend' | 'resume' | 'reconcile' | 'enable' | 'disable' | AppSwitch; target: Target }
  | Install;

export type ActionName = Exclude<Action['action'], 'install'>;

export interface ReleasePlan extends Place {
  action: 'install' | 'upgrade' | 'rollback' | 'repair' | 'uninstall' | 'none';
  revision: number;
  chart?: { name: string; version: string };
  /** Those that need nothing are left out. */
  objects: ObjectPlan[];
  hooks: { event: string; ref: ObjectName }[];
  warnings: string[];
}

export interface Plan {
  id: string;
  /** As in `Roll back shop/web to revision 2`. */
  title: string;
  target: Target;
  /** Sentences on what happens besides the releases' changes. */
  effects: string[];
  /** In the order of the work. */
  releases: ReleasePlan[];
  /** It deletes something. */
  isDestructive: boolean;
}

/** It runs in the server, so it outlives the page. Each change is sent whole as a `LiveEvent`. */
export interface Operation {
  id: string;
  title: string;
  action: Action['action'];
  target: Target;
  state: 'running' | 'succeeded' | 'failed';
  started: string;
  ended?: string;
  /** The latest 200. `release` is `namespace/name`. */
  progress: { time: string; release?: string; phase: string; message: string }[];
  /** Sentences on the result, such as the data that was kept. */
  outcome?: string[];
  problem?: Problem;
}
