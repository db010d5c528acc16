import { DavitError } from '../base/error.ts';
import { quote } from './strconv.ts';

/** A version as Masterminds/semver 3.5 reads it. The numbers are Go's uint64. */
export interface Version {
  readonly major: bigint;
  readonly minor: bigint;
  readonly patch: bigint;
  readonly prerelease: string;
  readonly metadata: string;
  /** The text it was parsed from. */
  readonly original: string;
}

/** Tells whether a version is in a range. */
export type Constraint = (version: Version) => boolean;

const maxVersionBytes = 256;
const maxConstraintBytes = 512;
const maxAlternatives = 32;
const maxUint64 = 2n ** 64n - 1n;

const identifiers = '[0-9A-Za-z-]+(?:\\.[0-9A-Za-z-]+)*';
const lenientVersion = new RegExp(
  `^v?(\\d+)(?:\\.(\\d+))?(?:\\.(\\d+))?(?:-(${identifiers}))?(?:\\+(${identifiers}))?$`,
);
const wholeIdentifiers = new RegExp(`^${identifiers}$`);

// Go's `\s` has no vertical tab, and its wildcard class lets `|` in, which decides how `1||2 - 3` fails.
const space = '[\\t\\n\\f\\r ]';
const wildNumber = '[0-9xX*|]+';
const wildVersion = `v?${wildNumber}(?:\\.${wildNumber}){0,2}(?:-${identifiers})?(?:\\+${identifiers})?`;
const operator = '[<>!]=|=[<>]|~>|[=<>~^]';
const term = `(?:(?:${operator})${space}*)?${wildVersion}`;
const hyphenRange = new RegExp(`${space}*(${wildVersion})${space}+-${space}+(${wildVersion})${space}*`, 'g');
const termList = new RegExp(`^${space}*${term}(?:(?:${space}*,${space}*|${space}+)${term})*${space}*$`);
const termParts = new RegExp(`(${operator})?${space}*(${wildVersion})`, 'g');

function badVersion(message: string): DavitError {
  return new DavitError('invalid-version', message);
}

function badConstraint(message: string): DavitError {
  return new DavitError('invalid-constraint', message);
}

/** Remembers results. Charts ask about the same few strings again and again; a flood of others only empties it. */
function remembered<T>(parse: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    let result = results.get(text);
    if (result === undefined) {
      result = parse(text);
      if (results.size >= 2000) results.clear();
      results.set(text, result);
    }
    return result;
  };
}

function checkLength(text: string): void {
  if (Buffer.byteLength(text) > maxVersionBytes)
    throw badVersion(`version string is too long (max ${maxVersionBytes} bytes)`);
}

function checkNoLeadingZero(parts: string[]): void {
  if (parts.some((part) => /^0\d+$/.test(part))) throw badVersion('version segment starts with 0');
}

function segment(digits = '0'): bigint {
  const value = BigInt(digits);
  if (value > maxUint64)
    throw badVersion(`error parsing version segment: strconv.ParseUint: parsing "${digits}": value out of range`);
  return value;
}

/** Go's `NewVersion`: takes a `v` prefix, missing numbers and leading zeros. Throws with Go's message. */
export const parseVersion: (text: string) => Version = remembered((text) => {
  checkLength(text);
  const match = lenientVersion.exec(text);
  if (!match) throw badVersion('invalid semantic version');
  const [, major, minor, patch, prerelease = '', metadata = ''] = match;
  const numbers = { major: segment(major), minor: segment(minor), patch: segment(patch) };
  checkNoLeadingZero(prerelease.split('.'));
  return { ...numbers, prerelease, metadata, original: text };
});

/** Go's `StrictNewVersion`: SemVer 2.0.0 and nothing else. */
export function parseStrictVersion(text: string): Version {
  if (text === '') throw badVersion('version string empty');
  checkLength(text);
  const match = /^([^.]*)\.([^.]*)\.([^+-]*)(?:-([^+]*))?(?:\+(.*))?$/s.exec(text);
  if (!match) throw badVersion('invalid semantic version');
  const [prerelease, metadata] = match.slice(4) as (string | undefined)[];
  if (metadata !== undefined && !wholeIdentifiers.test(metadata)) throw badVersion('invalid metadata string');
  if (prerelease !== undefined && !wholeIdentifiers.test(prerelease)) throw badVersion('invalid prerelease string');
  const numbers = match.slice(1, 4);
  if (!numbers.every((number) => /^\d+$/.test(number))) throw badVersion('invalid characters in version');
  checkNoLeadingZero(numbers);
  return parseVersion(text);
}

