import { mergeValues } from '../../chart/values.ts';
import type { Chart } from '../../chart/types.ts';
import type { ReleaseNode } from '../../graph/converge.ts';
import { type DesiredRelease, type Manager, type ReleaseRef, releaseKey } from '../../release/types.ts';
import type { PackageChart } from '../../source/catalog/definition.ts';
import { apiVersion } from '../../spec/fields.ts';
import { fluxReleaseName } from '../../spec/flux-release-name.ts';
import { rolloutSpec } from '../../spec/package.ts';
import { completeRelease, type ReleaseFields } from '../../spec/release.ts';
import { releaseNode } from '../release/node.ts';
import type { Instance, Manifest, PackageRequest } from './instance.ts';
import { isNamedBy, manifestRelease, manifestsAround } from './manifests.ts';
import { applyPatches, collectPatches, type Patch, secretPathsOf } from './patches.ts';

function chartReleaseName({ name, definition, format, request }: Instance, chart: PackageChart): string {
  const chosen = name === request.name ? request.spec.releaseName : undefined;
  const stem = chosen ?? (format === 'helm' ? name : `${name}-${definition.name}`);
  return fluxReleaseName(chart.isListed ? `${stem}-${chart.name}` : stem);
}

/** A release with the request's ways of rolling out. Only with a `chart` can it be deployed. */
export function requestNode(
  { name, spec, references, manager }: PackageRequest,
  release: ReleaseRef,
  { chart, ...more }: Partial<Omit<ReleaseFields, 'chart'>> & { chart?: Chart } = {},
): ReleaseNode {
  const { serviceAccountName } = spec;
  const given = {
    ...rolloutSpec().parse(spec),
    ...more,
    serviceAccountName,
    targetNamespace: release.namespace,
  };
  const fields = completeRelease({ ...given, chart: { path: '.' } });
  const nobody: Manager = { apiVersion, kind: 'Package', namespace: references.namespace, name, via: 'command' };
  const place = { id: releaseKey(release), dependsOn: [], name: release.name, manager: manager ?? nobody };
  const charts = { ...references.charts, load: async () => chart as Chart };
  const node = releaseNode(fields, place, { ...references, charts, onChart: undefined });
  // A dependency's releases name no manager, so that a resource can take it over.
  return { ...node, options: { ...node.options, manager } };
}

/** Each after the one before it. */
export function chained(nodes: readonly ReleaseNode[]): ReleaseNode[] {
  return nodes.map((node, index) => ({
    ...node,
    dependsOn: nodes.slice(Math.max(0, index - 1), index).map(({ id }) => id),
  }));
}

function chartNode(instance: Instance, index: number, patches: () => Promise<Patch[]>): ReleaseNode {
  const { request, namespace, definition, charts } = instance;
  const listed = definition.charts[index] as PackageChart;
  const { values, valuesFrom } = request.spec;
  const own = instance.name === request.name ? { values, valuesFrom } : {};
  const node = requestNode(
    request,
    { name: chartReleaseName(instance, listed), namespace },
    { ...own, chart: charts[index] },
  );
  const resolve = async (): Promise<DesiredRelease> => {
    const [desired, all] = await Promise.all([node.resolve(), patches()]);
    const mine = all.filter(({ target }) => target.chartName === listed.name);
    const patched = applyPatches(listed.values, mine);
    const secretPaths = [...secretPathsOf(patched, mine), ...(desired.secretPaths ?? [])];
    return { ...desired, values: mergeValues(patched, desired.values), secretPaths };
  };
  return { ...node, resolve };
}

function manifestNode(
  instance: Instance,
  manifest: Manifest,
  suffix: string,
  patches: () => Promise<Patch[]>,
): ReleaseNode {
  const { spec } = instance.request;
  const nameOf = (ending: string): string => fluxReleaseName(`${instance.name}-${ending}`);
  const release = { name: nameOf(suffix), namespace: manifest.namespace };
  const node = requestNode(instance.request, release, { takeOwnership: spec.takeOwnership || spec.adoptManifests });
  return {
    ...node,
    options: { ...node.options, siblings: ['manifests', 'resources'].map(nameOf) },
    resolve: async () => ({
      ...release,
      ...(await manifestRelease(instance, manifest, await patches())),
      createNamespace: true,
    }),
  };
}

function unchainedNodes(instance: Instance): ReleaseNode[] {
  let collected: Promise<Patch[]> | undefined;
  const patches = (): Promise<Patch[]> => (collected ??= collectPatches(instance));
  const { before, after } = manifestsAround(instance);
  return [
    ...instance.components.flatMap(unchainedNodes),
    ...before.map((manifest) => manifestNode(instance, manifest, 'manifests', patches)),
    ...instance.charts.map((_, index) => chartNode(instance, index, patches)),
    ...after.map((manifest) => manifestNode(instance, manifest, 'resources', patches)),
  ];
}

/** The releases of a package's components, then its own. */
export function instanceNodes(instance: Instance): ReleaseNode[] {
  return chained(unchainedNodes(instance));
}

/** One warning for each setting or transformation with a target that the package does not have. */
export function strayTargets({ definition, manifests, components }: Instance): string[] {
  const { name, valueDefinitions, transformations, charts } = definition;
  const sources = [
    ...Object.entries(valueDefinitions).map(([key, { targets }]) => ({ origin: `setting ${key}`, targets })),
    ...transformations.map(({ source, targets }) => ({ origin: `transformation ${source.path}`, targets })),
  ];
  const own = sources.flatMap(({ origin, targets }) =>
    targets.flatMap(({ chartName, resource }) => {
      const isThere =
        charts.some((chart) => chart.name === chartName) ||
        manifests.some(({ objects, namespace }) => objects.some((object) => isNamedBy(resource, object, namespace)));
      const what = resource ? `${resource.kind} ${resource.name}` : `the chart ${chartName}`;
      return isThere ? [] : `the ${origin} of ${name} is meant for ${what}, which the package does not have`;
    }),
  );
  return [...new Set([...components.flatMap(strayTargets), ...own])];
}
