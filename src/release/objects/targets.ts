import { DavitError } from '../../base/error.ts';
import { type JsonObject, mapsAt, textAt, valueAt } from '../../base/json.ts';
import { parseManifest } from '../../chart/manifest.ts';
import type { ManifestDocument } from '../../chart/types.ts';
import { describeRef, groupOf, kindOf, objectKey, refOf } from '../../kube/refs.ts';
import type { Discovery, KubeObject, ObjectRef } from '../../kube/types.ts';
import type { Run } from '../run.ts';
import { isSecretObject } from '../secret-values.ts';
import type { ReleaseRef } from '../types.ts';
import { asKube } from './compare.ts';
import { foldStringData, withoutNulls, withoutRepeatedEnv } from './normalize.ts';

export const managedByLabel = 'app.kubernetes.io/managed-by';
const nameAnnotation = 'meta.helm.sh/release-name';
const namespaceAnnotation = 'meta.helm.sh/release-namespace';
export const definitionKind = 'apiextensions.k8s.io/CustomResourceDefinition';

/** An object of a chart, made ready to send. */
export interface Target {
  key: string;
  ref: ObjectRef;
  object: KubeObject;
  /** Only an `object` carries the release's marks and is pruned with it. A `definition` comes from `crds/`. */
  role: 'object' | 'definition' | 'hook';
  /** The template that made it. */
  path: string;
}

export interface TargetContext {
  run: Run;
  discovery: Discovery;
  role: Target['role'];
  /** CRDs that may not be served yet, which tell the scope of their kinds. */
  definitions?: readonly Target[];
  /** A stored manifest may name an API version that has since gone. It then stands for a served one. */
  isStored?: boolean;
}

/** The release that a live object belongs to. */
export function releaseOf({ metadata }: KubeObject): ReleaseRef | undefined {
  const [name, namespace] = [metadata.annotations?.[nameAnnotation], metadata.annotations?.[namespaceAnnotation]];
  return name && namespace ? { name, namespace } : undefined;
}

export function belongsTo(live: KubeObject, release: ReleaseRef): boolean {
  const owner = releaseOf(live);
  return owner?.name === release.name && owner.namespace === release.namespace;
}

export function namespaceKey(name: string): string {
  return objectKey({ apiVersion: 'v1', kind: 'Namespace', name });
}

export function definedKind(definition: KubeObject): string {
  return `${textAt(definition, 'spec', 'group')}/${textAt(definition, 'spec', 'names', 'kind')}`;
}

function unwrapLists(object: JsonObject): JsonObject[] {
  const isList = textAt(object, 'kind')?.endsWith('List') && 'items' in object && !valueAt(object, 'metadata', 'name');
  return isList ? mapsAt(object, 'items').flatMap(unwrapLists) : [object];
}

function isNamespaced(object: KubeObject, { discovery, definitions = [] }: TargetContext): boolean {
  const resource = discovery.findPreferred(groupOf(object.apiVersion), object.kind);
  if (resource) return resource.namespaced;
  const definition = definitions.find((target) => definedKind(target.object) === kindOf(object));
  return textAt(definition?.object, 'spec', 'scope') !== 'Cluster';
}

function toTarget(source: JsonObject, path: string, context: TargetContext): Target {
  const { run, discovery, role } = context;
  const hasName = textAt(source, 'metadata', 'name') || (role === 'hook' && textAt(source, 'metadata', 'generateName'));
  const lacking =
    ['apiVersion', 'kind'].find((field) => !textAt(source, field)) ?? (hasName ? undefined : 'metadata.name');
  if (lacking) throw new DavitError('invalid-manifest', `${path}: a document needs text in ${lacking}`);

  let object = withoutNulls(asKube(source));
  const { creationTimestamp: _created, namespace, ...metadata } = object.metadata;
  object.metadata = isNamespaced(object, context)
    ? { ...metadata, namespace: namespace || run.release.namespace }
    : metadata;
  if (role === 'object') {
    const marks = { [nameAnnotation]: run.release.name, [namespaceAnnotation]: run.release.namespace };
    object.metadata.labels = { ...object.metadata.labels, [managedByLabel]: 'Helm' };
    object.metadata.annotations = { ...object.metadata.annotations, ...marks };
    object = run.options.decorate?.(object) ?? object;
  }
  if (context.isStored && !discovery.find(object.apiVersion, object.kind)) {
    object.apiVersion =
      discovery.findPreferred(groupOf(object.apiVersion), object.kind)?.apiVersion ?? object.apiVersion;
  }
  if (kindOf(object) === definitionKind) delete object.status;
  if (isSecretObject(object)) foldStringData(object);
  const ref = refOf(object);
  object = withoutRepeatedEnv(object, (name) => {
    if (!context.isStored) run.warn(`${describeRef(ref)} sets the variable ${name} twice; the last value wins`);
  });
  run.secrets.addObject(object);
  return { key: objectKey(ref), ref, object, role, path };
}

export function targetsOf(documents: readonly ManifestDocument[], context: TargetContext): Target[] {
  const sources = documents.flatMap(({ object, path }) =>
    object && Object.keys(object).length > 0 ? unwrapLists(object).map((source) => ({ source, path })) : [],
  );
  // Definitions first, since they give the scope of the instances beside them.
  const isDefinition = ({ source }: { source: JsonObject }): boolean => source.kind === 'CustomResourceDefinition';
  const definitions = sources.filter(isDefinition).map(({ source, path }) => toTarget(source, path, context));
  const inner = { ...context, definitions: [...definitions, ...(context.definitions ?? [])] };
  const others = sources.filter((item) => !isDefinition(item)).map(({ source, path }) => toTarget(source, path, inner));
  const targets = new Map<string, Target>();
  for (const target of [...definitions, ...others]) {
    if (targets.has(target.key) && !context.isStored && target.role === 'object') {
      context.run.warn(`the chart renders ${describeRef(target.ref)} twice; the one in ${target.path} wins`);
    }
    targets.set(target.key, target);
  }
  return [...targets.values()];
}

export function storedTargets(run: Run, discovery: Discovery, manifest: string | undefined): Target[] {
  return targetsOf(parseManifest(manifest ?? ''), { run, discovery, role: 'object', isStored: true });
}
