import type { JsonObject } from '../../../base/json.ts';
import type { KubeObject } from '../../../kube/types.ts';
import type { Provision } from '../provision.ts';
import { entrancesOf } from './entrances.ts';
import { loginOf } from './login.ts';
import { nameFrom } from './naming.ts';
import { namespaceLabels, networkPolicies } from './network.ts';
import { policyDocument } from './policy.ts';
import { portProvisions } from './port-claims.ts';
import { portServices, portsOf } from './ports.ts';
import { callerBindings, checkProviders, providerRoles } from './providers.ts';
import { routeObjects } from './routes.ts';
import { announcementsOf } from './system-server.ts';
import type { AccessFacts, AccessPart, AccessRequest } from './types.ts';

interface Access {
  /** `exposePorts`, and `oidc` if the app asks for a client. */
  values: JsonObject;
  provisions: Provision[];
  facts: AccessFacts;
  parts: AccessPart[];
}

/** For a gateway that wants all of an app's rules at once. */
function policyConfigMap({ identity }: AccessRequest, { entrances, policy }: AccessFacts): KubeObject {
  const hosts = Object.fromEntries(entrances.filter(({ shared }) => !shared).map(({ name, host }) => [name, host]));
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: {
      name: nameFrom(['davit-policy', identity.name]),
      namespace: identity.namespace,
      labels: { 'davit.dev/policy': identity.name },
    },
    data: { owner: identity.owner, policy, hosts: JSON.stringify(hosts) },
  };
}

/** An app's login, entrances and providers. It has no side effect. `facts` and `parts` are whole only with `rendered`. */
export function accessOf(request: AccessRequest): Access {
  const { manifest, identity } = request;
  checkProviders(manifest, identity);
  const entrances = entrancesOf(request);
  const facts: AccessFacts = {
    entrances: entrances.map((entrance) => entrance.facts),
    ports: portsOf(request),
    providers: manifest.providers.map(({ name, entrance }) => ({
      name,
      entrance,
      host: identity.hosts[entrance] ?? '',
    })),
    policy: policyDocument(manifest),
  };
  const login = loginOf(request, facts.entrances);
  const objects = [
    ...(login ? [login.secret] : []),
    policyConfigMap(request, facts),
    ...entrances.flatMap((entrance) => routeObjects(request, entrance)),
    ...facts.ports.flatMap((port) => portServices(request, port)),
    ...providerRoles(manifest, identity),
  ];
  const parts = identity.releases.map((release) => ({
    namespace: release.namespace,
    shared: release.shared,
    labels: namespaceLabels(request, release),
    objects: [
      ...networkPolicies(request, facts, release),
      ...objects.filter(({ metadata }) => (metadata.namespace ?? identity.namespace) === release.namespace),
      ...callerBindings(manifest, identity, release),
    ],
  }));
  const exposePorts = Object.fromEntries(facts.ports.map(({ name, exposePort }) => [name, BigInt(exposePort)]));
  return {
    values: { exposePorts, ...(login && { oidc: login.values }) },
    provisions: [
      ...portProvisions(request, facts.ports),
      ...(login?.provisions ?? []),
      ...announcementsOf(request, facts),
    ],
    facts,
    parts,
  };
}
