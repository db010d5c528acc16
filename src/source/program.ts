import { execFile } from 'node:child_process';
import type { Environment } from '../base/directories.ts';
import { DavitError } from '../base/error.ts';

interface ProgramRun {
  env: Environment;
  timeoutMs: number;
  signal: AbortSignal;
  input?: string;
}

interface ProgramResult {
  succeeded: boolean;
  stdout: string;
  stderr: string;
}

/** Runs a program without a shell. Throws only if it could not run to its end. */
export function runProgram(program: string, words: readonly string[], run: ProgramRun): Promise<ProgramResult> {
  const { env, signal, timeoutMs } = run;
  return new Promise((resolve, reject) => {
    const options = { env, signal, timeout: timeoutMs, maxBuffer: 64 * 2 ** 20 };
    const child = execFile(program, words, options, (failure, stdout, stderr) => {
      if (signal.aborted) return reject(signal.reason);
      if (!failure || typeof failure.code === 'number') return resolve({ succeeded: !failure, stdout, stderr });
      if (failure.code === 'ENOENT')
        return reject(new DavitError('program-missing', `${program} is not installed, or is not on the PATH`));
      const problem =
        failure.killed && !failure.code ? `no end after ${timeoutMs / 1000} s` : failure.code || failure.signal;
      reject(new DavitError('program-failed', `${program} failed: ${problem}`));
    });
    // A program may exit without reading its input; its exit code then tells the story.
    child.stdin?.on('error', () => {}).end(run.input);
  });
}
