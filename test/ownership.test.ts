import { describe, expect, it } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { uninstallRelease } from '../src/release/uninstall.ts';
import { kube } from './support/cluster.ts';
import { changesOf, patchAs, uidsOf } from './support/live-objects.ts';
import { claim, configMap, hook, job, newRelease, openProxy, openSession, TestRelease } from './support/releases.ts';

const shared = configMap('shared', { a: '1' });
const neighbourOf = ({ namespace, session }) => new TestRelease({ name: 'other', namespace }, session);
const createIn = ({ namespace }, object, options) =>
  kube.create({ ...object, metadata: { ...object.metadata, namespace } }, options);

describe.concurrent('ownership', () => {
  it.for([{ takeOwnership: true }, { siblings: ['demo'] }])(
    'moves with %j, and the old release deletes nothing',
    async (options) => {
      const release = await newRelease();
      await release.deploy([configMap('own'), shared]);
      const uids = await uidsOf(release, [shared]);
      const other = neighbourOf(release);
      await expect(other.deploy([shared], { siblings: ['third'] })).rejects.toThrow(
        `belongs to the release ${release.namespace}/demo`,
      );
      expect(await other.history()).toEqual([]);

      await other.deploy([shared], options);
      expect(changesOf(await release.deploy([configMap('own')]))).toEqual(['kept ConfigMap shared']);
      await uninstallRelease(release.session, release, { deleteData: true });
      expect(await uidsOf(release, [shared])).toEqual(uids);
      await uninstallRelease(release.session, other);
      expect(await uidsOf(release, [shared])).toEqual(['gone']);
    },
  );

  it('adopts an object made by hand only when asked, and can then take a key out of it', async () => {
    const release = await newRelease();
    const both = configMap('made', { a: '1', b: '2' });
    await createIn(release, configMap('made', { ...both.data, theirs: '3' }), { fieldManager: 'kubectl-create' });
    await expect(release.deploy([both])).rejects.toThrow('is not part of this release');
    await release.deploy([both], { takeOwnership: true });
    await release.deploy([configMap('made', { a: '1' })]);
    expect((await release.live(both)).data).toEqual({ a: '1', theirs: '3' });
  });

  it('spares what a failed upgrade adopted when it rolls back', async () => {
    const release = await newRelease();
    await release.deploy([configMap('own')]);
    const { metadata } = await createIn(release, shared);
    const failing = hook(job('check', { script: { 'exit-code': '1' } }), 'post-upgrade');
    const chart = [configMap('own'), shared, configMap('new'), failing];
    await expect(release.deploy(chart, { takeOwnership: true, rollbackOnFailure: true })).rejects.toThrow(
      'rolled back',
    );
    expect(await uidsOf(release, [shared, configMap('new')])).toEqual([metadata.uid, 'gone']);
  });

  it('spares an object that someone makes anew between the last look and the delete', async () => {
    const release = await newRelease();
    await release.deploy([shared]);
    let replacement;
    const proxy = await openProxy(async ({ method, path, isWrite }) => {
      if (method !== 'DELETE' || !isWrite || !path.endsWith('/shared')) return;
      await kube.delete(refOf(await release.live(shared)));
      replacement = await createIn(release, shared);
    });
    await uninstallRelease(await openSession(proxy.kubeconfig), release);
    expect(await uidsOf(release, [shared])).toEqual([replacement.metadata.uid]);
  });

  it('applies and repairs what decorate adds, and takes its owner off what is kept', async () => {
    const release = await newRelease();
    const owner = await createIn(release, configMap('owner'));
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: owner.metadata.uid }];
    const decorate = ({ metadata, ...rest }) => ({
      ...rest,
      metadata: { ...metadata, labels: { ...metadata.labels, by: 'us' }, ownerReferences },
    });
    const chart = [shared, claim('data')];
    await release.deploy(chart, { decorate });
    expect((await release.live(claim('data'))).metadata).toMatchObject({ labels: { by: 'us' }, ownerReferences });

    await patchAs('kubectl-edit', release, shared, { metadata: { labels: { by: null }, ownerReferences: null } });
    expect(changesOf(await release.deploy(chart, { decorate }))).toEqual(['changed ConfigMap shared']);
    expect((await release.live(shared)).metadata).toMatchObject({ labels: { by: 'us' }, ownerReferences });

    await uninstallRelease(release.session, release, { decorate });
    expect((await release.live(claim('data'))).metadata.ownerReferences ?? []).toEqual([]);
  });
});
