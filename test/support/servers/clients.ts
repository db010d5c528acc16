import { connect as dial } from 'node:net';
import { connect as connectNats, type NatsConnection } from '@nats-io/transport-node';
import { AwsClient } from 'aws4fetch';
import { MongoClient } from 'mongodb';
import mysql from 'mysql2/promise';
import pg from 'pg';
import type { Login, ServerType } from '../../../src/kinds/app/middleware/types.ts';
import { basic } from '../chart-servers.ts';
import { admin, type RealServer } from './start.ts';

/** As a chart is given it. */
export interface Access extends Login {
  host: string;
  port: number;
}

/** What an app does with a store, and what an administrator does behind Davit's back. */
export interface Client {
  write(access: Access, store: string, text: string): Promise<unknown>;
  /** Undefined if the store is empty. */
  read(access: Access, store: string): Promise<string | undefined>;
  /** How the server words a refusal. */
  denied: RegExp;
  /** Its accounts, rights and stores. */
  dump(server: RealServer): Promise<string>;
  /** Absent where each account has its own names. */
  addStore?(server: RealServer, store: string): Promise<unknown>;
  addAccount?(server: RealServer, account: string, store: string): Promise<unknown>;
}

export const adminOf = ({ platform: { host, port } }: RealServer): Access => ({ host, port, ...admin });

export async function postgresQuery({ host, port, username, password }: Access, database: string, sql: string) {
  const client = new pg.Client({ host, port, user: username, password, database });
  await client.connect();
  const results = await client.query(sql).finally(() => client.end());
  return [results].flat().at(-1)?.rows ?? [];
}

const postgres: Client = {
  write: (access, store, text) => postgresQuery(access, store, `CREATE TABLE notes AS SELECT '${text}' AS text`),
  read: async (access, store) =>
    (
      await postgresQuery(access, store, 'CREATE TEMP TABLE t (); SELECT text FROM notes').catch((error) =>
        error.code === '42P01' ? [] : Promise.reject(error),
      )
    )[0]?.text,
  denied: /permission denied for database|not permitted to log in|password authentication failed/,
  dump: async (server) =>
    JSON.stringify(
      await postgresQuery(
        adminOf(server),
        'postgres',
        `SELECT rolname, xmin::text FROM pg_authid UNION ALL SELECT datname, xmin::text FROM pg_database ORDER BY 1`,
      ),
    ),
  addStore: (server, store) => postgresQuery(adminOf(server), 'postgres', `CREATE DATABASE "${store}"`),
  addAccount: (server, account) => postgresQuery(adminOf(server), 'postgres', `CREATE ROLE "${account}" LOGIN`),
};

export async function mysqlQuery({ host, port, username, password }: Access, database: string, sql: string) {
  const client = await mysql.createConnection({
    host,
    port,
    user: username,
    password,
    database,
    allowPublicKeyRetrieval: true,
  });
  const [rows] = await client.query<mysql.RowDataPacket[]>(sql).finally(() => client.end());
  return rows;
}

const mysqlClient: Client = {
  write: (access, store, text) => mysqlQuery(access, store, `CREATE TABLE notes AS SELECT '${text}' AS text`),
  read: async (access, store) =>
    (
      await mysqlQuery(access, store, 'SELECT text FROM notes').catch((error) =>
        error.errno === 1146 ? [] : Promise.reject(error),
      )
    )[0]?.text,
  denied: /Access denied/,
  async dump(server) {
    const queries = [
      'SELECT User, authentication_string FROM mysql.user',
      'SELECT User, Db FROM mysql.db',
      'SHOW DATABASES',
    ];
    return JSON.stringify(
      await Promise.all(
        queries.map((sql) =>
          mysqlQuery(adminOf(server), 'mysql', `${sql}${sql.startsWith('SHOW') ? '' : ' ORDER BY 1, 2'}`),
        ),
      ),
    );
  },
  addStore: (server, store) => mysqlQuery(adminOf(server), 'mysql', `CREATE DATABASE \`${store}\``),
  addAccount: (server, account) =>
    mysqlQuery(adminOf(server), 'mysql', `CREATE USER '${account}' IDENTIFIED BY 'theirs'`),
};

