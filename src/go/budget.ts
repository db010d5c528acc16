import { DavitError } from '../base/error.ts';

const MIB = 1024 * 1024;

/** What one render may use. Work is counted, not timed, so a chart gets the same answer on every machine. */
export const LIMITS = {
  /** A step is about one action, call or turn of a loop. */
  steps: 40_000_000,
  /** Bytes of all strings, lists and maps made, whether or not they are kept. */
  memory: 384 * MIB,
  /** The length of one string, which includes the output of one template. */
  text: 64 * MIB,
  /** Levels of maps and lists in a value, and of blocks and parentheses in a template. */
  nesting: 500,
} as const;

/** Bytes to `allocate` for the parts of a collection. */
export const COST = { collection: 128, item: 8, boxedItem: 72, entry: 48 } as const;

/** A limit was reached. Functions that swallow errors, such as `toYaml`, must let this one through. */
export class LimitError extends DavitError {
  constructor(message: string) {
    super('chart-limit', message);
  }
}

// Rendering is synchronous, so one meter serves whichever render is running. Outside of one, nothing is counted.
const left = { steps: Number.POSITIVE_INFINITY, memory: Number.POSITIVE_INFINITY };

/** The allowance of one render. Charges made while `run` is active come out of it. */
export class Budget {
  #left: typeof left = { steps: LIMITS.steps, memory: LIMITS.memory };

  run<T>(work: () => T): T {
    const outer = { ...left };
    Object.assign(left, this.#left);
    try {
      return work();
    } finally {
      this.#left = { ...left };
      Object.assign(left, outer);
    }
  }
}

export function spend(steps: number): void {
  left.steps -= steps;
  if (left.steps < 0) throw new LimitError(`the render passed the limit of ${LIMITS.steps / 1e6} million steps`);
}

/** Charges for memory. Call it before making anything large. */
export function allocate(bytes: number): void {
  left.memory -= bytes;
  if (left.memory < 0) throw new LimitError(`the render passed the memory limit of ${LIMITS.memory / MIB} MiB`);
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
