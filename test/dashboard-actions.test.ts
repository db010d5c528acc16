import { beforeAll, describe, expect, test } from 'vitest';
import type { Action, Target } from '../src/dashboard/api.ts';
import { catalogFiles } from './support/catalogs.ts';
import { davit, eventually, kube, newNamespace, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { DashboardClient, placeOf, targetOf } from './support/dashboard.ts';
import { chartFiles, claim, configMap, hook, job, newRelease, secret } from './support/releases.ts';
import { member, TestStack } from './support/stacks.ts';

const base = uniqueName('base');
const intoMap = (key: string) => [
  { resource: { apiGroup: 'v1', kind: 'ConfigMap', name: 'notes' }, patch: { op: 'add', path: `/data/${key}` } },
];
const notes = {
  scope: 'Namespaced',
  dependencies: [{ name: base }],
  references: [
    { label: 'Home', url: 'https://example.com' },
    { label: 'Run', url: 'javascript:alert(1)' },
  ],
  valueDefinitions: {
    title: { type: 'text', constraints: { required: true }, targets: intoMap('title') },
    pages: { type: 'number', defaultValue: '2', constraints: { min: 1 } },
    password: { type: 'text', targets: intoMap('login') },
    pin: { type: 'text', defaultValue: 'stock sesame', metadata: { hints: ['password'] }, targets: intoMap('pin') },
  },
};

let ui: DashboardClient;
beforeAll(async () => {
  const catalog = writeFolder(
    catalogFiles({ notes: { 'v1.0.0': notes }, [base]: { 'v1.0.0': { defaultNamespace: await newNamespace() } } }),
  );
  ui = await DashboardClient.start(['--catalog', catalog]);
});

const page = (text: string) => configMap('page', { text });

async function applyAddon(namespace: string, spec: object): Promise<Target> {
  const metadata = { name: 'extra', namespace };
  const input = JSON.stringify({ apiVersion: 'davit.dev/v1alpha1', kind: 'Addon', metadata, spec });
  await succeed(davit(['apply', '-f', '-'], { input }));
  return { kind: 'Addon', ...metadata };
}

describe.concurrent('actions', () => {
  test('a rollback does what was planned, once, and outlives the page', async () => {
    const release = await newRelease();
    const pause = hook(job('pause', { script: { 'run-time': '500ms' } }), 'pre-rollback');
    for (const text of ['one', 'two']) await release.deploy([page(text), pause]);
    const own = await DashboardClient.start(['-n', release.namespace]);
    const action: Action = { action: 'rollback', target: targetOf(release), revision: 1 };
    const stale = await own.plan(action);
    expect(stale.releases).toMatchObject([
      { objects: [{ fields: [{ before: 'two', after: 'one' }] }], hooks: [{ event: 'pre-rollback' }] },
    ]);
    await release.deploy([page('three'), pause]);
    await expect(own.start(stale)).rejects.toMatchObject({ status: 409, code: 'plan-outdated' });
    expect(await release.history()).toHaveLength(3);

    const plan = await own.plan(action);
    const operation = await own.start(plan);
    own.leave();
    await eventually(async () => expect((await release.history()).at(-1)).toBe('4 deployed'));
    own.follow();
    expect(await own.ended(operation)).toMatchObject({
      state: 'succeeded',
      progress: expect.arrayContaining([expect.objectContaining({ phase: 'hook' })]),
    });
    expect(await release.live(page(''))).toMatchObject({ data: { text: 'one' } });
    await expect(own.start(plan)).rejects.toMatchObject({ code: 'plan-outdated' });
  });

  test('an uninstall keeps data, and says so', async () => {
    const release = await newRelease();
    await release.deploy([page('one'), claim('data')]);
    const plan = await ui.plan({ action: 'uninstall', target: targetOf(release) });
    expect(plan.releases[0]?.objects.map(({ action, ref }) => `${action} ${ref.name}`).sort()).toEqual([
      'delete page',
      'keep data',
    ]);
    expect(await release.live(page(''))).toBeDefined();
    expect((await ui.run(plan)).outcome?.join()).toContain('Kept PersistentVolumeClaim');
    expect([await release.live(page('')), (await release.live(claim('data')))?.kind]).toEqual([
      undefined,
      'PersistentVolumeClaim',
    ]);
  });

  test('a Stack from a file is rolled back and uninstalled without that file', async () => {
    const stack = await TestStack.create();
    const target: Target = { kind: 'Stack', ...placeOf(stack) };
    const roll = (text: string) => stack.apply([member('db', text), member('web', text, { dependsOn: ['db'] })]);
    await roll('1');
    const stale = await ui.plan({ action: 'uninstall', target });
    await roll('2');
    await expect(ui.start(stale)).rejects.toMatchObject({ code: 'plan-outdated' });
    const plan = await ui.plan({ action: 'rollback', target });
    expect(plan.releases.map(({ name }) => name)).toEqual(['web', 'db']);
    await ui.run(plan);
    expect(await stack.texts()).toEqual({ db: '1', web: '1' });
    await ui.shows(`Stack/${stack.namespace}/shop`, { health: 'healthy', status: 'RolledBack' });
    await ui.run(await ui.plan({ action: 'uninstall', target: { ...target, kind: 'HelmRelease', name: 'web' } }));
    await ui.shows(`Stack/${stack.namespace}/shop`, {
      health: 'degraded',
      graph: [{ state: 'undone' }, { state: 'removed' }],
    });
    await ui.run(await ui.plan({ action: 'uninstall', target }));
    expect(await stack.heads()).toEqual({});
    await ui.drops(`Stack/${stack.namespace}/shop`);
  });

  test('an Addon from a file hides what it took from a Secret, and can be switched off and on', async () => {
    const namespace = await newNamespace();
    await kube.create({ ...secret('words', { motto: 'fair winds' }), metadata: { name: 'words', namespace } });
    const spec = {
      enabled: true,
      chart: { path: writeFolder(chartFiles([page('{{ .Values.motto }}')])) },
      valuesFrom: [{ secret: 'words', key: 'motto', targetPath: 'motto' }],
    };
    const target = await applyAddon(namespace, spec);
    await ui.shows(`Addon/${namespace}/extra`, { via: 'command', enabled: true, actions: ['disable'] });
    await kube.delete({ apiVersion: 'v1', kind: 'Secret', namespace, name: 'words' });
    const { values } = await ui.call('GET /api/release/revision', { namespace, name: 'extra', revision: 1 });
    expect([values.includes('motto'), ui.received.includes('fair winds')]).toEqual([true, false]);
    const livePage = () => kube.get({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name: 'page' });
    await expect(ui.plan({ action: 'enable', target })).rejects.toThrow('is not off');
    await ui.run(await ui.plan({ action: 'disable', target }));
    expect(await livePage()).toBeUndefined();
    await ui.shows(`Addon/${namespace}/extra`, { health: 'off', enabled: false, actions: ['enable'] });
    await ui.run(await ui.plan({ action: 'enable', target }));
    expect([(await livePage())?.data, ui.received.includes('fair winds')]).toEqual([{ text: 'fair winds' }, false]);
    await ui.shows(`Addon/${namespace}/extra`, { health: 'healthy', enabled: true, revision: 2 });
    await ui.run(await ui.plan({ action: 'disable', target }));
    await applyAddon(namespace, { ...spec, valuesFrom: [], values: { motto: 'calm' } });
    expect((await livePage())?.data).toEqual({ text: 'calm' });
  });

  test('an Addon from a file that has an install hook is left for its file to switch on', async () => {
    const namespace = await newNamespace();
    const chart = { path: writeFolder(chartFiles([page('one'), hook(configMap('setup', {}), 'pre-install')])) };
    const target = await applyAddon(namespace, { enabled: true, chart });
    await ui.shows(`Addon/${namespace}/extra`, { health: 'healthy' });
    const plan = await ui.plan({ action: 'disable', target });
    expect(plan.effects[0]).toContain('cannot be turned on again here');
    await ui.run(plan);
    await ui.drops(`Addon/${namespace}/extra`);
  });

  test('a package goes from the catalogue, through its form and its plan, into the cluster and out again', async () => {
    const namespace = await newNamespace();
    const [listing] = (await ui.call('GET /api/catalogs', {})).catalogs;
    const catalog = listing?.id ?? '';
    expect(listing?.entries.map(({ name }) => name)).toContain('notes');
    expect(await ui.call('GET /api/catalogs/entry', { catalog, name: 'notes' })).toMatchObject({
      links: [{ label: 'Home' }],
      settings: [
        { name: 'title', required: true },
        { name: 'pages', type: 'number', default: '2', min: 1 },
        { name: 'password', isSecret: true },
        { name: 'pin', isSecret: true, default: '***' },
      ],
    });
    const install = { action: 'install', catalog, entry: 'notes', namespace } as const;
    await expect(ui.plan({ ...install, settings: { pages: '0' } })).rejects.toMatchObject({
      fields: { title: 'is required', pages: 'must be at least 1' },
    });
    const plan = await ui.plan({ ...install, settings: { title: 'Log', password: 'open sesame' } });
    expect(plan.releases.map(({ action }) => action)).toEqual(['install', 'install']);
    expect(plan.releases[1]?.objects[0]?.manifest).toContain('title: Log');
    await ui.run(plan);
    expect(await kube.get({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name: 'notes-notes' })).toMatchObject({
      data: { login: 'open sesame' },
    });
    const graph = [
      { type: 'package', label: base, state: 'ready' },
      { state: 'ready', dependsOn: [`package/${base}`] },
    ];
    const row = await ui.shows(`Package/${namespace}/notes`, { health: 'healthy', graph });
    const name = row.graph?.[1]?.label ?? '';
    await ui.run(await ui.plan({ ...install, settings: { password: 'new sesame' } }));
    expect((await ui.call('GET /api/release/revision', { namespace, name, revision: 1 })).manifest).toContain('login:');
    await ui.run(await ui.plan({ action: 'uninstall', target: row }));
    await ui.drops(`Package/davit-packages/${base}`);
    expect(ui.received.match(/.{20}sesame/g)).toBeNull();
  });
});
