import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/chart-builder.ts';
import { troublesOfPod } from './pods.ts';

const waiting = (reason) => ({ waiting: { reason } });
const ended = (exitCode) => ({ terminated: { exitCode } });
const backOff = waiting('CrashLoopBackOff');

function pod(state, restartCount, { list = 'containerStatuses', restartPolicy, ready = false } = {}) {
  const status = { [list]: [{ name: 'main', image: 'app:1', ready, state, restartCount }] };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web', uid: '1' }, spec: { restartPolicy }, status };
}

const verdict = ([trouble]) => (trouble ? (trouble.isCertain ? 'fails' : 'may fail') : 'fine');

test.each([
  ['five restarts', pod(backOff, 5), 'fails'],
  ['running again after five', pod({ running: {} }, 5), 'may fail'],
  ['ready after many', pod({ running: {} }, 50, { ready: true }), 'fine'],
  ['a server that keeps ending well', pod(ended(0), 5), 'fails'],
  ['an init container that keeps crashing', pod(backOff, 5, { list: 'initContainerStatuses' }), 'fails'],
  ['an init container that got through at last', pod(ended(0), 5, { list: 'initContainerStatuses' }), 'fine'],
  ['a Job that got through at last', pod(ended(0), 5, { restartPolicy: 'OnFailure' }), 'fine'],
  ['an image that cannot be pulled', pod(waiting('ImagePullBackOff'), 0), 'fails'],
  ['a name that is no image', pod(waiting('InvalidImageName'), 0), 'fails'],
])('%s', (_, object, expected) => {
  expect(verdict(troublesOfPod(object))).toBe(expected);
});

test.each([
  ['crashed only before', pod(backOff, 40), 'may fail'],
  ['crashed again', pod(backOff, 41), 'fails'],
  ['is still backing off from a pull', pod(waiting('ImagePullBackOff'), 0), 'may fail'],
  ['has just failed to pull again', pod(waiting('ErrImagePull'), 0), 'fails'],
])('a pod older than the upgrade that %s', (_, object, expected) => {
  expect(verdict(troublesOfPod(object, () => 40))).toBe(expected);
});

test('fewer than five restarts are no trouble, in any state', () => {
  const states = fc.constantFrom(
    backOff,
    waiting('ContainerCreating'),
    waiting('PodInitializing'),
    ended(1),
    ended(0),
    { running: {} },
  );
  const lists = fc.constantFrom('containerStatuses', 'initContainerStatuses');
  fc.assert(
    fc.property(states, fc.nat(4), lists, (state, restarts, list) => {
      expect(troublesOfPod(pod(state, restarts, { list }))).toEqual([]);
    }),
    seeded(100),
  );
});
