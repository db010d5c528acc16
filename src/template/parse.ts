import { allocate, LIMITS, spend } from '../go/budget.ts';
import type { GoFunction } from '../go/function.ts';
import { trimSpace } from '../go/unicode.ts';
import { Failure, parseFailure, tooDeep } from './failure.ts';
import { CLOSE, isDigit, Scanner } from './scanner.ts';
import { Scope } from './scope.ts';
import type { Block, Branch, Command, ParsedText, Pipeline, Statement, Term, Tree, Variable } from './syntax.ts';

/** Parses Go's template language. Throws a `Failure`. */
export function parse(text: string, functions: ReadonlyMap<string, GoFunction>): ParsedText {
  return new Parser(text, functions).parse();
}

/** Adds a tree under a name. Two of one name clash, unless one is blank. */
export function define(definitions: Map<string, Tree>, name: string, tree: Tree): void {
  if (definitions.get(name)?.isBlank !== false) definitions.set(name, tree);
  else if (!tree.isBlank) throw parseFailure(`"${name}" is defined twice in one file`, tree.at);
}

/** The memory that a statement or term takes, once parsed and compiled. */
const NODE_BYTES = 300;
const BATCH = 256;
const NO_TARGETS: readonly Variable[] = [];

const QUOTE = 0x22;
const DOLLAR = 0x24;
const APOSTROPHE = 0x27;
const OPEN = 0x28;
const SHUT = 0x29;
const PLUS = 0x2b;
const COMMA = 0x2c;
const MINUS = 0x2d;
const DOT = 0x2e;
const BACKQUOTE = 0x60;
const PIPE = 0x7c;

/** The variables before `:=`, or before `=` if it `assigns`. */
interface Declarations {
  names: string[];
  assigns: boolean;
}

// Members are `private`, not `#`, whose checks slow down code that V8 has not yet optimised.
class Parser extends Scanner {
  private readonly functions: ReadonlyMap<string, GoFunction>;
  private readonly definitions = new Map<string, Tree>();
  private scope = new Scope();
  private loops = 0;
  private depth = 0;
  private steps = 0;
  private nodes = 0;
  /** What ended the block that was read last, and where. */
  private ending: 'end' | 'else' | 'text' = 'text';
  private endingAt = 0;

  constructor(text: string, functions: ReadonlyMap<string, GoFunction>) {
    super(text);
    this.functions = functions;
  }

  parse(): ParsedText {
    try {
      const main = this.tree(0);
      if (this.ending !== 'text') this.fail(`unexpected {{${this.ending}}}`, this.endingAt);
      return { main, definitions: this.definitions, bytes: this.text.length * 2 + this.nodes * NODE_BYTES };
    } catch (error) {
      throw Failure.at(error, this.at);
    }
  }

  private tree(at: number): Tree {
    const outerScope = this.scope;
    const outerLoops = this.loops;
    this.scope = new Scope();
    this.loops = 0;
    const body = this.block();
    const { slots } = this.scope;
    this.scope = outerScope;
    this.loops = outerLoops;
    return { at, body, slots, isBlank: body.statements.every((part) => typeof part === 'string' && !trimSpace(part)) };
  }

  private descend(): void {
    if (++this.depth > LIMITS.nesting) throw tooDeep(this.at);
  }

  /** Nodes are paid for in batches, which keeps calls out of the parser's inner loop. */
  private pay(nodes: number): void {
    this.nodes += nodes;
    allocate(nodes * NODE_BYTES);
    spend(nodes * 4);
  }

