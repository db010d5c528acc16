// Who may talk to the dashboard, and how.
import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { extname, join, relative, sep } from 'node:path';
import { DavitError, messageOf } from '../base/error.ts';
import { stringifyJson, tryParseJson } from '../base/json.ts';
import type { ErrorReply } from './api.ts';
import { problemOf, statusOf } from './problems.ts';

const largestBody = 2 * 2 ** 20;
/** A page that has stopped reading is cut off, and starts from a snapshot when it comes back. */
const largestBacklog = 32 * 2 ** 20;

const safetyHeaders = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
};

const mediaTypes: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

export interface Exchange {
  /** Aborted once the page has gone. */
  signal: AbortSignal;
  /** Sends one line of a reply that goes on until the handler ends. */
  emit: (event: object) => void;
}

export type Handler = (input: unknown, exchange: Exchange) => Promise<unknown>;

export interface Listener {
  /** With the token. */
  url: string;
  /** Leads to `url` once. It is for a browser's command line, which other users of the machine can read. */
  oneTimeUrl: string;
  close(): void;
}

interface Site {
  handlers: ReadonlyMap<string, Handler>;
  files: ReadonlyMap<string, Buffer>;
  token: string;
  ticket: string | undefined;
}

const newSecret = (): string => randomBytes(24).toString('base64url');

function isSame(given: string, secret: string): boolean {
  const hashOf = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(hashOf(given), hashOf(secret));
}

/** They are read once, so no request ever names a file. */
function readPage(folder: string): Map<string, Buffer> {
  try {
    const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name));
    const served = paths.filter((path) => Object.hasOwn(mediaTypes, extname(path)));
    return new Map(served.map((path) => [`/${relative(folder, path).replaceAll(sep, '/')}`, readFileSync(path)]));
  } catch (cause) {
    throw new DavitError('incomplete-install', `cannot read the dashboard's page: ${messageOf(cause)}`, {
      hint: 'Install Davit again, or in a checkout run `npm run build`.',
    });
  }
}

/** Another site can give a name of its own this address, or have the browser send a request here. Any port will do, for a tunnel. */
function checkCaller({ headers: { host = '', origin } }: IncomingMessage): void {
  if (!/^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i.test(host))
    throw new DavitError('forbidden', 'the dashboard answers only as 127.0.0.1 or localhost');
  if (origin !== undefined && origin !== `http://${host.toLowerCase()}`)
    throw new DavitError('forbidden', 'the dashboard answers only its own page');
}

function checkToken({ headers: { authorization = '' } }: IncomingMessage, token: string): void {
  if (isSame(authorization, `Bearer ${token}`)) return;
  throw new DavitError('unauthorized', 'the token is missing or wrong', {
    hint: 'Open the address that `davit ui` printed. Each run has a new token.',
  });
}

async function readBody(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size <= largestBody) chunks.push(chunk);
  }
  if (size > largestBody) throw new DavitError('invalid-request', 'the request is larger than 2 MiB');
  const body = tryParseJson(Buffer.concat(chunks));
  if (body === undefined) throw new DavitError('invalid-request', 'the request is not JSON');
  return body;
}

function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(stringifyJson(body));
}

function exchangeOf(response: ServerResponse): Exchange {
  const gone = new AbortController();
  response.on('close', () => gone.abort());
  const emit = (event: object): void => {
    if (!response.headersSent) response.writeHead(200, { 'content-type': 'application/x-ndjson' });
    if (response.writableLength > largestBacklog) response.destroy();
    else response.write(`${JSON.stringify(event)}\n`);
  };
  return { signal: gone.signal, emit };
}

function servePage(path: string, response: ServerResponse, site: Site): void {
  if (path.startsWith('/open/')) {
    const isValid = site.ticket !== undefined && isSame(path, `/open/${site.ticket}`);
    if (isValid) site.ticket = undefined;
    return void response.writeHead(303, { location: isValid ? `/#token=${site.token}` : '/' }).end();
  }
  const name = path === '/' ? '/index.html' : path;
  const file = site.files.get(name);
  if (!file) throw new DavitError('not-found', 'there is no such page');
  response.writeHead(200, { 'content-type': mediaTypes[extname(name)] }).end(file);
}

async function answer(request: IncomingMessage, response: ServerResponse, site: Site): Promise<void> {
  checkCaller(request);
  const { method, url = '' } = request;
  const [path = '', query] = url.split(/\?(.*)/, 2);
  if (!path.startsWith('/api/') && method === 'GET') return servePage(path, response, site);
  checkToken(request, site.token);
  const handler = site.handlers.get(`${method} ${path}`);
  if (!handler) throw new DavitError('not-found', 'there is no such route');
  const exchange = exchangeOf(response);
  const input = method === 'POST' ? await readBody(request) : Object.fromEntries(new URLSearchParams(query));
  const reply = await handler(input, exchange);
  if (response.headersSent) response.end();
  else sendJson(response, 200, reply);
}

/** Listens on loopback. Port 0 takes any free one. */
export async function listen(handlers: Site['handlers'], pageFolder: string, port: number): Promise<Listener> {
  const site: Site = { handlers, files: readPage(pageFolder), token: newSecret(), ticket: newSecret() };
  const server = createServer((request, response) => {
    for (const [name, value] of Object.entries(safetyHeaders)) response.setHeader(name, value);
    answer(request, response, site).catch((cause: unknown) => {
      const error = problemOf(cause);
      if (response.headersSent) response.destroy();
      else sendJson(response, statusOf(error), { error } satisfies ErrorReply);
    });
  });
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
  } catch (cause) {
    const why = (cause as NodeJS.ErrnoException).code === 'EADDRINUSE' ? 'it is in use' : messageOf(cause);
    throw new DavitError('port-unavailable', `cannot listen on port ${port}: ${why}`, {
      hint: 'Choose another with --port, or leave that out for any free one.',
    });
  }
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url: `${origin}/#token=${site.token}`,
    oneTimeUrl: `${origin}/open/${site.ticket}`,
    close: () => server.close().closeAllConnections(),
  };
}
