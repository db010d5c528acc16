import { createHash } from 'node:crypto';

/**
 * Draws the choices of one revision of one object. Every option is built before it is chosen, so the nth draw is the
 * same choice in each revision, and a later revision repeats most of the first one's.
 */
export class Dice {
  readonly #seed: string;
  readonly #revision: number;
  /** Whether to make what Helm 3 installs and Helm 4 refuses: repeated list keys, unknown fields, nulls in a custom resource. */
  readonly isLax: boolean;
  #draws = 0;

  constructor(seed: string, revision: number, isLax: boolean) {
    this.#seed = seed;
    this.#revision = revision;
    this.isLax = isLax;
  }

  #draw(count: number, mayChange: boolean): number {
    const draw = this.#draws++;
    const bytes = (revision: number) => createHash('md5').update(`${this.#seed} ${draw} ${revision}`).digest();
    const isChanged = mayChange && bytes(this.#revision).readUInt8(0) < 80;
    return bytes(isChanged ? this.#revision : 1).readUInt16BE(1) % count;
  }

  readonly pick = <T extends unknown[]>(...options: T): T[number] => options[this.#draw(options.length, true)];
  /** For what cannot change. */
  readonly fixed = <T extends unknown[]>(...options: T): T[number] => options[this.#draw(options.length, false)];
  /** One of the options, or one of the two ways to say nothing. */
  readonly maybe = (...options: unknown[]) => this.pick(undefined, undefined, null, ...options, ...options);
  readonly lax = <T>(quirk: T) => (this.#draw(8, true) === 0 && this.isLax ? quirk : undefined);

  /** Some of the items, in any order. */
  readonly some = <T>(...items: (T | undefined)[]): T[] =>
    items
      .map((item) => ({ item, rank: this.#draw(5, true) }))
      .sort((a, b) => a.rank - b.rank)
      .flatMap(({ item, rank }) => (item === undefined || rank === 2 ? [] : [item]));

  readonly strings = () =>
    this.maybe(
      {},
      { a: this.pick('1', '2', '', null), 'b.io': this.pick('1', undefined), c: this.pick('3', undefined) },
    );
}

function probe({ pick, maybe }: Dice) {
  const handler = pick(
    { httpGet: { port: pick(80, 'http'), path: maybe('/', '/up'), scheme: maybe('HTTP', 'HTTPS') } },
    { tcpSocket: { port: 80 } },
    { exec: { command: ['true'] } },
  );
  return maybe({ ...handler, initialDelaySeconds: maybe(0, 5), periodSeconds: maybe(10, 20) });
}

function container(dice: Dice, name: string) {
  const { pick, maybe, some, lax } = dice;
  const variable = (name: string) => ({
    name,
    ...pick(
      { value: pick('1', '2', '', null) },
      { value: 'x' },
      { valueFrom: { fieldRef: { fieldPath: pick('metadata.name', 'status.podIP') } } },
      { valueFrom: { secretKeyRef: { name: 's', key: 'k', optional: maybe(true, false) } } },
    ),
  });
  return {
    name,
    image: pick('app:1', 'app:2'),
    imagePullPolicy: maybe('', 'Always', 'IfNotPresent'),
    args: maybe([], some('-a', '-b', '')),
    env: maybe(some(variable('A'), variable('B'), variable('C'), lax(variable('A')))),
    ports: maybe(
      some(
        { name: maybe('http'), containerPort: pick(80, 8080), protocol: maybe('TCP') },
        { name: 'dns', containerPort: 53, protocol: pick('TCP', undefined) },
        { name: 'dns-udp', containerPort: 53, protocol: 'UDP' },
        lax({ name: 'again', containerPort: 80 }),
      ),
    ),
    resources: maybe(
      {},
      { limits: maybe({ cpu: maybe(1, '1000m', '2'), memory: maybe('1024Mi', '1Gi') }) },
      { requests: { cpu: pick(0.5, '100m') } },
    ),
    volumeMounts: maybe(
      some({ name: 'v', mountPath: pick('/a', '/b'), readOnly: maybe(true, false), subPath: maybe('', 's') }),
    ),
    securityContext: maybe({}, { runAsUser: maybe(0, 1000), capabilities: maybe({ drop: ['ALL'] }, { add: [] }) }),
    readinessProbe: probe(dice),
    lifecycle: maybe({ preStop: pick({ exec: { command: ['true'] } }, { httpGet: { port: 80 } }) }),
    surplus: lax(true),
  };
}

function podTemplate(dice: Dice, app: string, restartPolicy?: string) {
  const { pick, maybe, some, strings, lax } = dice;
  const volume = (name: string) => ({
    name,
    ...pick(
      {},
      { emptyDir: pick({}, null, { medium: 'Memory' }) },
      { configMap: { name: 'c', defaultMode: maybe(256, 420), items: maybe([{ key: 'k', path: 'p' }]) } },
      { secret: { secretName: 's' } },
    ),
  });
  const spread = (topologyKey: string) => ({
    topologyKey,
    labelSelector: {},
    maxSkew: pick(1, 2),
    whenUnsatisfiable: pick('DoNotSchedule', 'ScheduleAnyway'),
  });
  const [main, side] = [container(dice, pick('main', 'main', 'app')), container(dice, 'side')];
  return {
    metadata: {
      labels: { ...(strings() as object), app },
      annotations: strings(),
      creationTimestamp: pick(null, undefined),
    },
    spec: {
      restartPolicy,
      containers: pick([main], [main], [main, side], [side, main]),
      initContainers: maybe(some({ name: 'one', image: 'init:1' }, { name: 'two', image: 'init:1' })),
      volumes: [volume('v'), ...some(volume('w'))],
      ...pick(
        {},
        {},
        { serviceAccountName: pick('default', 'other', '', null) },
        { serviceAccount: pick('default', 'other') },
      ),
      automountServiceAccountToken: maybe(true, false),
      terminationGracePeriodSeconds: maybe(0, 30),
      dnsPolicy: maybe('', 'Default'),
      securityContext: maybe({}, { fsGroup: 1, supplementalGroups: maybe([], [1, 2]) }),
      nodeSelector: strings(),
      tolerations: maybe(some({ operator: 'Exists' }, { key: 'k', value: pick('a', 'b'), operator: maybe('Equal') })),
      affinity: maybe({}, { podAffinity: maybe({}), nodeAffinity: maybe({}) }),
      imagePullSecrets: maybe(some({ name: 'a' }, { name: 'b' }, lax({ name: 'a' }))),
      hostAliases: maybe(some({ ip: '127.0.0.2', hostnames: ['a'] }, lax({ ip: '127.0.0.2', hostnames: ['b'] }))),
      topologySpreadConstraints: maybe(some(spread('zone'), spread('host'))),
    },
  };
}

function workloadSpec(dice: Dice, app: string) {
  const selector = { matchLabels: { app }, matchExpressions: dice.maybe([]) };
  return {
    selector,
    template: podTemplate(dice, app),
    minReadySeconds: dice.maybe(0),
    revisionHistoryLimit: dice.maybe(0, 10),
  };
}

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
