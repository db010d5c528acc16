import { fromBytes } from '../go/bytes.ts';
import { detached, TextCache } from '../go/cache.ts';
import { Program } from './compile.ts';
import { Failure } from './failure.ts';
import { allFunctions } from './functions/table.ts';
import { parse } from './parse.ts';

/** A parsed text. It does not know its file's name, so every copy of a library chart shares one. */
interface Unit {
  readonly text: string;
  readonly main: Program;
  readonly definitions: ReadonlyMap<string, Program>;
  readonly bytes: number;
}

const CACHE_BYTES = 128 * 1024 * 1024;

const byContent = new TextCache<Unit>(CACHE_BYTES);
const byBuffer = new WeakMap<Buffer, Unit>();

export function unitOfFile(name: string, data: Buffer): Unit {
  let unit = byBuffer.get(data);
  if (!unit) {
    const text = fromBytes(data);
    unit = kept(byContent.get(text) ?? parseUnit(name, text));
    byBuffer.set(data, unit);
  }
  return unit;
}

/** For a text passed to `tpl`. */
export function unitOfText(text: string): Unit {
  return kept(byContent.get(text) ?? parseUnit(undefined, detached(text)));
}

function kept(unit: Unit): Unit {
  return byContent.keep(unit.text, unit, unit.bytes);
}

/** The name is used only to report a fault. */
function parseUnit(name: string | undefined, text: string): Unit {
  try {
    const parsed = parse(text, allFunctions());
    const definitions = new Map<string, Program>();
    parsed.definitions.forEach((tree, defined) => definitions.set(defined, new Program(tree)));
    return { text, main: new Program(parsed.main), definitions, bytes: parsed.bytes };
  } catch (error) {
    throw Failure.at(error, 0).leaving({ name, text });
  }
}
