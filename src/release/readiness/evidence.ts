import { stripVTControlCharacters } from 'node:util';
import { mapsAt, textAt, valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import type { Kube, KubeObject } from '../../kube/types.ts';
import { secretsReadBy } from '../objects/kept-data.ts';
import { secretRef } from '../records/secret.ts';
import type { Run } from '../run.ts';
import { containerStatusesOf, isPodReady, lastExitOf } from './pods.ts';

const logLines = 15;
const eventLines = 5;
const patienceMs = 5000;

/** Evidence is a courtesy: missing rights or a slow node must not hide the failure that it explains. */
function orNothing<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch(() => undefined);
}

async function eventsOf(kube: Kube, { metadata }: KubeObject, signal: AbortSignal): Promise<string[]> {
  const selection = {
    apiVersion: 'v1',
    kind: 'Event',
    namespace: metadata.namespace,
    fieldSelector: `involvedObject.uid=${metadata.uid}`,
  };
  const events = (await orNothing(kube.list(selection, { signal })))?.items ?? [];
  const timeOf = (event: KubeObject): string =>
    textAt(event, 'lastTimestamp') ?? event.metadata.creationTimestamp ?? '';
  const warnings = events
    .filter((event) => event.type === 'Warning')
    .sort((a, b) => timeOf(a).localeCompare(timeOf(b)));
  return [...new Set(warnings.map((event) => `${textAt(event, 'reason')}: ${textAt(event, 'message')}`))].slice(
    -eventLines,
  );
}

async function logOf(kube: Kube, pod: KubeObject, container: string, signal: AbortSignal): Promise<string[]> {
  const { namespace = '', name } = pod.metadata;
  const read = (previous: boolean): Promise<string | undefined> =>
    orNothing(kube.logs(namespace, name, { container, previous, tailLines: logLines, signal }));
  const text = (await read(false)) || (await read(true)) || '';
  return stripVTControlCharacters(text).split(/\r?\n/).filter(Boolean).slice(-logLines);
}

/** A log may quote a Secret that the pod reads but the release does not hold. */
async function learnSecretsOf(
  { kube, secrets }: Pick<Run, 'kube' | 'secrets'>,
  pod: KubeObject,
  signal: AbortSignal,
): Promise<void> {
  await mapLimited([...new Set(secretsReadBy(pod))], 4, async (key) => {
    const ref = secretRef(pod.metadata.namespace ?? '', key.slice(key.lastIndexOf('/') + 1));
    secrets.addObject(await orNothing(kube.get(ref, { signal })));
  });
}

function section(title: string, lines: string[]): string[] {
  return lines.length === 0 ? [] : [`  ${title}:`, ...lines.map((line) => `    ${line}`)];
}

/** An object's warning events, and for a pod its last log lines. They are unmasked, and `run` learns what to mask. */
export async function readEvidence(
  run: Pick<Run, 'kube' | 'secrets'>,
  object: KubeObject,
  container?: string,
): Promise<{ events: string[]; log: string[] }> {
  const signal = AbortSignal.timeout(patienceMs);
  const [events, log] = await Promise.all([
    eventsOf(run.kube, object, signal),
    container ? logOf(run.kube, object, container, signal) : [],
    container && learnSecretsOf(run, object, signal),
  ]);
  return { events, log };
}

/** Lines that tell what went wrong with an object. */
export async function evidenceOf(run: Run, object: KubeObject, container?: string): Promise<string[]> {
  const { events, log } = await readEvidence(run, object, container);
  return [...section('events', events), ...section('last log lines', log)];
}

/** The worst of these pods, and why it is not ready or has failed. */
export function worstPod(
  pods: readonly KubeObject[],
): { pod: KubeObject; container?: string; reason: string } | undefined {
  const unwell = pods.filter((pod) => !isPodReady(pod) && valueAt(pod, 'status', 'phase') !== 'Succeeded');
  const pod = unwell
    .sort((a, b) => (a.metadata.creationTimestamp ?? '').localeCompare(b.metadata.creationTimestamp ?? ''))
    .at(-1);
  if (!pod) return undefined;
  const status = containerStatusesOf(pod).find(
    (status) => !status.ready && valueAt(status, 'state', 'terminated', 'exitCode') !== 0,
  );
  const unmet = mapsAt(pod, 'status', 'conditions').find(({ status }) => status === 'False');
  const waiting = valueAt(status, 'state', 'waiting');
  const details = status
    ? [
        `container ${status.name as string}`,
        textAt(waiting, 'reason'),
        textAt(waiting, 'message'),
        lastExitOf(status) ?? (waiting ? undefined : 'not ready'),
      ]
    : [textAt(unmet, 'reason') ?? textAt(pod, 'status', 'phase'), textAt(unmet, 'message')];
  return { pod, container: textAt(status, 'name'), reason: details.filter(Boolean).join(': ') };
}

/** What is wrong with the worst of these pods, with the evidence. */
export async function explainPods(run: Run, pods: readonly KubeObject[]): Promise<string[]> {
  const worst = worstPod(pods);
  if (!worst) return [];
  const { pod, container, reason } = worst;
  return [`  pod ${pod.metadata.name}: ${reason}`, ...(await evidenceOf(run, pod, container))];
}

export async function podsSelectedBy(kube: Kube, workload: KubeObject): Promise<KubeObject[]> {
  if (workload.kind === 'Pod') return [workload];
  const labels = Object.entries(valueAt(workload, 'spec', 'selector', 'matchLabels') ?? {});
  if (labels.length === 0) return [];
  const labelSelector = labels.map((label) => label.join('=')).join(',');
  const selection = { apiVersion: 'v1', kind: 'Pod', namespace: workload.metadata.namespace, labelSelector };
  return (await orNothing(kube.list(selection, { signal: AbortSignal.timeout(patienceMs) })))?.items ?? [];
}

/** The whole log of each container of a Pod, or of a Job's pods, with secret values masked. */
export async function logsOf(
  run: Run,
  workload: KubeObject,
): Promise<{ pod: string; container: string; text: string }[]> {
  const { kube } = run;
  await learnSecretsOf(run, workload, AbortSignal.timeout(patienceMs));
  const containers = (await podsSelectedBy(kube, workload)).flatMap(({ metadata, spec }) =>
    mapsAt(spec, 'containers').map(({ name }) => ({ pod: metadata.name, container: name as string })),
  );
  return mapLimited(containers, 4, async ({ pod, container }) => {
    const options = { container, signal: AbortSignal.timeout(patienceMs) };
    return {
      pod,
      container,
      text: run.secrets.mask((await orNothing(kube.logs(workload.metadata.namespace ?? '', pod, options))) ?? ''),
    };
  });
}
