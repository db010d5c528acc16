import { allocate, LIMITS, spend } from '../go/budget.ts';
import type { GoFunction } from '../go/function.ts';
import { trimSpace } from '../go/unicode.ts';
import { Failure } from './failure.ts';
import { isDigit, Scanner } from './scanner.ts';
import { Scope } from './scope.ts';
import type { Block, Branch, Command, ParsedText, Pipeline, Statement, Term, Tree, Variable } from './syntax.ts';

/** Parses Go's template language. Throws a `Failure`. */
export function parse(text: string, functions: ReadonlyMap<string, GoFunction>): ParsedText {
  return new Parser(text, functions).parse();
}

/** Adds a tree under a name. Two of one name clash, unless one is blank. */
export function define(definitions: Map<string, Tree>, name: string, tree: Tree): void {
  if (definitions.get(name)?.isBlank !== false) definitions.set(name, tree);
  else if (!tree.isBlank) throw new Failure('template-parse', `"${name}" is defined twice in one file`, tree.at);
}

/** The memory that a statement or term takes, once parsed and compiled. */
const NODE_BYTES = 300;
const NO_TARGETS: readonly Variable[] = [];
const KEYWORDS = new Set(['block', 'break', 'continue', 'define', 'else', 'end', 'if', 'range', 'template', 'with']);

class Parser extends Scanner {
  readonly #functions: ReadonlyMap<string, GoFunction>;
  readonly #definitions = new Map<string, Tree>();
  #scope = new Scope();
  #loops = 0;
  #depth = 0;
  #steps = 0;
  /** What ended the block that was read last, and where. */
  #ending: 'end' | 'else' | 'text' = 'text';
  #endingAt = 0;

  constructor(text: string, functions: ReadonlyMap<string, GoFunction>) {
    super(text);
    this.#functions = functions;
  }

