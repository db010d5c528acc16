import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createRoute } from '../../src/base/proxy.ts';
import { createCredentials } from '../../src/kube/credentials.ts';
import { resolveSettings } from '../../src/kube/settings.ts';

export interface SeenRequest {
  method: string;
  /** Without the query. */
  path: string;
  query: URLSearchParams;
  body: string;
  /** It asks to change the cluster. A dry run does not, and nor does an access review. */
  isWrite: boolean;
  isDryRun: boolean;
  isWatch: boolean;
  /** The API server's answer, once it has given one. */
  status?: number;
}

export type Fault =
  /** Hang up. */
  | { do: 'drop'; afterLanding?: boolean }
  /** Stay silent. When `until` settles the request goes on, unless its client has gone; without it, it never does. */
  | { do: 'hold'; afterLanding?: boolean; until?: Promise<unknown>; onHeld?: () => void }
  /** Answer with a `Status` in the server's place. */
  | {
      do: 'answer';
      afterLanding?: boolean;
      status: number;
      message?: string;
      reason?: string;
      details?: object;
      headers?: Record<string, string>;
    };

/** Undefined passes the request on. With `afterLanding`, the API server handles the request before the fault. */
export type Decide = (request: SeenRequest) => Fault | undefined | Promise<Fault | undefined>;

export interface FaultProxy {
  /** A kubeconfig file that leads through the proxy, with the same rights and namespace as the original. */
  readonly kubeconfig: string;
  /** Every request so far, in order of arrival. Empty it with `requests.length = 0`. */
  readonly requests: SeenRequest[];
  /** Those of `requests` that are real writes. */
  writes(): SeenRequest[];
  /** May be replaced at any time. */
  decide: Decide | undefined;
  /** Hangs up on every client, in the middle of watches too. */
  dropConnections(): void;
  close(): Promise<void>;
}

function describeRequest(method: string, target: string, body: string): SeenRequest {
  const { pathname: path, searchParams: query } = new URL(target, 'http://proxy');
  const isDryRun = query.has('dryRun') || (method === 'DELETE' && body.includes('"dryRun":["All"]'));
  const isReview = /^\/apis\/auth(entication|orization)\.k8s\.io\//.test(path);
  const isWrite = method !== 'GET' && method !== 'HEAD' && !isDryRun && !isReview;
  return { method, path, query, body, isWrite, isDryRun, isWatch: /^(true|1)$/.test(query.get('watch') ?? '') };
}

/** Resolves with whether the request should go on. */
async function inflict(fault: Fault, response: ServerResponse): Promise<boolean> {
  if (fault.do === 'drop') response.destroy();
  else if (fault.do === 'hold') {
    fault.onHeld?.();
    await fault.until?.catch(() => {});
    return fault.until !== undefined && !response.destroyed;
  } else {
    const { status: code, message = 'injected failure', reason, details, headers } = fault;
    response.writeHead(code, { 'content-type': 'application/json', ...headers });
    response.end(
      JSON.stringify({ kind: 'Status', apiVersion: 'v1', status: 'Failure', code, message, reason, details }),
    );
  }
  return false;
}

/** Starts a proxy on loopback in front of the API server that a kubeconfig file leads to. */
export async function startFaultProxy(upstreamKubeconfig: string, decide?: Decide): Promise<FaultProxy> {
  const { endpoint, login, impersonation, namespace } = resolveSettings({ env: {}, kubeconfig: upstreamKubeconfig });
  const closing = new AbortController();
  const { authorization, cert, key } = await createCredentials(login, closing.signal).current();
  const route = createRoute(endpoint.server, { tls: { ...endpoint, cert, key } });
  // The proxy adds the credentials itself, so only someone who has read its kubeconfig may use it.
  const prefix = `/${randomUUID()}`;

  async function relay(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = '', url = '' } = incoming;
    if (!url.startsWith(prefix)) return void response.writeHead(404).end();
    const path = url.slice(prefix.length);
    const body = await buffer(incoming);
    const seen = describeRequest(method, path, body.toString());
    proxy.requests.push(seen);
    const fault = await proxy.decide?.(seen);
    if (fault && !fault.afterLanding && !(await inflict(fault, response))) return;
    const { host: _host, 'transfer-encoding': _chunked, ...headers } = incoming.headersDistinct;
    const reply = await route.send({
      method,
      path: endpoint.server.pathname.replace(/\/$/, '') + path,
      headers: { ...headers, ...(authorization && { authorization }) },
      body: body.length > 0 ? body : undefined,
      silenceMs: 600_000,
    });
    seen.status = reply.statusCode;
    if (fault?.afterLanding && !(await inflict(fault, response))) return void reply.destroy();
    response.writeHead(reply.statusCode as number, reply.headers);
    if (seen.isWatch) response.flushHeaders();
    await pipeline(reply, response);
  }

  const server = createServer({ keepAliveTimeout: 600_000 }, (incoming, response) => {
    relay(incoming, response).catch((error) => {
      // A client or a server that hangs up is part of the tests. A failed assertion in `decide` must be heard.
      if (!closing.signal.aborted && !error.code) console.error(error);
      response.destroy();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const directory = mkdtempSync(join(tmpdir(), 'davit-proxy-'));
  const kubeconfig = join(directory, 'kubeconfig');
  const user = { as: impersonation?.user, 'as-groups': impersonation?.groups };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'proxy',
    clusters: [
      { name: 'proxy', cluster: { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}` } },
    ],
    users: [{ name: 'proxy', user }],
    contexts: [{ name: 'proxy', context: { cluster: 'proxy', user: 'proxy', namespace } }],
  };
  writeFileSync(kubeconfig, JSON.stringify(config), { mode: 0o600 });

  const proxy: FaultProxy = {
    kubeconfig,
    requests: [],
    writes: () => proxy.requests.filter((request) => request.isWrite),
    decide,
    dropConnections: () => server.closeAllConnections(),
    async close() {
      closing.abort();
      route.close();
      server.close().closeAllConnections();
      await once(server, 'close');
      rmSync(directory, { recursive: true, force: true });
    },
  };
  return proxy;
}
