import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { repairRelease } from '../src/release/deploy.ts';
import { lockExpiresAfterMs } from '../src/release/records/lease.ts';
import { withInfo } from '../src/release/records/record.ts';
import { recordRef } from '../src/release/records/secret.ts';
import { rollbackRelease } from '../src/release/rollback.ts';
import { uninstallRelease } from '../src/release/uninstall.ts';
import { kube, startDavit } from './support/cluster.ts';
import { configMap, deployment, hook, job, newRelease, openProxy, openSession } from './support/releases.ts';

vi.setConfig({ maxConcurrency: 20 });

const version = (name) => [configMap('shared', { name }), configMap(`only-${name}`)];

/** A session whose first request of some kind is held until `open` is called. */
async function gated(isChosen) {
  const gate = {};
  const until = new Promise((resolve) => (gate.open = resolve));
  let onHeld;
  gate.reached = new Promise((resolve) => (onHeld = resolve));
  gate.proxy = await openProxy((request) => (isChosen(request) ? { do: 'hold', until, onHeld } : undefined));
  gate.session = await openSession(gate.proxy.kubeconfig);
  return gate;
}

const writeTo =
  (name) =>
  ({ isWrite, path }) =>
    isWrite && path.endsWith(`/${name}`);

/** The live objects must be those of the one deployed revision, which must be the newest. */
async function expectSound(release) {
  const { records } = release.session;
  const { revisions } = await records.history(release);
  const head = revisions.at(-1);
  expect(revisions.map(({ status, holder }) => [status, holder])).toEqual(
    revisions.map((revision) => [revision === head ? 'deployed' : 'superseded', undefined]),
  );
  const name = head && /only-(\w+)/.exec((await records.load(head, {})).record.manifest)[1];
  const selection = { apiVersion: 'v1', kind: 'ConfigMap', labelSelector: 'app.kubernetes.io/managed-by=Helm' };
  const { items } = await kube.list({ ...selection, namespace: release.namespace });
  expect(items.map(({ metadata, data }) => [metadata.name, data?.name])).toEqual(
    head
      ? [
          [`only-${name}`, undefined],
          ['shared', name],
        ]
      : [],
  );
  return name;
}

async function leavePending(release, ageSeconds) {
  const { records } = release.session;
  const head = await records.load((await records.history(release)).revisions.at(-1), {});
  await records.update(head, { record: withInfo(head.record, { status: 'pending-upgrade' }) }, {});
  const time = String(Math.floor(Date.now() / 1000) - ageSeconds);
  await kube.patch(recordRef(head), 'merge', {
    metadata: { annotations: null, labels: { createdAt: time, modifiedAt: time } },
  });
}

