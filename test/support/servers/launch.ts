import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  openSync,
  closeSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../src/base/error.ts';
import { startProcess, succeed } from '../process.ts';

/** Several servers refuse to run as root, so they run as nobody, who cannot read root's cache. */
const user = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;
const installations = user
  ? '/var/cache/davit-test-servers'
  : join(tmpdir(), `davit-test-servers-${process.getuid?.()}`);

/** The prefix of a conda-forge package. Some hold their own path, so it is installed in place, under a lock. */
export async function condaPrefix(spec: string): Promise<string> {
  const prefix = join(installations, spec.replace(/[^\w.]+/g, '-'));
  if (existsSync(join(prefix, 'complete'))) return prefix;
  mkdirSync(installations, { recursive: true });
  const script = `test -e "$0/complete" || {
    rm -rf "$0" && micromamba create --yes --quiet --prefix "$0" --override-channels -c conda-forge "$1" && touch "$0/complete"; }`;
  await succeed(startProcess('flock', [`${prefix}.lock`, 'sh', '-c', script, prefix, spec]).result);
  return prefix;
}

export function debianProgram(path: string, name: string): string {
  if (!existsSync(path)) throw new Error(`${path} is missing: install the Debian package ${name}, as .ci/run does`);
  return path;
}

/** A folder, and the processes that work in it. */
export class Workplace {
  readonly folder = mkdtempSync(join(tmpdir(), 'davit-server-'));
  readonly #children: ChildProcess[] = [];
  readonly #killAll = (): void => this.#running().forEach((child) => child.kill('SIGKILL'));

  constructor() {
    if (user) chownSync(this.folder, user.uid, user.gid);
    process.on('exit', this.#killAll);
  }

  /** Gives its path. */
  write(name: string, content: string): string {
    const path = join(this.folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode: 0o600 });
    if (user) for (const owned of [path, dirname(path)]) chownSync(owned, user.uid, user.gid);
    return path;
  }

  start(file: string, args: string[], env: Record<string, string> = {}): ChildProcess {
    const log = openSync(join(this.folder, 'log'), 'a');
    const child = spawn(file, args, {
      ...user,
      cwd: this.folder,
      env: { PATH: `${dirname(file)}:/usr/bin:/bin`, HOME: this.folder, LANG: 'C.UTF-8', ...env },
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    this.#children.push(child);
    return child;
  }

  async run(file: string, args: string[]): Promise<void> {
    const [code] = await once(this.start(file, args), 'exit');
    if (code !== 0) throw this.#failure(`${file} ended with ${code}`);
  }

  /** Tries until `probe` succeeds, for as long as the server lives. */
  async until<T>(server: ChildProcess, probe: () => Promise<T>): Promise<T> {
    for (const deadline = Date.now() + 480_000; ; await sleep(250)) {
      try {
        return await probe();
      } catch (error) {
        if (server.exitCode !== null || server.signalCode || Date.now() > deadline)
          throw this.#failure(`${server.spawnfile} did not come up: ${messageOf(error)}`);
      }
    }
  }

  log(): string {
    return readFileSync(join(this.folder, 'log'), 'utf8');
  }

  async close(): Promise<void> {
    const ends = this.#running().map((child) => once(child, 'exit'));
    // PostgreSQL alone leaves something behind when killed, and takes this signal as the order to quit at once.
    for (const child of this.#running()) child.kill(child.spawnfile.endsWith('/postgres') ? 'SIGQUIT' : 'SIGKILL');
    await Promise.all(ends);
    process.off('exit', this.#killAll);
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  #running(): ChildProcess[] {
    return this.#children.filter(({ pid, exitCode, signalCode }) => pid && exitCode === null && signalCode === null);
  }

  #failure(message: string): Error {
    return new Error(`${message}\n${this.log().slice(-3000)}`);
  }
}
