import { DavitError } from '../../base/error.ts';
import type { Catalog } from '../../source/catalog/types.ts';
import { comparePackageVersions, isAsAsked, isInRange, isPrerelease } from '../../source/catalog/versions.ts';
import { type Demand, describeDemands } from './ledger.ts';

interface VersionWish {
  name: string;
  /** The user's version or range. */
  asked?: string;
  demands?: readonly Demand[];
  installed?: string;
  /** Leave the installed version for a newer one. */
  moves?: boolean;
  /** Take the highest that fits, as for a requirement, rather than the one that the catalogue recommends. */
  takesHighest?: boolean;
}

export function checkDemands(name: string, version: string, demands: readonly Demand[]): void {
  if (demands.every(({ range }) => isInRange(version, range))) return;
  throw new DavitError('version-conflict', `${name} is at ${version}, but ${describeDemands(demands)}`, {
    hint: `A shared package is never moved for another's sake. Move it with \`davit update ${name} --version …\`, or pick another version of what needs it.`,
  });
}

export async function chooseVersion(catalog: Catalog, wish: VersionWish): Promise<string> {
  const { name, asked = '', demands = [], installed, moves, takesHighest } = wish;
  const fits = (version: string): boolean =>
    isAsAsked(version, asked) && demands.every(({ range }) => isInRange(version, range));
  const standing = installed !== undefined && fits(installed) ? installed : undefined;
  if (standing && !moves) return standing;
  const { latest, all } = await catalog.versions(name);
  const fitting = all.filter(fits);
  const recommended = takesHighest
    ? undefined
    : [latest, ...fitting.filter((v) => comparePackageVersions(v, latest) < 0)];
  const stable = (versions: string[] = []): string | undefined =>
    versions.find((version) => version !== '' && fits(version) && (version === latest || !isPrerelease(version)));
  // A range that lies past the recommended version is the user's own choice.
  const chosen = stable(asked ? recommended?.slice(0, 1) : recommended) ?? stable(fitting) ?? fitting[0];
  if (standing && (!chosen || comparePackageVersions(chosen, standing) < 0)) return standing;
  if (chosen) return chosen;
  const hint = all.length > 0 ? `The newest in ${catalog.label}: ${all.slice(0, 5).join(', ')}.` : undefined;
  if (!all.some((version) => isAsAsked(version, asked)))
    throw new DavitError('version-not-found', `${name} has no version${asked && ` matching ${asked}`}`, { hint });
  const wishes = `${asked && `${asked} is asked for; `}${describeDemands(demands)}`;
  throw new DavitError('version-conflict', `no version of ${name} suits everyone: ${wishes}`, { hint });
}
