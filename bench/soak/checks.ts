// What must be true of a cluster at rest. What is expected comes from the model, and not from what the controller reports.
import { messageOf } from '../../src/base/error.ts';
import { textAt, valueAt } from '../../src/base/json.ts';
import { readStatus } from '../../src/controller/status.ts';
import { describeRef, refOf } from '../../src/kube/refs.ts';
import type { KubeObject } from '../../src/kube/types.ts';
import { adminOf, postgresQuery } from '../../test/support/servers/clients.ts';
import { baseNamespace } from './charts.ts';
import { domainOf, everyPlaceOf, home, placesOf, type Slot, valuesOf } from './model.ts';
import type { Site } from './site.ts';

const rbac = 'rbac.authorization.k8s.io/v1';
const listed = {
  v1: ['ConfigMap', 'Secret', 'Service', 'ServiceAccount', 'PersistentVolumeClaim', 'Pod', 'Namespace'],
  'apps/v1': ['Deployment'],
  'networking.k8s.io/v1': ['Ingress', 'NetworkPolicy'],
  [rbac]: ['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'],
};

/** By `describeRef`, as in `ConfigMap east/db`. */
export type Snapshot = Map<string, KubeObject>;

export async function takeSnapshot({ kube }: Site, slots: Slot[]): Promise<Snapshot> {
  const types = new Map(slots.map(({ ref }) => [ref.kind, ref.apiVersion]));
  for (const [apiVersion, kinds] of Object.entries(listed)) for (const kind of kinds) types.set(kind, apiVersion);
  const lists = await Promise.all([...types].map(([kind, apiVersion]) => kube.list({ apiVersion, kind })));
  return new Map(lists.flatMap(({ items }) => items).map((object) => [describeRef(refOf(object)), object]));
}

const decoded = (secret: KubeObject | undefined, key: string): string =>
  Buffer.from(textAt(secret, 'data', key) ?? '', 'base64').toString();
const liveApps = (slots: Slot[]): Slot[] => slots.filter(({ ref, wish }) => ref.kind === 'App' && wish.exists);
const livePackages = (slots: Slot[]): string[] =>
  slots.filter(({ ref, wish }) => ref.kind === 'Package' && wish.exists).map(({ ref }) => ref.name);
const hostOf = ({ ref }: Slot, slots: Slot[]): string =>
  `.${ref.name.split('-')[1]}.${domainOf((slots.find((one) => one.ref.kind === 'Platform') as Slot).wish)}`;

/** The objects that the wishes imply, each with some of its fields by path. */
function impliedObjects(slots: Slot[]): Map<string, Record<string, unknown>> {
  const implied = new Map<string, Record<string, unknown>>();
  for (const slot of slots) {
    const { text, note, version, part, isOff } = slot.wish;
    for (const { namespace, name } of placesOf(slot)) {
      const add = (kind: string, suffix: string, fields = {}): unknown =>
        implied.set(`${kind} ${namespace}/${name}${suffix}`, fields);
      add('ConfigMap', '', { 'data.text': text, 'data.note': note, 'data.version': version });
      add('ConfigMap', `-${part}`);
      add('Secret', '');
      add('Service', '', { 'spec.selector.app': name });
      add('PersistentVolumeClaim', '-data');
      if (part === 'cache') add('PersistentVolumeClaim', '-cache');
      const replicas = isOff ? 0 : 1;
      const rolledOut = { 'status.readyReplicas': replicas || undefined, 'status.replicas': replicas || undefined };
      add('Deployment', '', { 'spec.replicas': replicas, ...rolledOut });
      if (name === 'board') add('Deployment', '-davit-redis');
    }
  }
  for (const name of livePackages(slots))
    implied.set(`ConfigMap ${home}/${name}-cache-settings`, {}).set(`ConfigMap ${baseNamespace}/settings`, {});
  return implied;
}

/** As `namespace/name`. */
function impliedReleases(slots: Slot[]): Set<string> {
  return new Set([
    ...slots.flatMap(placesOf).map(({ namespace, name }) => `${namespace}/${name}`),
    ...livePackages(slots).flatMap((name) => [`${home}/${name}-cache-manifests`, `${baseNamespace}/base-manifests`]),
    ...liveApps(slots).map(({ ref }) => `${home}/${ref.name}.app`),
  ]);
}

const releaseOfRecord = ({ metadata }: KubeObject): string | undefined =>
  metadata.labels?.owner === 'helm' ? `${metadata.namespace}/${metadata.labels.name}` : undefined;