export async function mongoCommand({ host, port, username, password }: Access, database: string, command: object) {
  const authSource = username === admin.username ? 'admin' : database;
  const client = new MongoClient(`mongodb://${host}:${port}`, { auth: { username, password }, authSource });
  return client
    .db(database)
    .command(command)
    .finally(() => client.close());
}

const mongodb: Client = {
  write: (access, store, text) => mongoCommand(access, store, { insert: 'notes', documents: [{ text }] }),
  read: async (access, store) => (await mongoCommand(access, store, { find: 'notes' })).cursor.firstBatch[0]?.text,
  denied: /Authentication failed|not authorized/,
  async dump(server) {
    const ask = (command: object) => mongoCommand(adminOf(server), 'admin', command);
    return JSON.stringify([
      await ask({ find: 'system.users', batchSize: 1000 }),
      await ask({ listDatabases: 1, nameOnly: true }),
    ]);
  },
  addStore: (server, store) => mongoCommand(adminOf(server), store, { create: 'theirs' }),
  addAccount: (server, account, store) =>
    mongoCommand(adminOf(server), store, { createUser: account, pwd: 'theirs', roles: [] }),
};

/** Undefined for a 404. */
async function textOf(sent: Promise<Response>): Promise<string | undefined> {
  const reply = await sent;
  const text = await reply.text();
  if (reply.ok || reply.status === 404) return reply.ok ? text : undefined;
  throw new Error(`answered ${reply.status}: ${text}`);
}

function s3({ host, port, username, password }: Access, method: string, path: string, body?: string) {
  const client = new AwsClient({
    accessKeyId: username,
    secretAccessKey: password,
    service: 's3',
    region: 'us-east-1',
    retries: 0,
  });
  return textOf(client.fetch(`http://${host}:${port}/${path}`, { method, body }));
}

const minio: Client = {
  write: (access, store, text) => s3(access, 'PUT', `${store}/note`, text),
  read: (access, store) => s3(access, 'GET', `${store}/note`),
  denied: /answered 403/,
  async dump(server) {
    const policies = JSON.parse((await s3(adminOf(server), 'GET', 'minio/admin/v3/list-canned-policies')) ?? '');
    // The server lists a policy's resources in a new order each time.
    const words = (policy: unknown) => JSON.stringify(policy).split('"').sort();
    return JSON.stringify([
      Object.entries(policies).map(([name, policy]) => [name, words(policy)]),
      await s3(adminOf(server), 'GET', ''),
    ]);
  },
  addStore: (server, store) => s3(adminOf(server), 'PUT', store),
  addAccount(server, account) {
    const Statement = [{ Effect: 'Allow', Action: ['s3:GetObject'], Resource: ['arn:aws:s3:::theirs/*'] }];
    const path = `minio/admin/v3/add-canned-policy?name=${account}-policy`;
    return s3(adminOf(server), 'PUT', path, JSON.stringify({ Version: '2012-10-17', Statement }));
  },
};

export const makeBucket = (access: Access, name: string) => s3(access, 'PUT', name);

export function json({ host, port, username, password }: Access, method: string, path: string, body?: object) {
  const headers = { authorization: basic(username, password), 'content-type': 'application/json' };
  return textOf(fetch(`http://${host}:${port}/${path}`, { method, headers, body: JSON.stringify(body) }));
}

/** Sends these frames, and gives all that the server has said by the time of `last`. */
function stomp(
  { host, port, username, password }: Access,
  vhost: string,
  frames: string,
  last: RegExp,
): Promise<string> {
  const socket = dial({ host, port }).setEncoding('utf8');
  socket.write(`CONNECT\naccept-version:1.2\nhost:${vhost}\nlogin:${username}\npasscode:${password}\n\n\0${frames}`);
  let heard = '';
  return new Promise<string>((resolve, reject) => {
    socket.on('error', reject).on('close', () => reject(new Error(heard.replaceAll('\0', ''))));
    socket.on('data', (text) => {
      heard += text;
      if (/^ERROR/m.test(heard)) reject(new Error(heard.replaceAll('\0', '')));
      else if (last.test(heard)) resolve(heard);
    });
  }).finally(() => socket.destroy());
}

const managementOf = (server: RealServer): Access => ({ ...adminOf(server), port: server.adminPort ?? 0 });
const enqueue = (text: string): string => `SEND\ndestination:/queue/notes\npersistent:true\nreceipt:sent\n\n${text}\0`;

