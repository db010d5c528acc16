import type { Dice } from './dice.ts';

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

export function podTemplate(dice: Dice, app: string, restartPolicy?: string) {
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

export function workloadSpec(dice: Dice, app: string) {
  const selector = { matchLabels: { app }, matchExpressions: dice.maybe([]) };
  return {
    selector,
    template: podTemplate(dice, app),
    minReadySeconds: dice.maybe(0),
    revisionHistoryLimit: dice.maybe(0, 10),
  };
}
