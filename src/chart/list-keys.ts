import { type Json, stringifyJson, valueAt } from '../base/json.ts';
import { splitApiVersion } from '../base/names.ts';

/** How Kubernetes tells the entries of one list apart. A list without a rule is one value, replaced whole. */
export interface ListRule {
  /** The fields that identify an entry, the patch merge key first. None for a set of plain values. */
  readonly keys: readonly string[];
  /** What the server takes a key to be when an entry leaves it out. */
  readonly defaults?: Readonly<Record<string, string>>;
  /** Whether a strategic-merge patch merges into the list. Server-side apply always does. */
  readonly patchMerges: boolean;
}

/** By dotted path, without list indexes. */
type Rules = Record<string, ListRule>;

const by = (...keys: string[]): ListRule => ({ keys, patchMerges: true });
const applyOnly = (rule: ListRule): ListRule => ({ ...rule, patchMerges: false });
const portsBy = (key: string): ListRule => ({ ...by(key, 'protocol'), defaults: { protocol: 'TCP' } });

function under(prefix: string, rules: Rules): Rules {
  return Object.fromEntries(Object.entries(rules).map(([path, rule]) => [`${prefix}.${path}`, rule]));
}

function builtInRules(): Record<string, Record<string, Rules>> {
  const container: Rules = {
    env: by('name'),
    ports: portsBy('containerPort'),
    'resources.claims': applyOnly(by('name')),
    volumeDevices: by('devicePath'),
    volumeMounts: by('mountPath'),
  };
  const containers = (field: string): Rules => ({ [field]: by('name'), ...under(field, container) });
  const pod = under('spec', {
    ...containers('containers'),
    ...containers('initContainers'),
    ...containers('ephemeralContainers'),
    hostAliases: by('ip'),
    imagePullSecrets: by('name'),
    resourceClaims: by('name'),
    'resources.claims': applyOnly(by('name')),
    schedulingGates: by('name'),
    topologySpreadConstraints: by('topologyKey', 'whenUnsatisfiable'),
    volumes: by('name'),
    ...under('volumes.ephemeral.volumeClaimTemplate', metadata),
  });
  const podTemplate = under('template', { ...metadata, ...pod });
  const workload = under('spec', podTemplate);
  const webhooks: Rules = { webhooks: by('name'), 'webhooks.matchConditions': by('name') };
  return {
    '': {
      Node: { 'spec.podCIDRs': by() },
      Pod: pod,
      PodTemplate: podTemplate,
      ReplicationController: workload,
      Service: { 'spec.ports': portsBy('port') },
      ServiceAccount: { secrets: by('name') },
    },
    apps: { DaemonSet: workload, Deployment: workload, ReplicaSet: workload, StatefulSet: workload },
    autoscaling: {},
    batch: { CronJob: under('spec.jobTemplate', { ...metadata, ...workload }), Job: workload },
    policy: {},
    'admissionregistration.k8s.io': {
      MutatingWebhookConfiguration: webhooks,
      ValidatingAdmissionPolicy: { 'spec.matchConditions': by('name'), 'spec.variables': by('name') },
      ValidatingAdmissionPolicyBinding: { 'spec.validationActions': applyOnly(by()) },
      ValidatingWebhookConfiguration: webhooks,
    },
    'apiextensions.k8s.io': {},
    'apiregistration.k8s.io': {},
    'certificates.k8s.io': {},
    'coordination.k8s.io': {},
    'discovery.k8s.io': {},
    'events.k8s.io': {},
    'flowcontrol.apiserver.k8s.io': {},
    'networking.k8s.io': {},
    'node.k8s.io': {},
    'rbac.authorization.k8s.io': {},
    'resource.k8s.io': { ResourceClaimTemplate: under('spec', metadata) },
    'scheduling.k8s.io': {},
    'storage.k8s.io': {
      CSIDriver: { 'spec.volumeLifecycleModes': applyOnly(by()) },
      CSINode: { 'spec.drivers': by('name') },
    },
  };
}

const metadata: Rules = { 'metadata.finalizers': by(), 'metadata.ownerReferences': by('uid') };
let table: ReturnType<typeof builtInRules> | undefined;

const own = <T>(map: Record<string, T> | undefined, key: string): T | undefined =>
  map && Object.hasOwn(map, key) ? map[key] : undefined;

/**
 * The rule for the list at `path`, whose list indexes are skipped. Of a custom resource only `metadata` is known, and
 * `status` is left out, since charts do not write it.
 */
export function listRule(apiVersion: string, kind: string, path: readonly (string | number)[]): ListRule | undefined {
  table ??= builtInRules();
  const kinds = own(table, splitApiVersion(apiVersion).group);
  const dotted = path.filter((step) => typeof step === 'string').join('.');
  const common = own(metadata, dotted);
  if (common) return kinds ? common : applyOnly(common);
  return own(own(kinds, kind), dotted);
}

/** The same text for two entries exactly when the server takes them for one. */
export function entryKey(rule: ListRule, entry: Json): string {
  if (rule.keys.length === 0) return stringifyJson(entry);
  return stringifyJson(rule.keys.map((key) => valueAt(entry, key) ?? rule.defaults?.[key] ?? ''));
}
