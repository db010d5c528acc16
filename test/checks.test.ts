import { describe, expect, it } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { planDeploy } from '../src/release/plan.ts';
import { kube, tenantKubeconfig, uniqueName } from './support/cluster.ts';
import { changesOf, widget } from './support/live-objects.ts';
import {
  configMap,
  deployment,
  hook,
  job,
  newRelease,
  openProxy,
  openSession,
  TestRelease,
  widgetDefinition,
} from './support/releases.ts';

const named = (apiVersion, kind, name, fields) => ({ apiVersion, kind, metadata: { name }, ...fields });
const pod = (spec) => named('v1', 'Pod', 'one', { spec: { containers: [{ name: 'main', image: 'app:1' }], ...spec } });
const rbac = 'rbac.authorization.k8s.io/v1';

async function uncheckedOf(release, chart, session = release.session) {
  const { objects } = await planDeploy(session, release.desired(chart));
  return objects.flatMap(({ ref, unchecked }) => (unchecked ? `${ref.kind}: ${unchecked}` : []));
}

describe.concurrent('the dry run', () => {
  it('names every invalid object and hook, and nothing is written', async () => {
    const proxy = await openProxy();
    const release = await newRelease(await openSession(proxy.kubeconfig));
    await release.deploy([configMap('a', { n: '1' })]);
    proxy.requests.length = 0;
    const invalid = [
      deployment('web', { spec: { replicas: -1 } }),
      hook(job('late', { image: '' }), 'post-upgrade'),
      hook(named('policy/v1beta1', 'PodDisruptionBudget', 'old'), 'post-upgrade'),
      pod({ serviceAccountName: 'nobody' }),
      widget('unknown.test'),
    ];
    const { message } = await release.deploy([configMap('a', { n: '2' }), ...invalid]).catch((error) => error);
    for (const part of [
      '5 objects',
      'spec.replicas',
      'image: Required',
      'policy/v1beta1',
      '"nobody" not found',
      'unknown.test',
    ])
      expect(message).toContain(part);
    expect(proxy.writes()).toEqual([]);
  });

  it('puts off what needs a Namespace, a ServiceAccount or a PriorityClass of the same run', async () => {
    const release = await newRelease();
    const name = uniqueName('checks');
    const priority = named('scheduling.k8s.io/v1', 'PriorityClass', name, { value: 1 });
    const chart = [
      named('v1', 'Namespace', name),
      { ...pod(), metadata: { name: 'far', namespace: name } },
      named('v1', 'ServiceAccount', 'own'),
      priority,
      pod({ serviceAccountName: 'own', priorityClassName: name }),
    ];
    expect(await uncheckedOf(release, chart)).toEqual([
      `Pod: it needs Namespace ${name}`,
      `Pod: it needs ServiceAccount ${release.namespace}/own`,
    ]);
    expect((await release.deploy(chart)).objects).toHaveLength(5);
    await Promise.all([chart[0], priority].map((object) => kube.delete(refOf(object))));
  });

  it("waits for a new namespace's default account", async () => {
    let refusals = 0;
    const message = 'error looking up service account: serviceaccount "default" not found';
    const proxy = await openProxy(({ path, isDryRun }) =>
      isDryRun && path.endsWith('/pods/one') && refusals++ < 2 ? { do: 'answer', status: 403, message } : undefined,
    );
    const release = new TestRelease(
      { name: 'demo', namespace: uniqueName('checks') },
      await openSession(proxy.kubeconfig),
    );
    expect(await uncheckedOf(release, [pod()])).toEqual([`Pod: it needs Namespace ${release.namespace}`]);
    expect(changesOf(await release.deploy([pod()]))).toEqual(['created Pod one']);
  });

  it("puts off a tenant's binding until its Role is there", async () => {
    const release = await newRelease();
    const rules = [
      {
        apiGroups: ['', 'rbac.authorization.k8s.io'],
        resources: ['*'],
        verbs: ['get', 'list', 'watch', 'create', 'patch', 'update', 'delete'],
      },
    ];
    const session = await openSession(await tenantKubeconfig(release.namespace, rules));
    const chart = [
      named(rbac, 'Role', 'reader', { rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }] }),
      named(rbac, 'RoleBinding', 'reads', {
        roleRef: { kind: 'Role', name: 'reader' },
        subjects: [{ kind: 'User', name: 'nobody' }],
      }),
    ];
    expect(await uncheckedOf(release, chart, session)).toEqual([
      `RoleBinding: it needs Role ${release.namespace}/reader`,
    ]);
    expect((await release.deploy(chart, { session })).objects).toHaveLength(2);
  });

  it('puts off what a hook makes possible, and a hook whose kind comes later', async () => {
    const release = await newRelease();
    const definition = widgetDefinition(`${uniqueName('checks')}.test`);
    // The test does the work of the hook's pod.
    const proxy = await openProxy(async ({ path, isWrite }) => {
      if (!isWrite || !path.endsWith('/jobs/prepare')) return;
      await kube.create({
        apiVersion: 'v1',
        kind: 'ServiceAccount',
        metadata: { name: 'made', namespace: release.namespace },
      });
      await kube.create(definition);
    });
    const chart = [
      hook(job('prepare'), 'pre-install'),
      pod({ serviceAccountName: 'made' }),
      hook(widget(definition.spec.group), 'post-install'),
    ];
    expect(await uncheckedOf(release, chart)).toEqual(['Pod: it may need the hooks']);
    await release.deploy(chart, { session: await openSession(proxy.kubeconfig) });
    expect(await release.live(widget(definition.spec.group))).toBeDefined();
    await kube.delete(refOf(definition));
  });

  it("waits for the release's own webhook to come back, but not for another's", async () => {
    const release = await newRelease();
    const ingress = (host) => named('networking.k8s.io/v1', 'Ingress', 'web', { spec: { rules: [{ host }] } });
    const service = named('v1', 'Service', 'guard', { spec: { ports: [{ port: 443 }] } });
    await release.deploy([service, deployment('guard'), ingress('a.test')]);
    // The sandbox calls no webhook, so the proxy answers as the server would until a while after the mended pod is written.
    let [guard, refusalsLeft] = ['other', Number.POSITIVE_INFINITY];
    const proxy = await openProxy(({ method, path, isWrite }) => {
      if (isWrite && path.endsWith('/deployments/guard')) refusalsLeft = 3;
      const message = `failed calling webhook "guard.test": Post "https://${guard}.${release.namespace}.svc:443/": no endpoints available`;
      if (method === 'PATCH' && path.endsWith('/ingresses/web') && refusalsLeft-- > 0)
        return { do: 'answer', status: 500, message };
    });
    const session = await openSession(proxy.kubeconfig);
    const mended = [service, deployment('guard', { image: 'app:2' }), ingress('b.test')];
    await expect(release.deploy(mended, { session })).rejects.toThrow('failed calling webhook');
    expect(proxy.writes()).toEqual([]);
    guard = 'guard';
    expect(changesOf(await release.deploy(mended, { session }))).toEqual([
      'changed Deployment guard',
      'changed Ingress web',
    ]);
  });
});
