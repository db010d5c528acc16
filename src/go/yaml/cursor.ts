import { positionAt, YamlError } from './error.ts';
import { prepareText, type YamlSource } from './source.ts';

export const END = 0;
export const TAB = 9;
export const NEWLINE = 10;
export const SPACE = 32;
export const BANG = 33;
export const DOUBLE_QUOTE = 34;
export const HASH = 35;
export const PERCENT = 37;
export const AMPERSAND = 38;
export const SINGLE_QUOTE = 39;
export const STAR = 42;
export const COMMA = 44;
export const DASH = 45;
export const DOT = 46;
export const COLON = 58;
export const GREATER = 62;
export const QUESTION = 63;
export const OPEN_BRACKET = 91;
export const CLOSE_BRACKET = 93;
export const OPEN_BRACE = 123;
export const PIPE = 124;
export const CLOSE_BRACE = 125;

/** A key without `?` must end this near to its start. */
export const LONGEST_IMPLICIT_KEY = 1024;

/** What copying from a web page leaves in a text. The parser trips over it, often some lines later. */
const LEFTOVERS: [pattern: RegExp, cause: string][] = [
  [/^ *(?:-|(?:- )?[\w./-]+:)?\xa0/m, 'has a no-break space (U+00A0) in place of a space'],
  [/^```/m, 'is a Markdown fence, which has to go'],
  [/^ *\/[/*] /m, 'is a comment of a kind that neither YAML nor JSON has'],
];

/** A place in YAML text, and what the layout allows there. */
export class Cursor {
  readonly text: string;
  readonly content: string;
  readonly file: string | undefined;
  offset = 0;
  lineStart = 0;
  /** Whether a block key or list entry may start here: first on its line, or after `- ` or `? `. */
  entryAllowed = true;
  /** How many brackets and braces are open. */
  flowDepth = 0;

  constructor(source: YamlSource, file: string | undefined) {
    const { text, content } = prepareText(source, file);
    this.text = text;
    this.content = content;
    this.file = file;
  }

  code(): number {
    return this.text.charCodeAt(this.offset);
  }

  column(): number {
    return this.offset - this.lineStart;
  }

  /** Whether `indicator` stands here as a word of its own. */
  at(indicator: number): boolean {
    // Control characters never get this far, so whatever is below `!` is white space or the end.
    return this.text.charCodeAt(this.offset) === indicator && this.text.charCodeAt(this.offset + 1) <= SPACE;
  }

  /** Whether the line starts here with `---` or `...` as a word of its own. */
  atDocumentMarker(): boolean {
    const { text, offset } = this;
    const code = text.charCodeAt(offset);
    return (
      (code === DASH || code === DOT) &&
      offset === this.lineStart &&
      text.charCodeAt(offset + 1) === code &&
      text.charCodeAt(offset + 2) === code &&
      text.charCodeAt(offset + 3) <= SPACE
    );
  }

  /** Whether what stands here closes every open collection: the end, a document marker or a directive. */
  atBoundary(): boolean {
    const code = this.text.charCodeAt(this.offset);
    return code === END || (this.offset === this.lineStart && (code === PERCENT || this.atDocumentMarker()));
  }

  /** Whether the colon here makes a key of what began at `start`. */
  atColonOfKey(start: number): boolean {
    if (start < this.lineStart || !(this.flowDepth > 0 ? this.code() === COLON : this.at(COLON))) return false;
    return this.offset - start <= LONGEST_IMPLICIT_KEY;
  }

  /** Steps over `width` characters and on to the next token. */
  advance(width: number, entryAllowed: boolean): void {
    this.offset += width;
    this.entryAllowed = entryAllowed;
    this.skipToToken();
  }

  /** Skips white space and comments. Go stops at a tab wherever it could be taken for indentation. */
  skipToToken(): void {
    const { text } = this;
    let offset = this.offset;
    for (;;) {
      const code = text.charCodeAt(offset);
      if (code === SPACE) offset++;
      else if (code === NEWLINE) {
        this.lineStart = ++offset;
        this.entryAllowed = true;
      } else if (code === HASH) offset = this.lineEnd(offset);
      else if (code === TAB && (this.flowDepth > 0 || !this.entryAllowed)) offset++;
      else break;
    }
    this.offset = offset;
  }

  lineEnd(from: number): number {
    const end = this.text.indexOf('\n', from);
    return end < 0 ? this.content.length : end;
  }

  /** Consumes what a sticky pattern matches here. */
  match(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.offset;
    const found = pattern.exec(this.text);
    if (found) this.offset = pattern.lastIndex;
    return found;
  }

  /** Text that is no token. Go names the line that it had reached, unless that is the first. */
  lexicalError(problem: string, offset = this.offset, reached = offset): YamlError {
    const { line } = positionAt(this.text, reached);
    return this.error(problem, offset, `yaml: ${line > 1 ? `line ${line}: ` : ''}${problem}`);
  }

  /** A token out of place. For these Go counts lines from zero, and the end of the text has a line of its own. */
  grammarError(problem: string, offset = this.offset): YamlError {
    const { line, column } = positionAt(this.text, offset);
    const goLine = offset === this.content.length && column > 1 ? line : line - 1;
    return this.error(problem, offset, `yaml: ${goLine > 0 ? `line ${goLine}: ` : ''}${problem}`);
  }

  error(problem: string, offset: number, goText: string | undefined): YamlError {
    return new YamlError(problem + this.advice(offset), positionAt(this.text, offset), this.file, goText);
  }

  /** Names a cause that is hard to see, or lies before the place. */
  private advice(offset: number): string {
    if (this.text.charCodeAt(offset) === TAB) return ': indent with spaces, not a tab';
    const before = this.text.slice(0, this.lineEnd(offset));
    for (const [pattern, cause] of LEFTOVERS) {
      const found = before.search(pattern);
      if (found >= 0) return `: line ${positionAt(this.text, found).line} ${cause}`;
    }
    return '';
  }
}
