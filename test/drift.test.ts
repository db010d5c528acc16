import { describe, expect, it } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { planDeploy } from '../src/release/plan.ts';
import { rollbackRelease } from '../src/release/rollback.ts';
import { eventually, kube, uniqueName } from './support/cluster.ts';
import { changesOf, patchAs, withPod } from './support/live-objects.ts';
import { claim, configMap, deployment, job, newRelease, openProxy, openSession } from './support/releases.ts';

const web = (replicas, image = 'app:1') => deployment('web', { image, spec: { replicas } });
const autoscaler = {
  apiVersion: 'autoscaling/v2',
  kind: 'HorizontalPodAutoscaler',
  metadata: { name: 'web' },
  spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }, maxReplicas: 10 },
};
const countOf = async (release) => (await release.live(web())).spec.replicas;
const containersOf = async (release) => (await release.live(web())).spec.template.spec.containers;
const scale = (fieldManager, { namespace }, replicas) =>
  kube.patch({ ...refOf(web()), namespace }, 'merge', { spec: { replicas } }, { fieldManager, subresource: 'scale' });
const editContainers = (release, containers) =>
  patchAs('kubectl-edit', release, web(), { spec: { template: { spec: { containers } } } });

describe.concurrent('hand edits', () => {
  it('are named with their owner in the plan, and taken back without a revision', async () => {
    const release = await newRelease();
    await release.deploy([web(1)]);
    await scale('kubectl', release, 2);
    await editContainers(release, [{ name: 'main', image: 'mine', env: [{ name: 'ADDED', value: '1' }] }]);
    const { objects } = await planDeploy(release.session, release.desired([web(1)]));
    expect(objects[0].fields).toEqual([
      { path: 'spec.replicas', before: 2, after: 1, owner: 'kubectl' },
      { path: 'spec.template.spec.containers[main].image', before: 'mine', after: 'app:1', owner: 'kubectl-edit' },
    ]);
    expect(await release.deploy([web(1)])).toMatchObject({ action: 'repair', revision: 1 });
    expect([await countOf(release), await containersOf(release)]).toMatchObject([
      1,
      [{ image: 'app:1', env: [{ name: 'ADDED' }] }],
    ]);
    expect((await release.deploy([web(1)])).action).toBe('none');
  });

  it('that remove a false or a zero are taken back', async () => {
    const release = await newRelease();
    const securityContext = { allowPrivilegeEscalation: false, runAsGroup: 0 };
    const chart = [withPod(web(0), {}, { securityContext })];
    await release.deploy(chart);
    await editContainers(release, [
      { name: 'main', securityContext: { allowPrivilegeEscalation: null, runAsGroup: null } },
    ]);
    await release.deploy(chart);
    expect(await containersOf(release)).toMatchObject([{ securityContext }]);
  });

  it('that delete objects are undone, but for a Job and a claim', async () => {
    const release = await newRelease();
    const chart = [configMap('a'), job('migrate'), claim('data')];
    await release.deploy(chart);
    for (const object of chart) await kube.delete({ ...refOf(object), namespace: release.namespace });
    const result = await release.deploy(chart);
    expect(changesOf(result)).toEqual([
      'created ConfigMap a',
      'missing Job migrate',
      'missing PersistentVolumeClaim data',
    ]);
    expect(result.warnings).toEqual([expect.stringContaining('a new one would be empty')]);
  });

  it('to exempt fields stay until the chart changes those fields', async () => {
    const release = await newRelease();
    const exemptFields = [
      { kind: 'Deployment', paths: ['/spec/replicas', '/spec/template/spec/containers/0/image'] },
      { name: 'a', paths: ['/data/gone'] },
    ];
    const maps = (n) => ['a', 'b'].map((name) => configMap(name, { gone: 'x', n }));
    await release.deploy([web(1), ...maps('1')], { exemptFields });
    await scale('kubectl', release, 0);
    await editContainers(release, [
      { name: 'injected', image: 'side' },
      { name: 'main', image: 'mine' },
    ]);
    for (const map of maps('1')) await patchAs('kubectl-edit', release, map, { data: { gone: null } });
    expect(changesOf(await release.deploy([web(1), ...maps('1')], { exemptFields }))).toEqual(['changed ConfigMap b']);

    await release.deploy([web(2), ...maps('2')], { exemptFields });
    expect([await countOf(release), await containersOf(release)]).toMatchObject([
      2,
      [{ image: 'side' }, { image: 'mine' }],
    ]);
    expect((await release.live(configMap('a'))).data).toEqual({ n: '2' });
    await release.deploy([web(2, 'app:2'), ...maps('2')], { exemptFields });
    expect(await containersOf(release)).toMatchObject([{ image: 'side' }, { image: 'app:2' }]);
  });
});

