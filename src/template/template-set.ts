import { allocate, Budget, LimitError, LIMITS, spend } from '../go/budget.ts';
import { rejoinBytes } from '../go/bytes.ts';
import type { Value } from '../go/value.ts';
import type { Program } from './compile.ts';
import { Failure, type Source } from './failure.ts';
import { define } from './parse.ts';
import type { Runtime, TemplateHost } from './runtime.ts';
import { unitOfFile, unitOfText } from './unit.ts';

interface Template {
  program: Program;
  source: Source;
}

/** The templates of one render: one namespace of definitions, and one budget. */
export class TemplateSet {
  readonly #budget = new Budget();
  readonly #namespace: Namespace;

  constructor(host: TemplateHost = {}) {
    this.#namespace = new Namespace(host, undefined);
  }

  /** Parses a file. Its definitions replace earlier ones. Pass the same Buffer again and the parse is reused. */
  add(name: string, data: Buffer): void {
    this.#guarded(() => {
      const { text, main, definitions } = unitOfFile(name, data);
      const source = { name, text };
      const namesake = definitions.get(name);
      try {
        if (namesake) define(new Map([[name, main.tree]]), name, namesake.tree);
      } catch (error) {
        throw Failure.at(error, 0).leaving(source);
      }
      this.#namespace.define(name, main, source);
      definitions.forEach((program, defined) => this.#namespace.define(defined, program, source));
    });
  }

  /** The output of a file or a definition, with `<no value>` erased. It may hold raw bytes (see go/bytes.ts). */
  execute(name: string, data: Value): string {
    return this.#guarded(() => {
      const output = finish(this.#namespace.include(name, data));
      allocate(output.length);
      return output;
    });
  }

  #guarded<T>(work: () => T): T {
    try {
      return this.#budget.run(work);
    } catch (error) {
      throw Failure.at(error, 0).toError();
    }
  }
}

function finish(output: string): string {
  return rejoinBytes(output.replaceAll('<no value>', ''));
}

class Namespace implements Runtime {
  readonly host: TemplateHost;
  readonly #outer: Namespace | undefined;
  readonly #templates = new Map<string, Template>();
  #depth: number;

  constructor(host: TemplateHost, outer: Namespace | undefined) {
    this.host = host;
    this.#outer = outer;
    this.#depth = outer ? outer.#depth : 0;
  }

  define(name: string, program: Program, source: Source): void {
    if (!program.tree.isBlank || !this.#find(name)) this.#templates.set(name, { program, source });
  }

  #find(name: string): Template | undefined {
    return this.#templates.get(name) ?? (this.#outer && this.#outer.#find(name));
  }

  include(name: string, data: Value): string {
    const template = this.#find(name);
    if (!template) throw new Error(`no template named ${JSON.stringify(name.slice(0, 200))}`);
    return this.#run(template.program, template.source, data);
  }

  evaluate(text: string, data: Value): string {
    if (!text.includes('{{')) return finish(text);
    const { main, definitions } = unitOfText(text);
    const source = { name: undefined, text };
    const namespace = definitions.size > 0 ? new Namespace(this.host, this) : this;
    spend(definitions.size);
    definitions.forEach((program, name) => namespace.define(name, program, source));
    return finish(namespace.#run(main, source, data));
  }

  #run(program: Program, source: Source, data: Value): string {
    if (this.#depth >= LIMITS.calls)
      throw new LimitError(`templates call each other past the nesting limit of ${LIMITS.calls} levels`);
    this.#depth++;
    try {
      return program.run(this, data);
    } catch (error) {
      throw Failure.at(error, program.tree.at).leaving(source);
    } finally {
      this.#depth--;
    }
  }
}
