import { resolve } from 'node:path';
import { DavitError } from '../base/error.ts';
import type { JsonObject } from '../base/json.ts';
import { mapLimited } from '../base/limit.ts';
import {
  checkReleases,
  defaultConcurrency,
  type Failure,
  failureOf,
  type GraphOptions,
  type Outcome,
  prefetchAll,
} from '../graph/converge.ts';
import { type GraphNode, runInOrder, sortGraph } from '../graph/order.ts';
import type { Kube, KubeObject } from '../kube/types.ts';
import type { ReleasePlan } from '../release/plan.ts';
import { inSession, type Session } from '../release/session.ts';
import { type ReleaseResult, releaseKey } from '../release/types.ts';
import { readUserFileIfPresent } from '../source/user-files.ts';
import type { Resource } from '../spec/resources.ts';
import { withSwitches } from './addon/switches.ts';
import { dependenciesOf, expand } from './expand.ts';
import { type Expansion, failureIn, type Operation, type Report } from './expansion.ts';
import type { Peer, References } from './references.ts';

/** A resource from a file or a program, and the folder that its relative paths start from. */
export interface Declared {
  resource: Resource;
  directory: string;
  /** ConfigMaps and Secrets that lie beside it. */
  objects?: readonly KubeObject[];
}

/** `namespace` is for the resources that name none. */
export type DeclaredContext = Omit<References, 'locate' | 'readFile'>;

export interface DeclaredOptions
  extends Omit<GraphOptions, 'awaitsDependencies'>,
    Pick<References, 'charts' | 'downloadSchema' | 'cloudProvider' | 'jobImage'> {
  /** Told a resource's own status, if its kind has one, whenever that changes. */
  onStatus?: (resource: ResourceRef, status: JsonObject) => void;
  /** Apply, or plan, only these resources and what they need. */
  only?: (node: ResourceNode) => boolean;
}

export interface ResourceRef {
  kind: string;
  name: string;
  namespace: string;
}

export interface ResourceOutcome extends ResourceRef {
  status: 'succeeded' | 'failed' | 'skipped';
  /** Set where no single release's failure tells the whole of it. */
  error?: Failure;
  /** What the kind reports beyond its releases. */
  details?: JsonObject;
}

export interface DeclaredResult<T> {
  resources: ResourceOutcome[];
  releases: Outcome<T>[];
}

/** Each release that failed, and then each resource that failed as a whole. */
export function failuresOf({ resources, releases }: DeclaredResult<unknown>): (Failure & { name: string })[] {
  return [
    ...releases.flatMap((outcome) =>
      outcome.status === 'failed' ? { name: releaseKey(outcome), ...outcome.error } : [],
    ),
    ...resources.flatMap(({ kind, error, ...ref }) => (error ? { name: `${kind} ${releaseKey(ref)}`, ...error } : [])),
  ];
}

export interface ResourceNode extends GraphNode {
  resource: Resource;
  namespace: string;
  references: References;
  expansion: Expansion;
}

/** The resources in dependency order. Refuses unknown names, cycles, and a release that is declared twice. */
export function expandDeclared(declared: readonly Declared[], context: DeclaredContext): ResourceNode[] {
  const placed = declared.map(({ resource, directory, objects }) => {
    const namespace = resource.metadata.namespace ?? context.namespace;
    return { resource, directory, objects, namespace, name: `${namespace}/${resource.metadata.name}` };
  });
  const kindsOf = new Map<string, string[]>();
  for (const { name, resource } of placed) kindsOf.set(name, [...(kindsOf.get(name) ?? []), resource.kind]);
  const idOf = (name: string, kind: string): string => (kindsOf.get(name)?.length === 1 ? name : `${kind} ${name}`);
  const peers: Peer[] = [];
  const nodes = placed.map(({ resource, directory, objects, namespace, name }): ResourceNode => {
    const id = idOf(name, resource.kind);
    if (kindsOf.get(name)?.filter((kind) => kind === resource.kind).length !== 1) {
      throw new DavitError('invalid-resource', `${resource.kind} ${name} is declared twice`);
    }
    const idsOf = (other: string): string[] => kindsOf.get(other)?.map((kind) => idOf(other, kind)) ?? [other];
    const dependsOn = dependenciesOf(resource, namespace)
      .flatMap(idsOf)
      .filter((other) => other !== id || id === name);
    const locate = (path: string): string => resolve(directory, path);
    const readFile = (path: string): Buffer | undefined => readUserFileIfPresent(locate(path), 'the file');
    const placedObjects = objects?.map((object) => ({
      ...object,
      metadata: { namespace: context.namespace, ...object.metadata },
    }));
    const references = { ...context, namespace, locate, readFile, objects: placedObjects, peers };
    peers.push({ resource, references });
    return { id, dependsOn, resource, namespace, references, expansion: expand(resource, references, 'command') };
  });
  checkReleases(nodes.flatMap(({ expansion }) => expansion.nodes));
  return sortGraph(nodes);
}

