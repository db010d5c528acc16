import { DavitError, messageOf } from '../../base/error.ts';
import { compareVersions, parseConstraint, parseVersion, tryParse } from '../../go/semver.ts';
import { isExactVersion } from '../versions.ts';

const buildOf = (metadata: string): number => (/^\d+$/.test(metadata) ? Number(metadata) : -1);

/** By semantic version, then by build number: `v1.2.3+10` comes after `v1.2.3+9`. What is no version comes first. */
export function comparePackageVersions(a: string, b: string): number {
  const [first, second] = [tryParse(parseVersion, a), tryParse(parseVersion, b)];
  if (!first || !second) return Number(Boolean(first)) - Number(Boolean(second));
  return compareVersions(first, second) || buildOf(first.metadata) - buildOf(second.metadata);
}

export function newestFirst(versions: readonly string[]): string[] {
  return versions.toSorted((a, b) => comparePackageVersions(b, a));
}

/** A range ignores the build number. The empty range takes every version. */
export function isInRange(version: string, range: string): boolean {
  if (range === '') return true;
  const parsed = tryParse(parseVersion, version);
  try {
    return parsed !== undefined && parseConstraint(range)(parsed);
  } catch (cause) {
    throw new DavitError(
      'invalid-version',
      `${JSON.stringify(range)} is not a version or a range: ${messageOf(cause)}`,
    );
  }
}

/** As `isInRange`, but a user who names a build gets that build. */
export function isAsAsked(version: string, asked: string): boolean {
  const namesBuild = isExactVersion(asked) && asked.includes('+');
  return namesBuild ? comparePackageVersions(version, asked) === 0 : isInRange(version, asked);
}

export function isPrerelease(version: string): boolean {
  return tryParse(parseVersion, version)?.prerelease !== '';
}
