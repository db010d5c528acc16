import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { valueAt } from '../../src/base/json.ts';
import { readAppRecord } from '../../src/kinds/app/record.ts';
import { apply } from '../../src/library/resources.ts';
import { apiVersion } from '../../src/spec/fields.ts';
import { under } from './chart-builder.ts';
import { davit, eventually, home, kube, type RunOptions, succeed, uniqueName, writeFolder } from './cluster.ts';

const template = `
{{- $name := .Release.Name }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  {{- with .Values.replicas }}
  replicas: {{ . }}
  {{- end }}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}, annotations: {{ .Values.pod | default dict | toJson }}}
    spec:
      containers:
        - name: web
          image: {{ .Values.image | quote }}
          env: [{name: GREETING, value: {{ .Values.olaresEnv.GREETING | quote }}}]
          ports: [{containerPort: 8080}]
          readinessProbe: {tcpSocket: {port: 8080}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {app: {{ .Values.selects | default $name }}}
  ports: [{name: http, port: 80, targetPort: 8080}]
{{- with .Values.postgres }}
---
apiVersion: v1
kind: Secret
metadata: {name: database}
stringData: {access: {{ toJson . | quote }}}
{{- end }}
{{- with .Values.peek }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: peeked}
data: {found: {{ lookup "v1" "Secret" .namespace .name | toJson | quote }}}
{{- end }}
{{- range .Values.extra }}
---
{{ toJson . }}
{{- end }}
`;

function helmFiles(name: string, version: string) {
  return {
    'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: ${version}\n`,
    'values.yaml': `image: web:${version}\n`,
    'templates/all.yaml': template,
  };
}

/** A market chart with one workload, whose values switch on what a scenario needs. */
export function trialChart({ name = 'notes', version = '1.0.0', ...manifest } = {}) {
  const fields = {
    'olaresManifest.version': '0.12.0',
    'olaresManifest.type': 'app',
    apiVersion: 'v3',
    metadata: { name, title: name, version },
    entrances: [{ name: 'web', host: name, port: 80, authLevel: 'public' }],
    envs: [{ envName: 'GREETING', type: 'string', default: 'hello', editable: true }],
    ...manifest,
  };
  return { ...helmFiles(name, version), 'OlaresManifest.yaml': JSON.stringify(fields, null, 1) };
}

/** A shared server, and a client for each owner. */
export function pairChart(name: string) {
  const subCharts = [{ name: `${name}server`, shared: true }, { name }];
  const manifest = { name, 'olaresManifest.version': '0.10.0', apiVersion: 'v2', spec: { subCharts } };
  return {
    ...trialChart(manifest),
    ...under(name, helmFiles(name, '1.0.0')),
    ...under(`${name}server`, helmFiles(`${name}server`, '1.0.0')),
  };
}

export const misbehaving = (what: string, value = 'true') => ({ pod: { [`sandbox.davit.dev/${what}`]: value } });
export const failingHook = (event: string) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'hook', annotations: { 'helm.sh/hook': event, 'sandbox.davit.dev/exit-code': '1' } },
  spec: { restartPolicy: 'Never', containers: [{ name: 'run', image: 'run:1' }] },
});
export const claim = (name: string) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
});

const versions = {
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  CronJob: 'batch/v1',
  Ingress: 'networking.k8s.io/v1',
};

/** One owner's app `notes`, with a namespace of its own for its resources. */
export class AppTrial {
  readonly owner: string;
  readonly namespace: string;
  readonly home: string;
  platform: object = {};

  constructor(home = uniqueName('apps'), owner = uniqueName('alice')) {
    this.owner = owner;
    this.namespace = `notes-${owner}`;
    this.home = home;
  }

  platformSpec(): object {
    return {
      domain: 'example.test',
      admins: [this.owner],
      ingress: { from: [{ namespace: 'ingress' }] },
      ...this.platform,
    };
  }

  resource(kind: string, name: string, spec: object): object {
    return { apiVersion, kind, metadata: { name, namespace: this.home }, spec };
  }

  app(spec: object = {}, chart = trialChart(), name = 'notes'): object {
    return this.resource('App', name, { owner: this.owner, chart: { path: writeFolder(chart) }, ...spec });
  }

  /** The flags for a file of the Platform and these Apps. */
  file(...apps: object[]): string[] {
    const path = join(writeFolder(), 'apps.yaml');
    const resources = [...apps, this.resource('Platform', 'default', this.platformSpec())];
    writeFileSync(path, resources.map((resource) => JSON.stringify(resource)).join('\n---\n'));
    return ['-f', path];
  }

  apply(spec?: object, chart?: ReturnType<typeof trialChart>, options?: RunOptions) {
    return davit(['apply', ...this.file(this.app(spec, chart))], options);
  }

  /** Through the library, which costs no process. */
  converge(spec?: object, chart?: ReturnType<typeof trialChart>, name?: string) {
    return apply(kube, [this.app(spec, chart, name), this.resource('Platform', 'default', this.platformSpec())], {
      env: { HOME: home },
    });
  }

  command(verb: string, ...rest: string[]) {
    return davit(['app', verb, 'notes', '-n', this.home, ...rest]);
  }

  async status() {
    return JSON.parse(await succeed(this.command('status', '-o', 'json')));
  }

  ref(kind: string, name = 'notes') {
    return { apiVersion: versions[kind] ?? 'v1', kind, namespace: this.namespace, name };
  }

  get(kind: string, name = 'notes') {
    return kube.get(this.ref(kind, name));
  }

  record(name = 'notes') {
    return readAppRecord(kube, { namespace: this.home, name });
  }

  async replicas(kind = 'Deployment', name = 'notes') {
    return valueAt(await this.get(kind, name), 'spec', 'replicas');
  }

  /** The image and the greeting that the workload runs with. */
  async running(): Promise<string> {
    const [{ image, env }] = (await this.get('Deployment')).spec.template.spec.containers;
    return `${image} ${env[0].value}`;
  }

  /** A namespace that is being deleted is as good as gone. */
  async hasNamespace(name = this.namespace): Promise<boolean> {
    const namespace = await kube.get({ apiVersion: 'v1', kind: 'Namespace', name });
    return namespace !== undefined && !namespace.metadata.deletionTimestamp;
  }

  /** Resolves once the workload runs this image. */
  reaches(image: string) {
    return eventually(async () => {
      if (!(await this.running()).startsWith(`${image} `)) throw new Error(`it does not run ${image} yet`);
    });
  }
}
