import { existsSync } from 'node:fs';
import { cacheDirectory } from '../base/directories.ts';
import { DavitError } from '../base/error.ts';
import {
  answers,
  type ControlPlaneOptions,
  startControlPlane,
  waitForApiServer,
  waitForControllers,
} from './control-plane.ts';
import { type Access, adminAccess } from './credentials.ts';
import { claimFolder, holdsSandbox, removeFolder, sandboxFolder, withFolderLock } from './folder.ts';
import { stopProcess } from './processes.ts';
import { Supervisor } from './supervisor.ts';

interface SandboxOptions extends ControlPlaneOptions {
  /** Holds the kubeconfig, the data and the logs. Each folder is a sandbox of its own. */
  directory: string;
  /** The absolute path of the built `davit` command, which runs the stand-in kubelet. */
  davit: string;
}

export interface Sandbox {
  directory: string;
  kubeconfig: string;
  server: string;
  alreadyRunning: boolean;
  /** Process ids, by program. */
  pids: Record<string, number>;
}

/** What the stand-in kubelet prints once it is at work. */
export const kubeletReadyLine = 'watching the cluster';

async function runningAccess(supervisor: Supervisor): Promise<Access | undefined> {
  const { folder, state } = supervisor;
  if (!state.complete || !state.port || supervisor.findEnded()) return undefined;
  if (![folder.kubeconfig, folder.certificate, folder.tokens].every(existsSync)) return undefined;
  const access = adminAccess(folder, state.port);
  return (await answers(access, '/readyz')) ? access : undefined;
}

async function startAll(supervisor: Supervisor, options: SandboxOptions): Promise<Access> {
  await supervisor.stopAll();
  supervisor.record({ complete: false, processes: {} });
  try {
    const access = await startControlPlane(supervisor, options);
    await supervisor.start('kubelet', {
      file: process.execPath,
      args: [options.davit, 'sandbox', 'kubelet', '--dir', supervisor.folder.root],
      env: { DAVIT_CACHE_DIR: cacheDirectory(options.env) },
    });
    await supervisor.waitFor('kubelet', () => supervisor.readLog('kubelet').includes(kubeletReadyLine));
    await waitForControllers(supervisor, access);
    supervisor.record({ complete: true });
    return access;
  } catch (error) {
    await supervisor.stopAll();
    throw error;
  }
}

/**
 * Starts a sandbox that outlives this process, or finds it running. One that has stopped, wholly or in part, is
 * started again with the objects that it held. A failed start leaves no process behind.
 */
export async function startSandbox(options: SandboxOptions): Promise<Sandbox> {
  const folder = sandboxFolder(options.directory);
  claimFolder(folder);
  return withFolderLock(folder, options.signal, async () => {
    // A stop that held the lock first has emptied the folder.
    claimFolder(folder);
    const supervisor = new Supervisor(folder, options.signal);
    const running = await runningAccess(supervisor);
    const { server } = running ?? (await startAll(supervisor, options));
    return {
      directory: folder.root,
      kubeconfig: folder.kubeconfig,
      server,
      alreadyRunning: running !== undefined,
      pids: Object.fromEntries(Object.entries(supervisor.state.processes).map(([name, { pid }]) => [name, pid])),
    };
  });
}

/** Stops a sandbox and deletes its data. False if the folder holds none. */
export async function stopSandbox(directory: string, signal?: AbortSignal): Promise<boolean> {
  const folder = sandboxFolder(directory);
  if (!holdsSandbox(folder)) return false;
  return withFolderLock(folder, signal, async () => {
    if (holdsSandbox(folder)) await new Supervisor(folder).stopAll();
    removeFolder(folder);
    return true;
  });
}

/**
 * Kills the API server, runs `whileDown`, and starts the server again on the same port. The controller manager is
 * restarted too, as one that has lost its Lease would be. Otherwise its watches can stay down for a minute, and its
 * garbage collector never learns of an owner that was replaced under the same name meanwhile.
 */
export async function restartApiServer(
  directory: string,
  { whileDown }: { whileDown?: () => Promise<unknown> } = {},
): Promise<void> {
  const folder = sandboxFolder(directory);
  const supervisor = holdsSandbox(folder) ? new Supervisor(folder) : undefined;
  const { 'kube-controller-manager': controllers, ...others } = supervisor?.state.processes ?? {};
  const apiServer = others['kube-apiserver'];
  if (!supervisor?.state.port || !apiServer || !controllers) {
    throw new DavitError('sandbox-not-running', `no sandbox runs in ${folder.root}`);
  }
  await Promise.all([apiServer, controllers].map(stopProcess));
  // A process that is on record and has ended would fail the wait for the server.
  supervisor.record({ complete: false, processes: others });
  try {
    await whileDown?.();
  } finally {
    await supervisor.start('kube-apiserver', apiServer.command);
    await waitForApiServer(supervisor, adminAccess(folder, supervisor.state.port));
    await supervisor.start('kube-controller-manager', controllers.command);
    supervisor.record({ complete: true });
  }
}
