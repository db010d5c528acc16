import * as z from 'zod';
import { exactlyOne, flag, namespaceName, objectName, type Parsed, rule, text, textMap } from './fields.ts';

/** `{owner}` and `{zone}` stand for an App's own. */
function isAddress(template: string): boolean {
  const filled = template.replace(/\{(owner|zone)\}/g, 'a');
  if (!/^https?:\/\/[^\s{}#]+$/.test(filled) || !URL.canParse(filled)) return false;
  const { username, password } = new URL(filled);
  return !username && !password;
}

const address = () =>
  z
    .string()
    .refine(isAddress, 'must be an http:// or https:// address without a login, in which only {owner} and {zone} vary');
const baseAddress = () => address().refine((value) => !value.includes('?'), 'must have no query');

const cidr = () =>
  z
    .string()
    .refine(
      (value) => z.cidrv4().safeParse(value).success || z.cidrv6().safeParse(value).success,
      'must be an address range, such as 10.0.0.0/16',
    );

const peer = () =>
  z
    .strictObject({
      namespace: namespaceName.optional().describe('The pods of this namespace.'),
      podLabels: textMap.optional().describe('With `namespace`: only the pods that have these labels.'),
      cidr: cidr().optional().describe("An address range, for a load balancer or for pods on the nodes' network."),
    })
    .check(
      rule((fields, complain) => {
        if (exactlyOne(fields, ['namespace', 'cidr'], complain) === 'cidr' && fields.podLabels !== undefined)
          complain('goes with namespace, not with cidr', 'podLabels');
      }),
    );

const tls = () =>
  z
    .strictObject({
      enabled: flag(true).describe("Serve entrances over HTTPS, by default with the ingress's own certificate."),
      clusterIssuer: objectName
        .optional()
        .describe('A cert-manager ClusterIssuer, which gives each host a certificate.'),
      certResolver: text.optional().describe("One of Traefik's certificate resolvers."),
    })
    .check(
      rule((fields, complain) => {
        const given = ['clusterIssuer', 'certResolver'].filter((name) => fields[name] !== undefined);
        if (given.length > 1) complain('has clusterIssuer and certResolver, but takes only one of them');
        if (fields.enabled === false) for (const name of given) complain('needs enabled: true', name);
      }),
    );

const forwardAuth = () =>
  z.strictObject({
    address: address().describe(
      'Asked about each guarded request, with the owner and the level in its query. `{owner}` and `{zone}` are filled in.',
    ),
    userHeaders: z
      .array(z.string().regex(/^[A-Za-z0-9]+(-[A-Za-z0-9]+){0,4}$/, 'must be a header name of at most five words'))
      .default([])
      .describe(
        'Headers of its reply that go on to the app, and that no client can send, besides `Remote-User`, `Remote-Groups`, `Remote-Name`, `Remote-Email` and `X-Bfl-User`.',
      ),
  });

const ingressSpec = () =>
  z
    .strictObject({
      className: objectName.optional().describe("The ingress class. Default: the cluster's default class."),
      from: z
        .array(peer())
        .min(1)
        .describe("Where the ingress's requests come from. NetworkPolicies let these reach an app's entrances."),
      annotations: textMap
        .default({})
        .describe("Annotations of each Ingress or route. `{timeout}` in a value is the app's `apiTimeout` in seconds."),
      tls: tls().prefault({}).describe('How entrances get their certificates.'),
      traefik: z
        .strictObject({
          entryPoints: z.array(text).default([]).describe("The entry points of the routes. Default: Traefik's own."),
        })
        .optional()
        .describe('Says that the ingress is Traefik 3 with its CRDs. Each entrance is then an IngressRoute.'),
      forwardAuth: forwardAuth()
        .optional()
        .describe('The gateway that logs users in. Without it only wholly public entrances are exposed.'),
      rawPorts: z
        .strictObject({
          type: z.enum(['LoadBalancer', 'ClusterIP']).default('LoadBalancer').describe('The type of their Services.'),
          externalIPs: z.array(text).default([]).describe('Addresses of nodes on which the ports are to answer.'),
          annotations: textMap.default({}).describe('Annotations of their Services.'),
        })
        .optional()
        .describe("Exposes apps' raw TCP and UDP ports, which no login guards. `{}` is enough."),
    })
    .check(
      rule((fields, complain) => {
        if (fields.traefik !== undefined) return;
        if (fields.forwardAuth !== undefined) complain('needs traefik, the one ingress that can guard', 'forwardAuth');
        if ((fields.tls as { certResolver?: unknown } | undefined)?.certResolver !== undefined)
          complain('needs traefik', 'tls.certResolver');
      }),
    )
    .describe('How entrances are exposed. Without it none is, and `davit open` reaches them.');

const oidcSpec = () =>
  z
    .strictObject({
      issuer: baseAddress().describe(
        'The issuer that apps are given. If it offers dynamic client registration, their clients are registered there. `{owner}` and `{zone}` are filled in.',
      ),
      secretRef: z
        .strictObject({ name: objectName.describe('The name of the Secret.') })
        .optional()
        .describe(
          "A Secret in the Platform's namespace: `token` is the initial access token, and `ca.crt` a private authority.",
        ),
      register: flag(true).describe('With `false` the issuer is never contacted, and you enter each client there.'),
    })
    .describe('The OpenID Connect issuer. Without it apps are given `https://auth.<zone>`, and nothing is registered.');

const systemServerSpec = () =>
  z
    .strictObject({
      url: baseAddress()
        .default('http://system-server.user-system-{owner}')
        .describe('Its address. `{owner}` and `{zone}` are filled in.'),
      secretRef: z
        .strictObject({ name: objectName.describe('The name of the Secret.') })
        .describe(
          "A Secret in the Platform's namespace: the bearer token is under `token.<owner>`, else `token`, and `ca.crt` is a private authority.",
        ),
    })
    .describe("Olares' system server, which is then told of providers and permissions too.");

/** The Platform's fields about login, entrances and providers. */
export const accessFields = () => ({
  ingress: ingressSpec().optional(),
  oidc: oidcSpec().optional(),
  systemServer: systemServerSpec().optional(),
});

export type IngressSpec = Parsed<typeof ingressSpec>;
export type SystemServerSpec = Parsed<typeof systemServerSpec>;
