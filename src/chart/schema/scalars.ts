import { type Json, stringifyJson } from '../../base/json.ts';
import { spend } from '../../go/budget.ts';
import { fromJson, type Value } from '../../go/value.ts';
import { formatCheck } from './formats.ts';
import { demand, type Keywords, type Rule, readList, readNames, readNumber, readText, sizeRules } from './rule.ts';

const isNumber = (value: Value): value is number | bigint => typeof value === 'number' || typeof value === 'bigint';

const TYPES = new Map<string, (value: Value) => boolean>([
  ['null', (value) => value === null],
  ['boolean', (value) => typeof value === 'boolean'],
  ['string', (value) => typeof value === 'string'],
  ['number', isNumber],
  ['integer', (value) => typeof value === 'bigint' || Number.isInteger(value)],
  ['array', Array.isArray],
  ['object', (value) => value instanceof Map],
]);

/** Equal values, and only they, have equal identities. */
export function identityOf(value: Value): string {
  spend(1);
  if (typeof value === 'string') {
    spend(value.length >> 5);
    return `${value.length}:${value}`;
  }
  if (Array.isArray(value)) return `[${value.map(identityOf).join()}]`;
  if (!(value instanceof Map)) return `${value as number | bigint | boolean | null}`;
  const entries = [...value].map(([key, item]) => `${identityOf(key)}=${identityOf(item)}`);
  return `{${entries.sort().join()}}`;
}

function typeRule(keywords: Keywords): Rule {
  const { type } = keywords.schema;
  const names = typeof type === 'string' ? [type] : (readNames(keywords, 'type') ?? []);
  const tests = names.map((name) => {
    const test = TYPES.get(name);
    if (!test) throw keywords.invalid('type', `names the unknown type "${name}"`);
    return test;
  });
  return (value, place, faults) => {
    for (const test of tests) if (test(value)) return;
    const found = [...TYPES].find(([, test]) => test(value))?.[0];
    faults.push({ place, problem: `must be ${names.join(' or ')}, not ${found} (type)` });
  };
}

function choiceRule(keyword: string, choices: Json[]): Rule {
  const identities = new Set(choices.map((choice) => identityOf(fromJson(choice))));
  const listed = choices.map((choice) => stringifyJson(choice)).join(', ');
  const problem = `must be ${choices.length > 1 ? 'one of ' : ''}${listed}`;
  return demand((value) => identities.has(identityOf(value)), keyword, problem);
}

/** In decimal, so that 0.3 is a multiple of 0.1. */
function isMultiple(value: number | bigint, step: number): boolean {
  const decimal = (number: number | bigint): { digits: bigint; exponent: number } => {
    const [, whole, fraction = '', exponent = 0] = /^(-?\d+)(?:\.(\d+))?(?:e(.+))?$/.exec(String(number)) ?? [];
    return { digits: BigInt(`${whole}${fraction}`), exponent: Number(exponent) - fraction.length };
  };
  const [a, b] = [decimal(value), decimal(step)];
  const scaled = ({ digits, exponent }: typeof a) =>
    digits * 10n ** BigInt(exponent - Math.min(a.exponent, b.exponent));
  return scaled(a) % scaled(b) === 0n;
}

function* boundRules(keywords: Keywords, inclusive: string, exclusive: string, sign: 1 | -1): Generator<Rule> {
  const bound = (keyword: string, limit: number, strict: boolean): Rule => {
    const beyond = (value: number | bigint): boolean => (sign > 0 ? value > limit : value < limit);
    const short = (value: number | bigint): boolean => (sign > 0 ? value < limit : value > limit);
    const words = sign > 0 ? ['at least', 'more than'] : ['at most', 'less than'];
    const problem = `must be ${words[Number(strict)]} ${limit}`;
    return demand((value) => !isNumber(value) || (strict ? beyond(value) : !short(value)), keyword, problem);
  };
  // In draft 4 the exclusive keyword is a switch on the other one.
  const limit = readNumber(keywords, inclusive);
  if (limit !== undefined) yield bound(inclusive, limit, keywords.schema[exclusive] === true);
  const strictLimit = keywords.draft > 4 ? readNumber(keywords, exclusive) : undefined;
  if (strictLimit !== undefined) yield bound(exclusive, strictLimit, true);
}

export function* valueRules(keywords: Keywords): Generator<Rule> {
  const { schema, draft } = keywords;
  if (schema.type !== undefined) yield typeRule(keywords);
  if (schema.const !== undefined && draft > 4) yield choiceRule('const', [schema.const]);
  const choices = readList(keywords, 'enum');
  if (choices) yield choiceRule('enum', choices);
}

export function* numberRules(keywords: Keywords): Generator<Rule> {
  yield* boundRules(keywords, 'minimum', 'exclusiveMinimum', 1);
  yield* boundRules(keywords, 'maximum', 'exclusiveMaximum', -1);
  const step = readNumber(keywords, 'multipleOf');
  if (step === undefined) return;
  if (step <= 0 || !Number.isFinite(step)) throw keywords.invalid('multipleOf', 'must be more than 0');
  yield demand((value) => !isNumber(value) || isMultiple(value, step), 'multipleOf', `must be a multiple of ${step}`);
}

function lengthOf(value: Value): number | undefined {
  if (typeof value !== 'string') return undefined;
  spend(value.length >> 3);
  return Array.from(value).length;
}

export function* stringRules(keywords: Keywords): Generator<Rule> {
  yield* sizeRules(keywords, 'Length', 'characters', lengthOf);
  const pattern = readText(keywords, 'pattern');
  if (pattern !== undefined) {
    const matches = keywords.pattern('pattern', pattern);
    yield demand((value) => typeof value !== 'string' || matches(value), 'pattern', `must match ${pattern}`);
  }
  // From 2019 on, a format is only a note.
  const format = readText(keywords, 'format');
  const conforms = format !== undefined && keywords.draft < 2019 ? formatCheck(format) : undefined;
  if (conforms)
    yield demand((value) => typeof value !== 'string' || conforms(value), 'format', `must be a valid ${format}`);
}
