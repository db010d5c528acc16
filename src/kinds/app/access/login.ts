import { randomBytes } from 'node:crypto';
import type { JsonObject } from '../../../base/json.ts';
import type { KubeObject } from '../../../kube/types.ts';
import { sha256 } from '../../../source/digest.ts';
import type { Provision } from '../provision.ts';
import { addressFor } from './naming.ts';
import type { AccessRequest, EntranceFacts } from './types.ts';

interface Login {
  values: JsonObject;
  secret: KubeObject;
  provisions: Provision[];
}

export type ClientRequest = { issuer: string; name: string; redirectUri: string };

/** What the record keeps of a registration. Each issuer has its own, so that one can be left after the next is joined. */
export const registrationFields = ['id', 'secret', 'uri', 'token', 'sent', 'attempt', 'manual'] as const;
export type RegistrationField = (typeof registrationFields)[number];

export function registrationKey(issuer: string, field: RegistrationField): string {
  return `oidc.${sha256(issuer).slice(0, 12)}.${field}`;
}

export function loginOf(request: AccessRequest, entrances: EntranceFacts[]): Login | undefined {
  const { manifest, identity, platform, secrets } = request;
  if (!manifest.oidc) return undefined;
  const { entranceName, redirectUri: path } = manifest.oidc;
  const redirectUri = `${entrances.find(({ name, shared }) => !shared && name === entranceName)?.url}${path}`;
  const issuer = addressFor(platform.oidc?.issuer ?? 'https://auth.{zone}', identity);
  const registers = platform.oidc?.register === true;
  const issued = (field: RegistrationField): string | undefined =>
    registers ? secrets.get(registrationKey(issuer, field)) : undefined;
  const client = {
    id: issued('id') ?? `${identity.appId}.${identity.owner}`,
    secret: issued('secret') ?? secrets.once('oidc.secret', () => randomBytes(54).toString('base64url')),
  };
  const spec: ClientRequest = { issuer, name: `${identity.name} of ${identity.owner}`, redirectUri };
  return {
    values: { client, issuer },
    secret: {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: {
        name: 'oidc-secret',
        namespace: identity.namespace,
        annotations: { 'davit.dev/redirect-uri': redirectUri },
      },
      stringData: { ...client },
    },
    provisions: registers ? [{ type: 'oidc', id: `oidc:${issuer}`, title: `the client at ${issuer}`, spec }] : [],
  };
}
