import { beforeAll, expect, test } from 'vitest';
import type { Action, Kind, Target } from '../src/dashboard/api.ts';
import { apiVersion } from '../src/spec/fields.ts';
import { AppTrial, trialChart } from './support/app-trials.ts';
import { under } from './support/chart-builder.ts';
import { chartArchive, startServer } from './support/chart-servers.ts';
import { writeFolder } from './support/cluster.ts';
import { demoChart, shareController, Tenant } from './support/controller.ts';
import { DashboardClient } from './support/dashboard.ts';

const root = writeFolder({ ...demoChart, ...under('notes', trialChart()) });
const { shard, home } = await shareController(root);
const chart = { path: 'demo' };

let ui: DashboardClient;
beforeAll(async () => {
  ui = await DashboardClient.start([]);
});

const act = async (action: Action) => ui.run(await ui.plan(action));
const targetIn = ({ namespace }: Tenant, kind: Kind, name: string): Target => ({ kind, namespace, name });

test.concurrent('a Release is reconciled, suspended, rolled back, resumed and uninstalled, with one manager throughout', async () => {
  const tenant = await Tenant.create(shard);
  const [target, release] = [targetIn(tenant, 'Release', 'web'), targetIn(tenant, 'HelmRelease', 'web')];
  const [id, releaseId] = [`Release/${tenant.namespace}/web`, `HelmRelease/${tenant.namespace}/web`];
  for (const text of ['one', 'two']) {
    await tenant.release('web', { chart, values: { text } });
    await tenant.ready('web');
  }
  await ui.shows(id, { via: 'controller', health: 'healthy', revision: 2, releases: [releaseId] });
  await ui.shows(releaseId, { manager: target, actions: [] });
  await expect(ui.plan({ action: 'rollback', target: release })).rejects.toMatchObject({
    status: 409,
    code: 'managed-elsewhere',
  });
  expect(await ui.call('GET /api/release/drift', { namespace: tenant.namespace, name: 'web' })).toEqual({
    objects: [],
  });
  expect((await act({ action: 'reconcile', target })).outcome?.[0]).toContain('Revision 2');

  const stale = await ui.plan({ action: 'uninstall', target });
  await act({ action: 'suspend', target });
  await expect(ui.start(stale)).rejects.toMatchObject({ status: 409 });
  await ui.shows(id, { health: 'suspended', actions: ['resume'] });
  await ui.shows(releaseId, { actions: ['rollback', 'uninstall'] });
  await act({ action: 'rollback', target: release });
  expect(await tenant.text('web')).toBe('one');
  await act({ action: 'resume', target });
  expect(await tenant.text('web')).toBe('two');

  const plan = await ui.plan({ action: 'uninstall', target });
  expect(plan.releases).toMatchObject([{ action: 'uninstall', objects: [{ action: 'delete' }] }]);
  await ui.run(plan);
  expect([await tenant.get('Release', 'web'), await tenant.text('web')]).toEqual([undefined, undefined]);
});

test.concurrent('an App is stopped and started through its resource', async () => {
  const [tenant, trial] = [new Tenant(home, shard), new AppTrial(home)];
  const name = trial.owner;
  await tenant.put('Platform', name, { apiVersion, spec: trial.platformSpec() });
  await tenant.put('App', name, { apiVersion, spec: { owner: trial.owner, platform: name, chart: { path: 'notes' } } });
  const id = `App/${home}/${name}`;
  const target = await ui.shows(id, { health: 'healthy', actions: expect.arrayContaining(['stop']) });
  await act({ action: 'stop', target });
  await ui.shows(id, { health: 'off', status: 'Stopped', actions: expect.arrayContaining(['start']) });
  expect(await trial.replicas()).toBe(0);
  await act({ action: 'start', target });
  expect(await trial.replicas()).toBe(1);
});

test.concurrent("an Addon's switch moves both ways", async () => {
  const tenant = await Tenant.create(shard);
  const [target, id] = [targetIn(tenant, 'Addon', 'extra'), `Addon/${tenant.namespace}/extra`];
  await tenant.put('Addon', 'extra', { spec: { chart, description: 'More' } });
  await ui.shows(id, { health: 'off', enabled: false, description: 'More' });
  await act({ action: 'enable', target });
  expect(await tenant.text('extra')).toBe('one');
  await ui.shows(id, { health: 'healthy', enabled: true });
  const plan = await ui.plan({ action: 'disable', target });
  expect(plan).toMatchObject({ isDestructive: true, releases: [{ action: 'uninstall' }] });
  await ui.run(plan);
  expect(await tenant.text('extra')).toBeUndefined();
});

test("the plan for a resource shows the controller's work, and reads no file that the resource names", async () => {
  const tenant = await Tenant.create(shard);
  const server = await startServer();
  server.paths.set(
    '/demo.tgz',
    await chartArchive('demo', '1.0.0', { 'templates/all.yaml': demoChart['demo/templates/all.yaml'] }),
  );
  await tenant.release('remote', { chart: { url: `${server.url}/demo.tgz` }, suspend: true, values: { text: 'soon' } });
  const plan = await ui.plan({ action: 'resume', target: targetIn(tenant, 'Release', 'remote') });
  expect(plan.releases).toMatchObject([
    { action: 'install', objects: [{ manifest: expect.stringContaining('text: soon') }] },
  ]);

  await tenant.release('local', { chart: { path: `${root}/demo` }, suspend: true });
  const refused = await ui.plan({ action: 'resume', target: targetIn(tenant, 'Release', 'local') });
  expect(refused).toMatchObject({
    releases: [],
    effects: [expect.any(String), expect.stringContaining('does not read')],
  });
});
