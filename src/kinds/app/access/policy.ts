import { compileRegexp } from '../../../go/regexp.ts';
import type { AppManifest, AuthLevel, PathPolicy } from '../manifest/types.ts';

/** From loose to strict. `private` asks for the user's own setting, which is at least one factor. */
const levels = ['public', 'internal', 'one_factor', 'private', 'two_factor'] as const;

/** What a request must pass. */
export interface Guard {
  level: (typeof levels)[number];
  oneTime: boolean;
  validSeconds: number;
}

interface PathRule {
  /** RE2, matched anywhere in the path. */
  pattern: string;
  guard: Guard;
}

/** The first rule that matches a path decides, and `otherwise` if none does. */
export interface EntrancePolicy {
  rules: PathRule[];
  otherwise: Guard;
}

const plainGuard = (level: Guard['level']): Guard => ({ level, oneTime: false, validSeconds: 0 });

export function guardsOf({ rules, otherwise }: EntrancePolicy): Guard[] {
  return [...rules.map(({ guard }) => guard), otherwise];
}

export function strictest(guards: readonly Guard[]): Guard {
  const lifetimes = guards.map(({ validSeconds }) => validSeconds).filter((seconds) => seconds > 0);
  return {
    level: levels.findLast((level) => guards.some((guard) => guard.level === level)) ?? 'private',
    oneTime: guards.some(({ oneTime }) => oneTime),
    validSeconds: lifetimes.length > 0 ? Math.min(...lifetimes) : 0,
  };
}

function guardOf({ level, oneTime, validSeconds }: PathPolicy, entrance: AuthLevel): Guard {
  if (level === 'public') return plainGuard(level);
  const usual = entrance === 'internal' ? entrance : 'private';
  return { level: level === 'system' ? usual : level, oneTime, validSeconds };
}

function compiles(pattern: string): boolean {
  try {
    compileRegexp(pattern);
    return true;
  } catch {
    return false;
  }
}

/** An ending such as `(\?.*)?$` or `([/?].*)?$`, with which a path matches whatever its query is. */
const optionalQuery = /\((?:\?:)?(?:\\\?|\[[^\]^]*\])\.\*\)\?\$?$/;
const token = /\\Q.*?(?:\\E|$)|\\x\{\w+\}|\\x\w\w|\\[0-7]{3}|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|./gs;
const questionMark = /^(?:\\\?|\\x\{?0*3f\}?|\\077|\\Q.*\?.*|\[(?!\^).*(?:\?|\\x\{?0*3f|\\077).*)$/is;

/**
 * Olares matches a rule against the path with its query, and an ingress against the path alone. For a pattern that
 * looks into the query, gives one that matches every path that it could.
 */
function widenedToPath(pattern: string): string | undefined {
  const tokens = pattern.replace(optionalQuery, '').match(token) ?? [];
  const at = tokens.findIndex((one) => questionMark.test(one));
  if (at < 0) return undefined;
  const start = tokens.slice(0, at).join('');
  return start === '' || tokens.slice(at).includes('|') || !compiles(start) ? '^' : start;
}

export function policyOf(entrance: AuthLevel, policies: readonly PathPolicy[]): EntrancePolicy {
  const otherwise = plainGuard(entrance);
  const guards = policies.map((policy) => guardOf(policy, entrance));
  const rules = policies.map(({ uriRegex }, index): PathRule => {
    const guard = guards[index] as Guard;
    const widened = guard.level === 'public' ? undefined : widenedToPath(uriRegex);
    // A wider rule takes requests from those after it, so it must be as strict as they are.
    if (widened) return { pattern: widened, guard: strictest([...guards.slice(index), otherwise]) };
    return { pattern: uriRegex, guard };
  });
  return { rules, otherwise };
}

export function policiesOf({ policies }: AppManifest, entrance: string): PathPolicy[] {
  return policies.filter(({ entranceName }) => entranceName === entrance);
}

/** The document in which Olares stores an app's policy. */
export function policyDocument(manifest: AppManifest): string {
  const entries = manifest.entrances.map(({ name, authLevel }) => {
    const rules = policiesOf(manifest, name).map(({ uriRegex, level, oneTime, validSeconds }) => ({
      uri: uriRegex,
      policy: level,
      one_time: oneTime,
      valid_duration: validSeconds,
    }));
    const entry = {
      default_policy: authLevel === 'public' ? 'public' : 'system',
      sub_policies: rules.length > 0 ? rules : null,
      one_time: false,
      valid_duration: 0,
    };
    return [name, entry];
  });
  return JSON.stringify(Object.fromEntries(entries));
}
