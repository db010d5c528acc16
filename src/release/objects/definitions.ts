import { isObject, type Json, mapsAt, valueAt } from '../../base/json.ts';
import type { ChartMetadata } from '../../chart/types.ts';
import { compareVersions, parseVersion, tryParse } from '../../go/semver.ts';
import type { KubeObject } from '../../kube/types.ts';
import { asKube, hasAll } from './compare.ts';
import { releaseOf, type Target } from './targets.ts';

/** The chart that last wrote a CRD of `crds/`, as `name@version`. Releases share these CRDs, so none owns one. */
const sourceAnnotation = 'davit.dev/crd-source';

export function withSource(target: Target, { name, version }: ChartMetadata): Target {
  const { object } = target;
  const annotations = { ...object.metadata.annotations, [sourceAnnotation]: `${name}@${version}` };
  return { ...target, object: { ...object, metadata: { ...object.metadata, annotations } } };
}

/** Whether a live CRD is the chart's copy. The schemas are compared both ways, since a new one may only drop a rule. */
export function isAsDefined(live: KubeObject, wanted: KubeObject): boolean {
  const { [sourceAnnotation]: _source, ...annotations } = wanted.metadata.annotations ?? {};
  const versionsOf = ({ apiVersion, kind, spec }: KubeObject): KubeObject =>
    asKube({ apiVersion, kind, versions: valueAt(spec, 'versions') ?? null });
  return (
    hasAll(live, { ...wanted, metadata: { ...wanted.metadata, annotations } }) &&
    hasAll(versionsOf(wanted), versionsOf(live))
  );
}

function lostField(have: Json | undefined, want: Json | undefined): string | undefined {
  if (!isObject(have) || !isObject(want) || want['x-kubernetes-preserve-unknown-fields'] === true) return undefined;
  for (const [name, schema] of Object.entries(isObject(have.properties) ? have.properties : {})) {
    const wanted = valueAt(want, 'properties', name);
    const lost = wanted === undefined ? '' : lostField(schema, wanted);
    if (lost !== undefined) return `.${name}${lost}`;
  }
  return lostField(have.items, want.items) ?? lostField(have.additionalProperties, want.additionalProperties);
}

/** A version or field that the live CRD has and `wanted` lacks. The server drops such fields from stored objects. */
export function lossFrom(live: KubeObject, wanted: KubeObject): string | undefined {
  for (const version of mapsAt(live, 'spec', 'versions')) {
    const name = version.name as string;
    const same = mapsAt(wanted, 'spec', 'versions').find((candidate) => candidate.name === name);
    if (!same) return `the version ${name}`;
    const field = lostField(valueAt(version, 'schema', 'openAPIV3Schema'), valueAt(same, 'schema', 'openAPIV3Schema'));
    if (field) return `the field ${field.slice(1)} of ${name}`;
  }
  return undefined;
}

function compareTexts(a: string | undefined, b: string | undefined): number | undefined {
  const [first, second] = [tryParse(parseVersion, a ?? ''), tryParse(parseVersion, b ?? '')];
  return first && second && compareVersions(first, second);
}

/** Positive if `wanted` is newer than `live` by the versions that both state, and undefined if they state none. */
function compareStated(wanted: KubeObject, live: KubeObject): number | undefined {
  const marksOf = ({ metadata }: KubeObject): Record<string, string> => ({
    ...metadata.labels,
    ...metadata.annotations,
  });
  const [ours, theirs] = [marksOf(wanted), marksOf(live)];
  for (const key of Object.keys(ours).filter((key) => /[/-]version$/.test(key) && !key.startsWith('controller-gen.'))) {
    const order = compareTexts(ours[key], theirs[key]);
    if (order) return order;
  }
  const [[ourChart, ourVersion], [theirChart, theirVersion]] = [ours, theirs].map(
    (marks) => marks[sourceAnnotation]?.split('@') ?? [],
  ) as [string[], string[]];
  return ourChart === theirChart ? compareTexts(ourVersion, theirVersion) : undefined;
}

/**
 * Why a CRD of `crds/` must stay as it is, if it must. `shipped` is the same CRD in the release's last chart: a live
 * CRD with nothing beyond that is the release's own to change.
 */
export function reasonToKeep(
  live: KubeObject,
  wanted: KubeObject,
  shipped: KubeObject | undefined,
): string | undefined {
  const owner = releaseOf(live);
  if (owner) return `the release ${owner.namespace}/${owner.name} manages it`;
  const order = compareStated(wanted, live);
  if (order !== undefined && order < 0) return "the chart's copy is older";
  const loss = lossFrom(live, wanted);
  if (!loss || order !== undefined || (shipped && !lossFrom(live, shipped))) return undefined;
  return `the chart's copy lacks ${loss}, which others may rely on`;
}
