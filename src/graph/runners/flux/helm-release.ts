import { formatDuration } from '../../../base/duration.ts';
import type { Json } from '../../../base/json.ts';
import type { Patch } from '../../../chart/post-render/types.ts';
import { writeYaml } from '../../../go/yaml/write.ts';
import { groupOf } from '../../../kube/refs.ts';
import type { KubeObject } from '../../../kube/types.ts';
import type { DeployOptions } from '../../../release/deploy.ts';
import { holdsData, mountsClaim, secretsReadBy } from '../../../release/objects/kept-data.ts';
import type { Target } from '../../../release/objects/targets.ts';
import type { DesiredRelease } from '../../../release/types.ts';
import type { FluxRunner } from '../types.ts';

export const valuesKey = 'values.yaml';

interface HelmReleaseRequest {
  desired: DesiredRelease;
  options: DeployOptions;
  runner: FluxRunner;
  timeoutMs: number;
  source: KubeObject;
  pick: object | undefined;
  valuesSecret: string | undefined;
  /** The objects that the chart renders. */
  targets: readonly Target[];
  /** By default, Flux uninstalls a release whose chart gets another name. */
  renamesChart: boolean;
  /** A Flux that lacks the field never adopts. */
  knowsOwnership: boolean;
}

/** The field of ours that each of Flux's newer ones stands for. */
export const fieldsBehind: Record<string, string> = {
  postRenderStrategy: 'postRender.includeHooks: false',
  commonMetadata: 'postRender.labels and postRender.annotations',
  chartNameChangeStrategy: 'a chart of another name, without an uninstall',
  disableSchemaValidation: 'skipSchemaValidation',
  driftDetection: 'drift',
  chartRef: 'a digest as chart.version',
};

/** Flux's targets take regular expressions. */
const literally = (name: string | undefined): string | undefined => name?.replace(/[^\w-]/g, '\\$&');

/** Helm deletes claims, namespaces and CRDs with the rest, unless they are marked. */
function keepPatches(targets: readonly Target[]): Patch[] {
  const guarding = new Set(targets.flatMap(({ object }) => (mountsClaim(object) ? secretsReadBy(object) : [])));
  const patches = targets.flatMap(({ key, ref: { apiVersion, kind, name } }): [string, Patch][] => {
    if (!holdsData({ apiVersion, kind }) && !guarding.has(key)) return [];
    const target = {
      group: groupOf(apiVersion) || undefined,
      kind,
      name: guarding.has(key) ? literally(name) : undefined,
    };
    const patch = { apiVersion, kind, metadata: { name: 'any', annotations: { 'helm.sh/resource-policy': 'keep' } } };
    return [[JSON.stringify(target), { target, patch }]];
  });
  return [...new Map(patches).values()];
}

function postRendering({ desired: { postRender = {} }, targets }: HelmReleaseRequest): object {
  const { images, labels, annotations, includeHooks } = postRender;
  const patches = [...(postRender.patches ?? []), ...keepPatches(targets)].map(({ patch, target }) => ({
    patch: typeof patch === 'string' ? patch : writeYaml(patch as Json),
    target,
  }));
  const kustomize = { patches: patches.length > 0 ? patches : undefined, images };
  return {
    postRenderers: kustomize.patches || images ? [{ kustomize }] : undefined,
    commonMetadata: labels || annotations ? { labels, annotations } : undefined,
    postRenderStrategy: includeHooks === false ? 'nohooks' : undefined,
  };
}

function actions({ desired, options, runner, renamesChart, knowsOwnership }: HelmReleaseRequest): object {
  const uninstall = { disableHooks: runner.skipHooks || undefined, disableWait: !options.wait || undefined };
  const rollback = { ...uninstall, disableWaitForJobs: !options.waitForJobs || undefined };
  const install = {
    ...rollback,
    crds: desired.skipCrds ? 'Skip' : 'CreateReplace',
    disableSchemaValidation: desired.skipSchemaValidation || undefined,
    disableTakeOwnership: (knowsOwnership && !options.takeOwnership) || undefined,
  };
  const upgrade = {
    ...install,
    remediation: { remediateLastFailure: options.rollbackOnFailure === true },
    chartNameChangeStrategy: renamesChart ? 'InPlaceUpdate' : undefined,
  };
  return { install, upgrade, rollback, uninstall, test: options.runTests ? { enable: true } : undefined };
}

/** Each of Flux's defaults that differs from ours is spelt out. */
export function helmReleaseSpec(request: HelmReleaseRequest): object {
  const { desired, options, runner, source, pick, valuesSecret } = request;
  const sourceRef = { kind: source.kind, name: source.metadata.name };
  const ignore = runner.drift.exempt.map(({ kind, name, paths }) => ({
    paths,
    target: kind || name ? { kind, name: literally(name) } : undefined,
  }));
  return {
    interval: formatDuration(runner.intervalMs),
    timeout: formatDuration(request.timeoutMs),
    releaseName: desired.name,
    targetNamespace: desired.namespace,
    storageNamespace: desired.storageNamespace ?? desired.namespace,
    serviceAccountName: runner.serviceAccountName,
    maxHistory: options.historyLimit,
    ...(pick ? { chart: { spec: { ...pick, sourceRef } } } : { chartRef: sourceRef }),
    valuesFrom: valuesSecret && [{ kind: 'Secret', name: valuesSecret, valuesKey }],
    driftDetection: {
      mode: runner.drift.mode === 'repair' ? 'enabled' : 'warn',
      ignore: ignore.length > 0 ? ignore : undefined,
    },
    ...actions(request),
    ...postRendering(request),
  };
}
