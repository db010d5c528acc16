import type { Dice } from './dice.ts';
import { podTemplate, workloadSpec } from './pod-generator.ts';

function rules({ some, maybe }: Dice) {
  const rule = (resource: string) => ({
    apiGroups: [''],
    resources: [resource],
    verbs: ['get', ...some('list')],
    resourceNames: maybe([], ['a']),
  });
  return maybe(some(rule('pods'), rule('services')));
}

const selector = ({ maybe, pick }: Dice) =>
  maybe({}, { matchLabels: pick({ a: '1' }, { b: '2' }) }, { matchExpressions: [{ key: 'k', operator: 'Exists' }] });

function webhook(dice: Dice, name: string) {
  const { pick, maybe, some } = dice;
  const rule = {
    apiGroups: ['none.test'],
    apiVersions: ['v1'],
    resources: ['none'],
    operations: [pick('CREATE', 'UPDATE')],
    scope: maybe('*', 'Cluster'),
  };
  const service = { name: 'none', namespace: 'none', path: maybe('/a'), port: maybe(443, 8443) };
  return {
    name,
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
    clientConfig: { ...pick({ service }, { url: 'https://127.0.0.1:1' }), caBundle: maybe('', 'Cg==', 'YQ==') },
    rules: maybe(some(rule)),
    failurePolicy: maybe('Ignore', 'Fail'),
    namespaceSelector: selector(dice),
  };
}

function serviceSpec({ pick, fixed, maybe, some, lax }: Dice) {
  const ports = [
    {
      name: pick('http', 'web'),
      port: pick(80, 81),
      targetPort: maybe(80, 'http', 0),
      nodePort: pick(undefined, null),
      protocol: maybe('TCP'),
    },
    ...some({ name: 'dns', port: 53 }, { name: 'dns-udp', port: 53, protocol: 'UDP' }),
  ];
  const outer = { externalTrafficPolicy: maybe('Local', 'Cluster') };
  const exposure = pick(
    { type: maybe('ClusterIP'), clusterIP: maybe('') },
    { type: 'NodePort', ...outer },
    {
      type: 'LoadBalancer',
      ...outer,
      loadBalancerSourceRanges: maybe([], ['127.0.0.0/8']),
      allocateLoadBalancerNodePorts: maybe(false),
    },
    { type: 'ExternalName', externalName: 'none.test' },
  );
  const affinity = pick(
    {},
    { sessionAffinity: 'None' },
    { sessionAffinity: 'ClientIP', sessionAffinityConfig: maybe({ clientIP: { timeoutSeconds: 9 } }) },
  );
  return {
    ...fixed(exposure, exposure, { clusterIP: 'None' }),
    ...affinity,
    ports: pick(ports, ports.toReversed()),
    selector: maybe({}, { app: 'a', tier: pick('x', undefined) }),
    publishNotReadyAddresses: maybe(true, false),
    surplus: lax('x'),
  };
}

const claimSpec = ({ pick, maybe }: Dice) => ({
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage: pick('1Gi', '1024Mi') } },
  volumeMode: maybe('Filesystem'),
});

