import { afterEach, expect, test, vi } from 'vitest';
import { createLimiter } from '../../base/limit.ts';
import { Pods } from './pods.ts';

afterEach(() => vi.useRealTimers());

test('a pod whose removal the API server left half done is deleted again, unless a finalizer holds it', async () => {
  vi.useFakeTimers();
  const pod = (name, finalizers) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, uid: name, finalizers, deletionTimestamp: '2020-01-01T00:00:00Z', deletionGracePeriodSeconds: 0 },
    spec: { nodeName: 'sandbox', restartPolicy: 'Always', containers: [{ name: 'web', image: 'web' }] },
    status: { phase: 'Running' },
  });
  const deleted = [];
  const kube = {
    apply: async () => {},
    delete: async ({ name }) => deleted.push(name),
    watch: async ({ kind }, { onList }) => onList(kind === 'Pod' ? [pod('left'), pod('held', ['a.test/b'])] : []),
  };
  await new Pods({ kube, signal: new AbortController().signal, limit: createLimiter(1), keep: () => {} }).start();
  await vi.advanceTimersByTimeAsync(900);
  expect(deleted).toEqual([]);
  await vi.advanceTimersByTimeAsync(5000);
  expect(deleted).toEqual(['left']);
});
