import type { Json } from '../../base/json.ts';
import type { Kube, ObjectRef, Selection } from '../../kube/types.ts';
import { type Manager, type ReleaseRef, releaseKey } from '../../release/types.ts';
import type { AppSpec } from '../../spec/app.ts';
import type { PlatformSpec } from '../../spec/platform.ts';
import { decodeStored, type Place, Stored, storedRef, storedSelection } from '../stored.ts';
import type { Baseline } from '../stack/journal.ts';
import type { AccessFacts } from './access/types.ts';
import type { AppManifest } from './manifest/types.ts';
import type { AppIdentity } from './names.ts';
import type { Provision } from './provision.ts';
import type { ChartFacts } from './values/facts.ts';

export interface PlacedRelease extends ReleaseRef {
  /** A `companion` holds what Davit adds beside the market's chart. Its records are out of that chart's reach. */
  role: 'chart' | 'companion';
  shared: boolean;
  /** Zero until it is deployed. */
  revision: number;
}

export interface PlacedNamespace {
  name: string;
  shared: boolean;
  labels: Record<string, string>;
}

export type PlacedProvision = Provision & { shared: boolean };

/** What an App has in the cluster and beyond it. */
export interface Parts {
  /** In install order. */
  releases: PlacedRelease[];
  namespaces: PlacedNamespace[];
  provisions: PlacedProvision[];
}

/** One version of an App, with all that is needed to work on it without its chart. */
export interface Installation extends Parts {
  spec: AppSpec;
  manifest: AppManifest;
  identity: AppIdentity;
  chart: ChartFacts;
  access: AccessFacts;
  /** A controller works on its charts as an account that has rights in its namespaces only. */
  isConfined: boolean;
}

export interface ReleaseBaseline extends Baseline {
  /** The objects that were not there. */
  creates: ObjectRef[];
}

/** An install, upgrade or rollback that has neither landed nor been undone. Each entry is written before its deed. */
export interface Attempt {
  action: 'install' | 'upgrade' | 'rollback';
  startedAt: string;
  target: Installation;
  /** What it may have touched, also for targets that a later run has replaced. */
  touched: Parts;
  /** By the key of each touched release. */
  baselines: Record<string, ReleaseBaseline>;
  created: { namespaces: string[]; provisions: Record<string, string[]>; secrets: string[] };
  /** The claims that were in its namespaces already, as `namespace/name`. */
  claims: string[];
  /** Why it is being undone. */
  undoing?: string;
  /** The app may have served its owner, so an undo deletes no data. */
  keepsData?: boolean;
}

/** A field that a stop has changed. Null stands for one that was absent. */
export interface HeldField {
  ref: ObjectRef;
  path: string[];
  value: Json;
  /** What the chart said then. If it has changed its mind since, a resume follows the chart. */
  declared: Json;
}

export interface Stop {
  reason: 'asked' | 'unschedulable';
  message?: string;
  /** For `unschedulable`, the digest of what was asked for. A controller does not try the same again by itself. */
  wish?: string;
  held: HeldField[];
}

export type AppState =
  | 'installing'
  | 'upgrading'
  | 'rolling-back'
  | 'undoing'
  | 'running'
  | 'stopping'
  | 'stopped'
  | 'resuming'
  | 'uninstalling'
  | 'uninstalled';

/** The truth about one App. It is a Secret in the App's namespace. */
export interface AppRecord {
  manager: Manager;
  state: AppState;
  /** What went wrong last, until something succeeds. */
  message?: string;
  secrets: Record<string, string>;
  /** The servers as they were last seen, for a removal after the Platform has gone. */
  platform?: PlatformSpec;
  current?: Installation;
  /** Where a rollback leads. */
  previous?: Installation;
  attempt?: Attempt;
  stop?: Stop;
  /** The request to a controller for a rollback that was last served. */
  rolledBackFor?: string;
  /** After an uninstall: what it was, with only the shared parts that were left running. */
  former?: Installation;
  /** What upgrades have dropped and is still to be removed. */
  dropped?: Parts;
  /** What is gone but for its data. */
  kept: { namespaces: string[]; provisions: Provision[]; objects: ObjectRef[] };
  /** The namespaces that the App has made. It deletes no other. */
  madeNamespaces: string[];
}

export const recordSort = 'app';

export function appRecordRef(place: Place): ObjectRef {
  return storedRef(recordSort, place);
}

/** Without a namespace, those of the whole cluster. */
export function appRecordSelection(namespace?: string): Selection {
  return storedSelection(recordSort, namespace);
}

export function readAppRecord(kube: Kube, place: Place, signal?: AbortSignal): Promise<AppRecord | undefined> {
  return new Stored<AppRecord>(kube, recordSort, signal).read(place);
}

export async function listAppRecords(kube: Kube, namespace?: string, signal?: AbortSignal): Promise<AppRecord[]> {
  const { items } = await kube.list(appRecordSelection(namespace), { signal });
  return items.map((secret) => decodeStored<AppRecord>(secret));
}

/** What the record last had or tried to have. */
export function latestOf({ current, attempt, former }: AppRecord): Installation | undefined {
  return current ?? attempt?.target ?? former;
}

/** Every installation of which something may be running. */
export function liveIn({ current, attempt, former }: AppRecord): Installation[] {
  return [current, attempt?.target, former].flatMap((one) => (one && one.releases.length > 0 ? one : []));
}

const noParts = (): Parts => ({ releases: [], namespaces: [], provisions: [] });

function others<T>(items: readonly T[], known: readonly T[], keyOf: (item: T) => string): T[] {
  const keys = new Set(known.map(keyOf));
  return items.filter((item) => !keys.has(keyOf(item)));
}

export function partsWithout(parts: Parts, known: Parts = noParts()): Parts {
  return {
    releases: others(parts.releases, known.releases, releaseKey),
    namespaces: others(parts.namespaces, known.namespaces, ({ name }) => name),
    provisions: others(parts.provisions, known.provisions, ({ id }) => id),
  };
}

/** Each part once, as the first list that has it tells it. */
export function joinParts(...lists: (Parts | undefined)[]): Parts {
  return lists.reduce<Parts>((all, parts = noParts()) => {
    const more = partsWithout(parts, all);
    return {
      releases: [...all.releases, ...more.releases],
      namespaces: [...all.namespaces, ...more.namespaces],
      provisions: [...all.provisions, ...more.provisions],
    };
  }, noParts());
}

export function isEmpty({ releases, namespaces, provisions }: Parts): boolean {
  return releases.length + namespaces.length + provisions.length === 0;
}
