import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DavitError } from '../base/error.ts';
import { readState, type SandboxFolder, type SandboxState, writeState } from './folder.ts';
import { type CommandLine, isRunning, startDetached, stopProcess } from './processes.ts';

/** Generous, since a start takes ten times longer on a busy machine, and a crash is noticed at once anyway. */
const startTimeoutMs = 180_000;

/** The processes of one sandbox. Each is on record from its start, so that a later command can find and stop it. */
export class Supervisor {
  readonly folder: SandboxFolder;
  readonly state: SandboxState;
  private readonly signal: AbortSignal | undefined;

  constructor(folder: SandboxFolder, signal?: AbortSignal) {
    this.folder = folder;
    this.state = readState(folder);
    this.signal = signal;
  }

  record(change: Partial<SandboxState>): void {
    writeState(this.folder, Object.assign(this.state, change));
  }

  async start(name: string, command: CommandLine): Promise<void> {
    this.signal?.throwIfAborted();
    const identity = await startDetached(command, this.folder.data, this.logFile(name));
    this.record({ processes: { ...this.state.processes, [name]: { ...identity, command } } });
  }

  /** The name of a process that was started and has ended. */
  findEnded(): string | undefined {
    return Object.entries(this.state.processes).find(([, identity]) => !isRunning(identity))?.[0];
  }

  /** Polls until `name` is ready. Fails, with the end of the log, as soon as any of the processes has ended. */
  async waitFor(name: string, isReady: () => boolean | Promise<boolean>): Promise<void> {
    const deadline = Date.now() + startTimeoutMs;
    while (!(await isReady())) {
      this.signal?.throwIfAborted();
      const ended = this.findEnded();
      if (ended) throw this.failure(ended, 'exited while the sandbox was starting');
      if (Date.now() > deadline) throw this.failure(name, `was not ready after ${startTimeoutMs / 1000} s`);
      await sleep(50);
    }
  }

  async stopAll(): Promise<void> {
    await Promise.all(Object.values(this.state.processes).map(stopProcess));
  }

  readLog(name: string): string {
    return readFileSync(this.logFile(name), 'utf8');
  }

  private logFile(name: string): string {
    return join(this.folder.logs, `${name}.log`);
  }

  private failure(name: string, problem: string): DavitError {
    const lines = this.readLog(name).trimEnd().split('\n').slice(-8);
    const tail = lines.map((line) => `\n  ${line.slice(0, 400)}`).join('');
    return new DavitError('sandbox-start-failed', `${name} ${problem}:${tail}`, {
      hint: `Its whole log is ${this.logFile(name)}. "davit sandbox down" discards the sandbox, for a fresh start.`,
    });
  }
}
