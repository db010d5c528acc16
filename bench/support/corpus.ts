import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { type Case, readCorpus } from '../../scripts/conformance/corpus.ts';
import { renderChart } from '../../src/chart/render.ts';
import type { Kube, KubeObject } from '../../src/kube/types.ts';
import { loadLocalChart } from '../../src/source/local.ts';
import { workloadKinds } from './verify.ts';

/** The charts that render with their defaults, from the smallest archive to the largest. */
export function chartsBySize(corpus: string): Case[] {
  return readCorpus(corpus)
    .filter(({ values, expect }) => !values && expect !== 'error')
    .sort((a, b) => statSync(a.chart).size - statSync(b.chart).size);
}

/** So many items at even steps from the first to the last. */
export function evenlySpaced<T>(items: readonly T[], count: number): T[] {
  if (items.length < count) throw new Error(`the corpus has ${items.length} such charts, and ${count} are needed`);
  return Array.from({ length: count }, (_, step) => items[Math.round((step * (items.length - 1)) / (count - 1))] as T);
}

export interface Installable {
  name: string;
  chart: string;
  /** What no other release of the same cluster may have too. */
  clusterWide: string[];
}

/**
 * Undefined unless the chart has a workload and can become ready in an empty sandbox: the API server accepts its
 * objects, or their CRDs come with it, and none is an APIService, which would need a running container.
 */
export async function installable(kube: Kube, { chart }: Case): Promise<Installable | undefined> {
  const name = basename(chart, '.tgz');
  const { kubeVersion, groupVersions, kinds, find } = await kube.discover().then((discovery) => ({
    ...discovery,
    find: ({ apiVersion, kind }: KubeObject) => discovery.find(apiVersion, kind),
  }));
  try {
    const inputs = { name, namespace: 'default', kubeVersion, apiVersions: [...groupVersions, ...kinds] };
    const { documents, crds } = renderChart(await loadLocalChart(chart), inputs);
    const objects = documents.flatMap(({ object }) => (object ?? []) as unknown as KubeObject[]);
    const hasKind = (wanted: string[]): boolean => objects.some(({ kind }) => wanted.includes(kind));
    if (
      !hasKind(workloadKinds) ||
      hasKind(['APIService']) ||
      crds.some(({ text }) => text.includes('k8s.io/v1beta1\n'))
    )
      return undefined;
    const isOwnKind = ({ kind }: KubeObject): boolean => crds.some(({ text }) => text.includes(` kind: ${kind}\n`));
    const clusterWide = crds.flatMap(({ text }) => /^ {2}name: (\S+)/m.exec(text)?.[1] ?? []);
    for (const object of objects.filter((one) => find(one) || !isOwnKind(one))) {
      const { metadata } = object;
      if (!find(object)?.namespaced || (metadata.namespace || 'default') !== 'default') clusterWide.push(metadata.name);
      await kube.apply(
        { ...object, metadata: { ...metadata, namespace: metadata.namespace || 'default' } },
        { dryRun: true },
      );
    }
    return { name, chart, clusterWide };
  } catch {
    return undefined;
  }
}
