// Flux's real CRDs and command, but not its controllers: these tests write the status that those would.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parseManifest } from '../../src/chart/manifest.ts';
import { postRender } from '../../src/chart/post-render/post-render.ts';
import { renderChart } from '../../src/chart/render.ts';
import { readValues } from '../../src/chart/values.ts';
import { applyDeclared, planDeclared, removeDeclared } from '../../src/kinds/declared.ts';
import { refOf } from '../../src/kube/refs.ts';
import { parseResource } from '../../src/spec/resources.ts';
import { chartOf } from '../support/chart-builder.ts';
import { startRepository } from '../support/chart-servers.ts';
import { eventually, home, kube, kubeconfig, succeed, uniqueName } from '../support/cluster.ts';
import { grant, installCrds, startController, Tenant } from '../support/controller.ts';
import { startProcess } from '../support/process.ts';
import { chartFiles, claim, configMap, secret } from '../support/releases.ts';
import { toolPath } from '../support/tools.ts';
import { writesOf } from '../support/writes.ts';

const shard = uniqueName('shard');
const password = 'a,b{c}="Zq81x"';
const database = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'db' },
  spec: {
    containers: [{ name: 'db', image: 'db:1', envFrom: [{ secretRef: { name: 'db.login' } }] }],
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
  },
};
const files = chartFiles([configMap('web'), claim('data'), secret('db.login', {}), secret('dbxlogin', {}), database]);
const chart = { repository: 'https://charts.invalid', name: 'demo', version: '^1' };
const charts = { load: async () => chartOf(files) };
let definitions;

async function flux(...args) {
  const env = { HOME: home, KUBECONFIG: kubeconfig };
  return succeed(startProcess(await toolPath('flux'), args, { env }).result);
}

beforeAll(async () => {
  const exported = await flux('install', '--export', '--components=source-controller,helm-controller');
  definitions = parseManifest(exported)
    .map(({ object }) => object)
    .filter((object) => /^(HelmRelease|(Helm|OCI|Git)Repository)$/.test(object?.spec?.names?.kind));
  await Promise.all(definitions.map((definition) => kube.apply(definition, { force: true })));
  await eventually(async () => {
    const discovery = await kube.discover({ refresh: true });
    for (const { spec } of definitions) expect(discovery.findPreferred(spec.group, spec.names.kind)).toBeDefined();
  });
});
afterAll(() => Promise.all(definitions.map((definition) => kube.delete(refOf(definition)))));

async function perform(operation, { namespace }, spec = {}, { client = kube, name = 'web', ...options } = {}) {
  const resource = parseResource({
    apiVersion: 'davit.dev/v1alpha1',
    kind: 'Release',
    metadata: { name, namespace },
    spec: { chart, runner: 'flux', ...spec },
  });
  return (await operation(client, [{ resource, directory: home }], { charts, ...options })).releases[0];
}
const apply = (...args) => perform(applyDeclared, ...args);
const newTenant = () => Tenant.create(shard);

async function listed({ namespace }, kind) {
  const apiVersion = { Secret: 'v1', HelmRelease: 'helm.toolkit.fluxcd.io/v2' }[kind] ?? 'source.toolkit.fluxcd.io/v1';
  return (await kube.list({ apiVersion, kind, namespace, labelSelector: 'davit.dev/helm-release' })).items;
}

/** The HelmRelease, once it has something that Flux has not answered. */
function unanswered(tenant) {
  return eventually(async () => {
    const [release] = await listed(tenant, 'HelmRelease');
    const isAsked =
      release.metadata.annotations['reconcile.fluxcd.io/requestedAt'] !== release.status.lastHandledReconcileAt;
    expect(isAsked || release.status.observedGeneration !== release.metadata.generation).toBe(true);
    return release;
  });
}

function setStatus(object, conditions, more = {}) {
  const { generation: observedGeneration, annotations } = object.metadata;
  const lastTransitionTime = '2026-01-01T00:00:00Z';
  const status = {
    observedGeneration,
    lastHandledReconcileAt: annotations?.['reconcile.fluxcd.io/requestedAt'],
    conditions: conditions.map(([type, status, reason, message]) => ({
      type,
      status,
      reason,
      message,
      observedGeneration,
      lastTransitionTime,
    })),
    ...more,
  };
  return kube.patch(refOf(object), 'merge', { status }, { subresource: 'status' });
}

