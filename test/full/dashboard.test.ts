import { afterAll, expect, test } from 'vitest';
import { AppTrial, trialChart } from '../support/app-trials.ts';
import { launchBrowser } from '../support/browser.ts';
import { catalogFiles } from '../support/catalogs.ts';
import { under } from '../support/chart-builder.ts';
import { davit, eventually, helm, kube, newNamespace, succeed, writeFolder } from '../support/cluster.ts';
import { demoChart, shareController, Tenant } from '../support/controller.ts';
import { DashboardPage } from '../support/dashboard-page.ts';
import { failing, jobGate, member, TestStack } from '../support/stacks.ts';

const root = writeFolder({ ...demoChart, 'demo/templates/NOTES.txt': 'It says {{ .Values.text }}.' });
const [browser, { shard }] = await Promise.all([launchBrowser(), shareController(root)]);
afterAll(() => browser.close());

const stuck = { 'sandbox.davit.dev/never-ready': 'true' };
const crashing = { 'sandbox.davit.dev/crash-loop': 'true', 'sandbox.davit.dev/log': 'FATAL: no database' };

function deploy(namespace, name, values = {}, run = davit) {
  const input = JSON.stringify(values);
  return run(['upgrade', '--install', name, `${root}/demo`, '-n', namespace, '-f', '-'], { input });
}

/** Waits for the pod that is `stuck`, and lets it go on. */
function unstick(namespace, annotations = {}) {
  const [hold] = Object.keys(stuck);
  const pods = { apiVersion: 'v1', kind: 'Pod', namespace };
  return eventually(async () => {
    const { name } = (await kube.list(pods)).items.find(({ metadata }) => metadata.annotations?.[hold]).metadata;
    await kube.patch({ ...pods, name }, 'merge', { metadata: { annotations: { [hold]: null, ...annotations } } });
  });
}

/** A Tenant is only a short way to read a namespace here. */
async function newPlace() {
  return new Tenant(await newNamespace(), shard);
}

test('the overview fills live, puts failures first, and keeps its filters in the address', async () => {
  const namespace = await newNamespace();
  const ui = await DashboardPage.open(browser, ['-n', namespace]);
  const { page, main } = ui;
  await ui.shows(main, 'Nothing is deployed yet');
  expect(page.url()).not.toContain('token');
  await ui.audit();

  await Promise.all([
    succeed(deploy(namespace, 'api', {}, helm)),
    succeed(deploy(namespace, 'blog')),
    deploy(namespace, 'worker', { hooks: { 'post-install': failing } }),
  ]);
  await ui.lists('worker', 'api', 'blog');
  await ui.shows(main, '1 Failing', '2 Healthy', '3 items');
  await ui.audit();

  await ui.press('2 Healthy');
  await ui.lists('api', 'blog');
  await page.getByRole('searchbox').fill('BLO demo');
  await ui.lists('blog');
  await page.reload();
  await ui.lists('blog');
  await ui.follow('blog');
  await ui.shows(main, 'ConfigMap blog');
  await page.goBack();
  await ui.shows(main, '1 of 3 items');

  await succeed(davit(['uninstall', 'blog', '-n', namespace]));
  await ui.shows(main, 'Nothing matches');
  await ui.follow('Clear the filters');
  await ui.lists('worker', 'api');
});

test('a long overview comes in pages, and a large graph is drawn whole', async () => {
  const stack = await TestStack.create();
  const names = Array.from({ length: 50 }, (_, index) => `part-${index}`);
  await stack.apply(names.map((name, index) => member(name, 'one', { dependsOn: index ? [names[index >> 2]] : [] })));
  const ui = await DashboardPage.open(browser, ['-n', stack.namespace]);
  await ui.lists('shop', ...names.slice(0, 49));
  await ui.press('Next');
  await ui.lists('part-49');
  await ui.page.getByRole('combobox', { name: 'Kind' }).selectOption('Stack');
  await ui.follow('shop');
  await ui.draws(Object.fromEntries(names.map((name) => [name, 'ready'])));
  expect(await ui.page.locator('.edge').count()).toBe(49);
  await ui.audit();

  const [frame, node] = [ui.page.locator('.graph'), ui.page.locator('.node').first()];
  const { width } = await node.boundingBox();
  for (let step = 0; step < 3; step++) await ui.press('Zoom in');
  await eventually(async () => expect((await node.boundingBox()).width / width).toBeCloseTo(1.25 ** 3));
  await frame.evaluate((element) => element.scrollTo(0, 0));
  const { x, y } = await frame.boundingBox();
  await ui.page.mouse.move(x + 8, y + 108);
  await ui.page.mouse.down();
  await ui.page.mouse.move(x + 8, y + 8);
  await ui.page.mouse.up();
  await eventually(async () => expect(await frame.evaluate(({ scrollTop }) => scrollTop)).toBe(100));
  await ui.press('Fit to the width');
  await eventually(async () => expect(await frame.evaluate((one) => one.scrollWidth - one.clientWidth)).toBe(0));
});

