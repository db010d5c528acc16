import { allocate, checkTextLength, spend } from '../go/budget.ts';
import { show } from '../go/fmt-value.ts';
import {
  int,
  Integer,
  isNil,
  isTrue,
  itemsOf,
  methodOf,
  sortedKeys,
  Struct,
  typeName,
  type Value,
} from '../go/value.ts';
import { compilePipeline } from './expression.ts';
import { Failure } from './failure.ts';
import type { Evaluate, Frame, Runtime } from './runtime.ts';
import type { Block, Branch, Pipeline, Statement, Tree } from './syntax.ts';

/** A statement writes to the frame's output, and says if it leaves a loop's turn early. */
type Run = Evaluate<'break' | 'continue' | undefined>;

/** What appending one piece to a string takes. */
const PIECE_BYTES = 32;

/** A block that becomes closures when it first runs, so that branches never taken cost only their parse. */
class Body {
  readonly #block: Block;
  #parts: (string | Run)[] | undefined;

  constructor(block: Block) {
    this.#block = block;
  }

  run(frame: Frame, dot: Value): ReturnType<Run> {
    this.#parts ??= this.#block.statements.map(compileStatement);
    const parts = this.#parts;
    spend(this.#block.steps);
    allocate(parts.length * PIECE_BYTES);
    checkTextLength(frame.output.length);
    for (let index = 0; index < parts.length; index++) {
      const part = parts[index] as string | Run;
      if (typeof part === 'string') {
        frame.output += part;
      } else {
        const signal = part(frame, dot);
        if (signal !== undefined) return signal;
      }
    }
    return undefined;
  }
}

/** A tree, ready to run. It holds nothing of any one render. */
export class Program {
  readonly tree: Tree;
  readonly #body: Body;

  constructor(tree: Tree) {
    this.tree = tree;
    this.#body = new Body(tree.body);
  }

  run(runtime: Runtime, data: Value): string {
    const dot = data ?? undefined;
    const variables: Value[] = [dot];
    // A frame lasts only for its call, but deep recursion keeps many at once.
    if (this.tree.slots > 64) allocate(this.tree.slots * 8);
    variables.length = this.tree.slots;
    const frame: Frame = { runtime, variables, output: '' };
    this.#body.run(frame, dot);
    checkTextLength(frame.output.length);
    return frame.output;
  }
}

function compileStatement(statement: string | Statement): string | Run {
  if (typeof statement === 'string') return statement;
  switch (statement.kind) {
    case 'action':
      return compileAction(statement.pipeline);
    case 'if':
    case 'with':
      return compileChoice(statement.branches, statement.otherwise, statement.kind === 'with');
    case 'range':
      return compileRange(statement.branches[0], statement.otherwise);
    case 'template': {
      const { name, at } = statement;
      const argument = statement.argument && compilePipeline(statement.argument);
      return compileOutput((frame, dot) => frame.runtime.include(name, argument?.(frame, dot)), at);
    }
    case 'break':
    case 'continue':
      return () => statement.kind;
  }
}

function compileAction(pipeline: Pipeline): Run {
  const evaluate = compilePipeline(pipeline);
  if (pipeline.targets.length === 0) return compileOutput(evaluate, pipeline.at);
  return (frame, dot) => void evaluate(frame, dot);
}

function compileOutput(evaluate: Evaluate, at: number): Run {
  return (frame, dot) => {
    try {
      const value = evaluate(frame, dot);
      frame.output += typeof value === 'string' ? value : printed(value);
      checkTextLength(frame.output.length);
    } catch (error) {
      throw Failure.at(error, at);
    }
    return undefined;
  };
}

function printed(value: Value): string {
  if (value === undefined) return '<no value>';
  if (!(value instanceof Struct)) return show(value);
  // An action follows a pointer before it prints, so there is no & in front.
  return (methodOf(value, 'String')?.body.call(value) as string | undefined) ?? show(value).replace(/^&/, '');
}

function compileChoice(branches: Branch[], otherwise: Block | undefined, setsDot: boolean): Run {
  const tests = branches.map(({ test }) => compilePipeline(test));
  const bodies = branches.map(({ body }) => new Body(body));
  const fallback = otherwise && new Body(otherwise);
  return (frame, dot) => {
    for (let index = 0; index < tests.length; index++) {
      const value = (tests[index] as Evaluate)(frame, dot);
      if (isTrue(value)) return (bodies[index] as Body).run(frame, setsDot ? value : dot);
    }
    return fallback?.run(frame, dot);
  };
}

/** What `range` walks over. A map's entries are those it had when the loop began. */
interface Sequence {
  length: number;
  key(index: number): Value;
  item(index: number): Value;
}

function sequenceOf(value: Value, wantsKeys: boolean): Sequence {
  if (value instanceof Map) {
    const keys = sortedKeys(value);
    const items = keys.map((key) => value.get(key));
    return { length: keys.length, key: (index) => keys[index], item: (index) => items[index] };
  }
  const items = isNil(value) ? [] : itemsOf(value);
  if (items) return { length: items.length, key: int, item: (index) => items[index] };
  if (typeof value !== 'bigint' && !(value instanceof Integer))
    throw new Error(`range can't iterate over a ${typeName(value)}`);
  if (wantsKeys) throw new Error('range over a number takes only one variable');
  if (typeof value === 'bigint') return { length: Number(value), key: int, item: BigInt };
  return { length: Number(value.value), key: int, item: (index) => new Integer(value.type, BigInt(index)) };
}

function compileRange({ test, body }: Branch, otherwise: Block | undefined): Run {
  const evaluate = compilePipeline(test);
  const turn = new Body(body);
  const fallback = otherwise && new Body(otherwise);
  const itemSlot = test.targets.at(-1)?.slot;
  const keySlot = test.targets.at(-2)?.slot;
  return (frame, dot) => {
    try {
      const sequence = sequenceOf(evaluate(frame, dot), keySlot !== undefined);
      // In Go, a break in the else part ends only this loop, though a continue reaches the one around it.
      if (sequence.length <= 0) return fallback?.run(frame, dot) === 'continue' ? 'continue' : undefined;
      for (let index = 0; index < sequence.length; index++) {
        const item = sequence.item(index);
        if (keySlot !== undefined) frame.variables[keySlot] = sequence.key(index);
        if (itemSlot !== undefined) frame.variables[itemSlot] = item;
        if (turn.run(frame, item) === 'break') break;
      }
      return undefined;
    } catch (error) {
      throw Failure.at(error, test.at);
    }
  };
}