/** The result of one of this file's parsers, or undefined where it refuses the text. */
export function tryParse<T>(parse: (text: string) => T, text: string): T | undefined {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/** Go's `Version.String`: three numbers and no `v`. */
export function formatVersion({ major, minor, patch, prerelease, metadata }: Omit<Version, 'original'>): string {
  return `${major}.${minor}.${patch}${prerelease && `-${prerelease}`}${metadata && `+${metadata}`}`;
}

function order<T>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** An identifier too large for uint64 counts as a word. */
function numeric(identifier: string): bigint | undefined {
  return /^\d+$/.test(identifier) && BigInt(identifier) <= maxUint64 ? BigInt(identifier) : undefined;
}

function comparePrereleases(a: string, b: string): number {
  if (a === b) return 0;
  if (a === '' || b === '') return a === '' ? 1 : -1;
  const left = a.split('.');
  const right = b.split('.');
  const at = left.findIndex((identifier, index) => identifier !== right[index]);
  const x = left[at];
  const y = right[at];
  if (x === undefined || y === undefined) return order(left.length, right.length);
  const [m, n] = [numeric(x), numeric(y)];
  if (m === undefined) return n === undefined ? order(x, y) : 1;
  return n === undefined ? -1 : order(m, n);
}

/** -1, 0 or 1. Metadata does not count. */
export function compareVersions(a: Version, b: Version): number {
  return (
    order(a.major, b.major) ||
    order(a.minor, b.minor) ||
    order(a.patch, b.patch) ||
    comparePrereleases(a.prerelease, b.prerelease)
  );
}

/** The version in a term, with zeros for what was left open, and how many of its numbers were given. */
interface Bound {
  version: Version;
  given: number;
}

function parseBound(text: string): Bound {
  const [, core = '', prerelease = ''] = /^v?([^+-]*)([^+]*)/.exec(text) ?? [];
  const numbers = core.split('.');
  const wildcard = numbers.findIndex((number) => /^[xX*]$/.test(number));
  const given = wildcard < 0 ? numbers.length : wildcard;
  const filled = given === 3 ? text : [...numbers.slice(0, given), 0, 0, 0].slice(0, 3).join('.') + prerelease;
  const version = tryParse(parseVersion, filled);
  if (!version) throw badConstraint('constraint parser error');
  return { version, given };
}

/** Compares the first `count` numbers only. */
function compareLeading(a: Version, b: Version, count: number): number {
  if (count === 0) return 0;
  return (
    order(a.major, b.major) || (count > 1 && order(a.minor, b.minor)) || (count > 2 && order(a.patch, b.patch)) || 0
  );
}

/** A bare `*` is no true wildcard for `>`, `<=`, `!=` and `^`: Go treats it much like `0.0.0` there, and so do we. */
function termTest(op: string, { version: bound, given }: Bound): Constraint {
  const partial = given === 1 || given === 2;
  const atLeastWithSame = (count: number): Constraint => {
    return (version) => compareVersions(version, bound) >= 0 && compareLeading(version, bound, count) === 0;
  };
  const isZero = bound.major === 0n && bound.minor === 0n && bound.patch === 0n;
  const tilde = atLeastWithSame(partial ? given : isZero ? 0 : 2);
  switch (op) {
    case '<':
      return (version) => compareVersions(version, bound) < 0;
    case '>=':
    case '=>':
      return (version) => compareVersions(version, bound) >= 0;
    case '>':
      return (version) => (partial ? compareLeading(version, bound, given) : compareVersions(version, bound)) > 0;
    case '<=':
    case '=<':
      return (version) =>
        (given < 3 ? compareLeading(version, bound, given || 2) : compareVersions(version, bound)) <= 0;
    case '!=':
      return (version) =>
        partial
          ? compareLeading(version, bound, given) !== 0 || (given === 2 && version.prerelease !== bound.prerelease)
          : compareVersions(version, bound) !== 0;
    case '^':
      return atLeastWithSame(bound.major > 0n || given === 1 ? 1 : bound.minor > 0n || given === 2 ? 2 : 3);
    case '~':
    case '~>':
      return tilde;
    default:
      return given < 3 ? tilde : (version) => compareVersions(version, bound) === 0;
  }
}

/** Terms that must all hold. Prereleases are candidates only if one of the terms names a prerelease. */
function parseAlternative(text: string): Constraint {
  if (!termList.test(text)) throw badConstraint(`improper constraint: ${quote(text)}`);
  const terms = [...text.matchAll(termParts)].map(([, op = '', version = '']) => ({ op, bound: parseBound(version) }));
  const takesPrereleases = terms.some(({ bound }) => bound.version.prerelease !== '');
  const tests = terms.map(({ op, bound }) => termTest(op, bound));
  return (version) => (takesPrereleases || version.prerelease === '') && tests.every((test) => test(version));
}

/** Go's `NewConstraint`; call the result for `Check`. Throws with Go's message. */
export const parseConstraint: (text: string) => Constraint = remembered((text) => {
  if (Buffer.byteLength(text) > maxConstraintBytes)
    throw badConstraint(`constraint string is too long (max ${maxConstraintBytes} bytes)`);
  const texts = text.replace(hyphenRange, '>= $1, <= $2 ').split('||');
  if (texts.length > maxAlternatives) throw badConstraint(`too many constraint groups (max ${maxAlternatives})`);
  const alternatives = texts.map(parseAlternative);
  return (version) => alternatives.some((holds) => holds(version));
});

/** Helm's `IsCompatibleRange`: false, not an error, when either text is invalid. */
export function satisfies(version: string, range: string): boolean {
  const parsed = tryParse(parseVersion, version);
  return parsed !== undefined && (tryParse(parseConstraint, range)?.(parsed) ?? false);
}
