import { gunzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { davit, eventually, helm, kube, succeed, uniqueName, writeChart } from './support/cluster.ts';
import { claim, configMap, secret, widgetDefinition } from './support/releases.ts';
import { after, broken, errorOf, failing, member, TestStack, watched } from './support/stacks.ts';

const neverReady = { 'sandbox.davit.dev/never-ready': 'true' };
const chain = (text, last = {}) => [
  member('db', text),
  member('api', text, after('db')),
  member('web', text, { ...after('api'), ...last }),
];
const everywhere = (text) => ({ db: text, api: text, web: text });

/** Stops a run once a release starts to wait, as Ctrl-C or an edit under the controller does. */
function stoppingAt(name) {
  const stop = new AbortController();
  const onProgress = ({ release, phase }) => release.name === name && phase === 'waiting' && stop.abort();
  return { signal: stop.signal, onProgress };
}

describe.concurrent('going forward', () => {
  it('records the way back first, touches only what changed, and writes nothing the second time', async () => {
    const [stack, { proxy, kube }] = await Promise.all([TestStack.create(), watched()]);
    expect((await stack.apply(chain('sesame'), { kube })).steps).toEqual([
      'db installed',
      'api installed',
      'web installed',
    ]);
    expect(JSON.parse(proxy.writes()[0].body).metadata.name).toBe('dev.davit.stack.shop');
    // Each object is checked once, not once up front and again at its turn.
    expect(proxy.requests.filter(({ isDryRun }) => isDryRun)).toHaveLength(3);
    const journal = await stack.get('Secret', 'dev.davit.stack.shop');
    expect(gunzipSync(Buffer.from(journal.data.journal, 'base64')).toString()).not.toContain('sesame');

    proxy.requests.length = 0;
    expect(await stack.apply(chain('sesame'), { kube })).toMatchObject({
      status: 'succeeded',
      details: { phase: 'Succeeded' },
    });
    expect(proxy.writes()).toEqual([]);
    await stack.apply(chain('sesame').with(1, member('api', 'two', after('db'))));
    expect(await stack.heads()).toEqual({ db: '1 deployed', api: '2 deployed', web: '1 deployed' });
  });

  it.each([
    ['an object that the server refuses', { values: { extra: [{ ...configMap('Bad_Name') }] } }, 'Bad_Name'],
    ['an object that another member has', { values: { extra: [configMap('db')] } }, 'is also in the member'],
    [
      'a template that fails',
      { chart: { path: writeChart({ 'templates/a.yaml': '{{ fail "no rope" }}' }) } },
      'no rope',
    ],
    [
      'a gate that is no valid Job',
      { gates: [{ name: 'smoke', job: { image: 'a', env: [{ value: 'b' }] } }] },
      'the gate smoke is not valid',
    ],
  ])('writes nothing if the last member has %s', async (_, fault, message) => {
    const [stack, { proxy, kube }] = await Promise.all([TestStack.create(), watched()]);
    const { error, details } = await stack.apply(chain('one', fault), { kube });
    expect(error.message).toContain(message);
    expect(error.message).toMatch(/^The member \w+ failed: .* Nothing was changed\.$/);
    expect(details.phase).toBe('Failed');
    expect(proxy.writes()).toEqual([]);
  });

  it('dates each revision from its turn, not from the check up front', async () => {
    const stack = await TestStack.create();
    let dbLandedAt = Number.NaN;
    const onProgress = ({ release, phase }) => {
      if (release.name === 'db' && phase === 'succeeded') dbLandedAt = Date.now();
    };
    await stack.apply(chain('one'), { onProgress });
    const { info } = JSON.parse(await succeed(helm(['status', 'web', '-n', stack.namespace, '-o', 'json'])));
    expect(Date.parse(info.last_deployed)).toBeGreaterThanOrEqual(dbLandedAt);
    expect(info.first_deployed).toBe(info.last_deployed);
  });

  it('leaves for later what only its dependencies make possible', async () => {
    const stack = await TestStack.create();
    const group = `${uniqueName('g')}.example.com`;
    const widget = { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name: 'one' } };
    const insisting = `{{ $found := lookup "v1" "ConfigMap" .Release.Namespace "base" }}
{{ toJson (dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" (dict "name" "strict") "data" (required "no base" $found.data)) }}`;
    const members = (text) => [
      member('base', text, { values: { extra: [secret('made', { text }), widgetDefinition(group)] } }),
      {
        ...member('fed', '', after('base')),
        values: {},
        valuesFrom: [{ secret: 'made', key: 'text', targetPath: 'text' }],
      },
      member('custom', text, { ...after('base'), values: { extra: [widget] } }),
      { name: 'strict', chart: { path: writeChart({ 'templates/a.yaml': insisting }) }, ...after('base') },
    ];
    expect((await stack.plan(members('first'))).releases.filter(({ status }) => status !== 'succeeded')).toEqual([]);
    for (const text of ['first', 'second']) {
      expect((await stack.apply(members(text))).error).toBeUndefined();
      expect(await stack.texts()).toEqual({ base: text, fed: text, custom: text, strict: text });
    }
    await stack.remove(members('second'), { overrides: { deleteData: true } });
  });

  it('uninstalls a dropped member only once the rest has succeeded, and can bring it back', async () => {
    const stack = await TestStack.create();
    await stack.apply([member('cache', 'one'), member('web', 'one', after('cache'))]);
    await stack.apply([member('web', 'two', { values: broken })]);
    expect(await stack.texts()).toEqual({ cache: 'one', web: 'one' });

    const next = [member('queue', 'two'), member('web', 'two', after('queue'))];
    expect((await stack.plan(next)).releases.map(({ name, result }) => `${name} ${result.action}`)).toEqual([
      'queue install',
      'web upgrade',
      'cache uninstall',
    ]);
    expect((await stack.apply(next)).steps).toEqual(['queue installed', 'web upgraded', 'cache uninstalled']);
    const ended = [];
    await stack.rollBack({
      onProgress: ({ phase, release, message }) => phase === 'succeeded' && ended.push(`${release.name} ${message}`),
    });
    expect(ended).toEqual(['cache rolled back', 'web rolled back', 'queue uninstalled']);
    expect(await stack.texts()).toEqual({ cache: 'one', web: 'one' });

    for (const text of ['three', 'four']) await stack.apply([member('web', text)]);
    expect(Object.keys(await stack.heads())).toEqual(['web']);
  });

  it('hands an object from a dropped member to a new one, and back if that fails', async () => {
    const stack = await TestStack.create();
    const shared = (text) => ({ extra: [configMap('shared', { text })] });
    await stack.apply([member('old', 'one', { values: shared('one') })]);
    const { uid } = (await stack.get('ConfigMap', 'shared')).metadata;
    await stack.apply([member('new', 'two', { values: { ...shared('two'), ...broken } })]);
    expect(await stack.texts()).toEqual({ old: 'one', shared: 'one' });
    await stack.apply([member('new', 'two', { values: shared('two') })]);
    expect(await stack.texts()).toEqual({ new: 'two', shared: 'two' });
    expect((await stack.get('ConfigMap', 'shared')).metadata.uid).toBe(uid);
  });

  it('leaves a suspended member as it is', async () => {
    const stack = await TestStack.create();
    await stack.apply(chain('one'));
    await stack.apply(chain('two').with(1, member('api', 'two', { ...after('db'), suspend: true })));
    expect(await stack.texts()).toEqual({ db: 'two', api: 'one', web: 'two' });
    await stack.apply(chain('three'), { spec: { suspend: true } });
    expect((await stack.texts()).db).toBe('two');
  });

  it('keeps its lock when the reply to each write of the journal is lost once', async () => {
    const [stack, { proxy, kube }] = await Promise.all([TestStack.create(), watched()]);
    const dropped = new Set();
    proxy.decide = ({ isWrite, body }) => {
      const journal = isWrite && /"journal":"(.*?)"/.exec(body)?.[1];
      if (!journal || dropped.has(journal)) return undefined;
      dropped.add(journal);
      return { do: 'drop', afterLanding: true };
    };
    expect((await stack.apply(chain('one'), { kube })).status).toBe('succeeded');
    expect(dropped.size).toBe(2);
    expect(await stack.view()).toMatchObject({ phase: 'Succeeded', rollout: 1, isLocked: false });
  });

  it('takes two runs in turn', async () => {
    const stack = await TestStack.create();
    const slowly = { values: { hooks: { 'post-install': { 'sandbox.davit.dev/run-time': '300ms' } } } };
    const runs = await Promise.all(['a', 'b', 'c'].map((text) => stack.apply(chain(text, slowly))));
    expect(runs.map(({ details }) => details.rollout).sort((a, b) => a - b)).toEqual([1, 2, 3]);
    const last = 'abc'[runs.findIndex(({ details }) => details.rollout === 3)];
    expect(await stack.texts()).toEqual(everywhere(last));
    expect(await stack.heads()).toEqual(everywhere('3 deployed'));
  });
});

