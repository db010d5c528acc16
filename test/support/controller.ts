import { afterAll, expect } from 'vitest';
import { mapsAt, textAt } from '../../src/base/json.ts';
import type { KubeObject, ObjectRef } from '../../src/kube/types.ts';
import { resourceCrds } from '../../src/spec/crds.ts';
import { apiVersion } from '../../src/spec/fields.ts';
import { resourceKinds } from '../../src/spec/kinds.ts';
import { eventually, kube, newNamespace, type RunOptions, startDavit, uniqueName } from './cluster.ts';
import type { Started } from './process.ts';

export async function installCrds(): Promise<void> {
  await Promise.all(resourceCrds().map((crd) => kube.apply(crd as unknown as KubeObject, { force: true })));
  await eventually(async () => {
    const discovery = await kube.discover({ refresh: true });
    for (const { kind } of resourceKinds) expect(discovery.find(apiVersion, kind)).toBeDefined();
  });
}

export interface RunningController extends Started {
  /** Resolves with the first log entry that has this message. */
  logged(message: string): Promise<Record<string, string | number>>;
  stop(): Promise<number | null>;
}

export function startController(args: string[], options?: RunOptions): RunningController {
  const started = startDavit(['controller', ...args], options);
  return {
    ...started,
    logged: (message) =>
      eventually(() => {
        const line = started.output.stderr.split('\n').find((text) => text.includes(`"message":"${message}"`));
        if (!line) throw new Error(`the controller has not logged "${message}":\n${started.output.stderr}`);
        return JSON.parse(line);
      }),
    async stop() {
      started.child.kill('SIGTERM');
      return (await started.result).code;
    },
  };
}

/** One controller for a whole test file, with a shard and a namespace of its own, and short pauses. */
export async function shareController(
  chartRoot: string,
): Promise<{ shard: string; home: string; controller: RunningController }> {
  const shard = uniqueName('shard');
  const [home] = await Promise.all([newNamespace('home'), installCrds()]);
  const flags = ['--shard', shard, '--chart-root', chartRoot, '--controller-namespace', home, '--max-backoff', '2s'];
  const controller = startController([...flags, '--listen', '127.0.0.1:0', '--shutdown-grace', '1s']);
  afterAll(() => controller.stop());
  await controller.logged('reconciling');
  return { shard, home, controller };
}

export function notReady(reason: string, message = ''): object {
  return { status: 'False', reason, message: expect.stringContaining(message) };
}

export function grant(namespace: string, role = 'admin', account = 'default', home = namespace): Promise<KubeObject> {
  const apiGroup = 'rbac.authorization.k8s.io';
  return kube.create({
    apiVersion: `${apiGroup}/v1`,
    kind: 'RoleBinding',
    metadata: { name: uniqueName('grant'), namespace },
    roleRef: { apiGroup, kind: 'ClusterRole', name: role },
    subjects: [{ kind: 'ServiceAccount', name: account, namespace: home }],
  });
}

/** The resources of one namespace, labelled for one shard so that no other test's controller takes them. */
export class Tenant {
  readonly namespace: string;
  readonly shard: string;

  constructor(namespace: string, shard: string) {
    this.namespace = namespace;
    this.shard = shard;
  }

  /** A new namespace whose default account is its administrator. */
  static async create(shard: string): Promise<Tenant> {
    const namespace = await newNamespace('tenant');
    await grant(namespace);
    return new Tenant(namespace, shard);
  }

  ref(kind: string, name: string): ObjectRef {
    const versions: Record<string, string> = {
      Release: apiVersion,
      Stack: apiVersion,
      Addon: apiVersion,
      Catalog: apiVersion,
      Package: apiVersion,
      Deployment: 'apps/v1',
      Job: 'batch/v1',
    };
    return { apiVersion: versions[kind] ?? 'v1', kind, namespace: this.namespace, name };
  }

  get(kind: string, name: string): Promise<KubeObject | undefined> {
    return kube.get(this.ref(kind, name));
  }

  edit(kind: string, name: string, patch: object): Promise<KubeObject> {
    return kube.patch(this.ref(kind, name), 'merge', patch, { fieldManager: 'kubectl-edit' });
  }

