import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Environment, homeDirectory } from '../base/directories.ts';
import { DavitError, messageOf } from '../base/error.ts';
import { type CommandLine, identify, isRunning, type ProcessIdentity } from './processes.ts';

export interface SandboxState {
  /** The API server's. It is kept across restarts, so that copies of the kubeconfig stay valid. */
  port?: number;
  /** True once a start has run to its end. */
  complete?: boolean;
  processes: Record<string, ProcessIdentity & { command: CommandLine }>;
}

export type SandboxFolder = ReturnType<typeof sandboxFolder>;

const stateFile = 'davit-sandbox.json';
const lockFile = 'davit-sandbox.lock';

export function defaultSandboxDirectory(env: Environment): string {
  return join(env.XDG_STATE_HOME || join(homeDirectory(env), '.local', 'state'), 'davit', 'sandbox');
}

/** Where a sandbox keeps each of its files. */
export function sandboxFolder(directory: string) {
  const root = resolve(directory);
  const data = join(root, 'data');
  return {
    root,
    data,
    logs: join(root, 'logs'),
    kubeconfig: join(root, 'kubeconfig'),
    key: join(data, 'key.pem'),
    certificate: join(data, 'certificate.pem'),
    tokens: join(data, 'tokens.csv'),
  };
}

export function holdsSandbox(folder: SandboxFolder): boolean {
  return existsSync(join(folder.root, stateFile));
}

export function readState(folder: SandboxFolder): SandboxState {
  const text = readFileSync(join(folder.root, stateFile), 'utf8');
  try {
    return { processes: {}, ...JSON.parse(text) };
  } catch {
    // Writes are atomic, so only a crash of the machine tears this file, and then none of its processes is left.
    return { processes: {} };
  }
}

export function writeState(folder: SandboxFolder, state: SandboxState): void {
  const draft = join(folder.data, stateFile);
  writeFileSync(draft, JSON.stringify(state, undefined, 2));
  renameSync(draft, join(folder.root, stateFile));
}

/** Makes the folder, private to this user. One that holds other files is refused, since `down` deletes what is in it. */
export function claimFolder(folder: SandboxFolder): void {
  const refuse = (problem: string, cause?: unknown): DavitError =>
    new DavitError('sandbox-folder-unusable', `cannot keep a sandbox in ${folder.root}: ${problem}`, {
      hint: 'Name a new or empty folder with --dir.',
      cause,
    });
  try {
    mkdirSync(folder.root, { recursive: true });
    const entries = readdirSync(folder.root).filter((name) => name !== lockFile);
    if (entries.length > 0 && !holdsSandbox(folder)) throw refuse('it holds other files');
    chmodSync(folder.root, 0o700);
    writeFileSync(join(folder.root, stateFile), '', { flag: 'a' });
    mkdirSync(folder.data, { recursive: true });
    mkdirSync(folder.logs, { recursive: true });
  } catch (error) {
    throw error instanceof DavitError ? error : refuse(messageOf(error), error);
  }
}

/** Deletes the sandbox's own files, and the folder too unless someone has put more there. */
export function removeFolder(folder: SandboxFolder): void {
  const own = [folder.data, folder.logs, folder.kubeconfig, join(folder.root, stateFile), join(folder.root, lockFile)];
  for (const path of own) rmSync(path, { recursive: true, force: true });
  try {
    rmdirSync(folder.root);
  } catch {
    // Not empty, or a link or mount point: it stays.
  }
}

function lockHolder(lock: string): string | undefined {
  try {
    return readlinkSync(lock);
  } catch {
    return undefined;
  }
}

/** Runs one start or stop of a folder at a time, across processes. The lock of a dead process is taken over. */
export async function withFolderLock<T>(
  folder: SandboxFolder,
  signal: AbortSignal | undefined,
  task: () => Promise<T>,
): Promise<T> {
  // A symbolic link is made together with its content, so nobody reads half a lock.
  const lock = join(folder.root, lockFile);
  const self = JSON.stringify(identify(process.pid));
  for (;;) {
    signal?.throwIfAborted();
    try {
      mkdirSync(folder.root, { recursive: true });
      symlinkSync(self, lock);
      break;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    }
    const holder = lockHolder(lock);
    if (holder && !isRunning(JSON.parse(holder)) && lockHolder(lock) === holder) rmSync(lock, { force: true });
    else await sleep(50);
  }
  try {
    return await task();
  } finally {
    if (lockHolder(lock) === self) rmSync(lock);
  }
}