  parse(): ParsedText {
    try {
      const main = this.#tree(0);
      if (this.#ending !== 'text') this.fail(`unexpected {{${this.#ending}}}`, this.#endingAt);
      return { main, definitions: this.#definitions };
    } catch (error) {
      throw Failure.at(error, this.at);
    }
  }

  #tree(at: number): Tree {
    const [outerScope, outerLoops] = [this.#scope, this.#loops];
    this.#scope = new Scope();
    this.#loops = 0;
    const body = this.#block();
    const { slots } = this.#scope;
    this.#scope = outerScope;
    this.#loops = outerLoops;
    return { at, body, slots, isBlank: body.statements.every((part) => typeof part === 'string' && !trimSpace(part)) };
  }

  #descend(): void {
    if (++this.#depth > LIMITS.nesting) throw this.#tooDeep();
  }

  #tooDeep(): Failure {
    return new Failure('chart-limit', `the template passed the nesting limit of ${LIMITS.nesting} levels`, this.at);
  }

  #countNode(): void {
    if (++this.#steps % 64 > 0) return;
    allocate(64 * NODE_BYTES);
    spend(64 * 4);
  }

  #block(): Block {
    this.#descend();
    allocate(4 * NODE_BYTES);
    const outerSteps = this.#steps;
    this.#steps = 1;
    const statements: Block['statements'] = [];
    for (;;) {
      const text = this.readText();
      if (text !== '') statements.push(text);
      this.#countNode();
      const at = this.at;
      if (at >= this.text.length) {
        this.#ending = 'text';
        break;
      }
      if (!this.open()) continue;
      const keyword = this.#keyword();
      if (keyword === 'end' || keyword === 'else') {
        if (keyword === 'end') this.close('in {{end}}');
        this.#ending = keyword;
        this.#endingAt = at;
        break;
      }
      if (keyword === 'define') this.#define(at);
      else statements.push(this.#statement(keyword, at));
    }
    const block = { statements, steps: this.#steps };
    this.#steps = outerSteps;
    this.#depth--;
    return block;
  }

  /** Reads the next word if it is a keyword. */
  #keyword(): string | undefined {
    this.skipSpace();
    const start = this.at;
    const word = this.peek() > 0x60 ? this.readWord() : '';
    if (KEYWORDS.has(word)) {
      this.endName();
      return word;
    }
    this.at = start;
    return undefined;
  }

  #statement(keyword: string | undefined, at: number): Statement {
    switch (keyword) {
      case 'if':
      case 'with':
      case 'range':
        return this.#control(keyword, at);
      case 'template': {
        const name = this.#templateName();
        this.skipSpace();
        const argument = this.atClose() ? undefined : this.#pipeline('template');
        this.close('in {{template}}');
        return { kind: 'template', at, name, argument };
      }
      case 'block': {
        const name = this.#templateName();
        const argument = this.#closedPipeline('block');
        this.#definition(name, 'block', at);
        return { kind: 'template', at, name, argument };
      }
      case 'break':
      case 'continue':
        this.close(`in {{${keyword}}}`);
        if (this.#loops === 0) this.fail(`{{${keyword}}} outside {{range}}`, at);
        return { kind: keyword };
      default:
        return { kind: 'action', pipeline: this.#closedPipeline('command') };
    }
  }

  #templateName(): string {
    this.skipSpace();
    if (this.peek() !== 0x22 && this.peek() !== 0x60) this.unexpected('where a quoted template name belongs');
    return this.readString();
  }

  #define(at: number): void {
    if (this.#depth > 1) this.fail('{{define}} cannot stand inside another block; is an {{end}} missing?', at);
    const name = this.#templateName();
    this.close('in {{define}}');
    this.#definition(name, 'define', at);
  }

  #definition(name: string, keyword: string, at: number): void {
    const tree = this.#tree(at);
    this.#expectEnd(keyword, at);
    define(this.#definitions, name, tree);
  }

  #expectEnd(keyword: string, at: number): void {
    if (this.#ending === 'text') this.fail(`this {{${keyword}}} has no {{end}}`, at);
    if (this.#ending === 'else') this.fail('unexpected {{else}}', this.#endingAt);
  }

  #control(kind: 'if' | 'with' | 'range', at: number): Statement {
    const mark = this.#scope.mark();
    const branches: [Branch, ...Branch[]] = [this.#branch(kind)];
    let otherwise: Block | undefined;
    while (this.#ending === 'else' && otherwise === undefined) {
      const keyword = this.#keyword();
      if (keyword === kind && kind !== 'range') {
        branches.push(this.#branch(kind));
      } else {
        if (keyword !== undefined) this.fail(`{{else ${keyword}}} cannot follow {{${kind}}}`, this.#endingAt);
        this.close('in {{else}}');
        otherwise = this.#block();
      }
    }
    this.#expectEnd(kind, at);
    this.#scope.release(mark);
    return { kind, branches, otherwise };
  }

  #branch(kind: string): Branch {
    const test = this.#closedPipeline(kind);
    const mark = this.#scope.mark();
    if (kind === 'range') this.#loops++;
    const body = this.#block();
    if (kind === 'range') this.#loops--;
    if (this.#ending === 'else') for (const name of this.#scope.release(mark)) this.#scope.allow(name);
    return { test, body };
  }

  #closedPipeline(context: string): Pipeline {
    const pipeline = this.#pipeline(context);
    this.close('in an action');
    return pipeline;
  }

  #pipeline(context: string): Pipeline {
    this.skipSpace();
    const at = this.at;
    const declared = this.peek() === 0x24 ? this.#declarations(context) : undefined;
    const commands: Command[] = [];
    do {
      this.skipSpace();
      if (this.#atPipelineEnd()) break;
      const command = this.#command();
      const { kind } = command[0];
      if (commands.length > 0 && (kind === 'constant' || kind === 'number' || kind === 'dot'))
        this.fail('only a function or a method can follow "|"', command[0].at);
      if (commands.push(command) > LIMITS.nesting) throw this.#tooDeep();
    } while (this.take('|'));
    if (commands.length === 0) this.fail(`missing value for ${context}`, at);
    const targets = declared?.names.map((name) =>
      declared.assigns ? this.#scope.allow(name) : this.#scope.declare(name),
    );
    return { at, targets: targets ?? NO_TARGETS, commands };
  }

  #atPipelineEnd(): boolean {
    return this.peek() === 0x29 || this.atClose();
  }

  #declarations(context: string): { names: string[]; assigns: boolean } {
    const names: string[] = [];
    while (this.peek() === 0x24) {
      const start = this.at;
      const name = this.#variableName();
      this.skipSpace();
      const operator = [':=', '=', ','].find((candidate) => this.take(candidate));
      if (operator === undefined) {
        this.at = start;
        break;
      }
      names.push(name);
      this.#scope.allow(name);
      if (operator !== ',') return { names, assigns: operator === '=' };
      if (context !== 'range' || names.length > 1) this.fail(`too many declarations in ${context}`, start);
      this.skipSpace();
      if (this.peek() !== 0x24) this.unexpected('where a second variable belongs');
    }
    return { names, assigns: false };
  }

  #variableName(): string {
    this.at++;
    const name = `$${this.readWord()}`;
    this.endName();
    return name;
  }

