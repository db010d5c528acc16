import { isObject, type JsonObject, mapsAt, textAt, valueAt } from '../../base/json.ts';
import { editObjects } from '../../chart/post-render/post-render.ts';
import { kindOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { containersOf, podSpecOf } from '../../release/objects/pod-spec.ts';
import type { DesiredRelease } from '../../release/types.ts';
import { type CallerRule, podTemplateOf } from './access/network.ts';
import { clusterKind } from './brakes.ts';
import { attachFolders, type FolderRules, mapIn } from './decorate-folders.ts';
import type { AppManifest } from './manifest/types.ts';
import type { AppIdentity } from './names.ts';

export const appPrefix = 'applications.app.bytetrade.io';
const appUid = 1000;
const mainKinds = [clusterKind, 'apps/Deployment', 'apps/StatefulSet'];
/** Only HAMi's scheduler knows these. Without it, a pod that asks for them is never placed. */
const gpuShares = ['nvidia.com/gpumem', 'nvidia.com/gpumem-percentage', 'nvidia.com/gpucores'];
/** The API server refuses these on a Service that stays inside the cluster. */
const outwardField = /^(loadBalancer\w+|allocateLoadBalancerNodePorts|externalTrafficPolicy|healthCheckNodePort)$/;

/** What Olares' installer and webhooks would do to one release. It is all of the effect, so it joins the digest. */
export type Decoration = {
  /** Null for a release other than the app's main one. */
  main: {
    name: string;
    labels: Record<string, string>;
    annotations: Record<string, string>;
    runAsUser: boolean;
  } | null;
  /** Null if the app does not run on a GPU. */
  gpu: { resource: string; runtimeClass: string | null } | null;
  keepsGpuShares: boolean;
  folders: FolderRules;
  callers: CallerRule[];
};

export function mainDecoration(manifest: AppManifest, identity: AppIdentity): Decoration['main'] {
  const { target, type, runAsUser, icon, title, version, requiredGpu = '', entrances, ports, tailscaleAcls } = manifest;
  const prefixed = (entries: Record<string, string>) =>
    Object.fromEntries(Object.entries(entries).map(([key, value]) => [`${appPrefix}/${key}`, value]));
  const { name, rawName, owner } = identity;
  const labels = prefixed({ name, 'raw-app-name': rawName, owner, target, middleware: String(type === 'middleware') });
  return {
    name,
    runAsUser,
    labels: { ...labels, 'applications.apps.bytetrade.io/runasuser': String(runAsUser) },
    annotations: prefixed({
      icon,
      title,
      version,
      source: 'market',
      required_gpu: requiredGpu,
      entrances: JSON.stringify(entrances),
      ports: JSON.stringify(ports),
      tailscale: JSON.stringify({ acls: tailscaleAcls }),
    }),
  };
}

const asKube = (object: JsonObject): KubeObject =>
  ({ ...object, apiVersion: textAt(object, 'apiVersion') ?? '' }) as unknown as KubeObject;

/** The workload named like the app. Without one, the first stands in, so that the app is never left unmarked. */
function mainObject(objects: readonly JsonObject[], name: string): JsonObject | undefined {
  const workloads = mainKinds.flatMap((kind) => objects.filter((object) => kindOf(asKube(object)) === kind));
  return workloads.find((object) => textAt(object, 'metadata', 'name') === name) ?? workloads[0];
}

/** `spec` is a pod's or a KubeBlocks Cluster's. The annotation is `true`, or names the parts that get a GPU. */
function injectGpu(object: JsonObject, spec: JsonObject, { gpu }: Decoration): void {
  const key = `${appPrefix}/gpu-inject`;
  const asked =
    textAt(object, 'metadata', 'annotations', key) ??
    textAt(object, 'spec', 'template', 'metadata', 'annotations', key);
  if (!gpu || asked === undefined) return;
  const names = asked.split(',').map((name) => name.trim());
  const parts = [...mapsAt(spec, 'containers'), ...mapsAt(spec, 'componentSpecs')].filter(
    (part) => asked === 'true' || names.includes(textAt(part, 'name') ?? ''),
  );
  for (const part of parts) mapIn(part, 'resources', 'limits')[gpu.resource] ??= '1';
  if (parts.length > 0 && gpu.runtimeClass) spec.runtimeClassName ??= gpu.runtimeClass;
}

function dropGpuShares(podSpec: JsonObject): void {
  for (const container of containersOf(podSpec)) {
    for (const amounts of ['limits', 'requests'].map((section) => valueAt(container, 'resources', section)))
      if (isObject(amounts)) for (const share of gpuShares) delete amounts[share];
  }
}

/** Olares has no load balancer, so charts ask for one idly. Here it would open a private entrance to everyone. */
function keepInside(spec: JsonObject): void {
  delete spec.externalIPs;
  if (spec.type !== 'LoadBalancer' && spec.type !== 'NodePort') return;
  spec.type = 'ClusterIP';
  for (const field of Object.keys(spec)) if (outwardField.test(field)) delete spec[field];
  for (const port of mapsAt(spec, 'ports')) delete port.nodePort;
}

function markCaller(pod: JsonObject, { callers }: Decoration): void {
  const labels = valueAt(pod, 'metadata', 'labels');
  const matches = (selector: Record<string, string>): boolean =>
    Object.entries(selector).every(([key, value]) => valueAt(labels, key) === value);
  const granted = callers.filter(({ selectors }) => selectors.some(matches));
  for (const { label } of granted) mapIn(pod, 'metadata', 'labels')[label] = 'true';
}

function decorate(objects: readonly JsonObject[], decoration: Decoration): void {
  const { main, folders, keepsGpuShares } = decoration;
  const marked = main && mainObject(objects, main.name);
  if (marked) {
    Object.assign(mapIn(marked, 'metadata', 'labels'), main.labels);
    Object.assign(mapIn(marked, 'metadata', 'annotations'), main.annotations);
  }
  for (const object of objects) {
    const typed = asKube(object);
    if (kindOf(typed) === clusterKind) injectGpu(object, mapIn(object, 'spec'), decoration);
    if (kindOf(typed) === '/Service' && isObject(object.spec)) keepInside(object.spec);
    const podSpec = podSpecOf(typed);
    if (!podSpec) continue;
    markCaller(podTemplateOf(object), decoration);
    if (object === marked && main?.runAsUser) mapIn(podSpec, 'securityContext').runAsUser = appUid;
    injectGpu(object, podSpec, decoration);
    if (!keepsGpuShares) dropGpuShares(podSpec);
    // A DaemonSet is meant for every node, and gets its folders on each.
    attachFolders(podSpec, { ...folders, node: typed.kind === 'DaemonSet' ? null : folders.node }, appUid);
  }
}

export function transformOf(decoration: Decoration): DesiredRelease['transform'] {
  return { id: decoration, apply: (rendered) => editObjects(rendered, (objects) => decorate(objects, decoration)) };
}
