import { UNBOUND, type Variable } from './syntax.ts';

/** The variables in reach while one tree is parsed. Each declaration gets a slot, so running needs no names. */
export class Scope {
  slots = 1;
  readonly #visible = new Map<string, Variable | undefined>().set('$', { name: '$', slot: 0 });
  readonly #shadowed: { name: string; variable: Variable | undefined }[] = [];

  find(name: string): Variable | undefined {
    return this.#visible.get(name);
  }

  declare(name: string): Variable {
    return this.#bind({ name, slot: this.slots++ });
  }

  /** Go's parser accepts some names that have no value when run, such as the second `$x` in `$x := $x`. */
  allow(name: string): Variable {
    return this.find(name) ?? this.#bind({ name, slot: UNBOUND });
  }

  mark(): number {
    return this.#shadowed.length;
  }

  /** Ends the declarations made since the mark, and returns their names. */
  release(mark: number): string[] {
    if (mark === this.#shadowed.length) return [];
    const ended = this.#shadowed.splice(mark).reverse();
    for (const { name, variable } of ended) this.#visible.set(name, variable);
    return ended.map(({ name }) => name);
  }

  #bind(variable: Variable): Variable {
    this.#shadowed.push({ name: variable.name, variable: this.find(variable.name) });
    this.#visible.set(variable.name, variable);
    return variable;
  }
}
