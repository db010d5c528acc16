import * as z from 'zod';
import { flag, namespaceName, objectName, type Parsed, text } from './fields.ts';

const host = () => z.string().regex(/^[\w.:-]+$/, 'must be a host name or an address, without a scheme or a path');
const port = () => z.int().min(1).max(65_535);
const secretName = () => objectName.describe('The name of the Secret.');

/** They add types, functions and indexes, and give no way to the server's files, its network or other databases. */
const harmlessExtensions = (
  'btree_gin btree_gist citext cube earthdistance fuzzystrmatch hstore intarray ltree pg_trgm pgcrypto postgis ' +
  'tablefunc unaccent uuid-ossp vchord vector vectors'
).split(' ');

export const usualPorts = {
  postgres: 5432,
  mysql: 3306,
  mariadb: 3306,
  mongodb: 27_017,
  nats: 4222,
  minio: 9000,
  rabbitmq: 5672,
  elasticsearch: 9200,
};

function addressFields(usualPort: number, adminPort = '`port`') {
  return {
    host: host().describe('The host that apps connect to. For a Service, write `NAME.NAMESPACE.svc`.'),
    port: port().default(usualPort).describe('The port that apps connect to.'),
    adminHost: host().optional().describe('The host that Davit connects to. Default: `host`.'),
    adminPort: port().optional().describe(`The port that Davit connects to. Default: ${adminPort}.`),
    tls: z
      .strictObject({
        caSecret: objectName
          .optional()
          .describe("A Secret in the Platform's namespace whose `ca.crt` vouches for the server."),
        serverName: host().optional().describe("The name in the server's certificate. Default: the host."),
      })
      .optional()
      .describe('Makes Davit connect over TLS and verify the server. `{}` trusts the public authorities.'),
  };
}

function serverFields(usualPort: number, adminPort?: string) {
  return {
    ...addressFields(usualPort, adminPort),
    adminSecret: z
      .strictObject({
        name: secretName(),
        usernameKey: text.default('username').describe("The key of the administrator's name."),
        passwordKey: text.default('password').describe('The key of the password.'),
      })
      .describe("A Secret in the Platform's namespace with an administrator's login."),
  };
}

const server = (usualPort: number, description: string, adminPort?: string) =>
  z.strictObject(serverFields(usualPort, adminPort)).optional().describe(description);

const postgres = () =>
  z.strictObject({
    ...serverFields(usualPorts.postgres),
    database: text.default('postgres').describe('The database that the administrator connects to.'),
    extensions: z.array(text).default(harmlessExtensions).describe('The extensions that a chart may ask for.'),
  });

const minio = () =>
  z.strictObject({
    ...serverFields(usualPorts.minio),
    region: text.default('us-east-1').describe("The server's region."),
  });

const nats = () =>
  z.strictObject({
    ...addressFields(usualPorts.nats),
    adminSecret: z
      .strictObject({
        name: secretName(),
        namespace: namespaceName.optional().describe("The server's namespace. Default: the Platform's."),
      })
      .describe('The Secret that Davit writes `accounts.conf` into, and that the server includes and reloads.'),
    jetStream: flag(false).describe('Give each app JetStream. The server must have it turned on.'),
  });

const redis = () =>
  z.strictObject({
    image: text.default('docker.io/library/redis:7.4-alpine').describe('An image with `redis-server` and `redis-cli`.'),
    storage: z
      .string()
      .regex(/^\d+(?:\.\d+)?(?:[kMGT]|[KMGT]i)$/, 'must be a size, such as 1Gi')
      .default('1Gi')
      .describe("The size of each instance's claim."),
    storageClassName: objectName.optional().describe("The claims' storage class. Default: the cluster's."),
    clusterDomain: objectName.default('cluster.local').describe("The domain of the cluster's Services."),
  });

export const platformMiddleware = () =>
  z
    .strictObject({
      postgres: postgres().optional().describe('A PostgreSQL server.'),
      mysql: server(usualPorts.mysql, 'A MySQL server.'),
      mariadb: server(usualPorts.mariadb, 'A MariaDB server.'),
      mongodb: server(usualPorts.mongodb, 'A MongoDB server, or the primary of a replica set.'),
      redis: redis().prefault({}).describe('How the Redis instance of each app is made.'),
      nats: nats().optional().describe('A NATS server.'),
      minio: minio().optional().describe('A MinIO server.'),
      rabbitmq: server(
        usualPorts.rabbitmq,
        'A RabbitMQ server with its management plugin.',
        '15672, or 15671 with `tls`',
      ),
      elasticsearch: server(
        usualPorts.elasticsearch,
        'An Elasticsearch or OpenSearch server, with security turned on.',
      ),
      fixedPasswords: z
        .array(text)
        .default([])
        .describe("The apps, by chart name, that get their manifest's public password instead of a generated one."),
    })
    .prefault({})
    .describe('The servers on which apps get accounts.');

export type PlatformMiddleware = Parsed<typeof platformMiddleware>;
