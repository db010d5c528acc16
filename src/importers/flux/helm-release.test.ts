import { describe, expect, test } from 'vitest';
import { documents, fluxChart, fluxSource, helmRelease, shortHash } from '../../../test/support/foreign-files.ts';
import { importText } from '../../../test/support/import-text.ts';

const url = 'https://charts.test';
const repository = (spec, metadata) => fluxSource('HelmRepository', { url, ...spec }, metadata);
const git = (spec) => fluxSource('GitRepository', { url: 'https://git.test/shop', ...spec });
const registry = (spec) => fluxSource('OCIRepository', { url: 'oci://registry.test/shop/web', ...spec });
const fromGit = helmRelease({ chart: fluxChart({ chart: './charts/web/', version: '9.9.9' }, 'GitRepository') });
const referringTo = (kind) => helmRelease({ chart: undefined, chartRef: { kind, name: 'charts' } });
const fromRegistry = referringTo('OCIRepository');
const both = (settings) => ({ install: settings, upgrade: settings });

async function specOf(...objects) {
  const { written, faults } = await importText(documents(...objects));
  expect(faults).toEqual([]);
  return written[0].spec;
}

async function settingsOf(spec, metadata) {
  const { chart: _, ...settings } = await specOf(helmRelease(spec, metadata), repository());
  return settings;
}

describe('names', () => {
  const long = 'a'.repeat(50);
  test.each([
    [{}, {}, {}],
    [{ releaseName: 'web', targetNamespace: 'shop' }, {}, {}],
    [{ targetNamespace: 'shop' }, {}, { releaseName: 'shop-web' }],
    [{ targetNamespace: 'eu' }, {}, { releaseName: 'eu-web', targetNamespace: 'eu', storageNamespace: 'shop' }],
    [{ targetNamespace: 'eu', storageNamespace: 'eu', releaseName: 'web' }, {}, { targetNamespace: 'eu' }],
    [{ storageNamespace: 'vault' }, {}, { storageNamespace: 'vault' }],
    [
      { targetNamespace: 'eu', releaseName: 'web' },
      { namespace: undefined },
      { targetNamespace: 'eu', storageNamespace: 'home' },
    ],
    [{}, { name: `${long}bcd` }, {}],
    [
      { targetNamespace: 'shop' },
      { name: long },
      { releaseName: `shop-${'a'.repeat(35)}-${shortHash(`shop-${long}`, 12)}` },
    ],
  ])('%j with %j', async (spec, metadata, expected) => expect(await settingsOf(spec, metadata)).toEqual(expected));
});

