import { createHash, randomBytes } from 'node:crypto';
import { parseDuration } from '../../../base/duration.ts';
import { DavitError } from '../../../base/error.ts';
import type { KubeObject, ObjectRef } from '../../../kube/types.ts';
import { type ReleaseRef, releaseKey } from '../../../release/types.ts';
import { apiGroup } from '../../../spec/fields.ts';
import { fingerprint } from '../placement.ts';
import type { JobRunner } from '../types.ts';

export const jobLabel = `${apiGroup}/job`;
export const workerName = 'davit';
/** The work was refused before its first write, so another pod would fare no better. */
export const refusedExitCode = 2;

const settingsAnnotation = `${apiGroup}/job-settings`;
const orderAnnotation = `${apiGroup}/order`;
const orderFolder = '/davit/order';
const chartFolder = '/davit/chart';

/** One name for whatever a resource asks of a release, so that the API server refuses a second Job. */
export function jobRef(release: ReleaseRef, { namespace, owner }: JobRunner): ObjectRef {
  const stem = release.name.slice(0, 36).replaceAll('.', '-');
  const name = `davit-${stem}-${fingerprint([owner, releaseKey(release)])}`;
  return { apiVersion: 'batch/v1', kind: 'Job', namespace, name };
}

export function imageOf({ image }: JobRunner): string {
  if (image) return image;
  throw new DavitError('job-image', "`runner: job` needs Davit's image, and none is named", {
    hint: 'Set job.image, or the variable DAVIT_IMAGE.',
  });
}

/** It meets the Pod Security Standards' `restricted` level. */
function podSpec(runner: JobRunner, secretNames: readonly string[]): object {
  const { chart, resources, serviceAccountName, tolerations, affinity, nodeSelector, imagePullSecrets } = runner;
  const securityContext = {
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: true,
    capabilities: { drop: ['ALL'] },
  };
  const copy = `${chartFolder}/copy`;
  const chartMount = { name: 'chart', mountPath: chartFolder };
  const sources = secretNames.map((name, index) => ({ secret: { name, items: [{ key: 'part', path: `${index}` }] } }));
  const worker = {
    name: workerName,
    image: imageOf(runner),
    args: ['run-job', '--order', orderFolder, ...(chart ? ['--chart', copy] : [])],
    volumeMounts: [
      { name: 'order', mountPath: orderFolder, readOnly: true },
      { name: 'tmp', mountPath: '/tmp' },
      chartMount,
    ],
    resources,
    securityContext,
  };
  const copier = chart && {
    name: 'copy-chart',
    image: chart.image,
    // Kubernetes would expand $(NAME) in it.
    command: ['cp', '-RL', chart.path.replaceAll('$', '$$$$'), copy],
    // The image is as untrusted as its chart. With this path taken, it is not given the account's token.
    volumeMounts: [chartMount, { name: 'empty', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' }],
    resources,
    securityContext: { ...securityContext, runAsUser: 65532 },
  };
  return {
    restartPolicy: 'Never',
    serviceAccountName,
    automountServiceAccountToken: true,
    enableServiceLinks: false,
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    imagePullSecrets: imagePullSecrets?.map((name) => ({ name })),
    tolerations,
    affinity,
    nodeSelector,
    initContainers: copier && [copier],
    containers: [worker],
    volumes: [
      { name: 'order', projected: { sources } },
      ...['tmp', 'chart', ...(chart ? ['empty'] : [])].map((name) => ({ name, emptyDir: {} })),
    ],
  };
}

/** The Job says nothing of its order but the names of the Secrets, which are new each time. */
export function jobManifest(release: ReleaseRef, runner: JobRunner, partCount: number): KubeObject {
  const { apiVersion, kind, namespace, name } = jobRef(release, runner);
  const stem = `${name}-${randomBytes(4).toString('hex')}`;
  const labels = { [jobLabel]: name };
  const annotations = {
    [`${apiGroup}/release`]: releaseKey(release),
    [settingsAnnotation]: fingerprint([runner, partCount]),
    [orderAnnotation]: stem,
  };
  const refusal = { containerName: workerName, operator: 'In', values: [refusedExitCode] };
  const secretNames = Array.from({ length: partCount }, (_, index) => `${stem}-${index}`);
  const spec = {
    backoffLimit: runner.retries,
    ttlSecondsAfterFinished: Math.ceil(parseDuration(runner.ttl) / 1000),
    podFailurePolicy: { rules: [{ action: 'FailJob', onExitCodes: refusal }] },
    template: { metadata: { labels, annotations: runner.annotations }, spec: podSpec(runner, secretNames) },
  };
  return { apiVersion, kind, metadata: { name, namespace, labels, annotations }, spec };
}

export function hasSameSettings(a: KubeObject, b: KubeObject): boolean {
  return a.metadata.annotations?.[settingsAnnotation] === b.metadata.annotations?.[settingsAnnotation];
}

/** They belong to the Job, and go with it. Each names the whole order, by its digest. */
export function orderSecrets(job: KubeObject, parts: readonly Buffer[]): KubeObject[] {
  const { name, namespace, uid = '', annotations } = job.metadata;
  const digest = createHash('sha256').update(Buffer.concat(parts)).digest('base64');
  return parts.map((part, index) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: {
      name: `${annotations?.[orderAnnotation]}-${index}`,
      namespace,
      labels: { [jobLabel]: name },
      ownerReferences: [{ apiVersion: job.apiVersion, kind: job.kind, name, uid }],
    },
    type: `${apiGroup}/order`,
    immutable: true,
    data: { part: part.toString('base64'), digest },
  }));
}
