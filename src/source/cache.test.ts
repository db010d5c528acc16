import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testFolder } from '../../test/support/chart-servers.ts';
import { openCache } from './cache.ts';

test('over its size, the cache drops what was used least recently', async () => {
  const folder = testFolder();
  const cache = openCache(folder, 250_000);
  const write = (name) => cache.write([name], Buffer.alloc(100_000, name));
  await write('a');
  await write('b');
  for (const name of readdirSync(folder)) utimesSync(join(folder, name), 1000, 1000);
  await cache.read(['a']);
  await write('c');
  const kept = await Promise.all(
    ['a', 'b', 'c'].map(async (name) => (await cache.read([name]))?.data.toString('utf8', 0, 1)),
  );
  expect(kept).toEqual(['a', undefined, 'c']);
});
