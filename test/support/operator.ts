import { join } from 'node:path';
import { expect } from 'vitest';
import { mapsAt } from '../../src/base/json.ts';
import { parseManifest } from '../../src/chart/manifest.ts';
import { refOf } from '../../src/kube/refs.ts';
import type { KubeObject, ObjectRef } from '../../src/kube/types.ts';
import { eventually, helm3, kube, newNamespace, type RunOptions, succeed, uniqueName, writeFolder } from './cluster.ts';
import { demoChart, type RunningController, startController, Tenant } from './controller.ts';
import { claim, deployment, secret, widgetDefinition } from './releases.ts';

export const sdkFinalizer = 'helm.sdk.operatorframework.io/uninstall-release';

/** Values of the demo chart for a database: a workload, its claim and its password. */
export function database(name: string): object[] {
  const workload = deployment(name) as KubeObject & { spec: { template: { spec: object } } };
  const volumes = [
    { name: 'data', persistentVolumeClaim: { claimName: name } },
    { name: 'password', secret: { secretName: name } },
  ];
  Object.assign(workload.spec.template.spec, { volumes });
  return [workload, claim(name), secret(name, { password: 'swordfish' })];
}

/** Kinds of the test's own, each bound to the demo chart. */
export class TestOperator {
  readonly group = `${uniqueName('operator')}.example`;
  readonly folder = writeFolder({
    ...demoChart,
    'demo/templates/NOTES.txt': 'Ahoy, {{ .Release.Name }}.{{ with .Values.token }} Log in with {{ . }}{{ end }}',
  });
  readonly chart = join(this.folder, 'demo');
  readonly #definitions: KubeObject[] = [];

  async define(kind: string, scope = 'Namespaced'): Promise<void> {
    const plural = `${kind.toLowerCase()}s`;
    const base = widgetDefinition(this.group);
    const versions = mapsAt(base, 'spec', 'versions').map((version) => ({ ...version, subresources: { status: {} } }));
    const spec = { group: this.group, scope, names: { kind, plural }, versions };
    this.#definitions.push(await kube.create({ ...base, metadata: { name: `${plural}.${this.group}` }, spec }));
    await eventually(async () =>
      expect((await kube.discover({ refresh: true })).find(`${this.group}/v1`, kind)).toBeDefined(),
    );
  }

  /** Each watch is laid over the group, version and chart. */
  start(watches: object[], args: string[] = [], options: RunOptions = {}): RunningController {
    const entries = watches.map((watch) => ({ group: this.group, version: 'v1', chart: 'demo', ...watch }));
    const file = join(writeFolder({ 'watches.yaml': JSON.stringify(entries) }), 'watches.yaml');
    const ports = ['--metrics-bind-address=0', '--health-probe-bind-address=127.0.0.1:0'];
    return startController([`--watches-file=${file}`, ...ports, ...args], { cwd: this.folder, ...options });
  }

  /** A place for objects of these kinds, in a new namespace. */
  async site(): Promise<Site> {
    return new Site(await newNamespace('watched'), this);
  }

  /** For when no controller runs any more, so that nothing would take the finalizers off. */
  async remove(): Promise<void> {
    for (const definition of this.#definitions) {
      const { kind } = (definition.spec as { names: { kind: string } }).names;
      for (const object of (await kube.list({ apiVersion: `${this.group}/v1`, kind })).items)
        await kube.patch(refOf(object), 'merge', { metadata: { finalizers: [] } });
      await kube.delete(refOf(definition));
    }
  }
}

const builtInKinds = ['ConfigMap', 'Secret', 'PersistentVolumeClaim', 'Pod', 'Event', 'Deployment'];

export class Site extends Tenant {
  readonly #operator: TestOperator;

  constructor(namespace: string, operator: TestOperator) {
    super(namespace, '');
    this.#operator = operator;
  }

  override ref(kind: string, name: string): ObjectRef {
    const ref = super.ref(kind, name);
    return builtInKinds.includes(kind) ? ref : { ...ref, apiVersion: `${this.#operator.group}/v1` };
  }

  create(kind: string, name: string, fields: object, metadata: object = {}): Promise<KubeObject> {
    const { apiVersion, namespace } = this.ref(kind, name);
    return kube.create({ apiVersion, kind, metadata: { name, namespace, ...metadata }, ...fields });
  }

  /** Leaves what Operator SDK would: a Helm 3 release whose objects and record the resource owns, and a status. */
  async installAsSdk(resource: KubeObject, values: object, name = resource.metadata.name): Promise<void> {
    const { namespace } = this;
    const input = JSON.stringify(values);
    const install = ['install', name, this.#operator.chart, '-n', namespace, '-f', '-', '-o', 'json'];
    const { manifest, hooks = [] } = JSON.parse(await succeed(helm3(install, { input })));
    const { apiVersion, kind, metadata } = resource;
    const owner = {
      apiVersion,
      kind,
      name: metadata.name,
      uid: metadata.uid,
      controller: true,
      blockOwnerDeletion: true,
    };
    const marks = { ownerReferences: [owner], labels: { 'helm.sdk.operatorframework.io/chart': 'demo' } };
    const documents = [manifest, ...hooks.map((hook: { manifest: string }) => hook.manifest)].flatMap(parseManifest);
    const refs = documents.map(({ object }) => ({ ...refOf(object as unknown as KubeObject), namespace }));
    for (const ref of [...refs, this.ref('Secret', `sh.helm.release.v1.${name}.v1`)]) {
      await kube.patch(ref, 'merge', { metadata: marks });
      // Helm names the field manager after the program that it is built into.
      const entries = (await kube.get(ref))?.metadata.managedFields ?? [];
      const managedFields = entries.map((entry) =>
        entry.manager === 'helm' ? { ...entry, manager: 'helm-operator' } : entry,
      );
      await kube.patch(ref, 'merge', { metadata: { managedFields } });
    }
    const conditions = [{ type: 'Deployed', status: 'True', reason: 'InstallSuccessful', message: 'swordfish' }];
    const status = { conditions, deployedRelease: { name, manifest } };
    await kube.patch(refOf(resource), 'merge', { status }, { subresource: 'status' });
  }

  async owners(kind: string, name: string): Promise<string[]> {
    const object = (await this.get(kind, name)) as KubeObject;
    return object.metadata.ownerReferences?.map((owner) => `${owner.kind}/${owner.name}`) ?? [];
  }
}
