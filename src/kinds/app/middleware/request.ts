import { DavitError } from '../../../base/error.ts';
import type { JsonObject } from '../../../base/json.ts';
import { type PlatformMiddleware, usualPorts } from '../../../spec/platform-middleware.ts';
import type { AppManifest, MiddlewareRequests, MiddlewareType, NatsRequest } from '../manifest/types.ts';
import { type AppIdentity, namespaceOf } from '../names.ts';
import type { AppSecrets, Provision } from '../provision.ts';
import { accountName, digestOf, type Holder, stemOf, storeName } from './names.ts';
import { generatePassword } from './passwords.ts';
import { redisInstance } from './redis.ts';
import { serverKinds } from './servers.ts';
import type { Claim, Server, ServerType, Store } from './types.ts';

interface MiddlewareInput {
  manifest: Pick<AppManifest, 'middleware'>;
  identity: AppIdentity;
  platform: { domain: string; middleware: PlatformMiddleware };
  secrets: AppSecrets;
}

interface AppMiddleware {
  /** To lay over the chart's values: a key for each declared type. */
  values: JsonObject;
  /** The paths in `values` that hold a generated password. */
  secretPaths: string[][];
  /** For `middlewareProvisioner`, whose check refuses a server that the Platform lacks. */
  provisions: Provision<Claim>[];
  /** For the companion release. */
  objects: JsonObject[];
  /** All of it serves the app's shared release, and so must stay for as long as that does. */
  shared: boolean;
}

interface Declared {
  stores: Store[];
  /** The values that give the real names. */
  values: JsonObject;
}

function subjectsOf({ subjects, refs }: NatsRequest, holder: Holder): Declared {
  const own = subjects.map(({ name, permission, export: exports }): [string, Store] => [
    name,
    { name: storeName('nats', holder, name), rights: { ...permission, exports } },
  ]);
  const borrowed = refs.flatMap(({ appName: app, appNamespace, subjects: wanted }) => {
    const exporter = { app, owner: holder.owner, namespace: namespaceOf(app, holder.owner, appNamespace || undefined) };
    if (!/^[a-z\d-]+$/.test(`${app}${exporter.namespace}`))
      throw new DavitError(
        'invalid-app',
        `middleware.nats.refs: ${JSON.stringify(app)} or its namespace is no valid name`,
      );
    return wanted.map(({ name, pub, sub }): [string, Store] => [
      `${app}_${name}`,
      { name: storeName('nats', exporter, name), rights: { pub, sub } },
    ]);
  });
  const names = (entries: [string, Store][]) => Object.fromEntries(entries.map(([key, { name }]) => [key, name]));
  return {
    stores: [...own, ...borrowed].map(([, store]) => store),
    values: { subjects: names(own), refs: names(borrowed) },
  };
}

function declaredStores(type: ServerType, requests: MiddlewareRequests, holder: Holder): Declared | undefined {
  const listed = (key: string, entries: readonly Store[]): Declared => {
    const real = (name: string): string => storeName(type, holder, name);
    return {
      stores: entries.map(({ name, extensions, scripts }) => ({
        name: real(name),
        ...(type === 'postgres' && extensions?.length && { extensions }),
        ...((type === 'postgres' || type === 'mongodb') && scripts?.length && { scripts }),
      })),
      values: { [key]: Object.fromEntries(entries.map(({ name }) => [name, real(name)])) },
    };
  };
  const prefixed = ({ stores, values }: Declared, key: string, isAllowed: boolean): Declared => ({
    stores: isAllowed ? [...stores, { name: `${stemOf(type, holder)}-*` }] : stores,
    values: { ...values, [key]: stemOf(type, holder) },
  });
  const { nats, minio, rabbitmq, elasticsearch: search } = requests;
  switch (type) {
    case 'nats':
      return nats && subjectsOf(nats, holder);
    case 'minio':
      return minio && prefixed(listed('buckets', minio.buckets), 'bucketPrefix', minio.allowNamespaceBuckets);
    case 'elasticsearch':
      return search && prefixed(listed('indexes', search.indexes), 'indexPrefix', search.allowNamespaceIndexes);
    case 'rabbitmq':
      return rabbitmq && listed('vhosts', rabbitmq.vhosts);
    default:
      return requests[type] && listed('databases', requests[type].databases);
  }
}

function refuseRepeats(type: ServerType, stores: readonly Store[]): void {
  const seen = new Set<string>();
  for (const { name } of stores) {
    if (seen.has(name))
      throw new DavitError('invalid-app', `middleware.${type} declares the ${serverKinds[type].noun} ${name} twice`);
    seen.add(name);
  }
}

/** The first account and mark stay, so that a new user name in the chart or a new domain does not lock the data out. */
function pinned(secrets: AppSecrets, type: ServerType, fresh: Pick<Claim, 'account' | 'mark'>): typeof fresh {
  const stored = secrets.once(`middleware.${type}.claim`, () => `${fresh.mark}/${fresh.account}`);
  const [, mark = fresh.mark, account = fresh.account] = /^(davit-\w+)\/(.+)$/.exec(stored) ?? [];
  return { account, mark };
}

/** What an app's `middleware` section comes to. It reaches no server. */
export function middlewareOf({ manifest, identity, platform, secrets }: MiddlewareInput): AppMiddleware {
  const requests = manifest.middleware;
  const { name: app, owner, namespace } = identity;
  const holder = { app, owner, namespace };
  const sharedRelease = identity.releases.find(({ shared }) => shared);
  const shared = sharedRelease !== undefined;
  const result: AppMiddleware = { values: {}, secretPaths: [], provisions: [], objects: [], shared };

  function passwordOf(type: MiddlewareType): { password: string; passwordKey: string } {
    // A manifest is public, so any other app could log in with the password that it gives.
    const fixed = platform.middleware.fixedPasswords.includes(identity.rawName) && requests[type]?.password;
    const passwordKey = `middleware.${type}.password${fixed ? `.${digestOf(fixed)}` : ''}`;
    if (!fixed) result.secretPaths.push([type, 'password']);
    return { passwordKey, password: secrets.once(passwordKey, () => fixed || generatePassword()) };
  }

  for (const type of Object.keys(serverKinds) as ServerType[]) {
    const declared = declaredStores(type, requests, holder);
    if (!declared) continue;
    refuseRepeats(type, declared.stores);
    const { account, mark } = pinned(secrets, type, {
      account: accountName(type, holder, requests[type]?.username ?? ''),
      mark: `davit-${digestOf(platform.domain, owner, app)}`,
    });
    const { password, passwordKey } = passwordOf(type);
    const server: Server | undefined = platform.middleware[type];
    const { host = `${type}.invalid`, port = usualPorts[type] } = server ?? {};
    result.values[type] = { host, port, username: account, password, ...declared.values };
    const of = { name: identity.rawName, owner, domain: platform.domain, shared };
    result.provisions.push({
      type: 'middleware',
      id: type,
      title: `the ${serverKinds[type].title} account ${account}`,
      spec: { type, account, mark, passwordKey, app: of, stores: declared.stores },
    });
  }

  if (requests.redis) {
    const { password } = passwordOf('redis');
    const place = { app, namespace: sharedRelease?.namespace ?? namespace, password };
    const { host, port, objects } = redisInstance(place, platform.middleware.redis);
    const declared = requests.redis.namespace;
    result.values.redis = { host, port, password, namespaces: { [declared]: `${namespace}_${declared}` } };
    result.objects.push(...objects);
  }
  return result;
}
