import { fromBytes, toBytes } from './bytes.ts';

/** A copy that is safe to keep. V8's substrings hold on to the whole text they were cut from. */
export function detached(text: string): string {
  return fromBytes(toBytes(text));
}

/** Remembers what was made from a text. Entries that go unused are dropped once the weights pass the capacity. */
export class TextCache<T> {
  readonly #capacity: number;
  #recent = new Map<string, T>();
  #older = new Map<string, T>();
  #weight = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get(text: string): T | undefined {
    return this.#recent.get(text) ?? this.#older.get(text);
  }

  /** Call it after each use, so that the entry counts as recent. */
  keep(text: string, value: T, weight: number): T {
    if (this.#recent.has(text) || weight > this.#capacity / 2) return value;
    this.#weight += weight;
    if (this.#weight > this.#capacity / 2) {
      this.#older = this.#recent;
      this.#recent = new Map();
      this.#weight = weight;
    }
    this.#recent.set(text, value);
    return value;
  }
}
