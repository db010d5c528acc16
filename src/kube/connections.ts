import { setMaxListeners } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from 'node:http2';
import type { Readable } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import {
  createDialer,
  createRoute,
  type Route,
  type RouteOptions,
  type RouteRequest,
  supervise,
} from '../base/proxy.ts';
import { unlessAborted } from './waiting.ts';

/** A reply whose body has yet to be read. */
export interface Incoming extends Readable {
  statusCode?: number;
  headers: IncomingHttpHeaders;
  /** Over HTTP/2, a body that was cut off ends like any other, but with this set. */
  rstCode?: number;
}

interface Connection {
  session: ClientHttp2Session;
  socket: TLSSocket;
  streams: number;
  /** Until the server says, the least that the protocol recommends. */
  maxStreams: number;
}

const mebibyte = 2 ** 20;

export function hungUp(cause?: unknown): Error {
  return Object.assign(new Error('the connection was cut off', { cause }), { code: 'ECONNRESET' });
}

function end({ session, socket }: Connection): void {
  session.destroy(hungUp());
  // The session would wait for the socket to drain, which a dead one never does.
  socket.destroy();
}

/** A load balancer can drop a connection without a word, and every request and watch on it would then hang. */
function endWhenDead(connection: Connection, checkMs: number): void {
  const { session, socket } = connection;
  let heard = 0;
  let isAsked = false;
  const timer = setInterval(() => {
    const isQuiet = socket.bytesRead === heard;
    if (isQuiet && isAsked) end(connection);
    else if (isQuiet && !session.destroyed) session.ping(() => {});
    heard = socket.bytesRead;
    isAsked = isQuiet;
  }, checkMs).unref();
  session.on('close', () => clearInterval(timer));
}

/**
 * Node runs promise callbacks while its HTTP/2 library is still reading a frame. A stream that is reset from there is
 * freed under the library's feet, which corrupts the heap, so a reset waits for the next turn of the event loop.
 */
function deferResets(stream: ClientHttp2Stream, session: ClientHttp2Session): void {
  const destroy = stream.destroy.bind(stream);
  stream.destroy = (error) => {
    if (stream.closed || session.destroyed) return destroy(error);
    setImmediate(destroy, error);
    return stream;
  };
}

function startStream(connection: Connection, request: RouteRequest): Promise<Incoming> {
  return new Promise((resolve, reject) => {
    const { session } = connection;
    const { method, path, headers, body, signal } = request;
    signal?.throwIfAborted();
    const stream = session.request({ ':method': method, ':path': path, ...headers }, { endStream: body === undefined });
    deferResets(stream, session);
    if (connection.streams++ === 0) session.ref();
    let isAnswered = false;
    stream.on('response', (headers) => {
      isAnswered = true;
      resolve(Object.assign(stream, { statusCode: headers[':status'], headers }));
    });
    stream.on('error', (error: NodeJS.ErrnoException) =>
      reject(String(error.code).startsWith('ERR_HTTP2') ? hungUp(error) : error),
    );
    stream.on('close', () => {
      if (--connection.streams === 0) session.unref();
      if (!isAnswered) reject(hungUp());
    });
    supervise(stream, request, (error) => stream.destroy(error));
    if (body !== undefined) stream.end(body);
  });
}

/**
 * Requests to one API server, side by side on one HTTP/2 connection. Another is opened when the server's bound on
 * streams is reached, or it asks to move on. A server that speaks only HTTP/1.1 gets a kept-alive pool.
 */
export class Connections {
  private readonly origin: URL;
  private readonly options: RouteOptions;
  private readonly checkMs: number;
  private readonly closing = new AbortController();
  private readonly dial: ReturnType<typeof createDialer>;
  private readonly open = new Set<Connection>();
  private opening: Promise<void> | undefined;
  private pool: Route | undefined;
  /** Only HTTP/1.1 can switch protocols. */
  private upgrades: Route | undefined;

  /** A connection that is quiet for `checkMs` is pinged, and has as long again to answer. */
  constructor(origin: URL, options: RouteOptions, checkMs: number) {
    this.origin = origin;
    this.options = options;
    this.checkMs = checkMs;
    setMaxListeners(0, this.closing.signal);
    this.dial = createDialer(origin, options, this.closing.signal, ['h2', 'http/1.1']);
    if (origin.protocol === 'http:') this.pool = createRoute(origin, options);
  }

  async send(request: RouteRequest): Promise<Incoming> {
    if (request.headers.upgrade) return (this.upgrades ??= createRoute(this.origin, this.options)).send(request);
    while (!this.pool) {
      this.closing.signal.throwIfAborted();
      for (const connection of this.open) {
        const { session, streams, maxStreams } = connection;
        if (streams < maxStreams && !session.closed && !session.destroyed) return startStream(connection, request);
      }
      this.opening ??= this.openOne().finally(() => {
        this.opening = undefined;
      });
      await unlessAborted(this.opening, request.signal);
    }
    return this.pool.send(request);
  }

  close(): void {
    this.closing.abort();
    this.pool?.close();
    this.upgrades?.close();
    // Ending a connection resets its streams: see `deferResets`.
    for (const connection of this.open) setImmediate(end, connection);
  }

  private async openOne(): Promise<void> {
    const socket = (await this.dial()) as TLSSocket;
    if (socket.alpnProtocol !== 'h2') {
      socket.destroy();
      this.pool = createRoute(this.origin, this.options);
      return;
    }
    const session = connect(this.origin, {
      createConnection: () => socket,
      // The default window of 64 KiB would cost a round trip for each 64 KiB of a list.
      settings: { enablePush: false, initialWindowSize: 8 * mebibyte },
      // In MiB. Bodies that wait to be sent count, and past the default of 10 new streams would be refused.
      maxSessionMemory: 1024,
    });
    const connection = { session, socket, streams: 0, maxStreams: 100 };
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(32 * mebibyte));
    session.on('remoteSettings', ({ maxConcurrentStreams = Infinity }) => {
      connection.maxStreams = maxConcurrentStreams;
    });
    // Its streams report the error.
    session.on('error', () => {}).on('close', () => this.open.delete(connection));
    session.unref();
    endWhenDead(connection, this.checkMs);
    this.open.add(connection);
  }
}
