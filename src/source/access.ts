import { unescape as percentDecode } from 'node:querystring';
import type { LoadOptions, SourceCredentials } from './types.ts';

/** A remote source and how to get into it. */
export interface Access {
  /** Without its user part. The credentials are for this service alone. */
  url: URL;
  credentials: SourceCredentials;
  /** Trusted besides the system's authorities, where `credentials.ca` is trusted in their place. */
  extraCa: string | undefined;
  passCredentials: boolean;
  insecureSkipTlsVerify: boolean;
  plainHttp: boolean;
}

type AccessOptions = LoadOptions & { extraCa?: string };

/** The caller's options come first, then a login in the URL, then `saved`: what the user's Helm settings hold for it. */
export function accessTo(source: URL, options: AccessOptions, saved: LoadOptions = {}): Access {
  const url = new URL(source);
  const inUrl = { username: percentDecode(url.username), password: percentDecode(url.password) };
  url.username = '';
  url.password = '';
  const candidates: SourceCredentials[] = [options.credentials ?? {}, inUrl, saved.credentials ?? {}];
  const { username, password, token } = candidates.find((one) => one.username || one.password || one.token) ?? {};
  const { cert, key } = candidates.find((one) => one.cert || one.key) ?? {};
  const { ca } = candidates.find((one) => one.ca) ?? {};
  return {
    url,
    credentials: { username, password, token, cert, key, ca },
    extraCa: options.extraCa,
    passCredentials: Boolean(options.passCredentials || saved.passCredentials),
    insecureSkipTlsVerify: Boolean(options.insecureSkipTlsVerify || saved.insecureSkipTlsVerify),
    plainHttp: Boolean(options.plainHttp),
  };
}

/** The options for another service that a source leads to. It may be a public one, or share the private authority. */
export function forOtherService(options: AccessOptions, identified = options.passCredentials): AccessOptions {
  const { ca, ...identity } = options.credentials ?? {};
  return { ...options, credentials: identified ? identity : {}, extraCa: ca ?? options.extraCa };
}

export function authorizationHeader({ username = '', password = '', token }: SourceCredentials): string | undefined {
  // A token read from a file or a Secret often ends in a newline.
  if (token) return `Bearer ${token.trim()}`;
  return username || password ? `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` : undefined;
}
