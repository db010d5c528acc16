import { describe, expect, test } from 'vitest';
import { davit, eventually, startDavit, succeed, writeFolder } from './support/cluster.ts';
import { expectRecovery } from './support/kill-matrix.ts';
import { killAt, operations } from './support/operations.ts';
import { chartFiles, configMap, deployment, hook, job, newRelease, openProxy } from './support/releases.ts';

const stuck = deployment('web', { script: { 'never-ready': 'true' } });

/** Starts a command and sends it a signal once it waits. */
async function signalWhileWaiting(command, signal) {
  const { child, output, result } = startDavit(command);
  await eventually(() => expect(output.stderr).toContain('waiting'));
  child.kill(signal);
  return result;
}

async function killAtWrite(command, isChosen) {
  expect(await killAt(await openProxy(), command, isChosen)).toBe(true);
}

describe.concurrent('a run that is stopped', () => {
  // test/full/recovery.test.ts tries every write, with hooks, CRDs and split records.
  test('killed in the midst of any operation, the same command completes', async () => {
    const midway = (write) => (write === 3 ? [{ door: 'declared', afterLanding: true }] : []);
    await Promise.all(operations.map((operation) => expectRecovery(operation, 'plain', midway)));
  });

  test('an upgrade killed at its last write is still an upgrade, though the history has room for one', async () => {
    const release = await newRelease();
    await release.deploy([configMap('a')]);
    const templates = [configMap('a', { upgrade: '{{ .Release.IsUpgrade }}' })];
    const command = ['apply', '-f', release.declare(templates, { historyLimit: 1 })];
    await killAtWrite(command, ({ body }) => body.includes('"status":"deployed"'));
    await succeed(davit(command));
    expect(await release.history()).toEqual(['2 deployed']);
    expect((await release.live(configMap('a'))).data).toEqual({ upgrade: 'true' });
  });

  test('an atomic install that is resumed and then fails leaves nothing', async () => {
    const release = await newRelease();
    const chart = writeFolder(
      chartFiles([configMap('a'), hook(job('bad', { script: { 'exit-code': '1' } }), 'post-install')]),
    );
    const command = ['install', 'demo', chart, '-n', release.namespace, '--atomic'];
    await killAtWrite(command, ({ path }) => path.endsWith('/bad'));
    expect((await davit(command)).stderr).toContain('was uninstalled');
    expect(await release.live(configMap('a'))).toBeUndefined();
  });

  test('Ctrl-C marks the revision failed and leaves no lock', async () => {
    const release = await newRelease();
    await release.deploy([deployment('web')]);
    const stopped = await signalWhileWaiting(['apply', '-f', release.declare([stuck])], 'SIGINT');
    expect(stopped).toMatchObject({ code: 1, stderr: expect.stringContaining('interrupted') });
    expect(await release.history()).toEqual(['1 deployed', '2 failed']);
    const phases = [];
    await release.deploy([deployment('web')], { onProgress: ({ phase }) => phases.push(phase) });
    expect(phases).not.toContain('queued');
  });

  test('an atomic upgrade that is told to stop rolls back first', async () => {
    const release = await newRelease();
    await release.deploy([deployment('web')], { wait: true });
    const command = ['upgrade', 'demo', writeFolder(chartFiles([stuck])), '-n', release.namespace, '--atomic'];
    expect(await signalWhileWaiting(command, 'SIGTERM')).toMatchObject({ code: 1 });
    expect(await release.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);
  });

  test('Ctrl-C ends a run whose server has fallen silent', async () => {
    const release = await newRelease();
    const proxy = await openProxy();
    const { child, result } = startDavit(['apply', '-f', release.declare([configMap('a')])], proxy);
    proxy.decide = ({ path }) =>
      path.endsWith('/configmaps/a') ? { do: 'hold', onHeld: () => child.kill('SIGINT') } : undefined;
    expect(await result).toMatchObject({ code: 1 });
    expect(proxy.requests.filter(({ path }) => path.endsWith('/configmaps/a'))).toHaveLength(1);
  });
});