test("a Stack's graph follows a rollout and its undo, and the Stack goes back", async () => {
  const stack = await TestStack.create();
  const members = (text, pod = {}) => [
    member('db', text),
    member('api', text, { dependsOn: ['db'], values: { web: { pod } } }),
    member('front', text, { dependsOn: ['api'], gates: [jobGate('smoke')] }),
  ];
  await stack.apply(members('one'));
  const ui = await DashboardPage.open(browser, ['-n', stack.namespace]);
  await ui.follow('shop');
  await ui.draws({ db: 'ready', api: 'ready', front: 'ready', smoke: 'ready' });

  const rollout = stack.apply(members('two', stuck));
  await ui.draws({ db: 'ready', api: 'progressing', front: 'pending', smoke: 'pending' });
  await ui.audit();
  await unstick(stack.namespace, { 'sandbox.davit.dev/pull-error': 'true' });
  await rollout;
  await ui.draws({ db: 'undone', api: 'failed', front: 'pending', smoke: 'pending' });
  await ui.shows(ui.main, 'The rollout was undone', 'api: failed');
  await ui.audit();

  await ui.page.getByRole('link', { name: /^release api: Failed.*needs db$/ }).click();
  await ui.shows(ui.main, 'Revision 2 failed, and was rolled back', 'Stack shop');

  await stack.apply(members('three'));
  await ui.follow('Stack shop');
  await ui.draws({ db: 'ready', api: 'ready', front: 'ready', smoke: 'ready' });
  await ui.press('Roll back');
  await ui.shows(ui.dialog, 'Now three After one');
  await ui.accept('Roll back');
  expect(await stack.texts()).toEqual({ db: 'one', api: 'one', front: 'one' });
});

test('a release shows its cause, values, notes, drift and differences, and goes back after a plan', async () => {
  const place = await newPlace();
  const { namespace } = place;
  for (const values of [{ text: 'one' }, { text: 'two' }, { text: 'three', web: { pod: crashing } }])
    await succeed(deploy(namespace, 'web', values));
  await place.edit('ConfigMap', 'web', { data: { text: 'edited' } });
  const ui = await DashboardPage.open(browser, ['-n', namespace]);
  const { page, main, dialog } = ui;
  await ui.follow('web');
  await ui.shows(
    page.getByRole('region', { name: 'Why Deployment web is not ready' }),
    'BackOff',
    'FATAL: no database',
  );
  await ui.shows(main, '1 of 2 ready');
  await ui.audit();

  await ui.follow('Drift');
  await ui.shows(main, 'Changed ConfigMap web', 'set by kubectl-edit', 'Live edited Wanted three');
  await ui.audit();
  await ui.follow('Notes');
  await ui.shows(main, 'It says three.');
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await main.getByRole('button', { name: /^Copy/ }).click();
  await ui.shows(main, 'Copied');
  expect(await page.evaluate(() => navigator.clipboard.readText())).toContain('It says three.');
  await ui.follow('Manifest');
  await ui.shows(main, 'kind: Deployment');
  await ui.audit();
  await ui.follow('Values');
  await page.getByRole('combobox', { name: 'Revision' }).selectOption('2');
  await ui.shows(main, 'text: two');
  await ui.audit();
  await ui.follow('History');
  await page.getByRole('combobox', { name: 'From' }).selectOption('1');
  await ui.shows(main, '- text: one', '+ text: three', 'Added Deployment');
  await ui.audit();

  await ui.press('Roll back to revision 1');
  await ui.shows(dialog, 'Now edited After one', 'Delete Deployment web');
  await ui.audit();
  expect(await place.history('web')).toHaveLength(3);

  // Someone else acts while the plan is being read.
  await succeed(deploy(namespace, 'web', { text: 'four' }));
  ui.expectedErrors = /status of 409/;
  await ui.press('Roll back', dialog);
  await ui.shows(dialog, 'The plan has changed', 'Now four After one');
  expect(await place.text('web')).toBe('four');
  await ui.accept('Roll back');
  expect(await place.text('web')).toBe('one');
  await ui.shows(main, 'Rollback to 1', 'Healthy');
  await kube.delete({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name: 'web' });
  await ui.follow('Objects');
  await ui.shows(main, 'Missing', 'Degraded');
  await ui.go('activity');
  await ui.shows(main, 'to revision 1 Succeeded');
  await ui.audit();
});

