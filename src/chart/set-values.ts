import { DavitError } from '../base/error.ts';
import { isObject, type Json, type JsonObject, setKey, valueAt } from '../base/json.ts';
import { fitsInt64 } from '../go/strconv.ts';
import { mergeValues } from './values.ts';

/** `--set-file` reads like `--set-string`; its caller then swaps the names for the files' contents. */
type SetFlag = '--set' | '--set-string' | '--set-file' | '--set-json' | '--set-literal';

export interface Assignment {
  /** Keys and list indexes, starting with a key. */
  path: (string | number)[];
  value: Json;
  /** The text ended at the `=`. Helm then makes no new list item on the way to the key. */
  cutShort?: boolean;
}

const MAX_INDEX = 65_536;
const MAX_DOTS = 30;
const JSON_TOKEN = /\s*(?:"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null|[[\]{},:])/y;

function pathText(path: Assignment['path']): string {
  return path.map((step, index) => (typeof step === 'number' ? `[${step}]` : index ? `.${step}` : step)).join('');
}

function typed(text: string): Json {
  const word = text.toLowerCase();
  if (word === 'true' || word === 'false') return word === 'true';
  if (word === 'null') return null;
  if (!/^(0|[1-9]\d*|[+-]\d+)$/.test(text)) return text;
  const integer = BigInt(text);
  return fitsInt64(integer) ? integer : text;
}

function tryParseFiniteJson(text: string): Json | undefined {
  try {
    return JSON.parse(text, (_, value) => {
      if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError('beyond a float64');
      return value;
    });
  } catch {
    // The parser's own message quotes the text, which may be a secret.
    return undefined;
  }
}

class AssignmentReader {
  readonly #text: string;
  readonly #flag: SetFlag;
  readonly #assignments: Assignment[] = [];
  #position = 0;

  constructor(text: string, flag: SetFlag) {
    this.#text = text;
    this.#flag = flag;
  }

  readAll(): Assignment[] {
    while (this.#position < this.#text.length) {
      const path = this.#path();
      this.#assignments.push({ path, ...this.#value(path) });
    }
    return this.#assignments;
  }

  /** What follows a comma may be the rest of a password, so only the first key is ever quoted. */
  #badKey(problem: string): DavitError {
    const previous = this.#assignments.at(-1);
    if (!previous) return this.#invalid(`the key "${this.#text.split('=')[0]}" ${problem}`, 'Write key=value.');
    return this.#invalid(`the key after ${pathText(previous.path)} ${problem}`, 'Write a comma in a value as "\\,".');
  }

  #invalid(problem: string, hint: string): DavitError {
    return new DavitError('invalid-values', `${this.#flag}: ${problem}`, { hint });
  }

  /** Reads up to one of `stops`, and past it. `stop` is empty at the end of the text. */
  #until(stops: string): { text: string; stop: string } {
    let text = '';
    while (this.#position < this.#text.length) {
      const character = this.#text.charAt(this.#position++);
      if (stops.includes(character)) return { text, stop: character };
      text += character === '\\' && this.#flag !== '--set-literal' ? this.#text.charAt(this.#position++) : character;
    }
    return { text, stop: '' };
  }

  #skip(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#position;
    const match = pattern.exec(this.#text)?.[0];
    this.#position += match?.length ?? 0;
    return match;
  }

  #path(): Assignment['path'] {
    const path: Assignment['path'] = [];
    for (let dots = 0; dots <= MAX_DOTS; dots++) {
      let { text, stop } = this.#until(this.#flag === '--set-literal' ? '=[.' : '=[.,');
      if (stop === '' || stop === ',') throw this.#badKey('has no value');
      if (text === '') throw this.#badKey('has an empty part');
      path.push(text);
      while (stop === '[') {
        const index = this.#until(']');
        if (!index.stop || !/^(\+?\d+|-0+)$/.test(index.text) || Number(index.text) > MAX_INDEX)
          throw this.#badKey(`needs an index from 0 to ${MAX_INDEX} between its brackets`);
        if (path.push(Math.abs(Number(index.text))) > 10 * MAX_DOTS) throw this.#badKey('has too many indexes');
        ({ text, stop } = this.#until('=[.'));
        if (text || !stop) throw this.#badKey('needs "=", "." or "[" after an index');
      }
      if (stop === '=') return path;
    }
    throw this.#badKey(`is nested more than ${MAX_DOTS} levels deep`);
  }

  #value(path: Assignment['path']): Omit<Assignment, 'path'> {
    if (this.#flag === '--set-literal') return { value: this.#until('').text };
    if (this.#flag === '--set-json') return { value: this.#json(path) };
    if (this.#position === this.#text.length) return { value: '', cutShort: typeof path.at(-1) === 'string' };
    const scalar = this.#flag === '--set' ? typed : (text: string) => text;
    if (!this.#skip(/\{/y)) return { value: scalar(this.#until(',').text) };
    for (const items: Json[] = []; ; ) {
      const { text, stop } = this.#until(',}');
      if (!stop) throw this.#invalid(`the list for ${pathText(path)} has no "}"`, 'Write a "{" that is text as "\\{".');
      items.push(scalar(text));
      if (stop === ',') continue;
      this.#skip(/,/y);
      return { value: items };
    }
  }

  #json(path: Assignment['path']): Json {
    if (this.#skip(/\s*(,|$)/y) !== undefined) return null;
    const start = this.#position;
    let depth = 0;
    do {
      const last = this.#skip(JSON_TOKEN)?.at(-1);
      if (last === undefined) break;
      depth += Number('[{'.includes(last)) - Number(']}'.includes(last));
    } while (depth > 0);
    const value = tryParseFiniteJson(this.#text.slice(start, this.#position));
    if (value === undefined) throw this.#invalid(`the value of ${pathText(path)} is not JSON`, 'Text needs "quotes".');
    this.#skip(/\s*,?/y);
    return value;
  }
}

/** The pairs in one flag's text, such as `a.b=1,c[0]={x,y}`. */
export function parseAssignments(text: string, flag: SetFlag): Assignment[] {
  return new AssignmentReader(text, flag).readAll();
}

/** The steps of a path as `--set` writes it, such as `hosts[0].name`. Undefined if the text is anything else. */
export function parsePath(text: string): Assignment['path'] | undefined {
  try {
    const [assignment, ...others] = parseAssignments(`${text}=x`, '--set-string');
    return assignment?.value === 'x' && others.length === 0 ? assignment.path : undefined;
  } catch {
    return undefined;
  }
}

function assignFrom(depth: number, current: Json | undefined, assignment: Assignment): Json {
  const { path, value, cutShort } = assignment;
  const step = path[depth];
  if (step === undefined) return value;
  const inList = typeof path[depth - 1] === 'number';
  const clash = (needed: string): DavitError => {
    const problem = `${pathText(path.slice(0, depth))} is already set, and is not ${needed}`;
    return new DavitError('invalid-values', `cannot set ${pathText(path)}: ${problem}`);
  };

  if (typeof step === 'string') {
    if (!isObject(current) && current !== undefined && !inList) throw clash('a map');
    const map = isObject(current) ? { ...current } : {};
    setKey(map, step, assignFrom(depth + 1, valueAt(map, step), assignment));
    return map;
  }
  if (!Array.isArray(current) && current !== undefined && !(inList && current === null)) throw clash('a list');
  const list = Array.isArray(current) ? [...current] : [];
  const item = assignFrom(depth + 1, list[step], assignment);
  if (cutShort && (step >= list.length || (list[step] === null && Array.isArray(item)))) return list;
  while (list.length < step) list.push(null);
  list[step] = item;
  return list;
}

/** `values` with one more value set. The input does not change. */
export function assign(values: JsonObject, assignment: Assignment): JsonObject {
  return assignFrom(0, values, assignment) as JsonObject;
}

/** `values` with one flag's text applied. The input does not change. */
export function applySet(values: JsonObject, text: string, flag: Exclude<SetFlag, '--set-file'>): JsonObject {
  if (flag !== '--set-json' || !text.trimStart().startsWith('{'))
    return parseAssignments(text, flag).reduce(assign, values);
  const object = tryParseFiniteJson(text.trim());
  if (!isObject(object)) throw new DavitError('invalid-values', '--set-json: the text is not a JSON object');
  return mergeValues(values, object);
}