/** Each kind's API version, and its fields beside `metadata`. */
const makers: Record<string, [string, (dice: Dice, name: string) => object]> = {
  Deployment: [
    'apps/v1',
    (dice, name) => {
      const { maybe } = dice;
      const rolling = {
        type: maybe('RollingUpdate'),
        rollingUpdate: maybe({}, { maxSurge: maybe(2, '50%'), maxUnavailable: maybe(0, 1) }),
      };
      const strategy = maybe({}, rolling, { type: 'Recreate', rollingUpdate: maybe() });
      return { spec: { ...workloadSpec(dice, name), replicas: maybe(0, 1), strategy, paused: maybe(false) } };
    },
  ],
  StatefulSet: [
    'apps/v1',
    (dice, name) => {
      const { maybe, fixed, pick } = dice;
      const claim = {
        ...pick({}, { apiVersion: 'v1', kind: 'PersistentVolumeClaim' }),
        metadata: { name: 'data', annotations: maybe({}) },
        spec: claimSpec(dice),
      };
      return {
        spec: {
          ...workloadSpec(dice, name),
          replicas: 0,
          serviceName: name,
          podManagementPolicy: maybe('OrderedReady'),
          updateStrategy: maybe(
            {},
            { type: 'OnDelete' },
            { type: 'RollingUpdate', rollingUpdate: maybe({}, { partition: pick(0, 1) }) },
          ),
          volumeClaimTemplates: fixed([claim], maybe([])),
          persistentVolumeClaimRetentionPolicy: maybe({ whenDeleted: maybe('Delete'), whenScaled: maybe('Delete') }),
        },
      };
    },
  ],
  DaemonSet: [
    'apps/v1',
    (dice, name) => {
      const updateStrategy = dice.maybe(
        { type: 'OnDelete' },
        { rollingUpdate: dice.pick({ maxUnavailable: 2 }, { maxSurge: 1, maxUnavailable: 0 }) },
      );
      return { spec: { ...workloadSpec(dice, name), updateStrategy } };
    },
  ],
  Job: [
    'batch/v1',
    (dice, name) => {
      const template = dice.fixed(podTemplate(dice, name, 'Never'), {
        spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'app:1' }] },
      });
      return {
        spec: {
          template,
          suspend: true,
          completions: 2,
          backoffLimit: dice.maybe(0, 6),
          parallelism: dice.maybe(1, 2),
          ttlSecondsAfterFinished: dice.maybe(900),
        },
      };
    },
  ],
  CronJob: [
    'batch/v1',
    (dice, name) => {
      const jobTemplate = {
        metadata: dice.maybe({ labels: dice.strings() }),
        spec: { template: podTemplate(dice, name, 'OnFailure') },
      };
      return {
        spec: {
          schedule: dice.pick('0 0 30 2 *', '0 0 31 2 *'),
          jobTemplate,
          concurrencyPolicy: dice.maybe('Forbid'),
          suspend: dice.maybe(true, false),
        },
      };
    },
  ],
  Service: ['v1', (dice) => ({ spec: serviceSpec(dice) })],
  Ingress: [
    'networking.k8s.io/v1',
    ({ pick, maybe, some }) => {
      const backend = () =>
        pick(
          { service: { name: 'a', port: pick({ number: 80 }, { name: 'http' }) } },
          { resource: { kind: 'Bucket', name: 'b' } },
        );
      const rule = (host: string) => ({
        host: maybe(host),
        http: { paths: [{ path: '/', pathType: pick('Prefix', 'Exact'), backend: backend() }] },
      });
      return {
        spec: {
          ingressClassName: maybe('a'),
          defaultBackend: maybe(backend()),
          rules: [rule('a.test'), ...some(rule('b.test'))],
          tls: maybe([], [{ secretName: 't' }]),
        },
      };
    },
  ],
  ConfigMap: [
    'v1',
    ({ strings, maybe, lax }) => ({
      data: strings(),
      binaryData: maybe({}, { bin: maybe('AA==', '') }),
      surplus: lax(1),
    }),
  ],
  Secret: [
    'v1',
    ({ strings, maybe, pick }) => ({
      type: maybe('Opaque'),
      data: maybe({}, { a: maybe('YQ==', '', 'YWJj\nZGVm\n'), d: pick('ZA==', undefined) }),
      stringData: strings(),
    }),
  ],
  ServiceAccount: [
    'v1',
    ({ maybe, some }) => ({
      automountServiceAccountToken: maybe(true, false),
      imagePullSecrets: maybe(some({ name: 'a' }, { name: 'b' })),
      secrets: maybe(some({ name: 'a' }, { name: 'b' })),
    }),
  ],
  Role: ['rbac.authorization.k8s.io/v1', (dice) => ({ rules: rules(dice) })],
  ClusterRole: ['rbac.authorization.k8s.io/v1', (dice) => ({ rules: rules(dice) })],
  RoleBinding: [
    'rbac.authorization.k8s.io/v1',
    ({ maybe, some }) => ({
      roleRef: { apiGroup: maybe('rbac.authorization.k8s.io', ''), kind: 'ClusterRole', name: 'view' },
      subjects: maybe(
        some({ kind: 'ServiceAccount', name: 'a', apiGroup: maybe('') }, { kind: 'User', name: 'nobody' }),
      ),
    }),
  ],
  PodDisruptionBudget: [
    'policy/v1',
    (dice) => {
      const bound = dice.pick(
        { minAvailable: dice.pick(0, '50%'), maxUnavailable: dice.maybe() },
        { maxUnavailable: 1 },
      );
      return { spec: { ...bound, selector: selector(dice) } };
    },
  ],
  HorizontalPodAutoscaler: [
    'autoscaling/v2',
    ({ pick, maybe, some }) => {
      const metric = (name: string) => ({
        type: 'Resource',
        resource: { name, target: { type: 'Utilization', averageUtilization: pick(50, 80) } },
      });
      const behavior = maybe(
        {},
        { scaleUp: maybe({ stabilizationWindowSeconds: 9 }), scaleDown: maybe({ selectPolicy: 'Disabled' }) },
      );
      const spec = {
        scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'none' },
        minReplicas: maybe(1, 2),
        maxReplicas: pick(3, 4),
      };
      return { spec: { ...spec, metrics: maybe(some(metric('cpu'), metric('memory'))), behavior } };
    },
  ],
  NetworkPolicy: [
    'networking.k8s.io/v1',
    (dice) => {
      const { maybe, some } = dice;
      const ports = () => maybe(some({ port: 80 }, { port: 53, protocol: 'UDP' }));
      const ingress = maybe([], [{}], [{ ports: ports(), from: maybe([{ podSelector: selector(dice) ?? {} }]) }]);
      return {
        spec: {
          podSelector: selector(dice),
          ingress,
          egress: maybe([], [{ ports: ports() }]),
          policyTypes: maybe(some('Ingress', 'Egress')),
        },
      };
    },
  ],
  PersistentVolumeClaim: [
    'v1',
    (dice) => {
      const storageClassName = dice.fixed(dice.pick(undefined, null), 'standard');
      return { spec: { ...claimSpec(dice), storageClassName, volumeName: dice.maybe(''), selector: dice.maybe() } };
    },
  ],
  ValidatingWebhookConfiguration: [
    'admissionregistration.k8s.io/v1',
    (dice) => ({
      webhooks: dice.maybe(dice.some(webhook(dice, 'a.none.test'), webhook(dice, 'b.none.test'))),
    }),
  ],
  Widget: [
    '',
    ({ pick, maybe, some, strings, lax }) => {
      const part = (name: string) => ({ name, size: maybe(0, 2), color: maybe('red') });
      const free = maybe({}, [], 'text', { a: maybe(1, { b: 1 }), c: maybe([1], []) });
      const parts = maybe(some(part('a'), part('b')));
      return {
        spec: {
          mode: maybe('', 'fast'),
          parts,
          tags: maybe(some('x', 'y')),
          notes: strings(),
          free,
          limit: pick(undefined, null, 1),
          surplus: lax(1),
        },
      };
    },
  ],
};

