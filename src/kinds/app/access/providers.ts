import type { KubeObject } from '../../../kube/types.ts';
import type { AppManifest, Provider, ProviderUse } from '../manifest/types.ts';
import type { AppIdentity, AppRelease } from '../names.ts';
import { invalidManifest, nameFrom } from './naming.ts';

const apiGroup = 'rbac.authorization.k8s.io';
const apiVersion = `${apiGroup}/v1`;
/** Stands where an owner would, for what serves every owner. No owner can have this name. */
export const everyOwner = 'shared';

/** One provider of one app, as its offer and each of its callers name it without knowing of each other. */
export const grantName = (app: string, provider: string): string => nameFrom([app, provider]);

/** The manifest's names are only ever a suffix, so no chart can bind to a role that is not a provider's. */
const roleName = (audience: string, grant: string): string => `davit:provider:${audience}:${grant}`;

/** Whose apps may call this app's providers. The client of a `v2` pair is its owner's, even if the server is not. */
export function audienceOf(manifest: AppManifest, { owner }: AppIdentity): string {
  const servesAll =
    manifest.shared || manifest.type === 'middleware' || (manifest.clusterScoped && manifest.generation !== 'v2');
  return servesAll ? everyOwner : owner;
}

export function checkProviders({ providers }: AppManifest, identity: AppIdentity): void {
  for (const { name, paths } of providers) {
    const odd = paths.find((path) => !/^(\/|\*$)/.test(path) || path.split('/').includes('..'));
    if (odd === undefined) continue;
    const fault = `the provider ${name} has the path ${JSON.stringify(odd)}, but a path starts with "/" and holds no ".."`;
    throw invalidManifest(identity, fault);
  }
}

/**
 * As it stands, `/*` would open the API server's own /metrics, /logs and /debug/pprof to every caller. Below this
 * prefix the server has nothing, and a SubjectAccessReview still answers for each path and verb.
 */
function roleOf({ name, paths, verbs }: Provider, audience: string, identity: AppIdentity): KubeObject {
  const prefix = `/davit.dev/providers/${identity.namespace}/${name}`;
  const rule = {
    nonResourceURLs: paths.map((path) => prefix + (path === '*' ? '/*' : path)),
    verbs: verbs.map((verb) => verb.toLowerCase()),
  };
  return {
    apiVersion,
    kind: 'ClusterRole',
    metadata: { name: roleName(audience, grantName(identity.name, name)) },
    ...(paths.length > 0 && verbs.length > 0 && { rules: [rule] }),
  };
}

export function providerRoles(manifest: AppManifest, identity: AppIdentity): KubeObject[] {
  return manifest.providers.map((provider) => roleOf(provider, audienceOf(manifest, identity), identity));
}

export function grantsOf(uses: readonly ProviderUse[]): string[] {
  return [...new Set(uses.map(({ appName, providerName }) => grantName(appName, providerName)))];
}

/**
 * A binding may name a role that does not exist, so the provider can come later. Whether it will be the owner's own or
 * serve everyone is not known yet, so both are bound. Another owner's never is.
 */
export function callerBindings({ permission }: AppManifest, identity: AppIdentity, release: AppRelease): KubeObject[] {
  const { namespace } = release;
  const audiences = release.shared ? [everyOwner] : [identity.owner, everyOwner];
  const subjects = [{ kind: 'ServiceAccount', name: permission.serviceAccount || 'default', namespace }];
  return grantsOf(permission.providers).flatMap((grant) =>
    audiences.map((audience) => ({
      apiVersion,
      kind: 'ClusterRoleBinding',
      metadata: { name: `davit:caller:${namespace}:${identity.name}:${audience}:${grant}` },
      roleRef: { apiGroup, kind: 'ClusterRole', name: roleName(audience, grant) },
      subjects,
    })),
  );
}
