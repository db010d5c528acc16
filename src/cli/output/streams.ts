import { writeSync } from 'node:fs';

/**
 * A reader such as `head` may close the pipe early. That must not kill a rollout halfway. Node makes each stream when it
 * is first used, which takes milliseconds, so its listener waits for that moment.
 */
export function ignoreClosedPipes(): void {
  for (const name of ['stdout', 'stderr'] as const) {
    const original = Object.getOwnPropertyDescriptor(process, name) as PropertyDescriptor;
    const get = (): NodeJS.WriteStream =>
      Object.defineProperty(process, name, original)[name].on('error', (error: NodeJS.ErrnoException) => {
        if (error.code !== 'EPIPE') throw error;
      });
    Object.defineProperty(process, name, { get });
  }
}

/** For a command that writes nothing else to a stream: it is spared the making of that stream. */
export function writeOnlyOutput(name: 'stdout' | 'stderr', bytes: Uint8Array): void {
  const descriptor = name === 'stdout' ? 1 : 2;
  let written = 0;
  try {
    // The console of Windows needs its text converted.
    while (written < bytes.length && process.platform !== 'win32') written += writeSync(descriptor, bytes, written);
  } catch {
    // The stream waits for a full pipe that does not block, and meets any other fault again.
  }
  if (written < bytes.length) process[name].write(bytes.subarray(written));
}
