import type { JsonObject } from '../../src/base/json.ts';
import { mapLimited } from '../../src/base/limit.ts';
import { renderChart } from '../../src/chart/render.ts';
import { readinessOf } from '../../src/kube/readiness.ts';
import type { Kube, KubeObject } from '../../src/kube/types.ts';
import { encodeNewRecord } from '../../src/release/records/codec.ts';
import { type ReleaseRecord, storeChart } from '../../src/release/records/record.ts';
import { recordRef, recordType } from '../../src/release/records/secret.ts';
import { loadLocalChart } from '../../src/source/local.ts';
import { secondsOf } from './workbench.ts';

interface Fleet {
  chart: string;
  namespace: string;
  names: readonly string[];
  values?: JsonObject;
}

export function recordSecret(record: ReleaseRecord): KubeObject {
  const { name, namespace, version, info } = record;
  const labels = { name, owner: 'helm', status: info.status, version: String(version) };
  const metadata = { name: recordRef(record).name, namespace, labels };
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    type: recordType,
    metadata,
    data: { release: encodeNewRecord(record).data },
  };
}

/**
 * The seconds that the API server alone needs for a fleet of a chart with one Deployment. For each release a bare
 * client writes the record, applies ready-made objects, waits on one shared watch and marks the record.
 */
export async function floorSeconds(kube: Kube, { chart: path, namespace, names, values }: Fleet): Promise<number> {
  const chart = await loadLocalChart(path);
  const releases = names.map((name) => {
    const rendered = renderChart(chart, { name, namespace, values });
    const objects = rendered.documents.flatMap(({ object }) => (object ?? []) as unknown as KubeObject[]);
    const record = {
      name,
      namespace,
      version: 1,
      chart: storeChart(chart, rendered.stored),
      manifest: rendered.manifest,
    };
    const secret = (status: 'pending-install' | 'deployed'): KubeObject =>
      recordSecret({ ...record, info: { status } });
    return {
      objects: objects.map((object) => ({ ...object, metadata: { ...object.metadata, namespace } })),
      pending: secret('pending-install'),
      deployed: secret('deployed'),
    };
  });
  await kube.discover();

  const stop = new AbortController();
  const waiting = new Map<string, () => void>();
  const onEvent = ({ object }: { object: KubeObject }): void => {
    if (readinessOf(object).state === 'ready') waiting.get(object.metadata.name)?.();
  };
  try {
    return await secondsOf(async () => {
      const { metadata } = await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
      const selection = { apiVersion: 'apps/v1', kind: 'Deployment', namespace };
      const watch = kube.watch(selection, {
        signal: stop.signal,
        from: metadata.resourceVersion,
        onList() {},
        onEvent,
      });
      const installs = mapLimited(releases, 128, async ({ objects, pending, deployed }) => {
        const workload = objects.find(({ kind }) => kind === 'Deployment') as KubeObject;
        const ready = new Promise<void>((resolve) => waiting.set(workload.metadata.name, resolve));
        await kube.create(pending);
        for (const object of objects) await kube.apply(object);
        await ready;
        await kube.replace(deployed);
      });
      await Promise.race([watch, installs]);
    });
  } finally {
    stop.abort();
  }
}
