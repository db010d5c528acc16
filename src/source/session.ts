import type { Environment } from '../base/directories.ts';
import { DavitError } from '../base/error.ts';
import type { Access } from './access.ts';
import type { Cache, CacheEntry, CacheKey } from './cache.ts';
import { sha256 } from './digest.ts';
import { bodyOf, type HttpClient, type HttpRequest } from './http.ts';
import type { RegistryLogin } from './registry/logins.ts';
import type { SharedWork } from './shared-work.ts';

/** What one load of a remote source works with. */
export interface Session {
  env: Environment;
  forTenants: boolean;
  http: HttpClient;
  cache: Cache;
  /** Summaries of repository indexes. */
  indexes: SharedWork<Buffer>;
  /** Passes on what a registry warns of. */
  warn(text: string): void;
  findLogin(host: string): Promise<RegistryLogin>;
  signal: AbortSignal;
}

/** What was fetched with some credentials can be found again only with the same. */
export function cacheKey(access: Access, ...parts: string[]): CacheKey {
  return [sha256(JSON.stringify(access)), ...parts];
}

/** Whether the source gave no answer at all. A refusal is an answer, and the cache must not overrule it. */
function isUnreachable(error: unknown): boolean {
  return error instanceof DavitError && error.code === 'source-unreachable';
}

/** Asks a source where a pinned version points, and falls back on its last answer while it cannot be reached. */
export async function rememberingPin<T>(
  cache: Cache,
  key: CacheKey,
  ask: () => Promise<T>,
  isPin: (answer: T) => boolean,
): Promise<T> {
  const last = await cache.read(key);
  try {
    const answer = await ask();
    const data = Buffer.from(JSON.stringify(answer));
    if (isPin(answer) && !last?.data.equals(data)) await cache.write(key, data);
    return answer;
  } catch (error) {
    if (last && isUnreachable(error)) return JSON.parse(last.data.toString());
    throw error;
  }
}

/** For content that cannot change, since its key holds a digest. */
export async function fetchOnce(cache: Cache, key: CacheKey, fetch: () => Promise<Buffer>): Promise<Buffer> {
  const known = await cache.read(key);
  if (known) return known.data;
  const data = await fetch();
  await cache.write(key, data);
  return data;
}

interface Revalidation extends Omit<HttpRequest, 'signal'> {
  /** Turns the body into what is kept. */
  reduce?: (body: Buffer) => Promise<Buffer>;
  /** Tells apart what different readers keep of one URL. */
  keptAs?: string;
  /** Whether the last copy will do while the server cannot be reached. */
  offline: boolean;
}

function conditions(known: CacheEntry | undefined): Record<string, string | undefined> {
  return known?.notes.etag ? { 'if-none-match': known.notes.etag } : { 'if-modified-since': known?.notes.modified };
}

/** Fetches a URL unless the server says that the cached copy is still good. */
export async function revalidate({ cache, http, signal }: Session, request: Revalidation): Promise<Buffer> {
  const key = cacheKey(request.access, request.keptAs ?? 'url', request.url.href);
  const known = await cache.read(key);
  try {
    const reply = await http({ ...request, headers: { ...request.headers, ...conditions(known) }, signal });
    if (known && reply.status === 304) return known.data;
    const data = await (request.reduce?.(bodyOf(reply)) ?? bodyOf(reply));
    const { etag, 'last-modified': modified, date } = reply.headers;
    // A file written in the second of the reply can be written again under the same date.
    const settled = Date.parse(date ?? '') - Date.parse(modified ?? '') > 1000;
    await cache.write(key, data, { etag, modified: settled ? modified : undefined });
    return data;
  } catch (error) {
    if (known && request.offline && isUnreachable(error)) return known.data;
    throw error;
  }
}
