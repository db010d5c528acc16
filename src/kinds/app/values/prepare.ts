import type { JsonObject } from '../../../base/json.ts';
import type { Chart } from '../../../chart/types.ts';
import { mergeValues } from '../../../chart/values.ts';
import type { Kube } from '../../../kube/types.ts';
import type { DesiredRelease } from '../../../release/types.ts';
import type { AppSpec } from '../../../spec/app.ts';
import type { PlatformSpec } from '../../../spec/platform.ts';
import type { References } from '../../references.ts';
import type { ResolvedValues } from '../../release/values.ts';
import { callerRules } from '../access/network.ts';
import {
  instancesOf,
  type Neighbourhood,
  neighbourRefusals,
  requiredApps,
  rightsRefusals,
} from '../checks/neighbours.ts';
import { refuse } from '../checks/refuse.ts';
import { appPrefix, type Decoration, mainDecoration, transformOf } from '../decorate.ts';
import { chartOfRelease, readManifest } from '../manifest/read.ts';
import type { AppManifest } from '../manifest/types.ts';
import { type AppIdentity, type AppRelease, identityOf } from '../names.ts';
import type { AppSecrets } from '../provision.ts';
import { type ClusterFacts, gpuResources, offlineCluster, readCluster } from './cluster.ts';
import { clusterWideDependencies, dependencyValues } from './dependencies.ts';
import type { ChartFacts, Refusal } from './facts.ts';
import { injectedValues } from './inject.ts';
import { type Folders, foldersOf, type Placement, placeApp } from './placement.ts';
import { readVariable, resolveSettings } from './settings.ts';
import { systemVersionFor } from './system-version.ts';

interface ChartInput {
  chart: Chart;
  spec: AppSpec;
  platform: PlatformSpec;
  references: References;
  secrets: AppSecrets;
  /** Absent where there is no cluster. */
  kube?: Kube | undefined;
  /** Its nodes, if they have just been read. */
  cluster?: ClusterFacts | undefined;
  /** Of every other App. */
  others: readonly ChartFacts[];
  /** Of this App, if it is installed. */
  previous?: ChartFacts | undefined;
}

export interface PreparedChart {
  manifest: AppManifest;
  identity: AppIdentity;
  isAdmin: boolean;
  cluster: ClusterFacts;
  facts: ChartFacts;
  /** On the node, those that have a folder for every owner. */
  ownersFolders: string[];
  warnings: string[];
  /** Those that this App deploys: a shared server only if it is this owner's. */
  releases: AppRelease[];
  namespaceLabels(release: AppRelease): Record<string, string>;
  /** `more` holds the values of middleware and login, which go on top. */
  desired(release: AppRelease, more?: ResolvedValues): DesiredRelease;
}

interface Reading extends Neighbourhood {
  releases: AppRelease[];
  admin: string;
  isAdmin: boolean;
  sysVersion: string | undefined;
}

/** The manifest as this owner sees it, and what follows from it alone. */
export function readApp({
  chart,
  spec,
  platform,
  others,
}: Pick<ChartInput, 'chart' | 'spec' | 'platform' | 'others'>): Reading {
  const { owner, instance: name = chart.metadata.name } = spec;
  const { admins, domain, users } = platform;
  const isAdmin = admins.includes(owner);
  const server = others.find((other) => other.name === name && other.isClusterWide);
  const admin = server?.owner ?? (isAdmin ? owner : (admins[0] ?? ''));
  const olaresEnv = Object.fromEntries(Object.entries(spec.env).map(([key, value]) => [key, String(value)]));
  const viewer = { owner, admin, isAdmin, olaresEnv };
  const sysVersion = systemVersionFor(readManifest(chart, viewer));
  const manifest = readManifest(chart, { ...viewer, sysVersion });
  const zone = Object.hasOwn(users, owner) ? users[owner]?.zone : undefined;
  const identity = identityOf(manifest, { owner, domain, name, zone });
  const releases = identity.releases.filter(({ shared, folder }) => !shared || folder === undefined || admin === owner);
  const isClusterWide =
    manifest.clusterScoped || manifest.type === 'middleware' || releases.some(({ shared }) => shared);
  return { manifest, identity, releases, isClusterWide, admins, others, admin, isAdmin, sysVersion };
}

function versionRefusals({ sysVersion }: Reading): Refusal[] {
  const message = 'asks for a range of Olares versions that holds no version';
  return sysVersion === undefined ? [{ code: 'invalid-chart', message }] : [];
}

function decorationOf(folders: Folders, placement: Placement, cluster: ClusterFacts, platform: PlatformSpec) {
  const vendor = placement.mode.replace(/-.*/, '');
  const [resource] = Object.entries(gpuResources).find(([, maker]) => maker === vendor) ?? [];
  const runtimeClass = vendor === 'nvidia' && cluster.hasNvidiaRuntime ? 'nvidia' : null;
  const owned = [...Object.values(folders.userspace), folders.sharedlib];
  return {
    gpu: resource ? { resource, runtimeClass } : null,
    keepsGpuShares: cluster.nodes?.some(({ sharesGpus }) => sharesGpus) ?? false,
    folders: {
      roots: [folders.root, folders.sharedlib],
      owned,
      node: placement.nodeName ?? null,
      image: platform.storageImage,
    },
  } satisfies Omit<Decoration, 'main' | 'callers'>;
}

