import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { DavitError } from '../base/error.ts';
import { isObject } from '../base/json.ts';
import { createLimiter } from '../base/limit.ts';
import { isLoopback } from '../base/proxy-choice.ts';
import { retryAfterMs } from '../base/retry-after.ts';
import { version } from '../base/version.ts';
import { Connections, type Incoming } from './connections.ts';
import { type Credential, type Credentials, createCredentials, type Login } from './credentials.ts';
import { ApiError, type FailureStatus, failureOf, isLasting, unreachable } from './errors.ts';
import { hintForUnauthorized } from './refusals.ts';
import { notKubernetes, parseExactJson, readBody } from './replies.ts';
import { backoffMs, outlookOf } from './retry.ts';
import type { ClusterSettings, Endpoint } from './settings.ts';
import { pause, unlessAborted } from './waiting.ts';

export interface Timing {
  /** How long a request may go without a byte of its reply. The server gives up on a request after a minute. */
  silenceMs: number;
  /** How long a passing failure is retried, from the first one. A brief one gets a sixth of it. */
  patienceMs: number;
  /** How long one watch request lasts. One that outlives this by a quarter, in silence, has lost its connection. */
  watchSeconds: number;
}

const defaultTiming: Timing = { silenceMs: 70_000, patienceMs: 30_000, watchSeconds: 40 };
const maxRequestsInFlight = 64;
const maxRedirects = 10;

export interface Call {
  /** Completes "cannot …" in an error. */
  action: string;
  method: string;
  path: string;
  headers?: OutgoingHttpHeaders;
  body?: string;
  /** The plural of the kind that the request is about. */
  resource?: string;
  /** It must not land twice, so it is sent again only if it surely did not land. */
  atMostOnce?: boolean;
  /** It goes before the requests that wait for their turn. */
  isUrgent?: boolean;
  /** In place of the transport's own. */
  timing?: Partial<Timing>;
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: string;
}

/** Sends requests to one API server: credentials, connections, the bound on requests in flight, and retries. */
export class Transport {
  readonly server: string;
  readonly timing: Timing;
  /** Whether the server has ever answered. */
  wasReached = false;
  private readonly endpoint: Endpoint;
  private readonly pathPrefix: string;
  private readonly commonHeaders: OutgoingHttpHeaders;
  private readonly login: Login;
  private readonly credentials: Credentials;
  private readonly limit = createLimiter(maxRequestsInFlight);
  private readonly closing = new AbortController();
  /** The newest comes first. The one before it is kept for the requests that it still carries. */
  private routes: { cert: string | undefined; route: Connections }[] = [];

  constructor({ endpoint, login }: ClusterSettings, timing?: Partial<Timing>) {
    this.endpoint = endpoint;
    this.pathPrefix = endpoint.server.pathname.replace(/\/+$/, '');
    this.server = endpoint.server.origin + this.pathPrefix;
    this.timing = { ...defaultTiming, ...timing };
    this.login = login;
    this.credentials = createCredentials(login, this.closed);
    this.commonHeaders = { 'user-agent': `davit/${version}`, accept: 'application/json' };
    // The server compresses only large replies. On loopback that costs more than it saves.
    if (endpoint.compress && (endpoint.proxy || !isLoopback(endpoint.server)))
      this.commonHeaders['accept-encoding'] = 'gzip';
  }

  get closed(): AbortSignal {
    return this.closing.signal;
  }

  close(): void {
    this.closing.abort(new DavitError('closed', `the connection to ${this.server} was closed`));
    for (const { route } of this.routes) route.close();
  }

  /** Resolves with a reply that is no failure, read to its end. */
  request(call: Call): Promise<Reply> {
    return this.retry(call, (credential) =>
      unlessAborted(
        this.limit(async () => readReply(await this.send(call, credential)), call.isUrgent),
        call.signal,
      ),
    );
  }

  /** Resolves when the reply begins. A stream takes no place among the requests in flight, so it cannot starve them. */
  async stream(call: Call): Promise<Incoming> {
    const plain = { ...call, headers: { ...call.headers, 'accept-encoding': 'identity' } };
    let incoming: Incoming | undefined;
    await this.retry(call, async (credential) => {
      incoming = await this.send(plain, credential);
      return incoming.statusCode === (call.headers?.upgrade ? 101 : 200)
        ? { status: 200, headers: incoming.headers, body: '' }
        : readReply(incoming);
    });
    return incoming as Incoming;
  }

  /** The JSON object in a reply. A `Status` that reports a failure is one, whatever the reply's own code. */
  parse<T>(text: string, action: string): T {
    let value: unknown;
    try {
      value = parseExactJson(text);
    } catch {
      // The parser's message would quote the reply, which may hold a Secret.
    }
    if (!isObject(value)) throw notKubernetes(this.server, action);
    if (value.kind === 'Status' && value.status === 'Failure')
      throw new ApiError(action, {
        code: 500,
        message: 'the server gave no reason',
        ...(value as Partial<FailureStatus>),
      });
    return value as T;
  }