it('goes on after a stall that outlasts its lock', async () => {
  const stack = await TestStack.create();
  const now = Date.now.bind(Date);
  onTestFinished(() => void vi.restoreAllMocks());
  const onProgress = ({ release, phase }) => {
    if (release.name === 'db' && phase === 'succeeded') vi.spyOn(Date, 'now').mockImplementation(() => now() + 10_000);
  };
  const { error, steps } = await stack.apply(chain('one'), { onProgress });
  expect([error, steps]).toEqual([undefined, ['db installed', 'db unchanged', 'api installed', 'web installed']]);
  expect(await stack.view()).toMatchObject({ phase: 'Succeeded', isLocked: false });
});

describe.concurrent('undoing', () => {
  it('shows the dependencies of the rollout that it has gone back to', async () => {
    const stack = await TestStack.create();
    await stack.apply([member('db', 'one'), member('web', 'one', after('db'))]);
    await stack.apply([member('web', 'two'), member('db', 'two', after('web'))]);
    await stack.rollBack();
    expect((await stack.view()).members).toMatchObject([
      { name: 'db', dependsOn: [] },
      { name: 'web', dependsOn: ['db'] },
    ]);
  });

  it('restores the upgraded and removes the new, in reverse, keeping their data', async () => {
    const stack = await TestStack.create();
    await stack.apply(chain('one').slice(0, 2));
    const phases = new Set();
    const result = await stack.apply(
      chain('two', { deleteData: true, values: { ...broken, extra: [claim('data')] } }),
      {
        onStatus: (_, { phase }) => phases.add(phase),
      },
    );
    expect(result.steps).toEqual([
      'db upgraded',
      'api upgraded',
      'web failed',
      'web uninstalled',
      'api rolled back',
      'db rolled back',
    ]);
    expect([...phases]).toEqual(['Progressing', 'RollingBack', 'RolledBack']);
    expect(result.error.message).toMatch(/^The member web failed: the post-install hook .* The rollout was undone\.$/);
    expect(errorOf(result, 'web').message).toContain('the hull leaks');
    expect(await stack.texts()).toEqual({ db: 'one', api: 'one' });
    expect((await stack.get('PersistentVolumeClaim', 'data')).metadata.deletionTimestamp).toBeUndefined();
    expect((await stack.apply(chain('one').slice(0, 2))).details).toMatchObject({
      phase: 'Succeeded',
      goodRollouts: [3],
    });
  });

  it("never uninstalls what Helm installed, nor deletes what it adopted, in the Stack's first rollout", async () => {
    const stack = await TestStack.create();
    const { namespace } = stack;
    await succeed(helm(['install', 'db', member('db', '').chart.path, '-n', namespace, '--set', 'text=helm']));
    await kube.create({ ...configMap('api'), metadata: { name: 'api', namespace } });
    await stack.apply(chain('two', { values: broken }), { overrides: { takeOwnership: true } });
    expect(await stack.heads()).toEqual({ db: '3 deployed' });
    expect((await stack.texts()).db).toBe('helm');
    expect(await stack.get('ConfigMap', 'api')).toBeDefined();
  });

  it('spares what an upgrade adopted, however often it is undone, and prunes what it made', async () => {
    const stack = await TestStack.create();
    await stack.apply([member('db', 'one')]);
    const { metadata } = await kube.create({
      ...configMap('theirs'),
      metadata: { name: 'theirs', namespace: stack.namespace },
    });
    const values = { ...broken, extra: [configMap('theirs'), configMap('new')] };
    for (const takeOwnership of [true, false]) {
      const { steps } = await stack.apply([member('db', 'two', { values, takeOwnership })]);
      expect(steps).toEqual(['db failed', 'db rolled back']);
      expect((await stack.get('ConfigMap', 'theirs'))?.metadata.uid).toBe(metadata.uid);
      expect(await stack.get('ConfigMap', 'new')).toBeUndefined();
    }
  });

  it('stops a member that is waiting, but lets a running hook end', async () => {
    const stack = await TestStack.create();
    const seen = new Set();
    const reach = (...events) => eventually(() => expect([...seen]).toEqual(expect.arrayContaining(events)));
    const endHook = (name, script) => {
      const annotations = { 'sandbox.davit.dev/never-ready': null, ...script };
      return kube.patch({ apiVersion: 'v1', kind: 'Pod', namespace: stack.namespace, name }, 'merge', {
        metadata: { annotations },
      });
    };
    const inHook = { values: { hooks: { 'pre-install': neverReady } } };
    const members = [
      member('stuck', 'one', { values: { web: { pod: neverReady } } }),
      member('migrating', 'one', inHook),
      member('bad', 'one', inHook),
      member('later', 'one', after('stuck')),
    ];
    const run = stack.apply(members, { onProgress: ({ release, phase }) => seen.add(`${release.name} ${phase}`) });
    await reach('stuck waiting', 'migrating waiting', 'bad waiting');
    await endHook('bad-pre-install', failing);
    await reach('stuck stopped');
    expect(seen).not.toContain('migrating stopped');
    await endHook('migrating-pre-install');
    const { steps } = await run;
    expect(seen).not.toContain('migrating applying');
    expect(steps.slice(0, 3)).toEqual(['bad failed', 'stuck stopped', 'migrating stopped']);
    expect(await stack.heads()).toEqual({});
  });

  it('reports what it cannot undo, holds what that depends on, and undoes the rest', async () => {
    const stack = await TestStack.create();
    await stack.apply([member('db', 'one')]);
    const { error, details } = await stack.apply(
      chain('two', { values: { hooks: { ...broken.hooks, 'pre-delete': failing } } }),
    );
    expect(error.message).toMatch(/Could not undo the member web: the pre-delete hook .*; the member api: it stays/);
    expect(details.phase).toBe('Failed');
    expect(await stack.texts()).toEqual({ db: 'one', api: 'two', web: 'two' });
  });

  it('can be turned off, and done by hand later, however short the history', async () => {
    const stack = await TestStack.create();
    const short = (members) => members.map((fields) => ({ ...fields, historyLimit: 1 }));
    await stack.apply(short(chain('one')));
    for (const text of ['two', 'three']) {
      const { error } = await stack.apply(short(chain(text, { values: broken })), {
        spec: { rollbackOnFailure: false },
      });
      expect(error.message).toContain('The members are left as they are.');
    }
    expect(await stack.texts()).toEqual(everywhere('three'));
    expect((await stack.rollBack()).failure).toBeUndefined();
    expect(await stack.texts()).toEqual(everywhere('one'));
  });

  it('goes back to before both when the spec is edited in mid-rollout and then fails', async () => {
    const stack = await TestStack.create();
    await stack.apply(chain('one'));
    const first = [
      member('added', 'two'),
      ...chain('two', { dependsOn: ['api', 'added'], values: { web: { pod: neverReady } } }),
    ];
    expect((await stack.apply(first, stoppingAt('web'))).error.message).toContain('stopped with work left to do');
    expect(await stack.view()).toMatchObject({ phase: 'Progressing', isLocked: false });
    await stack.apply(chain('three', { values: broken }));
    expect(await stack.texts()).toEqual(everywhere('one'));
  });

  it('gives back a running release that an edit takes out of an unfinished rollout', async () => {
    const stack = await TestStack.create();
    await succeed(helm(['install', 'db', member('db', '').chart.path, '-n', stack.namespace, '--set', 'text=helm']));
    await stack.apply(chain('two', { values: { web: { pod: neverReady } } }), stoppingAt('web'));
    expect((await stack.apply([member('web', 'three')])).status).toBe('succeeded');
    expect(await stack.texts()).toEqual({ db: 'helm', web: 'three' });
  });
});

