import type { GoFunction } from '../go/function.ts';

// The tree that parse.ts builds. `at` is an offset into the text; lines and columns are worked out only on failure.

/** The slot of a variable that the parser accepts, but that has no value when the template runs. */
export const UNBOUND = -1;

/** Like a Go constant, a number has no type until it meets a parameter. */
export interface NumberLiteral {
  /** Set if the number is whole. */
  whole: bigint | undefined;
  float: number;
  /** The type it takes where any will do. */
  natural: 'int' | 'float64' | 'complex128';
}

export interface Variable {
  name: string;
  slot: number;
}

export type Term =
  | { kind: 'constant'; at: number; value: string | boolean | null }
  | { kind: 'number'; at: number; value: NumberLiteral }
  | { kind: 'dot'; at: number }
  | { kind: 'variable'; at: number; variable: Variable }
  /** A receiver of undefined is the dot. The chain is as written, `.a.b`: most are never run, so never split. */
  | { kind: 'fields'; at: number; receiver: Term | undefined; chain: string }
  | { kind: 'function'; at: number; name: string; definition: GoFunction }
  | { kind: 'group'; at: number; pipeline: Pipeline };

/** What to evaluate, followed by its arguments. */
export type Command = [Term, ...Term[]];

export interface Pipeline {
  at: number;
  /** The variables that it declares or assigns. */
  targets: readonly Variable[];
  commands: Command[];
}

export interface Block {
  /** A string is literal text. */
  statements: (string | Statement)[];
  /** The count of statements and terms, leaving out those of inner blocks. */
  steps: number;
}

export interface Branch {
  test: Pipeline;
  body: Block;
}

export type Statement =
  | { kind: 'action'; pipeline: Pipeline }
  | { kind: 'if' | 'with' | 'range'; branches: [Branch, ...Branch[]]; otherwise: Block | undefined }
  | { kind: 'template'; at: number; name: string; argument: Pipeline | undefined }
  | { kind: 'break' | 'continue' };

/** The text of a file outside its definitions, or the body of one definition. */
export interface Tree {
  at: number;
  body: Block;
  /** How many variables it has. Slot 0 is `$`. */
  slots: number;
  /** Only white space: it does not replace an earlier definition. */
  isBlank: boolean;
}

export interface ParsedText {
  main: Tree;
  definitions: Map<string, Tree>;
  /** Roughly the memory that it takes once compiled. */
  bytes: number;
}
