// Clusters hold Secrets like these for years. A fixture is never regenerated: a new format gets a file of its own.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { catalogFiles } from './support/catalogs.ts';
import { davit, helm, kube, newNamespace, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { member, TestStack } from './support/stacks.ts';

/** Puts a fixture's Secrets in place of any of the same name. `change` edits its text first. */
async function restore(fixture: string, namespace: string, change = (text: string) => text) {
  const text = readFileSync(new URL(`fixtures/${fixture}-format-1.json`, import.meta.url), 'utf8');
  for (const { type, metadata, documents } of JSON.parse(change(text.replaceAll('fixture-namespace', namespace)))) {
    const data = Object.entries(documents).map(([key, document]) => {
      const bytes = Buffer.from(JSON.stringify(document));
      return [key, (key === 'journal' ? gzipSync(bytes) : bytes).toString('base64')];
    });
    const secret = { apiVersion: 'v1', kind: 'Secret' };
    await kube.delete({ ...secret, namespace, name: metadata.name });
    await kube.create({ ...secret, type, metadata: { ...metadata, namespace }, data: Object.fromEntries(data) });
  }
}

const asNewer = (text: string) => text.replaceAll('"format": 1', '"format": 2');

describe.concurrent("a Stack's journal", () => {
  const members = (text) => [member('db', text), member('web', text, { dependsOn: ['db'] })];

  test('of format 1 leads out of its open rollout, and then to the good one before', async () => {
    const stack = await TestStack.create();
    for (const text of ['one', 'two', 'three']) await stack.apply(members(text));
    await restore('stack-journal', stack.namespace);
    expect(await stack.view()).toMatchObject({
      phase: 'Failed',
      rollout: 3,
      goodRollouts: [1, 2],
      members: [
        { name: 'db', phase: 'Succeeded' },
        { name: 'web', phase: 'Failed', dependsOn: ['db'] },
      ],
    });
    await stack.rollBack();
    expect(await stack.texts()).toEqual({ db: 'two', web: 'two' });
    await stack.rollBack({ rollout: 1 });
    expect(await stack.texts()).toEqual({ db: 'one', web: 'one' });
  });

  test('of a newer format is refused', async () => {
    const stack = await TestStack.create();
    await restore('stack-journal', stack.namespace, asNewer);
    await expect(stack.view()).rejects.toMatchObject({ code: 'newer-format' });
  });
});

describe.concurrent("a Package's and a Catalog's record", () => {
  test('of format 1 are enough to update the package with its settings, and to remove it', async () => {
    const namespace = await newNamespace();
    const page = { apiVersion: 'v1', kind: 'ConfigMap', namespace, name: 'notes-notes' };
    const resource = { apiGroup: 'v1', kind: 'ConfigMap', name: 'notes' };
    const title = { type: 'text', targets: [{ resource, patch: { op: 'add', path: '/data/title' } }] };
    const notes = { scope: 'Namespaced', components: [{ name: 'cache' }], valueDefinitions: { title } };
    const catalog = writeFolder(
      catalogFiles({ notes: { 'v1.0.0': notes, 'v1.1.0': notes }, cache: { 'v1.0.0': { scope: 'Namespaced' } } }),
    );
    const restoreRecords = () =>
      restore('package-records', namespace, (text) => text.replace('/fixture-catalog', catalog));
    const releases = () => succeed(helm(['list', '-q', '-n', namespace]));

    await restoreRecords();
    await succeed(davit(['update', 'notes', '-n', namespace]));
    expect((await kube.get(page))?.data).toEqual({ version: 'v1.1.0', title: 'Logbook' });
    expect(await releases()).toBe('notes-cache-manifests\nnotes-manifests\n');

    await restoreRecords();
    await succeed(davit(['remove', 'notes', '-n', namespace]));
    expect(await releases()).toBe('');
  });

  test('of a newer format are refused', async () => {
    const namespace = await newNamespace();
    await restore('package-records', namespace, asNewer);
    expect((await davit(['remove', 'notes', '-n', namespace])).stderr).toContain('was written by a newer Davit');
  });
});

test.concurrent("a Platform's record of format 1 gives an App its domain", async () => {
  const [namespace, owner] = [await newNamespace(), uniqueName('u').replaceAll('-', '')];
  await restore('platform-record', namespace);
  const spec = { owner, chart: { path: resolve(import.meta.dirname, '../examples/notes/chart') } };
  const app = { apiVersion: 'davit.dev/v1alpha1', kind: 'App', metadata: { name: 'notes', namespace }, spec };
  const file = `${writeFolder({ 'app.yaml': JSON.stringify(app) })}/app.yaml`;
  expect(await succeed(davit(['plan', '-f', file, '-o', 'json']))).toContain(`.${owner}.example.com`);
});

test.concurrent.each([
  ['package', ['remove', 'notes'], 'Delete it and apply again'],
  ['app', ['app', 'list'], 'Do not delete it'],
])('a damaged %s record comes with advice that loses nothing', async (sort, command, advice) => {
  const namespace = await newNamespace();
  const metadata = { name: `davit.${sort}.notes`, namespace, labels: { 'davit.dev/stores': sort } };
  const stringData = { record: '{"format":1,"content":{"secr' };
  await kube.create({ apiVersion: 'v1', kind: 'Secret', type: `davit.dev/${sort}`, metadata, stringData });
  const { stderr } = await davit([...command, '-n', namespace]);
  expect(stderr).toContain(`${namespace}/davit.${sort}.notes is damaged`);
  expect(stderr).toContain(advice);
});
