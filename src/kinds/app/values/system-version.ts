import { compareVersions, parseVersion, satisfies } from '../../../go/semver.ts';
import type { AppManifest } from '../manifest/types.ts';

/** Releases of Olares, newest first. Davit behaves as the first. */
const known = ['1.12.6', '1.12.5', '1.12.4', '1.12.3', '1.12.2', '1.12.1', '1.12.0', '1.11.6', '1.10.5'];

/** The newest known release in the app's range, else the lowest version that the range itself suggests. */
export function systemVersionFor({ dependencies }: Pick<AppManifest, 'dependencies'>): string | undefined {
  const ranges = dependencies.flatMap(({ type, version }) => (type === 'system' && version ? version : []));
  const named = [...ranges.join(' ').matchAll(/(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?/g)].flatMap(
    ([, major, minor, patch = 0]) =>
      [0, 1, -1].map((step) => `${Number(major)}.${Number(minor)}.${Math.max(Number(patch) + step, 0)}`),
  );
  named.sort((a, b) => compareVersions(parseVersion(a), parseVersion(b)));
  return [...known, ...named].find((version) => ranges.every((range) => satisfies(version, range)));
}
