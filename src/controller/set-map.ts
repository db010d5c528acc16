/** Sets by key. A key is dropped with its last member, so nothing is kept for what is gone. */
export class SetMap<T> {
  readonly #sets = new Map<string, Set<T>>();

  get isEmpty(): boolean {
    return this.#sets.size === 0;
  }

  get(key: string): T[] {
    return [...(this.#sets.get(key) ?? [])];
  }

  all(): T[] {
    return [...this.#sets.values()].flatMap((members) => [...members]);
  }

  has(key: string, member: T): boolean {
    return this.#sets.get(key)?.has(member) ?? false;
  }

  add(key: string, member: T): void {
    this.#sets.set(key, (this.#sets.get(key) ?? new Set<T>()).add(member));
  }

  delete(key: string, member: T): void {
    const members = this.#sets.get(key);
    if (members?.delete(member) && members.size === 0) this.#sets.delete(key);
  }
}
