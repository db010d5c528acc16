import { createHash } from 'node:crypto';
import { isObject, type Json, type JsonObject, mapsAt, textAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import type { CapabilityReads, LookupQuery, Rendered } from '../../chart/types.ts';
import { objectKey } from '../../kube/refs.ts';
import { asKube } from '../objects/compare.ts';
import { belongsTo } from '../objects/targets.ts';
import type { Digest } from '../records/record.ts';
import { recordType } from '../records/secret.ts';
import type { DesiredRelease, ReleaseRef } from '../types.ts';
import type { ClusterRender, Render } from './with-cluster.ts';

/** Maps are sorted, and an int64 differs from the float64 of the same value, since templates can tell them apart. */
function hash(value: unknown): string {
  const text = JSON.stringify(value, (_, item: Json) => {
    if (typeof item === 'bigint') return { '\0int': String(item) };
    return isObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  });
  return createHash('sha256').update(text).digest('base64url');
}

export function inputsOf({ chart, values, postRender, transform, subchartNotes, skipCrds }: DesiredRelease): string {
  return hash({
    chart: chart.digest,
    values,
    postRender,
    transform: transform?.id,
    subchartNotes: subchartNotes || undefined,
    skipCrds: skipCrds || undefined,
  });
}

/** Tells the lookups that ask for one of a render's own objects, whose answers the render itself brings about. */
export function ownLookups(rendered: Rendered, release: ReleaseRef): (query: LookupQuery) => boolean {
  const keys = new Set<string>();
  for (const { object } of rendered.documents) {
    const ref = {
      apiVersion: textAt(object, 'apiVersion') ?? '',
      kind: textAt(object, 'kind') ?? '',
      name: textAt(object, 'metadata', 'name') ?? '',
    };
    keys
      .add(objectKey(ref))
      .add(objectKey({ ...ref, namespace: textAt(object, 'metadata', 'namespace') || release.namespace }));
  }
  const isHook = ({ kind, name }: LookupQuery): boolean =>
    rendered.hooks.some((hook) => hook.kind === kind && hook.name === name);
  return (query) => keys.has(objectKey(query)) || (query.namespace === release.namespace && isHook(query));
}

/** An answer without the release's own objects, and without what changes at every write. */
function steadyPart(answer: JsonObject | undefined, query: LookupQuery, release: ReleaseRef): Json {
  const objects = query.name ? [answer ?? {}] : mapsAt(answer, 'items');
  return objects
    .filter((object) => object.metadata && !belongsTo(asKube(object), release) && object.type !== recordType)
    .map((object) => ({
      ...object,
      metadata: { ...(object.metadata as JsonObject), resourceVersion: null, managedFields: null },
    }));
}

export async function answersOf(
  renders: ClusterRender,
  release: ReleaseRef,
  { capabilities, lookups }: { capabilities: CapabilityReads; lookups: LookupQuery[] },
): Promise<string> {
  const served = renders.apiVersions;
  // The chart may no longer make a lookup that fails now. The hash differs then, and the render finds out.
  const answers = await mapLimited(lookups, 8, (query) =>
    renders.answer(query).then(
      (answer) => steadyPart(answer, query, release),
      () => 'failed',
    ),
  );
  return hash({
    kubeVersion: capabilities.kubeVersion && renders.discovery.kubeVersion,
    apiVersions:
      capabilities.apiVersions === 'all'
        ? served.toSorted()
        : capabilities.apiVersions.map((name) => served.includes(name)),
    lookups: answers,
  });
}

export async function digestOf(
  renders: ClusterRender,
  desired: DesiredRelease,
  { rendered, asked }: Render,
): Promise<Digest> {
  const isOwn = ownLookups(rendered, desired);
  const reads = { capabilities: rendered.capabilityReads, lookups: asked.filter((query) => !isOwn(query)) };
  return { inputs: inputsOf(desired), ...reads, answers: await answersOf(renders, desired, reads) };
}
