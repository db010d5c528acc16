import { Worker } from 'node:worker_threads';
import { formatDuration } from '../../base/duration.ts';
import { DavitError, messageOf } from '../../base/error.ts';
import type { ChartFile } from '../../chart/types.ts';
import type { Failure } from '../../graph/converge.ts';
import type { Renderer, RenderJob, RenderOutcome } from '../../release/render/job.ts';

export interface RenderRequest {
  digest: string;
  /** Only for a worker that does not hold the chart yet. */
  files: readonly ChartFile[] | undefined;
  /** The digests of charts that it may drop. */
  forget: string[];
  job: Omit<RenderJob, 'chart'>;
}

export type RenderReply = { outcome: RenderOutcome } | { failure: Failure };

interface PoolOptions {
  /** The bundle of `worker.ts`. */
  workerFile: string;
  mostWorkers: number;
  heapMb: number;
  timeoutMs: number;
}

interface Task {
  tenant: string;
  job: RenderJob;
  resolve(outcome: RenderOutcome): void;
  reject(error: unknown): void;
}

interface Thread {
  worker: Worker;
  /** The size of each chart that it holds, by digest, least recently used first. */
  charts: Map<string, number>;
  task?: Task;
  startedAt: number;
  /** Ends a task that overruns, or a thread that has long been idle. */
  timer?: NodeJS.Timeout;
}

/** Most renders take milliseconds, so a further thread is worth its memory only behind a slow one. */
const slowMs = 300;
const idleMs = 30_000;
const keptChartBytes = 16 * 2 ** 20;

/** Renders in worker threads. One chart gets one thread at a time, and one tenant never gets them all. */
export class RenderPool {
  readonly #options: PoolOptions;
  readonly #threads = new Set<Thread>();
  readonly #waiting = new Set<Task>();
  #growth: NodeJS.Timeout | undefined;

  constructor(options: PoolOptions) {
    this.#options = options;
  }

  rendererFor(tenant: string): Renderer {
    return (job, signal) => {
      let cancel = (): void => {};
      return new Promise<RenderOutcome>((resolve, reject) => {
        signal.throwIfAborted();
        const task = { tenant, job, resolve, reject };
        cancel = () => {
          this.#waiting.delete(task);
          reject(signal.reason);
        };
        signal.addEventListener('abort', cancel);
        this.#waiting.add(task);
        this.#dispatch();
      }).finally(() => signal.removeEventListener('abort', cancel));
    };
  }

  close(): void {
    const error = new DavitError('stopped', 'the controller has stopped');
    for (const task of this.#waiting) task.reject(error);
    this.#waiting.clear();
    for (const thread of this.#threads) this.#end(thread, error);
    clearTimeout(this.#growth);
  }

  #mayStart({ tenant, job }: Task): boolean {
    const running = [...this.#threads].flatMap(({ task }) => task ?? []);
    return (
      !running.some((task) => task.job.chart.digest === job.chart.digest) &&
      running.filter((task) => task.tenant === tenant).length < this.#options.mostWorkers / 2
    );
  }

  #dispatch(): void {
    for (const task of this.#waiting) {
      if (!this.#mayStart(task)) continue;
      const thread = [...this.#threads].find(({ task }) => !task) ?? this.#grow();
      if (!thread) return;
      this.#waiting.delete(task);
      this.#run(thread, task);
    }
  }

  #grow(): Thread | undefined {
    const { workerFile, mostWorkers, heapMb } = this.#options;
    if (this.#threads.size >= mostWorkers) return undefined;
    if ([...this.#threads].some(({ startedAt }) => performance.now() - startedAt < slowMs)) {
      clearTimeout(this.#growth);
      this.#growth = setTimeout(() => this.#dispatch(), slowMs);
      return undefined;
    }
    const resourceLimits = { maxOldGenerationSizeMb: heapMb, maxYoungGenerationSizeMb: 12 };
    const worker = new Worker(workerFile, { resourceLimits, env: {}, execArgv: [] });
    const thread: Thread = { worker, charts: new Map(), startedAt: 0 };
    worker.on('message', (reply: RenderReply) => this.#finish(thread, reply));
    worker.on('error', (error: NodeJS.ErrnoException) => {
      const isFull = error.code === 'ERR_WORKER_OUT_OF_MEMORY';
      const problem = isFull ? `needs more than ${heapMb} MiB of memory` : `failed: ${messageOf(error)}`;
      this.#end(thread, new DavitError(isFull ? 'chart-limit' : 'internal', `rendering the chart ${problem}`));
    });
    this.#threads.add(thread);
    return thread;
  }

  #run(thread: Thread, task: Task): void {
    const { chart, ...job } = task.job;
    const { digest, raw } = chart;
    const { charts } = thread;
    const files = charts.delete(digest) ? undefined : raw;
    charts.set(
      digest,
      raw.reduce((sum, { data }) => sum + data.length + 256, 0),
    );
    const forget: string[] = [];
    let total = [...charts.values()].reduce((sum, size) => sum + size);
    for (const [old, size] of charts) {
      if (total <= keptChartBytes || old === digest) break;
      total -= size;
      charts.delete(old);
      forget.push(old);
    }
    const { timeoutMs } = this.#options;
    const overrun = (): void =>
      this.#end(
        thread,
        new DavitError('chart-limit', `rendering the chart takes more than ${formatDuration(timeoutMs)}`),
      );
    clearTimeout(thread.timer);
    Object.assign(thread, { task, startedAt: performance.now(), timer: setTimeout(overrun, timeoutMs) });
    try {
      thread.worker.postMessage({ digest, files, forget, job } satisfies RenderRequest);
    } catch (error) {
      this.#end(
        thread,
        new DavitError('chart-limit', `the values cannot be passed to the renderer: ${messageOf(error)}`),
      );
    }
  }

  #finish(thread: Thread, reply: RenderReply): void {
    if (!this.#threads.has(thread)) return;
    if ('outcome' in reply) thread.task?.resolve(reply.outcome);
    else thread.task?.reject(new DavitError(reply.failure.code, reply.failure.message, { hint: reply.failure.hint }));
    clearTimeout(thread.timer);
    thread.task = undefined;
    thread.timer = setTimeout(() => this.#end(thread), idleMs);
    this.#dispatch();
  }

  #end(thread: Thread, error?: DavitError): void {
    clearTimeout(thread.timer);
    this.#threads.delete(thread);
    thread.task?.reject(error);
    void thread.worker.terminate();
    this.#dispatch();
  }
}
