import { randomInt } from 'node:crypto';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { DavitError } from '../base/error.ts';
import { type Access, adminAccess, ensureCredentials, kubeconfigText } from './credentials.ts';
import type { SandboxFolder } from './folder.ts';
import type { CommandLine } from './processes.ts';
import { etcdProgram, kubernetesProgram } from './programs/catalogue.ts';
import { type ResolveOptions, resolveProgram } from './programs/resolve.ts';
import type { Supervisor } from './supervisor.ts';

/** Flags by name, without their dashes. */
export type Flags = Record<string, string | number | boolean>;

export interface ControlPlaneOptions extends ResolveOptions {
  /** Laid over the defaults. */
  apiServerFlags?: Flags;
  controllerManagerFlags?: Flags;
  /** Further IP addresses that the API server's certificate must cover. */
  addresses?: string[];
}

// etcd has no credentials, so it listens on socket files in the private folder. It takes their names only in the
// form host:port, relative to the working directory, which also keeps them within the length limit of a socket path.
const etcdSocket = 'etcd:0';
const etcdPeerSocket = 'etcd-peer:0';

export function goCommand(file: string, flags: Flags, path: string | undefined): CommandLine {
  return {
    file,
    args: Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    // Nothing else is inherited: a proxy or an ETCD_ variable would redirect these programs. GOGC buys CPU with memory.
    env: { PATH: path ?? '', GOGC: '300' },
  };
}

function etcdFlags(folder: SandboxFolder): Flags {
  return {
    'data-dir': join(folder.data, 'etcd'),
    'listen-client-urls': `unix://${etcdSocket}`,
    'advertise-client-urls': `unix://${etcdSocket}`,
    'listen-peer-urls': `unix://${etcdPeerSocket}`,
    'enable-grpc-gateway': false,
    'unsafe-no-fsync': true,
    'quota-backend-bytes': 8 * 2 ** 30,
    // A lone member has nobody to wait for, and its first election is part of the start-up time.
    'heartbeat-interval': 50,
    'election-timeout': 250,
    logger: 'zap',
    'log-level': 'error',
  };
}

function apiServerFlags(folder: SandboxFolder, port: number): Flags {
  return {
    'etcd-servers': `unix://${etcdSocket}`,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': port,
    // Loopback is not a valid endpoint address.
    'endpoint-reconciler-type': 'none',
    // The server dials the Services of APIServices and conversion webhooks. This range keeps that on the machine.
    'service-cluster-ip-range': '127.96.0.0/16',
    'authorization-mode': 'RBAC',
    'allow-privileged': true,
    'tls-cert-file': folder.certificate,
    'tls-private-key-file': folder.key,
    'client-ca-file': folder.certificate,
    'token-auth-file': folder.tokens,
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': folder.key,
    'service-account-signing-key-file': folder.key,
    'kubelet-certificate-authority': folder.certificate,
    'kubelet-client-certificate': folder.certificate,
    'kubelet-client-key': folder.key,
    'kubelet-preferred-address-types': 'InternalIP',
    // No pod would answer a webhook, and no controller would lift a new node's taint.
    'disable-admission-plugins': 'MutatingAdmissionWebhook,ValidatingAdmissionWebhook,TaintNodesByCondition',
    'enable-priority-and-fairness': false,
    'max-requests-inflight': 0,
    'max-mutating-requests-inflight': 0,
    profiling: false,
  };
}

function controllerManagerFlags(folder: SandboxFolder): Flags {
  // These need a node that sends heartbeats, attaches disks or carries traffic.
  const idle = ['node-lifecycle', 'persistentvolume-attach-detach', 'endpoints', 'endpointslice-mirroring', 'ttl'];
  return {
    kubeconfig: folder.kubeconfig,
    controllers: ['*', ...idle.map((name) => `-${name}-controller`)].join(','),
    'leader-elect': false,
    'secure-port': 0,
    'service-account-private-key-file': folder.key,
    'root-ca-file': folder.certificate,
    'flex-volume-plugin-dir': join(folder.data, 'volume-plugins'),
    'kube-api-qps': 2000,
    'kube-api-burst': 4000,
    'concurrent-deployment-syncs': 16,
    'concurrent-replicaset-syncs': 16,
    // A binding that loses a write conflict is only tried again at this interval.
    'pvclaimbinder-sync-period': '1s',
  };
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}

/** Stays below the range that the system assigns by itself, so no connection takes the port before the server does. */
export async function choosePort(previous?: number): Promise<number> {
  const candidates = Array.from({ length: 100 }, () => randomInt(20_000, 30_000));
  for (const port of previous ? [previous, ...candidates] : candidates) {
    if (await isFree(port)) return port;
  }
  throw new DavitError('sandbox-start-failed', 'found no free port on 127.0.0.1 between 20000 and 30000');
}

/** Whether a GET succeeds. This makes one try, unlike the API client, whose backoff would slow the start. */
export function answers({ server, certificate, token }: Access, path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const options = { ca: certificate, headers: { authorization: `Bearer ${token}` }, agent: false, timeout: 10_000 };
    const request = get(server + path, options, (response) => resolve(response.resume().statusCode === 200));
    request.on('timeout', () => request.destroy()).on('error', () => resolve(false));
  });
}

export function waitForApiServer(supervisor: Supervisor, access: Access): Promise<void> {
  return supervisor.waitFor('kube-apiserver', () => answers(access, '/readyz'));
}

/** No pod is admitted before its namespace has this account. */
export function waitForControllers(supervisor: Supervisor, access: Access): Promise<void> {
  const account = '/api/v1/namespaces/default/serviceaccounts/default';
  return supervisor.waitFor('kube-controller-manager', () => answers(access, account));
}

/** Starts etcd, the API server and the controller manager. The last is still starting when this returns. */
export async function startControlPlane(supervisor: Supervisor, options: ControlPlaneOptions): Promise<Access> {
  const { folder } = supervisor;
  const etcd = await resolveProgram(etcdProgram, options);
  const apiServer = await resolveProgram(kubernetesProgram('kube-apiserver'), options);
  const controllerManager = await resolveProgram(kubernetesProgram('kube-controller-manager'), options);
  const start = (name: string, file: string, flags: Flags): Promise<void> =>
    supervisor.start(name, goCommand(file, flags, options.env.PATH));

  options.onProgress?.('Starting etcd, kube-apiserver and kube-controller-manager');
  rmSync(join(folder.data, etcdSocket), { force: true });
  await start('etcd', etcd, etcdFlags(folder));
  await ensureCredentials(folder, options.addresses ?? []);
  const port = await choosePort(supervisor.state.port);
  supervisor.record({ port });
  const access = adminAccess(folder, port);
  writeFileSync(folder.kubeconfig, kubeconfigText(access), { mode: 0o600 });
  await supervisor.waitFor('etcd', () => existsSync(join(folder.data, etcdSocket)));

  await start('kube-apiserver', apiServer, { ...apiServerFlags(folder, port), ...options.apiServerFlags });
  await waitForApiServer(supervisor, access);
  await start('kube-controller-manager', controllerManager, {
    ...controllerManagerFlags(folder),
    ...options.controllerManagerFlags,
  });
  return access;
}