  private block(): Block {
    this.descend();
    const outerSteps = this.steps;
    this.steps = 1;
    const statements: Block['statements'] = [];
    for (;;) {
      const text = this.readText();
      if (text !== '') statements.push(text);
      if (++this.steps % BATCH === 0) this.pay(BATCH);
      const at = this.at;
      if (at >= this.text.length) {
        this.ending = 'text';
        break;
      }
      if (!this.open()) continue;
      const keyword = this.readKeyword();
      if (keyword === 'end' || keyword === 'else') {
        if (keyword === 'end') this.close('in {{end}}');
        this.ending = keyword;
        this.endingAt = at;
        break;
      }
      if (keyword === 'define') this.define(at);
      else statements.push(this.statement(keyword, at));
    }
    const block = { statements, steps: this.steps };
    this.pay(this.steps % BATCH);
    this.steps = outerSteps;
    this.depth--;
    return block;
  }

  private statement(keyword: string | undefined, at: number): Statement {
    switch (keyword) {
      case 'if':
      case 'with':
      case 'range':
        return this.control(keyword, at);
      case 'template': {
        const name = this.templateName();
        const argument = this.skipSpace() === CLOSE ? undefined : this.pipeline('template');
        this.close('in {{template}}');
        return { kind: 'template', at, name, argument };
      }
      case 'block': {
        const name = this.templateName();
        const argument = this.closedPipeline('block');
        this.definition(name, 'block', at);
        return { kind: 'template', at, name, argument };
      }
      case 'break':
      case 'continue':
        this.close(`in {{${keyword}}}`);
        if (this.loops === 0) this.fail(`{{${keyword}}} outside {{range}}`, at);
        return { kind: keyword };
      default:
        return { kind: 'action', pipeline: this.closedPipeline('command') };
    }
  }

  private templateName(): string {
    const code = this.skipSpace();
    if (code !== QUOTE && code !== BACKQUOTE) this.unexpected('where a quoted template name belongs');
    return this.readString();
  }

  private define(at: number): void {
    if (this.depth > 1) this.fail('{{define}} cannot stand inside another block; is an {{end}} missing?', at);
    const name = this.templateName();
    this.close('in {{define}}');
    this.definition(name, 'define', at);
  }

  private definition(name: string, keyword: string, at: number): void {
    const tree = this.tree(at);
    this.expectEnd(keyword, at);
    define(this.definitions, name, tree);
  }

  private expectEnd(keyword: string, at: number): void {
    if (this.ending === 'text') this.fail(`this {{${keyword}}} has no {{end}}`, at);
    if (this.ending === 'else') this.fail('unexpected {{else}}', this.endingAt);
  }

  private control(kind: 'if' | 'with' | 'range', at: number): Statement {
    const mark = this.scope.mark();
    const branches: [Branch, ...Branch[]] = [this.branch(kind)];
    let otherwise: Block | undefined;
    while (this.ending === 'else' && otherwise === undefined) {
      const keyword = this.readKeyword();
      if (keyword === kind && kind !== 'range') {
        branches.push(this.branch(kind));
      } else {
        if (keyword !== undefined) this.fail(`{{else ${keyword}}} cannot follow {{${kind}}}`, this.endingAt);
        this.close('in {{else}}');
        otherwise = this.block();
      }
    }
    this.expectEnd(kind, at);
    this.scope.release(mark);
    return { kind, branches, otherwise };
  }

  private branch(kind: string): Branch {
    const test = this.closedPipeline(kind);
    const mark = this.scope.mark();
    if (kind === 'range') this.loops++;
    const body = this.block();
    if (kind === 'range') this.loops--;
    if (this.ending === 'else') for (const name of this.scope.release(mark)) this.scope.allow(name);
    return { test, body };
  }

  private closedPipeline(context: string): Pipeline {
    const pipeline = this.pipeline(context);
    this.close('in an action');
    return pipeline;
  }

