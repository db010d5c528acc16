import type { Connect, ServerType } from './types.ts';

interface ServerKind<Type extends ServerType = ServerType> {
  title: string;
  /** What it calls a store. */
  noun: string;
  longestAccount: number;
  longestStore: number;
  /** The declared names that need no change. */
  plainName: RegExp;
  load: () => Promise<{ connect: Connect<Type> }>;
}

const database = { noun: 'database', plainName: /^[a-z\d_-]+$/ };
const mysql = { ...database, longestStore: 64, load: () => import('./drivers/mysql.ts') };

export const serverKinds: { [Type in ServerType]: ServerKind<Type> } = {
  postgres: {
    ...database,
    title: 'PostgreSQL',
    longestAccount: 63,
    longestStore: 63,
    load: () => import('./drivers/postgres.ts'),
  },
  mysql: { ...mysql, title: 'MySQL', longestAccount: 32 },
  mariadb: { ...mysql, title: 'MariaDB', longestAccount: 80 },
  mongodb: {
    ...database,
    title: 'MongoDB',
    longestAccount: 128,
    longestStore: 63,
    load: () => import('./drivers/mongodb.ts'),
  },
  minio: {
    title: 'MinIO',
    noun: 'bucket',
    longestAccount: 128,
    longestStore: 63,
    plainName: /^[a-z\d-]*[a-z\d]$/,
    load: () => import('./drivers/minio.ts'),
  },
  rabbitmq: {
    title: 'RabbitMQ',
    noun: 'virtual host',
    longestAccount: 128,
    longestStore: 255,
    plainName: /^[\w.-]+$/,
    load: () => import('./drivers/rabbitmq.ts'),
  },
  elasticsearch: {
    title: 'Elasticsearch',
    noun: 'index',
    longestAccount: 128,
    longestStore: 255,
    plainName: /^[a-z\d_.-]+$/,
    load: () => import('./drivers/elasticsearch.ts'),
  },
  nats: {
    title: 'NATS',
    noun: 'subject',
    longestAccount: 128,
    longestStore: 255,
    plainName: /^(?:(?:[\w-]+|\*)\.)*(?:[\w-]+|\*|>)$/,
    load: () => import('./drivers/nats.ts'),
  },
};
