import type { JsonObject } from '../../../base/json.ts';
import { toBase64 } from '../../../base/text.ts';
import type { PlatformMiddleware } from '../../../spec/platform-middleware.ts';
import { digestOf } from './names.ts';

const port = 6379;
/** The user of the official images. */
const redisUser = 999;

interface RedisInstance {
  host: string;
  port: number;
  objects: JsonObject[];
}

function quoted(text: string): string {
  const signs = [...Buffer.from(text)].map((byte) =>
    /\w/.test(String.fromCharCode(byte)) ? String.fromCharCode(byte) : `\\x${byte.toString(16).padStart(2, '0')}`,
  );
  return `"${signs.join('')}"`;
}

function podSpec(name: string, image: string): JsonObject {
  const container: JsonObject = {
    name: 'redis',
    image,
    command: ['redis-server', '/etc/redis/redis.conf'],
    workingDir: '/data',
    env: [{ name: 'REDISCLI_AUTH', valueFrom: { secretKeyRef: { name, key: 'password' } } }],
    ports: [{ name: 'redis', containerPort: port }],
    // While it loads its data it accepts connections, and answers them with an error.
    readinessProbe: {
      exec: { command: ['sh', '-c', '[ "$(redis-cli ping)" = PONG ]'] },
      periodSeconds: 5,
      timeoutSeconds: 5,
    },
    resources: { requests: { cpu: '10m', memory: '32Mi' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: [
      { name: 'data', mountPath: '/data' },
      { name: 'config', mountPath: '/etc/redis', readOnly: true },
    ],
  };
  return {
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: redisUser,
      fsGroup: redisUser,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    containers: [container],
    volumes: [
      { name: 'data', persistentVolumeClaim: { claimName: name } },
      { name: 'config', secret: { secretName: name, items: [{ key: 'redis.conf', path: 'redis.conf' }] } },
    ],
  };
}

/** An app is given only a password, which cannot keep its keys apart on a shared server. So each has its own. */
export function redisInstance(
  { app, namespace, password }: { app: string; namespace: string; password: string },
  { image, storage, storageClassName, clusterDomain }: PlatformMiddleware['redis'],
): RedisInstance {
  const name = `${app}-davit-redis`;
  const labels = { 'davit.dev/redis-of': app };
  const object = (apiVersion: string, kind: string, fields: JsonObject): JsonObject => ({
    apiVersion,
    kind,
    metadata: { name, namespace, labels },
    ...fields,
  });
  const config = `requirepass ${quoted(password)}\nappendonly yes\n`;
  return {
    host: `${name}.${namespace}.svc.${clusterDomain}`,
    port,
    objects: [
      object('v1', 'Secret', { data: { password: toBase64(password), 'redis.conf': toBase64(config) } }),
      object('v1', 'PersistentVolumeClaim', {
        spec: {
          accessModes: ['ReadWriteOnce'],
          resources: { requests: { storage } },
          ...(storageClassName && { storageClassName }),
        },
      }),
      object('v1', 'Service', { spec: { selector: labels, ports: [{ name: 'redis', port, targetPort: 'redis' }] } }),
      object('apps/v1', 'Deployment', {
        spec: {
          replicas: 1,
          // Two servers must never write to one claim.
          strategy: { type: 'Recreate' },
          selector: { matchLabels: labels },
          template: {
            metadata: { labels, annotations: { 'davit.dev/config': digestOf(config) } },
            spec: podSpec(name, image),
          },
        },
      }),
    ],
  };
}
