import { DavitError } from '../../../base/error.ts';
import { groupOf, isBuiltIn } from '../../../kube/refs.ts';
import type { Discovery, Kube } from '../../../kube/types.ts';
import type { AccessPart } from './types.ts';

/** Refuses a Platform that names Traefik or cert-manager on a cluster without them, if the app has a use for them. */
export async function checkServed(kube: Kube, parts: readonly AccessPart[], signal: AbortSignal): Promise<void> {
  const custom = parts.flatMap(({ objects }) => objects).filter(({ apiVersion }) => !isBuiltIn(apiVersion));
  const missingIn = (discovery: Discovery) => custom.find(({ apiVersion, kind }) => !discovery.find(apiVersion, kind));
  // Something earlier in the same run may have brought the kind.
  const missing =
    missingIn(await kube.discover({ signal })) && missingIn(await kube.discover({ signal, refresh: true }));
  if (!missing) return;
  const [field, product] =
    groupOf(missing.apiVersion) === 'traefik.io' ? ['traefik', 'Traefik 3'] : ['tls.clusterIssuer', 'cert-manager'];
  const message = `the Platform has ingress.${field}, but the cluster does not serve ${missing.kind} in ${missing.apiVersion}`;
  throw new DavitError('kind-not-served', message, {
    hint: `Install ${product} with its CustomResourceDefinitions first, or take the field out.`,
  });
}