describe.concurrent('deleting', () => {
  it('holds a dependency until the objects of its dependant are gone', async () => {
    const stack = await TestStack.create();
    const held = { ...configMap('held'), metadata: { name: 'held', finalizers: ['example.com/hold'] } };
    const members = chain('one', { wait: false, values: { extra: [held] } });
    await stack.apply(members);
    const { error } = await stack.remove(members, { overrides: { timeoutMs: 300 } });
    expect(error.message).toMatch(/^Could not uninstall the member web: timed out .*example.com\/hold/);
    expect(await stack.texts()).toEqual({ db: 'one', api: 'one' });

    // The file no longer has api and web, but the journal does.
    const removal = stack.remove(members.slice(0, 1));
    await eventually(async () => expect((await stack.view()).phase).toBe('Reversing'));
    await kube.patch({ ...held, name: 'held', namespace: stack.namespace }, 'merge', {
      metadata: { finalizers: null },
    });
    expect((await removal).steps).toEqual(['web uninstalled', 'api uninstalled', 'db uninstalled']);
    expect((await kube.list({ apiVersion: 'v1', kind: 'Secret', namespace: stack.namespace })).items).toEqual([]);
  });

  it('spares a release that another resource manages', async () => {
    const stack = await TestStack.create();
    const other = Object.assign(new TestStack(stack.namespace), { name: 'other' });
    await other.apply([member('db', 'theirs')]);
    expect((await stack.apply(chain('one'))).error.message).toContain(`is managed by Stack ${stack.namespace}/other`);
    expect((await stack.remove(chain('one'))).status).toBe('succeeded');
    expect(await stack.texts()).toEqual({ db: 'theirs' });
  });
});

