import { type Json, type JsonObject, stringifyJson } from '../../base/json.ts';
import { toBase64 } from '../../base/text.ts';
import { strategicMerge } from '../../chart/post-render/strategic-merge.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import type { KubeObject } from '../../kube/types.ts';
import { asKube } from '../../release/objects/compare.ts';
import type { Manager } from '../../release/types.ts';
import { sha256 } from '../../source/digest.ts';
import type { Gate } from '../../spec/stack.ts';
import type { Member } from './members.ts';

/** For a Job whose run was killed before it could delete it. */
const leftoverSeconds = 3600;
const specVariable = 'DAVIT_GATE_SPEC';
const dataVariable = 'DAVIT_GATE_DATA';

export interface GateRequest {
  stack: Manager;
  member: Member;
  gate: Gate;
  timeoutMs: number;
  /** What an executor is told is happening to the release. */
  action: 'install' | 'delete';
}

export interface GateObjects {
  job: KubeObject;
  /** An executor's arguments that hold values. The kubelet puts them in, so they show in neither the Job nor its pod. */
  secret?: KubeObject;
}

/** The member as the Flux resource that executors take. Of the values it has only those written in the Stack. */
function helmReleaseOf({ stack, member: { id, fields, node } }: GateRequest): JsonObject {
  const { name, namespace } = node.release;
  const { chart, values, timeout } = fields;
  const labels = { owner: stack.name, heritage: 'orkestra', chart: id };
  return {
    apiVersion: 'helm.toolkit.fluxcd.io/v2beta1',
    kind: 'HelmRelease',
    metadata: {
      name,
      namespace,
      labels: Object.fromEntries(
        Object.entries(labels).map(([key, value]) => [`orkestra.azure.microsoft.com/${key}`, value]),
      ),
    },
    spec: {
      chart: {
        spec: {
          chart: chart.name ?? id,
          version: chart.version ?? '*',
          sourceRef: { kind: 'HelmRepository', name: id },
        },
      },
      interval: '5m',
      releaseName: name,
      targetNamespace: namespace,
      timeout,
      values,
    },
  };
}

function executorCall(request: GateRequest, { data, configMapRef }: NonNullable<Gate['executor']>) {
  const { action, timeoutMs, stack } = request;
  const timeout = `${Math.ceil(timeoutMs / 1000)}s`;
  const common = ['--spec', `$(${specVariable})`, '--action', action, '--timeout', timeout, '--interval', '1s'];
  const variables: Record<string, string> = { [specVariable]: toBase64(writeYaml(helmReleaseOf(request))) };
  if (!configMapRef) {
    return {
      args: [...common, '--data', `$(${dataVariable})`],
      variables: { ...variables, [dataVariable]: toBase64(stringifyJson(data)) },
    };
  }
  const { name, namespace = stack.namespace } = configMapRef;
  return { args: [...common, '--configmap-name', name, '--configmap-namespace', namespace], variables };
}

/** The same for each run of a gate, so that a run replaces what a killed one left. */
function nameOf({ member, gate }: GateRequest): string {
  const { name } = member.node.release;
  const digest = sha256(`${name}/${gate.name}`).slice(0, 6);
  return `${`${name}-${gate.name}`.replaceAll('.', '-').slice(0, 50)}-gate-${digest}`;
}

/** Undefined for a gate that runs the chart's tests. */
export function gateObjects(request: GateRequest): GateObjects | undefined {
  const { gate, member, stack, timeoutMs } = request;
  const runs = gate.job ?? gate.executor;
  if (!runs) return undefined;
  const labels = { 'davit.dev/stack': stack.name, 'davit.dev/member': member.id, 'davit.dev/gate': gate.name };
  const metadata = { name: nameOf(request), namespace: member.node.release.namespace, labels };
  const call = gate.executor && executorCall(request, gate.executor);
  const fromSecret = Object.keys(call?.variables ?? {}).map((key) => ({
    name: key,
    valueFrom: { secretKeyRef: { name: metadata.name, key } },
  }));
  const { command, args = call?.args, env = fromSecret } = gate.job ?? {};
  const container = { name: 'gate', image: runs.image, ...(command && { command }), ...(args && { args }), env };
  const { serviceAccountName, podTemplate = {} } = runs;
  const pod = { restartPolicy: 'Never', containers: [container], ...(serviceAccountName && { serviceAccountName }) };
  const spec: Json = {
    backoffLimit: 0,
    // A little later than the wait, which explains a timeout better than the Job would.
    activeDeadlineSeconds: Math.ceil(timeoutMs / 1000) + 10,
    ttlSecondsAfterFinished: leftoverSeconds,
    template: { metadata: { labels }, spec: pod },
  };
  const job = asKube(
    strategicMerge({ apiVersion: 'batch/v1', kind: 'Job', metadata, spec }, { spec: { template: podTemplate } }),
  );
  const data = Object.entries(call?.variables ?? {}).map(([key, text]) => [key, toBase64(text)]);
  return { job, secret: call && { apiVersion: 'v1', kind: 'Secret', metadata, data: Object.fromEntries(data) } };
}
