import { expect, test } from 'vitest';
import { markerFor } from './marks.ts';
import { legacyNameOf } from './takeover.ts';

const resource = (metadata) => ({
  apiVersion: 'a.example/v1',
  kind: 'App',
  metadata: { name: 'web', uid: 'u1', ...metadata },
});
const object = (apiVersion, kind, metadata = {}, spec?) => ({
  apiVersion,
  kind,
  metadata: { name: 'x', namespace: 'shop', ...metadata },
  spec,
});
const mark = markerFor(resource({ namespace: 'shop' }), 'demo');
const owner = { apiVersion: 'a.example/v1', kind: 'App', name: 'web', uid: 'u1', blockOwnerDeletion: true };

test('an object beside the resource is owned by it', () => {
  expect(mark(object('v1', 'ConfigMap')).metadata).toEqual({
    name: 'x',
    namespace: 'shop',
    labels: { 'helm.sdk.operatorframework.io/chart': 'demo' },
    ownerReferences: [{ ...owner, controller: true }],
  });
});

test("the chart's own owner stays, and stays the controller", () => {
  const theirs = { apiVersion: 'v1', kind: 'Pod', name: 'p', uid: 'u2', controller: true };
  expect(mark(object('v1', 'ConfigMap', { ownerReferences: [theirs] })).metadata.ownerReferences).toEqual([
    theirs,
    owner,
  ]);
});

test.each([
  ['in another namespace', object('v1', 'ConfigMap', { namespace: 'other' })],
  ['cluster-scoped', object('rbac.authorization.k8s.io/v1', 'ClusterRole', { namespace: undefined })],
  ['to be kept', object('v1', 'ConfigMap', { annotations: { 'helm.sh/resource-policy': 'keep' } })],
  ['a claim', object('v1', 'PersistentVolumeClaim')],
  ['a Secret', object('v1', 'Secret')],
  [
    'a StatefulSet that takes its claims along',
    object('apps/v1', 'StatefulSet', {}, { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } }),
  ],
])('an object that is %s is annotated instead', (_, given) => {
  const { ownerReferences, annotations } = mark(given).metadata;
  expect(ownerReferences).toBeUndefined();
  expect(annotations).toMatchObject({
    'operator-sdk/primary-resource': 'shop/web',
    'operator-sdk/primary-resource-type': 'App.a.example',
  });
});

test('a cluster-scoped resource owns objects anywhere, but no namespace', () => {
  const markAnywhere = markerFor(resource({}), 'demo');
  expect(markAnywhere(object('v1', 'ConfigMap')).metadata.ownerReferences).toHaveLength(1);
  expect(markAnywhere(object('v1', 'Namespace', { namespace: undefined })).metadata.ownerReferences).toBeUndefined();
});

test.each([
  ['ffffffff-ffff-ffff-ffff-ffffffffffff', 'web-f5lxx1zz5pnorynqglhzmsp33'],
  ['00000000-0000-0000-0000-000000000510', 'web-00000000000000100'],
])('the release name of 2019 for the UID %s', (uid, name) => {
  expect(legacyNameOf(resource({ uid }))).toBe(name);
});
