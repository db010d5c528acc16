import type { JsonObject } from '../../../base/json.ts';
import type { PlatformSpec } from '../../../spec/platform.ts';
import type { AppManifest } from '../manifest/types.ts';
import type { AppIdentity } from '../names.ts';
import { type ClusterFacts, nodeValues } from './cluster.ts';
import type { Folders, Placement } from './placement.ts';

interface Injection {
  manifest: AppManifest;
  identity: AppIdentity;
  platform: PlatformSpec;
  admin: string;
  isAdmin: boolean;
  sysVersion: string;
  cluster: ClusterFacts;
  folders: Folders;
  placement: Placement;
  olaresEnv: Record<string, string>;
  downloadCdnURL: string;
  dep: JsonObject;
  svcs: JsonObject;
}

/** What Olares lays over a chart's values, but for middleware, login and raw ports. A whole number is a bigint, as Go's int. */
export function injectedValues(injection: Injection): JsonObject {
  const { manifest, identity, platform, cluster, folders, placement } = injection;
  const { admin, isAdmin, sysVersion, olaresEnv, downloadCdnURL, dep, svcs } = injection;
  const { node, nodeName, mode } = placement;
  // A manifest that lists its modes knows `cpu`. Older ones know `none`.
  const gpu = mode === 'cpu' && manifest.accelerators.length === 0 ? 'none' : mode;
  // Other nodes come and go, and each change of a value is a new revision.
  const gpuNodes = (cluster.nodes ?? []).filter((other) => other !== node && other.gpus.length > 0);
  const hasFolders = Object.keys(folders.userspace).length > 0;
  return {
    bfl: { username: identity.owner },
    admin,
    isAdmin,
    user: { zone: identity.zone },
    domain: identity.hosts,
    userspace: folders.userspace,
    ...(hasFolders && nodeName !== undefined && { schedule: { nodeName } }),
    sharedlib: folders.sharedlib,
    rootPath: folders.root,
    olaresEnv,
    workloads: Object.fromEntries(
      Object.entries(manifest.workloadReplicas).map(([name, count]) => [name, { replicaCount: BigInt(count) }]),
    ),
    sysVersion,
    GPU: { Type: gpu, Cuda: node?.cuda ?? '' },
    gpu,
    nodes: (node ? [node, ...(mode === 'cpu' ? [] : gpuNodes)] : []).map(nodeValues),
    cluster: { arch: node?.arch || (manifest.architectures[0] ?? 'amd64') },
    deviceName: platform.deviceName,
    downloadCdnURL,
    fs_type: 'fs',
    os: { appKey: '', appSecret: '' },
    dep,
    svcs,
  };
}
