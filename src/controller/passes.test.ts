// Counts and orderings that a real cluster cannot be made to show on demand. The scenarios are in test/controller*.
import { expect, test, vi } from 'vitest';
import { ApiError } from '../kube/errors.ts';
import { objectKey, refOf } from '../kube/refs.ts';
import { converge } from './converge.ts';
import { findBlocker, findHolders } from './dependencies.ts';
import { Registry } from './registry.ts';

const kind = {
  selection: {},
  finalizers: ['ours'],
  isDependency: true,
  declare: ({ spec }) => ({ dependsOn: spec.dependsOn }),
  userOf: ({ metadata }) => metadata.namespace,
};

/** A registry that is fed by hand. Resources are named `namespace/name`. */
function world() {
  const queued = [];
  let onEvent;
  const kube = { watch: async (_, options) => ({ onEvent } = options), get: vi.fn(), patch: vi.fn() };
  const trigger = { follow: vi.fn(), add: vi.fn(), pause: () => {} };
  const context = {
    kube,
    settings: { longestRetryMs: 1000 },
    queue: { add: (key) => queued.push(key), addAfter: () => {}, forget: () => {} },
    triggers: { create: () => trigger },
    tenants: { as: (_, work) => work({ kube, read: kube.get }) },
    freshenDiscovery: async () => {},
  };
  const registry = new Registry(context);
  void registry.watch(kind);
  const objectOf = (id, dependsOn = [], more = {}) => {
    const [namespace, name] = id.split('/');
    const metadata = { namespace, name, uid: id, generation: 1, finalizers: ['ours'], ...more };
    return { apiVersion: 'a.test/v1', kind: 'Thing', metadata, spec: { dependsOn } };
  };
  const keyOf = (id) => objectKey(refOf(objectOf(id)));
  const subjectOf = (id) => registry.get(keyOf(id)).subject;
  return {
    context,
    registry,
    kube,
    trigger,
    keyOf,
    subjectOf,
    put: (...what) => onEvent({ type: 'modified', object: objectOf(...what) }),
    remove: (id) => onEvent({ type: 'deleted', object: objectOf(id) }),
    blockerOf: (id) => findBlocker(context, registry, subjectOf(id), kube),
    settle: async (id) => {
      const subject = Object.assign(subjectOf(id), { deployAt: Number.POSITIVE_INFINITY });
      subject.status.deployedGeneration = 1;
      await subject.report(subject.object, undefined);
      registry.announce(id);
    },
    /** What has been queued since the last call. */
    woken: () => queued.splice(0),
  };
}

async function blockedChain(length) {
  const it = world();
  const ids = Array.from({ length }, (_, index) => `a/${index}`);
  for (const [index, id] of ids.entries()) it.put(id, ids.slice(Math.max(0, index - 1), index));
  for (const id of ids.slice(1)) expect((await it.blockerOf(id)).reason).toBe('DependencyNotReady');
  it.woken();
  return { ...it, ids };
}

test('each step of a chain wakes only the next, and a report of progress wakes nothing', async () => {
  const { ids, put, settle, woken, keyOf, blockerOf } = await blockedChain(20);
  put(ids[0]);
  expect(woken()).toEqual([]);
  for (const [index, id] of ids.slice(1).entries()) {
    await settle(ids[index]);
    expect(woken()).toEqual([keyOf(id)]);
    expect(await blockerOf(id)).toBeUndefined();
  }
});

test('a cycle that closes or opens far down wakes all that wait above it', async () => {
  const { ids, put, woken, keyOf, blockerOf } = await blockedChain(5);
  put(ids[0], [ids[4]], { generation: 2 });
  expect(new Set(woken())).toEqual(new Set(ids.map(keyOf)));
  for (const id of ids) expect((await blockerOf(id)).reason).toBe('DependencyCycle');
  put(ids[0], [], { generation: 3 });
  expect(new Set(woken())).toEqual(new Set(ids.map(keyOf)));
});

test('a resource that is deleted during its pass is not left waiting', async () => {
  const { put, remove, blockerOf, woken } = world();
  put('a/web', ['b/db']);
  const blocked = blockerOf('a/web');
  remove('a/web');
  await blocked;
  woken();
  put('b/db');
  expect(woken()).toHaveLength(1);
});

test("holders cost one read for each account, and one's finalizer wakes the held", async () => {
  const { context, registry, kube, put, subjectOf, woken, keyOf } = world();
  put('a/db');
  for (let index = 0; index < 30; index++) put(`${'abc'[index % 3]}/${index}`, ['a/db']);
  kube.get.mockRejectedValueOnce(new ApiError('get', { code: 403, message: 'no' }));
  const holders = await findHolders(context, registry, subjectOf('a/db'));
  expect(holders.map(({ namespace }) => namespace).join('')).toBe('ac'.repeat(10));
  expect(kube.get).toHaveBeenCalledTimes(2);
  woken();
  put('a/0', ['a/db'], { finalizers: undefined });
  expect(woken()).toEqual([keyOf('a/db')]);
});

test("dependants share a look at their dependency's values, unless they changed after it", async () => {
  const { kube, trigger, put, settle, subjectOf, blockerOf } = world();
  const ids = ['a/1', 'a/2', 'a/3'];
  put('a/db');
  for (const id of ids) put(id, ['a/db']);
  await settle('a/db');
  for (const name of ['one', 'two']) subjectOf('a/db').inputs.addData({ ref: { name } });
  expect([trigger.follow.mock.calls.length, trigger.add.mock.calls.length]).toEqual([1, 1]);
  await Promise.all(ids.map(blockerOf));
  expect(kube.get).toHaveBeenCalledTimes(2);
  put('a/1', ['a/db'], { generation: 2 });
  await blockerOf('a/1');
  expect(kube.get).toHaveBeenCalledTimes(4);
});

test('a change that comes just as a deploy ends is still deployed', async () => {
  const { context, registry, put, subjectOf } = world();
  put('a/web');
  const subject = Object.assign(subjectOf('a/web'), { pass: new AbortController() });
  const recordedNodes = async () => {
    put('a/web', [], { generation: 2 });
    return [];
  };
  const expand = () => ({ apply: async () => ({ releases: [] }), recordedNodes });
  const pass = { context, registry, subject, object: subject.object, session: {}, signal: subject.pass.signal };
  await expect(converge(pass, { dependsOn: [], expand })).rejects.toThrow('aborted');
  expect(subject.deployAt).toBeLessThanOrEqual(performance.now());
});

test('a finalizer stays if the resource was edited before its removal landed', async () => {
  const { kube, put, subjectOf } = world();
  put('a/web');
  const subject = subjectOf('a/web');
  kube.patch.mockRejectedValueOnce(new ApiError('patch', { code: 409 }));
  kube.get.mockResolvedValue({ metadata: { ...subject.object.metadata, generation: 2 } });
  expect(await subject.setFinalizer(false)).toBe(false);
  expect(kube.patch).toHaveBeenCalledTimes(1);
});

test('after a write of status that may have landed, the earlier status is written again', async () => {
  const { kube, put, subjectOf } = world();
  put('a/web');
  const subject = subjectOf('a/web');
  const report = (message) => subject.report(subject.object, { reason: 'Failed', message, outlook: 'retrying' });
  await report('first');
  kube.patch.mockRejectedValueOnce(new Error('the reply was lost'));
  await expect(report('second')).rejects.toThrow('lost');
  await report('first');
  expect(kube.patch).toHaveBeenCalledTimes(3);
});
