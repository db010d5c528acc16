import { createHash } from 'node:crypto';
import type { Driver, Link } from '../types.ts';
import { jsonApi } from './http.ts';

interface User {
  /** Before 3.9, a string with commas. */
  tags: string[] | string;
  password_hash: string;
  hashing_algorithm: string;
}

/** The server keeps four bytes of salt, then the digest of those and the password. */
function hasPassword({ password_hash, hashing_algorithm }: User, password: string): boolean {
  const stored = Buffer.from(password_hash, 'base64');
  const algorithm = /sha256|sha512|md5/.exec(hashing_algorithm)?.[0] ?? 'sha256';
  return createHash(algorithm).update(stored.subarray(0, 4)).update(password).digest().equals(stored.subarray(4));
}

export async function connect(link: Link<'rabbitmq'>): Promise<Driver> {
  const { account, mark } = link.claim;
  const api = await jsonApi(link);
  const userPath = `/api/users/${encodeURIComponent(account)}`;
  const vhostPath = (name: string): string => `/api/vhosts/${encodeURIComponent(name)}`;
  // A request that is cut off leaves a virtual host that never starts. It has this note until it is known to be whole.
  const draft = `${mark} (being made)`;
  return {
    async inspect() {
      const vhosts = await api.get<{ name: string; description?: string }[]>('/api/vhosts?disable_stats=true');
      if (!Array.isArray(vhosts)) throw new Error("this is not RabbitMQ's management API");
      const user = await api.get<User>(userPath);
      const permitted = (user && (await api.get<{ vhost: string }[]>(`${userPath}/permissions`))) ?? [];
      const own = vhosts
        .filter(({ description }) => description === mark || description === draft)
        .map(({ name }) => name);
      const unfinished = own.filter((name) => !permitted.some(({ vhost }) => vhost === name));
      const holdings = { own, unfinished, existing: vhosts.map(({ name }) => name) };
      if (!user) return { ...holdings, account: own.length > 0 ? 'locked' : 'absent' };
      if (!user.tags.includes(mark)) return { ...holdings, account: 'foreign' };
      return { ...holdings, account: hasPassword(user, link.password) ? 'ready' : 'outdated' };
    },
    openAccount: () => api.put(userPath, { password: link.password, tags: mark }),
    // That closes its connections too. The virtual hosts carry the mark themselves.
    lockAccount: () => api.delete(userPath),
    dropAccount: () => api.delete(userPath),
    async addStore(name, exists) {
      const isDraft = exists && (await api.get<{ description?: string }>(vhostPath(name)))?.description === draft;
      // Nobody has had rights in it, so it is empty.
      if (isDraft) await api.delete(vhostPath(name));
      if (isDraft || !exists) for (const description of [draft, mark]) await api.put(vhostPath(name), { description });
      const path = `/api/permissions/${encodeURIComponent(name)}/${encodeURIComponent(account)}`;
      await api.put(path, { configure: '.*', write: '.*', read: '.*' });
    },
    deleteStore: (name) => api.delete(vhostPath(name)),
  };
}