async function succeedAs(tenant, version) {
  const release = await unanswered(tenant);
  const time = '2026-01-01T00:00:00Z';
  const snapshot = { name: 'web', namespace: tenant.namespace, version, status: 'deployed', chartName: 'demo' };
  const history = [
    { ...snapshot, chartVersion: '1.0.0', digest: 'a', configDigest: 'b', firstDeployed: time, lastDeployed: time },
  ];
  return setStatus(release, [['Ready', 'True', 'InstallSucceeded', 'Helm install succeeded']], { history });
}

async function applied(tenant, spec, version = 1) {
  const running = apply(tenant, spec);
  const failed = running.then((outcome) => (outcome.error ? Promise.reject(outcome.error) : answering));
  const answering = succeedAs(tenant, version);
  await Promise.race([answering, failed]);
  return { outcome: await running, release: await answering };
}

async function valuesOf(tenant, { spec }) {
  const [{ name, valuesKey }] = spec.valuesFrom;
  return readValues(Buffer.from((await tenant.get('Secret', name)).data[valuesKey], 'base64'), name);
}

describe.concurrent('runner: flux', () => {
  it('hands a release over, changes it and takes it back', async () => {
    const tenant = await newTenant();
    await tenant.put('Secret', 'db', { stringData: { password } });
    await tenant.put('Secret', 'login', { stringData: { username: 'me', password: 'pw', 'ca.crt': 'pem' } });
    const spec = {
      chart: { ...chart, secretRef: { name: 'login' } },
      valuesFrom: [{ secret: 'db', key: 'password', targetPath: 'db.word' }],
      values: { gone: null },
    };
    const plan = await writesOf((client) => perform(planDeclared, tenant, spec, { client }));
    expect(plan).toMatchObject({ result: { result: { action: 'install' } }, writes: [] });
    expect(plan.result.result.objects.map(({ ref }) => ref.kind)).toEqual(['HelmRepository', 'Secret', 'HelmRelease']);
    expect(plan.result.result.objects[1].object.data).toEqual({ 'values.yaml': '***' });

    const { outcome, release } = await applied(tenant, spec);
    expect(outcome.result).toMatchObject({ action: 'install', revision: 1, chart: { name: 'demo' } });
    expect(release.spec.chart.spec).toMatchObject({ chart: 'demo', version: '1.0.0' });
    expect(JSON.stringify(release)).not.toContain('Zq81x');
    expect(await valuesOf(tenant, release)).toEqual({ db: { word: password }, gone: null });
    const login = { name: 'login' };
    expect(await listed(tenant, 'HelmRepository')).toMatchObject([
      { spec: { secretRef: login, certSecretRef: login } },
    ]);
    expect(await flux('get', 'helmreleases', '-n', tenant.namespace)).toMatch(
      /web\s.*False\s+True\s+Helm install succ/,
    );
    expect(await flux('get', 'sources', 'helm', '-n', tenant.namespace)).toContain(
      release.spec.chart.spec.sourceRef.name,
    );
    expect(await writesOf((client) => apply(tenant, spec, { client }))).toMatchObject({
      result: { result: { action: 'none' } },
      writes: [],
    });

    // The Ready of the first generation must not count for the second.
    await tenant.put('Secret', 'db', { stringData: { password: 'rotated' } });
    const second = await applied(tenant, spec, 2);
    expect(second.outcome.result).toMatchObject({ action: 'upgrade', revision: 2 });
    expect((await valuesOf(tenant, second.release)).db.word).toBe('rotated');
    expect(await listed(tenant, 'Secret')).toHaveLength(1);

    await kube.patch(refOf(release), 'merge', { metadata: { finalizers: ['finalizers.fluxcd.io'] } });
    const removing = perform(removeDeclared, tenant, spec);
    await eventually(async () => expect((await kube.get(refOf(release))).metadata.deletionTimestamp).toBeDefined());
    expect(await listed(tenant, 'Secret')).toHaveLength(1);
    await kube.patch(refOf(release), 'merge', { metadata: { finalizers: null } });
    expect(await removing).toMatchObject({ result: { action: 'uninstall' } });
    expect([await listed(tenant, 'Secret'), await listed(tenant, 'HelmRepository')]).toEqual([[], []]);
  });

  it('spells every setting in fields that the CRD has, and marks data to be kept', async () => {
    const tenant = await newTenant();
    const { release } = await applied(tenant, {
      targetNamespace: `${tenant.namespace}-b`,
      serviceAccountName: 'deployer',
      timeout: '90s',
      wait: false,
      runTests: true,
      skipHooks: true,
      skipCrds: true,
      skipSchemaValidation: true,
      historyLimit: 3,
      drift: { mode: 'report', exempt: [{ kind: 'Deployment', paths: ['/spec/replicas'] }] },
      postRender: {
        labels: { team: 'a' },
        images: [{ name: 'db', newTag: '2' }],
        patches: [{ target: { kind: 'ConfigMap' }, patch: [{ op: 'add', path: '/data/a', value: 'b' }] }],
      },
    });
    const switches = { disableHooks: true, disableWait: true };
    const checks = { ...switches, crds: 'Skip', disableSchemaValidation: true, disableTakeOwnership: true };
    expect(release.spec).toMatchObject({
      releaseName: 'web',
      storageNamespace: `${tenant.namespace}-b`,
      serviceAccountName: 'deployer',
      timeout: '1m30s',
      maxHistory: 3,
      install: checks,
      upgrade: { ...checks, remediation: { remediateLastFailure: true } },
      uninstall: switches,
      test: { enable: true },
      driftDetection: { mode: 'warn', ignore: [{ paths: ['/spec/replicas'], target: { kind: 'Deployment' } }] },
      commonMetadata: { labels: { team: 'a' } },
    });
    expect(await kube.get({ apiVersion: 'v1', kind: 'Namespace', name: `${tenant.namespace}-b` })).toBeDefined();
    const objects = postRender(renderChart(chartOf(files), {}), release.spec.postRenderers[0].kustomize).documents.map(
      ({ object }) => object,
    );
    const kept = objects.filter(({ metadata }) => metadata.annotations?.['helm.sh/resource-policy'] === 'keep');
    expect(kept.map(({ metadata }) => metadata.name)).toEqual(['db.login', 'data']);
    expect(objects.find(({ kind }) => kind === 'ConfigMap').data).toEqual({ a: 'b' });
  });

  const digest = `sha256:${'a'.repeat(64)}`;
  const oci = { repository: 'oci://registry.invalid/charts', name: 'demo', plainHttp: true };
  const git = 'https://git.invalid/charts';
  it.each([
    ['HelmRepository', oci, { type: 'oci', insecure: true }],
    ['OCIRepository', { ...oci, version: digest }, { url: `${oci.repository}/demo`, ref: { digest } }],
    ['GitRepository', { git, ref: 'main', path: 'demo' }, { ref: { branch: 'main' } }],
    ['GitRepository', { git, version: '^1' }, { ref: { semver: '^1' } }],
  ])('writes a %s for %j', async (kind, chart, spec) => {
    const tenant = await newTenant();
    const { release } = await applied(tenant, { chart });
    const [source] = await listed(tenant, kind);
    expect(source.spec).toMatchObject(spec);
    expect(release.spec.chartRef ?? release.spec.chart.spec.sourceRef).toEqual({ kind, name: source.metadata.name });
  });

  it('reports a failure with its cause, masked, and has the next run try again', async () => {
    const tenant = await newTenant();
    const spec = { values: { password } };
    const running = apply(tenant, spec);
    await setStatus(await unanswered(tenant), [
      ['Stalled', 'True', 'RetriesExceeded', 'Failed to upgrade after 1 attempt(s)'],
      ['Ready', 'False', 'RollbackSucceeded', 'Helm rollback succeeded'],
      ['Released', 'False', 'UpgradeFailed', `login ${password} refused`],
    ]);
    expect((await running).error.message).toMatch(/UpgradeFailed: login \*\*\* refused\nHelm rollback succeeded/);
    const { outcome, release } = await applied(tenant, spec, 3);
    expect(outcome.result.revision).toBe(3);
    expect(release.metadata.annotations['reconcile.fluxcd.io/resetAt']).toBe(release.status.lastHandledReconcileAt);
  });

  it('fails for a source that has stalled, and times out where nothing answers', async () => {
    const tenant = await newTenant();
    expect((await apply(tenant, { timeout: '200ms' })).error.message).toMatch(/timed out .*Flux has yet to look/);
    const [source] = await listed(tenant, 'HelmRepository');
    await setStatus(source, [['Stalled', 'True', 'URLInvalid', 'no such scheme']]);
    expect((await apply(tenant)).error.message).toMatch(/HelmRepository .*URLInvalid: no such scheme/);
  });

  it('refuses by name what Flux would not do', async () => {
    const tenant = await newTenant();
    await tenant.put('Secret', 'login', { stringData: { token: 'abc' } });
    const refusal = async (...args) => (await perform(...args)).error?.message;
    const withToken = { chart: { ...chart, secretRef: { name: 'login' } } };
    expect(await refusal(applyDeclared, tenant, withToken)).toMatch(/chart.secretRef: .* the key token/);
    expect(await refusal(applyDeclared, tenant, { postRender: { includeHooks: false } })).toMatch(
      /includeHooks: false/,
    );
    expect([await listed(tenant, 'HelmRepository'), await listed(tenant, 'HelmRelease')]).toEqual([[], []]);
    const { release } = await applied(tenant);
    expect(await refusal(applyDeclared, tenant, { storageNamespace: 'default' })).toMatch(/Flux would uninstall/);
    expect(await refusal(applyDeclared, tenant, { releaseName: 'web' }, { name: 'other' })).toMatch(/is managed by/);
    expect(await refusal(removeDeclared, tenant, {}, { overrides: { deleteData: true } })).toMatch(/--delete-data/);
    await kube.patch(refOf(release), 'merge', { spec: { suspend: true } });
    expect(await refusal(removeDeclared, tenant)).toMatch(/is suspended/);
    expect(await refusal(applyDeclared, tenant, { values: { a: 1 } })).toMatch(/is suspended/);
    await kube.patch(refOf(release), 'merge', { metadata: { annotations: null } });
    expect(await refusal(applyDeclared, tenant)).toMatch(/not written by Davit/);
  });

  it('lets Flux delete no claim of a revision from before the handover', async () => {
    const tenant = await newTenant();
    expect(await apply(tenant, { runner: 'inline', wait: false })).toMatchObject({ status: 'succeeded' });
    const risk = { code: 'data-at-risk', message: expect.stringMatching(/PersistentVolumeClaim .*data/) };
    const withoutClaim = { load: async () => chartOf(chartFiles([configMap('web')])) };
    expect((await apply(tenant, {}, { charts: withoutClaim })).error).toMatchObject(risk);
    await apply(tenant, { timeout: '100ms' });
    expect((await perform(removeDeclared, tenant)).error).toMatchObject(risk);
  });

  it('waits out a namespace that is being deleted', async () => {
    const tenant = await newTenant();
    const { release } = await applied(tenant);
    await kube.patch(refOf(release), 'merge', { metadata: { finalizers: ['finalizers.fluxcd.io'] } });
    await kube.delete({ apiVersion: 'v1', kind: 'Namespace', name: tenant.namespace });
    const messages = [];
    const running = apply(tenant, {}, { onProgress: ({ message }) => messages.push(message) });
    await eventually(() => expect(messages.join()).toContain('to be deleted'));
    await kube.patch(refOf(release), 'merge', { metadata: { finalizers: null } });
    await eventually(async () => expect(messages.join()).toContain('Flux has yet'));
    expect((await succeedAs(tenant, 1)).metadata.uid).not.toBe(release.metadata.uid);
    expect(await running).toMatchObject({ result: { action: 'install' } });
  });
});

