import { describe, expect, test } from 'vitest';
import { uninstallRelease } from '../src/release/uninstall.ts';
import { eventually, kube } from './support/cluster.ts';
import { annotated, claim, configMap, hook, job, newRelease, openProxy, openSession } from './support/releases.ts';

const failing = (name, spec) => job(name, { script: { 'exit-code': '3', log: 'no such table' }, spec });

describe.concurrent('hooks', () => {
  test('run by weight, then by name, around the objects', async () => {
    const proxy = await openProxy();
    const release = await newRelease(await openSession(proxy.kubeconfig));
    await release.deploy([
      hook(configMap('last'), 'post-install', { weight: -9 }),
      configMap('body'),
      hook(configMap('ten'), 'pre-install', { weight: 10 }),
      hook(configMap('two-b'), 'pre-install', { weight: 2 }),
      hook(configMap('two-a'), 'pre-install', { weight: 2 }),
    ]);
    const written = proxy.writes().flatMap(({ path }) => /configmaps\/(.*)/.exec(path)?.[1] ?? []);
    expect(written).toEqual(['two-a', 'two-b', 'ten', 'body', 'last']);
  });

  test('run for their own event only, with a truthful IsUpgrade', async () => {
    const release = await newRelease();
    const flags = { install: '{{ .Release.IsInstall }}', upgrade: '{{ .Release.IsUpgrade }}' };
    const hooks = [hook(configMap('first', flags), 'post-install'), hook(configMap('later', flags), 'pre-upgrade')];
    const seen = () => Promise.all(hooks.map(async (object) => (await release.live(object))?.data.upgrade));
    await expect(release.deploy([...hooks, hook(failing('bad'), 'pre-install')])).rejects.toThrow('pre-install');
    expect(await seen()).toEqual([undefined, undefined]);
    await release.deploy(hooks);
    expect(await seen()).toEqual(['false', undefined]);
    await release.deploy([...hooks, configMap('more')]);
    expect(await seen()).toEqual(['false', 'true']);
  });

  test('a failure gives the pod and its log, stops later hooks, and follows the delete policies', async () => {
    const release = await newRelease();
    const hooks = [
      hook(configMap('helper'), 'pre-install', { weight: 1, policy: 'hook-succeeded' }),
      hook(claim('data'), 'pre-install', { weight: 1, policy: 'hook-succeeded' }),
      hook(failing('migrate'), 'pre-install', { weight: 2, policy: 'hook-failed' }),
      hook(configMap('after'), 'pre-install', { weight: 3 }),
    ];
    await expect(release.deploy(hooks)).rejects.toThrow(
      /pre-install hook failed: Job .*migrate[\s\S]*pod migrate-.*exit code 3[\s\S]*no such table/,
    );
    const live = await Promise.all(hooks.map((object) => release.live(object)));
    expect(live.map((object) => object?.metadata.name)).toEqual([undefined, 'data', undefined, undefined]);
  });

  test("a failed Job that no policy deletes does not stand in for the next run's", async () => {
    const release = await newRelease();
    const options = { policy: 'hook-succeeded' };
    await expect(release.deploy([hook(failing('migrate'), 'pre-install', options)])).rejects.toThrow('failed');
    expect(await release.deploy([hook(job('migrate'), 'pre-install', options)])).toMatchObject({ revision: 2 });
  });

  test.for([
    ['succeeded', job('quick', { spec: { ttlSecondsAfterFinished: 0 } }), undefined],
    ['failed', failing('quick', { ttlSecondsAfterFinished: 0 }), 'hook-failed'],
  ])('a Job that %s and deleted itself before the watch began is judged by its end', async ([, object, code]) => {
    const proxy = await openProxy();
    const release = await newRelease(await openSession(proxy.kubeconfig));
    const gone = async () => {
      while (await release.live(object)) await new Promise((resolve) => setTimeout(resolve, 100));
    };
    proxy.decide = ({ path }) => (path.endsWith('/jobs') ? { do: 'hold', until: gone() } : undefined);
    const outcome = await release.deploy([hook(object, 'pre-install')]).catch((error) => error);
    expect(outcome.code).toBe(code);
  });

  test('one with a generated name runs once, though the reply to its creation is lost', async () => {
    let isFirst = true;
    const proxy = await openProxy(({ isWrite, path }) => {
      if (!isWrite || !path.includes('/jobs') || !isFirst) return undefined;
      isFirst = false;
      return { do: 'drop', afterLanding: true };
    });
    const release = await newRelease(await openSession(proxy.kubeconfig));
    await release.deploy([hook({ ...job('seed'), metadata: { generateName: 'seed-' } }, 'post-install')]);
    const { items } = await kube.list({ apiVersion: 'batch/v1', kind: 'Job', namespace: release.namespace });
    expect(items.map(({ metadata }) => metadata.name)).toEqual([expect.stringMatching(/^seed-\w+$/)]);
  });

  test('the log policy prints the log of one that succeeded', async () => {
    const release = await newRelease();
    const talker = annotated(job('talk', { script: { log: 'all done' } }), {
      'helm.sh/hook-output-log-policy': 'hook-succeeded',
    });
    const logs = [];
    await release.deploy([hook(talker, 'post-install')], {
      onProgress: ({ phase, message }) => phase === 'log' && logs.push(message),
    });
    expect(logs).toEqual([expect.stringContaining('all done')]);
  });

  test.for(['upgrade', 'uninstall'])('the %s after an interrupted run applies its delete policies', async (next) => {
    const release = await newRelease();
    const endless = job('migrate', { script: { 'never-ready': 'true' } });
    const hooks = [
      hook(configMap('helper'), 'pre-upgrade', { weight: 1, policy: 'hook-succeeded' }),
      hook(configMap('lasting'), 'pre-upgrade', { weight: 1, policy: 'hook-failed' }),
      hook({ ...job('seed'), metadata: { generateName: 'seed-' } }, 'pre-upgrade', {
        weight: 2,
        policy: 'hook-succeeded',
      }),
      hook(endless, 'pre-upgrade', { weight: 3, policy: 'hook-succeeded,hook-failed' }),
    ];
    const left = async () => {
      const of = (apiVersion, kind) => kube.list({ apiVersion, kind, namespace: release.namespace });
      const lists = await Promise.all([of('v1', 'ConfigMap'), of('batch/v1', 'Job')]);
      return lists.flatMap(({ items }) => items.map(({ metadata }) => metadata.name.replace(/-\w{8}$/, '')));
    };
    await release.deploy([]);
    const interrupt = new AbortController();
    const running = release.deploy(hooks, { signal: interrupt.signal }).catch((error) => error);
    await eventually(async () => expect(await release.live(endless)).toBeDefined());
    interrupt.abort();
    await running;
    expect(await left()).toEqual(['helper', 'kube-root-ca.crt', 'lasting', 'migrate', 'seed']);
    await (next === 'upgrade' ? release.deploy([]) : uninstallRelease(release.session, release));
    expect(await left()).toEqual(['kube-root-ca.crt', 'lasting']);
  });

  test('a failed pre-delete hook leaves the release deployed, and can be skipped', async () => {
    const release = await newRelease();
    await release.deploy([configMap('a'), hook(failing('backup'), 'pre-delete')]);
    await expect(uninstallRelease(release.session, release)).rejects.toMatchObject({ code: 'hook-failed' });
    expect(await release.history()).toEqual(['1 deployed']);
    await uninstallRelease(release.session, release, { skipHooks: true });
    expect(await release.live(configMap('a'))).toBeUndefined();
  });

  test('a release whose uninstall failed halfway is installed again', async () => {
    const release = await newRelease();
    await release.deploy([configMap('a'), hook(failing('sweep'), 'post-delete')]);
    await expect(uninstallRelease(release.session, release)).rejects.toMatchObject({ code: 'hook-failed' });
    expect(await release.deploy([configMap('a')])).toMatchObject({ action: 'install' });
    expect(await release.history()).toEqual(['1 uninstalled', '2 deployed']);
  });

  test('a failed chart test fails its revision, where tests are asked for', async () => {
    const release = await newRelease();
    const templates = [hook(failing('probe'), 'test')];
    await release.deploy(templates);
    await expect(release.deploy(templates, { intent: 'upgrade', runTests: true })).rejects.toThrow('test hook failed');
  });
});