describe.concurrent('the lock', () => {
  test('a live holder is never replaced, however long it takes', async () => {
    const release = await newRelease();
    const gate = await gated(writeTo('shared'));
    const slow = release.deploy(version('slow'), { session: gate.session });
    await gate.reached;
    const next = release.deploy(version('next'));
    await sleep(lockExpiresAfterMs + 3000);
    expect(await release.history()).toEqual(['1 pending-install']);
    gate.open();
    expect(await Promise.all([slow, next])).toMatchObject([{ revision: 1 }, { revision: 2 }]);
    expect(await expectSound(release)).toBe('next');
  });

  test('a paused holder is replaced, and writes nothing when it wakes', async () => {
    const release = await newRelease();
    const proxy = await openProxy();
    const { child, result } = startDavit(
      ['apply', '-f', release.declare([...version('old'), deployment('web')])],
      proxy,
    );
    // It is paused between two tries of a write, so that its retry is due before its lock's timer.
    const paused = new Promise((resolve) => {
      proxy.decide = (request) => {
        if (!writeTo('shared')(request)) return undefined;
        setTimeout(() => resolve(child.kill('SIGSTOP')), 500);
        return { do: 'answer', status: 429, headers: { 'retry-after': '2' } };
      };
    });
    await paused;
    await release.deploy(version('new'));
    proxy.decide = undefined;
    proxy.requests.length = 0;
    child.kill('SIGCONT');
    expect(await result).toMatchObject({ code: 1, stderr: expect.stringContaining('another run took it over') });
    expect(proxy.writes()).toEqual([]);
    expect(await release.history()).toEqual(['1 failed', '2 deployed']);
    expect(await release.live(configMap('only-old'))).toBeUndefined();
  });

  test('an outage that outlasts the lock does not fail the run', async () => {
    const release = await newRelease();
    let endsAt;
    const proxy = await openProxy((request) => {
      if (writeTo('shared')(request)) endsAt ??= performance.now() + 12_000;
      return performance.now() < endsAt ? { do: 'drop' } : undefined;
    });
    await release.deploy(version('a'), { session: await openSession(proxy.kubeconfig) });
    expect(await release.history()).toEqual(['1 deployed']);
  });

  test('a label that another tool adds to the record takes no lock away', async () => {
    const release = await newRelease();
    const gate = await gated(writeTo('shared'));
    const running = release.deploy(version('a'), { session: gate.session });
    await gate.reached;
    await kube.patch(recordRef(release.revision(1)), 'merge', { metadata: { labels: { backup: 'yes' } } });
    gate.open();
    await running;
    expect(await expectSound(release)).toBe('a');
  });

  test('a record that Helm left pending is taken over once it is older than the timeout', async () => {
    const release = await newRelease();
    await release.deploy(version('a'));
    await release.deploy(version('b'));
    await leavePending(release, 60);
    const stop = new AbortController();
    const onProgress = ({ phase, message }) =>
      phase === 'queued' && setTimeout(() => stop.abort(new Error(message)), 1000);
    await expect(release.deploy(version('c'), { signal: stop.signal, onProgress })).rejects.toThrow('waiting for Helm');
    await release.deploy(version('c'), { timeoutMs: 30_000 });
    expect(await release.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);
    expect(await release.live(configMap('only-b'))).toBeUndefined();
  });

  test('an uninstall that gives up leaves no pending record to be waited for', async () => {
    const release = await newRelease();
    await release.deploy([hook(job('backup', { script: { 'exit-code': '1' } }), 'pre-delete')]);
    await leavePending(release, 600);
    await expect(uninstallRelease(release.session, release)).rejects.toMatchObject({ code: 'hook-failed' });
    expect(await release.history()).toEqual(['1 failed']);
  });

  test('a slow run does not reuse the number of a revision that was trimmed meanwhile', async () => {
    const release = await newRelease();
    await release.deploy(version('a'));
    const gate = await gated(writeTo('secrets'));
    const slow = release.deploy(version('slow'), { session: gate.session });
    await gate.reached;
    const bad = hook(job('bad', { script: { 'exit-code': '1' } }), 'pre-upgrade');
    for (const name of ['b', 'c'])
      await expect(release.deploy([...version(name), bad], { historyLimit: 2 })).rejects.toThrow('hook');
    gate.open();
    await slow;
    expect(await release.history()).toEqual(['1 superseded', '3 failed', '4 deployed']);
  });

  test.for([
    ['uninstalled', (release) => uninstallRelease(release.session, release)],
    ['upgraded', (release) => release.deploy(version('b'))],
  ])('a repair takes back what it made for a release that was %s meanwhile', async ([, operation]) => {
    const release = await newRelease();
    await release.deploy(version('a'));
    await kube.delete(refOf(await release.live(configMap('only-a'))));
    const gate = await gated(writeTo('only-a'));
    const repair = repairRelease(gate.session, release);
    await gate.reached;
    await operation(release);
    gate.open();
    await repair;
    await expectSound(release);
  });

  test('two runs at once leave a sound release, whichever write of one the other comes before', async () => {
    const operations = {
      deploy: (release, session, name) => release.deploy(version(name), { session }),
      rollback: (release, session) => rollbackRelease(session, release, { revision: 1 }),
      uninstall: (release, session) => uninstallRelease(session, release, { ignoreNotFound: true }),
    };
    const mayBeGone = (error) => expect(error.code).toMatch(/^(release|revision)-not-found$/);
    const race = async (first, second, write, installed) => {
      const release = await newRelease();
      for (const name of installed) await release.deploy(version(name));
      let count = 0;
      const gate = await gated(({ isWrite }) => isWrite && ++count === write);
      const held = first(release, gate.session, 'first').catch(mayBeGone);
      await Promise.race([gate.reached, held]);
      let hasMet;
      const meets = new Promise((resolve) => (hasMet = resolve));
      const spy = await openProxy(({ isWatch }) => (isWatch ? hasMet() : undefined));
      const other = second(release, await openSession(spy.kubeconfig), 'second').catch(mayBeGone);
      await Promise.race([meets, other]);
      gate.open();
      await Promise.all([held, other]);
      await expectSound(release);
    };
    const pairs = Object.values(operations).flatMap((first) =>
      Object.values(operations).map((second) => [first, second]),
    );
    for (const write of [1, 2, 5]) {
      const installs = Object.values(operations).map((second) => race(operations.deploy, second, write, []));
      await Promise.all([...installs, ...pairs.map(([first, second]) => race(first, second, write, ['a', 'b']))]);
    }
  });

  test('many runs that start together each get a revision of their own', async () => {
    const release = await newRelease();
    const results = await Promise.all(
      ['a', 'b', 'c', 'd', 'e', 'f'].map(async (name) =>
        release.deploy(version(name), { session: await openSession() }),
      ),
    );
    expect(results.map(({ revision }) => revision).sort((a, b) => a - b)).toEqual([1, 2, 3, 4, 5, 6]);
    await expectSound(release);
  });
});
