import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from '../../../src/kube/connect.ts';
import type { Kube } from '../../../src/kube/types.ts';
import { adminAccess, kubeconfigText } from '../../../src/sandbox/credentials.ts';
import { readState, sandboxFolder } from '../../../src/sandbox/folder.ts';
import { findOnPath } from '../../../src/sandbox/programs/resolve.ts';
import { type ProcessOptions, type Result, startProcess, succeed } from '../process.ts';
import { toolPath } from '../tools.ts';
import { createCgroups, findHierarchies, removeCgroup } from './cgroups.ts';
import { busybox, busyboxImage, type Image, pauseImage, writeImage } from './images.ts';
import { type BootPlan, cniPlugins, containerdSocket, controlPlaneDirectory } from './layout.ts';

/** A one-node cluster that runs containers, in a network namespace with no way out. */
interface RealNode {
  /** The administrator's. It works from the test's own network, so any runner can take it. */
  kubeconfig: string;
  kube: Kube;
  /** Where each program's log is, until `stop`. */
  logs: string;
  /** Runs a program of this machine in the node's network, where pod and Service addresses answer. */
  run(file: string, args: string[], options?: ProcessOptions): Promise<Result>;
  /** A loopback port of the test's own network that leads to this address in the node's. */
  forward(address: string, port: number): Promise<number>;
  loadImage(image: Image): Promise<void>;
  /** Ends every process and container, and deletes every file and cgroup. */
  stop(): Promise<void>;
}

type Cleanups = (() => unknown)[];

function checkMachine(): void {
  if (process.platform !== 'linux' || process.getuid?.() !== 0) throw new Error('the real node needs root on Linux');
  const programs = ['containerd', 'ctr', 'runc', 'iptables', 'ip', 'unshare', 'nsenter'];
  const missing = [
    ...programs.filter((name) => findOnPath(name, process.env).length === 0),
    ...[busybox, `${cniPlugins}/bridge`].filter((file) => !existsSync(file)),
  ];
  if (missing.length > 0) throw new Error(`the real node needs ${missing.join(', ')}: .ci/run names the packages`);
}

async function planBoot(directory: string): Promise<BootPlan> {
  // Nothing can be installed from inside the closed network.
  for (const name of ['etcd', 'kube-apiserver', 'kube-controller-manager'] as const) await toolPath(name);
  const kinds = ['mnt', 'net', 'pid', 'cgroup'];
  return {
    directory,
    hierarchies: findHierarchies(),
    outerNamespaces: Object.fromEntries(kinds.map((kind) => [kind, readlinkSync(`/proc/self/ns/${kind}`)])),
    programs: {
      kubelet: await toolPath('kubelet'),
      'kube-proxy': await toolPath('kube-proxy'),
      'kube-scheduler': await toolPath('kube-scheduler'),
    },
  };
}

/**
 * Makes the namespaces and boots the node in them. Their first process is a shell, which reaps orphans and ends when its
 * input closes, so the kernel ends the whole node even if the test is killed. Returns nsenter's flag for its network.
 */
async function bootInNamespaces(plan: BootPlan, cgroups: string[], cleanups: Cleanups): Promise<() => string> {
  const unshare = 'unshare --net --mount --cgroup --pid --uts --ipc --fork --kill-child --mount-proc'.split(' ');
  const init = ['bash', '-c', '"$@" </dev/null && echo booted && read', 'init'];
  const boot = [process.execPath, '--import', 'tsx', join(import.meta.dirname, 'boot.ts'), JSON.stringify(plan)];
  // The outer shell waits for a line, so that it is in its cgroups before it makes the cgroup namespace.
  const child = spawn('sh', ['-c', 'read go && exec "$@"', 'sh', ...unshare, ...init, ...boot], {
    cwd: import.meta.dirname,
  });
  const closed = once(child, 'close');
  let errors = '';
  child.stderr.on('data', (text) => {
    errors += text;
  });
  cleanups.push(() => {
    child.stdin.destroy();
    return closed;
  });
  for (const cgroup of cgroups) writeFileSync(join(cgroup, 'cgroup.procs'), String(child.pid));
  child.stdin.write('\n');
  const booted = await Promise.race([once(child.stdout, 'data').then(() => true), closed.then(() => false)]);
  if (!booted) throw new Error(`the real node did not boot: ${errors}`);
  return () => {
    if (child.exitCode !== null || child.signalCode !== null) throw new Error('the real node has stopped');
    return `--net=/proc/${child.pid}/ns/net`;
  };
}

async function relay(command: () => string[], cleanups: Cleanups): Promise<number> {
  const closers = new Set<() => void>();
  const server = createServer({ noDelay: true }, (socket) => {
    const child = spawn('nsenter', command(), { stdio: ['pipe', 'pipe', 'ignore'] });
    const close = () => {
      closers.delete(close);
      socket.destroy();
      child.kill();
    };
    closers.add(close);
    child.stdin.on('error', close);
    socket.on('error', close).on('close', close).pipe(child.stdin);
    child.stdout.pipe(socket);
  });
  cleanups.push(() => {
    server.close();
    for (const close of closers) close();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

async function assemble(images: readonly Image[], cleanups: Cleanups): Promise<Omit<RealNode, 'stop'>> {
  const directory = mkdtempSync(join(tmpdir(), 'davit-node-'));
  cleanups.push(() => rmSync(directory, { recursive: true, force: true }));
  const plan = await planBoot(directory);
  const cgroups = await createCgroups(plan.hierarchies);
  cleanups.push(() => Promise.all(cgroups.map(removeCgroup)));
  const inside = await bootInNamespaces(plan, cgroups, cleanups);
  const forward = (address: string, port: number) =>
    relay(() => [inside(), busybox, 'nc', address, String(port)], cleanups);

  async function loadImage(image: Image): Promise<void> {
    const file = join(directory, `${encodeURIComponent(image.name)}.tar`);
    writeImage(image, file);
    const args = ['--address', containerdSocket(directory), '--namespace', 'k8s.io', 'images', 'import', file];
    await succeed(startProcess('ctr', args).result);
    rmSync(file);
  }
  for (const image of [pauseImage(), busyboxImage(), ...images]) await loadImage(image);

  const folder = sandboxFolder(controlPlaneDirectory(directory));
  const kubeconfig = join(directory, 'kubeconfig');
  const port = await forward('127.0.0.1', readState(folder).port as number);
  writeFileSync(kubeconfig, kubeconfigText(adminAccess(folder, port)), { mode: 0o600 });
  const kube = await connect({ kubeconfig, env: {} });
  cleanups.push(() => kube.close());
  return {
    kubeconfig,
    kube,
    logs: folder.logs,
    run: (file, args, options) => startProcess('nsenter', [inside(), file, ...args], options).result,
    forward,
    loadImage,
  };
}

/** Boots a node that has the busybox image and these. */
export async function startRealNode(...images: Image[]): Promise<RealNode> {
  checkMachine();
  const cleanups: Cleanups = [];
  async function stop(): Promise<void> {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  }
  try {
    return { ...(await assemble(images, cleanups)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
