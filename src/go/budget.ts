import { DavitError } from '../base/error.ts';

const MIB = 1024 * 1024;

/** What one render may use. Work is counted, so a chart gets the same answer on every machine; time is a backstop. */
export const LIMITS = {
  /** A step is about one action, call or turn of a loop. */
  steps: 40_000_000,
  /** Bytes of all strings, lists and maps made, whether or not they are kept. */
  memory: 320 * MIB,
  /** The length of one string, which includes the output of one template. */
  text: 64 * MIB,
  /** Levels of maps and lists in a value, and of blocks and parentheses in a template. */
  nesting: 500,
  /** Levels of `include`, `template` and `tpl`. */
  calls: 1002,
  /** Of processor time, for work whose cost cannot be known beforehand, such as finding a prime. */
  seconds: 8,
} as const;

/** Bytes to `allocate` for the parts of a collection. */
export const COST = { collection: 128, item: 8, boxedItem: 72, entry: 48 } as const;

/** A limit was reached. Functions that swallow errors, such as `toYaml`, must let this one through. */
export class LimitError extends DavitError {
  constructor(message: string) {
    super('chart-limit', message);
  }
}

const STEPS_BETWEEN_CLOCK_READS = 20_000;
const SLOW_MS = 500;

function processorMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

interface Meter {
  steps: number;
  memory: number;
  nextClockRead: number;
  started: number;
  /** Read only once a render proves slow, since reading it is a system call. */
  processorDeadline?: number;
}

// Rendering is synchronous, so the meter of the running render can be ambient. Outside of one, nothing is counted.
let meter: Meter | undefined;

/** The allowance of one render. Charges made while `run` is active come out of it. */
export class Budget {
  readonly #meter: Meter = {
    steps: LIMITS.steps,
    memory: LIMITS.memory,
    nextClockRead: LIMITS.steps,
    started: Date.now(),
  };

  run<T>(work: () => T): T {
    const outer = meter;
    meter = this.#meter;
    try {
      return work();
    } finally {
      meter = outer;
    }
  }
}

export function spend(steps: number): void {
  if (meter === undefined) return;
  meter.steps -= steps;
  if (meter.steps > meter.nextClockRead) return;
  if (meter.steps < 0) throw new LimitError(`the chart passed the limit of ${LIMITS.steps / 1e6} million steps`);
  meter.nextClockRead = Math.max(meter.steps - STEPS_BETWEEN_CLOCK_READS, 0);
  checkTime();
}

/** Both clocks must run out: a busy machine stretches the wall's, and other threads add to the processor's. */
export function checkTime(): void {
  const elapsed = meter ? Date.now() - meter.started : 0;
  if (!meter || elapsed < SLOW_MS) return;
  meter.processorDeadline ??= processorMs() + LIMITS.seconds * 1000 - SLOW_MS;
  if (elapsed > LIMITS.seconds * 1000 && processorMs() > meter.processorDeadline)
    throw new LimitError(`the chart passed the time limit of ${LIMITS.seconds} seconds`);
}

/** Charges for memory. Call it before making anything large. */
export function allocate(bytes: number): void {
  if (meter === undefined) return;
  meter.memory -= bytes;
  if (meter.memory < 0) throw new LimitError(`the chart passed the memory limit of ${LIMITS.memory / MIB} MiB`);
}

/** Charges for work that makes an object for each character of a text. */
export function spendOnCharacters(count: number): void {
  spend(count * 4);
  allocate(count * COST.entry);
}

/** Refuses a string of this length, made or about to be. The engine itself charges for each function's result. */
export function checkTextLength(length: number): void {
  if (length > LIMITS.text) throw new LimitError(`a text passed the output limit of ${LIMITS.text / MIB} MiB`);
}

/** Call on entering each map or list of a value: it costs a step, and stops at a value that holds itself. */
export function checkNesting(depth: number): void {
  spend(1);
  if (depth > LIMITS.nesting)
    throw new LimitError(`a value holds itself, or passed the nesting limit of ${LIMITS.nesting} levels`);
}
