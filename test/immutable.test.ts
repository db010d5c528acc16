import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { describeError } from '../src/base/error.ts';
import { refOf } from '../src/kube/refs.ts';
import { eventually, kube, uniqueName } from './support/cluster.ts';
import { changesOf, patchAs, uidsOf, withPod } from './support/live-objects.ts';
import { claim, configMap, deployment, job, newRelease, workload } from './support/releases.ts';

const withSpec = (object, spec) => ({ ...object, spec: { ...object.spec, ...spec } });
const storageClassName = uniqueName('growing');
const growing = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata: { name: storageClassName } };
beforeAll(() => kube.create({ ...growing, provisioner: 'none.test/disk', allowVolumeExpansion: true }));
afterAll(() => kube.delete(refOf(growing)));
const sized = (storage) => withSpec(claim('data'), { storageClassName, resources: { requests: { storage } } });
const set = (template) =>
  workload('StatefulSet', 'db', { spec: { podManagementPolicy: '', volumeClaimTemplates: [template] } });
const service = (clusterIP) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name: 'web' },
  spec: { clusterIP, ports: [{ port: 80 }] },
});
const binding = (name) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'RoleBinding',
  metadata: { name: 'web' },
  roleRef: { kind: 'ClusterRole', name },
});
const frozen = (value) => ({ ...configMap('frozen', { value }), immutable: true });

async function refusalOf(release, chart, options) {
  const text = await release.deploy([configMap('first'), ...chart], options).then(() => 'accepted', describeError);
  expect([await release.history(), await release.live(configMap('first'))]).toEqual([['1 deployed'], undefined]);
  return text;
}

describe.concurrent('a field that cannot change', () => {
  it.for([
    { field: 'spec.selector', from: deployment('web'), to: { ...deployment('next'), metadata: { name: 'web' } } },
    { field: 'spec.clusterIPs[0]', from: service(undefined), to: service('None') },
    { field: 'roleRef', from: binding('view'), to: binding('edit') },
    { field: 'data', from: frozen('1'), to: frozen('2') },
    { field: 'spec.volumeClaimTemplates', from: set(claim('data')), to: set(claim('logs')) },
  ])('$field is refused before the first write, unless that object may be recreated', async ({ field, from, to }) => {
    const release = await newRelease();
    await release.deploy([from]);
    const [uid] = await uidsOf(release, [from]);
    const name = `${from.kind}/${from.metadata.name}`;
    const refusal = await refusalOf(release, [to], { recreate: ['Secret/other'] });
    expect(refusal).toContain(`: ${field} cannot change`);
    expect(refusal).toContain(`made again with --recreate ${name}`);

    expect(changesOf(await release.deploy([to], { recreate: [name] }))).toContain(
      `recreated ${name.replace('/', ' ')}`,
    );
    expect(await uidsOf(release, [to])).toEqual([expect.not.stringMatching(`gone|${uid}`)]);
  });

  it('makes a Job anew, but not one whose template is the same or invalid', async () => {
    const release = await newRelease();
    const twice = [
      { name: 'A', value: '1' },
      { name: 'A', value: '2' },
    ];
    const migration = (image) =>
      withPod(job('migrate', { image }), {}, { env: twice, resources: { limits: { cpu: 0.5 } } });
    await release.deploy([migration('app:1')]);
    expect(await refusalOf(release, [migration('')])).toContain('image: Required value');
    expect(changesOf(await release.deploy([migration('app:1'), configMap('more')]))).toEqual([
      'created ConfigMap more',
    ]);
    expect(changesOf(await release.deploy([migration('app:2'), configMap('more')]))).toEqual(['recreated Job migrate']);
  });

  it('never replaces a claim without deleteData', async () => {
    const release = await newRelease();
    await release.deploy([claim('data')]);
    const changed = [withSpec(claim('data'), { accessModes: ['ReadWriteMany'] })];
    const recreate = ['PersistentVolumeClaim/data'];
    expect(await refusalOf(release, changed, { recreate })).toMatch(/spec.accessModes cannot change\n.*--delete-data/);
    expect(changesOf(await release.deploy(changed, { recreate, deleteData: true }))).toEqual([
      'recreated PersistentVolumeClaim data',
    ]);
  });

  it("gives the steps to grow a StatefulSet's claims, which keep its pods and claims", async () => {
    const release = await newRelease();
    await release.deploy([set(sized('1Gi'))], { wait: true });
    const parts = [claim('data-db-0'), { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'db-0' } }];
    const uids = await uidsOf(release, parts);
    const patch = { spec: { resources: { requests: { storage: '2Gi' } } } };
    expect(await refusalOf(release, [set(sized('2Gi'))])).toContain(
      `kubectl -n ${release.namespace} patch pvc data-db-0 -p '${JSON.stringify(patch)}'`,
    );
    await patchAs('kubectl-patch', release, parts[0], patch);
    await release.deploy([set(sized('2Gi'))], { recreate: ['StatefulSet/db'], wait: true });
    expect(await uidsOf(release, parts)).toEqual(uids);
  });

  it('leaves a claim that was grown by hand', async () => {
    const release = await newRelease();
    await release.deploy([sized('1Gi')]);
    await eventually(() => patchAs('kubectl-patch', release, claim('data'), { spec: sized('5Gi').spec }));
    expect((await release.deploy([sized('1Gi')])).action).toBe('none');
    expect(changesOf(await release.deploy([sized('1Gi'), configMap('more')]))).toEqual(['created ConfigMap more']);
  });
});