const rabbitmq: Client = {
  write: (access, store, text) => stomp(access, store, enqueue(`note:${text}`), /RECEIPT/),
  // Nothing is acknowledged, so it all goes back. The reader's own message shows where the queue ends.
  async read(access, store) {
    const end = crypto.randomUUID();
    const frames = `${enqueue(end)}SUBSCRIBE\nid:0\ndestination:/queue/notes\nack:client\n\n\0`;
    return /note:(\w+)/.exec(await stomp(access, store, frames, new RegExp(end)))?.[1];
  },
  denied: /Access refused|access denied|not allowed|Bad CONNECT/i,
  async dump(server) {
    const paths = ['users', 'permissions', 'vhosts'];
    const lists = await Promise.all(paths.map((path) => json(managementOf(server), 'GET', `api/${path}`)));
    // The server lists them in no fixed order, and with statistics.
    const entries = lists.flatMap((list): object[] => JSON.parse(list ?? '[]'));
    return entries
      .map((entry) => JSON.stringify(entry, ['name', 'description', 'password_hash', 'tags', 'user', 'vhost', 'read']))
      .sort()
      .join('\n');
  },
  addStore: (server, store) => json(managementOf(server), 'PUT', `api/vhosts/${store}`, {}),
  addAccount: (server, account) =>
    json(managementOf(server), 'PUT', `api/users/${account}`, { password: 'theirs', tags: '' }),
};

function searchClient(api: { users: string; roles: string; user: object }): Client {
  return {
    write: (access, store, text) => json(access, 'PUT', `${store}/_doc/1`, { text }),
    read: async (access, store) => JSON.parse((await json(access, 'GET', `${store}/_source/1`)) ?? '{}').text,
    denied: /answered 40[13]/,
    async dump(server) {
      const paths = [api.users, api.roles, '_cat/indices?format=json&h=index,uuid&s=index'];
      return JSON.stringify(await Promise.all(paths.map((path) => json(adminOf(server), 'GET', path))));
    },
    addStore: (server, store) => json(adminOf(server), 'PUT', store, {}),
    addAccount: (server, account) =>
      json(adminOf(server), 'PUT', `${api.users}/${account}`, { password: 'theirs', ...api.user }),
  };
}

export const openSearchClient = searchClient({
  users: '_plugins/_security/api/internalusers',
  roles: '_plugins/_security/api/roles',
  user: { opendistro_security_roles: [] },
});

export async function withNats<T>(
  { host, port, username, password }: Access,
  use: (connection: NatsConnection) => Promise<T>,
) {
  const open = () =>
    connectNats({
      servers: `${host}:${port}`,
      user: username,
      pass: password,
      tls: null,
      reconnect: false,
    });
  // A reload drops the connections that have yet to log in.
  const connection = await open().catch(open);
  return use(connection).finally(() => connection.close());
}

const streamOf = (subject: string): string => subject.replaceAll('.', '_');

const nats: Client = {
  write: (access, store, text) =>
    withNats(access, async (connection) => {
      await connection.request(
        `$JS.API.STREAM.CREATE.${streamOf(store)}`,
        JSON.stringify({ name: streamOf(store), subjects: [store] }),
        { timeout: 20_000 },
      );
      await connection.request(store, text, { timeout: 20_000 });
    }),
  read: (access, store) =>
    withNats(access, async (connection) => {
      const subscription = connection.subscribe(store);
      await connection.flush();
      if (subscription.isClosed()) throw await subscription.closed;
      const reply = await connection.request(`$JS.API.STREAM.MSG.GET.${streamOf(store)}`, '{"seq":1}', {
        timeout: 20_000,
      });
      const data = reply.json<{ message?: { data: string } }>().message?.data;
      return data && Buffer.from(data, 'base64').toString();
    }),
  denied: /Permissions Violation|Authorization Violation/,
  dump: async ({ readAccounts }) => (await readAccounts?.()) ?? '',
};

export const clients: Record<ServerType, Client> = {
  postgres,
  mysql: mysqlClient,
  mariadb: mysqlClient,
  mongodb,
  minio,
  rabbitmq,
  nats,
  elasticsearch: searchClient({ users: '_security/user', roles: '_security/role', user: { roles: [] } }),
};