function storageOf({ root, userspace }: Folders, node: string | undefined): ChartFacts['storage'] {
  if (node === undefined || Object.keys(userspace).length === 0) return undefined;
  return { node, root, hasHome: 'userData' in userspace, hasCommon: 'appCommon' in userspace };
}

function moveWarnings({ name, storage: now }: ChartFacts, previous: ChartFacts | undefined): string[] {
  const before = previous?.storage;
  if (!before || !now || (before.node === now.node && before.root === now.root)) return [];
  return [
    `the folders of ${name} are now under ${now.root} on ${now.node}; what it had under ${before.root} on ${before.node} is not moved`,
  ];
}

function namespaceLabelsOf({ name, owner }: AppIdentity, { shared }: AppRelease, hasDependency: boolean) {
  return {
    'kubesphere.io/workspace': 'system-workspace',
    ...(shared && {
      'bytetrade.io/ns-shared': 'true',
      [`${appPrefix}/name`]: name,
      [`${appPrefix}/install_user`]: owner,
    }),
    ...(hasDependency && !shared && { [`${appPrefix}/need_cluster_scoped_app`]: name }),
  };
}

/**
 * Works out all that an App's chart is deployed with, and refuses for every reason at once. It writes nothing. Without
 * a cluster, nothing is refused for what a cluster might have.
 */
export async function prepareChart(input: ChartInput): Promise<PreparedChart> {
  const { chart, spec, platform, references, kube, others, previous } = input;
  const reading = readApp(input);
  const { manifest, identity, releases, isClusterWide, isAdmin } = reading;
  const { name, rawName, owner, namespace } = identity;
  const dependencies = clusterWideDependencies(reading);
  const [cluster, settings, addresses, cdn] = await Promise.all([
    input.cluster ?? (kube ? readCluster(kube, references.signal) : offlineCluster),
    resolveSettings({ ...input, manifest, previous }),
    dependencyValues(dependencies, kube, references.signal),
    readVariable('OLARES_SYSTEM_CDN_SERVICE', platform, references),
  ]);
  const folders = foldersOf(manifest, identity, platform);
  const { accelerator } = spec;
  const placement = placeApp({
    manifest,
    owner,
    folders,
    platform,
    accelerator,
    nodes: cluster.nodes,
    isOffline: !kube,
    others,
    previous,
  });
  refuse(name, [
    ...rightsRefusals(reading),
    ...versionRefusals(reading),
    ...placement.refusals,
    ...(kube ? neighbourRefusals(reading) : []),
    ...settings.refusals,
  ]);

  const facts: ChartFacts = {
    name,
    rawName,
    owner,
    version: manifest.version,
    type: manifest.type,
    namespace,
    releases,
    isClusterWide,
    appRefs: manifest.appRefs,
    conflicts: manifest.conflicts,
    needs: requiredApps(reading)
      .flatMap((dependency) => instancesOf(dependency, reading).slice(0, 1))
      .map((other) => ({ name: other.name, owner: other.owner })),
    entrances: manifest.entrances.map((one) => ({ name: one.name, host: one.host, port: one.port })),
    storage: storageOf(folders, placement.nodeName),
    accelerator: manifest.accelerators.length > 0 ? placement.mode : undefined,
    fixedSettings: settings.fixedSettings,
  };
  const injected = injectedValues({
    ...reading,
    ...addresses,
    sysVersion: reading.sysVersion ?? '',
    platform,
    cluster,
    folders,
    placement,
    olaresEnv: settings.olaresEnv,
    downloadCdnURL: cdn?.text ?? '',
  });
  const values = mergeValues(spec.values as JsonObject, injected);
  const secretPaths = settings.secretNames.map((setting) => ['olaresEnv', setting]);
  const decoration = decorationOf(folders, placement, cluster, platform);
  return {
    manifest,
    identity,
    isAdmin,
    cluster,
    facts,
    ownersFolders: folders.owners,
    releases,
    warnings: moveWarnings(facts, previous),
    namespaceLabels: (release) => namespaceLabelsOf(identity, release, dependencies.length > 0),
    desired: (release, more) => ({
      name: release.name,
      namespace: release.namespace,
      chart: chartOfRelease(chart, release),
      values: mergeValues(values, more?.values ?? {}),
      secretPaths: [...secretPaths, ...(more?.secretPaths ?? [])],
      transform: transformOf({
        ...decoration,
        callers: callerRules(manifest),
        main: release.name === name ? mainDecoration(manifest, identity) : null,
      }),
      downloadSchema: references.downloadSchema,
    }),
  };
}
