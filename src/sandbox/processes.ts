import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { DavitError } from '../base/error.ts';

export interface CommandLine {
  file: string;
  args: string[];
  env: Record<string, string>;
}

/** The system hands a pid out again once its process has ended, so a pid counts only together with its start time. */
export interface ProcessIdentity {
  pid: number;
  started: string;
}

/** Undefined if no live process has this pid. */
function startTimeOf(pid: number): string | undefined {
  try {
    if (process.platform !== 'linux') {
      const env = { PATH: '/bin:/usr/bin', TZ: 'UTC', LC_ALL: 'C' };
      const line = execFileSync('ps', ['-o', 'stat=,lstart=', '-p', String(pid)], { env, encoding: 'utf8' }).trim();
      return line.startsWith('Z') ? undefined : line.replace(/^\S+\s+/, '');
    }
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, threads, ticksSinceBoot] = [fields[0], fields[17], fields[19]];
    // A zombie holds its files and ports until the last of its threads has gone.
    if (state === 'Z' && Number(threads) <= 1) return undefined;
    return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}/${ticksSinceBoot}`;
  } catch {
    return undefined;
  }
}

export function identify(pid: number): ProcessIdentity {
  return { pid, started: startTimeOf(pid) ?? 'ended' };
}

export function isRunning({ pid, started }: ProcessIdentity): boolean {
  return startTimeOf(pid) === started;
}

/** Starts a process that outlives this one and leads a process group of its own. */
export async function startDetached(command: CommandLine, cwd: string, logFile: string): Promise<ProcessIdentity> {
  const log = openSync(logFile, 'w', 0o600);
  try {
    const child = spawn(command.file, command.args, {
      cwd,
      env: command.env,
      detached: true,
      stdio: ['ignore', log, log],
    });
    child.unref();
    await once(child, 'spawn').catch((cause: Error) => {
      throw new DavitError('sandbox-start-failed', `cannot run ${command.file}: ${cause.message}`, { cause });
    });
    return identify(child.pid as number);
  } finally {
    closeSync(log);
  }
}

/** Kills the process with its group, and waits until it has gone. The API server's graceful exit takes a minute. */
export async function stopProcess(identity: ProcessIdentity): Promise<void> {
  if (!isRunning(identity)) return;
  try {
    process.kill(-identity.pid, 'SIGKILL');
  } catch (error) {
    if (isRunning(identity)) throw error;
  }
  while (isRunning(identity)) await sleep(10);
}
