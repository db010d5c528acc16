import { isObject, type Json, type JsonObject, mapsAt, textAt, valueAt } from '../../base/json.ts';
import { podSpecOf } from '../../release/objects/pod-spec.ts';
import { asKube } from '../../release/objects/compare.ts';
import type { Instance } from './instance.ts';

/** The maps at a dotted path, through any lists on the way. */
function mapsAlong(root: Json | undefined, path: string): JsonObject[] {
  const children = (maps: JsonObject[], key: string): JsonObject[] =>
    maps.flatMap((map) => [map[key]].flat().filter(isObject));
  return path
    .split('.')
    .filter(Boolean)
    .reduce(children, isObject(root) ? [root] : []);
}

const inContainers = (...paths: string[]): string[] =>
  ['containers', 'initContainers'].flatMap((list) => paths.map((path) => `${list}.${path}`));

/** For each kind, the fields of a pod's spec that name one of it. */
const podReferences: Record<string, string[]> = {
  ConfigMap: [
    'volumes.configMap.name',
    'volumes.projected.sources.configMap.name',
    ...inContainers('env.valueFrom.configMapKeyRef.name', 'envFrom.configMapRef.name'),
  ],
  Secret: [
    'volumes.secret.secretName',
    'volumes.projected.sources.secret.name',
    'imagePullSecrets.name',
    ...inContainers('env.valueFrom.secretKeyRef.name', 'envFrom.secretRef.name'),
  ],
  PersistentVolumeClaim: ['volumes.persistentVolumeClaim.claimName'],
  ServiceAccount: ['serviceAccountName', 'serviceAccount'],
  PriorityClass: ['priorityClassName'],
};

const webhookService = { Service: ['webhooks.clientConfig.service.name'] };

/** The same for the fields of other kinds. */
const otherReferences: Record<string, Record<string, string[]>> = {
  StatefulSet: { Service: ['spec.serviceName'], StorageClass: ['spec.volumeClaimTemplates.spec.storageClassName'] },
  Ingress: {
    Service: ['spec.defaultBackend.service.name', 'spec.rules.http.paths.backend.service.name'],
    Secret: ['spec.tls.secretName'],
  },
  ServiceAccount: { Secret: ['secrets.name', 'imagePullSecrets.name'] },
  PersistentVolumeClaim: { PersistentVolume: ['spec.volumeName'], StorageClass: ['spec.storageClassName'] },
  PersistentVolume: { StorageClass: ['spec.storageClassName'] },
  APIService: { Service: ['spec.service.name'] },
  MutatingWebhookConfiguration: webhookService,
  ValidatingWebhookConfiguration: webhookService,
};

/** Maps that name an object by `kind` and `name`. */
const typedReferences = ['roleRef', 'subjects', 'spec.scaleTargetRef'];
const kindsOfRules: Record<string, string> = { configmaps: 'ConfigMap', secrets: 'Secret' };
/** The API dictates their names. */
const keepsName = new Set(['CustomResourceDefinition', 'APIService']);

const workload = ['spec.selector.matchLabels', 'spec.template.metadata.labels'];
const placement = [
  ...['podAffinity', 'podAntiAffinity'].flatMap((rule) => [
    `affinity.${rule}.preferredDuringSchedulingIgnoredDuringExecution.podAffinityTerm`,
    `affinity.${rule}.requiredDuringSchedulingIgnoredDuringExecution`,
  ]),
  'topologySpreadConstraints',
].map((term) => `spec.template.spec.${term}.labelSelector.matchLabels?`);
/** Where each kind selects pods, or labels what it makes. A path that ends in `?` is left alone if it is absent. */
const labelPlaces: Record<string, string[]> = {
  Deployment: [...workload, ...placement],
  ReplicaSet: workload,
  DaemonSet: workload,
  StatefulSet: [...workload, ...placement],
  Job: ['spec.template.metadata.labels'],
  CronJob: ['spec.jobTemplate.metadata.labels', 'spec.jobTemplate.spec.template.metadata.labels'],
  Service: ['spec.selector?'],
  PodDisruptionBudget: ['spec.selector.matchLabels?'],
  NetworkPolicy: ['spec.podSelector', 'spec.ingress.from.podSelector', 'spec.egress.to.podSelector'].map(
    (selector) => `${selector}.matchLabels?`,
  ),
};

