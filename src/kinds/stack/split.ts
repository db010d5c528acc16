import { DavitError } from '../../base/error.ts';
import { isObject, type JsonObject, textAt, valueAt } from '../../base/json.ts';
import { longestReleaseName } from '../../base/names.ts';
import { suggest } from '../../base/suggest.ts';
import { resolveChart } from '../../chart/dependencies.ts';
import { chartFromFiles } from '../../chart/load.ts';
import { joinManifest } from '../../chart/manifest.ts';
import type { Chart, ManifestDocument, Rendered } from '../../chart/types.ts';
import { mergeValues } from '../../chart/values.ts';
import { toBytes } from '../../go/bytes.ts';
import { type GraphNode, sortGraph } from '../../graph/order.ts';
import { objectKey } from '../../kube/refs.ts';
import { inputsOf } from '../../release/render/digest.ts';
import { type DesiredRelease, releaseKey } from '../../release/types.ts';
import { sha256 } from '../../source/digest.ts';
import type { StackMember } from '../../spec/stack.ts';

/** On the parent's record, which is written last: the digest of the one render that all the parts came from. */
export const renderLabel = 'davit.dev/render';

type Splitting = Pick<StackMember, 'subcharts' | 'subchartPrefix'>;

/** One release of a member. Its `id` is the release's key. */
export interface Part extends GraphNode {
  /** Absent for the parent. */
  subchart?: string;
  desired: DesiredRelease;
}

/** The direct subchart that a template belongs to, by the name that it has in its parent. */
export function subchartOf(path: string): string | undefined {
  return /^[^/]+\/charts\/([^/]+)\//.exec(path)?.[1];
}

/** Cleaned as Orkestra does, so that its releases keep their names. */
export function subchartReleaseName({ subchartPrefix }: Splitting, parent: string, subchart: string): string {
  return `${subchartPrefix ?? parent}-${subchart}`.toLowerCase().replace(/[^a-z0-9-]/g, '-');
}

function hash(value: unknown): string {
  return sha256(JSON.stringify(value)).slice(0, 40);
}

type Content = Pick<Rendered, 'documents'> & { hooks: readonly { path: string; manifest: string }[] };

/** It ignores the order, which differs between a render and its parts put together again. */
function digestOfContent({ documents, hooks }: Content): string {
  const texts = [...documents.map(({ path, text }) => `${path}\n${text}`), ...hooks.map(({ manifest }) => manifest)];
  return hash(texts.sort());
}

export function digestOfRender(desired: DesiredRelease, content: Content): string {
  return hash([inputsOf(desired), digestOfContent(content)]);
}

/** Of an object that several charts render, a single release gets the last. Two releases cannot share it. */
function lastOfEach(documents: readonly ManifestDocument[], namespace: string): ManifestDocument[] {
  const keys = documents.map(({ object }) => {
    const [apiVersion = '', kind = ''] = [textAt(object, 'apiVersion'), textAt(object, 'kind')];
    const name = textAt(object, 'metadata', 'name');
    return (
      name && objectKey({ apiVersion, kind, name, namespace: textAt(object, 'metadata', 'namespace') || namespace })
    );
  });
  const owners = new Map(documents.map(({ path }, index) => [keys[index], subchartOf(path)]));
  return documents.filter(({ path }, index) => !keys[index] || owners.get(keys[index]) === subchartOf(path));
}

function sliceOf(whole: Rendered, isOwn: (subchart: string | undefined) => boolean): Rendered {
  const own = <T extends { path: string }>(items: readonly T[]): T[] =>
    items.filter(({ path }) => isOwn(subchartOf(path)));
  const documents = own(whole.documents);
  const manifest = joinManifest(documents);
  return { ...whole, documents, manifest, hooks: own(whole.hooks), crds: own(whole.crds) };
}

/** A chart with no templates, since a part's objects come ready-made. It keeps the CRDs, which an upgrade compares. */
function carrierOf({ metadata: { name, version, appVersion } }: Chart, { crds }: Rendered): Chart {
  return chartFromFiles([
    { name: 'Chart.yaml', data: Buffer.from(JSON.stringify({ apiVersion: 'v2', name, version, appVersion })) },
    ...crds.map(({ text }, index) => ({ name: `crds/${index}.yaml`, data: Buffer.from(toBytes(text)) })),
  ]);
}

function carrying(desired: DesiredRelease, slice: Rendered, id: string): DesiredRelease {
  return {
    ...desired,
    chart: carrierOf(desired.chart, slice),
    postRender: undefined,
    transform: { id, apply: () => slice },
  };
}

