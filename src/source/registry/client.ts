import { DavitError } from '../../base/error.ts';
import { textAt, tryParseJson } from '../../base/json.ts';
import { warningsOf } from '../../base/warning-header.ts';
import { type Access, accessTo, forOtherService } from '../access.ts';
import { bodyOf, type HttpReply, maxBytes } from '../http.ts';
import type { Session } from '../session.ts';
import { isSameService, parseUrl } from '../url.ts';
import { dockerHubHost, isLogin, type RegistryLogin } from './logins.ts';

/** One repository of a registry, with the login handled. */
export interface RegistryClient {
  /** The repository's place in the API, ending in a slash. */
  base: URL;
  get(url: URL, limit: number, accept?: string): Promise<HttpReply>;
}

/** The challenges of a `WWW-Authenticate` header, by scheme in lower case. */
export function parseChallenges(header: string): Map<string, Map<string, string>> {
  const challenges = new Map<string, Map<string, string>>();
  let parameters = new Map<string, string>();
  for (const [, word = '', quoted, bare] of header.matchAll(/([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g)) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value === undefined) {
      parameters = new Map();
      challenges.set(word.toLowerCase(), parameters);
    } else parameters.set(word.toLowerCase(), value);
  }
  return challenges;
}

/** The scopes of a challenge, cut down to reading. One that names no actions is the registry's own word, and is kept. */
function readingScopes(asked: string, repository: string): string[] {
  const scopes = asked.split(' ').flatMap((scope) => {
    const [, resource, actions] = /^([^:]+:.+):([^:]*)$/.exec(scope) ?? [];
    if (actions === undefined) return scope || [];
    return /(^|,)(pull|\*)(,|$)/.test(actions) ? `${resource}:pull` : [];
  });
  return scopes.length > 0 ? [...new Set(scopes)] : [`repository:${repository}:pull`];
}

/** `source.url` is `oci://host/repository`. */
export function connectToRegistry(session: Session, source: Access): RegistryClient {
  const { http, signal } = session;
  const repository = source.url.pathname.slice(1);
  const host = source.url.host === 'docker.io' ? dockerHubHost : source.url.host;
  const base = parseUrl(`${source.plainHttp ? 'http' : 'https'}://${host}/v2/${repository}/`, ['https', 'http']);
  const { ca, cert, key, ...given } = source.credentials;
  const accessWith = (url: URL, { username, password, token }: RegistryLogin): Access => {
    const options = { ...source, passCredentials: false, credentials: { ca, cert, key, username, password, token } };
    return accessTo(url, url.host === base.host ? options : forOtherService(options, true));
  };
  let login: RegistryLogin | undefined = isLogin(given) ? given : undefined;
  let presented: RegistryLogin = {};

  async function fetchToken(challenge: Map<string, string>, { refreshToken, ...user }: RegistryLogin): Promise<string> {
    // The protocol has the registry name the service that checks its logins, often on another host.
    const named = challenge.get('realm');
    if (!named) throw new DavitError('source-failed', `${host} asks for a token, but names no service that gives one`);
    const realm = parseUrl(named, ['https', 'http'], base);
    if (base.protocol === 'https:' && realm.protocol === 'http:')
      throw new DavitError('source-denied', `${host} asks for a login at ${realm.host} over plain HTTP`);
    const service = challenge.get('service');
    const scopes = readingScopes(challenge.get('scope') ?? '', repository);
    const common = { maxBytes: maxBytes.document, signal };
    let reply: HttpReply | undefined;
    if (refreshToken) {
      const oauth = { grant_type: 'refresh_token', refresh_token: refreshToken, client_id: 'davit' };
      const form = new URLSearchParams({ ...oauth, ...(service && { service }), scope: scopes.join(' ') });
      reply = await http({ url: realm, access: accessWith(realm, {}), form, ...common });
    }
    // Not every token service speaks OAuth 2, but each answers a GET.
    if (!reply || reply.status === 404 || reply.status === 405) {
      if (service) realm.searchParams.set('service', service);
      for (const scope of scopes) realm.searchParams.append('scope', scope);
      const access = accessWith(realm, { ...user, password: user.password || refreshToken });
      reply = await http({ url: realm, access, ...common });
    }
    const grant = tryParseJson(bodyOf(reply));
    const token = textAt(grant, 'token') || textAt(grant, 'access_token');
    if (!token) throw new DavitError('source-failed', `the token service of ${host} gave no token`);
    return token;
  }

  async function answer(header: string): Promise<RegistryLogin> {
    login ??= await session.findLogin(host);
    const bearer = parseChallenges(header).get('bearer');
    return bearer && !login.token ? { token: await fetchToken(bearer, login) } : login;
  }

  return {
    base,
    async get(url, limit, accept) {
      const send = async (): Promise<HttpReply> => {
        const access = accessWith(base, presented);
        const reply = await http({ url, access, headers: { accept }, maxBytes: limit, signal });
        for (const text of warningsOf(reply.headers.warning)) session.warn(`${host}: ${text}`);
        return reply;
      };
      const reply = await send();
      // A host that the registry only redirected to has no say in where the login goes.
      if (reply.status !== 401 || !isSameService(base, reply.url)) return reply;
      // This also replaces a token that has expired since the last request.
      presented = await answer(reply.headers['www-authenticate'] ?? '');
      return isLogin(presented) ? send() : reply;
    },
  };
}
