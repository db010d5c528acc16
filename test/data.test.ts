import { describe, expect, it } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { planDeploy } from '../src/release/plan.ts';
import { rollbackRelease } from '../src/release/rollback.ts';
import { uninstallRelease } from '../src/release/uninstall.ts';
import { eventually, kube, uniqueName } from './support/cluster.ts';
import { changesOf, uidsOf, withPod } from './support/live-objects.ts';
import {
  annotated,
  claim,
  configMap,
  deployment,
  newRelease,
  secret,
  widgetDefinition,
  workload,
} from './support/releases.ts';

const readsPassword = { envFrom: [{ secretRef: { name: 'db' } }] };
const mounting = (claimName) =>
  withPod(deployment('db'), { volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] }, readsPassword);
const database = (spec) =>
  withPod(
    workload('StatefulSet', 'db', { spec: { volumeClaimTemplates: [claim('data')], ...spec } }),
    {},
    readsPassword,
  );
const setClaim = claim('data-db-0');
const password = secret('db', { password: 'the first password' });
const generated = `{{ $password := randAlphaNum 16 }}
{ apiVersion: v1, kind: Secret, metadata: { name: db }, stringData: { password: "{{ $password }}" } }
---
{ apiVersion: v1, kind: Secret, metadata: { name: app }, data: { url: "{{ printf "db://me:%s@db" $password | b64enc }}" } }`;
const textOf = async (release, name, key) => atob((await release.live(secret(name, {}))).data[key]);
const uninstall = (release, options) => uninstallRelease(release.session, release, { wait: true, ...options });

describe.concurrent('data', () => {
  it('stays when a chart is pointed at the claim and the Secret that it used to make', async () => {
    const release = await newRelease();
    await release.deploy([claim('data'), password, mounting('data')]);
    const uids = await uidsOf(release, [claim('data'), password]);
    expect(changesOf(await release.deploy([mounting('data')]))).toEqual([
      'kept PersistentVolumeClaim data',
      'kept Secret db',
    ]);
    expect(await uidsOf(release, [claim('data'), password])).toEqual(uids);

    await uninstall(release, { deleteData: true });
    expect(await uidsOf(release, [claim('data'), password])).toEqual(['gone', 'gone']);
  });

  const ways = {
    prune: (release, options) => release.deploy([configMap('base')], options),
    rollback: (release, options) => rollbackRelease(release.session, release, options),
    uninstall,
  };
  it.for(Object.keys(ways).flatMap((way) => [false, true].map((deleteData) => ({ way, deleteData }))))(
    'on $way with deleteData $deleteData',
    async ({ way, deleteData }) => {
      const release = await newRelease();
      const name = uniqueName('data');
      const disk = {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        hostPath: { path: '/none' },
        storageClassName: name,
      };
      const data = [
        claim('data'),
        { apiVersion: 'v1', kind: 'Namespace', metadata: { name } },
        { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name }, spec: disk },
        widgetDefinition(`${name}.test`),
        password,
      ];
      const [other, marked] = [
        secret('other', { a: 'b' }),
        annotated(configMap('marked'), { 'helm.sh/resource-policy': 'keep' }),
      ];
      await release.deploy([configMap('base')]);
      await release.deploy([configMap('base'), ...data, other, marked, mounting('data')]);
      const uids = await uidsOf(release, data);

      const result = await ways[way](release, { deleteData, wait: false });
      expect(await uidsOf(release, data)).toEqual(deleteData ? uids.map(() => 'gone') : uids);
      expect(await uidsOf(release, [other, mounting('data')])).toEqual(['gone', 'gone']);
      const kept = [marked, ...(deleteData ? [] : data)].map(({ kind, metadata }) => `kept ${kind} ${metadata.name}`);
      expect(changesOf(result).filter((change) => change.startsWith('kept'))).toEqual(kept.sort());
      await Promise.all(data.slice(1, 4).map((object) => kube.delete(refOf(object))));
    },
  );

  it('outlives a StatefulSet whose policy is to delete its claims, and goes with deleteData', async () => {
    const release = await newRelease();
    const chart = [password, database({ persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } })];
    await release.deploy(chart, { wait: true });
    await eventually(async () => expect((await release.live(setClaim)).metadata.ownerReferences).toHaveLength(1));
    const uids = await uidsOf(release, [setClaim]);

    expect(changesOf(await uninstall(release))).toEqual([
      'deleted StatefulSet db',
      'kept PersistentVolumeClaim data-db-0',
      'kept Secret db',
    ]);
    // The pod goes by garbage collection, as the claim would have.
    await eventually(async () =>
      expect(await release.live({ ...setClaim, kind: 'Pod', metadata: { name: 'db-0' } })).toBeUndefined(),
    );
    expect(await uidsOf(release, [setClaim])).toEqual(uids);
    expect((await release.live(setClaim)).metadata.ownerReferences ?? []).toEqual([]);

    await release.deploy([password, database()], { wait: true });
    expect(await uidsOf(release, [setClaim])).toEqual(uids);
    await uninstall(release, { deleteData: true });
    expect(await uidsOf(release, [setClaim, password])).toEqual(['gone', 'gone']);
  });

  it.for(['uninstall', 'prune'])('keeps its generated password when it comes back after %s', async (way) => {
    const release = await newRelease();
    const chart = [configMap('base'), generated, claim('data'), mounting('data')];
    await release.deploy(chart);
    const first = await textOf(release, 'db', 'password');
    await ways[way](release);
    expect(await uidsOf(release, [secret('app', {})])).toEqual(['gone']);

    const plan = await planDeploy(release.session, release.desired(chart));
    expect([plan.warnings, plan.objects.filter(({ action }) => action === 'change')]).toEqual([[], []]);
    await release.deploy(chart);
    expect(await textOf(release, 'db', 'password')).toBe(first);
    expect(await textOf(release, 'app', 'url')).toBe(`db://me:${first}@db`);
    expect((await release.deploy(chart)).action).toBe('none');
  });

  it('stays when a failed install is uninstalled', async () => {
    const release = await newRelease();
    const chart = [claim('data'), deployment('web', { script: { 'never-ready': 'true' } })];
    await expect(release.deploy(chart, { wait: true, timeoutMs: 300, uninstallOnFailure: true })).rejects.toThrow(
      'timed out',
    );
    expect(await uidsOf(release, chart)).toEqual([expect.not.stringMatching('gone'), 'gone']);
  });
});
