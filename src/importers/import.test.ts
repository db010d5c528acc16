import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../test/support/chart-builder.ts';
import { applicationGroup, documents, fluxSource, helmRelease } from '../../test/support/foreign-files.ts';
import { importText } from '../../test/support/import-text.ts';
import { parseResources, readDocuments } from '../spec/resources.ts';
import { importDocuments } from './import.ts';
import { printResources } from './print.ts';

const repository = fluxSource('HelmRepository', { url: 'https://charts.test' });
const secret = (more) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, ...more });
const convert = (text) => importDocuments(readDocuments(text, 'f'), { defaultNamespace: () => 'home' });

const saved = `apiVersion: v1
kind: List
items:
- apiVersion: helm.toolkit.fluxcd.io/v2
  kind: HelmRelease
  metadata:
    name: web
    namespace: shop
    uid: 5f2c
    finalizers: [finalizers.fluxcd.io]
    labels: {team: shop, kustomize.toolkit.fluxcd.io/name: apps}
    annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}
  spec:
    values: {zone: "010", hosts: [b, a], motd: "one\\ntwo\\n", gone: null, empty: {}}
    interval: 10m
    chart: {spec: {chart: web, version: "1.10", reconcileStrategy: ChartVersion, sourceRef: {kind: HelmRepository, name: charts}}}
  status: {observedGeneration: 3}
- ${JSON.stringify(repository)}
`;

test('what kubectl saved comes out as a person would write it', async () => {
  const { written, warnings } = await importText(saved);
  expect(warnings).toEqual([]);
  expect(printResources(written, 'yaml')).toBe(`apiVersion: davit.dev/v1alpha1
kind: Release
metadata:
  name: web
  namespace: shop
  labels:
    team: shop
spec:
  chart:
    repository: https://charts.test
    name: web
    version: "1.10"
  interval: 10m
  values:
    zone: "010"
    hosts:
      - b
      - a
    motd: |
      one
      two
    gone: null
    empty: {}
`);
});

test("a fault has its field's own line", async () => {
  const { faults } = await importText(saved.replace('    interval', '    kubeConfig:\n      secretRef: {name: a}\n$&'));
  expect(faults).toEqual([expect.stringMatching(/^f:15: spec.kubeConfig has no counterpart in Davit; .*--context$/)]);
});

test.each([
  [{ ...helmRelease(), apiVersion: 'helm.fluxcd.io/v1' }, 'f:1: apiVersion must be helm.toolkit.fluxcd.io/v2'],
  [{ ...helmRelease(), kind: 'Helmrelease' }, 'f:1: kind must be HelmRelease, HelmRepository'],
  [{ ...helmRelease(), sops: { mac: 'x' } }, 'f:1: sops marks it as encrypted; decrypt it first'],
  [helmRelease({ valuesfrom: [] }), 'f:1: spec.valuesfrom is not a field; did you mean valuesFrom?'],
  [helmRelease({ chart: undefined }), 'f:1: spec needs one of chart or chartRef'],
  [secret({ stringData: { pin: 4711 } }), 'f:1: stringData.pin must be text'],
  [secret(), 'nothing in f declares a release'],
])('is refused rather than passed over: %#', async (object, fault) => {
  expect((await importText(documents(object, repository))).faults).toEqual([expect.stringContaining(fault)]);
});

test('other objects are named and never printed, and our own pass through', async () => {
  const own = {
    apiVersion: 'davit.dev/v1alpha1',
    kind: 'Release',
    metadata: { name: 'db' },
    spec: { chart: { path: 'db' } },
  };
  const release = helmRelease({ valuesFrom: [{ kind: 'Secret', name: 'db' }] });
  const result = await importText(
    documents(secret({ stringData: { 'values.yaml': 'a: hunter2' } }), own, release, repository),
  );
  expect(result.written).toEqual([own, expect.objectContaining({ metadata: { name: 'web', namespace: 'shop' } })]);
  expect(result.warnings).toEqual([expect.stringMatching(/^f: Davit leaves Secret db for you to apply/)]);
  expect(JSON.stringify(result)).not.toContain('hunter2');
});

test("a Secret that is encrypted or has variables does not stand in for the cluster's", async () => {
  const plain = secret({ stringData: { a: 'b' } });
  const { data } = await convert(documents(plain, { ...plain, sops: {} }, secret({ stringData: { a: '${B}' } })));
  expect(data).toEqual([plain]);
});

test('any values read back exactly, from YAML and from JSON', async () => {
  const awkward = [
    '<<',
    '__proto__',
    'yes',
    '010',
    '1e3',
    '~',
    '2024-01-01',
    '1:30',
    '---',
    ' a\n',
    'a\n\n',
    '\t',
    '\x85',
    '\u2028',
    'a/b',
  ];
  const text = fc.oneof(
    fc.string({ unit: 'binary', maxLength: 8 }),
    fc.array(fc.constantFrom(...awkward), { maxLength: 2 }).map((parts) => parts.join('')),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(
        text,
        fc.boolean(),
        fc.constant(null),
        fc.integer(),
        fc.double({ noNaN: true, noDefaultInfinity: true }),
      ),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(text, tie('value'), { maxKeys: 3 }),
    ),
  }));
  const property = fc.asyncProperty(value, async (generated) => {
    const values = JSON.parse(JSON.stringify({ value: generated }));
    const group = applicationGroup([
      { name: 'a', spec: { chart: { url: 'https://a.test', name: 'a' }, release: { values } } },
    ]);
    const { converted } = await convert(printResources([helmRelease({ values }), repository, group], 'json'));
    const results = [...converted.values()];
    for (const format of ['yaml', 'json']) {
      const printed = printResources(
        results.map(({ written }) => written),
        format,
      );
      const [release, stack] = parseResources(printed, 'out').map(({ resource }) => resource);
      expect([release, stack]).toEqual(results.map(({ resource }) => resource));
      expect([release.spec.values, stack.spec.releases[0].values]).toEqual([values, values]);
    }
  });
  await fc.assert(property, seeded(150));
});

const beside = (apiVersion, kind) =>
  importText(documents(helmRelease(), repository, { apiVersion, kind, metadata: { name: 'other' }, spec: {} }));

test.each([
  ['k3s.cattle.io/v1', 'Addon'],
  ['eks.aws.upbound.io/v1beta1', 'Addon'],
  ['pkg.crossplane.io/v1', 'Package'],
  ['packaging.carvel.dev/v1alpha1', 'PackageRepository'],
  ['apps.open-cluster-management.io/v1', 'HelmRelease'],
])("passes over another tool's %s %s", async (apiVersion, kind) => {
  expect(await beside(apiVersion, kind)).toMatchObject({
    written: [{ kind: 'Release' }],
    warnings: [expect.stringContaining(`leaves ${kind} other for you`)],
    faults: [],
  });
});

test.each([
  ['extension.kubeblocks.io/v1alpha1', 'Addon'],
  ['kubeblocks.io/v1alpha1', 'Addon'],
  ['package.glasskube.dev/v1alpha1', 'Package'],
  ['helm.toolkit.fluxdc.io/v2', 'HelmRelease'],
  ['helm.toolkit.fluxcd.io', 'HelmRelease'],
])('refuses the misspelt %s %s', async (apiVersion, kind) => {
  expect((await beside(apiVersion, kind)).faults.join()).toContain('apiVersion must be');
});
