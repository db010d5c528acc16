import { DavitError } from '../../../base/error.ts';
import type { KubeObject } from '../../../kube/types.ts';
import { sha256 } from '../../../source/digest.ts';
import type { RawPort } from '../manifest/types.ts';
import { targetOf } from './backends.ts';
import { invalidManifest, nameFrom } from './naming.ts';
import { claimKey, holderOf } from './port-claims.ts';
import type { AccessRequest, PortFacts, Protocol } from './types.ts';

const firstPort = 46_800;
const lastPort = 49_999;
const bothProtocols: Protocol[] = ['TCP', 'UDP'];

function protocolsOf({ protocol }: RawPort): Protocol[] {
  return bothProtocols.filter((one) => protocol === undefined || one.toLowerCase() === protocol);
}

/** The search starts at a place of the app's own, so that apps installed side by side seldom want the same port. */
function freePort(seed: string, isFree: (port: number) => boolean): number {
  const count = lastPort - firstPort + 1;
  const start = Number.parseInt(sha256(seed).slice(0, 8), 16);
  for (let step = 0; step < count; step++) {
    const port = firstPort + ((start + step) % count);
    if (isFree(port)) return port;
  }
  throw new DavitError('port-unavailable', `every port from ${firstPort} to ${lastPort} is taken by an app`);
}

function choosePorts({ manifest, identity, previous, portClaims }: AccessRequest): number[] {
  const holder = holderOf(identity);
  const fixed = manifest.ports.flatMap((port) =>
    port.exposePort ? protocolsOf(port).map((protocol) => claimKey(protocol, port.exposePort as number)) : [],
  );
  const twice = fixed.find((key, index) => fixed.indexOf(key) < index);
  if (twice) throw invalidManifest(identity, `two ports ask for ${twice}`);
  const used = new Set(manifest.ports.map(({ exposePort }) => exposePort));
  const isFree = (port: number): boolean =>
    !used.has(port) && bothProtocols.every((one) => (portClaims?.get(claimKey(one, port)) ?? holder) === holder);
  // Every port that can stay is set aside before a new one is chosen.
  const kept = manifest.ports.map(({ name, exposePort }) => {
    if (exposePort) return exposePort;
    const before = previous?.ports.find((port) => port.name === name)?.exposePort ?? 0;
    if (before < firstPort || before > lastPort || !isFree(before)) return undefined;
    used.add(before);
    return before;
  });
  return manifest.ports.map(({ name }, index) => {
    const port = kept[index] ?? freePort(`${holder}/${name}`, isFree);
    used.add(port);
    return port;
  });
}

function whyUnexposed({ platform, rendered }: AccessRequest, port: PortFacts): string | undefined {
  if (!platform.ingress?.rawPorts) return 'the Platform has no ingress.rawPorts';
  if (!rendered || port.protocols.some((protocol) => targetOf(rendered, port, protocol))) return undefined;
  return `the chart has no Service ${port.service} that leads port ${port.port} to pods`;
}

export function portsOf(request: AccessRequest): PortFacts[] {
  const chosen = choosePorts(request);
  return request.manifest.ports.map((declared, index) => {
    const port = {
      name: declared.name,
      namespace: request.identity.namespace,
      service: declared.host,
      port: declared.port,
      protocols: protocolsOf(declared),
      exposePort: chosen[index] as number,
    };
    const unexposed = whyUnexposed(request, port);
    return unexposed ? { ...port, unexposed } : port;
  });
}

/** A Service beside the chart's, which leads the exposed port to the same pods. */
export function portServices({ identity, platform, rendered }: AccessRequest, port: PortFacts): KubeObject[] {
  const settings = platform.ingress?.rawPorts;
  const served = port.protocols.flatMap((protocol) => {
    const target = targetOf(rendered, port, protocol);
    return target ? { ...target, protocol } : [];
  });
  if (!settings || !served[0]) return [];
  const { type, externalIPs, annotations } = settings;
  const name = nameFrom(['davit-port', port.name], [identity.name, port.protocols, port.service, port.port]);
  const ports = served.map(({ protocol, targetPort }) => ({
    name: protocol.toLowerCase(),
    protocol,
    port: port.exposePort,
    targetPort,
  }));
  const spec = { type, selector: served[0].selector, ports, ...(externalIPs.length > 0 && { externalIPs }) };
  return [{ apiVersion: 'v1', kind: 'Service', metadata: { name, namespace: port.namespace, annotations }, spec }];
}
