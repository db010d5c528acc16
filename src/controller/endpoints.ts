import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { DavitError, messageOf } from '../base/error.ts';

export interface Address {
  /** Default: every interface. */
  host?: string;
  port: number;
}

export interface Probes {
  isReady(): boolean;
  metrics?(): string;
}

/** Serves `/healthz`, `/readyz` and `/metrics`. */
export async function serveEndpoints(address: Address, probes: Probes): Promise<{ server: Server; port: number }> {
  const answer = (path: string | undefined): [status: number, body: string] => {
    if (path === '/metrics' && probes.metrics) return [200, probes.metrics()];
    if (path === '/readyz' && !probes.isReady()) return [503, 'not ready\n'];
    return path === '/healthz' || path === '/readyz' ? [200, 'ok\n'] : [404, 'not found\n'];
  };
  const server = createServer((request, response) => {
    const [status, body] = answer(request.url?.split('?', 1)[0]);
    response.writeHead(status, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(body);
  });
  try {
    await once(server.listen(address), 'listening');
  } catch (error) {
    throw new DavitError('cannot-listen', `cannot serve health and metrics: ${messageOf(error)}`, {
      hint: 'Give --listen another address.',
    });
  }
  return { server, port: (server.address() as AddressInfo).port };
}