describe.concurrent('the commands', () => {
  it('plan, show and roll back a Stack in a new namespace, by its name', async () => {
    const stack = new TestStack(uniqueName('stack'));
    const inNamespace = (...args) => davit([...args, '-n', stack.namespace]);
    const diamond = (text) => [
      ...chain(text).slice(0, 2),
      member('cache', text, after('db')),
      member('web', text, after('api', 'cache')),
    ];
    await stack.apply(diamond('one'));
    expect(await inNamespace('rollback', 'stack/shop')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no earlier good rollout'),
    });
    expect(
      await succeed(davit(['plan', '-f', stack.file(diamond('one').with(2, member('cache', 'two', after('db'))))])),
    ).toContain(
      [
        '  ○   db     no changes',
        '  ├─● api    no changes',
        '  ● │ cache  upgrade     demo-1.0.0',
        '  ●─╯ web    no changes',
      ].join('\n'),
    );
    await stack.apply(diamond('two'));
    expect(await succeed(inNamespace('rollback', 'stack/shop', '--dry-run'))).toMatch(/web: rollback .*db: rollback /s);
    expect((await stack.texts()).web).toBe('two');
    expect(await succeed(inNamespace('rollback', 'stack/shop'))).toContain('The Stack was taken back to rollout 1.');
    expect(await stack.texts()).toEqual({ ...everywhere('one'), cache: 'one' });
    expect(await succeed(inNamespace('status', 'stack/shop'))).toMatch(
      /PHASE: rolled back\n.*●─╯ web +rolled back .*revision 3 deployed/s,
    );
    expect(await inNamespace('status', 'stack/nope')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('has not been rolled out'),
    });
  });
});