test('uninstalling lists the data that it keeps, and deletes it only once the name is typed', async () => {
  const place = await newPlace();
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const claim = (name) => ({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name }, spec });
  await Promise.all([
    succeed(deploy(place.namespace, 'kept', { extra: [claim('kept')], hooks: { 'pre-delete': stuck } })),
    succeed(deploy(place.namespace, 'lost', { extra: [claim('lost')] })),
  ]);
  const ui = await DashboardPage.open(browser, ['-n', place.namespace]);
  const { dialog } = ui;
  ui.expectedErrors = /status of 404/;

  await ui.follow('kept');
  await ui.press('Uninstall');
  await ui.shows(dialog, 'Keep PersistentVolumeClaim kept', 'Delete ConfigMap kept');
  await ui.press('Uninstall', dialog);
  await ui.press('Continue in the background', dialog);
  await unstick(place.namespace);
  await ui.shows(ui.page.locator('.toast'), 'Succeeded: Uninstall');
  await ui.follow('Go to the overview');
  expect((await place.get('PersistentVolumeClaim', 'kept')).metadata.deletionTimestamp).toBeUndefined();

  await ui.follow('lost');
  await ui.press('Uninstall');
  await dialog.getByLabel('Also delete its data').check();
  await ui.shows(dialog, 'Delete PersistentVolumeClaim lost');
  await dialog.getByLabel('Type lost to confirm').fill('los');
  await dialog.getByRole('button', { name: 'Uninstall and delete data' }).click({ force: true });
  await ui.audit();
  expect(await place.history('lost')).toEqual(['1 deployed']);
  await dialog.getByLabel('Type lost to confirm').fill('lost');
  await ui.accept('Uninstall and delete data');
  await place.gone('PersistentVolumeClaim', 'lost');
});

test('a package is found, set up in a form, planned and installed', async () => {
  const place = await newPlace();
  const setting = (name, type, more) => ({
    type,
    targets: [
      { resource: { apiGroup: 'v1', kind: 'ConfigMap', name: 'board' }, patch: { op: 'add', path: `/data/${name}` } },
    ],
    ...more,
  });
  const valueDefinitions = {
    title: setting('title', 'text', { metadata: { label: 'Title' }, constraints: { required: true } }),
    seats: setting('seats', 'number', { defaultValue: '2', constraints: { min: 1, max: 5 } }),
    open: setting('open', 'boolean', { defaultValue: 'false' }),
    size: setting('size', 'options', { options: ['small', 'large'], defaultValue: 'small' }),
  };
  const version = { scope: 'Namespaced', valueDefinitions };
  const catalog = writeFolder(
    catalogFiles({ board: { 'v1.0.0': version, 'v2.0.0': version }, other: { 'v1.0.0': {} } }),
  );
  const ui = await DashboardPage.open(browser, ['-n', place.namespace, '--catalog', catalog]);
  const { page, main, dialog } = ui;
  await ui.follow('Catalogues', page.getByRole('banner'));
  await ui.shows(main, '2 packages');
  await ui.audit();
  await page.getByRole('searchbox').fill('boa');
  await ui.shows(main, '1 package');
  await ui.follow('board');

  ui.expectedErrors = /status of 400/;
  await page.getByLabel('seats').fill('9');
  await ui.press('Show the plan');
  await ui.shows(main, 'Title is required', 'seats must be at most 5');
  await page.locator('[aria-invalid="true"]:focus').waitFor();
  await ui.audit();
  await page.getByLabel('Title').fill('Ahoy "all"');
  await page.getByLabel('seats').fill('3');
  await page.getByRole('switch', { name: 'open' }).click();
  await page.getByLabel('size').selectOption('large');
  await page.getByRole('combobox', { name: 'Version' }).selectOption('v1.0.0');
  await ui.press('Show the plan');
  await ui.shows(dialog, 'Install board v1.0.0', 'Create ConfigMap board-board');
  expect(await place.get('ConfigMap', 'board-board')).toBeUndefined();

  await ui.press('Install', dialog);
  await ui.shows(dialog, 'Done', 'board-manifests');
  await ui.audit();
  const data = { version: 'v1.0.0', title: 'Ahoy "all"', seats: '3', open: 'true', size: 'large' };
  expect(await place.get('ConfigMap', 'board-board')).toMatchObject({ data });
  await ui.follow('Go to board', dialog);
  await ui.lists('board-manifests');
  expect(await page.locator('.node[data-state="ready"]').count()).toBeGreaterThan(0);
});