/** The schema of the generated Widgets: defaults, keyed lists, a set, a nullable field and one of any shape. */
export const widgetSchema = {
  type: 'object',
  properties: {
    spec: {
      type: 'object',
      properties: {
        mode: { type: 'string', default: 'slow' },
        parts: {
          type: 'array',
          'x-kubernetes-list-type': 'map',
          'x-kubernetes-list-map-keys': ['name'],
          items: {
            type: 'object',
            required: ['name'],
            properties: { name: { type: 'string' }, size: { type: 'integer', default: 1 }, color: { type: 'string' } },
          },
        },
        tags: { type: 'array', 'x-kubernetes-list-type': 'set', items: { type: 'string' } },
        notes: { type: 'object', additionalProperties: { type: 'string' } },
        free: { 'x-kubernetes-preserve-unknown-fields': true },
        limit: { type: 'integer', nullable: true },
      },
    },
  },
};

export const generatedKinds = Object.keys(makers);

/** A valid object. Its revisions differ only in what the server lets change, but for a Job's template. */
export function generateObject(kind: string, name: string, dice: Dice, widgetGroup: string) {
  const [apiVersion, make] = makers[kind] as (typeof makers)[string];
  const metadata = { name, labels: dice.strings(), annotations: dice.strings() };
  const object = { apiVersion: apiVersion || `${widgetGroup}/v1`, kind, metadata, ...make(dice, name) };
  return JSON.parse(JSON.stringify(object, (_, value) => (apiVersion || dice.isLax ? value : (value ?? undefined))));
}
