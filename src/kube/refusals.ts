import { X509Certificate } from 'node:crypto';
import { valueAt } from '../base/json.ts';
import type { Credential, Login } from './credentials.ts';

/** What the API server's authorizer says that a user may not do. */
interface MissingRight {
  user: string;
  verb: string;
  /** A plural, with its subresource if any, such as `pods/log`. */
  resource: string;
  group: string;
  /** Undefined at the cluster scope. */
  namespace: string | undefined;
}

const refusal =
  /User "([^"]+)" cannot (\w+) resource "([^"]+)" in API group "([^"]*)" (?:in the namespace "([^"]+)"|at the cluster scope)/;

/** A `Status` has no fields for these, so the server's fixed wording is all there is to go by. */
export function missingRightIn(message: string): MissingRight | undefined {
  const [found, user = '', verb = '', resource = '', group = '', namespace] = refusal.exec(message) ?? [];
  return found ? { user, verb, resource, group, namespace } : undefined;
}

/** As kubectl takes it, such as `deployments.apps/scale`. */
export function qualifiedResource({ resource, group }: MissingRight): string {
  return resource.replace(/^[^/]+/, (plural) => (group ? `${plural}.${group}` : plural));
}

const reading = ['get', 'list', 'watch'];
const writing = ['create', 'update', 'patch', 'delete'];
const orSwitch = 'or pick another context with --kube-context.';

/** Verbs are asked for together, since whoever lacks one would be stopped by the next. */
function verbsAround({ verb, resource }: MissingRight): string[] {
  if (resource.includes('/')) return [verb];
  if (reading.includes(verb)) return reading;
  return writing.includes(verb) ? [...reading, ...writing] : [verb];
}

/** What to do about a 403. Undefined if it is no matter of rights, as with a quota or a webhook. */
export function hintForForbidden(message: string): string | undefined {
  if (message.includes('User "system:anonymous" cannot'))
    return `The cluster saw no credentials. Log in to it, ${orSwitch}`;
  const right = missingRightIn(message);
  const ask = 'Ask an administrator of the cluster for';
  if (!right) return /\bcannot \w+ (resource|path)\b/.test(message) ? `${ask} this right, ${orSwitch}` : undefined;
  const role = right.namespace ? `a Role in ${right.namespace}` : 'a ClusterRole';
  const rule = `${verbsAround(right).join(', ')} on ${qualifiedResource(right)}`;
  return `${ask} ${role} that gives ${right.user} ${rule}, ${orSwitch}`;
}

/** Each date is NaN if the credential does not show it. */
function datesOf({ authorization = '', cert }: Credential): { what: string; from: number; until: number }[] {
  const read = (what: string, dates: () => number[]) => {
    try {
      const [from = Number.NaN, until = Number.NaN] = dates();
      return [{ what, from, until }];
    } catch {
      return [];
    }
  };
  return [
    ...read('token', () => {
      const claims: unknown = JSON.parse(Buffer.from(authorization.split('.')[1] ?? '', 'base64url').toString());
      return ['nbf', 'exp'].map((claim) => new Date(Number(valueAt(claims, claim) ?? Number.NaN) * 1000).getTime());
    }),
    ...read('client certificate', () => {
      const { validFrom, validTo } = new X509Certificate(cert ?? '');
      return [validFrom, validTo].map(Date.parse);
    }),
  ];
}

/** What to do about a 401. It names the credential and its dates, and quotes none of it. */
export function hintForUnauthorized({ plugin, tokenFile, certFile }: Login, credential: Credential): string {
  if (!credential.authorization && !credential.cert)
    return `No credentials were sent: the context's user has none, or the server is not https. Log in to the cluster, ${orSwitch}`;
  const logIn = `Log in to ${plugin ? 'your provider' : 'the cluster'} again, ${orSwitch}`;
  const time = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+/, '');
  for (const { what, from, until } of datesOf(credential)) {
    const origin = plugin?.command ?? (what === 'token' ? tokenFile : certFile);
    const subject = `The ${what}${origin ? ` from ${origin}` : ''}`;
    if (until < Date.now()) return `${subject} expired at ${time(until)}. ${logIn}`;
    if (from > Date.now()) return `${subject} is not valid before ${time(from)}. Check this machine's clock.`;
  }
  if (plugin) return `The cluster refused what the credential plugin ${plugin.command} gave. ${logIn}`;
  const what = credential.authorization?.startsWith('Basic') ? 'password' : 'token';
  return `The ${credential.authorization ? what : 'client certificate'} is wrong, expired or for another cluster. ${logIn}`;
}
