import { expect, test } from 'vitest';
import { noteUse } from './attempt.ts';

test.each([
  ['does not run', async () => ({ items: [] }), undefined],
  ['cannot be looked at', () => Promise.reject(new Error('the server is away')), true],
])('whether the install of a dead run keeps its data if it %s', async (_, list, keepsData) => {
  const manifest = { entrances: [{ name: 'web', host: 'notes', port: 80 }] };
  const target = { manifest, identity: { namespace: 'notes-alice' }, releases: [] };
  const attempt = { startedAt: new Date().toISOString(), target };
  await noteUse({ record: { attempt }, timeoutMs: 60_000, session: { kube: { list } } });
  expect(attempt.keepsData).toBe(keepsData);
});
