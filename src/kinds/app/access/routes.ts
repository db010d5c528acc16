import type { KubeObject, ObjectMeta } from '../../../kube/types.ts';
import type { IngressSpec } from '../../../spec/platform-access.ts';
import type { AppIdentity } from '../names.ts';
import type { GuardedEntrance } from './entrances.ts';
import { addressFor, nameFrom } from './naming.ts';
import type { Guard } from './policy.ts';
import { traefikRules } from './traefik-rules.ts';
import type { AccessRequest } from './types.ts';

interface Exposure extends GuardedEntrance {
  identity: AppIdentity;
  ingress: IngressSpec;
  timeout: number;
  metadata: ObjectMeta;
  /** Where cert-manager puts the host's certificate. */
  secretName: string | undefined;
}

const usualUserHeaders = ['Remote-User', 'Remote-Groups', 'Remote-Name', 'Remote-Email', 'X-Bfl-User'];
/** Annotations cannot say "no limit". */
const longestTimeout = 86_400;
/** Traefik's default is a rule's length. This is above any Ingress that is left over for the same host. */
const priority = 1_000_000;

/** CGI, WSGI and PHP servers give `Remote_User` or `Remote.User` to the app as they give `Remote-User`. */
function spellingsOf(header: string): string[] {
  const [first = '', ...rest] = header.split('-');
  return rest.reduce(
    (starts, word) => starts.flatMap((start) => ['-', '_', '.'].map((sign) => start + sign + word)),
    [first],
  );
}

/** The owner and the level travel in the address, which is the one part of the gateway's request that no client writes. */
function gatewayAddress(template: string, { identity, facts }: Exposure, guard: Guard): string {
  const url = new URL(addressFor(template, identity));
  const told = {
    owner: identity.owner,
    level: guard.level,
    app: identity.name,
    entrance: facts.name,
    shared: facts.shared,
    one_time: guard.oneTime,
    valid_duration: guard.validSeconds,
  };
  for (const [key, value] of Object.entries(told)) url.searchParams.set(key, String(value));
  return url.href;
}

function traefikObjects(exposure: Exposure): KubeObject[] {
  const { facts, policy, ingress, metadata, secretName } = exposure;
  const { className, forwardAuth, tls, traefik } = ingress;
  const { namespace } = metadata;
  const apiVersion = 'traefik.io/v1alpha1';
  const userHeaders = [...new Set([...usualUserHeaders, ...(forwardAuth?.userHeaders ?? [])])];
  const customRequestHeaders = Object.fromEntries(userHeaders.flatMap(spellingsOf).map((header) => [header, '']));
  const own = { name: metadata.name, namespace };
  const stripper = { apiVersion, kind: 'Middleware', metadata: own, spec: { headers: { customRequestHeaders } } };
  const objects: KubeObject[] = [
    stripper,
    {
      apiVersion,
      kind: 'ServersTransport',
      metadata: own,
      spec: { forwardingTimeouts: { responseHeaderTimeout: `${exposure.timeout}s` } },
    },
  ];
  const routes = traefikRules(facts.host, policy).flatMap(({ match, guard }) => {
    const middlewares = [{ name: own.name }];
    if (guard.level !== 'public') {
      if (!forwardAuth) return [];
      // Named by its guard, so a route that changes level never runs with the middleware of the old one.
      const name = nameFrom(['davit', facts.name, guard.level], [own, guard]);
      const address = gatewayAddress(forwardAuth.address, exposure, guard);
      const spec = { forwardAuth: { address, trustForwardHeader: false, authResponseHeaders: userHeaders } };
      objects.push({ apiVersion, kind: 'Middleware', metadata: { name, namespace }, spec });
      middlewares.push({ name });
    }
    const services = [{ name: facts.service, port: facts.port, serversTransport: own.name }];
    return { kind: 'Rule', match, priority, middlewares, services };
  });
  const annotations = { ...(className && { 'kubernetes.io/ingress.class': className }), ...metadata.annotations };
  const { certResolver } = tls;
  const spec = {
    ...(traefik?.entryPoints.length && { entryPoints: traefik.entryPoints }),
    routes,
    ...(tls.enabled && { tls: { ...(secretName && { secretName }), ...(certResolver && { certResolver }) } }),
  };
  return [...objects, { apiVersion, kind: 'IngressRoute', metadata: { ...metadata, annotations }, spec }];
}

function plainIngress({ facts, ingress: { className, tls }, metadata, secretName }: Exposure): KubeObject {
  const backend = { service: { name: facts.service, port: { number: facts.port } } };
  const spec = {
    ...(className && { ingressClassName: className }),
    ...(tls.enabled && { tls: [{ hosts: [facts.host], ...(secretName && { secretName }) }] }),
    rules: [{ host: facts.host, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }],
  };
  return { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata, spec };
}

function certificate({ facts, ingress, metadata: { name, namespace }, secretName }: Exposure): KubeObject {
  const issuerRef = { kind: 'ClusterIssuer', name: ingress.tls.clusterIssuer };
  const spec = { secretName, dnsNames: [facts.host], issuerRef };
  return { apiVersion: 'cert-manager.io/v1', kind: 'Certificate', metadata: { name, namespace }, spec };
}

/** What exposes an entrance: nothing, if the Platform cannot guard it. */
export function routeObjects({ manifest, identity, platform }: AccessRequest, entrance: GuardedEntrance): KubeObject[] {
  const { ingress } = platform;
  const { facts } = entrance;
  if (!ingress || facts.unexposed) return [];
  // Traefik joins a namespace and a name with "-", so the name must tell namespaces apart too.
  const name = nameFrom(['davit', facts.name], [facts.namespace, identity.name, facts.shared]);
  const timeout = manifest.apiTimeout;
  const annotations = Object.fromEntries(
    Object.entries(ingress.annotations).map(([key, value]) => [
      key,
      value.replaceAll('{timeout}', String(timeout || longestTimeout)),
    ]),
  );
  const secretName = ingress.tls.clusterIssuer && `${name}-tls`;
  const metadata = { name, namespace: facts.namespace, annotations };
  const exposure = { ...entrance, identity, ingress, timeout, metadata, secretName };
  return [
    ...(ingress.traefik ? traefikObjects(exposure) : [plainIngress(exposure)]),
    ...(secretName ? [certificate(exposure)] : []),
  ];
}
