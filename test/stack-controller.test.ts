import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { bookshop, bookshopOrder } from './support/bookshop.ts';
import { under } from './support/chart-builder.ts';
import { davit, eventually, helm, kube, newNamespace, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { demoChart, installCrds, startController, Tenant } from './support/controller.ts';
import { broken, member, TestStack } from './support/stacks.ts';

const shard = uniqueName('shard');
const root = writeFolder({ ...demoChart, ...under('bookshop', bookshop) });
const demo = (name, text, fields = {}) => member(name, text, { chart: { path: 'demo' }, ...fields });
const pair = (text, values = {}) => [demo('db', text), demo('web', text, { dependsOn: ['db'], values })];
let controller;

beforeAll(async () => {
  const [home] = await Promise.all([newNamespace('home'), installCrds()]);
  controller = startController(['--shard', shard, '--chart-root', root, '--controller-namespace', home]);
  await controller.logged('reconciling');
});

afterAll(() => controller.stop());

async function newStack() {
  const tenant = await Tenant.create(shard);
  return {
    tenant,
    stack: new TestStack(tenant.namespace),
    put: (releases) => tenant.put('Stack', 'shop', { spec: { releases } }),
    until: (condition) => tenant.until('shop', condition, 'Ready', 'Stack'),
    remove: async () => {
      await kube.delete(tenant.ref('Stack', 'shop'));
      await tenant.gone('Stack', 'shop');
    },
  };
}

describe.concurrent('a Stack under the controller', () => {
  it('is never ready during or after an undo, and says which member failed and why', async () => {
    const { tenant, stack, put, until } = await newStack();
    await put(pair('one'));
    await until({ status: 'True' });
    expect((await davit(['rollback', 'stack/shop', '1', '-n', tenant.namespace])).stdout).toContain('already');
    const seen = [];
    const stop = new AbortController();
    const { metadata } = await put(pair('two', broken));
    const onEvent = ({ object }) => seen.push(object.status);
    const watch = kube.watch(tenant.ref('Stack', ''), {
      signal: stop.signal,
      from: metadata.resourceVersion,
      onList() {},
      onEvent,
    });
    const { status } = await until({
      reason: 'RolledBack',
      message: expect.stringMatching(/member web failed: the post-upgrade hook/),
    });
    stop.abort();
    await watch;
    expect(seen.filter((one) => one.observedGeneration === 2 && one.conditions[0].status === 'True')).toEqual([]);
    expect(status).toMatchObject({
      phase: 'RolledBack',
      lastGoodGeneration: 1,
      members: [{ phase: 'RolledBack' }, { phase: 'Failed' }],
    });
    expect(status.conditions.map(({ type }) => type)).toContain('Stalled');
    expect(await stack.texts()).toEqual({ db: 'one', web: 'one' });
    await eventually(async () => expect((await tenant.events()).map(({ reason }) => reason)).toContain('RollingBack'));

    await put(pair('three'));
    expect((await until({ status: 'True' })).status).toMatchObject({ phase: 'Succeeded', lastGoodGeneration: 3 });
    expect((await davit(['rollback', 'stack/shop', '-n', tenant.namespace])).stderr).toContain('suspend it first');
  });

  it('takes an edit in mid-rollout at once, and can still go back to before it', async () => {
    const { stack, put, until } = await newStack();
    await put(pair('one'));
    await until({ status: 'True' });
    await put([...pair('two', { web: { pod: { 'sandbox.davit.dev/never-ready': 'true' } } }), demo('added', 'two')]);
    await eventually(async () => expect(await stack.texts()).toEqual({ db: 'two', web: 'two', added: 'two' }));
    await put(pair('three', broken));
    await until({ reason: 'RolledBack' });
    expect(await stack.texts()).toEqual({ db: 'one', web: 'one' });
  });

  it("repairs a subchart's release, and is deleted whole even after an edit that has a cycle", async () => {
    const { tenant, stack, put, until, remove } = await newStack();
    const books = { name: 'books', chart: { path: 'bookshop' }, subcharts: bookshopOrder };
    await put([books]);
    expect((await until({ status: 'True' })).status.releases).toHaveLength(4);
    await tenant.edit('ConfigMap', 'reviews', { data: { text: 'defaced' } });
    await eventually(async () => expect((await stack.texts()).reviews).toBe('first reviews'));
    await put([{ ...books, dependsOn: ['books'] }]);
    await until({ reason: 'DependencyCycle' });
    await remove();
    expect((await kube.list(tenant.ref('Secret', ''))).items).toEqual([]);
    expect(await stack.texts()).toEqual({});
  });

  it('is deleted by its journal, in order, once its spec is invalid', async () => {
    const { tenant, stack, put, until, remove } = await newStack();
    const members = [...pair('one'), demo('paused', 'one')];
    await put(members);
    await until({ status: 'True' });
    await tenant.edit('ConfigMap', 'web', { metadata: { finalizers: ['example.com/hold'] } });
    await put([demo('db', 'one', { timeout: 'soon' }), demo('paused', 'one', { suspend: true })]);
    await until({ reason: 'InvalidResource' });
    const removing = remove();
    await until({ reason: 'Deleting', message: expect.stringContaining('example.com/hold') });
    expect((await stack.texts()).db).toBe('one');
    await tenant.edit('ConfigMap', 'web', { metadata: { finalizers: null } });
    await removing;
    expect(await stack.texts()).toEqual({ paused: 'one' });
    expect((await kube.list(tenant.ref('Secret', ''))).items).toMatchObject([
      { metadata: { labels: { name: 'paused' } } },
    ]);
  });

  it('is deleted by its status when its spec is invalid and its journal is gone', async () => {
    const { tenant, stack, put, until, remove } = await newStack();
    await put(pair('one'));
    await until({ status: 'True' });
    await put([demo('db', 'one', { timeout: 'soon' })]);
    await until({ reason: 'InvalidResource' });
    const [journal] = (await kube.list({ ...tenant.ref('Secret', ''), labelSelector: 'davit.dev/stack' })).items;
    await kube.delete(tenant.ref('Secret', journal.metadata.name));
    await remove();
    expect([await stack.texts(), await stack.heads()]).toEqual([{}, {}]);
  });

  it('leaves a running release alone when it is deleted without ever having landed', async () => {
    const { tenant, stack, put, until, remove } = await newStack();
    await succeed(helm(['install', 'db', `${root}/demo`, '-n', tenant.namespace, '--set', 'text=helm']));
    await put(pair('one', broken));
    await until({ reason: 'RolledBack' });
    await remove();
    expect(await stack.texts()).toEqual({ db: 'helm' });
  });
});