  #command(): Command {
    const command: Command = [this.#operand()];
    for (;;) {
      const spaced = this.skipSpace();
      if (this.peek() === 0x7c || this.#atPipelineEnd()) return command;
      if (!spaced) this.unexpected('after an operand');
      command.push(this.#operand());
    }
  }

  #fields(): string[] | undefined {
    const names = this.readFields();
    if (names && names.length > LIMITS.nesting) throw this.#tooDeep();
    return names;
  }

  #operand(): Term {
    this.#countNode();
    const at = this.at;
    const fields = this.#fields();
    if (fields) return { kind: 'fields', at, receiver: undefined, names: fields };
    const term = this.#term();
    const takesFields = term.kind === 'variable' || term.kind === 'group' || term.kind === 'function';
    const names = takesFields ? this.#fields() : undefined;
    return names ? { kind: 'fields', at, receiver: term, names } : term;
  }

  #term(): Term {
    const at = this.at;
    const code = this.peek();
    if (code === 0x22 || code === 0x60) return { kind: 'constant', at, value: this.readString() };
    if (code === 0x2e && !isDigit(this.peek(1))) {
      this.at++;
      return { kind: 'dot', at };
    }
    if (code === 0x24) {
      const name = this.#variableName();
      return { kind: 'variable', at, variable: this.#scope.find(name) ?? this.fail(`undefined variable ${name}`, at) };
    }
    if (code === 0x28) return this.#group();
    if (code === 0x27) return { kind: 'number', at, value: this.readCharacter() };
    if (isDigit(code) || code === 0x2e || code === 0x2b || code === 0x2d)
      return { kind: 'number', at, value: this.readNumber() };
    return this.#word();
  }

  #group(): Term {
    const at = this.at++;
    this.#descend();
    const pipeline = this.#pipeline('parenthesized pipeline');
    if (!this.take(')')) this.fail('unclosed left parenthesis', at);
    this.#depth--;
    return { kind: 'group', at, pipeline };
  }

  #word(): Term {
    const at = this.at;
    const name = this.readWord();
    if (name === '') this.unexpected('where a value belongs');
    this.endName();
    const definition = this.#functions.get(name);
    if (definition) return { kind: 'function', at, name, definition };
    if (name === 'true' || name === 'false') return { kind: 'constant', at, value: name === 'true' };
    if (name === 'nil') return { kind: 'constant', at, value: null };
    this.fail(KEYWORDS.has(name) ? `unexpected keyword "${name}"` : `function "${name}" not defined`, at);
  }
}