describe('settings', () => {
  const patch = { target: { kind: 'Job' }, patch: '- {op: remove, path: /spec/x}\n' };
  const image = { name: 'nginx', newTag: '2' };
  test.each([
    [{ timeout: '5m', suspend: false, values: {}, dependsOn: [], persistentClient: true }, {}],
    [{ install: { createNamespace: true, remediation: { retries: -1 } }, upgrade: { cleanupOnFail: true } }, {}],
    [{ timeout: '1m', upgrade: { timeout: '1h' }, rollback: { timeout: '90s' } }, { timeout: '1h' }],
    [{ timeout: '1h', ...both({ timeout: '1m' }) }, { timeout: '1m' }],
    [
      { maxHistory: 0, suspend: true },
      { historyLimit: 0, suspend: true },
    ],
    [
      { dependsOn: [{ name: 'a' }, { name: 'b', namespace: 'shop' }, { name: 'c', namespace: 'x' }] },
      { dependsOn: ['a', 'b', 'x/c'] },
    ],
    [both({ disableWait: true, disableHooks: true }), { wait: false, skipHooks: true }],
    [both({ disableWaitForJobs: true }), { readiness: [{ kind: 'Job', group: 'batch', ignore: true }] }],
    [
      both({ disableSchemaValidation: true, disableTakeOwnership: false }),
      { skipSchemaValidation: true, takeOwnership: true },
    ],
    [both({ crds: 'CreateReplace' }), {}],
    [both({ crds: 'Skip' }), { skipCrds: true }],
    [{ install: { skipCRDs: true } }, { skipCrds: true }],
    [{ upgrade: { remediation: { retries: 3 } } }, {}],
    [{ upgrade: { remediation: { remediateLastFailure: false } } }, { rollbackOnFailure: false }],
    [both({ strategy: { name: 'RetryOnFailure' } }), { rollbackOnFailure: false }],
    [
      { test: { enable: true, timeout: '20m' }, interval: '1h' },
      { runTests: true, timeout: '20m', interval: '1h' },
    ],
    [{ test: { enable: true, ignoreFailures: true } }, {}],
    [{ driftDetection: { mode: 'enabled' } }, {}],
    [{ driftDetection: { mode: 'warn' } }, { drift: { mode: 'report' } }],
    [
      { driftDetection: { mode: 'enabled', ignore: [{ paths: ['/spec/replicas'], target: { kind: 'Deployment' } }] } },
      { drift: { exempt: [{ kind: 'Deployment', paths: ['/spec/replicas'] }] } },
    ],
    [{ commonMetadata: { labels: { team: 'a' } } }, { postRender: { labels: { team: 'a' } } }],
    [
      {
        postRenderers: [{ kustomize: { images: [image] } }, { kustomize: { patches: [patch] } }],
        postRenderStrategy: 'nohooks',
      },
      { postRender: { patches: [patch], images: [image], includeHooks: false } },
    ],
  ])('%j', async (spec, expected) => expect(await settingsOf(spec)).toEqual(expected));

  test('a targetPath is typed unless literal, and overrides the values that it meets', async () => {
    const entry = (targetPath, more) => ({ kind: 'Secret', name: 'db', valuesKey: 'k', targetPath, ...more });
    const { valuesFrom } = await settingsOf({
      values: { db: { user: 'a', 'a.b': '' }, env: [{ name: 'X' }] },
      valuesFrom: [
        { kind: 'ConfigMap', name: 'web', valuesKey: 'values.yaml', optional: true },
        entry('db.password', { literal: true }),
        entry('db.a\\.b'),
        entry('env[0].value'),
      ],
    });
    expect(valuesFrom).toEqual([
      { configMap: 'web', optional: true },
      { secret: 'db', key: 'k', targetPath: 'db.password' },
      { secret: 'db', key: 'k', targetPath: 'db.a\\.b', typed: true, overridesValues: true },
      { secret: 'db', key: 'k', targetPath: 'env[0].value', typed: true, overridesValues: true },
    ]);
  });

  test("an old version's patch lists run in kustomize's order, and leave hooks alone", async () => {
    const merge = { kind: 'Job', metadata: { name: 'a' } };
    const operations = { target: {}, patch: [{ op: 'add', path: '/a', value: null }] };
    const kustomize = { patchesJson6902: [operations], patches: [patch], patchesStrategicMerge: [merge] };
    const old = { ...helmRelease({ postRenderers: [{ kustomize }] }), apiVersion: 'helm.toolkit.fluxcd.io/v2beta1' };
    const { postRender } = await specOf(old, { ...repository(), apiVersion: 'source.toolkit.fluxcd.io/v1beta1' });
    expect(postRender).toEqual({ patches: [{ patch: merge }, patch, operations], includeHooks: false });
  });
});

