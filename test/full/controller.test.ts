import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { mapLimited } from '../../src/base/limit.ts';
import { isReady, readStatus } from '../../src/controller/status.ts';
import { eventually, kube, kubeconfig, writeFolder } from '../support/cluster.ts';
import { demoChart, installCrds, isLease, startController, tenantAlone } from '../support/controller.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';

const chart = { path: 'demo' };
const root = writeFolder(demoChart);

beforeAll(installCrds);

describe.concurrent('the controller', () => {
  it('stops writing when it cannot renew its Lease, and a standby finishes its rollout', async () => {
    const { tenant, flags } = await tenantAlone(root);
    const proxy = await startFaultProxy(kubeconfig);
    const leader = startController([...flags, '--lease-duration', '6s'], { kubeconfig: proxy.kubeconfig });
    await leader.logged('reconciling');
    const standby = startController(flags);
    await standby.logged('standing by');
    const slowHook = { 'sandbox.davit.dev/never-ready': 'true' };
    await tenant.release('web', { chart, values: { hooks: { 'pre-install': slowHook } } });
    const { uid } = await eventually(async () => (await tenant.get('Pod', 'web-pre-install')).metadata);

    proxy.decide = (request) => (isLease(request) ? { do: 'hold' } : undefined);
    expect(await leader.result).toMatchObject({ code: 1, stderr: expect.stringContaining('lost the Lease') });
    await proxy.close();
    expect(await tenant.history('web')).toEqual(['1 pending-install']);
    await tenant.edit('Pod', 'web-pre-install', {
      metadata: { annotations: { 'sandbox.davit.dev/never-ready': null } },
    });
    await tenant.ready('web');
    expect(await tenant.history('web')).toEqual(['1 deployed']);
    expect((await tenant.get('Pod', 'web-pre-install')).metadata.uid).toBe(uid);
    await standby.stop();
  });

  it('changes 250 releases of five revisions at once, in bounded memory and reading no old record', async () => {
    const { tenant, flags } = await tenantAlone(root);
    const names = Array.from({ length: 250 }, (_, index) => `web-${index}`);
    const controller = startController([...flags, '--no-leader-elect']);
    const roll = async (round) => {
      await mapLimited(names, 16, (name) => tenant.release(name, { chart, values: { text: `round ${round}` } }));
      const isUp = (resource) => isReady(readStatus(resource), resource.metadata.generation);
      await vi.waitFor(
        async () => expect((await kube.list(tenant.ref('Release', ''))).items.filter(isUp)).toHaveLength(250),
        { timeout: 120_000, interval: 1000 },
      );
    };
    for (let round = 1; round <= 5; round++) await roll(round);
    const peakKiB = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${controller.child.pid}/status`, 'utf8'))[1]);
    expect(peakKiB / 1024).toBeLessThan(300);
    await controller.stop();

    const proxy = await startFaultProxy(kubeconfig);
    const restarted = startController([...flags, '--no-leader-elect'], { kubeconfig: proxy.kubeconfig });
    await roll(6);
    await restarted.stop();
    await proxy.close();
    const recordsRead = proxy.requests.flatMap(({ path }) => /\.v(\d+)$/.exec(path)?.[1] ?? []);
    expect(new Set(recordsRead)).toEqual(new Set(['5', '6']));
    const records = await kube.list({ ...tenant.ref('Secret', ''), labelSelector: 'owner=helm', metadataOnly: true });
    expect(records.items).toHaveLength(1500);
  });
});
