import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import type { Value } from '../../go/value.ts';
import type { Draft } from './document.ts';

/** A path in the values, from the last key back. It becomes text only if it is reported. */
export interface Place {
  readonly parent: Place | undefined;
  readonly key: string | number;
}

/** A broken rule. `problem` is made from the schema alone: a value may be a secret. */
export interface Fault {
  place: Place | undefined;
  problem: string;
  /** For a choice that nothing fits: the first fault under each alternative. */
  because?: Fault[];
}

/** Adds to `faults`, and to `covered` the keys or indexes that it has a schema for. */
export type Rule = (value: Value, place: Place | undefined, faults: Fault[], covered?: Set<string | number>) => void;

/** One schema object, as the code for its keywords sees it. */
export interface Keywords {
  readonly schema: JsonObject;
  readonly draft: Draft;
  /** The compiled schema under these keys. */
  rule(...keys: string[]): Rule;
  /** Whether a text holds a match of this regular expression. */
  pattern(keyword: string, source: string): (text: string) => boolean;
  invalid(keyword: string, problem: string): Error;
}

function reader<T extends Json>(expected: string, accepts: (value: Json) => boolean) {
  return (keywords: Keywords, keyword: string, value = keywords.schema[keyword]): T | undefined => {
    if (value !== undefined && !accepts(value)) throw keywords.invalid(keyword, `must be ${expected}`);
    return value as T | undefined;
  };
}

const isText = (value: Json): boolean => typeof value === 'string';

export const readText = reader<string>('a string', isText);
export const readNumber = reader<number>('a number', (value) => typeof value === 'number');
export const readCount = reader<number>('a whole number', (value) => Number.isInteger(value) && Number(value) >= 0);
export const readList = reader<Json[]>('an array', Array.isArray);
export const readMap = reader<JsonObject>('an object', isObject);
export const readNames = reader<string[]>('an array of names', (value) => Array.isArray(value) && value.every(isText));

export function ruleFor(keywords: Keywords, keyword: string): Rule | undefined {
  return keywords.schema[keyword] === undefined ? undefined : keywords.rule(keyword);
}

export function rulesFor(keywords: Keywords, keyword: string): Rule[] | undefined {
  return readList(keywords, keyword)?.map((_, index) => keywords.rule(keyword, String(index)));
}

export function faultsOf(rule: Rule, value: Value, place: Place | undefined, covered?: Set<string | number>): Fault[] {
  const faults: Fault[] = [];
  rule(value, place, faults, covered);
  return faults;
}

/** A rule that is one yes-or-no question. */
export function demand(holds: (value: Value) => boolean, keyword: string, problem: string): Rule {
  return (value, place, faults) => {
    if (!holds(value)) faults.push({ place, problem: `${problem} (${keyword})` });
  };
}

/** The `min…` and `max…` keywords of a size. `sizeOf` is undefined for a value of another type. */
export function* sizeRules(
  keywords: Keywords,
  suffix: string,
  unit: string,
  sizeOf: (value: Value) => number | undefined,
): Generator<Rule> {
  const least = readCount(keywords, `min${suffix}`);
  const most = readCount(keywords, `max${suffix}`);
  if (least !== undefined)
    yield demand((value) => (sizeOf(value) ?? least) >= least, `min${suffix}`, `must have at least ${least} ${unit}`);
  if (most !== undefined)
    yield demand((value) => (sizeOf(value) ?? most) <= most, `max${suffix}`, `must have at most ${most} ${unit}`);
}