/** The user's values as the subchart sees them, so that its record tells which of them are secret. */
function valuesFor(
  name: string,
  { values, secretPaths = [] }: DesiredRelease,
): Pick<DesiredRelease, 'values' | 'secretPaths'> {
  const section = valueAt(values, name);
  const own: JsonObject = isObject(section) ? section : {};
  const paths = secretPaths.flatMap((path) =>
    path[0] === 'global' ? [path] : path[0] === name ? [path.slice(1)] : [],
  );
  return {
    values: isObject(values.global)
      ? { ...own, global: mergeValues(isObject(own.global) ? own.global : {}, values.global) }
      : own,
    secretPaths: paths.filter((path) => path.length > 0),
  };
}

/** For each subchart that has something to deploy, those that come first. A disabled one passes its own on. */
function orderOf(fields: Splitting, chart: Chart, present: ReadonlySet<string>, warnings: string[]): GraphNode[] {
  const bundled = new Set([
    ...(chart.metadata.dependencies ?? []).map(({ name, alias }) => alias ?? name),
    ...chart.subcharts.map(({ metadata }) => metadata.name),
  ]);
  const listed = new Map(fields.subcharts.map(({ name, dependsOn }) => [name, dependsOn]));
  for (const name of listed.keys()) {
    if (bundled.has(name)) continue;
    const likely = suggest(name, bundled);
    warnings.push(`the chart has no subchart ${name}${likely ? `; did you mean ${likely}?` : ''}`);
  }
  const nodes = [...new Set([...listed.keys(), ...bundled, ...present])].map((id) => ({
    id,
    dependsOn: listed.get(id) ?? [],
  }));
  const earlier = new Map<string, string[]>();
  for (const { id, dependsOn } of sortGraph(
    nodes,
    `A subchart can depend only on subcharts of ${chart.metadata.name}.`,
  ))
    earlier.set(id, [
      ...new Set(dependsOn.flatMap((other) => (present.has(other) ? other : (earlier.get(other) ?? [])))),
    ]);
  return [...earlier].flatMap(([id, dependsOn]) => (present.has(id) ? { id, dependsOn } : []));
}

function checkNames(parts: readonly Part[]): void {
  for (const part of parts) {
    const { name } = part.desired;
    const twin = parts.find(({ id }) => id === part.id);
    if (name.length <= longestReleaseName && twin === part) continue;
    const problem = twin === part ? `is longer than ${longestReleaseName} characters` : 'is taken twice';
    throw new DavitError('invalid-resource', `the release name ${name} of the subchart ${twin?.subchart} ${problem}`, {
      hint: 'Set subchartPrefix, or give the subchart an alias.',
    });
  }
}

/** Divides one render of an umbrella chart into a release for each subchart, in their order, and the parent's last. */
export function divide(fields: Splitting, desired: DesiredRelease, rendered: Rendered): Part[] {
  const { name: parent, namespace, chart } = desired;
  const whole = { ...rendered, documents: lastOfEach(rendered.documents, namespace) };
  const outputs = [...whole.documents.filter(({ object }) => object), ...whole.hooks, ...whole.crds];
  const used = new Set(outputs.map(({ path }) => subchartOf(path)));
  const charts = new Map(
    resolveChart(chart, desired.values).root.subcharts.flatMap((node) =>
      used.has(node.name) ? [[node.name, node.chart] as const] : [],
    ),
  );
  const warnings = [...rendered.warnings];
  const releaseOf = (subchart: string) => ({ name: subchartReleaseName(fields, parent, subchart), namespace });
  const parts = orderOf(fields, chart, new Set(charts.keys()), warnings).map(({ id: subchart, dependsOn }): Part => {
    const own = charts.get(subchart) as Chart;
    const stored = { metadata: own.metadata, values: own.values };
    // The parent's record remembers what the render asked of the cluster.
    const capabilityReads = { kubeVersion: false, apiVersions: [] };
    const slice = { ...sliceOf(whole, (name) => name === subchart), notes: '', warnings: [], stored, capabilityReads };
    const alone = { ...desired, ...releaseOf(subchart), ...valuesFor(subchart, desired), chart: own };
    return {
      id: releaseKey(alone),
      dependsOn: dependsOn.map((other) => releaseKey(releaseOf(other))),
      subchart,
      desired: carrying(alone, slice, digestOfContent(slice)),
    };
  });
  const digest = digestOfRender(desired, whole);
  const rest = { ...sliceOf(whole, (name) => !charts.has(name ?? '')), warnings };
  const labelled = { ...desired, labels: { ...desired.labels, [renderLabel]: digest } };
  const last = {
    id: releaseKey(desired),
    dependsOn: parts.map(({ id }) => id),
    desired: carrying(labelled, rest, digest),
  };
  checkNames([...parts, last]);
  return [...parts, last];
}
