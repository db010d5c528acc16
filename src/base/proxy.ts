import { type EventEmitter, once, setMaxListeners } from 'node:events';
import { Agent, type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import { connect, isIP, type LookupFunction, type Socket } from 'node:net';
import * as tls from 'node:tls';
import { addressOf } from './proxy-choice.ts';
import { openTunnel, proxyAuthorization } from './proxy-tunnel.ts';

interface TlsSettings {
  /** PEM. Default: Node's certificate authorities. */
  ca?: string;
  cert?: string;
  key?: string;
  /** The name that the server's certificate must hold. Default: the origin's host. */
  serverName?: string;
  insecure?: boolean;
}

export interface RouteOptions {
  proxy?: URL;
  tls?: TlsSettings;
  /** Resolves the name that is dialled, which is the proxy's if there is one. */
  lookup?: LookupFunction;
}

export interface RouteRequest {
  method: string;
  /** With its query, already escaped. */
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string | Buffer;
  /** The request, or the reading of its reply, fails once the connection has been silent this long. */
  silenceMs: number;
  /** Ends the request, or the reading of its reply, with the signal's reason. */
  signal?: AbortSignal;
}

/** Kept-alive HTTP/1.1 connections to one origin. Idle ones do not keep the process running. */
export interface Route {
  /** Resolves with the reply's head. The caller must read or destroy its body. */
  send(request: RouteRequest): Promise<IncomingMessage>;
  /** Ends every connection, busy or not. */
  close(): void;
}

const connectTimeoutMs = 20_000;

function timedOut(message: string): Error {
  return Object.assign(new Error(message), { code: 'ETIMEDOUT' });
}

function secure(socket: Socket, name: string, options: tls.ConnectionOptions): tls.TLSSocket {
  // `host` is what the certificate is checked against. An address may not be sent as the server name.
  return tls.connect({ ...options, socket, host: name, servername: isIP(name) ? undefined : name });
}

/** Plain HTTP goes to an HTTP proxy as whole URLs, since proxies tend to tunnel to port 443 only. */
function isForwarded(origin: URL, proxy: URL | undefined): proxy is URL {
  return origin.protocol === 'http:' && proxy?.protocol.startsWith('http') === true;
}

/** Each call opens a connection to the origin, through the proxy and TLS. `protocols` are offered by ALPN. */
export function createDialer(
  origin: URL,
  options: RouteOptions,
  closed: AbortSignal,
  protocols?: string[],
): () => Promise<Socket> {
  const { proxy, lookup, tls: { ca, cert, key, serverName, insecure } = {} } = options;
  const target = addressOf(origin);
  // One context and one session serve every connection, which spares parsing the keys and most of each handshake.
  let secureContext: tls.SecureContext | undefined;
  let session: Buffer | undefined;
  return async () => {
    closed.throwIfAborted();
    const first = addressOf(proxy ?? origin);
    let socket = connect({ ...first, lookup, noDelay: true, keepAlive: true, keepAliveInitialDelay: 15_000 });
    const onClosed = (): void => void socket.destroy(closed.reason);
    const timer = setTimeout(() => socket.destroy(timedOut('timed out while connecting')), connectTimeoutMs);
    closed.addEventListener('abort', onClosed);
    // A failure shows in the step that is waiting. Between steps it must not count as unhandled.
    const step = (event: string): Promise<unknown> =>
      once(
        socket.on('error', () => {}),
        event,
      );
    try {
      await step('connect');
      if (proxy?.protocol === 'https:') {
        // Go checks a proxy against the target's authorities, so setups exist that rely on them.
        socket = secure(socket, first.host, { ca: ca && [...tls.rootCertificates, ca], rejectUnauthorized: !insecure });
        await step('secureConnect');
      }
      if (proxy && !isForwarded(origin, proxy)) await openTunnel(socket, proxy, target);
      if (origin.protocol === 'https:') {
        // Go trusts any certificate that it is given as an authority, not only a root.
        secureContext ??= tls.createSecureContext({ ca, cert, key, allowPartialTrustChain: ca !== undefined });
        socket = secure(socket, serverName || target.host, {
          secureContext,
          session,
          ALPNProtocols: protocols,
          rejectUnauthorized: !insecure,
        });
        socket.on('session', (ticket: Buffer) => {
          session = ticket;
        });
        await step('secureConnect');
      }
      return socket;
    } catch (error) {
      socket.destroy();
      session = undefined;
      throw error;
    } finally {
      clearTimeout(timer);
      closed.removeEventListener('abort', onClosed);
    }
  };
}

/** Calls `fail` if an exchange falls silent, or is aborted, before it closes. */
export function supervise(
  exchange: EventEmitter & { setTimeout(ms: number, listener: () => void): unknown },
  { silenceMs, signal }: Pick<RouteRequest, 'silenceMs' | 'signal'>,
  fail: (error: Error) => void,
): void {
  exchange.setTimeout(silenceMs, () => fail(timedOut(`no answer for ${silenceMs / 1000}s`)));
  if (!signal) return;
  const onAbort = (): void => fail(signal.reason);
  setMaxListeners(0, signal);
  signal.addEventListener('abort', onAbort);
  exchange.on('close', () => signal.removeEventListener('abort', onAbort));
}

/** The way to an origin: direct, or through an HTTP, HTTPS or SOCKS5 proxy. It follows no redirects. */
export function createRoute(origin: URL, options: RouteOptions = {}): Route {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const dial = createDialer(origin, options, closing.signal);
  const agent = Object.assign(new Agent({ keepAlive: true, keepAliveMsecs: 15_000 }), {
    createConnection(_: unknown, done: (error: unknown, socket?: Socket) => void): void {
      dial().then((socket) => done(null, socket), done);
    },
  });
  const ownHeaders: OutgoingHttpHeaders = { host: origin.host };
  let prefix = '';
  if (isForwarded(origin, options.proxy)) {
    prefix = origin.origin;
    const authorization = proxyAuthorization(options.proxy);
    if (authorization) ownHeaders['proxy-authorization'] = authorization;
  }
  return {
    send: ({ method, path, headers, body, silenceMs, signal }) =>
      new Promise((resolve, reject) => {
        signal?.throwIfAborted();
        const outgoing = request({ agent, method, path: prefix + path, headers: { ...ownHeaders, ...headers } });
        // Node leaves the length out for a DELETE, and the server would then not see the body.
        if (body !== undefined) outgoing.setHeader('content-length', Buffer.byteLength(body));
        let reply: IncomingMessage | undefined;
        // A request that still waits for its connection would report its end only once it has one.
        const fail = (error: Error): void => {
          reject(error);
          (reply ?? outgoing).destroy(error);
        };
        outgoing.on('error', reject).on('response', (incoming) => {
          reply = incoming;
          resolve(incoming);
        });
        // From here on the connection is the caller's, as the reply's `socket`.
        outgoing.on('upgrade', (incoming, socket, early) => {
          socket.setTimeout(0).unshift(early);
          resolve(incoming);
        });
        supervise(outgoing, { silenceMs, signal }, fail);
        outgoing.end(body);
      }),
    close() {
      closing.abort();
      agent.destroy();
    },
  };
}
