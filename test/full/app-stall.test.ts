import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { AppTrial } from '../support/app-trials.ts';
import { eventually, kube, startDavit, succeed } from '../support/cluster.ts';

test('an install that stalls for longer than its lock lasts goes on by itself', async () => {
  const trial = new AppTrial();
  // Its entrance waits for the pod below.
  const { child, result } = startDavit(['apply', ...trial.file(trial.app({ values: { selects: 'late' } }))]);
  await trial.reaches('web:1.0.0');
  await eventually(async () => expect((await trial.record()).state).toBe('installing'));
  child.kill('SIGSTOP');
  await sleep(9600);
  child.kill('SIGCONT');
  const metadata = { name: 'late', namespace: trial.namespace, labels: { app: 'late' } };
  await kube.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { containers: [{ name: 'web', image: 'web:1' }] },
  });
  await succeed(result);
  expect((await trial.record()).state).toBe('running');
});