function withImplied(
  session: Session,
  nodes: readonly ResourceNode[],
  signal: AbortSignal | undefined,
  question: 'impliedDependencies' | 'impliedAtRemoval',
): Promise<ResourceNode[]> {
  return mapLimited(nodes, 8, async (node) => {
    const implied = await node.expansion[question]?.(session, signal);
    if (!implied?.length) return node;
    const ids = nodes.flatMap(({ id, references }) => (implied.includes(references) ? id : []));
    return { ...node, dependsOn: [...node.dependsOn, ...ids] };
  });
}

/** Carries a failed resource's report through the runner, which skips its dependants. */
class Unsuccessful<T> extends Error {
  readonly report: Report<T>;

  constructor(report: Report<T>) {
    super();
    this.report = report;
  }
}

type DeclaredOperation<T> = (
  kube: Kube,
  declared: readonly Declared[],
  options: DeclaredOptions,
) => Promise<DeclaredResult<T>>;

/** Runs the resources once, with the rights of `kube` and with no CRD installed. */
function overDeclared<T extends { action: string }>(
  operationOf: (expansion: Expansion) => Operation<T>,
  reverse: boolean,
): DeclaredOperation<T> {
  async function runAll(session: Session, nodes: ResourceNode[], options: DeclaredOptions): Promise<DeclaredResult<T>> {
    const { signal, concurrency = defaultConcurrency } = options;
    const changing = new Set<string>();
    const run = async ({ id, dependsOn, expansion, resource, namespace }: ResourceNode): Promise<Report<T>> => {
      const awaitsDependencies = dependsOn.some((other) => changing.has(other));
      const ref = { kind: resource.kind, name: resource.metadata.name, namespace };
      const onStatus = options.onStatus?.bind(undefined, ref);
      const report = await operationOf(expansion)(session, { ...options, awaitsDependencies, onStatus });
      if (report.status) onStatus?.(report.status);
      if (failureIn(report)) throw new Unsuccessful(report);
      const changes = (outcome: Outcome<T>): boolean =>
        outcome.status === 'succeeded' && outcome.result.action !== 'none';
      if (awaitsDependencies || report.releases.some(changes)) changing.add(id);
      return report;
    };
    const result: DeclaredResult<T> = { resources: [], releases: [] };
    for (const [{ resource, namespace, expansion }, settled] of await runInOrder(nodes, run, {
      reverse,
      concurrency,
      signal,
    })) {
      let report: Report<T>;
      if (settled.status === 'succeeded') report = settled.result;
      else if (settled.status === 'skipped')
        report = { releases: expansion.nodes.map(({ release }) => ({ ...release, ...settled })) };
      else
        report =
          settled.error instanceof Unsuccessful
            ? settled.error.report
            : { releases: [], failure: failureOf(settled.error) };
      const { kind, metadata } = resource;
      result.resources.push({
        kind,
        name: metadata.name,
        namespace,
        status: settled.status,
        error: report.failure,
        details: report.status,
      });
      result.releases.push(...report.releases);
    }
    return result;
  }

  return (kube, declared, options) => {
    const { charts, downloadSchema, cloudProvider, jobImage, signal } = options;
    return inSession(kube, async (session) => {
      const all = expandDeclared(declared, {
        charts,
        downloadSchema,
        jobImage,
        cloudProvider,
        signal,
        namespace: kube.namespace,
        read: session.read,
      });
      const ordered = await withImplied(session, all, signal, reverse ? 'impliedAtRemoval' : 'impliedDependencies');
      const nodes = reverse ? ordered : await withSwitches(session, ordered, options);
      // A cluster that cannot be reached, or a chart that cannot be fetched, stops the run before its first write.
      await Promise.all([
        kube.discover({ signal }),
        reverse || prefetchAll(nodes.flatMap(({ expansion }) => expansion.nodes)),
      ]);
      return runAll(session, nodes, options);
    });
  };
}

export const applyDeclared: DeclaredOperation<ReleaseResult> = overDeclared(({ apply }) => apply, false);
export const removeDeclared: DeclaredOperation<ReleaseResult> = overDeclared(({ remove }) => remove, true);
export const planDeclared: DeclaredOperation<ReleasePlan> = overDeclared(({ plan }) => plan, false);
export const planDeclaredRemoval: DeclaredOperation<ReleasePlan> = overDeclared(({ planRemoval }) => planRemoval, true);
