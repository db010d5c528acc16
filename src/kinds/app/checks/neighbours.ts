import { satisfies } from '../../../go/semver.ts';
import { listWords } from '../../../spec/fields.ts';
import type { AppManifest, Dependency } from '../manifest/types.ts';
import { type AppIdentity, type AppRelease, ownerNamespaces } from '../names.ts';
import { type ChartFacts, describeApp, type Refusal } from '../values/facts.ts';

/** An app among those that are installed already. */
export interface Neighbourhood {
  manifest: AppManifest;
  identity: AppIdentity;
  /** The releases that this App would deploy. */
  releases: readonly AppRelease[];
  isClusterWide: boolean;
  admins: readonly string[];
  others: readonly ChartFacts[];
}

const fits = ({ version }: Dependency, other: ChartFacts): boolean =>
  version === '' || satisfies(other.version, version);

/** The instances that could serve a dependency: the owner's own and the cluster-wide ones, those that fit first. */
export function instancesOf(dependency: Dependency, { identity, others }: Neighbourhood): ChartFacts[] {
  const rank = (other: ChartFacts): number => Number(fits(dependency, other)) * 2 + Number(other.isClusterWide);
  return others
    .filter(({ name, rawName }) => name === dependency.name || rawName === dependency.name)
    .filter(({ owner, isClusterWide }) => isClusterWide || owner === identity.owner)
    .sort((a, b) => rank(b) - rank(a));
}

/** What must be installed first. The client of a `v2` app needs its server, whether or not the manifest says so. */
export function requiredApps({ manifest, identity, releases }: Neighbourhood): Dependency[] {
  const required = manifest.dependencies.filter((one) => one.type === 'application' && one.mandatory && !one.selfRely);
  const isClientOnly = releases.length < identity.releases.length;
  if (!isClientOnly || required.some(({ name }) => name === manifest.name)) return required;
  return [...required, { name: manifest.name, type: 'application', version: '', mandatory: true, selfRely: false }];
}

export function rightsRefusals({ manifest, identity, admins }: Neighbourhood): Refusal[] {
  const reason =
    (manifest.onlyAdmin && 'is for administrators only') ||
    (manifest.type === 'middleware' && 'is a server for the whole cluster') ||
    (manifest.shared && 'is shared by the whole cluster') ||
    (manifest.clusterScoped && 'is cluster-scoped');
  if (!reason || admins.includes(identity.owner)) return [];
  const hint = `The Platform's admins are ${listWords(admins, 'and')}.`;
  return [{ code: 'admin-only', message: `${reason}, and ${identity.owner} is not an administrator`, hint }];
}

function dependencyRefusals(around: Neighbourhood): Refusal[] {
  return requiredApps(around).flatMap((dependency): Refusal[] => {
    const [best] = instancesOf(dependency, around);
    if (best && fits(dependency, best)) return [];
    const isOwn = dependency.name === around.manifest.name;
    const what =
      `${isOwn ? "an administrator's instance of " : 'the app '}${dependency.name} ${dependency.version}`.trim();
    const found = best ? `but ${describeApp(best)} is at ${best.version}` : 'which is not installed';
    const hint = 'Install what it needs first, or name that App in dependsOn.';
    return [{ code: 'missing-dependency', message: `needs ${what}, ${found}`, hint }];
  });
}

function conflictRefusals({ manifest, identity, others }: Neighbourhood): Refusal[] {
  const names = ({ name, rawName }: AppIdentity | ChartFacts, conflicts: readonly string[]): boolean =>
    conflicts.includes(name) || conflicts.includes(rawName);
  return others
    .filter((other) => other.owner === identity.owner && other.rawName !== identity.rawName)
    .filter((other) => names(other, manifest.conflicts) || names(identity, other.conflicts))
    .map((other) => ({ code: 'app-conflict', message: `conflicts with ${describeApp(other)}, which is installed` }));
}

function duplicateRefusals({ manifest, identity, releases, isClusterWide, others }: Neighbourhood): Refusal[] {
  const { name, owner } = identity;
  const twin = others.find(
    (other) => other.name === name && (other.owner === owner || (isClusterWide && other.isClusterWide)),
  );
  if (twin) {
    const hint = manifest.allowMultipleInstall ? 'Give a further instance a name of its own, in instance.' : undefined;
    const scope = twin.owner === owner ? `for ${owner}` : `for the whole cluster, by ${twin.owner}`;
    return [{ code: 'app-exists', message: `is installed already ${scope}, through another App`, hint }];
  }
  const own = new Set(releases.map(({ namespace }) => namespace));
  for (const common of ownerNamespaces(owner)) own.delete(common);
  return others.flatMap((other) =>
    other.releases
      .filter(({ namespace }) => own.has(namespace))
      .map(({ namespace }) => ({
        code: 'forbidden-namespace',
        message: `would go into ${namespace}, which belongs to ${describeApp(other)}`,
      })),
  );
}

export function neighbourRefusals(around: Neighbourhood): Refusal[] {
  return [...duplicateRefusals(around), ...dependencyRefusals(around), ...conflictRefusals(around)];
}
