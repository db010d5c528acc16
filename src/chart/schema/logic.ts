import type { Value } from '../../go/value.ts';
import { type Fault, faultsOf, type Keywords, type Place, type Rule, ruleFor, rulesFor } from './rule.ts';

/** Runs a rule that may fail without harm. What it covered counts only if it holds. */
function attempt(rule: Rule, value: Value, place: Place | undefined, covered?: Set<string | number>): Fault[] {
  const tentative = covered && new Set<string | number>();
  const faults = faultsOf(rule, value, place, tentative);
  if (faults.length === 0) for (const key of tentative ?? []) covered?.add(key);
  return faults;
}

function choiceRule(keyword: 'anyOf' | 'oneOf', choices: Rule[]): Rule {
  return (value, place, faults, covered) => {
    const outcomes = choices.map((choice) => attempt(choice, value, place, covered));
    const met = outcomes.filter((outcome) => outcome.length === 0).length;
    if (met === 1 || (met > 1 && keyword === 'anyOf')) return;
    if (met > 1) faults.push({ place, problem: `fits ${met} choices, but may fit only one (oneOf)` });
    else
      faults.push({
        place,
        problem: `fits none of its choices (${keyword})`,
        because: outcomes.flatMap((o) => o.slice(0, 1)),
      });
  };
}

/** The keywords that combine schemas. */
export function* logicRules(keywords: Keywords): Generator<Rule> {
  yield* rulesFor(keywords, 'allOf') ?? [];
  for (const keyword of ['anyOf', 'oneOf'] as const) {
    const choices = rulesFor(keywords, keyword);
    if (choices) yield choiceRule(keyword, choices);
  }
  const banned = ruleFor(keywords, 'not');
  if (banned) {
    yield (value, place, faults) => {
      if (faultsOf(banned, value, place).length === 0) faults.push({ place, problem: 'has a forbidden form (not)' });
    };
  }
  const condition = keywords.draft >= 7 && ruleFor(keywords, 'if');
  if (!condition) return;
  const [whenMet, otherwise] = [ruleFor(keywords, 'then'), ruleFor(keywords, 'else')];
  yield (value, place, faults, covered) => {
    const rule = attempt(condition, value, place, covered).length === 0 ? whenMet : otherwise;
    rule?.(value, place, faults, covered);
  };
}
