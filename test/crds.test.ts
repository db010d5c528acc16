import { beforeAll, expect, test } from 'vitest';
import { resourceCrds } from '../src/spec/crds.ts';
import { parseResource } from '../src/spec/resources.ts';
import { eventually, kube, kubectl, newNamespace, succeed } from './support/cluster.ts';

let namespace;
const warnings = [];
const release = (name, spec) => ({
  apiVersion: 'davit.dev/v1alpha1',
  kind: 'Release',
  metadata: { name, namespace },
  spec,
});
const apply = async (object) => (await kube.apply(object, { fieldValidation: 'Strict' })).object;

beforeAll(async () => {
  namespace = await newNamespace('crds');
  const options = { force: true, fieldValidation: 'Strict', onWarning: (text) => warnings.push(text) };
  for (const crd of resourceCrds()) await kube.apply(crd, options);
  await eventually(async () => {
    expect((await kube.discover({ refresh: true })).find('davit.dev/v1alpha1', 'Release')).toBeDefined();
  });
});

test('the API server takes the CRDs without a warning', () => expect(warnings).toEqual([]));

test('a Release means the same after a trip through the API server', async () => {
  const written = release('web', {
    chart: { repository: 'oci://registry.test/charts', name: 'web', verify: { secretRef: { name: 'keys' } } },
    valuesFrom: [{ secret: 'db', key: 'password', targetPath: 'db.password' }, { configMap: 'web' }],
    values: { gone: null, deep: { gone: null, list: [null, 1.5] }, million: 1_000_000, huge: 2 ** 60 },
    dependsOn: ['db', 'platform/ingress'],
    historyLimit: 0,
    wait: false,
    recreate: ['Job/migrate'],
    readiness: [
      { kind: 'Cluster', field: 'status.phase', equals: 'Up' },
      { kind: 'Pool', field: 'status.size', equals: 3 },
      { kind: 'Backup', ignore: true },
    ],
    postRender: {
      patches: [
        { target: { kind: 'Deployment' }, patch: { spec: { replicas: null } } },
        { target: {}, patch: [{ op: 'add', path: '/metadata/labels/a', value: 'b' }] },
        { patch: 'kind: Service\nmetadata: {name: web}\n' },
      ],
      images: [{ name: 'nginx', newTag: '1' }],
      labels: { team: 'shop' },
    },
  });
  const stored = await apply(written);
  expect(parseResource(stored).spec).toEqual(parseResource(written).spec);
  expect(stored.status).toEqual({ observedGeneration: -1 });
});

test.each([
  [{}, 'spec.chart: Required value'],
  [{ chart: { path: 'a' }, timout: '1m' }, 'timout'],
  [{ chart: { path: 'a' }, releaseName: 'Web' }, 'spec.releaseName'],
])('the API server refuses %j', (spec, message) => expect(apply(release('bad', spec))).rejects.toThrow(message));

test('status keeps any field, and kubectl shows the Ready condition', async () => {
  const { apiVersion, kind, metadata } = await apply(release('shown', { chart: { path: 'a' }, suspend: true }));
  const status = {
    observedGeneration: 1,
    anything: [1],
    conditions: [{ type: 'Ready', status: 'True', message: 'up' }],
  };
  const ref = { apiVersion, kind, namespace, name: metadata.name };
  const patched = await kube.patch(ref, 'merge', { status }, { subresource: 'status' });
  expect(patched).toMatchObject({ metadata: { generation: 1 }, status });
  const table = await succeed(kubectl(['get', 'releases.davit.dev', 'shown', '--namespace', namespace]));
  expect(table).toMatch(/^NAME +READY +STATUS +AGE\nshown +True +up +\d+s\n$/);
});
