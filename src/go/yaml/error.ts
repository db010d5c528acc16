import { DavitError } from '../../base/error.ts';

/** Both count from 1. */
export interface Position {
  line: number;
  column: number;
}

/** A fault in YAML text. It never quotes the text, which may hold secrets. */
export class YamlError extends DavitError {
  /** What is wrong, without the place. */
  readonly problem: string;
  readonly line: number;
  readonly column: number;

  constructor(problem: string, { line, column }: Position, file: string | undefined) {
    super('invalid-yaml', `${file ? `${file}:${line}:${column}` : `line ${line}, column ${column}`}: ${problem}`);
    this.problem = problem;
    this.line = line;
    this.column = column;
  }
}
