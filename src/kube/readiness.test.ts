import fc from 'fast-check';
import { expect, test } from 'vitest';
import { completionOf, isAlwaysReady, readinessOf } from './readiness.ts';

const builder =
  (apiVersion, kind, baseSpec = {}, baseStatus = {}) =>
  (status = {}, spec = {}, metadata = {}) => ({
    apiVersion,
    kind,
    metadata: { name: 'web', generation: 2, ...metadata },
    spec: { ...baseSpec, ...spec },
    status: { ...baseStatus, ...status },
  });
const is = (type, status = 'True', fields = {}) => ({ type, status, ...fields });
const having = (...conditions) => ({ conditions });

const counts = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 };
const rolledOut = having(is('Available'), is('Progressing', 'True', { reason: 'NewReplicaSetAvailable' }));
const deployment = builder(
  'apps/v1',
  'Deployment',
  { replicas: 2, progressDeadlineSeconds: 600 },
  { ...counts, ...rolledOut },
);
const statefulSet = builder('apps/v1', 'StatefulSet', { replicas: 2 }, { ...counts, currentReplicas: 2 });
const replicaSet = builder('apps/v1', 'ReplicaSet', { replicas: 2 }, { ...counts, fullyLabeledReplicas: 2 });
const scheduled = { desiredNumberScheduled: 1, currentNumberScheduled: 1, numberReady: 1, numberAvailable: 1 };
const daemonSet = builder(
  'apps/v1',
  'DaemonSet',
  {},
  { observedGeneration: 2, updatedNumberScheduled: 1, ...scheduled },
);
const job = builder('batch/v1', 'Job');
const pod = builder('v1', 'Pod');
const claim = builder('v1', 'PersistentVolumeClaim');
const definition = builder('apiextensions.k8s.io/v1', 'CustomResourceDefinition');
const custom = builder('example.com/v1', 'Deployment');

const missedDeadline = having(
  is('Progressing', 'False', { reason: 'ProgressDeadlineExceeded', lastUpdateTime: '2026-01-01T00:10:00Z' }),
);
const writtenAt = (time) => ({ managedFields: [{ time: `2026-01-01T${time}Z`, fieldsV1: { 'f:spec': {} } }] });
const onDelete = { updateStrategy: { type: 'OnDelete' } };
const partition = { updateStrategy: { rollingUpdate: { partition: 1 } } };
const waiting = (reason) => ({ containerStatuses: [{ name: 'app', state: { waiting: { reason } } }] });

