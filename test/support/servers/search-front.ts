import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import type { Login } from '../../../src/kinds/app/middleware/types.ts';

// A STAND-IN for the security APIs of Elasticsearch and OpenSearch, written from their documentation, in front of a
// real OpenSearch that has none. Index requests are really served. Users, roles and refusals are only imitated.

const texts = z.array(z.string());
const notes = z.record(z.string(), z.string());
const password = z.string().min(6);

const dialects = {
  elasticsearch: {
    api: /^\/_security\/(user|role)(?:\/([^/]+))?$/,
    whoAmI: '/_security/_authenticate',
    user: z.strictObject({ password, roles: texts, enabled: z.boolean().optional(), metadata: notes.optional() }),
    role: z.strictObject({
      cluster: texts,
      indices: z.array(z.strictObject({ names: texts.min(1), privileges: z.tuple([z.literal('all')]) })),
      metadata: notes,
    }),
  },
  openSearch: {
    api: /^\/_plugins\/_security\/api\/(?:internal)?(user|role)s(?:\/([^/]+))?$/,
    whoAmI: '/_plugins/_security/authinfo',
    user: z.strictObject({ password, opendistro_security_roles: texts, attributes: notes.optional() }),
    role: z.strictObject({
      description: z.string(),
      cluster_permissions: texts,
      index_permissions: z.array(
        z.strictObject({ index_patterns: texts.min(1), allowed_actions: z.tuple([z.literal('indices_all')]) }),
      ),
    }),
  },
};

type Dialect = (typeof dialects)[keyof typeof dialects];
type User = z.output<Dialect['user']>;
type Role = z.output<Dialect['role']>;
type Answer = [status: number, body: unknown];

const refusal = (status: number, reason: string): Answer => [status, { error: { reason }, status }];

function handlerOf(dialect: Dialect, engine: string, admin: Login) {
  const stored = { user: new Map<string, User>(), role: new Map<string, Role>() };

  function mayUse(user: User, index: string): boolean {
    return ('roles' in user ? user.roles : user.opendistro_security_roles)
      .flatMap((name) => stored.role.get(name) ?? [])
      .flatMap((role) =>
        'indices' in role
          ? role.indices.flatMap(({ names }) => names)
          : role.index_permissions.flatMap((right) => right.index_patterns),
      )
      .some((pattern) => (pattern.endsWith('*') ? index.startsWith(pattern.slice(0, -1)) : index === pattern));
  }

  function administer(method: string, kind: 'user' | 'role', name: string | undefined, body: string): Answer {
    const entries: Map<string, object> = stored[kind];
    if (name === undefined) return [200, Object.fromEntries(entries)];
    if (method === 'PUT') {
      const { data, error } = dialect[kind].safeParse(JSON.parse(body));
      if (data) entries.set(name, data);
      return data ? [200, {}] : refusal(400, error?.issues[0]?.message ?? '');
    }
    if (!entries.has(name)) return [404, {}];
    if (method === 'DELETE') return [200, { found: entries.delete(name) }];
    return [200, { [name]: { ...entries.get(name), password: undefined } }];
  }

  async function answer(request: IncomingMessage): Promise<Answer> {
    const { method = 'GET', url = '/', headers } = request;
    const body = await text(request);
    const [username = '', secret] = Buffer.from(headers.authorization?.slice('Basic '.length) ?? '', 'base64')
      .toString()
      .split(':');
    const user = stored.user.get(username);
    const isAdmin = username === admin.username && secret === admin.password;
    if (!isAdmin && (!user || user.password !== secret)) return refusal(401, 'unable to authenticate user');
    const [path = ''] = url.split('?');
    if (path === dialect.whoAmI) return [200, { username }];
    if (path === '/' && dialect === dialects.elasticsearch) return [200, { version: { number: '8.17.0' } }];
    if (user && path !== '/' && !mayUse(user, decodeURIComponent(path.split('/')[1] ?? '')))
      return refusal(403, 'unauthorized');
    const [, kind, name] = dialect.api.exec(path) ?? [];
    if (kind) return administer(method, kind as 'user' | 'role', name && decodeURIComponent(name), body);
    const reply = await fetch(engine + url, {
      method,
      headers: { 'content-type': 'application/json' },
      ...(body && { body }),
    });
    return [reply.status, await reply.json()];
  }

  return (request: IncomingMessage, response: ServerResponse): void =>
    void answer(request).then(
      ([status, body]) => response.writeHead(status).end(JSON.stringify(body)),
      (error) => response.writeHead(500).end(String(error)),
    );
}

export async function startSecurityFront(engine: string, admin: Login, keys: { cert: string; key: string }) {
  const elasticsearch = handlerOf(dialects.elasticsearch, engine, admin);
  const servers: Server[] = [];
  const listen = async (server: Server): Promise<number> => {
    servers.push(server);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return (server.address() as AddressInfo).port;
  };
  return {
    ports: {
      port: await listen(createServer(elasticsearch)),
      tlsPort: await listen(createTlsServer(keys, elasticsearch)),
      openSearchPort: await listen(createServer(handlerOf(dialects.openSearch, engine, admin))),
    },
    close: () => servers.forEach((server) => server.close().closeAllConnections()),
  };
}
