import type { AppManifest, MiddlewareRequests, MiddlewareType } from '../../src/kinds/app/manifest/types.ts';
import { middlewareProvisioner } from '../../src/kinds/app/middleware/provisioner.ts';
import { middlewareOf } from '../../src/kinds/app/middleware/request.ts';
import type { AppIdentity } from '../../src/kinds/app/names.ts';
import type { AppSecrets, ProvisionContext, ProvisionPlan } from '../../src/kinds/app/provision.ts';
import type { References } from '../../src/kinds/references.ts';
import type { Kube } from '../../src/kube/types.ts';
import { platformResource } from '../../src/spec/platform.ts';

export function memorySecrets(stored = new Map<string, string>()): AppSecrets {
  return {
    get: (key) => stored.get(key),
    once: (key, generate) => stored.set(key, stored.get(key) ?? generate()).get(key) as string,
  };
}

export function platformWith(middleware: object, domain = 'example.test') {
  const metadata = { name: 'default' };
  const spec = { domain, admins: ['alice'], middleware };
  return platformResource.parse({ apiVersion: 'davit.dev/v1alpha1', kind: 'Platform', metadata, spec }).spec;
}

export function identityFor(name: string, owner: string, namespace = `${name}-${owner}`): AppIdentity {
  const releases = [{ name, namespace, shared: namespace.endsWith('-shared') }];
  return { name, rawName: name, owner, appId: '', zone: '', namespace, releases, hosts: {}, sharedHosts: {} };
}

/** The key under which each type's values give the real names. */
export const storesKey = {
  postgres: 'databases',
  mysql: 'databases',
  mariadb: 'databases',
  mongodb: 'databases',
  minio: 'buckets',
  rabbitmq: 'vhosts',
  elasticsearch: 'indexes',
  nats: 'subjects',
  redis: 'namespaces',
} as const;

/** A manifest's `middleware` with one type. Each store is a name, or an object with more of its fields. */
export function requestFor(type: MiddlewareType, stores: (string | object)[], more: object = {}): MiddlewareRequests {
  const usual = { extensions: [], scripts: [], distributed: false, permission: { pub: true, sub: true }, export: [] };
  const listed = stores.map((store) => ({ ...usual, ...(typeof store === 'string' ? { name: store } : store) }));
  return { [type]: { username: 'app', namespace: 'db0', refs: [], [storesKey[type]]: listed, ...more } };
}

export interface Setting {
  kube: Kube;
  namespace: string;
  platform: ReturnType<typeof platformWith>;
  references?: Partial<References>;
  signal?: AbortSignal;
}

/** One app's use of one server, driven as an App's lifecycle drives it. */
export function appOn(
  setting: Setting,
  identity: AppIdentity,
  middleware: AppManifest['middleware'],
  secrets = memorySecrets(),
) {
  const { kube, namespace, platform, signal } = setting;
  const {
    values,
    provisions: [provision],
  } = middlewareOf({ manifest: { middleware }, identity, platform, secrets });
  if (!provision) throw new Error('the manifest asks for no server');
  const { type } = provision.spec;
  const references = { namespace, read: (ref) => kube.get(ref), ...setting.references } as References;
  const context: ProvisionContext = {
    platform,
    references,
    kube,
    secrets,
    signal,
    keep: () => Promise.reject(new Error('unused')),
    warn: () => {},
  };
  const given = values[type] as { host: string; port: number; username: string; password: string } & Record<
    string,
    unknown
  >;
  const check = () => middlewareProvisioner.check(provision, context);
  const ensure = (plan: ProvisionPlan) => middlewareProvisioner.ensure(provision, context, plan);
  return {
    given,
    secrets,
    real: (declared: string): string => (given[storesKey[type]] as Record<string, string>)[declared] ?? '',
    check,
    ensure,
    async install(): Promise<ProvisionPlan> {
      const plan = await check();
      await ensure(plan);
      return plan;
    },
    undo: (created: string[]) => middlewareProvisioner.undo(provision, context, created),
    remove: (deleteData = false) => middlewareProvisioner.remove(provision, context, { deleteData }),
  };
}
