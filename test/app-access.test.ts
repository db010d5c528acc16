import { expect, test } from 'vitest';
import { portClaims } from '../src/kinds/app/access/port-claims.ts';
import { newOwner } from './support/app-owner.ts';
import { eventually, kube, succeed, uniqueName } from './support/cluster.ts';

async function may(namespace, verb, path) {
  const spec = { user: `system:serviceaccount:${namespace}:default`, nonResourceAttributes: { verb, path } };
  const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', metadata: {}, spec };
  return (await kube.create(review)).status.allowed;
}

test.concurrent("a provider's paths are granted to its owner's callers, and nothing of the API server's", async () => {
  const [alice, bob] = await Promise.all([newOwner({}), newOwner({})]);
  const provider = [
    { name: 'all', entrance: 'web', paths: ['/*'], verbs: ['*'] },
    { name: 'read', entrance: 'web', paths: ['/photos/*'], verbs: ['GET'] },
  ];
  const [files, notes, bobsNotes] = [`files-${alice.owner}`, `notes-${alice.owner}`, `notes-${bob.owner}`];
  const permission = {
    provider: provider.map(({ name }) => ({ appName: 'files', providerName: name, namespace: files })),
  };
  const prefix = `/davit.dev/providers/${files}`;
  await Promise.all([alice, bob].map(({ run }) => succeed(run('apply', 'notes', { permission }))));
  expect(await may(notes, 'get', `${prefix}/read/photos/1`)).toBe(false);

  await succeed(alice.run('apply', 'files', { provider }));
  await eventually(async () => expect(await may(notes, 'get', `${prefix}/read/photos/1`)).toBe(true));
  await eventually(async () => expect(await may(notes, 'post', `${prefix}/all/anything`)).toBe(true));
  const denied = [
    may(notes, 'post', `${prefix}/read/photos/1`),
    may(notes, 'get', `${prefix}/read/keys`),
    may(notes, 'get', '/metrics'),
    may(notes, 'get', '/debug/pprof/heap'),
    may(bobsNotes, 'get', `${prefix}/all/anything`),
  ];
  expect(await Promise.all(denied)).toEqual(denied.map(() => false));

  const grants = async () => {
    const { metadata } = await kube.get({ apiVersion: 'v1', kind: 'Namespace', name: notes });
    return Object.keys(metadata.labels).filter((key) => key.startsWith('calls.'));
  };
  const policies = await kube.list({ apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', namespace: files });
  const admitted = policies.items
    .flatMap(({ spec }) => spec.ingress[0].from)
    .filter((peer) => !peer.podSelector)
    .map((peer) => peer.namespaceSelector?.matchLabels);
  expect(admitted.filter(Boolean)).toEqual((await grants()).map((key) => ({ [key]: alice.owner })));

  await succeed(alice.run('apply', 'notes', { permission: { provider: permission.provider.slice(1) } }, '1.1.0'));
  expect(await grants()).toHaveLength(1);
  await eventually(async () => expect(await may(notes, 'post', `${prefix}/all/anything`)).toBe(false));
  await succeed(alice.run('delete', 'files', { provider }));
  await eventually(async () => expect(await may(notes, 'get', `${prefix}/read/photos/1`)).toBe(false));
});

test.concurrent("of two apps that race for a port one gets it, and the other's undo leaves it alone", async () => {
  const key = uniqueName('tcp');
  const claims = ['one', 'two'].map((holder) => ({ spec: { key, holder } }));
  const outcomes = await Promise.allSettled(claims.map((claim) => portClaims.ensure(claim, { kube })));
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  const loser = outcomes.findIndex(({ status }) => status === 'rejected');
  await portClaims.undo(claims[loser], { kube });
  expect(await portClaims.check(claims[1 - loser], { kube })).toEqual({ creates: [], changes: [] });
});
