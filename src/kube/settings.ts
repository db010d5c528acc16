import { existsSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import type { Environment } from '../base/directories.ts';
import { DavitError } from '../base/error.ts';
import { parseProxyUrl, proxyFor } from '../base/proxy-choice.ts';
import { didYouMean } from '../base/suggest.ts';
import type { Login } from './credentials.ts';
import { type ExecPlugin, readExecPlugin } from './exec-plugin.ts';
import { type Kubeconfig, loadKubeconfig, readSetting, Section } from './kubeconfig.ts';
import { readSystemAuthorities } from './system-authorities.ts';

/** Which cluster to talk to, and as whom. Each field but `env` overrides the kubeconfig. */
export interface ClusterChoice {
  env: Environment;
  /** One file, in place of KUBECONFIG and `~/.kube/config`. */
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  server?: string;
  token?: string;
  caFile?: string;
  tlsServerName?: string;
  insecureSkipTlsVerify?: boolean;
  asUser?: string;
  asGroups?: string[];
}

export interface Impersonation {
  user: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

export interface Endpoint {
  /** Its path, if any, goes in front of every request's. */
  server: URL;
  ca?: string;
  /** Trusted where no `ca` is given. */
  systemAuthorities?: string;
  serverName?: string;
  insecure: boolean;
  proxy?: URL;
  compress: boolean;
}

export interface ClusterSettings {
  endpoint: Endpoint;
  login: Login;
  impersonation?: Impersonation;
  namespace: string;
}

const blank = (): Section => new Section('', '', {});

function entryOf(config: Kubeconfig, type: 'cluster' | 'context' | 'user', name: string): Section {
  const entry = config[type].get(name);
  if (entry) return entry;
  const known = [...config[type].keys()].sort().slice(0, 20).join(', ');
  const files = (config.found.length > 0 ? config.found : config.searched).join(', ');
  throw new DavitError('bad-kubeconfig', `the kubeconfig (${files}) has no ${type} "${name}"`, {
    hint: known ? (didYouMean(name, config[type].keys()) ?? `Its ${type}s are: ${known}.`) : undefined,
  });
}

function noCluster(config: Kubeconfig): DavitError {
  if (config.found.length === 0)
    return new DavitError('no-kubeconfig', `no kubeconfig found at ${config.searched.join(', ')}`, {
      hint: 'Point KUBECONFIG or --kubeconfig at one, or start a local cluster with `davit sandbox up`.',
    });
  const contexts = [...config.context.keys()].sort().slice(0, 20).join(', ');
  return new DavitError('no-cluster', `the kubeconfig (${config.found.join(', ')}) selects no cluster`, {
    hint: contexts
      ? `Pick a context with --kube-context: ${contexts}.`
      : 'Add a cluster to it, or start a local one with `davit sandbox up`.',
  });
}

function parseServer(text: string, usesTls: boolean): URL {
  const full = text.includes('://') ? text : `${usesTls ? 'https' : 'http'}://${text}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  if (url?.protocol === 'https:' || url?.protocol === 'http:') return url;
  throw new DavitError('bad-kubeconfig', "the cluster's server is not an http or https address", {
    hint: 'It looks like https://cluster.example.com:6443.',
  });
}

function readAuthority(path: string): string {
  const pem = readSetting(path, 'certificate authority');
  if (pem.includes('-----BEGIN CERTIFICATE-----')) return pem;
  throw new DavitError('bad-kubeconfig', `the certificate authority ${path} holds no PEM certificate`);
}

function endpointOf(server: string, cluster: Section, choice: ClusterChoice): Endpoint {
  // Either trust flag replaces all that the file says about trust.
  const trust = choice.caFile || choice.insecureSkipTlsVerify ? blank() : cluster;
  const caFile = choice.caFile || trust.path('certificate-authority');
  const ca = trust.inlinePem('certificate-authority') ?? (caFile ? readAuthority(caFile) : undefined);
  const insecure = choice.insecureSkipTlsVerify || trust.flag('insecure-skip-tls-verify');
  if (ca && insecure)
    throw new DavitError('bad-kubeconfig', 'a certificate authority and insecure-skip-tls-verify are both set', {
      hint: 'Remove one of them.',
    });
  const url = parseServer(server, ca !== undefined || insecure);
  const proxyUrl = cluster.text('proxy-url');
  return {
    server: url,
    ca,
    systemAuthorities: url.protocol === 'https:' && !ca && !insecure ? readSystemAuthorities(choice.env) : undefined,
    insecure,
    // The file's server name belongs to the file's server.
    serverName: choice.tlsServerName || (choice.server ? undefined : cluster.text('tls-server-name')),
    proxy: proxyUrl ? parseProxyUrl(proxyUrl, "the kubeconfig's proxy-url") : proxyFor(url, choice.env),
    compress: !cluster.flag('disable-compression'),
  };
}

/** What a plugin with `provideClusterInfo` is told. */
function clusterInfoOf(cluster: Section, endpoint: Endpoint): object {
  const extension = cluster
    .sections('extensions')
    .find((it) => it.text('name') === 'client.authentication.k8s.io/exec');
  return {
    server: endpoint.server.href.replace(/\/$/, ''),
    'tls-server-name': endpoint.serverName,
    'insecure-skip-tls-verify': endpoint.insecure || undefined,
    'certificate-authority-data': endpoint.ca && Buffer.from(endpoint.ca).toString('base64'),
    'proxy-url': cluster.text('proxy-url') ?? endpoint.proxy?.href,
    'disable-compression': !endpoint.compress || undefined,
    config: extension?.value('extension') ?? null,
  };
}

function providerToken(user: Section): string | undefined {
  if (user.value('auth-provider') === undefined) return undefined;
  const provider = user.section('auth-provider');
  const name = provider.text('name');
  const token = name === 'oidc' ? provider.section('config').text('id-token') : undefined;
  if (token) return token;
  throw provider.fault(
    name === 'oidc' ? 'it holds no id-token' : `the "${name}" provider is not supported`,
    'Use an exec plugin in its place, such as kubelogin or gke-gcloud-auth-plugin.',
  );
}

function loginOf(user: Section, plugin: () => ExecPlugin, token: string | undefined): Login {
  const username = user.text('username');
  const password = user.text('password');
  const login: Login = {
    token: token || user.text('token'),
    tokenFile: token ? undefined : user.path('tokenFile'),
    basic: !token && (username || password) ? `${username ?? ''}:${password ?? ''}` : undefined,
    cert: user.inlinePem('client-certificate'),
    certFile: user.path('client-certificate'),
    key: user.inlinePem('client-key'),
    keyFile: user.path('client-key'),
  };
  const hasCertificate = login.cert || login.certFile;
  if (login.basic && (login.token || login.tokenFile)) throw user.fault('it has both a token and a password');
  if (hasCertificate && !login.key && !login.keyFile) throw user.fault('its client certificate has no client-key');
  if (login.token || login.tokenFile || login.basic) return login;
  // As in kubectl, a plugin runs only for a user who has nothing else.
  if (!hasCertificate && user.value('exec') !== undefined) return { plugin: plugin() };
  return { ...login, token: providerToken(user) };
}

function impersonationOf(user: Section, choice: ClusterChoice): Impersonation | undefined {
  const name = choice.asUser || user.text('as');
  const uid = user.text('as-uid');
  const groups = choice.asGroups?.length ? choice.asGroups : user.texts('as-groups');
  const extras = user.section('as-user-extra');
  const extra = Object.fromEntries(extras.keys().map((key) => [key, extras.texts(key)]));
  if (name) return { user: name, uid, groups, extra };
  if (!uid && groups.length + extras.keys().length === 0) return undefined;
  throw new DavitError('bad-kubeconfig', 'a group, UID or extra field cannot be impersonated without a user', {
    hint: 'Name the user with --kube-as-user, or with `as` in the kubeconfig.',
  });
}

/** The cluster and user that Kubernetes gives a pod, in the shape of kubeconfig entries. */
function podEntries(env: Environment, directory: string) {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(directory, 'token');
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const server = `https://${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
  const namespaceFile = join(directory, 'namespace');
  return {
    cluster: new Section(tokenFile, '', { server, 'certificate-authority': 'ca.crt' }),
    user: new Section(tokenFile, '', { tokenFile }),
    namespace: env.POD_NAMESPACE || (existsSync(namespaceFile) && readSetting(namespaceFile, 'namespace').trim()),
  };
}

/** Settles what kubectl would connect to. A context that is named but broken never falls back to another cluster. */
export function resolveSettings(
  choice: ClusterChoice,
  serviceAccountDirectory = '/var/run/secrets/kubernetes.io/serviceaccount',
): ClusterSettings {
  const config = loadKubeconfig(choice.env, choice.kubeconfig);
  const contextName = choice.context || config.currentContext;
  const context = contextName ? entryOf(config, 'context', contextName) : blank();
  const pod = podEntries(choice.env, serviceAccountDirectory);
  const fallback = contextName || choice.server ? undefined : pod;

  const clusterName = context.text('cluster');
  const hasCluster = clusterName && (config.cluster.has(clusterName) || !choice.server);
  const cluster = hasCluster ? entryOf(config, 'cluster', clusterName) : (fallback?.cluster ?? blank());
  const server = choice.server || cluster.text('server');
  if (!server) throw clusterName ? cluster.fault('it has no server') : noCluster(config);
  const endpoint = endpointOf(server, cluster, choice);

  // kubectl sends no credentials over plain HTTP.
  const usesTls = endpoint.server.protocol === 'https:';
  const userName = context.text('user');
  const hasUser = userName && (config.user.has(userName) || (usesTls && !choice.token));
  const user = hasUser ? entryOf(config, 'user', userName) : (fallback?.user ?? blank());
  const plugin = (): ExecPlugin => readExecPlugin(user.section('exec'), clusterInfoOf(cluster, endpoint), choice.env);
  return {
    endpoint,
    login: usesTls ? loginOf(user, plugin, choice.token) : {},
    impersonation: impersonationOf(user, choice),
    namespace: choice.namespace || context.text('namespace') || pod?.namespace || 'default',
  };
}
