import { join } from 'node:path';
import { afterAll } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { connect } from '../../src/kube/connect.ts';
import type { KubeObject } from '../../src/kube/types.ts';
import { type DeployOptions, deployRelease } from '../../src/release/deploy.ts';
import { Session } from '../../src/release/session.ts';
import type { DesiredRelease, ReleaseRef, ReleaseResult } from '../../src/release/types.ts';
import { chartOf, chartYaml } from './chart-builder.ts';
import { type Files, kube, kubeconfig, newNamespace, writeFolder } from './cluster.ts';
import { type Decide, type FaultProxy, startFaultProxy } from './fault-proxy.ts';

/** An object, or the text of a template. */
export type Template = object | string;
type Strings = Record<string, string>;

/** A chart's files with one template for each item. `files` adds to them, as with `crds/` or `values.yaml`. */
export function chartFiles(templates: readonly Template[], files: Files = {}): Files {
  const entries = templates.map((template, index) => [
    `templates/${String(index).padStart(2, '0')}.yaml`,
    typeof template === 'string' ? template : JSON.stringify(template),
  ]);
  return { 'Chart.yaml': chartYaml('demo'), ...Object.fromEntries(entries), ...files };
}

export function configMap(name: string, data: Strings = {}): KubeObject {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data };
}

export function secret(name: string, stringData: Strings): KubeObject {
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData };
}

export function claim(name: string): KubeObject {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name }, spec };
}

interface PodOptions {
  /** What the pod does in the sandbox, without the annotations' prefix: `{ 'crash-loop': 'true' }`. */
  script?: Strings;
  image?: string;
  /** Laid over the workload's spec. */
  spec?: object;
}

function podTemplate(name: string, { script = {}, image = 'app:1' }: PodOptions, spec: object = {}): object {
  const annotations = Object.entries(script).map(([key, value]) => [`sandbox.davit.dev/${key}`, value]);
  return {
    metadata: {
      labels: { app: name },
      ...(annotations.length > 0 && { annotations: Object.fromEntries(annotations) }),
    },
    spec: { containers: [{ name: 'main', image }], ...spec },
  };
}

export function workload(kind: 'Deployment' | 'StatefulSet' | 'DaemonSet', name: string, options: PodOptions = {}) {
  const spec = { selector: { matchLabels: { app: name } }, template: podTemplate(name, options), ...options.spec };
  return { apiVersion: 'apps/v1', kind, metadata: { name }, spec } as KubeObject;
}

export function deployment(name: string, options?: PodOptions): KubeObject {
  return workload('Deployment', name, options);
}

export function job(name: string, options: PodOptions = {}): KubeObject {
  const spec = { backoffLimit: 0, template: podTemplate(name, options, { restartPolicy: 'Never' }), ...options.spec };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec };
}

/** Defines the namespaced kind Widget in `group`, which must be the test's own. */
export function widgetDefinition(group: string): KubeObject {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const spec = {
    group,
    scope: 'Namespaced',
    names: { kind: 'Widget', plural: 'widgets' },
    versions: [{ name: 'v1', served: true, storage: true, schema }],
  };
  const metadata = { name: `widgets.${group}` };
  return { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', metadata, spec };
}

export function annotated(object: KubeObject, annotations: Strings): KubeObject {
  return {
    ...object,
    metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...annotations } },
  };
}

/** `events` and `policy` are lists with commas, as in Helm's annotations. */
export function hook(
  object: KubeObject,
  events: string,
  { weight, policy }: { weight?: number; policy?: string } = {},
) {
  return annotated(object, {
    'helm.sh/hook': events,
    ...(weight !== undefined && { 'helm.sh/hook-weight': String(weight) }),
    ...(policy && { 'helm.sh/hook-delete-policy': policy }),
  });
}

const closers: (() => unknown)[] = [];
afterAll(() => Promise.all(closers.map((close) => close())));

/** A session with a client of its own, as a new process would have. It is closed when the test file ends. */
export async function openSession(config: string = kubeconfig): Promise<Session> {
  const client = await connect({ kubeconfig: config, env: {} });
  const session = new Session(client);
  closers.push(() => {
    session.close();
    client.close();
  });
  return session;
}

/** A proxy before the shared sandbox. It is closed when the test file ends. */
export async function openProxy(decide?: Decide): Promise<FaultProxy> {
  const proxy = await startFaultProxy(kubeconfig, decide);
  closers.push(() => proxy.close());
  return proxy;
}

interface TestDeployOptions extends DeployOptions {
  values?: JsonObject;
  files?: Files;
  /** Default: the release's own. */
  session?: Session;
}

/** A release, and short ways to deploy it in this process and to look at it. */
export class TestRelease implements ReleaseRef {
  readonly name: string;
  readonly namespace: string;
  readonly session: Session;

  constructor({ name, namespace }: ReleaseRef, session: Session = shared()) {
    this.name = name;
    this.namespace = namespace;
    this.session = session;
  }

  desired(templates: readonly Template[], { values = {}, files }: TestDeployOptions = {}): DesiredRelease {
    const { name, namespace } = this;
    return { name, namespace, values, chart: chartOf(chartFiles(templates, files)), createNamespace: true };
  }

  deploy(templates: readonly Template[], options: TestDeployOptions = {}): Promise<ReleaseResult> {
    return deployRelease(options.session ?? this.session, this.desired(templates, options), options);
  }

  /** The path of a file that declares this release, for `davit apply -f`. */
  declare(templates: readonly Template[], spec: object = {}, files?: Files): string {
    const { name, namespace } = this;
    const chart = { path: writeFolder(chartFiles(templates, files)) };
    const resource = { apiVersion: 'davit.dev/v1alpha1', kind: 'Release', metadata: { name, namespace } };
    return join(
      writeFolder({ 'release.yaml': JSON.stringify({ ...resource, spec: { chart, ...spec } }) }),
      'release.yaml',
    );
  }

  /** The live object of that kind and name in the release's namespace. */
  live({ apiVersion, kind, metadata }: KubeObject): Promise<KubeObject | undefined> {
    return kube.get({ apiVersion, kind, namespace: this.namespace, name: metadata.name });
  }

  revision(version: number): ReleaseRef & { version: number } {
    return { name: this.name, namespace: this.namespace, version };
  }

  /** As in `['1 superseded', '2 deployed']`. */
  async history(): Promise<string[]> {
    const { revisions } = await shared().records.history(this);
    return revisions.map(({ version, status }) => `${version} ${status}`);
  }
}

let sharedSession: Session | undefined;

function shared(): Session {
  if (!sharedSession) closers.push(() => sharedSession?.close());
  sharedSession ??= new Session(kube);
  return sharedSession;
}

/** A release named `demo` that is not installed yet, in a new namespace. */
export async function newRelease(session?: Session, name = 'demo'): Promise<TestRelease> {
  return new TestRelease({ name, namespace: await newNamespace() }, session);
}
