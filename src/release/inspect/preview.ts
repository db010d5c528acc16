import { renderChart } from '../../chart/render.ts';
import { withRemoteSchemas } from '../../chart/schema/remote.ts';
import type { Rendered, RenderOptions } from '../../chart/types.ts';
import { type DeployOptions, prepareDeploy } from '../deploy.ts';
import type { ShownRevision } from './masking.ts';
import { pendingRecord, withInfo } from '../records/record.ts';
import { apiVersionsOf } from '../render/with-cluster.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { contend, notFound, readStanding } from '../rollout/standing.ts';
import { SecretValues, withoutValues } from '../secret-values.ts';
import type { Session } from '../session.ts';
import type { DesiredRelease } from '../types.ts';

const description = 'Dry run complete';

async function renderAlone(
  desired: DesiredRelease,
  pass: RenderOptions & { firstDeployed?: string },
  warn: (message: string) => void,
): Promise<ShownRevision> {
  const { chart, secretPaths, downloadSchema } = desired;
  const render = (remoteSchemas?: RenderOptions['remoteSchemas']): Rendered =>
    renderChart(chart, { ...desired, ...pass, remoteSchemas });
  let rendered: Rendered;
  try {
    rendered = downloadSchema ? await withRemoteSchemas(render, downloadSchema) : render();
  } catch (error) {
    throw withoutValues(error, desired);
  }
  for (const warning of rendered.warnings) warn(warning);
  return { state: { secretPaths }, record: withInfo(pendingRecord(desired, rendered, pass), { description }) };
}

/** The unmasked revision that an install would make, rendered with no cluster. */
export async function previewOffline(desired: DesiredRelease, warn: (message: string) => void): Promise<ShownRevision> {
  const secrets = new SecretValues([desired.name, desired.namespace]);
  secrets.addValues(desired.values, desired.secretPaths);
  try {
    return await renderAlone(desired, {}, (message) => warn(secrets.mask(message)));
  } catch (error) {
    throw secrets.maskError(error);
  }
}

/** The unmasked revision that an upgrade would make. It reads the records, but looks up and checks no object. */
export function previewOnClient(
  session: Session,
  wanted: DesiredRelease,
  options: DeployOptions,
): Promise<ShownRevision> {
  return contend(session, wanted, options, async (run) => {
    run.secrets.addValues(wanted.values, wanted.secretPaths);
    const [standing, discovery] = await Promise.all([readStanding(run, 'peek'), run.kube.discover(run.call)]);
    const previous = standing.isInstalled ? (standing.good ?? standing.head) : undefined;
    if (!previous && options.intent === 'upgrade') throw notFound(wanted);
    const pass = {
      revision: (standing.head?.version ?? 0) + 1,
      isUpgrade: previous !== undefined,
      firstDeployed: previous?.record.info.first_deployed,
      kubeVersion: discovery.kubeVersion,
      apiVersions: apiVersionsOf(discovery),
    };
    return renderAlone((previous && options.inherit?.(previous)) ?? wanted, pass, run.warn);
  });
}

/** The unmasked revision that one of Helm's commands would make, after every check that precedes its first write. */
export function previewOnServer(
  session: Session,
  desired: DesiredRelease,
  options: DeployOptions,
): Promise<ShownRevision> {
  return contend(session, desired, options, async (run) => {
    // Only `converge` can find that no revision is needed.
    const { request } = (await prepareDeploy(run, desired, options, 'peek')) as Rollout;
    return { state: request.state, record: withInfo(request.record, { description }) };
  });
}
