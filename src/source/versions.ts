import { DavitError, messageOf } from '../base/error.ts';
import {
  type Constraint,
  compareVersions,
  parseConstraint,
  parseStrictVersion,
  parseVersion,
  tryParse,
} from '../go/semver.ts';

/** Whether the text names one version, and not a range as `1.2` does. */
export function isExactVersion(text: string): boolean {
  return tryParse(parseStrictVersion, text.replace(/^v/, '')) !== undefined;
}

function parseRange(wanted: string, chart: string): Constraint {
  try {
    return parseConstraint(wanted || '*');
  } catch (cause) {
    const message = `${chart}: ${JSON.stringify(wanted)} is not a version or a range: ${messageOf(cause)}`;
    throw new DavitError('invalid-source', message, { cause });
  }
}

/** As Helm picks: the version spelt exactly so, or else the newest in the range. No range means the newest stable one. */
export function pickVersion(available: readonly string[], wanted: string, chart: string): string {
  if (wanted && available.includes(wanted)) return wanted;
  const inRange = parseRange(wanted, chart);
  const newestFirst = available
    .flatMap((text) => tryParse(parseVersion, text) ?? [])
    .sort((a, b) => compareVersions(b, a));
  const picked = newestFirst.find(inRange);
  if (picked) return picked.original;
  const newest = newestFirst.slice(0, 5).map(({ original }) => original);
  const prereleases = newestFirst[0]?.prerelease
    ? ' A prerelease needs its exact version, or a range such as >=1.0.0-0.'
    : '';
  throw new DavitError(
    'version-not-found',
    `${chart} has no ${wanted ? `version matching ${wanted}` : 'stable version'}`,
    {
      hint: newest.length > 0 ? `The newest it has: ${newest.join(', ')}.${prereleases}` : undefined,
    },
  );
}