  private pipeline(context: string): Pipeline {
    let next = this.skipSpace();
    const at = this.at;
    const declared = next === DOLLAR ? this.declarations(context) : undefined;
    if (declared) next = this.skipSpace();
    if (next === CLOSE || next === SHUT) this.fail(`missing value for ${context}`, at);
    // A list that starts empty takes room for 17 items at its first push, and most pipelines have one command.
    const first: Command = [this.operand(next)];
    const commands = [first];
    next = this.arguments(first);
    while (next !== CLOSE && next !== SHUT) {
      const command: Command = [this.operand(next)];
      const { kind, at: commandAt } = command[0];
      if (kind === 'constant' || kind === 'number' || kind === 'dot')
        this.fail('only a function or a method can follow "|"', commandAt);
      if (commands.push(command) > LIMITS.nesting) throw tooDeep(commandAt);
      next = this.arguments(command);
    }
    return { at, targets: declared ? this.bind(declared) : NO_TARGETS, commands };
  }

  /** Reads up to the next command or the end of the pipeline, and returns what stands there. */
  private arguments(command: Command): number {
    for (;;) {
      const operandEnd = this.at;
      const next = this.skipSpace();
      if (next === CLOSE || next === SHUT) return next;
      if (next === PIPE) {
        this.at++;
        return this.skipSpace();
      }
      if (this.at === operandEnd) this.unexpected('after an operand');
      command.push(this.operand(next));
    }
  }

  private declarations(context: string): Declarations {
    const names: string[] = [];
    for (;;) {
      const start = this.at;
      const name = this.readName();
      const isListed = this.skipSpace() === COMMA && this.take(',');
      const assigns = !isListed && this.take('=');
      if (!isListed && !assigns && !this.take(':=')) {
        this.at = start;
        return { names, assigns };
      }
      names.push(name);
      this.scope.allow(name);
      if (!isListed) return { names, assigns };
      if (context !== 'range' || names.length > 1) this.fail(`too many declarations in ${context}`, start);
      if (this.skipSpace() !== DOLLAR) this.unexpected('where a second variable belongs');
    }
  }

  private bind({ names, assigns }: Declarations): Variable[] {
    return names.map((name) => (assigns ? this.scope.allow(name) : this.scope.declare(name)));
  }

  /** `first` is the code of its first character. */
  private operand(first: number): Term {
    if (++this.steps % BATCH === 0) this.pay(BATCH);
    const at = this.at;
    if (first === QUOTE || first === BACKQUOTE) return { kind: 'constant', at, value: this.readString() };
    if (first === DOT) {
      const chain = this.readFields();
      if (chain) return { kind: 'fields', at, receiver: undefined, chain };
      if (isDigit(this.peek(1))) return { kind: 'number', at, value: this.readNumber() };
      this.at++;
      return { kind: 'dot', at };
    }
    if (first === APOSTROPHE) return { kind: 'number', at, value: this.readCharacter() };
    if (first === PLUS || first === MINUS || isDigit(first)) return { kind: 'number', at, value: this.readNumber() };
    const term = first === OPEN ? this.group() : this.named();
    const chain = term.kind !== 'constant' && this.peek() === DOT ? this.readFields() : undefined;
    return chain ? { kind: 'fields', at, receiver: term, chain } : term;
  }

  private group(): Term {
    const at = this.at++;
    this.descend();
    const pipeline = this.pipeline('parenthesized pipeline');
    if (!this.take(')')) this.fail('unclosed left parenthesis', at);
    this.depth--;
    return { kind: 'group', at, pipeline };
  }

  private named(): Term {
    const at = this.at;
    const name = this.readName();
    if (name.charCodeAt(0) === DOLLAR)
      return { kind: 'variable', at, variable: this.scope.find(name) ?? this.fail(`undefined variable ${name}`, at) };
    const definition = this.functions.get(name);
    if (definition) return { kind: 'function', at, name, definition };
    if (name === 'true' || name === 'false') return { kind: 'constant', at, value: name === 'true' };
    if (name === 'nil') return { kind: 'constant', at, value: null };
    if (name === '') this.unexpected('where a value belongs');
    this.at = at;
    this.fail(this.readKeyword() ? `unexpected keyword "${name}"` : `function "${name}" not defined`, at);
  }
}