describe('sources', () => {
  const inGit = { git: 'https://git.test/shop', path: 'charts/web' };
  const inRegistry = { repository: 'oci://registry.test/shop', name: 'web' };
  const secretRef = { name: 'login' };
  const standalone = fluxSource('HelmChart', fluxChart({ version: '1.x', valuesFiles: ['values.yaml'] }).spec);
  test.each([
    [
      'any version',
      [helmRelease({ chart: fluxChart({ version: '*' }) }), repository()],
      { repository: url, name: 'web' },
    ],
    [
      'a login',
      [helmRelease(), repository({ certSecretRef: secretRef, passCredentials: true })],
      { repository: url, name: 'web', secretRef, passCredentials: true },
    ],
    [
      'a plain registry',
      [helmRelease(), repository({ url: inRegistry.repository, type: 'oci', insecure: true })],
      { ...inRegistry, plainHttp: true },
    ],
    [
      'the exact namespace first',
      [helmRelease(), repository({ url: 'https://other.test' }, { namespace: undefined }), repository()],
      { repository: url, name: 'web' },
    ],
    [
      'a HelmChart',
      [referringTo('HelmChart'), standalone, repository()],
      { repository: url, name: 'web', version: '1.x' },
    ],
    ['no tag', [fromRegistry, registry()], { ...inRegistry, version: 'latest' }],
    [
      'a range before a tag',
      [fromRegistry, registry({ ref: { tag: '1.0.0', semver: '1.2' } })],
      { ...inRegistry, version: '1.2.x' },
    ],
    [
      'a digest before all',
      [fromRegistry, registry({ ref: { semver: '1', digest: 'sha256:ab' } })],
      { ...inRegistry, version: 'sha256:ab' },
    ],
    ['no ref', [fromGit, git({ ignore: '# all\n/*\n!/charts/\n' })], { ...inGit, ref: 'master' }],
    ['a tag before a branch', [fromGit, git({ ref: { branch: 'main', tag: 'v1' } })], { ...inGit, ref: 'v1' }],
    ['a range of tags', [fromGit, git({ ref: { tag: 'v1', semver: '^1' } })], { ...inGit, version: '^1' }],
    ['a commit before all', [fromGit, git({ ref: { semver: '^1', commit: 'abcdef1' } })], { ...inGit, ref: 'abcdef1' }],
  ])('%s', async (_, objects, chart) => expect((await specOf(...objects)).chart).toEqual(chart));

  test.each([
    [
      [helmRelease(), repository({}, { namespace: 'other' })],
      'f:1: spec.chart.spec.sourceRef names HelmRepository shop/charts, which is in none',
    ],
    [[helmRelease(), repository(), repository({ url: 'https://other.test' })], 'which differs between f:2 and f:3'],
    [[helmRelease({ chart: fluxChart({}, 'Bucket') })], 'f:1: spec.chart.spec.sourceRef.kind has no counterpart'],
    [
      [helmRelease(), helmRelease({}, { name: 'b' }), repository({ provider: 'aws' })],
      'f:3: spec.provider has no counterpart',
    ],
    [[helmRelease(), repository({ suspend: true })], 'f:2: spec.suspend has no counterpart'],
    [
      [helmRelease(), repository({ secretRef, certSecretRef: { name: 'ca' } })],
      'f:2: spec.certSecretRef has no counterpart',
    ],
    [
      [helmRelease(), repository({ secretref: secretRef })],
      'f:2: spec.secretref is not a field; did you mean secretRef?',
    ],
    [[fromRegistry, registry({ verify: { provider: 'cosign', secretRef } })], 'f:2: spec.verify has no counterpart'],
    [[fromRegistry, registry({ verify: { matchOIDCIdentity: [{}] } })], 'f:2: spec.verify has no counterpart'],
    [
      [fromRegistry, registry({ ref: { semver: '*', semverFilter: 'rc' } })],
      'f:2: spec.ref.semverFilter has no counterpart',
    ],
    [[fromGit, git({ recurseSubmodules: true })], 'f:2: spec.recurseSubmodules has no counterpart'],
    [[fromGit, git({ verify: { mode: 'HEAD' } })], 'f:2: spec.verify has no counterpart'],
    [
      [fromGit, git({ ignore: '/*\n!/charts/\n/charts/web/templates/job.yaml' })],
      'f:2: spec.ignore has no counterpart',
    ],
  ])('refused: %#', async (objects, fault) => {
    expect((await importText(documents(...objects))).faults).toEqual([expect.stringContaining(fault)]);
  });
});

