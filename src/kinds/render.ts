import { DavitError, describeError } from '../base/error.ts';
import { mapLimited } from '../base/limit.ts';
import { postRender } from '../chart/post-render/post-render.ts';
import { renderChart } from '../chart/render.ts';
import { withRemoteSchemas } from '../chart/schema/remote.ts';
import type { Rendered, RenderOptions } from '../chart/types.ts';
import type { ReleaseNode } from '../graph/converge.ts';
import { sortGraph } from '../graph/order.ts';
import { type ReleaseRef, releaseKey } from '../release/types.ts';
import { type Declared, type DeclaredContext, expandDeclared } from './declared.ts';

interface RenderedRelease extends ReleaseRef {
  rendered: Rendered;
}

type OfflineOptions = Omit<DeclaredContext, 'read'> & Pick<RenderOptions, 'kubeVersion' | 'apiVersions'>;

async function renderNode(node: ReleaseNode, { kubeVersion, apiVersions }: OfflineOptions): Promise<RenderedRelease[]> {
  const desired = await node.resolve();
  const {
    chart,
    name,
    namespace,
    values,
    skipSchemaValidation,
    skipCrds,
    downloadSchema,
    postRender: patches,
  } = desired;
  const render = (remoteSchemas?: RenderOptions['remoteSchemas']): Rendered =>
    renderChart(chart, { name, namespace, values, skipSchemaValidation, kubeVersion, apiVersions, remoteSchemas });
  const plain = downloadSchema ? await withRemoteSchemas(render, downloadSchema) : render();
  const patched = patches ? postRender(plain, patches) : plain;
  return (node.divide?.(desired, patched) ?? [{ desired }]).map(({ desired: part }) => {
    const { crds, hooks, ...rest } = part.transform?.apply(patched) ?? patched;
    const rendered = { ...rest, crds: skipCrds ? [] : crds, hooks: node.options.skipHooks ? [] : hooks };
    return { ...node.release, name: part.name, rendered };
  });
}

/** Renders each release without a cluster, in dependency order. Values that only a cluster holds become placeholders. */
export async function renderDeclared(
  declared: readonly Declared[],
  options: OfflineOptions,
): Promise<{ releases: RenderedRelease[]; warnings: string[] }> {
  const warnings = new Set<string>();
  const resources = expandDeclared(declared, { ...options, onUnreadable: (warning) => warnings.add(warning) });
  const graphs = await mapLimited(
    resources,
    16,
    async ({ expansion }) => expansion.offlineNodes?.() ?? expansion.nodes,
  );
  const nodes = graphs.flatMap((graph) => sortGraph(graph));
  const ofNodes = await mapLimited(nodes, 16, async (node) => {
    try {
      return await renderNode(node, options);
    } catch (error) {
      throw error instanceof DavitError ? new DavitError(error.code, `${node.id}: ${describeError(error)}`) : error;
    }
  });
  const releases = ofNodes.flat();
  const ofReleases = releases.flatMap((release) =>
    release.rendered.warnings.map((text) => `${releaseKey(release)}: ${text}`),
  );
  return { releases, warnings: [...warnings, ...ofReleases] };
}
