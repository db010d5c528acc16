import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';

export interface Result {
  /** Null if a signal ended the process. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface ProcessOptions {
  /** The whole environment. An undefined entry is left out. */
  env?: Record<string, string | undefined>;
  input?: string | Uint8Array;
  cwd?: string;
}

export interface Started {
  child: ChildProcessWithoutNullStreams;
  /** What it has printed so far. */
  output: { stdout: string; stderr: string };
  result: Promise<Result>;
}

export function startProcess(file: string, args: string[], { env, input, cwd }: ProcessOptions = {}): Started {
  const child = spawn(file, args, { env, cwd });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  // A program may exit without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const result = new Promise<Result>((resolve, reject) => {
    child.on('error', reject).on('close', (code) => resolve({ code, ...output }));
  });
  return { child, output, result };
}

/** The stdout of a run that must succeed. */
export async function succeed(run: Promise<Result>): Promise<string> {
  const { code, stdout, stderr } = await run;
  if (code !== 0) throw new Error(`exit code ${code}\n${stderr}${stdout}`);
  return stdout;
}
