// The sandbox runs no containers. Here a pod only stays up, and the test does its container's work with the real command.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { applyDeclared, planDeclared, removeDeclared } from '../src/kinds/declared.ts';
import { connect } from '../src/kube/connect.ts';
import { refOf } from '../src/kube/refs.ts';
import { createChartStore } from '../src/source/store.ts';
import { parseResource } from '../src/spec/resources.ts';
import { catalogFiles } from './support/catalogs.ts';
import { davit, eventually, kube, startDavit, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { demoChart, installCrds, startController, Tenant } from './support/controller.ts';
import { chartFiles, claim, configMap, job as jobObject, hook, openProxy } from './support/releases.ts';
import { writesOf } from './support/writes.ts';

const shard = uniqueName('shard');
const root = writeFolder(demoChart);
const chart = { path: 'demo' };
const password = 'hunter2-Zq81x';
const script = (entries) =>
  Object.fromEntries(Object.entries(entries).map(([key, value]) => [`sandbox.davit.dev/${key}`, value]));
const staysUp = script({ 'never-ready': 'true' });
const inJob = (spec = {}, job = {}) => ({ chart, runner: 'job', job: { annotations: staysUp, ...job }, ...spec });

const resourceOf = ({ namespace }, spec, kind = 'Release') => ({
  apiVersion: 'davit.dev/v1alpha1',
  kind,
  metadata: { name: 'web', namespace },
  spec,
});

async function perform(operation, tenant, spec, { kind = 'Release', client = kube, ...options } = {}) {
  const declared = [{ resource: parseResource(resourceOf(tenant, spec, kind)), directory: root }];
  const charts = createChartStore({ env: { HOME: root } });
  return operation(client, declared, { charts, jobImage: 'davit:1', ...options });
}
const only = async (running) => (await running).releases[0];
const apply = (tenant, spec, options) => only(perform(applyDeclared, tenant, spec, options));

async function listed({ namespace }, kind) {
  const apiVersion = kind === 'Job' ? 'batch/v1' : 'v1';
  return (await kube.list({ apiVersion, kind, namespace, labelSelector: 'davit.dev/job' })).items;
}

/** The one pod that is up, once its order is there to be mounted. */
function nextPod(tenant, after) {
  return eventually(async () => {
    const pods = (await listed(tenant, 'Pod')).filter(({ status }) => status.phase === 'Running');
    expect(pods).toHaveLength(1);
    const [pod] = pods;
    expect(pod.metadata.uid).not.toBe(after?.metadata.uid);
    const files = {};
    for (const { secret } of pod.spec.volumes[0].projected.sources) {
      const [{ key, path }] = secret.items;
      files[`order/${path}`] = Buffer.from((await tenant.get('Secret', secret.name)).data[key], 'base64');
    }
    return { ...pod, files };
  });
}

/** Runs the container's command, and ends the pod as the kubelet would. */
async function runPod(tenant, copiedChart) {
  const pod = await nextPod(tenant);
  const folder = writeFolder(pod.files);
  const account = `system:serviceaccount:${tenant.namespace}:${pod.spec.serviceAccountName}`;
  const places = { '/davit/order': join(folder, 'order'), '/davit/chart/copy': copiedChart };
  const args = [...pod.spec.containers[0].args.map((word) => places[word] ?? word), '--report', join(folder, 'report')];
  const { code, stderr } = await davit(args, { env: { HELM_KUBEASUSER: account } });
  const terminated = { exitCode: code, message: readFileSync(join(folder, 'report'), 'utf8') };
  const status = {
    phase: code === 0 ? 'Succeeded' : 'Failed',
    containerStatuses: [{ ...pod.status.containerStatuses[0], ready: false, started: false, state: { terminated } }],
  };
  await kube.patch(refOf(pod), 'merge', { status }, { subresource: 'status' });
  return { pod, code, stderr };
}

async function applied(tenant, spec, options) {
  const [outcome] = await Promise.all([apply(tenant, spec, options), runPod(tenant, options?.copiedChart)]);
  return outcome;
}

const textOf = async (tenant, name = 'web') => (await tenant.get('ConfigMap', name))?.data.text;
const newTenant = () => Tenant.create(shard);

describe.concurrent('runner: job', () => {
  it("installs and removes a Package's manifests, whose text stays as it is", async () => {
    const tenant = await newTenant();
    const resource = { apiGroup: 'v1', kind: 'ConfigMap', name: 'web' };
    const valueDefinitions = {
      text: { type: 'text', targets: [{ resource, patch: { op: 'add', path: '/data/text' } }] },
    };
    const path = writeFolder(catalogFiles({ web: { 'v1.0.0': { scope: 'Namespaced', valueDefinitions } } }));
    const text = 'a "b"\n---\n{{ c }} <no value> \\< 🚢\u0085\u007f\n';
    const spec = { catalog: { path }, settings: { text }, runner: 'job', job: { annotations: staysUp } };
    const options = { kind: 'Package' };
    const imageless = await perform(applyDeclared, tenant, spec, { ...options, jobImage: undefined });
    expect(imageless).toMatchObject({
      releases: [],
      resources: [{ error: { message: expect.stringContaining('image') } }],
    });
    expect(await applied(tenant, spec, options)).toMatchObject({
      name: 'web-manifests',
      result: { action: 'install' },
    });
    expect(await textOf(tenant, 'web-web')).toBe(text);
    expect(await apply(tenant, spec, options)).toMatchObject({ result: { action: 'none' } });
    const [removed] = await Promise.all([only(perform(removeDeclared, tenant, spec, options)), runPod(tenant)]);
    expect([removed.result.action, await textOf(tenant, 'web-web')]).toEqual(['uninstall', undefined]);
  });

  it('installs, repairs and uninstalls in Jobs, and starts none without a change', async () => {
    const tenant = await newTenant();
    await tenant.put('Secret', 'db', { stringData: { password } });
    const placement = {
      tolerations: [{ key: 'dedicated', operator: 'Exists' }],
      nodeSelector: { disk: 'ssd' },
      affinity: { podAntiAffinity: {} },
    };
    const valuesFrom = [{ secret: 'db', key: 'password', targetPath: 'text' }];
    const spec = inJob({ valuesFrom, values: { extra: [claim('data')] } }, { ...placement, retries: 1, ttl: '10m' });
    const first = await writesOf((client) => applied(tenant, spec, { client }));
    expect(first.result).toMatchObject({ status: 'succeeded', result: { action: 'install', revision: 1 } });
    expect(first.writes.map((write) => write.replace(/ .*\//, ' '))).toEqual(['POST jobs', 'POST secrets']);
    expect(await textOf(tenant)).toBe(password);
    const [job] = await listed(tenant, 'Job');
    expect(job.spec).toMatchObject({ backoffLimit: 1, ttlSecondsAfterFinished: 600, template: { spec: placement } });
    expect(job.spec.template.spec.containers).toMatchObject([{ image: 'davit:1' }]);
    expect(JSON.stringify([job, await listed(tenant, 'Pod')])).not.toContain(password);

    const again = await writesOf((client) => apply(tenant, spec, { client }));
    expect(again).toMatchObject({ result: { result: { action: 'none', revision: 1 } }, writes: [] });

    await kube.delete(tenant.ref('ConfigMap', 'web'));
    expect(await applied(tenant, spec)).toMatchObject({ result: { action: 'repair', revision: 1 } });

    const [removed] = await Promise.all([only(perform(removeDeclared, tenant, spec)), runPod(tenant)]);
    expect(removed.result.objects).toContainEqual(expect.objectContaining({ change: 'kept' }));
    expect([await textOf(tenant), await tenant.history('web')]).toEqual([undefined, []]);
    const last = await writesOf((client) => only(perform(removeDeclared, tenant, spec, { client })));
    expect(last).toMatchObject({ result: { result: { action: 'none' } }, writes: [] });
  });

  it('carries a chart that one Secret cannot hold, and leaves nothing after the TTL', async () => {
    const tenant = await newTenant();
    const blob = randomBytes(1_200_000);
    const path = writeFolder(
      chartFiles(
        ['apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {text: "{{ len (.Files.Get "b") }}"}'],
        {
          b: blob,
        },
      ),
    );
    const outcome = await applied(tenant, inJob({ chart: { path } }, { ttl: '1s' }));
    expect(outcome).toMatchObject({ status: 'succeeded' });
    expect(await textOf(tenant)).toBe('1200000');
    for (const kind of ['Job', 'Pod', 'Secret'])
      await eventually(async () => expect(await listed(tenant, kind)).toEqual([]));
  });

  it.each(['jobs', 'secrets'])('picks up the same Job after a kill as %s are created', async (resource) => {
    const tenant = await newTenant();
    const spec = inJob({ chart: { path: join(root, 'demo') } });
    const file = join(writeFolder({ 'r.yaml': JSON.stringify(resourceOf(tenant, spec)) }), 'r.yaml');
    const proxy = await openProxy(({ isWrite, path }) =>
      isWrite && path.endsWith(resource)
        ? { do: 'hold', afterLanding: true, onHeld: () => first.child.kill('SIGKILL') }
        : undefined,
    );
    const env = { DAVIT_IMAGE: 'davit:1' };
    const first = startDavit(['apply', '-f', file], { kubeconfig: proxy.kubeconfig, env });
    await first.result;
    const [job] = await listed(tenant, 'Job');
    const second = startDavit(['apply', '-f', file], { env });
    await eventually(() => expect(second.output.stderr).toContain('running the Job'));
    await runPod(tenant);
    await succeed(second.result);
    expect(await listed(tenant, 'Job')).toMatchObject([{ metadata: { uid: job.metadata.uid } }]);
    expect(await tenant.history('web')).toEqual(['1 deployed']);
  });

  it("ends a superseded Job's pod before the next Job starts", async () => {
    const tenant = await newTenant();
    const slow = { annotations: { ...staysUp, ...script({ 'stop-delay': '2s' }) } };
    const older = apply(tenant, inJob({ values: { text: 'old' } }, slow));
    const pod = await nextPod(tenant);
    let podsAtStart;
    const proxy = await openProxy(async ({ method, path }) => {
      if (method === 'POST' && path.endsWith('/jobs')) podsAtStart = await listed(tenant, 'Pod');
    });
    const client = await connect({ kubeconfig: proxy.kubeconfig, env: {} });
    const newer = apply(tenant, inJob({ values: { text: 'new' } }, slow), { client }).finally(() => client.close());
    expect(await older).toMatchObject({ error: { code: 'superseded' } });
    await nextPod(tenant, pod);
    await runPod(tenant);
    expect(await newer).toMatchObject({ result: { action: 'install' } });
    expect([podsAtStart, await textOf(tenant)]).toEqual([[], 'new']);
  });

  it('ends a Job for a spec that was taken back, though nothing else is to do', async () => {
    const tenant = await newTenant();
    await apply(tenant, { chart });
    const older = apply(tenant, inJob({ values: { text: 'mistake' } }));
    await nextPod(tenant);
    expect(await apply(tenant, inJob())).toMatchObject({ result: { action: 'none' } });
    expect(await older).toMatchObject({ error: { code: 'superseded' } });
    expect(await listed(tenant, 'Pod')).toEqual([]);
  });

  it("has only its account's rights, and does not retry a refusal", async () => {
    const tenant = await newTenant();
    const spec = inJob({ serviceAccountName: 'weak' });
    expect((await apply(tenant, spec)).error.message).toMatch(/ServiceAccount .*\/weak does not exist/);
    await tenant.put('ServiceAccount', 'weak', {});
    expect((await applied(tenant, spec)).error.message).toMatch(/:weak" cannot .*That was in the Job/s);
    expect(await listed(tenant, 'Pod')).toHaveLength(1);
  });

  it.each([
    ['a crash', { 'exit-code': '137', log: `lost ${password}` }, /backoff limit.*exit code 137.*lost \*\*\*/s, 1],
    ['a pod that is never scheduled', { unschedulable: 'true' }, /no pod at work for 2s.*Insufficient cpu/s, 0],
    ['an image that is not Davit', {}, /ended without a report/, 1],
  ])('explains %s', async (_, behaviour, message, jobsLeft) => {
    const tenant = await newTenant();
    const timeout = jobsLeft ? '1m' : '2s';
    const spec = inJob({ values: { dbPassword: password }, timeout }, { annotations: script(behaviour), retries: 0 });
    expect((await apply(tenant, spec)).error.message).toMatch(message);
    expect(await listed(tenant, 'Job')).toHaveLength(jobsLeft);
  });

  it('starts no Job without an image, or for a chart that does not render', async () => {
    const tenant = await newTenant();
    await expect(apply(tenant, inJob(), { jobImage: undefined })).rejects.toThrow(/needs Davit's image/);
    const broken = inJob({ chart: { path: writeFolder(chartFiles(['{{ fail "no" }}'])) } });
    expect(await apply(tenant, broken)).toMatchObject({ error: { code: 'template-fail' } });
    expect(await listed(tenant, 'Job')).toEqual([]);
  });

  it('knows a chart in an image by its name', async () => {
    const tenant = await newTenant();
    const spec = (tag) => inJob({ chart: { image: `charts:${tag}`, path: '/charts/demo' } });
    const plan = async (tag) => (await only(perform(planDeclared, tenant, spec(tag)))).result;
    expect(await plan(1)).toMatchObject({
      action: 'install',
      warnings: [expect.stringContaining('cannot be planned')],
    });
    const outcome = await applied(tenant, spec(1), { copiedChart: join(root, 'demo') });
    expect(outcome.result).toMatchObject({ action: 'install', chart: { name: 'demo', version: '1.0.0' } });
    expect(await writesOf((client) => apply(tenant, spec(1), { client }))).toMatchObject({
      result: { result: { action: 'none' } },
      writes: [],
    });
    expect([(await plan(1)).action, (await plan(2)).action]).toEqual(['none', 'upgrade']);
  });

  it('waits out a namespace that is being deleted', async () => {
    const tenant = await newTenant();
    const metadata = { name: 'hold', namespace: tenant.namespace, finalizers: ['example.com/hold'] };
    const held = await kube.create({ ...configMap('hold'), metadata });
    await kube.delete({ apiVersion: 'v1', kind: 'Namespace', name: tenant.namespace });
    const messages = [];
    const stop = new AbortController();
    const running = apply(tenant, inJob(), {
      signal: stop.signal,
      onProgress: ({ message }) => messages.push(message),
    });
    await eventually(() => expect(messages.join()).toMatch(/Namespace .* to be deleted/));
    await kube.patch(refOf(held), 'merge', { metadata: { finalizers: null } });
    await eventually(async () => expect(await listed(tenant, 'Job')).toHaveLength(1));
    stop.abort();
    await running;
  });

  it("undoes a Stack's member in a Job too", async () => {
    const tenant = await newTenant();
    const failing = hook(jobObject('migrate', { script: { 'exit-code': '1' } }), 'pre-install');
    const db = (text) => ({ name: 'db', ...inJob({ values: { text } }) });
    await apply(tenant, { releases: [{ name: 'db', chart, values: { text: 'one' } }] }, { kind: 'Stack' });
    const app = { name: 'app', dependsOn: ['db'], chart: { path: writeFolder(chartFiles([failing])) } };
    const running = perform(applyDeclared, tenant, { releases: [db('two'), app] }, { kind: 'Stack' });
    await runPod(tenant);
    await runPod(tenant);
    expect((await running).resources).toMatchObject([{ status: 'failed' }]);
    expect(await textOf(tenant, 'db')).toBe('one');
    expect(await tenant.history('db')).toEqual(['1 superseded', '2 superseded', '3 deployed']);
  });

  it("uninstalls a Stack's new member in a Job, and spares what it adopted", async () => {
    const tenant = await newTenant();
    await tenant.put('ConfigMap', 'theirs', {});
    const db = { name: 'db', ...inJob({ takeOwnership: true, values: { extra: [configMap('theirs')] } }) };
    const app = {
      name: 'app',
      dependsOn: ['db'],
      chart,
      values: { hooks: { 'pre-install': script({ 'exit-code': '1' }) } },
    };
    const running = perform(applyDeclared, tenant, { releases: [db, app] }, { kind: 'Stack' });
    expect([(await runPod(tenant)).code, (await runPod(tenant)).code]).toEqual([0, 0]);
    expect((await running).resources).toMatchObject([{ status: 'failed', details: { phase: 'RolledBack' } }]);
    expect([await textOf(tenant, 'db'), await tenant.history('db')]).toEqual([undefined, []]);
    expect(await tenant.get('ConfigMap', 'theirs')).toBeDefined();
  });

  it('ends the Job of a member that is dropped after its run was stopped', async () => {
    const tenant = await newTenant();
    const stop = new AbortController();
    const first = apply(tenant, { releases: [{ name: 'db', ...inJob() }] }, { kind: 'Stack', signal: stop.signal });
    await nextPod(tenant);
    stop.abort();
    await first;
    expect(await listed(tenant, 'Job')).toHaveLength(1);
    await apply(tenant, { releases: [{ name: 'app', chart }] }, { kind: 'Stack' });
    expect([await listed(tenant, 'Job'), await tenant.history('app')]).toEqual([[], ['1 deployed']]);
  });

  describe('under the controller', () => {
    const start = () =>
      startController(
        ['--shard', shard, '--chart-root', root, '--no-leader-elect', '--allow-source', 'oci://registry.invalid/ours'],
        { env: { DAVIT_IMAGE: 'own:1' } },
      );
    let controller;
    beforeAll(installCrds);
    afterAll(() => controller?.stop());

    it('outlives the controller, reports a failure masked, and uninstalls', async () => {
      const tenant = await newTenant();
      controller = start();
      await tenant.release('web', inJob({}, { retries: 0 }));
      await tenant.release('foreign', inJob({ chart: { image: 'registry.invalid/theirs:1', path: '/chart' } }));
      await tenant.until('foreign', { reason: 'SourceNotAllowed' });
      const pod = await nextPod(tenant);
      expect(pod.spec.containers[0].image).toBe('own:1');
      controller.child.kill('SIGKILL');
      controller = start();
      await controller.logged('reconciling');
      expect((await runPod(tenant)).pod.metadata.uid).toBe(pod.metadata.uid);
      await tenant.ready('web');
      expect(await listed(tenant, 'Pod')).toMatchObject([{ metadata: { uid: pod.metadata.uid } }]);

      const hooks = { 'pre-upgrade': script({ 'exit-code': '3', log: `denied for ${password}` }) };
      await tenant.release('web', inJob({ values: { dbPassword: password, hooks } }, { retries: 0 }));
      expect((await runPod(tenant)).stderr).toContain('denied for ***');
      const { status } = await tenant.until('web', { message: expect.stringContaining('denied for ***') });
      expect(JSON.stringify([status, await tenant.events()])).not.toContain(password);

      await kube.delete(tenant.ref('Release', 'web'));
      await runPod(tenant);
      await tenant.gone('Release', 'web');
      expect(await tenant.history('web')).toEqual([]);
    });
  });
});
