import * as z from 'zod';
import { textAt, valueAt } from '../base/json.ts';
import { once } from '../base/once.ts';
import { anyMap, duration, objectName, type Parsed, rule, text, textMap } from './fields.ts';

const jobSettings = once(() =>
  z.strictObject({
    image: text.optional().describe("Davit's image. Default: `DAVIT_IMAGE`, which the controller sets to its own."),
    imagePullSecrets: z.array(objectName).optional().describe("The Secrets for pulling the pod's images."),
    tolerations: z.array(anyMap).optional().describe("The pod's tolerations."),
    affinity: anyMap.optional().describe("The pod's affinity."),
    nodeSelector: textMap.optional().describe('Labels that the node must have.'),
    annotations: textMap.optional().describe("The pod's annotations, such as one that keeps a sidecar out."),
    resources: anyMap.optional().describe('The requests and limits of each container.'),
    retries: z.int32().min(0).default(3).describe('How many more pods are started after one that fails.'),
    ttl: duration.default('5m').describe('How long a finished Job stays, with the logs of its pods.'),
  }),
);

export type JobSettings = Parsed<typeof jobSettings>;

/** For a release that has no `job` block. */
export function defaultJobSettings(): JobSettings {
  return jobSettings().parse({});
}

/** The fields that say what deploys a release. `runnerRule` goes with them. */
export const runnerFields = {
  runner: z
    .enum(['inline', 'job', 'flux'])
    .default('inline')
    .describe("What deploys the release: Davit's own process, Davit in a Kubernetes Job, or Flux's helm-controller."),
  job: z.lazy(jobSettings).optional().describe('With `runner: job`, where and how the Job runs.'),
};

const hasEntries = (list: unknown): boolean => Array.isArray(list) && list.length > 0;

/** Each field that Flux cannot honour, and why. */
function beyondFlux({ chart, readiness, recreate, deleteData }: Record<string, unknown>): [string, string][] {
  const [path, url, git, ref, version, repository] = ['path', 'url', 'git', 'ref', 'version', 'repository'].map(
    (field) => textAt(chart, field),
  );
  const hasLogin = /^(https?|oci):\/\/[^/]*@/.test(repository ?? git ?? '');
  const refusals: [unknown, string, string][] = [
    [path && !git && !textAt(chart, 'image'), 'chart.path', 'Flux reads no local file; use repository or git'],
    [url, 'chart.url', 'Flux has no source for one archive; use repository or git'],
    [valueAt(chart, 'verify'), 'chart.verify', 'Flux does not check provenance files'],
    [repository && !/^(https?|oci):\/\//.test(repository), 'chart.repository', 'Flux needs a URL'],
    [git && !/^(https?|ssh):\/\//.test(git), 'chart.git', 'Flux needs an http, https or ssh URL'],
    [hasLogin, git ? 'chart.git' : 'chart.repository', 'the login in it would be in the open; use secretRef'],
    [git && !ref && !version, 'chart.git', 'Flux does not follow a default branch; set ref or version'],
    [ref && /^v?\d+(\.\d+)+/.test(ref), 'chart.ref', `Flux must know its kind; write refs/tags/${ref}, or refs/heads/`],
    [hasEntries(readiness), 'readiness', 'Flux judges readiness by its own rules'],
    [hasEntries(recreate), 'recreate', 'Flux cannot recreate single objects'],
    [deleteData === true, 'deleteData', "Flux does not delete a StatefulSet's claims or a chart's CRDs"],
  ];
  return refusals.flatMap(([applies, field, reason]): [string, string][] => (applies ? [[field, reason]] : []));
}

export const runnerRule: z.core.$ZodCheck<object> = rule((fields, complain) => {
  if (fields.runner === 'job') return;
  if (fields.job !== undefined) complain('goes with `runner: job`', 'job');
  if (valueAt(fields.chart, 'image') !== undefined) complain('needs `runner: job`', 'chart.image');
  if (fields.runner !== 'flux') return;
  for (const [field, reason] of beyondFlux(fields)) complain(`cannot go with \`runner: flux\`: ${reason}`, field);
});

/** A Stack checks every member before its first write, and undoes them together. */
export const memberRunnerRule: z.core.$ZodCheck<object> = rule(({ runner, chart, subcharts }, complain) => {
  if (runner === 'flux')
    complain('cannot be flux in a Stack, since Flux would redo what the Stack undoes; use Releases', 'runner');
  if (runner !== 'job') return;
  if (valueAt(chart, 'image') !== undefined)
    complain('cannot be in a Stack, which renders every member before its first write; use a Release', 'chart.image');
  if (hasEntries(subcharts)) complain('cannot go with `runner: job`, since they share one render', 'subcharts');
});
