import { DavitError } from '../../../../base/error.ts';
import { type JsonObject, mapsAt, textAt, valueAt } from '../../../../base/json.ts';
import type { Driver, Link } from '../types.ts';
import { jsonApi } from './http.ts';

/** Elasticsearch and OpenSearch share their index API, and each has a security API of its own. */
interface Dialect {
  users: string;
  roles: string;
  whoAmI: string;
  user(password: string, role: string, mark: string): JsonObject;
  role(indexes: string[], mark: string): JsonObject;
  userMark: string[];
  roleMark: string[];
  /** The role's list of index rights, and the field of each that names its indexes. */
  indexRights: [string, string];
}

const elasticsearch: Dialect = {
  users: '/_security/user',
  roles: '/_security/role',
  whoAmI: '/_security/_authenticate',
  user: (password, role, davit) => ({ password, roles: [role], enabled: true, metadata: { davit } }),
  role: (names, davit) => ({
    // Clients begin with `GET /`. The whole of `monitor` would show other apps' running queries.
    cluster: ['cluster:monitor/main', 'cluster:monitor/health'],
    indices: names.length > 0 ? [{ names, privileges: ['all'] }] : [],
    metadata: { davit },
  }),
  userMark: ['metadata', 'davit'],
  roleMark: ['metadata', 'davit'],
  indexRights: ['indices', 'names'],
};

const openSearch: Dialect = {
  users: '/_plugins/_security/api/internalusers',
  roles: '/_plugins/_security/api/roles',
  whoAmI: '/_plugins/_security/authinfo',
  user: (password, role, davit) => ({ password, opendistro_security_roles: [role], attributes: { davit } }),
  role: (patterns, mark) => ({
    description: mark,
    // Requests that span indexes need a right on the cluster as well as one on each index.
    cluster_permissions: [
      'cluster:monitor/main',
      'cluster:monitor/health',
      'cluster_composite_ops',
      'indices:data/read/scroll*',
    ],
    index_permissions: patterns.length > 0 ? [{ index_patterns: patterns, allowed_actions: ['indices_all'] }] : [],
  }),
  userMark: ['attributes', 'davit'],
  roleMark: ['description'],
  indexRights: ['index_permissions', 'index_patterns'],
};

export async function connect(link: Link<'elasticsearch'>): Promise<Driver> {
  const { account, mark } = link.claim;
  const api = await jsonApi(link);
  const dialect = textAt(await api.get('/'), 'version', 'distribution') === 'opensearch' ? openSearch : elasticsearch;
  if (await api.accepts({ username: mark, password: mark }, '/'))
    throw new DavitError('middleware-failed', 'it lets anyone in, so it cannot keep apps apart', {
      hint: 'Turn on its security features.',
    });
  const roleName = `role-${account}`;
  const userPath = `${dialect.users}/${encodeURIComponent(account)}`;
  const rolePath = `${dialect.roles}/${encodeURIComponent(roleName)}`;
  const indexPath = (name: string): string => `/${encodeURIComponent(name)}`;
  const readRole = async () => valueAt(await api.get(rolePath), roleName);
  const [rights, names] = dialect.indexRights;
  const indexesOf = (role: unknown): string[] => mapsAt(role, rights).flatMap((right) => right[names] as string[]);

  async function changeRole(change: (indexes: string[]) => string[]): Promise<void> {
    await api.put(rolePath, dialect.role([...new Set(change(indexesOf(await readRole())))], mark));
  }

  return {
    async inspect() {
      const [role, users, indexes] = await Promise.all([
        readRole(),
        api.get(userPath),
        api.get<JsonObject>('/_resolve/index/*?expand_wildcards=all'),
      ]);
      const user = valueAt(users, account);
      const namesOf = (key: string): string[] => mapsAt(indexes, key).map(({ name }) => name as string);
      const holdings = { own: indexesOf(role), existing: ['indices', 'data_streams', 'aliases'].flatMap(namesOf) };
      const isForeign =
        (role && textAt(role, ...dialect.roleMark) !== mark) || (user && textAt(user, ...dialect.userMark) !== mark);
      if (isForeign) return { ...holdings, account: 'foreign' };
      if (!user) return { ...holdings, account: role ? 'locked' : 'absent' };
      const works = role && (await api.accepts({ username: account, password: link.password }, dialect.whoAmI));
      return { ...holdings, account: works ? 'ready' : 'outdated' };
    },
    async openAccount() {
      await changeRole((indexes) => indexes);
      await api.put(userPath, dialect.user(link.password, roleName, mark));
    },
    // The role stays, and names the indexes.
    lockAccount: () => api.delete(userPath),
    async dropAccount() {
      await api.delete(userPath);
      await api.delete(rolePath);
    },
    async addStore(name, exists) {
      await changeRole((indexes) => [...indexes, name]);
      if (!exists && !name.endsWith('*')) await api.put(indexPath(name), {});
    },
    async deleteStore(name) {
      const found = await api.get(`/_resolve/index${indexPath(name)}?expand_wildcards=all`);
      const isIn = (key: string): boolean => mapsAt(found, key).some((entry) => entry.name === name);
      // An alias goes with its indexes.
      if (isIn('data_streams')) await api.delete(`/_data_stream${indexPath(name)}`);
      else if (isIn('indices')) await api.delete(indexPath(name));
    },
    revoke: (name) => changeRole((indexes) => indexes.filter((index) => index !== name)),
  };
}
