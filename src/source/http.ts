import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { DavitError, messageOf } from '../base/error.ts';
import { retryAfterMs } from '../base/retry-after.ts';
import { version } from '../base/version.ts';
import { type Access, accessTo, authorizationHeader } from './access.ts';
import type { Connections } from './connections.ts';
import type { Write } from './types.ts';
import { describeUrl, isSameService, parseUrl } from './url.ts';

export interface HttpRequest {
  url: URL;
  access: Access;
  maxBytes: number;
  signal: AbortSignal;
  headers?: Record<string, string | undefined>;
  /** Makes it a POST, which follows only a 307 or 308 within the same service. */
  form?: URLSearchParams;
  /** It follows no redirect, and its reply has a body whatever the status. */
  write?: Write;
}

export interface HttpReply {
  /** Where the last redirect led. */
  url: URL;
  status: number;
  headers: IncomingHttpHeaders;
  /** Empty unless the status is 200: what a server says about a failure may repeat the credentials. */
  body: Buffer;
}

/** Follows redirects and retries passing failures. Any other status is the caller's to judge. */
export type HttpClient = (request: HttpRequest) => Promise<HttpReply>;

export const maxBytes = { index: 128 * 2 ** 20, archive: 100 * 2 ** 20, document: 4 * 2 ** 20 };

const maxRedirects = 10;
const retryDelaysMs = [200, 500, 1500];
const maxRetryAfterMs = 30_000;
const silenceMs = 30_000;
const totalMs = 600_000;
const passingStatuses = [408, 429, 500, 502, 503, 504];
const passingErrors = ['ECONNRESET', 'EPIPE', 'ERR_STREAM_PREMATURE_CLOSE'];

/** A server that is written to may be restarting. A write that must not land twice is repeated only if it cannot have. */
function retriedFor(write: Write | undefined): { statuses: number[]; errors: string[] } {
  if (write?.once) return { statuses: [429], errors: ['ECONNREFUSED'] };
  return { statuses: passingStatuses, errors: write ? [...passingErrors, 'ECONNREFUSED'] : passingErrors };
}

function tooLarge(url: URL, limit: number): DavitError {
  return new DavitError('download-too-large', `${describeUrl(url)} is larger than the limit of ${limit / 2 ** 20} MiB`);
}

async function readBody(reply: IncomingMessage, url: URL, request: HttpRequest): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of reply as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (Math.max(size, Number(reply.headers['content-length'] ?? 0)) > request.maxBytes)
      throw tooLarge(url, request.maxBytes);
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  // Some servers label a .tgz as gzip-encoded. It is decoded only when that was asked for, so its digest holds.
  if (!request.headers?.['accept-encoding'] || reply.headers['content-encoding'] !== 'gzip') return body;
  return promisify(gunzip)(body, { maxOutputLength: request.maxBytes }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ERR_BUFFER_TOO_LARGE' ? tooLarge(url, request.maxBytes) : error;
  });
}

/** Reading a short body to its end keeps the connection for the next request. */
function discardBody(reply: IncomingMessage): void {
  reply.on('error', () => {});
  if (Number(reply.headers['content-length']) < 16_384 || reply.complete) reply.resume();
  else reply.destroy();
}

function connectionFailure(url: URL, error: NodeJS.ErrnoException): DavitError {
  const message = `cannot fetch ${describeUrl(url)}: ${messageOf(error).trim() || error.code}`;
  if (error.code === 'ERR_SSL_WRONG_VERSION_NUMBER' || error.code === 'ERR_SSL_PACKET_LENGTH_TOO_LONG')
    return new DavitError('source-tls', `${url.host} does not speak HTTPS`, {
      hint: 'Use http:// for a repository, or --plain-http (plainHttp: true) for a registry.',
    });
  if (/CERT|SSL|TLS|SIGNATURE|ISSUER|PURPOSE|INVALID_CA/.test(error.code ?? ''))
    return new DavitError('source-tls', message, {
      hint: 'A private authority goes in --ca-file, a client certificate in --cert-file and --key-file; or in the Secret of secretRef.',
    });
  if (error.code === 'ERR_INVALID_CHAR')
    return new DavitError('source-denied', `the token for ${url.host} has a character that no header can carry`);
  return new DavitError('source-unreachable', message);
}

