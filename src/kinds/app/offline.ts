import type { ReleaseNode } from '../../graph/converge.ts';
import { renderChart } from '../../chart/render.ts';
import type { KubeObject } from '../../kube/types.ts';
import { type DesiredRelease, releaseKey } from '../../release/types.ts';
import { objectsOf } from './checks/output.ts';
import { appChart } from './manifest/chart.ts';
import { appNode } from './nodes.ts';
import { requirePlatform } from './platform.ts';
import type { AppSecrets } from './provision.ts';
import { type AppRequest, blankRecord } from './run.ts';
import { prepareChart } from './values/prepare.ts';
import { compose } from './wish.ts';

const placeholders: AppSecrets = { get: () => undefined, once: (key) => `PLACEHOLDER-${key.replace(/\W+/g, '-')}` };

/** The routes and policies beside a chart go by its Services. */
function renderObjects(desired: DesiredRelease, kubeVersion: string | undefined): KubeObject[] {
  const { chart, name, namespace, values, transform } = desired;
  const rendered = renderChart(chart, { name, namespace, values, kubeVersion, skipSchemaValidation: true });
  return objectsOf(transform?.apply(rendered) ?? rendered, namespace);
}

/** An App's releases as far as they can be told without a cluster. Each generated secret is a marked placeholder. */
export async function offlineNodes(request: AppRequest): Promise<ReleaseNode[]> {
  const { spec, references, manager } = request;
  const [platform, chart] = await Promise.all([requirePlatform(spec.platform, references), appChart(spec, references)]);
  const prepared = await prepareChart({ chart, spec, platform, references, secrets: placeholders, others: [] });
  for (const warning of prepared.warnings) references.onUnreadable?.(warning);
  const ingredients = { prepared, platform, secrets: placeholders };
  const rendered = compose(request, ingredients).charts.flatMap((one) => renderObjects(one, references.kubeVersion));
  const { installation, companions, charts } = compose(request, { ...ingredients, rendered });
  const desired = new Map([...companions, ...charts].map((one) => [releaseKey(one), one]));
  return installation.releases.map((release) =>
    appNode(request, blankRecord(manager), release, {
      desired: desired.get(releaseKey(release)) as DesiredRelease,
      isConfined: false,
    }),
  );
}