  /** A client certificate belongs to a connection, so a new one needs new connections. */
  private routeFor({ cert, key }: Credential): Connections {
    const [newest, older] = this.routes;
    if (newest && newest.cert === cert) return newest.route;
    const { server, proxy, ca, systemAuthorities, serverName, insecure } = this.endpoint;
    const tls = { ca: ca ?? systemAuthorities, serverName, insecure, cert, key };
    const route = new Connections(server, { proxy, tls }, this.timing.silenceMs / 7);
    older?.route.close();
    this.routes = newest ? [{ cert, route }, newest] : [{ cert, route }];
    return route;
  }

  private async send(call: Call, credential: Credential): Promise<Incoming> {
    this.closed.throwIfAborted();
    const { method, path, body, signal } = call;
    const headers = { ...this.commonHeaders, ...call.headers };
    if (credential.authorization) headers.authorization = credential.authorization;
    const silenceMs = call.timing?.silenceMs ?? this.timing.silenceMs;
    const request = { method, path: this.pathPrefix + path, headers, body, silenceMs, signal };
    for (let redirects = 0; ; redirects++) {
      const incoming = await this.routeFor(credential).send(request);
      this.wasReached = true;
      const moved = redirects < maxRedirects && this.movedPath(request.path, incoming);
      if (!moved) return incoming;
      await readBody(incoming);
      request.path = moved;
    }
  }

  /** Credentials go to the configured server alone. The other kinds of redirect lead to login pages, and drop a write. */
  private movedPath(path: string, { statusCode, headers: { location } }: Incoming): string | undefined {
    if ((statusCode !== 307 && statusCode !== 308) || !location) return undefined;
    const { origin } = this.endpoint.server;
    const url = URL.canParse(location, origin + path) ? new URL(location, origin + path) : undefined;
    return url?.origin === origin ? url.pathname + url.search : undefined;
  }

  private async retry(call: Call, attempt: (credential: Credential) => Promise<Reply>): Promise<Reply> {
    const { signal } = call;
    let firstFailureAt: number | undefined;
    let refused: { credential: Credential; error: ApiError } | undefined;
    for (let failures = 0; ; failures++) {
      signal?.throwIfAborted();
      const pending = this.credentials.current();
      const credential = pending instanceof Promise ? await unlessAborted(pending, signal) : pending;
      if (refused && isSameCredential(refused.credential, credential)) throw refused.error;
      let setback: Setback;
      try {
        const reply = await attempt(credential);
        if (reply.status < 300) return reply;
        setback = setbackOfReply(
          call,
          reply,
          reply.status === 401 ? hintForUnauthorized(this.login, credential) : undefined,
        );
      } catch (error) {
        signal?.throwIfAborted();
        this.closed.throwIfAborted();
        setback = this.setbackOfConnection(call, error);
      }
      const { error, share, waitMs = 0 } = setback;
      if (error instanceof ApiError && error.status === 401 && !refused) {
        this.credentials.reject(credential);
        refused = { credential, error };
        continue;
      }
      firstFailureAt ??= performance.now();
      const delay = waitMs + backoffMs(waitMs > 0 ? 0 : failures);
      const patience = share * (call.timing?.patienceMs ?? this.timing.patienceMs);
      if (performance.now() + delay - firstFailureAt > patience) throw error;
      await pause(delay, this.closed, signal);
    }
  }

  private setbackOfConnection(call: Call, cause: unknown): Setback {
    const error = unreachable(this.server, cause);
    const { code, syscall } = error.cause as NodeJS.ErrnoException;
    if (isLasting(error) || (call.atMostOnce && syscall !== 'connect' && syscall !== 'getaddrinfo'))
      return { error, share: 0 };
    if (this.wasReached) return { error, share: 1 };
    // An address that has never answered is most likely the wrong one. One that hangs up is at least there.
    return { error, share: code === 'ECONNRESET' || code === 'EPIPE' ? 1 / 60 : 0 };
  }
}

interface Setback {
  error: DavitError;
  /** How much of the transport's patience it deserves. */
  share: number;
  /** The least wait that the server asks for. */
  waitMs?: number;
}

function setbackOfReply(call: Call, reply: Reply, hint: string | undefined): Setback {
  const failure = failureOf(reply.status, reply.body);
  const error = new ApiError(call.action, failure, hint);
  const outlook = outlookOf(failure, call.resource, call.body);
  if (!outlook || (call.atMostOnce && outlook.mayHaveLanded)) return { error, share: 0 };
  const waitMs = retryAfterMs(reply.headers['retry-after'], Date.now()) ?? error.retryAfterMs;
  // A server that says when to come back expects to be there, and throttling may ask for half a minute at a time.
  if (waitMs > 0) return { error, share: 4, waitMs };
  return { error, share: outlook.patience === 'full' ? 1 : 1 / 6 };
}

async function readReply(incoming: Incoming): Promise<Reply> {
  return { status: incoming.statusCode as number, headers: incoming.headers, body: await readBody(incoming) };
}

function isSameCredential(a: Credential, b: Credential): boolean {
  return a.authorization === b.authorization && a.cert === b.cert;
}