describe.concurrent('an autoscaled count', () => {
  it.for(['in the chart', 'from elsewhere'])(
    'stays through repair, upgrade and rollback, with the autoscaler %s',
    async (where) => {
      const release = await newRelease();
      const beside = where === 'in the chart' ? [autoscaler] : [];
      if (beside.length === 0)
        await kube.create({ ...autoscaler, metadata: { name: 'web', namespace: release.namespace } });
      await release.deploy([web(2), ...beside]);
      await scale('kube-controller-manager', release, 3);
      expect((await release.deploy([web(2), ...beside])).action).toBe('none');
      for (const next of [web(1, 'app:2'), web(null), web(undefined, 'app:3')]) {
        await release.deploy([next, ...beside]);
        expect(await countOf(release)).toBe(3);
      }
      await rollbackRelease(release.session, release, { revision: 1 });
      expect([await countOf(release), await containersOf(release)]).toMatchObject([3, [{ image: 'app:1' }]]);
    },
  );

  it('is handed to an autoscaler that the chart brings, and back when it goes', async () => {
    const release = await newRelease();
    await release.deploy([web(3)]);
    await release.deploy([web(undefined), autoscaler]);
    await release.deploy([web(undefined, 'app:2'), autoscaler]);
    expect(await countOf(release)).toBe(3);
    await scale('kube-controller-manager', release, 2);
    await rollbackRelease(release.session, release, { revision: 1 });
    expect(await countOf(release)).toBe(3);
    await release.deploy([web(undefined)]);
    expect(await countOf(release)).toBe(1);
  });
});

describe.concurrent('what controllers fill in', () => {
  it('is no drift, and outlives an upgrade', async () => {
    const release = await newRelease();
    const name = uniqueName('drift');
    const webhooks = (timeoutSeconds) => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name },
      webhooks: ['', 'Cg==', null].map((caBundle, index) => ({
        name: `w${index}.none.test`,
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
        timeoutSeconds,
        clientConfig: { url: 'https://127.0.0.1:1', caBundle },
      })),
    });
    const role = (suffix, fields, labels) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: name + suffix, labels },
      ...fields,
    });
    const rules = [{ apiGroups: ['none.test'], resources: ['none'], verbs: ['get'] }];
    const whole = (labels) =>
      role('', { aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part: name } }] }, rules: [] }, labels);
    const chart = (n) => [webhooks(n), whole({ n: String(n) }), role('-part', { rules }, { part: name })];
    await release.deploy(chart(1));
    const filled = webhooks().webhooks.map(({ name }) => ({ name, clientConfig: { caBundle: 'YQ==' } }));
    await patchAs('injector', release, webhooks(), { webhooks: filled });
    await eventually(async () => expect((await release.live(whole())).rules).toEqual(rules));

    expect((await release.deploy(chart(1))).action).toBe('none');
    await release.deploy(chart(2));
    expect((await release.live(webhooks())).webhooks).toMatchObject(
      filled.map((item) => ({ ...item, timeoutSeconds: 2 })),
    );
    await Promise.all(chart(2).map((object) => kube.delete(refOf(object))));
  });

  it('costs a rerun no dry run and no look for autoscalers', async () => {
    const proxy = await openProxy();
    const release = await newRelease(await openSession(proxy.kubeconfig));
    const chart = [
      withPod(
        web(undefined),
        { affinity: null, hostNetwork: false, volumes: [] },
        { resources: { limits: { cpu: 0.5, memory: '1024Mi' } } },
      ),
    ];
    await release.deploy(chart, { wait: true });
    proxy.requests.length = 0;
    await release.deploy(chart);
    expect(proxy.requests.filter(({ method, path }) => method !== 'GET' || path.includes('autoscal'))).toEqual([]);
  });
});
