import type { Fields } from '../../../chart/fields.ts';
import {
  choiceOf,
  flagOf,
  itemsOf,
  nameOf,
  optionalText,
  requiredText,
} from '../../../source/catalog/olares-fields.ts';
import type { DatabaseRequest, MiddlewareRequests, MiddlewareType, NatsRequest, NatsRights } from './types.ts';

const account = (fields: Fields) => ({ username: fields.text('username'), password: optionalText(fields, 'password') });
const named = (fields: Fields) => ({ name: requiredText(fields, 'name') });

function database(fields: Fields): DatabaseRequest {
  return {
    ...named(fields),
    extensions: fields.textList('extensions'),
    scripts: fields.textList('scripts'),
    distributed: flagOf(fields, 'distributed'),
  };
}

const withDatabases = (fields: Fields) => ({ ...account(fields), databases: itemsOf(fields, 'databases', database) });

function rights(fields: Fields): NatsRights {
  const allows = (key: string): boolean => choiceOf(fields, key, ['allow', 'deny'], 'deny') === 'allow';
  return { pub: allows('pub'), sub: allows('sub') };
}

function nats(fields: Fields): NatsRequest {
  return {
    ...account(fields),
    subjects: itemsOf(fields, 'subjects', (subject) => ({
      ...named(subject),
      permission: rights(subject.struct('permission')),
      export: itemsOf(subject, 'export', (offer) => ({ appName: requiredText(offer, 'appName'), ...rights(offer) })),
    })),
    refs: itemsOf(fields, 'refs', (ref) => ({
      appName: nameOf(ref, 'appName', 'label'),
      appNamespace: ref.text('appNamespace') ? nameOf(ref, 'appNamespace', 'label') : undefined,
      subjects: itemsOf(ref, 'subjects', (subject) => {
        const wanted = subject.textList('perm');
        return { ...named(subject), pub: wanted.includes('pub'), sub: wanted.includes('sub') };
      }),
    })),
  };
}

const readers: { [Type in MiddlewareType]-?: (fields: Fields) => NonNullable<MiddlewareRequests[Type]> } = {
  postgres: withDatabases,
  mysql: withDatabases,
  mariadb: withDatabases,
  mongodb: withDatabases,
  redis: (fields) => ({ password: optionalText(fields, 'password'), namespace: requiredText(fields, 'namespace') }),
  nats,
  minio: (fields) => ({
    ...account(fields),
    buckets: itemsOf(fields, 'buckets', named),
    allowNamespaceBuckets: flagOf(fields, 'allowNamespaceBuckets'),
  }),
  rabbitmq: (fields) => ({ ...account(fields), vhosts: itemsOf(fields, 'vhosts', named) }),
  elasticsearch: (fields) => ({
    ...account(fields),
    indexes: itemsOf(fields, 'indexes', named),
    allowNamespaceIndexes: flagOf(fields, 'allowNamespaceIndexes'),
  }),
};

export function readMiddleware(fields: Fields): MiddlewareRequests {
  const declared = Object.entries(readers).filter(([type]) => fields.map(type));
  return Object.fromEntries(declared.map(([type, read]) => [type, read(fields.struct(type))]));
}
