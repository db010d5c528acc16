import { DavitError } from '../../../base/error.ts';
import { hasStatus } from '../../../kube/errors.ts';
import type { Kube, KubeObject } from '../../../kube/types.ts';
import type { AppManifest } from '../manifest/types.ts';
import type { AppIdentity } from '../names.ts';
import type { Provision, ProvisionContext, Provisioner } from '../provision.ts';
import type { AccessRequest, PortFacts, Protocol } from './types.ts';

/**
 * A claim is an empty ClusterRole named for its port. The kind needs no CRD and grants nothing, and the API server lets
 * only one of two racing apps create a cluster-wide name.
 */
type Claim = { key: string; holder: string };

const claimKind = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole' };
const namePrefix = 'davit:port:';
const claimLabel = 'davit.dev/port-claim';
const holderAnnotation = 'davit.dev/held-by';

export const claimKey = (protocol: Protocol, port: number): string => `${protocol.toLowerCase()}:${port}`;
export const holderOf = ({ namespace, name }: AppIdentity): string => `${namespace}/${name}`;
const holderIn = ({ metadata }: KubeObject): string => metadata.annotations?.[holderAnnotation] ?? 'something else';

export async function readPortClaims(
  kube: Kube,
  manifest: AppManifest,
  signal: AbortSignal | undefined,
): Promise<Map<string, string>> {
  if (manifest.ports.every(({ exposePort }) => exposePort)) return new Map();
  const { items } = await kube.list({ ...claimKind, labelSelector: claimLabel, metadataOnly: true }, { signal });
  return new Map(items.map((claim) => [claim.metadata.name.slice(namePrefix.length), holderIn(claim)]));
}

/** A port that the manifest fixes is claimed only where it is exposed, or two owners could not both have the app. */
export function portProvisions({ manifest, identity, platform }: AccessRequest, ports: PortFacts[]): Provision[] {
  return ports
    .filter((_, index) => platform.ingress?.rawPorts || !manifest.ports[index]?.exposePort)
    .flatMap(({ protocols, exposePort }) => protocols.map((protocol) => claimKey(protocol, exposePort)))
    .map((key) => ({
      type: 'port',
      id: `port:${key}`,
      title: `the port ${key}`,
      spec: { key, holder: holderOf(identity) },
    }));
}

function readClaim({ key }: Claim, { kube, signal }: ProvisionContext): Promise<KubeObject | undefined> {
  return kube.get({ ...claimKind, name: namePrefix + key }, { signal, metadataOnly: true });
}

/** Throws if another app has the port. */
async function isHeld(claim: Claim, context: ProvisionContext): Promise<boolean> {
  const live = await readClaim(claim, context);
  if (!live || holderIn(live) === claim.holder) return live !== undefined;
  throw new DavitError('port-unavailable', `the port ${claim.key} is taken by ${holderIn(live)}`, {
    hint: 'If the manifest fixes this port with exposePort, only one app in the cluster can have it. Otherwise try again.',
  });
}

async function release({ spec }: Provision<Claim>, context: ProvisionContext): Promise<void> {
  const live = await readClaim(spec, context);
  if (!live || holderIn(live) !== spec.holder) return;
  const { name, uid } = live.metadata;
  await context.kube.delete({ ...claimKind, name }, { uid, signal: context.signal });
}

export const portClaims: Provisioner<Claim> = {
  async check({ spec }, context) {
    return { creates: (await isHeld(spec, context)) ? [] : [`claim on port ${spec.key}`], changes: [] };
  },
  async ensure({ spec }, context) {
    const metadata = {
      name: namePrefix + spec.key,
      labels: { [claimLabel]: 'true' },
      annotations: { [holderAnnotation]: spec.holder },
    };
    try {
      await context.kube.create({ ...claimKind, metadata }, { signal: context.signal });
    } catch (error) {
      if (!hasStatus(error, 409) || !(await isHeld(spec, context))) throw error;
    }
  },
  undo: release,
  remove: (provision, context) => release(provision, context).then(() => []),
};
