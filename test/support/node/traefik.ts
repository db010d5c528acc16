import { realpathSync } from 'node:fs';
import type { Kube } from '../../../src/kube/types.ts';
import { toolPath } from '../tools.ts';
import { imageNames } from './images.ts';

/** The node has no DNS, so what others must find has a fixed address. */
export const traefikAddress = '10.96.0.80';

/** Traefik waits until it can list each of these. */
const plurals = {
  IngressRoute: 'ingressroutes',
  IngressRouteTCP: 'ingressroutetcps',
  IngressRouteUDP: 'ingressrouteudps',
  Middleware: 'middlewares',
  MiddlewareTCP: 'middlewaretcps',
  ServersTransport: 'serverstransports',
  ServersTransportTCP: 'serverstransporttcps',
  TLSOption: 'tlsoptions',
  TLSStore: 'tlsstores',
  TraefikService: 'traefikservices',
};

/** Definitions that take any content. Whether the content is right shows in what Traefik does with it. */
function definitionOf([kind, plural]: [string, string]) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1alpha1', served: true, storage: true, schema }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.traefik.io` },
    spec: { group: 'traefik.io', scope: 'Namespaced', names: { kind, plural }, versions },
  };
}

export async function defineTraefikKinds(kube: Kube): Promise<void> {
  await Promise.all(Object.entries(plurals).map((entry) => kube.create(definitionOf(entry))));
}

/** A pod in the namespace `default`, and a Service that leads port 443 of `clusterIP` to its port 8080. */
export async function serve(kube: Kube, name: string, clusterIP: string, container: object, volumes: object[] = []) {
  const metadata = { name, namespace: 'default', labels: { run: name } };
  await kube.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { containers: [{ name, ...container }], volumes },
  });
  const spec = { clusterIP, selector: metadata.labels, ports: [{ port: 443, targetPort: 8080 }] };
  await kube.create({ apiVersion: 'v1', kind: 'Service', metadata, spec });
}

/** Runs the real Traefik as a pod. It serves IngressRoutes, and Ingresses of the class `plain`. */
export async function startTraefik(kube: Kube): Promise<void> {
  await defineTraefikKinds(kube);
  const apiGroup = 'rbac.authorization.k8s.io';
  await kube.create({
    apiVersion: `${apiGroup}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name: 'traefik' },
    roleRef: { apiGroup, kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: 'default' }],
  });
  const spec = { controller: 'traefik.io/ingress-controller' };
  await kube.create({ apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass', metadata: { name: 'plain' }, spec });
  const flags = [
    'entryPoints.websecure.address=:8080',
    'entryPoints.websecure.http.tls',
    'providers.kubernetesCRD',
    'providers.kubernetesIngress',
    'providers.providersThrottleDuration=100ms',
    'global.checkNewVersion=false',
  ];
  const container = {
    // conda-forge's build needs the C library's loader, which this image has.
    image: imageNames.davit,
    command: ['/traefik', ...flags.map((flag) => `--${flag}`)],
    volumeMounts: [{ name: 'program', mountPath: '/traefik', readOnly: true }],
  };
  const hostPath = { path: realpathSync(await toolPath('traefik')), type: 'File' };
  await serve(kube, 'traefik', traefikAddress, container, [{ name: 'program', hostPath }]);
}
