import { DavitError } from '../../base/error.ts';

/** Both count from 1. */
export interface Position {
  line: number;
  column: number;
}

/** A fault in YAML text. Its message never quotes the text, which may hold secrets. */
export class YamlError extends DavitError {
  /** What is wrong, without the place. */
  readonly problem: string;
  readonly line: number;
  readonly column: number;
  // Private, so that logging the error leaves it out: Go's wording may quote the text.
  readonly #goText: string | undefined;

  constructor(problem: string, { line, column }: Position, file: string | undefined, goText?: string) {
    const place = file ? `${file}:${line}:${column}` : `line ${line}, column ${column}`;
    super('invalid-yaml', `${place}: ${problem}`);
    this.problem = problem;
    this.line = line;
    this.column = column;
    this.#goText = goText;
  }

  /** What `fromYaml` hands to the template. Undefined for a rule of ours that Helm does not have. */
  goText(): string | undefined {
    return this.#goText;
  }
}

export function positionAt(text: string, offset: number): Position {
  let line = 1;
  let lineStart = 0;
  for (let end = text.indexOf('\n'); end >= 0 && end < offset; end = text.indexOf('\n', end + 1)) {
    line++;
    lineStart = end + 1;
  }
  return { line, column: offset - lineStart + 1 };
}
