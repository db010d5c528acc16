import { spend } from '../../go/budget.ts';
import type { Value } from '../../go/value.ts';
import {
  demand,
  faultsOf,
  type Keywords,
  type Rule,
  readCount,
  readMap,
  readNames,
  ruleFor,
  rulesFor,
  sizeRules,
} from './rule.ts';
import { identityOf } from './scalars.ts';

function propertiesRule(keywords: Keywords): Rule | undefined {
  const keysOf = (keyword: string): string[] => Object.keys(readMap(keywords, keyword) ?? {});
  const named = new Map(keysOf('properties').map((key) => [key, keywords.rule('properties', key)]));
  const patterns = keysOf('patternProperties').map((source) => ({
    matches: keywords.pattern('patternProperties', source),
    rule: keywords.rule('patternProperties', source),
  }));
  const other = ruleFor(keywords, 'additionalProperties');
  if (named.size === 0 && patterns.length === 0 && !other) return undefined;
  return (value, parent, faults, covered) => {
    if (!(value instanceof Map)) return;
    spend(value.size);
    value.forEach((item, key) => {
      const place = { parent, key };
      let rule = named.get(key);
      rule?.(item, place, faults);
      for (const pattern of patterns) {
        if (!pattern.matches(key)) continue;
        rule = pattern.rule;
        rule(item, place, faults);
      }
      if (!rule) other?.(item, place, faults);
      if (rule || other) covered?.add(key);
    });
  };
}

function requiredRule(names: readonly string[], problem: string): Rule {
  return (value, parent, faults) => {
    if (!(value instanceof Map)) return;
    spend(names.length);
    for (const key of names) if (!value.has(key)) faults.push({ place: { parent, key }, problem });
  };
}

function* dependentRules(keywords: Keywords, keyword: string): Generator<Rule> {
  for (const [key, needs] of Object.entries(readMap(keywords, keyword) ?? {})) {
    const rule = Array.isArray(needs)
      ? requiredRule(readNames(keywords, keyword, needs) ?? [], `is required beside ${key} (${keyword})`)
      : keywords.rule(keyword, key);
    yield (value, place, faults, covered) => {
      if (value instanceof Map && value.has(key)) rule(value, place, faults, covered);
    };
  }
}

export function* objectRules(keywords: Keywords): Generator<Rule> {
  const required = readNames(keywords, 'required');
  if (required) yield requiredRule(required, 'is missing (required)');
  const properties = propertiesRule(keywords);
  if (properties) yield properties;
  yield* sizeRules(keywords, 'Properties', 'keys', (value) => (value instanceof Map ? value.size : undefined));
  yield* dependentRules(keywords, 'dependencies');
  if (keywords.draft >= 2019) {
    yield* dependentRules(keywords, 'dependentRequired');
    yield* dependentRules(keywords, 'dependentSchemas');
  }
  const names = keywords.draft > 4 && ruleFor(keywords, 'propertyNames');
  if (!names) return;
  yield (value, parent, faults) => {
    for (const key of value instanceof Map ? value.keys() : []) {
      for (const { place, problem } of faultsOf(names, key, { parent, key }))
        faults.push({ place, problem: `has a name that ${problem}` });
    }
  };
}

function itemsRule(keywords: Keywords): Rule | undefined {
  // Until 2020 an array under `items` did the work of `prefixItems`.
  const isTuple = keywords.draft < 2020 && Array.isArray(keywords.schema.items);
  const leading =
    isTuple || keywords.draft === 2020 ? rulesFor(keywords, isTuple ? 'items' : 'prefixItems') : undefined;
  const rest = ruleFor(keywords, isTuple ? 'additionalItems' : 'items');
  if (!leading && !rest) return undefined;
  return (value, parent, faults, covered) => {
    if (!Array.isArray(value)) return;
    spend(value.length);
    value.forEach((item, key) => {
      const rule = leading?.[key] ?? rest;
      rule?.(item, { parent, key }, faults);
      if (rule) covered?.add(key);
    });
  };
}

function containsRule(keywords: Keywords, wanted: Rule): Rule {
  const count = (keyword: string) => (keywords.draft >= 2019 ? readCount(keywords, keyword) : undefined);
  const least = count('minContains') ?? 1;
  const most = count('maxContains') ?? Number.POSITIVE_INFINITY;
  return (value, place, faults, covered) => {
    if (!Array.isArray(value)) return;
    const matching = [...value.keys()].filter((index) => faultsOf(wanted, value[index], place).length === 0);
    if (keywords.draft === 2020) for (const index of matching) covered?.add(index);
    if (matching.length >= least && matching.length <= most) return;
    const bound = matching.length < least ? `at least ${least}` : `at most ${most}`;
    faults.push({ place, problem: `must have ${bound} items of the kind that the schema describes (contains)` });
  };
}

function hasUniqueItems(value: Value): boolean {
  return !Array.isArray(value) || new Set(value.map(identityOf)).size === value.length;
}

export function* arrayRules(keywords: Keywords): Generator<Rule> {
  const items = itemsRule(keywords);
  if (items) yield items;
  yield* sizeRules(keywords, 'Items', 'items', (value) => (Array.isArray(value) ? value.length : undefined));
  if (keywords.schema.uniqueItems === true) yield demand(hasUniqueItems, 'uniqueItems', 'must not repeat an item');
  const wanted = keywords.draft > 4 && ruleFor(keywords, 'contains');
  if (wanted) yield containsRule(keywords, wanted);
}

/** Wraps a schema's other rules, since these two keywords apply to whatever none of them covered. */
export function withUnevaluated(keywords: Keywords, others: Rule): Rule {
  const forKeys = keywords.draft >= 2019 && ruleFor(keywords, 'unevaluatedProperties');
  const forItems = keywords.draft >= 2019 && ruleFor(keywords, 'unevaluatedItems');
  if (!forKeys && !forItems) return others;
  return (value, parent, faults, outerCovered) => {
    const covered = new Set<string | number>();
    others(value, parent, faults, covered);
    if (!(value instanceof Map || Array.isArray(value))) return;
    const rule = value instanceof Map ? forKeys : forItems;
    for (const [key, item] of value.entries()) {
      if (rule && !covered.has(key)) rule(item, { parent, key }, faults);
      if (rule || covered.has(key)) outerCovered?.add(key);
    }
  };
}
