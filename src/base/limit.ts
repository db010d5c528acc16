export type Limiter = <T>(task: () => Promise<T>, isUrgent?: boolean) => Promise<T>;

/** Runs at most `concurrency` tasks at once, in the order they arrive. Urgent ones go before the others. */
export function createLimiter(concurrency: number): Limiter {
  const waiting: (() => void)[] = [];
  const urgent: (() => void)[] = [];
  let running = 0;
  return async (task, isUrgent) => {
    if (running < concurrency) running++;
    else await new Promise<void>((resolve) => (isUrgent ? urgent : waiting).push(resolve));
    try {
      return await task();
    } finally {
      const next = urgent.shift() ?? waiting.shift();
      if (next) next();
      else running--;
    }
  };
}

/**
 * Maps with bounded concurrency. After a failure nothing new starts, and the first error is thrown only once the
 * running tasks have ended, so no write is still in flight when the caller starts to clean up.
 */
export async function mapLimited<T, R>(
  items: readonly T[],
  concurrency: number,
  task: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  const errors: unknown[] = [];
  let next = 0;
  const work = async (): Promise<void> => {
    while (next < items.length && errors.length === 0) {
      const index = next++;
      try {
        results[index] = await task(items[index] as T);
      } catch (error) {
        errors.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(concurrency, items.length) }, work));
  if (errors.length > 0) throw errors[0];
  return results;
}
