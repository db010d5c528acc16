import { spawn } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/kube/connect.ts';
import { refOf } from '../../src/kube/refs.ts';
import { identify, isRunning } from '../../src/sandbox/processes.ts';
import { restartApiServer, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { davit, eventually, startDavit, succeed, writeFolder } from '../support/cluster.ts';

const isAlive = (pid) => isRunning(identify(pid));
const stateFile = (directory) => join(directory, 'davit-sandbox.json');
const recordedProcesses = (directory) => JSON.parse(readFileSync(stateFile(directory), 'utf8')).processes;

function newDirectory() {
  const directory = join(writeFolder(), 'sandbox');
  onTestFinished(() => stopSandbox(directory));
  return directory;
}

/** A PATH on which kube-apiserver is this shell script. */
function pathWithApiServer(script) {
  const folder = writeFolder({ 'kube-apiserver': `#!/bin/sh\n${script}\n` });
  chmodSync(join(folder, 'kube-apiserver'), 0o755);
  return `${folder}:${process.env.PATH}`;
}

describe('one sandbox, from up to down', () => {
  const HOME = writeFolder({ '.kube/config': 'not a kubeconfig' });
  const directory = join(HOME, "it's a folder");
  const options = { kubeconfig: join(HOME, '.kube/config') };
  const up = async () => JSON.parse(await succeed(davit(['sandbox', 'up', '--dir', directory, '-o', 'json'], options)));
  const spec = { containers: [{ name: 'app', image: 'example.test/app:1' }] };
  let sandbox;
  let kube;

  async function runsPod(name, namespace = 'default') {
    const pod = await kube.create({ apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace }, spec });
    await eventually(async () => expect((await kube.get(refOf(pod))).status.phase).toBe('Running'));
    expect(await kube.logs(namespace, name)).toContain('no container runs');
  }

  afterAll(async () => {
    kube?.close();
    await stopSandbox(directory);
  });

  test('two commands at once start one sandbox', async () => {
    const both = await Promise.all([up(), up()]);
    [sandbox] = both;
    expect(both.filter(({ alreadyRunning }) => alreadyRunning)).toHaveLength(1);
    expect(both[1].pids).toEqual(sandbox.pids);
    expect(Object.keys(sandbox.pids)).toEqual(['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubelet']);
    kube = await connect({ kubeconfig: sandbox.kubeconfig, env: {} });
    await runsPod('first');
  });

  test('it says that no container runs, and how to use it', async () => {
    const text = await succeed(davit(['sandbox', 'up', '--dir', directory], options));
    expect(text).toContain('already running');
    expect(text).toContain('No container runs');
    expect(text).toContain(`export KUBECONFIG='${HOME}/it'\\''s a folder/kubeconfig'`);
    expect(readFileSync(options.kubeconfig, 'utf8')).toBe('not a kubeconfig');
  });

  test('other users can read neither its files nor its logs', async () => {
    expect(statSync(directory).mode & 0o077).toBe(0);
    expect(statSync(sandbox.kubeconfig).mode & 0o077).toBe(0);
    const node = await kube.get({ apiVersion: 'v1', kind: 'Node', name: 'sandbox' });
    const ca = readFileSync(join(directory, 'data/certificate.pem'));
    const ask = (url) => new Promise((resolve, reject) => get(url, { ca, agent: false }, resolve).on('error', reject));
    const kubelet = `https://127.0.0.1:${node.status.daemonEndpoints.kubeletEndpoint.Port}`;
    await expect(ask(`${kubelet}/containerLogs/default/first/app`)).rejects.toThrow(
      /certificate required|hang up|RESET/,
    );
    expect((await ask(`${sandbox.server}/api/v1/secrets`)).resume().statusCode).toBe(403);
  });

  test('webhooks and APIServices that nobody answers hold nothing up', async () => {
    const service = { namespace: 'default', name: 'absent' };
    await kube.create({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'absent' },
      webhooks: [
        {
          name: 'absent.example.test',
          clientConfig: { service },
          rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*'] }],
          sideEffects: 'None',
          admissionReviewVersions: ['v1'],
        },
      ],
    });
    await kube.create({
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'v1.absent.example.test' },
      spec: { group: 'absent.example.test', version: 'v1', groupPriorityMinimum: 100, versionPriority: 100, service },
    });
    const namespace = await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'doomed' } });
    const map = await kube.create({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'a', namespace: 'doomed' },
    });
    await kube.delete(refOf(namespace));
    await eventually(async () => expect(await kube.get(refOf(namespace))).toBeUndefined());
    expect(await kube.get(refOf(map))).toBeUndefined();
  });

  test('it goes on after a restart of the API server', async () => {
    const whileDown = async () => expect(isAlive(sandbox.pids['kube-apiserver'])).toBe(false);
    await restartApiServer(directory, { whileDown });
    await runsPod('second');
    expect(isAlive(sandbox.pids['kube-controller-manager'])).toBe(false);
    await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'later' } });
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', namespace: 'later', name: 'default' };
    await eventually(async () => expect(await kube.get(account)).toBeDefined());
  });

  test('after a crash, up brings it back with its objects and its address', async () => {
    process.kill(sandbox.pids.etcd, 'SIGKILL');
    await eventually(() => expect(isAlive(sandbox.pids.etcd)).toBe(false));
    const before = sandbox;
    sandbox = await up();
    expect(sandbox).toMatchObject({ alreadyRunning: false, server: before.server });
    expect(Object.values(before.pids).filter(isAlive)).toEqual([]);
    expect(await kube.logs('default', 'first')).toContain('no container runs');
  });

  test('down leaves no process and no file, and may be repeated', async () => {
    const down = async () => JSON.parse(await succeed(davit(['sandbox', 'down', '--dir', directory, '-o', 'json'])));
    expect(await down()).toEqual({ directory, removed: true });
    expect(Object.values(sandbox.pids).filter(isAlive)).toEqual([]);
    expect(existsSync(directory)).toBe(false);
    expect(await down()).toEqual({ directory, removed: false });
  });
});

