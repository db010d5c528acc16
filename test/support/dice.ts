import { createHash } from 'node:crypto';

/**
 * Draws the choices of one revision of one object. Every option is built before it is chosen, so the nth draw is the
 * same choice in each revision, and a later revision repeats most of the first one's.
 */
export class Dice {
  readonly #seed: string;
  readonly #revision: number;
  /** Whether to make what Helm 3 installs and Helm 4 refuses: repeated list keys, unknown fields, nulls in a custom resource. */
  readonly isLax: boolean;
  #draws = 0;

  constructor(seed: string, revision: number, isLax: boolean) {
    this.#seed = seed;
    this.#revision = revision;
    this.isLax = isLax;
  }

  #draw(count: number, mayChange: boolean): number {
    const draw = this.#draws++;
    const bytes = (revision: number) => createHash('md5').update(`${this.#seed} ${draw} ${revision}`).digest();
    const isChanged = mayChange && bytes(this.#revision).readUInt8(0) < 80;
    return bytes(isChanged ? this.#revision : 1).readUInt16BE(1) % count;
  }

  readonly pick = <T extends unknown[]>(...options: T): T[number] => options[this.#draw(options.length, true)];
  /** For what cannot change. */
  readonly fixed = <T extends unknown[]>(...options: T): T[number] => options[this.#draw(options.length, false)];
  /** One of the options, or one of the two ways to say nothing. */
  readonly maybe = (...options: unknown[]) => this.pick(undefined, undefined, null, ...options, ...options);
  readonly lax = <T>(quirk: T) => (this.#draw(8, true) === 0 && this.isLax ? quirk : undefined);

  /** Some of the items, in any order. */
  readonly some = <T>(...items: (T | undefined)[]): T[] =>
    items
      .map((item) => ({ item, rank: this.#draw(5, true) }))
      .sort((a, b) => a.rank - b.rank)
      .flatMap(({ item, rank }) => (item === undefined || rank === 2 ? [] : [item]));

  readonly strings = () =>
    this.maybe(
      {},
      { a: this.pick('1', '2', '', null), 'b.io': this.pick('1', undefined), c: this.pick('3', undefined) },
    );
}