  async put(kind: string, name: string, fields: object): Promise<KubeObject> {
    const metadata = { name, namespace: this.namespace, labels: { 'davit.dev/shard': this.shard } };
    const object = { apiVersion: this.ref(kind, name).apiVersion, kind, metadata, ...fields };
    return (await kube.apply(object, { fieldManager: 'test', force: true, fieldValidation: 'Strict' })).object;
  }

  release(name: string, spec: object): Promise<KubeObject> {
    return this.put('Release', name, { spec });
  }

  /** Waits until a condition of the current generation matches, and gives the resource. */
  until(name: string, wanted: object, type = 'Ready', kind = 'Release'): Promise<KubeObject> {
    return eventually(async () => {
      const resource = (await this.get(kind, name)) as KubeObject;
      const condition = mapsAt(resource, 'status', 'conditions').find((one) => one.type === type);
      const matching = { observedGeneration: resource.metadata.generation, ...wanted };
      expect(condition, JSON.stringify(resource.status)).toMatchObject(matching);
      return resource;
    });
  }

  ready(name: string): Promise<KubeObject> {
    return this.until(name, { status: 'True' });
  }

  /** What the demo chart's ConfigMap holds. */
  async text(name: string): Promise<string | undefined> {
    return textAt(await this.get('ConfigMap', name), 'data', 'text');
  }

  shows(name: string, text: string): Promise<void> {
    return eventually(async () => expect(await this.text(name)).toBe(text));
  }

  gone(kind: string, name: string): Promise<void> {
    return eventually(async () => expect(await this.get(kind, name)).toBeUndefined());
  }

  /** Each revision as `number status`, oldest first. */
  async history(name: string): Promise<string[]> {
    const selection = { ...this.ref('Secret', ''), labelSelector: `owner=helm,name=${name}`, metadataOnly: true };
    const labels = (await kube.list(selection)).items.map(({ metadata }) => metadata.labels ?? {});
    return labels
      .sort((a, b) => Number(a.version) - Number(b.version))
      .map(({ version, status }) => `${version} ${status}`);
  }

  async events(): Promise<KubeObject[]> {
    return (await kube.list({ ...this.ref('Event', ''), fieldSelector: 'source=davit' })).items;
  }
}

/** One chart whose values switch on what a scenario needs. Every object is named after the release. */
export const demoChart = {
  'demo/Chart.yaml': 'apiVersion: v2\nname: demo\nversion: 1.0.0\n',
  'demo/values.yaml': 'text: one\n',
  'demo/templates/all.yaml': `
{{- $name := .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}}
data:
  text: {{ .Values.text | quote }}
  {{- with .Values.peek }}
  peeked: {{ (lookup "v1" "ConfigMap" .namespace .name).data.text | quote }}
  {{- end }}
{{- with .Values.web }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  {{- if hasKey . "replicas" }}
  replicas: {{ .replicas }}
  {{- end }}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}, annotations: {{ .pod | default dict | toJson }}}
    spec: {containers: [{name: web, image: {{ .image | default "web:1" | quote }}}]}
{{- end }}
{{- if .Values.password }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}}
stringData: {password: {{ randAlphaNum 20 | quote }}}
{{- end }}
{{- range $event, $annotations := .Values.hooks }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-{{ $event }}
  annotations: {{ merge (dict "helm.sh/hook" $event) $annotations | toJson }}
spec: {restartPolicy: Never, containers: [{name: run, image: "run:1"}]}
{{- end }}
{{- range .Values.extra }}
---
{{ toJson . }}
{{- end }}
`,
};

/** A tenant, and the flags of a controller for it alone. */
export async function tenantAlone(chartRoot: string): Promise<{ tenant: Tenant; flags: string[] }> {
  const tenant = await Tenant.create(uniqueName('shard'));
  const { namespace, shard } = tenant;
  const flags = ['--namespace', namespace, '--shard', shard, '--chart-root', chartRoot];
  return { tenant, flags: [...flags, '--controller-namespace', 'kube-system', '--leader-election-id', shard] };
}

export function leaseOf({ shard }: Tenant): ObjectRef {
  return { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', namespace: 'kube-system', name: shard };
}

export function isLease({ path }: { path: string }): boolean {
  return path.includes('/leases');
}