test('a failed start shows the cause and leaves nothing running', async () => {
  const directory = newDirectory();
  const PATH = pathWithApiServer('echo "Error: out of luck" >&2; exit 1');
  const { code, stderr } = await davit(['sandbox', 'up', '--dir', directory], { env: { PATH } });
  expect(code).toBe(1);
  expect(stderr).toContain('kube-apiserver exited while the sandbox was starting:\n  Error: out of luck');
  expect(Object.values(recordedProcesses(directory)).map(isRunning)).toEqual([false, false]);
});

test.each(['SIGINT', 'SIGKILL'])('a start that %s ends is cleaned up', async (signal) => {
  const directory = newDirectory();
  const PATH = pathWithApiServer('sleep 120');
  const { child, result } = startDavit(['sandbox', 'up', '--dir', directory], { env: { PATH } });
  await eventually(() => expect(recordedProcesses(directory)).toHaveProperty('kube-apiserver'));
  const processes = Object.values(recordedProcesses(directory));
  child.kill(signal);
  await result;
  if (signal === 'SIGKILL') await succeed(davit(['sandbox', 'down', '--dir', directory]));
  expect(processes.map(isRunning)).toEqual([false, false]);
});

test('a pid that now belongs to another process is neither killed nor waited for', async () => {
  const bystander = spawn('sleep', ['120'], { detached: true });
  onTestFinished(() => bystander.kill());
  const stale = { pid: bystander.pid, started: 'before the reboot' };
  const directory = writeFolder({ 'notes.txt': 'mine' });
  writeFileSync(stateFile(directory), JSON.stringify({ complete: true, processes: { etcd: stale } }));
  symlinkSync(JSON.stringify(stale), join(directory, 'davit-sandbox.lock'));
  await succeed(davit(['sandbox', 'down', '--dir', directory]));
  expect(isAlive(bystander.pid)).toBe(true);
  expect(readdirSync(directory)).toEqual(['notes.txt']);
});

test('a folder that holds other files is refused and left alone', async () => {
  const directory = writeFolder({ 'data/notes.txt': 'mine' });
  const { code, stderr } = await davit(['sandbox', 'up', '--dir', directory]);
  expect([code, stderr]).toEqual([1, expect.stringContaining('it holds other files')]);
  expect(await succeed(davit(['sandbox', 'down', '--dir', directory]))).toContain('There is no sandbox');
  expect(readdirSync(directory, { recursive: true })).toEqual(['data', 'data/notes.txt']);
});
