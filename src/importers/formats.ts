import { type Json, textAt } from '../base/json.ts';
import { suggest } from '../base/suggest.ts';
import { foreignGroupOf } from '../spec/resources.ts';
import type { Importer } from './foreign-object.ts';

interface Format {
  groups: readonly string[];
  /** The kinds that become resources. */
  kinds: readonly string[];
  /** The other kinds in those groups, which those refer to. */
  sources: readonly string[];
  load(): Promise<Importer>;
}

/** The tools whose files Davit reads. An importer's code is loaded only when one of its API groups is seen. */
export const formats: readonly Format[] = [
  {
    groups: ['helm.toolkit.fluxcd.io', 'source.toolkit.fluxcd.io'],
    kinds: ['HelmRelease'],
    sources: ['HelmRepository', 'OCIRepository', 'GitRepository', 'HelmChart', 'Bucket', 'ExternalArtifact'],
    load: async () => (await import('./flux/helm-release.ts')).importFlux,
  },
  {
    groups: ['orkestra.azure.microsoft.com'],
    kinds: ['ApplicationGroup'],
    sources: [],
    load: async () => (await import('./orkestra.ts')).importOrkestra,
  },
  {
    groups: ['extensions.kubeblocks.io'],
    kinds: ['Addon'],
    sources: [],
    load: async () => (await import('./kubeblocks.ts')).importKubeBlocks,
  },
  {
    groups: ['packages.glasskube.dev'],
    kinds: ['ClusterPackage', 'PackageRepository', 'Package'],
    sources: ['PackageInfo'],
    load: async () => (await import('./glasskube.ts')).importGlasskube,
  },
];

/** A slip of the fingers, a part left out, or a name without the dot that every custom resource's group has. */
function isMisspelt(group: string, known: readonly string[]): boolean {
  const isPartOf = (whole: string): boolean => group.split('.').every((part) => whole.split('.').includes(part));
  return !group.includes('.') || suggest(group, known) !== undefined || known.some(isPartOf);
}

/** A release under a misspelt group counts too, so that it is refused. Another tool's kind of that name does not. */
export function formatOf(document: Json): Format | undefined {
  const group = foreignGroupOf(document);
  if (group === undefined) return undefined;
  const kind = textAt(document, 'kind') ?? '';
  return formats.find(
    ({ groups, kinds }) => groups.includes(group) || (kinds.includes(kind) && isMisspelt(group, groups)),
  );
}