/** The error for a reply that is not the one hoped for. */
function refusal({ url, status, headers }: HttpReply): DavitError {
  const message = `${describeUrl(url)} answered ${status}`;
  if (status === 401 || status === 403)
    return new DavitError('source-denied', `${message}: access denied`, {
      hint: `Check the name, and the credentials for ${url.host}: --username and --password, secretRef, or Helm's saved logins. Those of another host are not sent there.`,
    });
  if (status === 404) return new DavitError('source-not-found', `${message}: not found`);
  if (status === 429) {
    const waitMs = retryAfterMs(headers['retry-after'], Date.now());
    return new DavitError('source-unreachable', `${message}: too many requests`, {
      hint: `Try again ${waitMs ? `in ${Math.ceil(waitMs / 1000)} s` : 'later'}. A login often raises the limit.`,
    });
  }
  return new DavitError(passingStatuses.includes(status) ? 'source-unreachable' : 'source-failed', message);
}

export function bodyOf(reply: HttpReply): Buffer {
  if (reply.status !== 200) throw refusal(reply);
  return reply.body;
}

export function createHttpClient(connections: Connections): HttpClient {
  function sendOnce(url: URL, request: HttpRequest, signal: AbortSignal): Promise<HttpReply> {
    const { access, form, write } = request;
    const json = write?.json === undefined ? undefined : JSON.stringify(write.json);
    const identified = isSameService(access.url, url) || (access.passCredentials && isSameService(request.url, url));
    const headers = {
      'user-agent': `Davit/${version}`,
      // A link may bring a login of its own.
      authorization: authorizationHeader(accessTo(url, identified ? access : {}).credentials),
      'content-type': json ? 'application/json' : form && 'application/x-www-form-urlencoded',
      ...request.headers,
    };
    return connections(url, access, identified, async (route) => {
      const reply = await route.send({
        method: write?.method ?? (form ? 'POST' : 'GET'),
        path: url.pathname + url.search,
        headers: Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined)),
        body: json ?? form?.toString(),
        silenceMs,
        signal,
      });
      const head = { url, status: reply.statusCode ?? 0, headers: reply.headers };
      if (head.status === 200 || write) return { ...head, body: await readBody(reply, url, request) };
      discardBody(reply);
      return { ...head, body: Buffer.alloc(0) };
    });
  }

  async function sendPatiently(url: URL, request: HttpRequest, signal: AbortSignal): Promise<HttpReply> {
    const { statuses, errors } = retriedFor(request.write);
    for (let attempt = 0; ; attempt++) {
      let delayMs = retryDelaysMs[attempt] ?? Number.POSITIVE_INFINITY;
      try {
        const reply = await sendOnce(url, request, signal);
        delayMs = Math.max(delayMs, retryAfterMs(reply.headers['retry-after'], Date.now()) ?? 0);
        if (!statuses.includes(reply.status) || delayMs > maxRetryAfterMs) return reply;
      } catch (thrown) {
        signal.throwIfAborted();
        if (thrown instanceof DavitError) throw thrown;
        const error = thrown as NodeJS.ErrnoException;
        if (!errors.includes(error.code ?? '') || delayMs > maxRetryAfterMs) throw connectionFailure(url, error);
      }
      await sleep(delayMs, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }

  async function follow(request: HttpRequest, signal: AbortSignal): Promise<HttpReply> {
    let { url } = request;
    for (let redirects = 0; redirects <= maxRedirects; redirects++) {
      const reply = await sendPatiently(url, request, signal);
      const { location } = reply.headers;
      if (request.write || !location || ![301, 302, 303, 307, 308].includes(reply.status)) return reply;
      url = parseUrl(location, ['https', 'http'], url);
      if (request.form && (reply.status < 307 || !isSameService(request.url, url))) return reply;
    }
    throw new DavitError('source-failed', `${describeUrl(request.url)} redirects more than ${maxRedirects} times`);
  }

  return async (request) => {
    request.signal.throwIfAborted();
    const controller = new AbortController();
    const onAbort = (): void => controller.abort(request.signal.reason);
    const message = `${describeUrl(request.url)} took longer than ${totalMs / 60_000} minutes`;
    const timer = setTimeout(() => controller.abort(new DavitError('source-unreachable', message)), totalMs);
    request.signal.addEventListener('abort', onAbort);
    try {
      return await follow(request, controller.signal);
    } finally {
      clearTimeout(timer);
      request.signal.removeEventListener('abort', onAbort);
    }
  };
}
