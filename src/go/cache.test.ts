import { expect, test } from 'vitest';
import { TextCache } from './cache.ts';

test('a cache keeps what is in use, and no more than its capacity', () => {
  const cache = new TextCache(100);
  const keys = Array.from({ length: 200 }, (_, index) => String(index));
  cache.keep('busy', 'first', 10);
  for (const key of keys) {
    cache.keep(key, key, 10);
    cache.keep('busy', cache.get('busy') ?? 'made again', 10);
  }
  cache.keep('huge', 'huge', 1000);
  expect(cache.get('busy')).toBe('first');
  expect(cache.get('huge')).toBeUndefined();
  expect(keys.filter((key) => cache.get(key)).length).toBeLessThanOrEqual(10);
});
