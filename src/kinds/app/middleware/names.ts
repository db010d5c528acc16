import { sha256 } from '../../../source/digest.ts';
import { serverKinds } from './servers.ts';
import type { ServerType } from './types.ts';

// Olares joins its names with "-" or "_", which an owner's name and a declared name may hold too. Its name is used where
// it can be read in only one way and fits. Any other starts with a digest, a shape that no plain name may take.

/** Whose the names are. */
export interface Holder {
  app: string;
  owner: string;
  namespace: string;
}

const word = /^[a-z\d]+$/;
const startsWithDigest = /^x0[a-z\d]{12}(?:[-_]|$)/;
const systemNamespace = /^user-(?:space|system)-/;

export function digestOf(...parts: string[]): string {
  const hex = sha256(JSON.stringify(parts));
  return `x0${BigInt(`0x${hex}`).toString(36).slice(-12)}`;
}

/** Every server takes this as it is. */
function digestName(parts: string[], readable: string, separator: string): string {
  const tail = readable
    .toLowerCase()
    .replace(/[^a-z\d]/g, '')
    .slice(0, 17);
  return tail ? `${digestOf(...parts)}${separator}${tail}` : digestOf(...parts);
}

const spelt = (type: ServerType, name: string): string => (type === 'postgres' ? name.replaceAll('-', '_') : name);

export function accountName(type: ServerType, { app, owner, namespace }: Holder, declared: string): string {
  const user = declared || app;
  const plain = spelt(type, type === 'nats' ? `${user}-${namespace}` : `${user}-${owner}-${app}`);
  const isPlain =
    word.test(owner) &&
    /^[a-z][a-z\d_-]*$/.test(user) &&
    (type !== 'nats' || namespace.split('-').length === 2) &&
    !plain.startsWith('pg_') &&
    !startsWithDigest.test(plain) &&
    plain.length <= serverKinds[type].longestAccount;
  return isPlain ? plain : spelt(type, digestName(['account', app, owner], `${app}${owner}`, '-'));
}

/** What the app's stores start with. For buckets, indexes and subjects, no other app's do. */
export function stemOf(type: ServerType, { app, owner, namespace }: Holder): string {
  // All of an owner's apps may be in such a namespace.
  const isSystem = systemNamespace.test(namespace);
  if (type === 'nats') return isSystem ? `${namespace}-${app}` : namespace;
  const isPlain = isSystem
    ? namespace.split('-').length === 3 && type !== 'minio' && type !== 'elasticsearch'
    : namespace.split('-').length === 2 && !namespace.startsWith('user-') && !startsWithDigest.test(namespace);
  return isPlain && namespace.length < 60
    ? namespace
    : digestName(['stem', namespace, isSystem ? app : ''], `${app}${owner}`, '-');
}

export function storeName(type: ServerType, holder: Holder, declared: string): string {
  const { noun, plainName, longestStore } = serverKinds[type];
  const stem = stemOf(type, holder);
  const plain = spelt(type, `${stem}${type === 'nats' ? '.' : noun === 'database' ? '_' : '-'}${declared}`);
  // MySQL stores a grant with each "_" escaped, in a column no wider than a name.
  const length = type === 'mysql' || type === 'mariadb' ? plain.replaceAll('_', '\\_').length : plain.length;
  if (plainName.test(declared) && length <= longestStore) return plain;
  const name = spelt(type, digestName(['store', stem, declared], declared, '-'));
  return type === 'nats' ? `${stem}.${name}` : name;
}
