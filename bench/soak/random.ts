import { createHash } from 'node:crypto';

/** The same seed gives the same choices. */
export class Random {
  readonly #seed: string;
  #drawn = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  /** From 0 up to, but not including, 1. */
  share(): number {
    return (
      createHash('sha256')
        .update(`${this.#seed} ${this.#drawn++}`)
        .digest()
        .readUInt32BE() /
      2 ** 32
    );
  }

  pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.share() * choices.length)] as T;
  }

  weighted<Name extends string>(weights: Record<Name, number>): Name {
    const entries = Object.entries<number>(weights);
    return this.pick(entries.flatMap(([name, weight]) => Array<Name>(weight).fill(name as Name)));
  }
}
