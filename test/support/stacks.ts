import { join } from 'node:path';
import {
  applyDeclared,
  type DeclaredOptions,
  type DeclaredResult,
  planDeclared,
  removeDeclared,
} from '../../src/kinds/declared.ts';
import { rollbackStack, type StackRollbackOptions, viewStack } from '../../src/kinds/stack/by-name.ts';
import type { Kube, KubeObject } from '../../src/kube/types.ts';
import { inSession } from '../../src/release/session.ts';
import { createChartStore } from '../../src/source/store.ts';
import { parseResource } from '../../src/spec/resources.ts';
import { home, kube, newNamespace, writeFolder } from './cluster.ts';
import { demoChart } from './controller.ts';
import { openProxy, openSession } from './releases.ts';

const demo = join(writeFolder(demoChart), 'demo');
const charts = createChartStore({ env: { HOME: home }, freshForMs: Number.POSITIVE_INFINITY });

/** Pod annotations that make a run fail in the sandbox. */
export const failing = { 'sandbox.davit.dev/exit-code': '3', 'sandbox.davit.dev/log': 'the hull leaks' };
/** Values for a member that fails once its objects are written. */
export const broken = { hooks: { 'post-install': failing, 'post-upgrade': failing } };

/** A member of the demo chart, whose ConfigMap holds `text`. */
export function member(name: string, text: string, { values, ...fields }: Record<string, unknown> = {}): object {
  return { name, chart: { path: demo }, values: { text, ...(values as object) }, ...fields };
}

export function jobGate(name: string, annotations: object = {}, fields: object = {}): object {
  return { name, job: { image: 'gate:1', podTemplate: { metadata: { annotations } } }, ...fields };
}

export const after = (...dependsOn) => ({ dependsOn });
export const errorOf = ({ releases }, name) => releases.find((release) => release.name === name).error;

/** A client whose requests the proxy has seen. */
export async function watched() {
  const proxy = await openProxy();
  return { proxy, kube: (await openSession(proxy.kubeconfig)).kube };
}

type Options = Partial<DeclaredOptions> & { kube?: Kube; spec?: object };

/** A Stack named `shop` in a namespace of its own, and short ways to run it in this process and to look at it. */
export class TestStack {
  readonly name = 'shop';
  readonly namespace: string;

  constructor(namespace: string) {
    this.namespace = namespace;
  }

  static async create(): Promise<TestStack> {
    return new TestStack(await newNamespace('stack'));
  }

  resource(releases: readonly object[], spec: object = {}): object {
    const metadata = { name: this.name, namespace: this.namespace };
    return { apiVersion: 'davit.dev/v1alpha1', kind: 'Stack', metadata, spec: { releases, ...spec } };
  }

  file(releases: readonly object[], spec?: object): string {
    return join(writeFolder({ 'stack.yaml': JSON.stringify(this.resource(releases, spec)) }), 'stack.yaml');
  }

  apply(releases: readonly object[], options?: Options) {
    return this.#run(applyDeclared, releases, options);
  }

  plan(releases: readonly object[], options?: Options) {
    return this.#run(planDeclared, releases, options);
  }

  remove(releases: readonly object[], options?: Options) {
    return this.#run(removeDeclared, releases, options);
  }

  rollBack(options: StackRollbackOptions = {}) {
    return inSession(kube, (session) => rollbackStack(session, this, options));
  }

  view() {
    return inSession(kube, (session) => viewStack(session, this));
  }

  get(kind: string, name: string, apiVersion = 'v1'): Promise<KubeObject | undefined> {
    return kube.get({ apiVersion, kind, namespace: this.namespace, name });
  }

  /** The `text` of each ConfigMap that has one, by name. */
  async texts(): Promise<Record<string, string>> {
    const { items } = await kube.list({ apiVersion: 'v1', kind: 'ConfigMap', namespace: this.namespace });
    const texts = items.map(({ metadata, data }) => [
      metadata.name,
      (data as Record<string, string> | undefined)?.text,
    ]);
    return Object.fromEntries(texts.filter(([, text]) => text !== undefined));
  }

  /** The newest revision of each release, as in `{ db: '2 deployed' }`. */
  async heads(): Promise<Record<string, string>> {
    const selection = { apiVersion: 'v1', kind: 'Secret', namespace: this.namespace, labelSelector: 'owner=helm' };
    const labels = (await kube.list({ ...selection, metadataOnly: true })).items.map(
      ({ metadata }) => metadata.labels ?? {},
    );
    labels.sort((a, b) => Number(a.version) - Number(b.version));
    return Object.fromEntries(labels.map(({ name, version, status }) => [name, `${version} ${status}`]));
  }

  /** `steps` tells how each piece of work ended, in order, as in `db upgraded`. */
  async #run<T>(
    operation: (...call: Parameters<typeof applyDeclared>) => Promise<DeclaredResult<T>>,
    releases: readonly object[],
    { kube: client = kube, spec, ...options }: Options = {},
  ) {
    const steps: string[] = [];
    const declared = [{ resource: parseResource(this.resource(releases, spec)), directory: '/' }];
    const result = await operation(client, declared, {
      charts,
      ...options,
      onProgress(event) {
        if (event.phase === 'succeeded') steps.push(`${event.release.name} ${event.message}`);
        if (event.phase === 'failed' || event.phase === 'stopped') steps.push(`${event.release.name} ${event.phase}`);
        options.onProgress?.(event);
      },
    });
    return { ...result.resources[0], releases: result.releases, steps };
  }
}
