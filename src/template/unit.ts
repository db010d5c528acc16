import { fromBytes } from '../go/bytes.ts';
import { TextCache } from '../go/cache.ts';
import { Program } from './compile.ts';
import { Failure } from './failure.ts';
import { allFunctions } from './functions/table.ts';
import { parse } from './parse.ts';

/** A parsed text. It does not know its file's name, so every copy of a library chart shares one. */
export interface Unit {
  readonly text: string;
  readonly main: Program;
  readonly definitions: ReadonlyMap<string, Program>;
}

/** In characters of source. A parsed text takes some tens of times its length. */
const CACHE_CAPACITY = 16_000_000;
const ENTRY_WEIGHT = 100;

const byContent = new TextCache<Unit>(CACHE_CAPACITY);
const byBuffer = new WeakMap<Buffer, Unit>();

export function unitOfFile(name: string, data: Buffer): Unit {
  let unit = byBuffer.get(data);
  if (!unit) {
    unit = unitOfText(name, fromBytes(data));
    byBuffer.set(data, unit);
  }
  return unit;
}

/** The name is used only to report a fault. */
export function unitOfText(name: string | undefined, text: string): Unit {
  return byContent.keep(text, byContent.get(text) ?? parseUnit(name, text), text.length + ENTRY_WEIGHT);
}

function parseUnit(name: string | undefined, text: string): Unit {
  try {
    const parsed = parse(text, allFunctions());
    const definitions = new Map<string, Program>();
    parsed.definitions.forEach((tree, defined) => definitions.set(defined, new Program(tree)));
    return { text, main: new Program(parsed.main), definitions };
  } catch (error) {
    throw Failure.at(error, 0).leaving({ name, text });
  }
}
