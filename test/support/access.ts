import { chartFromFiles } from '../../src/chart/load.ts';
import { accessOf } from '../../src/kinds/app/access/access.ts';
import { readManifest } from '../../src/kinds/app/manifest/read.ts';
import { identityOf } from '../../src/kinds/app/names.ts';
import { platformResource } from '../../src/spec/platform.ts';
import { testStore } from './chart-servers.ts';
import { memorySecrets } from './middleware.ts';

const apiVersion = 'davit.dev/v1alpha1';
export const plainIngress = { className: 'nginx', from: [{ namespace: 'ingress' }] };
export const guardingIngress = {
  from: [{ namespace: 'ingress' }],
  traefik: {},
  forwardAuth: { address: 'http://gateway.auth/check' },
};

export const entrance = (name, authLevel, host = 'web') => ({ name, host, port: 80, authLevel });

export function platformOf(spec, namespace = 'apps') {
  const metadata = { name: 'default', namespace };
  return { apiVersion, kind: 'Platform', metadata, spec: { domain: 'example.test', admins: ['root'], ...spec } };
}

/** The two files that make a folder an Olares chart. `manifest` is laid over one with a private entrance. */
function olaresFiles(name, manifest = {}, version = '1.0.0') {
  const document = {
    'olaresManifest.version': '0.12.0',
    'olaresManifest.type': 'app',
    apiVersion: 'v3',
    metadata: { name, version },
    entrances: [entrance('web', 'private')],
    ...manifest,
  };
  return {
    'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: ${version}\n`,
    'OlaresManifest.yaml': JSON.stringify(document),
  };
}

/** A Service for the pods labelled `run: <name>`: port 80 leads to 8080, and 7000 to 7070 over TCP and UDP. */
function serviceOf(name, namespace?) {
  const ports = [
    { name: 'http', port: 80, targetPort: 8080 },
    { name: 'tcp', port: 7000, targetPort: 7070 },
    { name: 'udp', port: 7000, targetPort: 7070, protocol: 'UDP' },
  ];
  return { apiVersion: 'v1', kind: 'Service', metadata: { name, namespace }, spec: { selector: { run: name }, ports } };
}

/** A workload whose pods the Service `web` selects. */
export function deploymentOf(name, container = {}, namespace?) {
  const labels = { run: 'web' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'app:1', ...container }] } };
  const spec = { selector: { matchLabels: labels }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, namespace }, spec };
}

/** The files of an App named like its chart, which has the Service `web` and a workload behind it. */
export function appFiles(
  name,
  { owner = 'alice', namespace = 'apps', manifest = {}, version = '1.0.0', container = {}, spec = {} },
) {
  const chart = {
    ...olaresFiles(name, manifest, version),
    'templates/service.yaml': JSON.stringify(serviceOf('web')),
    'templates/workload.yaml': JSON.stringify(deploymentOf(name, container)),
  };
  const resource = {
    apiVersion,
    kind: 'App',
    metadata: { name, namespace },
    spec: { owner, chart: { path: './chart' }, ...spec },
  };
  const inFolder = Object.entries(chart).map(([file, text]) => [`chart/${file}`, text]);
  return { ...Object.fromEntries(inFolder), 'app.yaml': JSON.stringify(resource) };
}

/** What access makes of a manifest, for a chart that has the Services `web` and `api` in each of its namespaces. */
export function accessFor({
  name = 'notes',
  owner = 'alice',
  manifest: fields = {},
  platform: offer = {},
  stored = new Map(),
  ...rest
}) {
  const files = Object.entries(olaresFiles(name, fields)).map(([file, text]) => ({
    name: file,
    data: Buffer.from(text),
  }));
  const manifest = readManifest(chartFromFiles(files), { owner, admin: 'root', isAdmin: owner === 'root' });
  const platform = platformResource.parse(platformOf(offer)).spec;
  const identity = identityOf(manifest, { owner, domain: platform.domain });
  const rendered = identity.releases.flatMap(({ namespace }) => [
    serviceOf('web', namespace),
    serviceOf('api', namespace),
    deploymentOf(name, {}, namespace),
  ]);
  const access = accessOf({ manifest, identity, platform, secrets: memorySecrets(stored), rendered, ...rest });
  const objects = access.parts.flatMap((part) => part.objects);
  return { ...access, identity, platform, all: (kind) => objects.filter((object) => object.kind === kind) };
}

/** A context whose record is `stored`, in a namespace that has the Secret `login` with this data. */
export function provisionContext(platform, stored: Map<string, string>, stringData = {}, charts = testStore()) {
  const warnings: string[] = [];
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login', namespace: 'apps' }, stringData };
  const context = {
    platform,
    references: { namespace: 'apps', charts, objects: [secret] },
    secrets: memorySecrets(stored),
    keep: async (secrets) => {
      for (const [key, value] of Object.entries<string>(secrets)) {
        if (value === undefined) stored.delete(key);
        else stored.set(key, value);
      }
    },
    warn: (text) => warnings.push(text),
    signal: undefined,
  };
  return { context, warnings };
}

/** What a run does with a provision. Gives its plan. */
export async function provide(provisioner, provision, context) {
  const plan = await provisioner.check(provision, context);
  if (plan.creates.length + plan.changes.length > 0) await provisioner.ensure(provision, context, plan);
  return plan;
}