test.each([
  ['kubeConfig', { kubeConfig: { secretRef: { name: 'far' } } }],
  ['healthCheckExprs', { healthCheckExprs: [{ kind: 'Db', current: 'true' }] }],
  ['dependsOn[0].readyExpr', { dependsOn: [{ name: 'db', readyExpr: 'true' }] }],
  ['chart.spec.valuesFiles', { chart: fluxChart({ valuesFiles: ['values.yaml', 'prod.yaml'] }) }],
  ['chart.spec.valuesFile', { chart: fluxChart({ valuesFile: 'prod.yaml' }) }],
  ['test.filters', { test: { enable: true, filters: [{ name: 'slow', exclude: true }] } }],
  [
    'driftDetection.ignore[0].target.name',
    { driftDetection: { ignore: [{ paths: ['/a'], target: { name: 'a.*' } }] } },
  ],
  [
    'driftDetection.ignore[0].target.group',
    { driftDetection: { ignore: [{ paths: ['/a'], target: { group: 'apps' } }] } },
  ],
  ['driftDetection.ignore[0].paths', { driftDetection: { ignore: [{ paths: [''] }] } }],
  ['install.disableHooks', { install: { disableHooks: true } }],
  ['uninstall.disableHooks', { uninstall: { disableHooks: true } }],
  ['install.disableWait', { ...both({ disableWait: true }), rollback: { disableWait: false } }],
  ['install.serverSideApply', { install: { serverSideApply: false } }],
  ['upgrade.crds', { upgrade: { crds: 'Skip' } }],
  ['upgrade.crds', { install: { crds: 'Skip' }, upgrade: { crds: 'CreateReplace' } }],
  ['upgrade.preserveValues', { upgrade: { preserveValues: true } }],
  ['upgrade.cleanupOnFail', { upgrade: { cleanupOnFail: true, strategy: { name: 'RetryOnFailure' } } }],
  ['uninstall.keepHistory', { uninstall: { keepHistory: true } }],
  ['uninstall.deletionPropagation', { uninstall: { deletionPropagation: 'orphan' } }],
  [
    'postRenderers[1]',
    {
      postRenderers: [
        { kustomize: { images: [{ name: 'a', newTag: 'b' }] } },
        { kustomize: { patches: [{ target: {}, patch: 'spec: {image: a}' }] } },
      ],
    },
  ],
])('%s is refused by name', async (field, spec) => {
  const { faults } = await importText(documents(repository(), helmRelease(spec)));
  expect(faults).toEqual([expect.stringContaining(`f:2: spec.${field} has no counterpart in Davit; `)]);
});

test.each([
  [
    'f:1: spec.upgrade.remediation.strategy is not followed',
    [helmRelease({ upgrade: { remediation: { strategy: 'uninstall' } } }), repository()],
  ],
  ['f:1: spec.values.hosts[0] holds a variable', [helmRelease({ values: { hosts: ['a.${DOMAIN}'] } }), repository()]],
  [
    'f:1: spec.chart.spec.verify is left out',
    [helmRelease({ chart: fluxChart({ verify: { provider: 'cosign' } }) }), repository()],
  ],
  ['f:2: spec.secretRef is left out', [fromGit, git({ url: 'ssh://git@git.test/shop', secretRef: { name: 'key' } })]],
  [
    "f:2: spec.secretRef is read in the Release's namespace: copy the Secret login from flux to shop",
    [
      helmRelease({ chart: fluxChart({ sourceRef: { kind: 'HelmRepository', name: 'charts', namespace: 'flux' } }) }),
      repository({ secretRef: { name: 'login' } }, { namespace: 'flux' }),
    ],
  ],
])('warns: %s', async (warning, objects) => {
  expect((await importText(documents(...objects))).warnings).toEqual([expect.stringContaining(warning)]);
});
