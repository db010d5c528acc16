import { quote } from '../../../go/strconv.ts';
import { type EntrancePolicy, type Guard, guardsOf, strictest } from './policy.ts';

interface GuardedRule {
  /** In Traefik's rule syntax. */
  match: string;
  guard: Guard;
}

/** A piece of a rule, or what it comes to for every request. */
type Condition = string | boolean;

const not = (one: Condition): Condition => (typeof one === 'boolean' ? !one : `!${one}`);

function or(first: Condition, second: Condition): Condition {
  if (first === true || second === true) return true;
  return first && second ? `(${first} || ${second})` : first || second;
}

function and(first: Condition, second: Condition): Condition {
  if (first === true || second === true) return first === true ? second : first;
  return first && second && `(${first} && ${second})`;
}

/** Traefik reads a rule as a Go expression, so a Go string literal keeps any pattern text. */
const pathMatches = (pattern: string): string => `PathRegexp(${quote(pattern, true)})`;

/**
 * Servers disagree on where these lead: no slash at the start, dot segments, doubled slashes, backslashes, parameters,
 * control characters, and what decodes to one of them or to the end of the path.
 */
const unsettledPath = String.raw`(?i)^([^/]|$)|/\.\.?(/|$)|//|[\\;\x00-\x1f\x7f]|%(2f|5c|3b|25|3f|23)`;

/** Paths that the app may read as other than the one that the rules saw. */
function doubtful({ rules }: EntrancePolicy): Condition {
  const patterns = rules.filter(({ guard }) => guard.level !== 'public').map(({ pattern }) => pattern);
  // Traefik leaves reserved characters such as "@" encoded, and many servers ignore case. Both would dodge a rule.
  return patterns.reduce<Condition>(
    (sum, pattern) => or(sum, and(pathMatches(`(?i)${pattern}`), not(pathMatches(pattern)))),
    pathMatches(patterns.length > 0 ? `${unsettledPath}|%` : unsettledPath),
  );
}

/**
 * One rule for each guard, and no request matches two. Traefik drops a route whose middleware is missing, and its
 * requests must then find no looser one.
 */
export function traefikRules(host: string, policy: EntrancePolicy): GuardedRule[] {
  const guards = guardsOf(policy);
  const strict = strictest(guards);
  const keyOf = ({ level, oneTime, validSeconds }: Guard): string => `${level} ${oneTime} ${validSeconds}`;
  const distinct = new Map([strict, ...guards].map((guard) => [keyOf(guard), guard]));
  const isDoubtful = distinct.size > 1 && doubtful(policy);
  return [...distinct].flatMap(([key, guard]) => {
    const decides = policy.rules.reduceRight<Condition>(
      (later, rule) =>
        keyOf(rule.guard) === key ? or(pathMatches(rule.pattern), later) : and(not(pathMatches(rule.pattern)), later),
      keyOf(policy.otherwise) === key,
    );
    const paths = key === keyOf(strict) ? or(isDoubtful, decides) : and(not(isDoubtful), decides);
    if (paths === false) return [];
    return { guard, match: `Host(${quote(host, true)})${paths === true ? '' : ` && ${paths}`}` };
  });
}
