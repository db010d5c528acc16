import { mapsAt } from '../../../base/json.ts';
import type { Entrance } from '../manifest/types.ts';
import { findService } from './backends.ts';
import { type EntrancePolicy, guardsOf, policiesOf, policyOf } from './policy.ts';
import type { AccessRequest, Backend, EntranceFacts } from './types.ts';

export interface GuardedEntrance {
  facts: EntranceFacts;
  policy: EntrancePolicy;
}

/** A shared entrance's Service is the server's, and its port of 0 stands for the one that the Service has. */
function sharedBackend({ identity, rendered }: AccessRequest, { host: service, port }: Entrance): Backend {
  const namespaces = identity.releases.filter(({ shared }) => shared).map(({ namespace }) => namespace);
  const found = [...namespaces, identity.namespace]
    .map((namespace) => findService(rendered, { namespace, service }))
    .find(Boolean);
  const served = mapsAt(found, 'spec', 'ports').map((entry) => Number(entry.port));
  return {
    namespace: found?.metadata.namespace ?? namespaces[0] ?? identity.namespace,
    service,
    port: port || (served.includes(80) ? 80 : (served[0] ?? 80)),
  };
}

function whyUnexposed({ platform: { ingress } }: AccessRequest, policy: EntrancePolicy): string | undefined {
  if (!ingress) return 'the Platform has no ingress';
  if (ingress.forwardAuth || guardsOf(policy).every(({ level }) => level === 'public')) return undefined;
  const what = policy.otherwise.level === 'public' ? 'some of its paths need' : 'it needs';
  return `${what} a login, and the Platform has no ingress.forwardAuth`;
}

export function entrancesOf(request: AccessRequest): GuardedEntrance[] {
  const { manifest, identity, platform } = request;
  const scheme = platform.ingress?.tls.enabled === false ? 'http' : 'https';
  const describe = (entrance: Entrance, shared: boolean): GuardedEntrance => {
    const { name, authLevel: level } = entrance;
    const host = (shared ? identity.sharedHosts : identity.hosts)[name]?.replace(/:\d+$/, '') ?? '';
    const backend = shared
      ? sharedBackend(request, entrance)
      : { namespace: identity.namespace, service: entrance.host, port: entrance.port };
    // A shared entrance often has the name of an ordinary one. It takes that one's guarded rules, and no public one.
    const policy = policyOf(
      level,
      policiesOf(manifest, name).filter((rule) => !shared || rule.level !== 'public'),
    );
    const unexposed = whyUnexposed(request, policy);
    const url = `${scheme}://${host}`;
    return { policy, facts: { name, host, url, level, shared, ...backend, ...(unexposed && { unexposed }) } };
  };
  return [
    ...manifest.entrances.map((entrance) => describe(entrance, false)),
    ...manifest.sharedEntrances.map((entrance) => describe(entrance, true)),
  ];
}