function findUnready(live: Snapshot, slots: Slot[]): string[] {
  return slots.flatMap(({ ref, wish }) => {
    const resource = live.get(describeRef(ref));
    if (!wish.exists) return [];
    if (!resource) return `${describeRef(ref)} does not exist`;
    const ready = readStatus(resource).conditions.find(({ type }) => type === 'Ready');
    const wanted = wish.isOff ? `Unknown ${ref.kind === 'App' ? 'Stopped' : 'Disabled'}` : 'True Deployed';
    const { generation } = resource.metadata;
    if (ready?.observedGeneration === generation && `${ready?.status} ${ready?.reason}` === wanted) return [];
    return `${describeRef(ref)} at generation ${generation} is ${JSON.stringify(ready)}`;
  });
}

function findWrongObjects(live: Snapshot, slots: Slot[]): string[] {
  const wrong = [...impliedObjects(slots)].flatMap(([name, fields]) => {
    if (!live.has(name)) return `${name} is missing`;
    return Object.entries(fields).flatMap(([path, wanted]) => {
      const found = valueAt(live.get(name), ...path.split('.'));
      return found === wanted ? [] : `${name} has ${path} ${JSON.stringify(found)}, not ${JSON.stringify(wanted)}`;
    });
  });
  for (const app of liveApps(slots)) {
    const routes = [...live].filter(([name]) => name.startsWith(`Ingress ${app.ref.name}/`));
    if (routes.length !== 1 || !JSON.stringify(routes[0]?.[1].spec).includes(`${hostOf(app, slots)}"`))
      wrong.push(`${describeRef(app.ref)} has no single Ingress under ${hostOf(app, slots)}`);
  }
  return wrong;
}

/** An app that uses PostgreSQL and a login must get into both with what its Secrets hold. */
async function findLockedOut({ clients }: Site, live: Snapshot, slots: Slot[]): Promise<string[]> {
  const faults: string[] = [];
  for (const app of liveApps(slots).filter(({ ref }) => ref.name.startsWith('notes-'))) {
    const { name } = app.ref;
    const login = live.get(`Secret ${name}/oidc-secret`);
    const client = clients.get(decoded(login, 'id'));
    if (client?.client_secret !== decoded(login, 'secret') || !client.redirect_uris[0]?.includes(hostOf(app, slots)))
      faults.push(`${name} has a login client that the issuer does not have, or has for another host`);
    try {
      const access = JSON.parse(decoded(live.get(`Secret ${name}/notes`), 'postgres'));
      await postgresQuery(access, textAt(live.get(`ConfigMap ${name}/notes`), 'data', 'database') ?? '', 'SELECT 1');
    } catch (error) {
      faults.push(`${name} cannot reach its database: ${messageOf(error)}`);
    }
  }
  return faults;
}

function findUnfinishedRecords(live: Snapshot, slots: Slot[]): string[] {
  const faults: string[] = [];
  for (const [name, { metadata }] of live) {
    if (metadata.annotations?.['davit.dev/lock']) faults.push(`${name} is locked`);
    const status = metadata.labels?.owner === 'helm' ? metadata.labels.status : undefined;
    if (status && /^pending|^uninstalling/.test(status)) faults.push(`${name} is ${status}`);
  }
  for (const release of impliedReleases(slots)) {
    const history = [...live.values()]
      .filter((object) => releaseOfRecord(object) === release)
      .map(({ metadata }) => metadata.labels ?? {})
      .sort((a, b) => Number(a.version) - Number(b.version))
      .map(({ status }) => status);
    if (history.length === 0 || history.indexOf('deployed') !== history.length - 1)
      faults.push(`the revisions of ${release} are [${history.join(', ')}]`);
  }
  return faults;
}

function findStuck(live: Snapshot): string[] {
  return [...live]
    .filter(([, { metadata }]) => metadata.deletionTimestamp)
    .map(([name, object]) => `${name} is still being deleted: ${readStatus(object).conditions[0]?.message ?? ''}`);
}

