import type { Environment } from '../base/directories.ts';
import { DavitError } from '../base/error.ts';
import type { GraphOptions } from '../graph/converge.ts';
import {
  applyDeclared,
  type Declared,
  type DeclaredOptions,
  type DeclaredResult,
  failuresOf,
  planDeclared,
  planDeclaredRemoval,
  removeDeclared,
} from '../kinds/declared.ts';
import { type ConnectOptions as KubeOptions, connect as connectKube } from '../kube/connect.ts';
import type { Kube } from '../kube/types.ts';
import type { ReleasePlan } from '../release/plan.ts';
import type { ReleaseResult } from '../release/types.ts';
import { createChartStore } from '../source/store.ts';
import { parseResource, parseResources, type ResourceInput } from '../spec/resources.ts';
import { plainValues } from './plain-values.ts';

export interface ConnectOptions extends Omit<KubeOptions, 'env'> {
  /** Where `KUBECONFIG` and proxies are looked up. Default: `process.env`. */
  env?: Environment;
}

/** Resources as objects, or as the text of a file of them. */
export type Resources = ResourceInput | readonly ResourceInput[] | string;

export interface RunOptions
  extends Pick<GraphOptions, 'signal' | 'onProgress' | 'concurrency'>,
    NonNullable<GraphOptions['overrides']> {
  /** The folder that relative paths start from. Default: the working directory. */
  directory?: string;
  /** Where Helm's settings, the cache and proxies are looked up. Default: `process.env`. */
  env?: Environment;
}

export interface PlanOptions extends RunOptions {
  /** Plan `remove` instead of `apply`. */
  remove?: boolean;
}

/** Something failed. `result` tells what became of every release, those that succeeded included. */
export class RunError<T = ReleaseResult> extends DavitError {
  readonly result: DeclaredResult<T>;

  constructor(code: string, message: string, result: DeclaredResult<T>, hint?: string) {
    super(code, message, { hint });
    this.name = 'RunError';
    this.result = result;
  }
}

/** A client for the cluster that kubectl would use. Call `close()` on it when you are done. */
export function connect(options: ConnectOptions = {}): Promise<Kube> {
  return connectKube({ ...options, env: options.env ?? process.env });
}

async function run<T>(
  operation: (kube: Kube, declared: Declared[], options: DeclaredOptions) => Promise<DeclaredResult<T>>,
  kube: Kube,
  resources: Resources,
  { directory = process.cwd(), env = process.env, signal, onProgress, concurrency, ...overrides }: RunOptions,
): Promise<DeclaredResult<T>> {
  signal?.throwIfAborted();
  if (concurrency !== undefined && !(concurrency >= 1)) throw new DavitError('usage', 'concurrency must be 1 or more');
  const parsed =
    typeof resources === 'string'
      ? parseResources(resources, 'the text').map(({ resource }) => resource)
      : [resources].flat().map((resource) => parseResource(plainValues(resource, 'resource')));
  const charts = createChartStore({ env, freshForMs: Number.POSITIVE_INFINITY });
  const declared = parsed.map((resource) => ({ resource, directory }));
  const result = await operation(kube, declared, {
    charts,
    jobImage: env.DAVIT_IMAGE,
    signal,
    onProgress,
    concurrency,
    overrides,
  });
  if (result.resources.some(({ status }) => status !== 'succeeded')) signal?.throwIfAborted();
  const failures = failuresOf(result);
  const [first] = failures;
  if (!first) return result;
  throw new RunError(
    first.code,
    failures.map(({ name, message }) => `${name}: ${message}`).join('\n'),
    result,
    first.hint,
  );
}

/** Brings the cluster to the declared state, in dependency order. Rejects with a `RunError` if a release fails. */
export function apply(
  kube: Kube,
  resources: Resources,
  options: RunOptions = {},
): Promise<DeclaredResult<ReleaseResult>> {
  return run(applyDeclared, kube, resources, options);
}

/** Uninstalls the releases, dependants first. Data is kept unless `deleteData` is set. */
export function remove(
  kube: Kube,
  resources: Resources,
  options: RunOptions = {},
): Promise<DeclaredResult<ReleaseResult>> {
  return run(removeDeclared, kube, resources, options);
}

/** What `apply` would do, checked by the server. It makes no write, and its result holds no secret value. */
export function plan(
  kube: Kube,
  resources: Resources,
  options: PlanOptions = {},
): Promise<DeclaredResult<ReleasePlan>> {
  return run(options.remove ? planDeclaredRemoval : planDeclared, kube, resources, options);
}
