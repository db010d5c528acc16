import { expect, test } from 'vitest';
import { Shelves } from './catalogs.ts';

const url = 'https://charts.example.com';

test.each([
  ["the user's own namespace", 'shop', { url }, false],
  ['a folder that the user named', 'other', { path: '/named' }, false],
  ['another folder', 'other', { path: '/secret' }, true],
  ["someone else's address", 'other', { url }, true],
  ["someone else's address, with a named folder beside it", 'other', { url, path: '/named' }, true],
])("whether a Catalog is kept from the user's logins: %s", (_, namespace, location, isGuarded) => {
  const shelves = new Shelves({ env: {}, kube: { namespace: 'shop' } } as never, {} as never, [{ path: '/named' }]);
  expect(shelves.storeOf({ namespace, location } as never) === shelves.guardedStore).toBe(isGuarded);
});
