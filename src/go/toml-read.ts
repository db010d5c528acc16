import { parse, TomlError, type TomlTable, type TomlValue } from 'smol-toml';
import { DavitError } from '../base/error.ts';
import { allocate, COST, checkNesting, LIMITS, spend } from './budget.ts';
import { hasRawBytes } from './bytes.ts';
import { type Dict, type GoType, TypedSlice, type Value } from './value.ts';

/** Text that is not TOML. The wording after the line number is not Go's. */
export class TomlSyntaxError extends DavitError {
  constructor(message: string) {
    super('invalid-toml', `toml: ${message}`);
  }
}

const TABLE_ARRAY: GoType = { name: '[]map[string]interface {}' };
const TABLE_ARRAY_HEADER = /^[ \t]*\[(\[.+?\])\][ \t]*(?:#.*)?$/gm;
/** The parser cannot be stopped halfway, so the most that it can make of each character is charged first. */
const BYTES_PER_CHARACTER = 64;

/** What Helm's `fromToml` reads. */
export function decodeToml(text: string): Dict {
  spend(text.length);
  allocate(text.length * BYTES_PER_CHARACTER);
  if (hasRawBytes(text)) throw new TomlSyntaxError('invalid UTF-8');
  const table = parseTable(text);
  const tableArrays = new Set(Array.from(text.matchAll(TABLE_ARRAY_HEADER), ([, header = '']) => pathOfHeader(header)));

  function convert(value: TomlValue, path: string, depth: number): Value {
    if (typeof value === 'bigint' && BigInt.asIntN(64, value) !== value)
      throw new TomlSyntaxError(`${value} is out of range for int64`);
    if (typeof value !== 'object') return value;
    if (value instanceof Date) throw new Error('dates and times in TOML are not supported: put them in quotes');
    checkNesting(depth);
    allocate(COST.collection);
    if (!Array.isArray(value))
      return new Map(Object.entries(value).map(([key, item]) => [key, convert(item, `${path}\0${key}`, depth + 1)]));
    const items = value.map((item) => convert(item, path, depth + 1));
    return tableArrays.size > 0 && tableArrays.has(path) ? new TypedSlice(TABLE_ARRAY, items) : items;
  }

  return convert(table, '', 0) as Dict;
}

function parseTable(text: string): TomlTable {
  try {
    return parse(text, { integersAsBigInt: true, maxDepth: LIMITS.nesting + 1 });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const reason = error.message.split('\n', 1)[0]?.replace('Invalid TOML document: ', '') ?? '';
    if (reason.includes('nested')) checkNesting(Number.POSITIVE_INFINITY);
    throw new TomlSyntaxError(`line ${error.line}: ${reason}`);
  }
}

/** Go gives `[[a.b]]` a type of its own, and the parser does not say which arrays were written that way. */
function pathOfHeader(header: string): string | undefined {
  try {
    let path = '';
    for (let entry = Object.entries(parse(header))[0]; entry; entry = Object.entries(entry[1] as TomlTable)[0])
      path += `\0${entry[0]}`;
    return path;
  } catch {
    // It was a line of a multi-line string or array.
    return undefined;
  }
}
