import { DavitError } from '../base/error.ts';
import { isObject } from '../base/json.ts';
import { firstLine } from '../base/text.ts';
import { spend } from '../go/budget.ts';
import { compareBytes } from '../go/bytes.ts';
import { YamlError } from '../go/yaml/error.ts';
import { readYaml } from '../go/yaml/read.ts';
import { chargeFor } from './allowance.ts';
import { splitDocuments } from './split.ts';
import type { ManifestDocument } from './types.ts';

/** Kinds in the order that Helm installs them. Other kinds follow, by name. */
export const INSTALL_ORDER: readonly string[] = [
  'PriorityClass',
  'Namespace',
  'NetworkPolicy',
  'ResourceQuota',
  'LimitRange',
  'PodSecurityPolicy',
  'PodDisruptionBudget',
  'ServiceAccount',
  'Secret',
  'SecretList',
  'ConfigMap',
  'StorageClass',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'CustomResourceDefinition',
  'ClusterRole',
  'ClusterRoleList',
  'ClusterRoleBinding',
  'ClusterRoleBindingList',
  'Role',
  'RoleList',
  'RoleBinding',
  'RoleBindingList',
  'Service',
  'DaemonSet',
  'Pod',
  'ReplicationController',
  'ReplicaSet',
  'Deployment',
  'HorizontalPodAutoscaler',
  'StatefulSet',
  'Job',
  'CronJob',
  'IngressClass',
  'Ingress',
  'APIService',
  'MutatingWebhookConfiguration',
  'ValidatingWebhookConfiguration',
];

function rankOf(kind: string): number {
  const rank = INSTALL_ORDER.indexOf(kind);
  return rank < 0 ? INSTALL_ORDER.length : rank;
}

/** Compares kinds for a sort into install order. */
export function compareKinds(a: string, b: string): number {
  return a === b ? 0 : rankOf(a) - rankOf(b) || compareBytes(a, b);
}

/** Parses one document of a manifest. */
export function readDocument(path: string, text: string): ManifestDocument {
  spend(text.length >> 3);
  const source = path || 'the manifest';
  try {
    // Helm sends the text with a newline after it, which a block of text at its end then keeps.
    const object = chargeFor(readYaml(`${text}\n`, { exactIntegers: true }));
    if (object === null || isObject(object)) return { path, text, object: object ?? undefined };
  } catch (cause) {
    if (!(cause instanceof YamlError)) throw cause;
    const place = `line ${cause.line}, column ${cause.column} of the rendered document`;
    throw new DavitError('invalid-manifest', `${source} is not valid YAML at ${place}: ${cause.problem}`, { cause });
  }
  throw new DavitError('invalid-manifest', `${source} gives a document that is not a map, so not a Kubernetes object`);
}

/** Documents as Helm prints and stores them. */
export function joinManifest(documents: readonly Pick<ManifestDocument, 'path' | 'text'>[]): string {
  return documents.map(({ path, text }) => `---\n# Source: ${path}\n${text}\n`).join('');
}

/**
 * The documents of a stored manifest; `joinManifest` gives Helm's text back exactly. A post-renderer of Helm 3 may have
 * dropped the `# Source:` lines, and then the paths are empty.
 */
export function parseManifest(manifest: string): ManifestDocument[] {
  const [unsourced = '', ...sections] = `\n${manifest}`.replace(/\n$/, '').split('\n---\n# Source: ');
  const documents = splitDocuments(unsourced).map((text) => ({ path: '', text }));
  for (const section of sections) {
    const path = firstLine(section);
    const body = section.slice(path.length + 1);
    for (const text of body.includes('\n---') ? splitDocuments(body) : [body]) documents.push({ path, text });
  }
  return documents.map(({ path, text }) => readDocument(path, text));
}
