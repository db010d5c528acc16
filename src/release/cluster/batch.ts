import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

/** Batches without a break for this long mean a stream of questions, as from a controller with a backlog. */
const streamAfterMs = 2000;
/** A list may scan a whole namespace, however little it is asked for. So in a stream, pauses take most of the time. */
const pausePerAnswerTime = 3;
const longestPauseMs = 1000;

interface Waiter<Q, A> {
  question: Q;
  resolve(answer: A): void;
  reject(error: unknown): void;
}

/**
 * Gathers questions by group and answers each group's together. One batch a group is in flight; questions that arrive
 * meanwhile wait for the next, so no answer is older than its question.
 */
export function createBatcher<Q, A>(
  answer: (questions: Q[]) => Promise<(A | Promise<A>)[]>,
): (group: string, question: Q) => Promise<A> {
  const groups = new Map<string, Waiter<Q, A>[]>();

  async function drain(group: string, waiting: Waiter<Q, A>[]): Promise<void> {
    const startedAt = performance.now();
    for (let answerMs = 0; waiting.length > 0; ) {
      const isStream = performance.now() - startedAt > streamAfterMs + answerMs;
      await (isStream ? sleep(Math.min(answerMs * pausePerAnswerTime, longestPauseMs)) : nextTurn());
      const batch = waiting.splice(0);
      const askedAt = performance.now();
      try {
        const answers = await answer(batch.map((waiter) => waiter.question));
        batch.forEach((waiter, index) => waiter.resolve(answers[index] as A));
      } catch (error) {
        for (const waiter of batch) waiter.reject(error);
      }
      answerMs = performance.now() - askedAt;
    }
    groups.delete(group);
  }

  return (group, question) =>
    new Promise<A>((resolve, reject) => {
      const waiter = { question, resolve, reject };
      const waiting = groups.get(group);
      if (waiting) {
        waiting.push(waiter);
      } else {
        const started = [waiter];
        groups.set(group, started);
        void drain(group, started);
      }
    });
}
