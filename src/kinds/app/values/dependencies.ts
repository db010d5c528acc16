import { type JsonObject, mapsAt } from '../../../base/json.ts';
import { mapLimited } from '../../../base/limit.ts';
import type { Kube } from '../../../kube/types.ts';
import { instancesOf, type Neighbourhood } from '../checks/neighbours.ts';
import type { ChartFacts } from './facts.ts';

export function clusterWideDependencies(around: Neighbourhood): ChartFacts[] {
  const found = around.manifest.dependencies.flatMap((dependency) =>
    dependency.type === 'application' ? (instancesOf(dependency, around).find((one) => one.isClusterWide) ?? []) : [],
  );
  return [...new Set(found)];
}

/** `dep` and `svcs`: where the entrances and Services of the cluster-scoped dependencies are. */
export async function dependencyValues(
  dependencies: readonly ChartFacts[],
  kube: Kube | undefined,
  signal: AbortSignal | undefined,
): Promise<{ dep: JsonObject; svcs: JsonObject }> {
  const dep = dependencies.flatMap(({ entrances, namespace }) =>
    entrances.flatMap(({ name, host, port }) => [
      [`${name}_host`, `${host}.${namespace}`],
      [`${name}_port`, BigInt(port)],
    ]),
  );
  const namespaces = dependencies.flatMap(({ releases }) => releases.map(({ namespace }) => namespace));
  const lists = await mapLimited(namespaces, 8, async (namespace) =>
    kube ? (await kube.list({ apiVersion: 'v1', kind: 'Service', namespace }, { signal })).items : [],
  );
  const svcs = lists.flat().flatMap((service) => {
    const { name, namespace } = service.metadata;
    return [
      [`${name}_host`, `${name}.${namespace}`],
      [`${name}_ports`, mapsAt(service, 'spec', 'ports').map(({ port }) => BigInt(Number(port)))],
    ];
  });
  return { dep: Object.fromEntries(dep), svcs: Object.fromEntries(svcs) };
}
