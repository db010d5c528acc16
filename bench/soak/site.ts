// Everything that a soak runs against: a sandbox of its own, PostgreSQL, an OpenID provider and a chart repository.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import Provider, { type Client } from 'oidc-provider';
import { builtCommand } from '../../scripts/conformance/corpus.ts';
import { parseManifest } from '../../src/chart/manifest.ts';
import { connect } from '../../src/kube/connect.ts';
import type { Kube, KubeObject } from '../../src/kube/types.ts';
import { startSandbox, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { resourceCrds } from '../../src/spec/crds.ts';
import { chartArchive } from '../../test/support/chart-servers.ts';
import { writeFiles } from '../../test/support/helm-oracle.ts';
import { startProcess, succeed } from '../../test/support/process.ts';
import { type RealServer, startRealServer } from '../../test/support/servers/start.ts';
import { toolPath } from '../../test/support/tools.ts';
import { chartFiles, chartRootFiles, versions, watchedType } from './charts.ts';
import { home, type Offers, tenants } from './model.ts';

export interface Site {
  folder: string;
  sandbox: string;
  /** The administrator's. */
  kube: Kube;
  /** With the rights that Davit's own chart gives the controller. */
  controllerKubeconfig: string;
  chartRoot: string;
  /** A line for each request of the controller's that is no read, as itself or as a tenant. */
  auditLog: string;
  postgres: RealServer;
  /** What the OpenID provider has registered, by id. */
  clients: Map<string, Client>;
  offers: Offers;
}

type AtEnd = (() => unknown)[];

const [group = '', version] = watchedType.apiVersion.split('/');
const widgetDefinition = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `widgets.${group}` },
  spec: {
    group,
    scope: 'Namespaced',
    names: { kind: watchedType.kind, plural: 'widgets' },
    versions: [
      {
        name: version,
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

const auditPolicy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'None', resources: [{ group: 'coordination.k8s.io' }, { group: 'authorization.k8s.io' }] },
    {
      level: 'Metadata',
      users: [`system:serviceaccount:${home}:davit`],
      verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'],
    },
  ],
};

/** One server is both the OpenID provider and the repository of the Packages' chart. */
async function serve(atEnd: AtEnd): Promise<{ url: string; clients: Site['clients'] }> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd.push(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const web = versions.map((version) => ({ name: 'web', version, urls: [`web-${version}.tgz`] }));
  const paths = new Map<string | undefined, string | Buffer>();
  paths.set('/index.yaml', JSON.stringify({ apiVersion: 'v1', entries: { web } }));
  for (const version of versions)
    paths.set(`/web-${version}.tgz`, await chartArchive('web', version, chartFiles('web', version)));

  const features = { registration: { enabled: true }, registrationManagement: { enabled: true } };
  const provider = new Provider(url, { features, cookies: { keys: ['cookie-key'] } });
  const clients: Site['clients'] = new Map();
  for (const change of ['create', 'update'])
    provider.on(`registration_${change}.success`, ({ body }) => clients.set(body.client_id, body));
  provider.on('registration_delete.success', (_, client) => clients.delete(client.clientId));
  const answer = provider.callback();
  server.on('request', (request, response) =>
    paths.has(request.url) ? response.end(paths.get(request.url)) : answer(request, response),
  );
  return { url, clients };
}

/** Installs the kinds, the tenants and the controller's rights, and gives the controller's token. */
async function furnish(kube: Kube, kubeconfig: string, folder: string): Promise<string> {
  const env = { PATH: process.env.PATH, HOME: folder, KUBECONFIG: kubeconfig };
  const run = (file: string, args: string[]): Promise<string> => succeed(startProcess(file, args, { env }).result);
  const kubectl = async (words: string): Promise<string> => run(await toolPath('kubectl'), words.split(' '));
  for (const crd of [...resourceCrds(), widgetDefinition]) await kube.apply(crd as unknown as KubeObject);
  for (const name of [home, ...tenants]) await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  for (const name of tenants)
    await kubectl(`create rolebinding deployer -n ${name} --clusterrole=admin --serviceaccount=${name}:default`);
  const extraRules = [{ apiGroups: [group], resources: ['*'], verbs: ['get', 'patch'] }];
  const rights = await run(process.execPath, [
    builtCommand,
    'template',
    'davit',
    resolve(import.meta.dirname, '../../deploy'),
    '-n',
    home,
    '--show-only',
    'templates/rights.yaml',
    '--set',
    'image=unused',
    '--set-json',
    `rbac=${JSON.stringify({ apps: true, extraRules })}`,
  ]);
  for (const { object } of parseManifest(rights)) await kube.apply(object as unknown as KubeObject);
  await kubectl('wait crd --all --for=condition=Established');
  await kube.discover({ refresh: true });
  return (await kubectl(`create token davit -n ${home} --duration 240h`)).trim();
}

export async function withSite<T>(folder: string, work: (site: Site) => Promise<T>): Promise<T> {
  const inFolder = (name: string): string => join(folder, name);
  const [sandbox, chartRoot, auditLog] = [inFolder('sandbox'), inFolder('charts'), inFolder('writes.log')];
  const [policy, controllerKubeconfig] = [inFolder('audit-policy.json'), inFolder('controller.kubeconfig')];
  const atEnd: AtEnd = [() => stopSandbox(sandbox)];
  try {
    writeFileSync(policy, JSON.stringify(auditPolicy));
    const { kubeconfig } = await startSandbox({
      directory: sandbox,
      davit: builtCommand,
      env: process.env,
      apiServerFlags: { 'audit-policy-file': policy, 'audit-log-path': auditLog, 'audit-log-maxsize': 100_000 },
    });
    const kube = await connect({ kubeconfig, env: {} });
    atEnd.push(() => kube.close());
    const config = JSON.parse(readFileSync(kubeconfig, 'utf8'));
    config.users[0].user = { token: await furnish(kube, kubeconfig, folder) };
    writeFileSync(controllerKubeconfig, JSON.stringify(config), { mode: 0o600 });
    const { url, clients } = await serve(atEnd);
    await writeFiles(chartRoot, chartRootFiles(url));
    const postgres = await startRealServer('postgres', { kube, namespace: home });
    atEnd.push(() => postgres.stop());
    const offers = { issuer: url, postgres: postgres.platform };
    return await work({ folder, sandbox, kube, controllerKubeconfig, chartRoot, auditLog, postgres, clients, offers });
  } finally {
    for (const step of atEnd.reverse()) await step();
  }
}
