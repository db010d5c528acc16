import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { DavitError, messageOf } from '../base/error.ts';
import { type Json, mapsAt, textAt, valueAt } from '../base/json.ts';
import { hasTrueCondition } from './conditions.ts';
import type { Kube, KubeObject } from './types.ts';

export interface ForwardOptions {
  /** The local port. Default: the preferred one, or any free one if that cannot be had. */
  port?: number;
  /** Ends the forwarding. */
  signal: AbortSignal;
  /** Told why a connection failed. The others go on. */
  onError: (error: unknown) => void;
}

function isServing(pod: KubeObject): boolean {
  return hasTrueCondition(pod, 'Ready') && !pod.metadata.deletionTimestamp;
}

/** A ready pod behind a port of the Service, and the port there. */
async function findBackend(kube: Kube, service: KubeObject, port: number, signal: AbortSignal) {
  const { namespace, name } = service.metadata;
  const fault = (text: string): DavitError =>
    new DavitError('entrypoint-not-ready', `the Service ${namespace}/${name} ${text}`);
  const served = mapsAt(service, 'spec', 'ports').find(
    (entry) => entry.port === port && (entry.protocol ?? 'TCP') === 'TCP',
  );
  if (!served) throw fault(`has no port ${port}`);
  const labelSelector = Object.entries(valueAt(service, 'spec', 'selector') ?? {})
    .map((pair) => pair.join('='))
    .join(',');
  if (!labelSelector) throw fault('selects no pods');
  const { items } = await kube.list({ apiVersion: 'v1', kind: 'Pod', namespace, labelSelector }, { signal });
  const wanted: Json = served.targetPort ?? port;
  for (const pod of items.filter(isServing)) {
    const ports = mapsAt(pod, 'spec', 'containers').flatMap((container) => mapsAt(container, 'ports'));
    const number =
      typeof wanted === 'number' ? wanted : ports.find((entry) => textAt(entry, 'name') === wanted)?.containerPort;
    if (typeof number === 'number') return { pod: pod.metadata.name, port: number };
  }
  throw fault('has no ready pod');
}

/** Listens on loopback, and gives that port. Each connection finds a pod anew, so forwarding outlasts a rollout. */
export async function forwardService(
  kube: Kube,
  service: KubeObject,
  servicePort: number,
  { port, preferredPort, signal, onError }: ForwardOptions & { preferredPort?: number },
): Promise<number> {
  await findBackend(kube, service, servicePort, signal);
  const clients = new Set<Socket>();
  const serve = async (client: Socket): Promise<void> => {
    const backend = await findBackend(kube, service, servicePort, signal);
    const remote = await kube.connectToPod(service.metadata.namespace ?? '', backend.pod, backend.port, { signal });
    if (client.destroyed) return void remote.destroy();
    // The protocol cannot pass on that one direction has ended, so a client that has finished gets a while to read.
    client.on('end', () => client.setTimeout(5000, () => client.destroy())).on('close', () => remote.destroy());
    remote.on('end', () => client.destroySoon());
    client.pipe(remote).pipe(client);
    await once(remote, 'close');
  };
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    clients.add(client.on('error', () => {}).on('close', () => clients.delete(client)));
    serve(client).catch((error: unknown) => {
      client.destroy();
      if (!signal.aborted) onError(error);
    });
  });
  const listen = (on: number): Promise<unknown> => once(server.listen({ host: '127.0.0.1', port: on }), 'listening');
  await listen(port ?? preferredPort ?? 0).catch((cause: unknown) => {
    if (port === undefined) return listen(0);
    throw new DavitError('port-unavailable', `cannot listen on port ${port}: ${messageOf(cause)}`, { cause });
  });
  const stop = (): void => {
    server.close();
    for (const client of clients) client.destroy();
  };
  const { port: listening } = server.address() as { port: number };
  if (signal.aborted) stop();
  else signal.addEventListener('abort', stop, { once: true });
  return listening;
}