it("under the controller, keeps the HelmRelease with its tenant's rights, and follows its health", async ({
  onTestFinished,
}) => {
  const [tenant, repository] = await Promise.all([newTenant(), startRepository(), installCrds()]);
  await Promise.all([grant(tenant.namespace, 'cluster-admin'), repository.publish('demo', '1.0.0')]);
  const controller = startController(['--shard', shard, '--no-leader-elect']);
  onTestFinished(() => controller.stop());
  const spec = { chart: { ...chart, repository: repository.url }, runner: 'flux', values: { a: 1 } };
  await tenant.release('web', spec);
  const release = await succeedAs(tenant, 1);
  expect(release.spec.serviceAccountName).toBe('default');
  expect((await tenant.ready('web')).status.releases).toMatchObject([{ revision: 1, chart: 'demo' }]);

  await kube.patch(refOf(release), 'merge', { spec: { maxHistory: 77 } });
  await eventually(async () => expect((await kube.get(refOf(release))).spec.maxHistory).toBe(10));
  const mended = await succeedAs(tenant, 1);
  await tenant.ready('web');
  await setStatus(mended, [['Ready', 'False', 'ArtifactFailed', 'gone']]);
  await tenant.until('web', { status: 'False', message: expect.stringContaining('ArtifactFailed') });

  const remove = async (invalid) => {
    if (invalid) {
      await tenant.edit('Release', 'web', { spec: invalid });
      await tenant.until('web', { reason: 'InvalidResource' });
    }
    await kube.delete(tenant.ref('Release', 'web'));
    await tenant.gone('Release', 'web');
    for (const kind of ['HelmRelease', 'HelmRepository', 'Secret']) expect(await listed(tenant, kind)).toEqual([]);
  };
  await remove();

  // Only the status knows the runner.
  await tenant.release('web', spec);
  await succeedAs(tenant, 1);
  await tenant.ready('web');
  await remove({ runner: 'inline', timeout: 'soon' });

  // Only the spec does, since Flux never answered.
  await tenant.release('web', spec);
  await unanswered(tenant);
  await remove({ timeout: 'soon' });
});
