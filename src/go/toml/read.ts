import { parse, TomlDate, TomlError, type TomlTable, type TomlValue } from 'smol-toml';
import { DavitError } from '../../base/error.ts';
import { firstLine } from '../../base/text.ts';
import { allocate, checkNesting, LIMITS, spend } from '../budget.ts';
import { hasRawBytes } from '../bytes.ts';
import { fitsInt64 } from '../strconv.ts';
import { type Dict, type GoType, TypedSlice, type Value } from '../value.ts';
import { isTimestamp } from '../yaml/resolve.ts';
import { timeFromToml } from './time.ts';

const TABLE_ARRAY: GoType = { name: '[]map[string]interface {}' };
const TABLE_ARRAY_HEADER = /^[ \t]*\[(\[.+?\])\][ \t]*(?:#.*)?$/gm;
const DATE = /\d{4}-\d\d-\d\d/g;
const FINE_TIME = /:\d\d\.\d{3}0*[1-9]/;
const ODD_FLOAT = /-nan|\de\+?[\d_]{3}/i;
/** The parser cannot be stopped halfway, so the most that it can make of each character is charged first. */
const BYTES_PER_CHARACTER = 128;
const STEPS_PER_HEADER = 100;

/**
 * What Helm's `fromToml` reads. Where Helm would hand the chart an `Error` key, this throws: the parser neither has
 * Go's wording nor refuses quite the same texts.
 */
export function decodeToml(text: string): Dict {
  spend(text.length);
  allocate(text.length * BYTES_PER_CHARACTER);
  if (hasRawBytes(text)) throw refusal('it is not valid UTF-8');
  const table = parseTable(text);
  const tableArrays = new Set(Array.from(text.matchAll(TABLE_ARRAY_HEADER), ([, header = '']) => pathOfHeader(header)));
  const hasOddFloat = ODD_FLOAT.test(text);
  let keepsDates: boolean | undefined;

  function convert(value: TomlValue, path: string, depth: number): Value {
    if (
      typeof value === 'bigint'
        ? !fitsInt64(value)
        : typeof value === 'number' && hasOddFloat && !Number.isFinite(value)
    )
      throw refusal('a number is out of range');
    if (typeof value !== 'object') return value;
    if (value instanceof TomlDate) {
      keepsDates ??= datesSurviveParsing(text);
      const time = keepsDates ? timeFromToml(value) : undefined;
      if (!time) throw refusal('a date does not exist, or a time is finer than a millisecond');
      return time;
    }
    checkNesting(depth);
    if (!Array.isArray(value))
      return new Map(Object.entries(value).map(([key, item]) => [key, convert(item, `${path}\0${key}`, depth + 1)]));
    const items = value.map((item) => convert(item, path, depth + 1));
    return tableArrays.size > 0 && tableArrays.has(path) ? new TypedSlice(TABLE_ARRAY, items) : items;
  }

  return convert(table, '', 0) as Dict;
}

function refusal(reason: string): DavitError {
  return new DavitError('invalid-toml', `cannot read the TOML: ${reason}`);
}

/** The parser goes through `Date`, which drops microseconds and takes 30 February for a day in March. */
function datesSurviveParsing(text: string): boolean {
  return !FINE_TIME.test(text) && (text.match(DATE) ?? []).every(isTimestamp);
}

function parseTable(text: string): TomlTable {
  try {
    return parse(text, { integersAsBigInt: true, maxDepth: LIMITS.nesting + 1 });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the text, which may hold secrets.
    const reason = firstLine(error.message).replace('Invalid TOML document: ', '');
    if (reason.includes('nested')) checkNesting(Number.POSITIVE_INFINITY);
    throw refusal(`line ${error.line}: ${reason}`);
  }
}

/** Go gives `[[a.b]]` a type of its own, and the parser does not say which arrays were written that way. */
function pathOfHeader(header: string): string | undefined {
  spend(STEPS_PER_HEADER);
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
