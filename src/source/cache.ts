import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sha256 } from './digest.ts';

export type CacheKey = readonly string[];

export interface CacheEntry {
  data: Buffer;
  notes: Record<string, string | undefined>;
}

/**
 * Contents are stored once, under their digest, but can be reached only through a key. A key names the source and the
 * credentials that fetched it, so knowing a private chart's digest is not enough to read it.
 */
export interface Cache {
  read(key: CacheKey): Promise<CacheEntry | undefined>;
  write(key: CacheKey, data: Buffer, notes?: CacheEntry['notes']): Promise<void>;
}

const pruneEveryMs = 3_600_000;
const diskBlock = 4096;

/** A damaged entry is a miss, and a folder that cannot be written only makes loads slower. */
export function openCache(folder: string, maxBytes = 2 ** 30): Cache {
  const keyFile = (key: CacheKey): string => join(folder, `key-${sha256(JSON.stringify(key))}`);
  const blobFile = (digest: string): string => join(folder, `sha256-${digest}`);
  const prunedFile = join(folder, 'pruned');

  /** Other processes see the old file or the new one, never a part. */
  async function replace(file: string, data: Buffer | string): Promise<void> {
    const partial = join(folder, `partial-${randomUUID()}`);
    try {
      await writeFile(partial, data, { mode: 0o600 });
      await rename(partial, file);
    } finally {
      await rm(partial, { force: true });
    }
  }

  async function pruneLeastRecentlyUsed(): Promise<void> {
    const last = await stat(prunedFile).catch(() => undefined);
    if (last && Date.now() - last.mtimeMs < pruneEveryMs) return;
    await replace(prunedFile, '');
    const files = [];
    for (const name of await readdir(folder)) {
      const facts = await stat(join(folder, name)).catch(() => undefined);
      if (facts) files.push({ name, size: Math.max(facts.size, diskBlock), usedAt: facts.mtimeMs });
    }
    let kept = 0;
    for (const { name, size } of files.sort((a, b) => b.usedAt - a.usedAt)) {
      kept += size;
      if (kept > maxBytes) await rm(join(folder, name), { force: true });
    }
  }

  return {
    async read(key) {
      try {
        const { digest, notes } = JSON.parse(await readFile(keyFile(key), 'utf8'));
        const data = await readFile(blobFile(digest));
        if (sha256(data) !== digest) return undefined;
        const now = new Date();
        await Promise.allSettled([keyFile(key), blobFile(digest)].map((file) => utimes(file, now, now)));
        return { data, notes: { ...notes } };
      } catch {
        return undefined;
      }
    },
    async write(key, data, notes = {}) {
      try {
        await mkdir(folder, { recursive: true, mode: 0o700 });
        const digest = sha256(data);
        await replace(blobFile(digest), data);
        await replace(keyFile(key), JSON.stringify({ digest, notes }));
        await pruneLeastRecentlyUsed();
      } catch {
        // The caller holds the data, which is all that this load needs.
      }
    },
  };
}