test("the controller's resources are switched, suspended, resumed and reconciled", async () => {
  const tenant = await Tenant.create(shard);
  await tenant.put('Addon', 'metrics', { spec: { chart: { path: 'demo' }, description: 'Numbers' } });
  const ui = await DashboardPage.open(browser, ['-n', tenant.namespace]);
  const { page, main } = ui;
  await ui.follow('Add-ons', page.getByRole('banner'));
  await page.getByRole('switch', { name: 'metrics', checked: false }).click();
  await ui.shows(ui.dialog, 'This is the plan');
  expect((await tenant.get('Addon', 'metrics')).spec.enabled).toBeUndefined();
  await ui.accept('Turn on');
  await page.getByRole('switch', { name: 'metrics', checked: true }).waitFor();
  expect(await tenant.text('metrics')).toBe('one');
  await ui.audit();

  await ui.follow('metrics');
  await ui.press('Suspend');
  await ui.accept('Suspend');
  await ui.shows(main, 'metrics Suspended');
  await tenant.edit('ConfigMap', 'metrics', { data: { text: 'edited' } });
  await ui.press('Resume');
  await ui.accept('Resume');
  await tenant.shows('metrics', 'one');
  await ui.press('Reconcile');
  await ui.accept('Reconcile');
  await ui.shows(main, 'metrics Healthy', 'Conditions');
  await ui.audit();
});

test('an app is installed for its owner, and shows its entrances', async () => {
  const trial = new AppTrial(await newNamespace());
  await succeed(davit(['apply', ...trial.file()]));
  const market = writeFolder(under('notes', trialChart()));
  const ui = await DashboardPage.open(browser, ['-n', trial.home, '--catalog', market]);
  const { page, main } = ui;
  await ui.go('catalogues');
  await ui.follow('notes');
  ui.expectedErrors = /status of 400/;
  await ui.press('Show the plan');
  await ui.shows(main, 'Owner is required');
  await page.getByLabel('Owner').fill(trial.owner);
  await page.getByLabel('GREETING').fill('ahoy');
  await ui.press('Show the plan');
  await ui.shows(ui.dialog, 'Create Deployment notes');
  await ui.accept('Install');
  expect(await trial.running()).toBe('web:1.0.0 ahoy');

  await ui.follow('Apps', page.getByRole('banner'));
  const { entrances } = await trial.status();
  expect(await main.getByRole('link', { name: /^web/ }).getAttribute('href')).toBe(entrances[0].url);
  await ui.audit();
  await ui.follow('notes');
  await ui.draws({ [`${trial.namespace}.app`]: 'ready', notes: 'unknown' });
  for (const [button, replicas] of Object.entries({ Stop: 0, Start: 1 })) {
    await ui.press(button);
    await ui.shows(ui.dialog, `spec.replicas Now ${1 - replicas} After ${replicas}`);
    await ui.accept(button);
    expect(await trial.replicas()).toBe(replicas);
  }
});