const cases = {
  ready: {
    'a rolled-out Deployment': deployment(),
    'a paused Deployment': deployment({ observedGeneration: 1, readyReplicas: 0 }, { paused: true }),
    'a Deployment without a deadline': deployment(having(is('Available')), { progressDeadlineSeconds: 2 ** 31 - 1 }),
    'a rolled-out StatefulSet': statefulSet(),
    'an OnDelete StatefulSet': statefulSet({ readyReplicas: 0 }, onDelete),
    'a StatefulSet updated down to its partition': statefulSet({ updatedReplicas: 1, updateRevision: 'b' }, partition),
    'a DaemonSet': daemonSet(),
    'an OnDelete DaemonSet with old pods': daemonSet({ updatedNumberScheduled: 0 }, onDelete),
    'a ReplicaSet': replicaSet(),
    'a complete Job': job(having(is('Complete'))),
    'a ready Pod': pod({ phase: 'Running', ...having(is('Ready')) }),
    'a finished Pod': pod({ phase: 'Succeeded', ...having(is('Ready', 'False')) }),
    'a bound claim': claim({ phase: 'Bound' }),
    'a load balancer without an address': builder('v1', 'Service')({}, { type: 'LoadBalancer' }),
    'an established CRD': definition(having(is('Established'))),
    'a resource without conventions': custom({ phase: 'Odd', conditions: { Ready: false }, observedGeneration: 'a1f' }),
    'Ready at this generation': custom(having(is('Ready', 'True', { observedGeneration: 2 }), is('Stalled', 'False'))),
    'an object that opts out': custom(having(is('Stalled')), {}, { annotations: { 'davit.dev/wait': 'false' } }),
  },
  progressing: {
    'a Deployment that is not yet observed': deployment({ observedGeneration: 1 }),
    'a Deployment with old pods left': deployment({ replicas: 3 }),
    'a Deployment whose new pods are not available': deployment({ availableReplicas: 1 }),
    'a Deployment with no conditions': deployment(having()),
    'a Deployment rolled back after its deadline': deployment(missedDeadline, {}, writtenAt('00:10:00')),
    'a StatefulSet between revisions': statefulSet({ currentRevision: 'a', updateRevision: 'b' }),
    'a StatefulSet short of its partition': statefulSet({ updatedReplicas: 0 }, partition),
    'a new DaemonSet': daemonSet({ observedGeneration: undefined, desiredNumberScheduled: 0 }),
    'a DaemonSet with old pods': daemonSet({ updatedNumberScheduled: 0 }),
    'a ReplicaSet that cannot create pods': replicaSet(having(is('ReplicaFailure'))),
    'a running Job': job({ active: 1, failed: 1 }),
    'a suspended Job': job(having(is('Suspended'))),
    'a Pod that cannot pull': pod({ phase: 'Pending', ...waiting('ImagePullBackOff') }),
    'an unschedulable Pod': pod({ phase: 'Pending', ...having(is('PodScheduled', 'False')) }),
    'a pending claim': claim(),
    'a CRD being installed': definition(having(is('Established', 'False', { reason: 'Installing' }))),
    'a terminating ConfigMap': builder('v1', 'ConfigMap')({}, {}, { deletionTimestamp: '2026-01-01T00:00:00Z' }),
    'Ready=Unknown': custom(having(is('Ready', 'Unknown'))),
    'Ready but Reconciling': custom(having(is('Ready'), is('Reconciling'))),
    'Ready for an older generation': custom({ observedGeneration: '1', ...having(is('Ready')) }),
    'a Ready condition of an older generation': custom(having(is('Ready', 'True', { observedGeneration: 1 }))),
    'a Stalled condition of an older generation': custom(having(is('Stalled', 'True', { observedGeneration: 1 }))),
  },
  failed: {
    'a Deployment past its deadline': deployment(missedDeadline, {}, writtenAt('00:00:00')),
    'a failed Job': job(having(is('Failed'))),
    'a failed Pod': pod({ phase: 'Failed' }),
    'a crash-looping Pod': pod({ phase: 'Running', ...waiting('CrashLoopBackOff') }),
    'a CRD whose names are taken': definition(having(is('NamesAccepted', 'False'))),
    'a stalled resource': custom(having(is('Ready', 'False'), is('Stalled'))),
  },
};

for (const [state, objects] of Object.entries(cases)) {
  test.each(Object.entries(objects))(`%s: ${state}`, (_, object) => {
    expect(readinessOf(object).state).toBe(state);
  });
}

test('the message gives the cause where the status has one', () => {
  const refusal = having(is('ReplicaFailure', 'True', { message: 'exceeded quota' }));
  expect(readinessOf(deployment({ readyReplicas: 1 })).message).toBe('1 of 2 pods ready');
  expect(readinessOf(deployment({ readyReplicas: 1, ...refusal })).message).toBe('exceeded quota');
});

test('a hook must run to its end', () => {
  expect(completionOf(cases.ready['a ready Pod']).state).toBe('progressing');
  expect(completionOf(cases.ready['a finished Pod']).state).toBe('ready');
  expect(completionOf(cases.failed['a failed Job']).state).toBe('failed');
  expect(completionOf(cases.progressing['a pending claim']).state).toBe('ready');
});

test.each([
  ['v1', 'ConfigMap', true],
  ['rbac.authorization.k8s.io/v1', 'Role', true],
  ['batch/v1', 'CronJob', true],
  ['batch/v1', 'Job', false],
  ['gateway.networking.k8s.io/v1', 'Gateway', false],
  ['serving.knative.dev/v1', 'Service', false],
])('%s %s is always ready: %s', (apiVersion, kind, expected) => {
  expect(isAlwaysReady(apiVersion, kind)).toBe(expected);
});

test('any status is judged without an error', () => {
  const field = fc.constantFrom('conditions', 'observedGeneration', 'phase', 'containerStatuses', 'replicas');
  const kind = fc.constantFrom(deployment, statefulSet, daemonSet, job, pod, claim, definition, custom);
  const property = fc.property(kind, fc.dictionary(field, fc.jsonValue({ maxDepth: 2 })), (build, status) => {
    expect(readinessOf(build(status)).message).toMatch(/./);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