/** What may be there, by name: the user's own objects, kept data, and Davit's records of what exists. */
function toleratedObjects(slots: Slot[]): Set<string> {
  const ofSlot = (slot: Slot): string[] => {
    const { ref, wish } = slot;
    const values = valuesOf(slot);
    const kept = everyPlaceOf(slot).flatMap(({ namespace, name }) => [
      ...['', '-davit-redis'].map((suffix) => `Secret ${namespace}/${name}${suffix}`),
      ...['data', 'cache', 'davit-redis'].map((suffix) => `PersistentVolumeClaim ${namespace}/${name}-${suffix}`),
      `Namespace ${namespace}`,
    ]);
    const prefix = ref.kind === 'Stack' ? 'dev.davit.stack' : `davit.${ref.kind.toLowerCase()}`;
    return [
      ...(values ? [describeRef(refOf(values))] : []),
      ...kept,
      // An App's record holds the passwords of its kept data.
      ...(wish.exists || ref.kind === 'App' ? [`Secret ${ref.namespace}/${prefix}.${ref.name}`] : []),
      ...(wish.exists ? [describeRef(ref)] : []),
    ];
  };
  return new Set([
    ...slots.flatMap(ofSlot),
    ...impliedObjects(slots).keys(),
    ...(livePackages(slots).length > 0 ? ['Secret davit-packages/davit.package.base'] : []),
    ...[baseNamespace, 'davit-packages'].map((name) => `Namespace ${name}`),
  ]);
}

function findOrphans(live: Snapshot, slots: Slot[], atStart: Snapshot): string[] {
  const [tolerated, releases] = [toleratedObjects(slots), impliedReleases(slots)];
  const stacks = slots.filter(({ ref, wish }) => ref.kind === 'Stack' && wish.exists);
  // A Stack keeps the history of a member that it has dropped, to be able to go back.
  for (const { namespace, name } of stacks.flatMap(everyPlaceOf)) releases.add(`${namespace}/${name}`);
  const isExplained = (name: string, object: KubeObject): boolean => {
    const { annotations, ownerReferences, namespace } = object.metadata;
    const isKubernetes =
      /^(ConfigMap .*\/kube-root-ca.crt|ServiceAccount .*\/default)$/.test(name) ||
      namespace === 'kube-system' ||
      ownerReferences?.[0]?.kind === 'ReplicaSet';
    const isForApp = liveApps(slots).some(
      ({ ref }) =>
        annotations?.['meta.helm.sh/release-name'] === `${ref.name}.app` ||
        name.endsWith(`davit-app.${ref.name}`) ||
        (name.startsWith('ClusterRole davit:port:') && JSON.stringify(object.metadata).includes(ref.name)),
    );
    return (
      isKubernetes ||
      isForApp ||
      atStart.has(name) ||
      tolerated.has(name) ||
      releases.has(releaseOfRecord(object) ?? '')
    );
  };
  return [...live].filter(([name, object]) => !isExplained(name, object)).map(([name]) => `${name} belongs to nothing`);
}

/** Accounts and clients that still work, though their app is gone. */
async function findStrayLogins(site: Site, live: Snapshot, slots: Slot[], admitted: string[]): Promise<string[]> {
  const names = liveApps(slots).map(({ ref }) => ref.name);
  const held = names.map((name) => decoded(live.get(`Secret ${name}/notes`), 'postgres')).join();
  const ids = names.map((name) => decoded(live.get(`Secret ${name}/oidc-secret`), 'id'));
  const query = 'SELECT rolname FROM pg_roles WHERE rolcanlogin AND NOT rolsuper';
  const roles = await postgresQuery(adminOf(site.postgres), 'postgres', query);
  return [
    ...roles
      .filter(({ rolname }) => !held.includes(`"${rolname}"`))
      .map(({ rolname }) => `the role ${rolname} is open`),
    ...[...site.clients.values()]
      .filter(
        ({ client_id, client_name }) => !ids.includes(client_id) && !admitted.some((it) => client_name.includes(it)),
      )
      .map(({ client_name }) => `the client "${client_name}" is left at the issuer`),
  ];
}

/** The faults of each check. `admitted` marks the login clients that the controller has warned of. */
export async function inspect(
  site: Site,
  slots: Slot[],
  { atStart, admitted }: { atStart: Snapshot; admitted: string[] },
): Promise<Record<string, string[]>> {
  const live = await takeSnapshot(site, slots);
  return {
    ready: findUnready(live, slots),
    objects: findWrongObjects(live, slots),
    logins: [...(await findLockedOut(site, live, slots)), ...(await findStrayLogins(site, live, slots, admitted))],
    records: findUnfinishedRecords(live, slots),
    finalizers: findStuck(live),
    orphans: findOrphans(live, slots, atStart),
  };
}
