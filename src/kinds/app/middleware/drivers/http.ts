import { isIP } from 'node:net';
import { createRoute } from '../../../../base/proxy.ts';
import { authorizationHeader } from '../../../../source/access.ts';
import type { Link, Login } from '../types.ts';

const mostBytes = 64 * 2 ** 20;

export interface Request {
  method: string;
  /** With its query, already escaped. */
  path: string;
  headers?: Record<string, string | undefined>;
  body?: string | Buffer;
  /** The statuses beside 2xx that are answers rather than failures. */
  allow?: readonly number[];
}

export interface Reply {
  status: number;
  text: string;
}

/** Requests to the server alone: no proxy, and no redirect is followed. */
export function httpTo(link: Link): (request: Request) => Promise<Reply> {
  const { address, tls, authority, signal } = link;
  const host = isIP(address.host) === 6 ? `[${address.host}]` : address.host;
  const route = createRoute(new URL(`${tls ? 'https' : 'http'}://${host}:${address.port}`), { tls });
  link.atEnd(() => route.close());
  return async ({ method, path, headers, body, allow = [] }) => {
    const reply = await route.send({
      method,
      path,
      headers: { host: authority, ...headers },
      body,
      silenceMs: 60_000,
      signal,
    });
    let text = '';
    for await (const chunk of reply.setEncoding('utf8')) {
      text += chunk;
      if (text.length > mostBytes) throw new Error(`the answer to ${method} ${path} is larger than 64 MiB`);
    }
    const status = reply.statusCode ?? 0;
    if ((status >= 200 && status < 300) || allow.includes(status)) return { status, text };
    // Only the servers' own reason: the address is the Platform's choice, and may lead to any service.
    const reason = /(?:"(?:reason|Message)":\s*"|<Message>)([^"<]{1,200})/.exec(text)?.[1];
    throw new Error(`${method} ${path.split('?')[0]} answered ${status}${reason ? `: ${reason}` : ''}`);
  };
}

interface JsonApi {
  /** Undefined if there is no such thing. */
  get<T>(path: string): Promise<T | undefined>;
  put(path: string, body: object): Promise<Reply>;
  /** What is already gone is no failure. */
  delete(path: string): Promise<Reply>;
  /** Whether the server knows this login. */
  accepts(login: Login, path: string): Promise<boolean>;
}

export async function jsonApi(link: Link): Promise<JsonApi> {
  const send = httpTo(link);
  const headersOf = (login: Login) => ({
    authorization: authorizationHeader(login),
    'content-type': 'application/json',
  });
  const headers = headersOf(await link.readAdmin());
  return {
    async get(path) {
      const { status, text } = await send({ method: 'GET', path, headers, allow: [404] });
      return status === 404 ? undefined : parseReply(text, path);
    },
    put: (path, body) => send({ method: 'PUT', path, headers, body: JSON.stringify(body) }),
    delete: (path) => send({ method: 'DELETE', path, headers, allow: [404] }),
    accepts: async (login, path) =>
      (await send({ method: 'GET', path, headers: headersOf(login), allow: [401] })).status !== 401,
  };
}

/** The parser's own error would quote the text. */
export function parseReply<T>(text: string, path: string): T {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`the answer to GET ${path} is not JSON`);
  }
}
