import { createHash } from 'node:crypto';
import { messageOf } from '../base/error.ts';
import { valueAt } from '../base/json.ts';
import type { ChartRead, DataRead } from '../kinds/references.ts';
import type { KubeObject, ObjectRef } from '../kube/types.ts';
import type { ChartStore } from '../source/types.ts';
import type { Sighting, Trigger, Triggers } from './triggers.ts';

interface InputsOptions {
  triggers: Triggers;
  charts: ChartStore;
  /** Reads with the resource's own rights. */
  read(ref: ObjectRef): Promise<KubeObject | undefined>;
  onChange(): void;
  onUnreachable(message: string): void;
}

interface Data extends Sighting {
  key: string | undefined;
  digest: string;
}

/** How long a fetched chart is shared. A request to reconcile waits this out, so that it sees the source as it is now. */
export const chartFreshMs = 1000;

/** Edits that follow each other this closely are one change, unless they never end. */
const quietMs = 400;
const longestBurstMs = 3000;

function dataOf({ ref, key, object }: DataRead): Data {
  const path = key === undefined ? [] : [key];
  const content = JSON.stringify([valueAt(object, 'data', ...path), valueAt(object, 'binaryData', ...path)]);
  const metadata = object && { resourceVersion: object.metadata.resourceVersion };
  return { ref, key, metadata, digest: createHash('sha256').update(content).digest('base64') };
}

/** What a resource's last deploy was made from besides its spec: keys of ConfigMaps and Secrets, and charts. */
export class Inputs {
  readonly #options: InputsOptions;
  readonly #trigger: Trigger;
  #data: Data[] = [];
  #charts: { read: ChartRead; timer: NodeJS.Timeout }[] = [];
  #burst: { since: number; timer: NodeJS.Timeout } | undefined;
  #lastCheck: { at: number; done: Promise<unknown> } | undefined;

  constructor(options: InputsOptions) {
    this.#options = options;
    this.#trigger = options.triggers.create(() => this.#onEdit());
  }

  /** Forgets what was read. Until `settle`, the watches stay open for what is about to be read again. */
  reset(): void {
    for (const { timer } of this.#charts) clearTimeout(timer);
    clearTimeout(this.#burst?.timer);
    this.#burst = undefined;
    this.#lastCheck = undefined;
    this.#charts = [];
    this.#data = [];
  }

  settle(): void {
    this.#trigger.follow(this.#data);
  }

  addData(read: DataRead): void {
    const data = dataOf(read);
    if (this.#data.push(data) === 1) this.settle();
    else this.#trigger.add(data);
  }

  addChart(read: ChartRead): void {
    const poll = async (): Promise<void> => {
      await this.#checkChart(read);
      if (this.#charts.includes(entry)) entry.timer.refresh();
    };
    const entry = { read, timer: setTimeout(() => void poll(), read.intervalMs).unref() };
    this.#charts.push(entry);
  }

  /** Looks at everything, and reports a change before it resolves. Dependants share a recent look begun after `since`. */
  async check(since: number): Promise<void> {
    const now = performance.now();
    if (!this.#lastCheck || this.#burst || this.#lastCheck.at <= Math.max(since, now - chartFreshMs)) {
      const done = Promise.all([this.#checkData(), ...this.#charts.map(({ read }) => this.#checkChart(read))]);
      this.#lastCheck = { at: now, done };
    }
    await this.#lastCheck.done;
  }

  #onEdit(): void {
    const since = this.#burst?.since ?? performance.now();
    if (performance.now() - since > longestBurstMs) return;
    clearTimeout(this.#burst?.timer);
    const end = (): void => {
      this.#burst = undefined;
      this.#lastCheck = undefined;
      void this.#checkData();
    };
    this.#burst = { since, timer: setTimeout(end, quietMs).unref() };
  }

  async #checkData(): Promise<void> {
    const known = this.#data;
    const hasChanged = async (data: Data): Promise<boolean> => {
      const now = dataOf({ ...data, object: await this.#options.read(data.ref) });
      data.metadata = now.metadata;
      return now.digest !== data.digest;
    };
    // What cannot be read is left for the deploy to report.
    const answers = await Promise.all(known.map((data) => hasChanged(data).catch(() => true)));
    if (this.#data !== known) return;
    if (answers.includes(true)) this.#changed();
    else if (known.length > 0) this.settle();
  }

  async #checkChart(read: ChartRead): Promise<void> {
    const known = this.#charts;
    try {
      const { digest } = await this.#options.charts.load(read.source, read.options);
      if (digest !== read.digest && this.#charts === known) this.#changed();
    } catch (error) {
      if (this.#charts === known) this.#options.onUnreachable(messageOf(error));
    }
  }

  #changed(): void {
    this.reset();
    this.#options.onChange();
  }
}