/** The map at a dotted path, made if it is absent. */
export function mapMadeAt(root: JsonObject, path: string): JsonObject {
  return path
    .split('.')
    .reduce((map: JsonObject, key): JsonObject => (isObject(map[key]) ? map[key] : (map[key] = {})), root);
}

function addLabels(object: JsonObject, labels: JsonObject): void {
  const places = [
    'metadata.labels',
    ...((valueAt(labelPlaces, textAt(object, 'kind') ?? '') as string[] | undefined) ?? []),
  ];
  const maps = places.flatMap((path): JsonObject[] =>
    path.endsWith('?') ? mapsAlong(object, path.slice(0, -1)) : [mapMadeAt(object, path)],
  );
  const claims = mapsAt(object, 'spec', 'volumeClaimTemplates').map((claim) => mapMadeAt(claim, 'metadata.labels'));
  for (const map of [...maps, ...claims]) Object.assign(map, labels);
}

/**
 * Gives a namespaced package's objects names, labels and a namespace of their own, so that instances can stand side by
 * side. They are the ones that Glasskube gives, since a workload's selector cannot change when it is adopted.
 */
export function instanceObjects(objects: readonly JsonObject[], instance: Instance): JsonObject[] {
  const { name: prefix, namespace, definition, manifests } = instance;
  const own = new Set([
    ...manifests
      .flatMap((manifest) => manifest.objects)
      .map((object) => `${textAt(object, 'kind')}/${textAt(object, 'metadata', 'name')}`),
    ...definition.transitiveResources.map(({ kind, name }) => `${kind}/${name}`),
  ]);
  const renamed = (kind: string | undefined, name: Json | undefined): string | undefined =>
    typeof name === 'string' && own.has(`${kind}/${name}`) && !keepsName.has(kind ?? '')
      ? `${prefix}-${name}`
      : undefined;
  const rename = (holder: JsonObject, field: string, kind: string | undefined): void => {
    const name = renamed(kind, holder[field]);
    if (name) holder[field] = name;
    if (name && (holder.namespace !== undefined || holder.kind === 'ServiceAccount')) holder.namespace = namespace;
  };
  const renameAll = (root: Json | undefined, table: Record<string, string[]> = {}): void => {
    for (const [kind, paths] of Object.entries(table))
      for (const path of paths) {
        const cut = path.lastIndexOf('.');
        for (const holder of mapsAlong(root, path.slice(0, cut + 1))) rename(holder, path.slice(cut + 1), kind);
      }
  };
  return objects.map((original) => {
    // YAML anchors make one map stand in several places, and each must be changed once.
    const object = copyOf(original) as JsonObject;
    const kind = textAt(object, 'kind') ?? '';
    rename(mapMadeAt(object, 'metadata'), 'name', kind);
    renameAll(podSpecOf(asKube(object)), podReferences);
    renameAll(object, valueAt(otherReferences, kind) as Record<string, string[]> | undefined);
    for (const holder of typedReferences.flatMap((path) => mapsAlong(object, path)))
      rename(holder, 'name', textAt(holder, 'kind'));
    for (const rule of mapsAt(object, 'rules')) {
      const kinds = [rule.resources]
        .flat()
        .map((plural) => textAt(kindsOfRules, typeof plural === 'string' ? plural : ''));
      if (Array.isArray(rule.resourceNames))
        rule.resourceNames = rule.resourceNames.map(
          (name) => kinds.map((one) => renamed(one, name)).find(Boolean) ?? name,
        );
    }
    addLabels(object, { 'packages.glasskube.dev/package': definition.name, 'packages.glasskube.dev/instance': prefix });
    return object;
  });
}

/** A copy in which no two places share a map or a list. */
export function copyOf(value: Json): Json {
  if (Array.isArray(value)) return value.map(copyOf);
  return isObject(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copyOf(item)])) : value;
}
