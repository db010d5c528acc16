import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, it } from 'vitest';
import { davit, eventually, kube, kubeconfig, uniqueName, writeFolder } from './support/cluster.ts';
import {
  demoChart,
  installCrds,
  isLease,
  leaseOf,
  startController,
  Tenant,
  tenantAlone,
} from './support/controller.ts';
import { startFaultProxy } from './support/fault-proxy.ts';

const chart = { path: 'demo' };
const root = writeFolder(demoChart);

beforeAll(installCrds);

describe.concurrent('the controller', () => {
  it('makes no write at a restart, and no request at rest', async () => {
    const { tenant, flags } = await tenantAlone(root);
    await tenant.put('ConfigMap', 'values', { data: { 'values.yaml': 'password: true' } });
    await tenant.release('db', { chart, interval: '200ms', valuesFrom: [{ configMap: 'values' }] });
    await tenant.release('web', { chart, dependsOn: ['db'], values: { web: { replicas: 0 } } });
    const first = startController(flags);
    await tenant.ready('web');
    expect(await first.stop()).toBe(0);
    expect((await kube.get(leaseOf(tenant))).spec.holderIdentity).toBeFalsy();

    const proxy = await startFaultProxy(kubeconfig);
    const second = startController([...flags, '--listen', '127.0.0.1:0'], { kubeconfig: proxy.kubeconfig });
    await eventually(() =>
      expect(proxy.requests.some(({ path, isWatch }) => isWatch && path.endsWith('/deployments'))).toBe(true),
    );
    const { port } = await second.logged('serving health and metrics');
    const passes = async () =>
      /seconds_count.* (\d+)/.exec(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text())[1];
    const writes = await eventually(async () => {
      const [before, earlier] = [await passes(), proxy.requests.length];
      await sleep(2000);
      expect(await passes()).toBe(before);
      expect(proxy.requests.slice(earlier).filter((request) => !request.isWatch && !isLease(request))).toEqual([]);
      return proxy.writes().filter((request) => !isLease(request));
    }, 20_000);
    expect(writes).toEqual([]);
    await second.stop();
    await proxy.close();
  });

  it('reads no object of a new release, unless someone changed it during the rollout', async () => {
    const { tenant, flags } = await tenantAlone(root);
    const proxy = await startFaultProxy(kubeconfig);
    const controller = startController(flags, { kubeconfig: proxy.kubeconfig });
    const about = (name) => proxy.requests.filter(({ path }) => path.includes(name));
    const saysReady = ({ body }) => body.includes('"type":"Ready","status":"True"');
    // The first release opens the watches that vouch for the others.
    await tenant.release('first', { chart, values: { web: { replicas: 0 } } });
    await tenant.ready('first');

    const web = { replicas: 1, pod: { 'sandbox.davit.dev/never-ready': 'true' } };
    const names = ['untouched', 'edited', 'scaled'];
    await Promise.all(names.map((name) => tenant.release(name, { chart, values: { web } })));
    for (const name of names)
      await tenant.until(name, { reason: 'Progressing', message: expect.stringContaining('Deployment') });
    await tenant.edit('ConfigMap', 'edited', { data: { text: 'mine' } });
    // This ends the wait, with a Deployment that is ready but not the chart's.
    await tenant.edit('Deployment', 'scaled', { spec: { replicas: 0 } });
    await tenant.until('scaled', { reason: 'Unhealthy' });
    expect((await tenant.get('Deployment', 'scaled')).spec.replicas).toBe(1);
    expect(about('scaled').filter(saysReady)).toEqual([]);

    for (const { metadata } of (await kube.list({ ...tenant.ref('Pod', ''), labelSelector: 'app!=scaled' })).items)
      await tenant.edit('Pod', metadata.name, { metadata: { annotations: null } });
    await Promise.all([tenant.ready('untouched'), tenant.ready('edited')]);
    const untilReady = (name) => about(name).slice(0, about(name).findIndex(saysReady));
    expect(untilReady('untouched').filter(({ method }) => method === 'GET')).toEqual([]);
    expect(untilReady('edited').filter(({ isWrite, path }) => isWrite && path.includes('/configmaps/'))).toHaveLength(
      2,
    );
    await controller.stop();
    await proxy.close();
  });

  it('goes past releases that wait, and finishes a rollout before it stops', async () => {
    const { tenant, flags } = await tenantAlone(root);
    const controller = startController([...flags, '--concurrency', '1', '--shutdown-grace', '2m']);
    const web = { pod: { 'sandbox.davit.dev/never-ready': 'true' } };
    for (const name of ['stuck-1', 'stuck-2']) await tenant.release(name, { chart, timeout: '30m', values: { web } });
    await tenant.release('quick', { chart });
    await tenant.ready('quick');
    await tenant.until('stuck-2', { reason: 'Progressing', message: expect.stringContaining('Deployment') });
    const stopped = controller.stop();
    await controller.logged('stopping');
    for (const { metadata } of (await kube.list(tenant.ref('Pod', ''))).items)
      await tenant.edit('Pod', metadata.name, { metadata: { annotations: null } });
    expect(await stopped).toBe(0);
    await tenant.ready('stuck-1');
    await tenant.ready('stuck-2');
  });

  it('keeps to its shard, follows dependencies across shards, and to its allowed sources', async () => {
    const { tenant, flags } = await tenantAlone(root);
    const other = new Tenant(tenant.namespace, uniqueName('shard'));
    await other.release('db', { chart });
    await tenant.release('web', { chart, dependsOn: ['db'] });
    await tenant.release('remote', { chart: { url: 'http://127.0.0.1:1/other/web.tgz' } });
    const controller = startController([...flags, '--allow-source', 'http://127.0.0.1:1/charts']);
    await tenant.until('web', { reason: 'DependencyNotReady' });
    await tenant.until('remote', { reason: 'SourceNotAllowed' });
    expect((await other.get('Release', 'db')).status).toEqual({ observedGeneration: -1 });
    const second = startController([...flags, '--shard', other.shard, '--no-leader-elect']);
    await tenant.ready('web');
    await Promise.all([controller.stop(), second.stop()]);
  });

  it('leaves a Lease that another process has taken', async () => {
    const { tenant, flags } = await tenantAlone(root);
    const controller = startController(flags);
    await controller.logged('reconciling');
    await kube.patch(leaseOf(tenant), 'merge', { spec: { holderIdentity: 'another' } });
    expect(await controller.result).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('another process took it'),
    });
    expect((await kube.get(leaseOf(tenant))).spec.holderIdentity).toBe('another');
  });

  it.each([
    [['--chart-root', '/absent'], 'not a folder'],
    [['--listen', '8080'], 'Write it as :8080'],
    [['--allow-source', 'charts'], 'must be a URL'],
  ])('refuses %j', async (flags, message) =>
    expect(await davit(['controller', ...flags])).toMatchObject({ code: 1, stderr: expect.stringContaining(message) }),
  );
});
