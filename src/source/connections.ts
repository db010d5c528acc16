import type { LookupFunction } from 'node:net';
import type { Environment } from '../base/directories.ts';
import { createRoute, type Route } from '../base/proxy.ts';
import { proxyFor } from '../base/proxy-choice.ts';
import { readSystemAuthorities } from '../kube/system-authorities.ts';
import type { Access } from './access.ts';
import { sha256 } from './digest.ts';
import { vettedAddresses } from './policy.ts';

/** Lends the route to a URL. `identified` says whether the client certificate may be shown there. */
export type Connections = <T>(
  url: URL,
  access: Access,
  identified: boolean,
  use: (route: Route) => Promise<T>,
) => Promise<T>;

const maxIdleRoutes = 32;

function vettedLookup(url: URL): LookupFunction {
  return (_, options, done) => {
    vettedAddresses(url, false).then(
      (all) => (options.all ? done(null, all) : done(null, all[0]?.address ?? '', all[0]?.family)),
      (error) => done(error, ''),
    );
  };
}

/** Keeps connections alive between requests, and apart for each certificate and each set of authorities. */
export function createConnections(env: Environment, refusesLinkLocal: boolean): Connections {
  const routes = new Map<string, { route: Route; borrowers: number }>();
  let systemAuthorities: string | undefined;

  return async (url, access, identified, use) => {
    const proxy = proxyFor(url, env);
    // A proxy resolves names itself, and a literal address is never looked up, so the dialer would see neither.
    if (refusesLinkLocal) await vettedAddresses(url, proxy !== undefined);
    const { ca, cert, key } = access.credentials;
    const ownAuthority = ca ?? access.extraCa;
    const secure = url.protocol === 'https:' || proxy?.protocol === 'https:';
    // As in Helm, a given authority alone vouches for the source. The hosts that it points to may be public ones.
    const usesSystem = secure && !(ca && url.host === access.url.host);
    if (usesSystem) systemAuthorities ??= readSystemAuthorities(env);
    const settings = { ca: ownAuthority, insecure: access.insecureSkipTlsVerify, ...(identified && { cert, key }) };
    const id = sha256(JSON.stringify([url.origin, settings, usesSystem]));
    const entry = routes.get(id) ?? {
      route: createRoute(url, {
        proxy,
        tls: usesSystem ? { ...settings, ca: `${systemAuthorities}\n${ownAuthority ?? ''}` } : settings,
        lookup: refusesLinkLocal && !proxy ? vettedLookup(url) : undefined,
      }),
      borrowers: 0,
    };
    routes.delete(id);
    routes.set(id, entry);
    entry.borrowers++;
    for (const [oldId, old] of routes) {
      if (routes.size <= maxIdleRoutes) break;
      if (old.borrowers > 0) continue;
      old.route.close();
      routes.delete(oldId);
    }
    return use(entry.route).finally(() => entry.borrowers--);
  };
}
