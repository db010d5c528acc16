import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { toolPath } from '../../../test/support/tools.ts';
import { parseDefinition } from '../../source/catalog/definition.ts';
import { readManifest } from './manifests.ts';
import { instanceObjects } from './prefix.ts';

const container = `[{name: c, image: i,
  env: [{name: A, valueFrom: {configMapKeyRef: {name: cm, key: k}}}, {name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}],
  envFrom: [{configMapRef: {name: cm}}, {secretRef: {name: s}}, {secretRef: {name: cm}}, {configMapRef: {name: theirs}}]}]`;
const term = '{labelSelector: {matchLabels: {app: a}}, topologyKey: zone}';
const terms = `{requiredDuringSchedulingIgnoredDuringExecution: [${term}],
  preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: ${term}}]}`;
const pod = `{serviceAccountName: sa, priorityClassName: high, imagePullSecrets: [{name: s}],
  containers: ${container}, initContainers: ${container},
  affinity: {podAffinity: ${terms}, podAntiAffinity: ${terms}}, topologySpreadConstraints: [${term}],
  volumes: [{configMap: {name: cm}}, {secret: {secretName: s}}, {persistentVolumeClaim: {claimName: pvc}},
    {projected: {sources: [{configMap: {name: cm}}, {secret: {name: s}}]}}]}`;
const template = `template: {metadata: {labels: {app: a}}, spec: ${pod}}`;
const selector = '{matchLabels: {app: a}}';
const backend = '{service: {name: svc}}';
const binding = (kind) => `roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ${kind}, name: r},
  subjects: [{kind: ServiceAccount, name: sa}, {kind: ServiceAccount, name: theirs, namespace: other}, {kind: User, name: jo}]`;
const object = (apiVersion, kind, name, rest = '') =>
  `{apiVersion: ${apiVersion}, kind: ${kind}, metadata: {name: ${name}}, ${rest}}`;
const rbac = 'rbac.authorization.k8s.io/v1';
const manifest = [
  object('v1', 'ConfigMap', 'cm'),
  object('v1', 'Secret', 's'),
  object('v1', 'ServiceAccount', 'sa', 'imagePullSecrets: [{name: s}]'),
  object('v1', 'Service', 'svc', 'spec: {selector: {app: a}}'),
  object('v1', 'PersistentVolume', 'pv', 'spec: {storageClassName: sc}'),
  object('v1', 'PersistentVolumeClaim', 'pvc', 'spec: {volumeName: pv, storageClassName: sc}'),
  object('storage.k8s.io/v1', 'StorageClass', 'sc'),
  object('scheduling.k8s.io/v1', 'PriorityClass', 'high'),
  object('apps/v1', 'Deployment', 'web', `spec: {selector: ${selector}, ${template}}`),
  object('apps/v1', 'DaemonSet', 'agent', `spec: {selector: ${selector}, ${template}}`),
  object(
    'apps/v1',
    'StatefulSet',
    'db',
    `spec: {serviceName: svc, selector: ${selector}, ${template},
    volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: sc}}]}`,
  ),
  object('batch/v1', 'Job', 'once', `spec: {${template}}`),
  object('batch/v1', 'CronJob', 'often', `spec: {jobTemplate: {spec: {${template}}}}`),
  object('autoscaling/v2', 'HorizontalPodAutoscaler', 'h', 'spec: {scaleTargetRef: {kind: Deployment, name: web}}'),
  object('policy/v1', 'PodDisruptionBudget', 'b', `spec: {selector: ${selector}}`),
  object(
    'networking.k8s.io/v1',
    'NetworkPolicy',
    'np',
    `spec: {podSelector: ${selector}, ingress: [{from: [{podSelector: ${selector}}]}], egress: [{to: [{podSelector: {}}]}]}`,
  ),
  object(
    'networking.k8s.io/v1',
    'Ingress',
    'in',
    `spec: {defaultBackend: ${backend}, tls: [{secretName: s}], rules: [{http: {paths: [{backend: ${backend}}]}}]}`,
  ),
  object(
    rbac,
    'Role',
    'r',
    'rules: [{resources: [secrets], resourceNames: [s, theirs]}, {resources: [configmaps], resourceNames: [cm]}]',
  ),
  object(rbac, 'ClusterRole', 'r'),
  object(rbac, 'RoleBinding', 'rb', binding('Role')),
  object(rbac, 'ClusterRoleBinding', 'rb', binding('ClusterRole')),
  object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'things.example.com'),
  object(
    'admissionregistration.k8s.io/v1',
    'ValidatingWebhookConfiguration',
    'w',
    'webhooks: [{clientConfig: {service: {name: svc, namespace: default}}}]',
  ),
].join('\n---\n');

function prefixed(text, more = {}) {
  const objects = readManifest(Buffer.from(text), 'm');
  const definition = parseDefinition({ name: 'p', ...more }, 'v1', 'f');
  return instanceObjects(objects, { name: 'one', namespace: 'shop', definition, manifests: [{ objects }] });
}

test("an instance's names, references and labels are those that Kustomize gives", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'prefix-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const pairs = { 'packages.glasskube.dev/package': 'p', 'packages.glasskube.dev/instance': 'one' };
  const labels = [{ pairs, includeSelectors: true }];
  const kustomization = {
    resources: ['m.yaml'],
    namePrefix: 'one-',
    namespace: 'shop',
    labels,
    sortOptions: { order: 'fifo' },
  };
  writeFileSync(join(folder, 'm.yaml'), manifest);
  writeFileSync(join(folder, 'kustomization.yaml'), JSON.stringify(kustomization));
  const wanted = readManifest(execFileSync(await toolPath('kubectl'), ['kustomize', folder]), 'output');
  // The release fills it in.
  for (const { metadata } of wanted) delete metadata.namespace;
  expect(prefixed(manifest)).toEqual(wanted);
});

test('transitive resources are renamed too, a shared map once, and a Service gets no selector of its own', () => {
  const text = [
    '{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: other}, spec: {imagePullSecrets: [&s {name: db}, *s, {name: x}]}}',
    object('v1', 'Service', 'outside', 'spec: {type: ExternalName}'),
  ].join('\n---\n');
  const transitiveResources = ['db', 'one-db'].map((name) => ({ apiGroup: 'v1', kind: 'Secret', name }));
  const [pod, service] = prefixed(text, { transitiveResources });
  expect(pod).toMatchObject({
    metadata: { name: 'one-a', namespace: 'shop' },
    spec: { imagePullSecrets: [{ name: 'one-db' }, { name: 'one-db' }, { name: 'x' }] },
  });
  expect(service.spec).toEqual({ type: 'ExternalName' });
});
