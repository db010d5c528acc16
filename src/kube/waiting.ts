import { setMaxListeners } from 'node:events';

/** Stops waiting with the signal's reason. The work goes on, since others may share it. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    setMaxListeners(0, signal);
    signal.addEventListener('abort', onAbort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}

/** Sleeps, or rejects with the reason of the first signal to abort. */
export async function pause(ms: number, closed: AbortSignal, signal: AbortSignal | undefined): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  let wake = (): void => {};
  const sleep = new Promise<void>((resolve) => {
    wake = resolve;
    timer = setTimeout(resolve, ms);
  });
  try {
    await unlessAborted(unlessAborted(sleep, closed), signal);
  } finally {
    clearTimeout(timer);
    wake();
  }
}
