import { DavitError } from '../../../base/error.ts';
import { type Json, type JsonObject, stringifyJson, tryParseJson, valueAt } from '../../../base/json.ts';
import type { SystemServerSpec } from '../../../spec/platform-access.ts';
import { namespaceOf } from '../names.ts';
import type { Provision, ProvisionContext, Provisioner } from '../provision.ts';
import { addressFor } from './naming.ts';
import { serverCredentials } from './platform-secret.ts';
import type { AccessFacts, AccessRequest } from './types.ts';

type Announcement = { subject: 'provider' | 'permission'; owner: string; zone: string; body: JsonObject };

function providersBody({ manifest, identity }: AccessRequest, { entrances }: AccessFacts): JsonObject {
  const providers = manifest.providers.flatMap(({ name, entrance, paths, verbs }) =>
    entrances
      .filter((one) => !one.shared && one.name === entrance)
      .map(({ host, service, namespace, port }) => ({
        name,
        entrance,
        paths,
        verbs,
        domain: host,
        service: `${service}.${namespace}:${port}`,
      })),
  );
  return { app_name: identity.name, app_namespace: identity.namespace, providers };
}

function permissionsBody({ manifest: { permission }, identity, others }: AccessRequest): JsonObject {
  const perm = permission.providers.map(({ appName, providerName, namespace: declared }) => {
    const namespace = namespaceOf(appName, identity.owner, declared);
    const provider = others
      ?.find((other) => other.name === appName && other.namespace === namespace)
      ?.access?.providers.find(({ name }) => name === providerName);
    return {
      provider_app_name: appName,
      provider_name: providerName,
      provider_namespace: namespace,
      ...(permission.serviceAccount && { service_account: permission.serviceAccount }),
      ...(provider && { provider_domain: provider.host }),
    };
  });
  return { app: identity.name, appid: identity.appId, perm };
}

export function announcementsOf(request: AccessRequest, facts: AccessFacts): Provision[] {
  const { manifest, identity, platform } = request;
  if (!platform.systemServer) return [];
  const announce = (subject: Announcement['subject'], body: JsonObject): Provision => ({
    type: 'system-server',
    id: `system-server:${subject}`,
    title: `the ${subject}s at the system server`,
    spec: { subject, owner: identity.owner, zone: identity.zone, body },
  });
  return [
    ...(manifest.permission.providers.length > 0 ? [announce('permission', permissionsBody(request))] : []),
    ...(manifest.providers.length > 0 ? [announce('provider', providersBody(request, facts))] : []),
  ];
}

/** The body last sent, which unregistering repeats, and the same again once the server has accepted it. */
const sentKey = ({ subject }: Announcement): string => `system-server.${subject}.sent`;
const acceptedKey = ({ subject }: Announcement): string => `system-server.${subject}.accepted`;

async function credentialsFor({ owner }: Announcement, server: SystemServerSpec, { references }: ProvisionContext) {
  const credentials = await serverCredentials(references, server.secretRef, [`token.${owner}`, 'token']);
  if (credentials.token) return credentials;
  const secret = `${references.namespace}/${server.secretRef.name}`;
  throw new DavitError('invalid-credentials', `the Secret ${secret} has no key token.${owner} or token`);
}

/** The address is always the Platform's present one: the token goes nowhere that a record names. */
async function send(spec: Announcement, action: string, json: Json | undefined, context: ProvisionContext) {
  const server = context.platform.systemServer;
  if (!server)
    return context.warn(`the Platform has no systemServer any more, so the ${spec.subject}s stay registered there`);
  const address = `${addressFor(server.url, spec).replace(/\/$/, '')}/${spec.subject}/v2alpha1/${action}`;
  const { status, body } = await context.references.charts.call(address, {
    credentials: await credentialsFor(spec, server, context),
    write: { method: 'POST', json },
    signal: context.signal,
  });
  // Olares reports most failures with status 200. Its message is left out, because it may repeat the request.
  const code = valueAt(tryParseJson(body), 'code');
  if (status === 200 && code === 0) return;
  const detail = status !== 200 ? '' : typeof code === 'number' ? ` with the code ${code}` : ' without a code';
  const isDenied = status === 401 || status === 403;
  throw new DavitError(
    isDenied ? 'system-server-denied' : 'system-server-failed',
    `${address} answered ${status}${detail}`,
    {
      hint: isDenied
        ? `Check ${spec.owner}'s token in the Secret ${server.secretRef.name}.`
        : "The system server's log says why.",
    },
  );
}

async function unregister({ spec }: Provision<Announcement>, context: ProvisionContext): Promise<void> {
  const sent = context.secrets.get(sentKey(spec));
  if (!sent) return;
  await context.keep({ [acceptedKey(spec)]: undefined });
  await send(spec, 'unregister', tryParseJson(sent), context);
  await context.keep({ [sentKey(spec)]: undefined });
}

export const announcements: Provisioner<Announcement> = {
  async check({ spec }, context) {
    const { platform, secrets } = context;
    if (secrets.get(acceptedKey(spec)) === stringifyJson(spec.body)) return { creates: [], changes: [] };
    if (platform.systemServer) await credentialsFor(spec, platform.systemServer, context);
    const parts = [`${spec.subject}s at the system server`];
    return secrets.get(sentKey(spec)) ? { creates: [], changes: parts } : { creates: parts, changes: [] };
  },
  async ensure(provision, context) {
    const { spec } = provision;
    const body = stringifyJson(spec.body);
    const isRepeat = context.secrets.get(sentKey(spec)) === body;
    // Registering only adds, so what the new version drops has to be taken back first.
    if (!isRepeat) await unregister(provision, context);
    await context.keep({ [sentKey(spec)]: body });
    await send(spec, 'register', spec.body, context).catch(async (error: unknown) => {
      const didNothing = !isRepeat && error instanceof DavitError && error.code === 'system-server-denied';
      if (didNothing) await context.keep({ [sentKey(spec)]: undefined });
      throw error;
    });
    await context.keep({ [acceptedKey(spec)]: body });
  },
  undo: unregister,
  remove: (provision, context) => unregister(provision, context).then(() => []),
};
