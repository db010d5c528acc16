import { checkNesting } from '../budget.ts';
import { byteLength } from '../bytes.ts';
import { TextSink } from '../text-sink.ts';
import type { Value } from '../value.ts';
import { isBreak, isSimpleWord, type Placement } from './write-string.ts';

export interface Mapping {
  /** In the order of writing. */
  keys: string[];
  values: ReadonlyMap<string, Value>;
}

/** A string that is still to be quoted, text to write as it stands, or a collection. */
export type Form = string | { verbatim: string } | Value[] | Mapping;

/** What tells `toYaml` from `toYamlPretty`. */
export interface Dialect {
  formOf(value: Value): Form;
  stringText(text: string, place: Placement): string;
  /** Lines break at the first space past this column. */
  width: number;
  /** How much deeper than its key a list stands. */
  listIndent: number;
}

const LONGEST_SIMPLE_KEY = 128;
const LINE_BREAK = /[\r\n\x85\u2028\u2029]/;

/** Lays a value out in block style. The text ends with a line break. */
export function emitYaml(root: Value, dialect: Dialect): string {
  const emitter = new Emitter(dialect);
  emitter.node(dialect.formOf(root), '', 0, 0);
  return emitter.sink.text();
}

function isBlock(form: Form): form is Value[] | Mapping {
  if (typeof form === 'string' || 'verbatim' in form) return false;
  return (Array.isArray(form) ? form : form.keys).length > 0;
}

class Emitter {
  readonly sink = new TextSink();
  private readonly dialect: Dialect;

  constructor(dialect: Dialect) {
    this.dialect = dialect;
  }

  /** `lead` is what stands before the node on its first line, and `indent` is the column of its further lines. */
  node(form: Form, lead: string, indent: number, depth: number): void {
    if (!isBlock(form)) {
      this.leaf(form, lead, indent);
      return;
    }
    checkNesting(depth);
    const margin = ' '.repeat(indent);
    let before = lead;
    if (Array.isArray(form)) {
      for (const item of form) {
        this.node(this.dialect.formOf(item), `${before}- `, indent + 2, depth + 1);
        before = margin;
      }
    } else {
      for (const key of form.keys) {
        this.entry(key, this.dialect.formOf(form.values.get(key)), before, depth + 1);
        before = margin;
      }
    }
  }

  private entry(key: string, form: Form, before: string, depth: number): void {
    const indent = before.length;
    const keyText = this.simpleKey(key);
    if (keyText === undefined) {
      this.leaf(key, `${before}? `, indent + 2);
      this.node(form, `${' '.repeat(indent)}: `, indent + 2, depth);
    } else if (isBlock(form)) {
      const inner = indent + (Array.isArray(form) ? this.dialect.listIndent : 2);
      this.sink.write(`${before}${keyText}:\n`);
      this.node(form, ' '.repeat(inner), inner, depth);
    } else this.leaf(form, `${before}${keyText}: `, indent + 2);
  }

  /** Undefined for a key that needs `?`. */
  private simpleKey(key: string): string | undefined {
    if (key.length <= LONGEST_SIMPLE_KEY && isSimpleWord(key)) return key;
    if (byteLength(key) > LONGEST_SIMPLE_KEY || LINE_BREAK.test(key)) return undefined;
    return this.dialect.stringText(key, { column: 0, indent: 0, width: Number.POSITIVE_INFINITY });
  }

  private leaf(form: Form, lead: string, indent: number): void {
    let text: string;
    if (typeof form !== 'string') text = 'verbatim' in form ? form.verbatim : Array.isArray(form) ? '[]' : '{}';
    else if (isSimpleWord(form)) text = form;
    else {
      // At the root, a string's further lines are indented all the same.
      text = this.dialect.stringText(form, { column: lead.length, indent: indent || 2, width: this.dialect.width });
      if (isBreak(text.at(-1))) {
        this.sink.write(lead + text);
        return;
      }
    }
    this.sink.write(`${lead}${text}\n`);
  }
}
